import type { CacheStore, StoreRecord, StoreWrite } from '../index.js';
import { closeTable } from './access.js';
import { type Connection, loadDriver } from './connection.js';
import { listen, notify } from './listen.js';
import {
  invalid,
  type PostgresConnection,
  type PostgresStoreOptions,
  type Server,
  serverOf,
  tableOf,
} from './options.js';
import { Pool } from './pool.js';
import { BATCH, type Statements, statementsFor } from './statements.js';
import { startSweeping } from './sweeper.js';
import { checkTable, makeTable } from './table.js';

/**
 * Keeps the cache in a table of PostgreSQL, for the module's `store` option. It needs the package `pg`, connects when
 * the app starts, and makes the table if that is missing.
 *
 * @example StampedeModule.forRoot({ store: postgresStore('postgres://app@db/shop') })
 */
export function postgresStore(connection: string | PostgresConnection, options: PostgresStoreOptions = {}): CacheStore {
  return new PostgresStore(serverOf(connection), statementsFor(tableOf(options)), true);
}

/** For the command line. */
export function storeOnExistingTable(url: string, options: PostgresStoreOptions): CacheStore {
  return new PostgresStore(serverOf(url), statementsFor(tableOf(options)), false);
}

class PostgresStore implements CacheStore {
  readonly name: string;
  /** Out of sight of whatever prints the module's options, for they hold the password. */
  readonly #server: Server;
  #pool: Pool | undefined;
  readonly #listeners = new Set<Connection>();
  private stopSweeping: (() => void) | undefined;
  private timeout = 0;
  private closings = 0;

  constructor(
    server: Server,
    private readonly sql: Statements,
    private readonly makesTable: boolean,
  ) {
    this.name = `PostgreSQL at ${server.address}`;
    this.#server = server;
  }

  private get pool(): Pool {
    if (!this.#pool) throw new Error('The store is not open');
    return this.#pool;
  }

  async open({ timeout }: { timeout: number }): Promise<void> {
    const { closings } = this;
    const connect = await loadDriver(this.#server);
    if (this.closings !== closings) throw new Error('The store is closed');
    this.timeout = Math.ceil(timeout);
    const pool = (this.#pool ??= new Pool(connect, this.#server.options));
    // In an outage a sweep could wait for a locked table, and its session would outlast its connection.
    this.stopSweeping?.();
    this.stopSweeping = undefined;
    pool.reset();
    if (!(await checkTable(pool, this.sql, this.timeout))) {
      if (!this.makesTable) throw invalid(`there is no table ${this.sql.table}. Is it the right database and name?`);
      await makeTable(pool, this.sql);
    }
    if (this.makesTable) await closeTable(pool, this.sql, this.timeout);
    if (this.closings === closings) this.stopSweeping ??= startSweeping(pool, this.sql);
  }

  async read(keys: readonly string[], headsOnly: readonly string[] = []): Promise<(StoreRecord | undefined)[]> {
    const records = new Map<string, StoreRecord>();
    for (const row of await this.pool.query(this.sql.read, [keys, headsOnly])) {
      records.set(row[0]!, { version: row[1]!, value: row[2]! });
    }
    return keys.map((key) => records.get(key));
  }

  async write(writes: readonly StoreWrite[]): Promise<boolean[]> {
    const fields = ['key', 'version', 'ttl', 'value', 'expected'] as const;
    const columns = fields.map((field) => writes.map((write) => write[field]));
    const replacing = writes.filter(({ expected }) => expected !== undefined).map(({ key }) => key);
    const written = new Set((await this.pool.query(this.sql.write, [...columns, replacing, this.timeout])).flat());
    return writes.map(({ key }) => written.has(key));
  }

  async *list(prefix: string): AsyncIterable<string[]> {
    for (let last = ''; ;) {
      const keys = (await this.pool.query(this.sql.list, [prefix, last])).flat();
      if (keys.length > 0) yield keys;
      if (keys.length < BATCH) return;
      last = keys.at(-1)!;
    }
  }

  async publish(channel: string, message: string): Promise<void> {
    await notify(this.pool, channel, message);
  }

  async subscribe(channel: string, onMessage: (message: string) => void, onLost: () => void): Promise<() => void> {
    const connection = this.pool.connect();
    this.#listeners.add(connection);
    const stop = (): void => {
      this.#listeners.delete(connection);
      connection.end();
    };
    connection.onNotification((from, message) => from === channel && onMessage(message));
    await listen(connection, this.pool, channel).catch((error: unknown) => {
      stop();
      throw error;
    });
    void connection.ended.then(() => this.#listeners.delete(connection) && onLost());
    return stop;
  }

  async now(): Promise<number> {
    return Number((await this.pool.query('SELECT extract(epoch FROM clock_timestamp()) * 1000'))[0]![0]);
  }

  close(): void {
    this.closings++;
    this.stopSweeping?.();
    this.#pool?.close();
    this.stopSweeping = this.#pool = undefined;
    for (const connection of this.#listeners) connection.end();
    this.#listeners.clear();
  }
}
