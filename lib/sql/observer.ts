// The start of `autoInvalidate` for PostgreSQL. Whatever library an app uses, its SQL passes through `pg`, and is seen here.
import type { Client, Pool } from 'pg';
import type { IntegrationHost, LoadContext } from '../index.js';
import type { Unhook } from '../support/hook.js';
import { forEachLoad } from './callers.js';
import { Connection } from './connection.js';
import { Database, type DatabaseOptions } from './database.js';
import type { Effect, Write } from './effect.js';
import { Reader } from './reader.js';
import { type Statement, statementReader } from './statement.js';
import { tapClients, type TappedClient, type TappedQuery, type TappedResult } from './tap.js';

/** A query that has ended. */
interface Ended {
  readonly query: TappedQuery;
  readonly statements: readonly Statement[];
  readonly loads: readonly LoadContext[];
  readonly path: readonly string[] | undefined;
  readonly outcome: PromiseSettledResult<TappedResult>;
}

/** The server's codes for a statement that left nothing behind. After any other error it may have been committed. */
const REFUSED = /^(22|23|42|P0)\w{3}$/;

/** For an integration's `autoTags`. An entry of another version lacks tags that writes now invalidate, so it is a miss. */
export function tagsVersion(...options: unknown[]): string {
  return JSON.stringify(['schemas', ...options]);
}

/** The tags of an integration that names its database by itself. */
export function tagsUnder(prefix: string): DatabaseOptions['tagNames'] {
  return () => ({ prefix, wildcard: `${prefix}*` });
}

/** The options that name a database, and the copy of `pg` that reaches it. */
export type Whereabouts = Pick<DatabaseOptions, 'pg' | 'config'>;

export function databaseOf(pool: Pool): Whereabouts {
  const { Client: PoolClient } = pool as Pool & { Client: typeof Client };
  return { pg: { Client: PoolClient, Pool: pool.constructor as typeof Pool }, config: pool.options };
}

const observers = new WeakMap<IntegrationHost, Map<string, Observer>>();

/** Tags loads with what they read, and invalidates what is committed, on each connection of this process to one database. */
export class Observer {
  private readonly connections = new WeakMap<TappedClient, Connection>();
  private readonly readers = new WeakMap<LoadContext, Reader>();
  private readonly statementsIn: ReturnType<typeof statementReader>;
  private readonly untap: Unhook;

  private constructor(
    readonly database: Database,
    private readonly address: Pick<Client, 'host' | 'port' | 'database'>,
  ) {
    this.statementsIn = statementReader(database.parse);
    const isTapped = (client: TappedClient): boolean => client.database === address.database;
    this.untap = tapClients(database.options.pg, isTapped, (query) => this.observe(query));
  }

  /** Integrations that say the same, such as those of one data source for each schema, share one. */
  static async start(host: IntegrationHost, options: DatabaseOptions): Promise<Observer> {
    const { host: server, port, database } = new options.pg.Client(options.config);
    const address = { host: server, port, database };
    const key = JSON.stringify([address, options.tagNames(''), options.tables]);
    const started = observers.get(host) ?? new Map<string, Observer>();
    observers.set(host, started);
    if (!started.has(key)) started.set(key, new Observer(await Database.open(host, options), address));
    return started.get(key)!;
  }

  readonly close = async (): Promise<void> => {
    this.untap();
    await this.database.close();
  };

  private async observe(query: TappedQuery): Promise<TappedResult> {
    const { database } = this;
    const connection = this.connectionOf(query.client);
    if (connection.server === 'other') return query.send();
    const statements = this.statementsIn(query.text);
    const effects = statements.map((statement) => database.tags.effectOf(statement));
    const loads: LoadContext[] = [];
    forEachLoad(database.host, (load) => loads.push(load));
    const needsPath = effects.some(({ needsPath, writes }) => needsPath && (loads.length > 0 || writes.size > 0));
    const mayChangePath = effects.some((effect) => connection.mayChangePath(effect));
    if (mayChangePath) connection.forgetPath();
    const path = needsPath && !mayChangePath ? connection.searchPath(database.tags.catalog) : undefined;
    // Its loader may return before it has ended. A query that is still ahead of it may set or begin anything.
    if (query.isStreamed) {
      for (const load of connection.isIdle ? [] : loads) load.keepPrivate();
      for (const effect of effects) this.tagLoads(effect, connection);
    }

    const outcome = await connection.send(query);

    const committed = this.settle(connection, { query, statements, loads, path: path?.schemas, outcome });
    const writer = outcome.status === 'fulfilled' ? connection : undefined;
    if (committed.length > 0) connection.waitFor(database.invalidate(committed, writer));
    await connection.invalidated;
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  /** Takes a query's statements in their order, and gives the writes that it has, or may have, committed. */
  private settle(connection: Connection, ended: Ended): Write[] {
    const { query, statements, loads, path, outcome } = ended;
    const { session } = connection;
    if (connection.server === 'other') return [];
    const hasFailed = outcome.status === 'rejected';
    const reported = hasFailed ? undefined : connection.reportsTransaction;
    // It began before the tap was there, or in SQL that could not be read.
    if (reported && !statements.some(({ control }) => control)) session.begin([]);
    const committed: Write[][] = [];
    for (const statement of statements) {
      // Asked again, since the catalog may be newer by now.
      const effect = this.database.tags.effectOf(statement, path);
      this.database.keepCurrent(effect.unknown !== undefined && !hasFailed);
      session.set(effect, query.values, hasFailed);
      if (statement.control) committed.push(session.control(statement.control, loads, hasFailed));
      else if (loads.length > 0) this.tagLoads(effect, connection, ended);
      if (effect.writes.size === 0) continue;
      // Its result then tells of rows that it didn't read.
      if (hasFailed) for (const load of loads) load.keepPrivate();
      if (statements.length > 1 || !wroteNothing(effect, outcome)) session.hold(effect.writes);
    }
    if (!session.isInTransaction || reported === false) committed.push(session.end());
    return committed.flat();
  }

  private tagLoads(effect: Effect, connection: Connection, ended?: Ended): void {
    const { database } = this;
    const result = ended?.outcome.status === 'fulfilled' ? ended.outcome.value : undefined;
    const isPlainRead = ended?.statements.length === 1 && effect.writes.size === 0 && !Array.isArray(result);
    const read = isPlainRead && result && { text: ended.query.text!, values: ended.query.values, result };
    forEachLoad(database.host, (load) => {
      if (!this.readers.has(load)) this.readers.set(load, new Reader(load, database));
      this.readers.get(load)!.note(effect, connection, read ? database.rowTagsOf(read, load, ended.path) : undefined);
    });
  }

  private connectionOf(client: TappedClient): Connection {
    let connection = this.connections.get(client);
    if (!connection) {
      this.connections.set(client, (connection = new Connection(client)));
      // It may be a pooler, another name for the host, a standby, or a server that has nothing to do with this one.
      const isElsewhere = client.host !== this.address.host || client.port !== this.address.port;
      if (isElsewhere) connection.identify(this.database.serverId);
    }
    return connection;
  }
}

function wroteNothing({ statement, isCounted }: Effect, outcome: Ended['outcome']): boolean {
  if (outcome.status === 'fulfilled') return isCounted && [outcome.value].flat()[0]?.rowCount === 0;
  // A procedure can commit, and then fail.
  return !statement.unseen && REFUSED.test(String((outcome.reason as { code?: unknown } | null)?.code));
}
