import type { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import type { DataSource, QueryRunner } from 'typeorm';
import type { IntegrationHost, LoadContext } from '../../index.js';
import type { Unhook } from '../../support/hook.js';
import { loadSqlParser } from '../shared/sql-parser.js';
import { Catalog, CATALOG_QUERY, type CatalogRow } from './catalog.js';
import { hookRunners, type Proceed, wrap } from './hooks.js';
import { WHERE } from './options.js';
import { Session } from './session.js';
import { type Effect, TableTags, wildcardOf } from './table-tags.js';

/** How long a change that another process makes to the schema can go unnoticed. */
const CATALOG_MAX_AGE = 60_000;
/** How soon a catalog that could not be read is asked for again. */
const CATALOG_RETRY = 1000;
/** The most that one invalidation takes. */
const MAX_TAGS = 10_000;

/** Tags loads with the tables that they read, and invalidates those that are written. */
export async function autoInvalidateWrites(
  dataSource: DataSource,
  host: IntegrationHost,
  prefix: string,
  tables: readonly string[] | undefined,
): Promise<Unhook[]> {
  const parse = await loadSqlParser(WHERE);
  const tagsFor = (rows: CatalogRow[]): TableTags => new TableTags(new Catalog(rows), parse, prefix, tables);
  const rows = await dataSource.query<CatalogRow[]>(CATALOG_QUERY);
  const observer = new QueryObserver(dataSource, host, wildcardOf(prefix), tagsFor, rows);
  const { queryResultCache } = dataSource;
  // A load that TypeORM's own cache answered would get no tags, and rows that may be older than the last write.
  const skipUnderLoad = (_cache: unknown, _args: unknown, proceed: () => unknown): unknown =>
    host.currentLoad() ? Promise.resolve() : proceed();

  return [
    hookRunners(dataSource, 'query', (proceed, runner, sql) => observer.query(proceed, runner, sql)),
    hookRunners(dataSource, 'stream', (proceed, runner, sql) => observer.stream(proceed, runner, sql)),
    ...(['getFromCache', 'storeInCache'] as const).flatMap((method) =>
      queryResultCache ? wrap(queryResultCache, method, skipUnderLoad) : [],
    ),
  ];
}

class QueryObserver {
  /** By connection, not by runner: one that is released in a transaction hands that to the connection's next runner. */
  private readonly sessions = new WeakMap<object, Session>();
  private tags: TableTags;
  private catalogReadAt = performance.now();
  /** True from a read of the catalog that failed until one that succeeds. */
  private isCatalogInDoubt = false;
  private tagsAskedAt = -Infinity;

  constructor(
    private readonly dataSource: DataSource,
    private readonly host: IntegrationHost,
    private readonly wildcard: string,
    private readonly tagsFor: (rows: CatalogRow[]) => TableTags,
    rows: CatalogRow[],
  ) {
    this.tags = tagsFor(rows);
  }

  query(proceed: Proceed, runner: QueryRunner, sql: unknown): Promise<unknown> {
    // A runner that is released refuses the query, yet would take a connection if it were asked to.
    if (runner.isReleased || sql === CATALOG_QUERY) return proceed();
    const maxAge = this.isCatalogInDoubt ? CATALOG_RETRY : CATALOG_MAX_AGE;
    if (performance.now() - this.catalogReadAt > maxAge) void this.refreshCatalog();
    const load = this.host.currentLoad();
    const isPlainRead = this.effectsOf(sql).every(({ writes, control }) => writes.length === 0 && !control);
    return isPlainRead && !load ? proceed() : this.follow(proceed, runner, sql, load);
  }

  /** A stream's statement is committed only when it has been read, so its writes count again then. */
  async stream(proceed: Proceed, runner: QueryRunner, sql: unknown): Promise<unknown> {
    const stream = (await this.query(proceed, runner, sql)) as Readable;
    const tags = this.effectsOf(sql).flatMap(({ writes }) => writes);
    if (tags.length > 0) stream.once('close', () => void this.host.invalidateTags(tags));
    return stream;
  }

  private async follow(
    proceed: Proceed,
    runner: QueryRunner,
    sql: unknown,
    load: LoadContext | undefined,
  ): Promise<unknown> {
    const wasInTransaction = runner.isTransactionActive;
    // With no wait before `proceed`, which would let a later query of this runner go first.
    const [connection, result] = await Promise.allSettled([runner.connect() as Promise<object>, proceed()]);
    if (connection.status === 'fulfilled') {
      // Asked again, since the catalog may be newer by now.
      const effects = this.effectsOf(sql);
      const isFollowed =
        wasInTransaction && !effects.some(({ control }) => /_(BEGIN|START)$/.test(control?.kind ?? ''));
      const session = this.sessionOf(connection.value, isFollowed);
      // The connection may be in a transaction that its runner knows nothing of.
      if (load) this.tag(load, effects, session.isInTransaction && !isFollowed);
      const committed = session.settle(effects, result.status === 'rejected');
      if (committed.length > 0) await this.invalidate(committed, runner);
    }
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  }

  private sessionOf(connection: object, isInTransaction: boolean): Session {
    let session = this.sessions.get(connection);
    if (!session) this.sessions.set(connection, (session = new Session(isInTransaction)));
    return session;
  }

  /** `pg` also takes `{ text }`, and TypeORM hands that on. */
  private effectsOf(sql: unknown): Effect[] {
    return this.tags.effectsOf(typeof sql === 'string' ? sql : String((sql as { text?: unknown } | undefined)?.text));
  }

  private tag(load: LoadContext, effects: readonly Effect[], isInTransaction: boolean): void {
    if (this.isCatalogInDoubt) load.keepPrivate();
    for (const { reads, writes, doubt } of effects) {
      load.addTags(...reads);
      // A load that writes would overtake itself, and those who share it would run it, and write, again and again.
      if (isInTransaction || doubt || writes.length > 0) load.keepPrivate();
      if (!doubt) continue;
      this.host.warn(
        `typeormIntegration: a load was neither stored nor shared, since the tables behind ${doubt} can't be told. ` +
          `If that is a function that reads no table, declare it IMMUTABLE.`,
      );
    }
  }

  private async invalidate(committed: readonly Effect[], runner: QueryRunner): Promise<void> {
    // On the runner at hand, for the pool may have no other connection.
    if (committed.some(({ changesSchema }) => changesSchema)) await this.readCatalog(runner);
    const tags = new Set(committed.flatMap(({ writes }) => writes));
    await this.host.invalidateTags(tags.size > MAX_TAGS ? [this.wildcard] : [...tags]);
  }

  /** What was stored or written since the schema changed may have had the wrong tags. */
  private async refreshCatalog(): Promise<void> {
    if (await this.readCatalog()) await this.host.invalidateTags([this.wildcard]);
  }

  /** Says whether it has changed. Never rejects. */
  private async readCatalog(runner?: QueryRunner): Promise<boolean> {
    const askedAt = (this.catalogReadAt = performance.now());
    try {
      const rows = await this.dataSource.query<CatalogRow[]>(CATALOG_QUERY, [], runner);
      // 1. this reads the catalog; 2. the schema changes; 3. a later read ends; 4. this one ends.
      if (askedAt < this.tagsAskedAt) return false;
      this.tagsAskedAt = askedAt;
      this.isCatalogInDoubt = false;
      if (isDeepStrictEqual(rows, this.tags.catalog.rows)) return false;
      this.tags = this.tagsFor(rows);
      return true;
    } catch (error) {
      this.isCatalogInDoubt = true;
      this.host.warn(
        `typeormIntegration: the schema can't be read, and no load is stored until it can. ${String(error)}`,
      );
      return false;
    }
  }
}
