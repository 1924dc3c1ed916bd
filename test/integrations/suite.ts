import { catchUp } from '../support/calls.js';
import type { Fleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import type { Replica } from '../support/replica.js';
import { Dice } from '../unit/support/dice.js';

const SUITE_APP = new URL('suite-app.mjs', import.meta.url);
const SEED = Number(process.env.ORM_SEED ?? 1);

/**
 * What an adapter's `openOrm(url, { autoInvalidate })` resolves to, in a replica. `Db` is whatever queries go through:
 * a client, an entity manager, a session.
 */
export interface Orm<Db = unknown> {
  /** The options of `forRoot` with the integration, and `imports` or `providers` that close the connection. */
  options: Record<string, unknown>;
  /** For queries outside a transaction. */
  db: Db;
  /** Puts the first rows back. Runs before each test. */
  reset(): Promise<unknown>;
  /** Queries with a fixed order of rows. No write to what `authors` reads touches what `unrelated` reads. */
  reads: Record<'authors' | 'unrelated' | (string & {}), (db: Db) => PromiseLike<unknown>>;
  /** In any order, and with any `n` above 100 that is new, each changes what some read gives. */
  writes: Record<'renameAuthor' | (string & {}), (db: Db, n: number) => PromiseLike<unknown>>;
  /** More of those, for what can't be done inside a transaction. */
  soloWrites?: Record<string, (db: Db, n: number) => PromiseLike<unknown>>;
  /** Each way to make a transaction. It commits when `work` resolves; else it rolls back, and rejects with that error. */
  transactions: Record<string, (work: (db: Db) => Promise<void>) => Promise<unknown>>;
  /** Runs `work` in a savepoint of the transaction `db`, or else in a transaction of its own. */
  nest(db: Db, work: () => Promise<unknown>): Promise<unknown>;
  /** Each way for a function to start a transaction, after an `await`, and return it. */
  begin?: Record<string, () => Promise<{ db: Db; commit(): Promise<unknown> }>>;
}

/** `adapter` is an .mjs file that exports `openOrm`; `url` gives the address of its running database. */
export interface OrmUnderTest {
  adapter: URL;
  url: () => string;
}

interface Step {
  writes: string[];
  transaction?: { kind: string; isCommitted: boolean };
}

/**
 * Boots the suite's app on a replica. Its scope gains `orm` and `library`, and the adapter's exports. With
 * `integrations: null` in the options, the module is left to find the ORM.
 */
export async function bootOrm(replica: Replica, { adapter, url }: OrmUnderTest, ormOptions = {}, options = {}) {
  await replica.extend(SUITE_APP);
  await replica.extend(adapter);
  await replica.boot(
    async (scope, url, ormOptions, options) => {
      scope.orm = await scope.openOrm(url, ormOptions);
      scope.Library = scope.libraryOver(scope.orm);
      const { providers = [], ...own } = scope.orm.options;
      const all = { ...own, providers: [...providers, scope.Library], ...options };
      return { ...all, integrations: all.integrations ?? undefined };
    },
    url(),
    ormOptions,
    // On a busy machine a slow reply must not count as an outage.
    { redisTimeout: '20s', ...options },
  );
  await replica.run((scope) => void (scope.library = scope.app.get(scope.Library)));
}

const readAll = (replica: Replica) => replica.run((scope) => scope.readAll(scope));

const write = (replica: Replica, name: string, n: number) =>
  replica.run(async ({ orm }, name, n) => void (await (orm.writes[name] ?? orm.soloWrites[name])(orm.db, n)), name, n);

const endTransaction = (replica: Replica, isCommitted: boolean) =>
  replica.run((scope, isCommitted) => scope.endTransaction(isCommitted), isCommitted);

/** Every write alone and in a transaction, then some mixed transactions and rollbacks, all in a random order. */
function planSteps(dice: Dice, { writes, soloWrites, kinds }: Record<'writes' | 'soloWrites' | 'kinds', string[]>) {
  const inTransaction = (names: string[], isCommitted: boolean, kind = dice.pick(kinds)): Step => ({
    writes: names,
    transaction: { kind, isCommitted },
  });
  const some = () => [dice.pick(writes), dice.pick(writes), dice.pick(writes)];
  const steps: Step[] = [
    ...[...writes, ...soloWrites].map((name) => ({ writes: [name] })),
    ...writes.map((name) => inTransaction([name], true)),
    ...kinds.flatMap((kind) => [true, false, false].map((isCommitted) => inTransaction(some(), isCommitted, kind))),
  ];
  return steps
    .map((step) => ({ step, rank: dice.random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ step }) => step);
}

/** What every ORM's integration must do, on a fleet of two. */
export function describeOrm(fleet: Fleet, orm: OrmUnderTest): void {
  async function boot(ormOptions: object = { autoInvalidate: true }, firstOptions = {}) {
    const [a, b] = fleet.replicas;
    await bootOrm(a, orm, ormOptions, firstOptions);
    await bootOrm(b, orm, ormOptions);
    await b.run(async ({ orm }) => void (await orm.reset()));
    return [a, b] as const;
  }

  const namesOf = (replica: Replica) =>
    replica.run(({ orm }) => ({
      writes: Object.keys(orm.writes),
      soloWrites: Object.keys(orm.soloWrites ?? {}),
      kinds: Object.keys(orm.transactions),
    }));

  it(`G4: after random writes, transactions and rollbacks, every answer is the database's (seed ${SEED})`, async () => {
    const [a, b] = await boot();
    const dice = new Dice(SEED);
    let before = await readAll(a);
    let n = 100;

    for (const step of planSteps(dice, await namesOf(a))) {
      const [writer, reader] = dice.chance(0.5) ? [a, b] : [b, a];
      const { writes, transaction } = step;
      n += writes.length;
      if (transaction) {
        await writer.run(
          (scope, kind, writes, n) =>
            scope.beginTransaction(scope, kind, async (db: unknown) => {
              for (const name of writes) await scope.orm.writes[name](db, n--);
            }),
          transaction.kind,
          writes,
          n,
        );
        // Had the writes invalidated already, this would put the old rows back.
        const during = await readAll(reader);
        await endTransaction(writer, transaction.isCommitted);
        expect({ step, ...during }).toEqual({ step, cached: before.actual, actual: before.actual, loads: [] });
      } else {
        await write(writer, writes[0]!, n);
      }

      const after = await readAll(reader);
      expect({ step, answers: after.cached }).toEqual({ step, answers: after.actual });
      if (transaction?.isCommitted === false) expect({ step, loads: after.loads }).toEqual({ step, loads: [] });
      else expect({ step, rows: after.actual }).not.toEqual({ step, rows: before.actual });
      before = after;
    }
    expect((await readAll(a)).loads).toEqual([]);
  }, 120_000);

  it('a write ends the entries that read its table, a page of hits too, and no others', async () => {
    const [a, b] = await boot();
    const page = () => b.run(async ({ library }) => JSON.stringify(await library.page()));
    await readAll(a);
    const oldPage = await page();
    expect(await b.run(({ library }) => library.loads)).toEqual([]);

    await write(a, 'renameAuthor', 101);

    const newPage = await page();
    expect(await b.run(({ library }) => library.loads)).toEqual(['authors']);
    const { actual } = await readAll(b);
    expect(newPage).toBe(`[${actual.authors},${actual.unrelated}]`);
    expect(newPage).not.toBe(oldPage);
  });

  it.each([false, true])(
    'G4: a read that starts after a write is not given the rows of a load that is still running (in its own transaction: %p)',
    async (inTransaction) => {
      const [a, b] = await boot();
      const read = (replica: Replica, isHeld = false) =>
        replica.run(
          async ({ cache, orm, state }, isHeld, inTransaction) => {
            const load = async () => {
              let rows: unknown;
              const work = async (db: unknown) => {
                rows = await orm.reads.authors(db);
                if (isHeld) await new Promise((resolve) => (state.release = resolve));
              };
              await (inTransaction ? Object.values<any>(orm.transactions)[0](work) : work(orm.db));
              return rows;
            };
            return JSON.stringify(await cache.getOrSet('authors', load, { local: false, timeout: '1m' }));
          },
          isHeld,
          inTransaction,
        );
      const overtaken = read(b, true);
      await until(() => b.run(({ state }) => 'release' in state));

      await write(a, 'renameAuthor', 101);
      const later = [read(a), read(b)];
      await catchUp(a, b);
      await b.run(({ state }) => state.release());

      const { authors } = (await readAll(b)).actual;
      expect(await overtaken).not.toBe(authors);
      expect([...(await Promise.all(later)), await read(b)]).toEqual([authors, authors, authors]);
    },
  );

  it('G4: neither a write nor a transaction returns before Redis has its invalidation', async () => {
    const proxy = await fleet.proxy();
    const [a, b] = await boot(undefined, { redis: proxy.url });
    let n = 100;

    for (const kind of [undefined, ...(await namesOf(a)).kinds]) {
      const before = await readAll(b);
      proxy.hold('requests', 'commands');
      const writing = a.run(
        async ({ orm, state }, kind, n) => {
          const rename = async (db: unknown) => void (await orm.writes.renameAuthor(db, n));
          state.hasReturned = false;
          await (kind ? orm.transactions[kind](rename) : rename(orm.db));
          state.hasReturned = true;
        },
        kind,
        ++n,
      );
      await until(async () => (await readAll(b)).actual.authors !== before.actual.authors);
      await until(() => proxy.held().includes(fleet.namespace));
      await catchUp(b);
      const hasReturned = await a.run(({ state }) => state.hasReturned);
      proxy.heal();
      await writing;

      expect({ kind, hasReturned }).toEqual({ kind, hasReturned: false });
    }
  });

  it('G6: a write succeeds while Redis is down, and its invalidation follows', async () => {
    const proxy = await fleet.proxy();
    const [a, b] = await boot(undefined, { redis: proxy.url });
    const isUp = async () => (await a.cache.health()).status === 'up';
    const before = await readAll(b);
    proxy.refuse();
    await until(async () => (await a.cache.get('probe'), !(await isUp())));

    await write(a, 'renameAuthor', 101);
    expect((await readAll(b)).cached).toEqual(before.cached);
    proxy.heal();
    await until(isUp);

    const after = await readAll(b);
    expect(after.cached).toEqual(after.actual);
    expect(after.cached).not.toEqual(before.cached);
  });

  it('G4: without autoInvalidate, @CacheEvict in a transaction runs again after the commit', async () => {
    const [a, b] = await boot({});
    const read = () => b.run(async ({ library, orm }) => JSON.stringify(await library.tagged(orm.db)));
    let n = 100;

    for (const kind of (await namesOf(a)).kinds) {
      const old = await read();
      await a.run(
        (scope, kind, n) => scope.beginTransaction(scope, kind, (db: unknown) => scope.library.rename(db, n)),
        kind,
        ++n,
      );
      const during = await read();
      await endTransaction(a, true);

      expect({ kind, during, after: await read() }).toEqual({
        kind,
        during: old,
        after: (await readAll(b)).actual.authors,
      });
      expect(await read()).not.toBe(old);
    }
  });

  it('a load that read uncommitted rows leaves nothing behind', async () => {
    const [a, b] = await boot({});
    const { actual } = await readAll(b);

    for (const kind of (await namesOf(a)).kinds) {
      const inside = await a.run(
        (scope, kind) =>
          scope.beginTransaction(scope, kind, async (db: unknown) => {
            await scope.orm.writes.renameAuthor(db, 101);
            return JSON.stringify(await scope.library.tagged(db));
          }),
        kind,
      );
      await endTransaction(a, false);

      expect(inside).not.toBe(actual.authors);
      expect({ kind, stored: await b.cache.get('tagged') }).toEqual({ kind, stored: undefined });
    }
  });
}
