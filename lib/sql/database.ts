import type { Client, ClientConfig } from 'pg';
import type { IntegrationHost } from '../index.js';
import { invalidOption } from '../policy/checks.js';
import { CATALOG_QUERY } from './catalog-query.js';
import { Catalog, type Relation } from './catalog.js';
import { ask, type Connection, SERVER_ID } from './connection.js';
import type { Write } from './effect.js';
import { Follower } from './follow/follower.js';
import { loadSqlParser, type SqlParser } from './parser.js';
import { type Read, RowTags } from './rows/row-tags.js';
import { TableTags, type TagNames } from './table-tags.js';
import { OWN_APPLICATION_NAME, type PgLibrary } from './tap.js';

/** What an integration says of its database. */
export interface DatabaseOptions {
  /** Names the integration in errors and warnings. */
  readonly where: string;
  /** The cache's own connections are made with this copy. */
  readonly pg: PgLibrary;
  /** How to connect to the primary. */
  readonly config: ClientConfig;
  /** Is given the database's name on the server. */
  readonly tagNames: (database: string) => TagNames;
  /** The tables that are watched, if not all. */
  readonly tables?: readonly string[];
}

/** How long a change that another process makes to the schema can go unnoticed. */
const CATALOG_MAX_AGE = 60_000;
/** How often at most the catalog is read while it lacks a name, or can't be read, and the share of the time that this may take. */
const CATALOG_RETRY = 1000;
const CATALOG_SHARE = 0.05;
const TIMEOUTS = { connectionTimeoutMillis: 10_000, query_timeout: 30_000, statement_timeout: undefined };
/** The most tables that one load or one commit names. */
export const MAX_TABLES = 1000;

const UNKNOWN_WRITE =
  `a statement wrote tables that can't be told, so every entry that read this database was invalidated. That is so for ` +
  `CALL, TRUNCATE … CASCADE, a temporary table, and a function or trigger that uses EXECUTE or is not in SQL or PL/pgSQL.`;

/** One database as a cache knows it. It keeps the catalog current, and turns commits into invalidations. */
export class Database {
  tags!: TableTags;
  follower!: Follower;
  serverId: string | undefined;
  /** The schema is known to have changed, and could not be read since. */
  isInDoubt = false;
  private rowTags: RowTags | undefined;
  private askedAt = performance.now();
  private retryAfter = CATALOG_RETRY;
  private lastRead: Promise<unknown> = Promise.resolve();
  private nextRead: Promise<boolean> | undefined;

  private constructor(
    readonly host: IntegrationHost,
    readonly options: DatabaseOptions,
    readonly parse: SqlParser,
  ) {}

  static async open(host: IntegrationHost, options: DatabaseOptions): Promise<Database> {
    const database = new Database(host, options, await loadSqlParser(options.where));
    await database.readCatalog().catch((cause: unknown) => {
      const problem = `"autoInvalidate" could not read the database's catalog. The database must be up at boot.`;
      throw invalidOption(options.where, `${problem} ${String(cause)}`, cause);
    });
    database.follower = new Follower(JSON.stringify([database.tags.names, options.tables]), host, database);
    // No call is served before what was written while no replica ran is invalidated.
    await database.follower.catchUp();
    return database;
  }

  /** Whether any table is followed by row. */
  get isFollowed(): boolean {
    return Boolean(this.follower.shape?.followed.size);
  }

  /** A connection of the cache's own, not yet made. One from the app's pool could be waited for by its last holder. */
  newClient(): Client {
    const { pg, config } = this.options;
    // A pool's options hide the password from a spread.
    const own = { ...config, ...TIMEOUTS, password: config.password, fallback_application_name: OWN_APPLICATION_NAME };
    return new pg.Client(own).on('error', () => {});
  }

  /** By a table's tag, the tags by row that a load takes in its place. */
  rowTagsOf(read: Read, load: object, path: readonly string[] | undefined): ReadonlyMap<string, readonly string[]> {
    const { tags } = this;
    const { shape } = this.follower;
    if (!shape?.followed.size) return new Map();
    if (this.rowTags?.tags !== tags || this.rowTags.shape !== shape)
      this.rowTags = new RowTags(tags, shape, this.parse);
    return this.rowTags.of(read, load, path);
  }

  /** `writer` is the connection that has committed, unless its query failed. Never rejects. */
  async invalidate(writes: readonly Write[], writer: Connection | undefined): Promise<void> {
    const isDone = await this.invalidateFollowed(writes);
    if (writes.includes('schema')) return this.refresh(true);
    const { tags } = this;
    const relations = writes.filter((write) => typeof write !== 'string');
    const mayBeAny = writes.includes('any table');
    const written = mayBeAny ? tags.catalog.tables : relations;
    const tables = written.filter((table) => tags.isWatched(table) && !isDone?.(table));
    const isByOldCatalog = this.isInDoubt || relations.some((one) => one !== tags.catalog.relations.get(one.oid));
    if (mayBeAny && !isDone) this.warn(UNKNOWN_WRITE);
    if (isByOldCatalog || (mayBeAny && !isDone) || tables.length > MAX_TABLES) return this.invalidateAll();
    if (tables.length === 0) return;
    const invalidated = this.host.invalidateTags(tables.flatMap((table) => tags.ofWrite(table)));
    await Promise.all([invalidated, writer?.isFree && this.checkTriggers(relations, writer.client)]);
  }

  /** Reads the catalog in the background if it is old, or sooner if it `lacksName`. */
  keepCurrent(lacksName: boolean): void {
    const maxAge = lacksName || this.isInDoubt ? this.retryAfter : CATALOG_MAX_AGE;
    if (performance.now() - this.askedAt > maxAge) void this.refresh(false);
  }

  warn(message: string): void {
    this.host.warn(`${this.options.where}: ${message}`);
  }

  close(): Promise<void> {
    return this.follower.close();
  }

  private invalidateAll(): Promise<void> {
    return this.host.invalidateTags([this.tags.names.wildcard]);
  }

  /** Invalidates by row all that has been committed to followed tables, and says which those are. */
  private async invalidateFollowed(writes: readonly Write[]): Promise<((table: Relation) => boolean) | undefined> {
    if (writes.every((write) => typeof write !== 'string' && !this.follower.shape?.followed.has(write.oid)))
      return undefined;
    const shape = await this.follower.afterCommit(writes.includes('schema'));
    return shape && ((table) => shape.followed.has(table.oid));
  }

  /** Another process may have added a trigger since the catalog was read, or a cascade, which is one too. */
  private async checkTriggers(written: readonly Relation[], writer: Client): Promise<void> {
    const known = written.flatMap(({ triggers }) => triggers).join();
    const sql = `SELECT count(*) FROM pg_catalog.pg_trigger
      WHERE tgrelid = ANY ('{${written.map(({ oid }) => oid).join()}}') AND oid <> ALL ('{${known}}')`;
    // The app may have closed the connection without waiting.
    const added = await ask(writer, sql).catch(() => '0');
    if (added !== '0') await this.refresh(true);
  }

  /** Ends every entry if the schema has changed, since what was stored or written meanwhile may have had the wrong tags. */
  async refresh(isKnownToDiffer: boolean): Promise<void> {
    this.askedAt = performance.now();
    // A read that is under way may have begun before the change.
    const hasChanged = await (this.nextRead ??= this.queueRead()).catch((error: unknown) => {
      this.warn(`the schema can't be read. Once it has changed, no load is stored until it can. ${String(error)}`);
      this.isInDoubt ||= isKnownToDiffer;
    });
    if (hasChanged || isKnownToDiffer) await this.invalidateAll();
  }

  private queueRead(): Promise<boolean> {
    const read = this.lastRead.then(() => ((this.nextRead = undefined), this.readCatalog()));
    this.lastRead = read.catch(() => {});
    return read;
  }

  /** Says whether it has changed. */
  private async readCatalog(): Promise<boolean> {
    const client = this.newClient();
    try {
      await client.connect();
      // A role may be denied this.
      this.serverId = await ask(client, `SELECT ${SERVER_ID}`).catch(() => undefined);
      const sentAt = performance.now();
      const json = await ask(client, CATALOG_QUERY);
      this.retryAfter = Math.min(
        Math.max(CATALOG_RETRY, (performance.now() - sentAt) / CATALOG_SHARE),
        CATALOG_MAX_AGE,
      );
      this.isInDoubt = false;
      if (json === this.tags?.catalog.json) return false;
      const catalog = new Catalog(json);
      this.tags = new TableTags(catalog, this.options.tagNames(catalog.database), this.options.tables);
      return true;
    } finally {
      void client.end().catch(() => {});
    }
  }
}
