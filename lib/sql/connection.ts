import type { Client, QueryArrayResult } from 'pg';
import type { Catalog } from './catalog.js';
import type { Effect } from './effect.js';
import { AS_TEXT } from './own-session.js';
import { Session } from './session.js';
import { OWN_COMMENT, type TappedClient, type TappedQuery, type TappedResult } from './tap.js';

/** A standby has its primary's. */
export const SERVER_ID = '(SELECT system_identifier FROM pg_catalog.pg_control_system())';

/** Sends SQL of the cache's own, which is not observed, and gives the first value of its last statement. */
export async function ask(client: Client, sql: string): Promise<string> {
  const results = await client.query({ text: OWN_COMMENT + sql, rowMode: 'array', types: AS_TEXT });
  return ([results].flat().at(-1) as QueryArrayResult<[string]>).rows[0]![0];
}

/** What the server last said of each one's transaction. A connection may outlast many apps, as in a test suite. */
const statuses = new WeakMap<TappedClient, string | undefined>();

/** One of the app's connections. What it asks goes just ahead of the app's query, and so is answered before that. */
export class Connection {
  readonly session = new Session();
  /** Missing until a connection that was made to another address has said what it reached. */
  server: 'same' | 'standby' | 'other' | undefined = 'same';
  /** Its commits so far. Each later query's caller waits for them too, so that callers resume in their order. */
  invalidated: Promise<void> | undefined;
  private inFlight = 0;
  private path: { readonly catalog: Catalog; schemas?: string[] } | undefined;

  constructor(readonly client: TappedClient) {
    if (statuses.has(client)) return;
    statuses.set(client, undefined);
    // Ahead of the client's own listener, which settles the query. The native client has no such events.
    client.connection?.prependListener('readyForQuery', ({ status }: { status: string }) =>
      statuses.set(client, status),
    );
  }

  get isIdle(): boolean {
    return this.inFlight === 0;
  }

  /** Whether a query of the cache's would run outside the app's transactions. */
  get isFree(): boolean {
    return this.isIdle && !this.session.isInTransaction;
  }

  /** The server's word on whether a transaction is open. It holds just after a query has succeeded, unless another follows. */
  get reportsTransaction(): boolean | undefined {
    const status = statuses.get(this.client);
    return this.isIdle && status !== undefined ? status !== 'I' : undefined;
  }

  async send(query: TappedQuery): Promise<PromiseSettledResult<TappedResult>> {
    this.inFlight++;
    try {
      return { status: 'fulfilled', value: await query.send() };
    } catch (reason) {
      return { status: 'rejected', reason };
    } finally {
      this.inFlight--;
    }
  }

  waitFor(invalidation: Promise<void>): void {
    this.invalidated = Promise.allSettled([this.invalidated, invalidation]).then(() => {});
  }

  /** One that can't tell is taken for the same server, since a tag too many does no harm. */
  identify(serverId: string | undefined): void {
    this.server = undefined;
    const isOther = serverId === undefined ? 'false' : `${SERVER_ID} <> '${serverId}'`;
    const sql = `SELECT CASE WHEN ${isOther} THEN 'other' WHEN pg_catalog.pg_is_in_recovery() THEN 'standby' ELSE 'same' END`;
    ask(this.client, sql).then(
      (server) => (this.server = server as Connection['server']),
      () => (this.server = 'same'),
    );
  }

  /** The search path of the query that is sent next. It is there once that has succeeded. It lists only schemas that exist. */
  searchPath(catalog: Catalog): { readonly schemas?: readonly string[] } {
    if (this.path?.catalog === catalog) return this.path;
    const path: Connection['path'] = (this.path = { catalog });
    ask(this.client, 'SELECT pg_catalog.to_json(pg_catalog.current_schemas(true))').then(
      (json) => (path.schemas = JSON.parse(json) as string[]),
      () => this.forgetPath(),
    );
    return path;
  }

  /** The end of a transaction or a savepoint can undo a setting, also one that is still on its way. */
  mayChangePath({ settings, statement: { resets, unseen, control } }: Effect): boolean {
    const mayUndo = control !== undefined && (this.session.settings.size > 0 || !this.isIdle);
    return mayUndo || settings.length > 0 || resets !== undefined || unseen !== undefined;
  }

  forgetPath(): void {
    this.path = undefined;
  }
}
