import type { Fleet } from '../support/fleet.js';
import { bootOrm, type OrmUnderTest } from './suite.js';

/** What holds for an ORM among the app's providers, with no `integrations`, on a fleet of two. */
export function describeFound(fleet: Fleet, orm: OrmUnderTest): void {
  async function boot(integrations: unknown = null) {
    const [a, b] = fleet.replicas;
    for (const replica of [a, b]) await bootOrm(replica, orm, {}, { integrations });
    await b.run(async ({ orm }) => void (await orm.reset()));
    const kinds: string[] = await a.run(({ orm }) => Object.keys(orm.transactions));
    const read = () => b.run(async ({ library, orm }) => JSON.stringify(await library.tagged(orm.db)));
    const actual = () => b.run(async ({ orm }) => JSON.stringify(await orm.reads.authors(orm.db)));
    const end = (isCommitted: boolean) => a.run((scope, isCommitted) => scope.endTransaction(isCommitted), isCommitted);
    return { a, b, kinds, read, actual, end };
  }

  it('with no integration given, its values are cached in silence, and no write ends them', async () => {
    const { a, b, read } = await boot();
    const first = await read();

    await a.run(async ({ orm }) => void (await orm.writes.renameAuthor(orm.db, 101)));

    expect(await a.run(async ({ library, orm }) => JSON.stringify(await library.tagged(orm.db)))).toBe(first);
    expect([...(await a.logs()), ...(await b.logs())].filter(({ level }) => level === 'warn')).toEqual([]);
  });

  it('G4: with no integration given, no rolled-back row is cached, and @CacheEvict outlasts the commit', async () => {
    const { a, kinds, read, actual, end } = await boot();
    let n = 100;

    for (const kind of kinds) {
      for (const isCommitted of [false, true]) {
        const before = await actual();
        const inside = await a.run(
          (scope, kind, n) =>
            scope.beginTransaction(scope, kind, async (db: unknown) => {
              await scope.library.rename(db, n);
              return JSON.stringify(await scope.library.tagged(db));
            }),
          kind,
          ++n,
        );
        const during = await read();
        await end(isCommitted);

        expect(inside).toContain(String(n));
        expect({ kind, during, after: await read() }).toEqual({
          kind,
          during: before,
          after: isCommitted ? inside : before,
        });
      }
    }
  });

  it('in a transaction that was found, get still reads, and set applies after the commit alone', async () => {
    const { a, b, kinds, end } = await boot();
    const stored = () => b.run(({ cache }) => Promise.all(['code', 'gone'].map((k) => cache.get(k, { local: false }))));

    for (const kind of kinds) {
      for (const isCommitted of [false, true]) {
        await b.cache.set('code', { n: 1 });
        const inside = await a.run(
          (scope, kind) =>
            scope.beginTransaction(scope, kind, async (db: unknown) => {
              const { cache, orm } = scope;
              await orm.writes.renameAuthor(db, 101);
              await cache.set('gone', 1);
              await cache.delete('gone');
              const code = await cache.get('code', { local: false });
              const result = await cache.set('code', Object.assign(code, { n: code.n + 1 }));
              code.n = 'changed since';
              return [result, await cache.get('code'), await cache.get('gone')];
            }),
          kind,
        );
        const during = await stored();
        await end(isCommitted);

        expect({ kind, inside, during, after: await stored() }).toEqual({
          kind,
          inside: ['queued', { n: 2 }, undefined],
          during: [{ n: 1 }, undefined],
          after: [{ n: isCommitted ? 2 : 1 }, undefined],
        });
      }
    }
  });

  it('a value that was set in an inner transaction waits for the outer one, and is deleted by a rollback', async () => {
    const { a, kinds, end } = await boot();
    const stored = () => a.run(({ cache }) => Promise.all([cache.get('kept'), cache.get('undone')]));
    await a.cache.set('undone', 'old');

    await a.run(
      (scope, kind) =>
        scope.beginTransaction(scope, kind, async (db: unknown) => {
          const { cache, orm } = scope;
          await orm.nest(db, () => cache.set('kept', 'new'));
          await orm.nest(db, () => cache.set('undone', 'new').then(() => Promise.reject())).catch(() => {});
        }),
      kinds[0],
    );
    const during = await stored();
    await end(true);

    expect([during, await stored()]).toEqual([
      [undefined, undefined],
      ['new', undefined],
    ]);
  });

  it.each([false, true])(
    'a load is cached if its own transaction has ended and undone no write (autoInvalidate: %p)',
    async (autoInvalidate) => {
      const [a] = fleet.replicas;
      await bootOrm(a, orm, { autoInvalidate }, autoInvalidate ? {} : { integrations: null });

      for (const kind of await a.run(({ orm }) => Object.keys(orm.transactions))) {
        const seen = await a.run(async (scope, kind) => {
          const { cache, orm } = scope;
          await orm.reset();
          let rows: unknown;
          const read = async (db: unknown) => void (rows = await orm.reads.authors(db));
          const write = async (db: unknown) => (await orm.writes.renameAuthor(db, 101), read(db));
          const undo = (work: typeof read) =>
            orm.transactions[kind]((db: unknown) => work(db).then(() => Promise.reject(new Error()))).catch(() => {});
          const isStored = async (key: string, work: () => Promise<unknown>) =>
            (await cache.getOrSetEntry(kind + key, () => work().then(() => rows))).stored;
          const committed = await isStored('committed', () => orm.transactions[kind](read));
          const onlyRead = await isStored('onlyRead', () => undo(read));
          const undone = await isStored('undone', () => undo(write));
          const open = await isStored('open', () => scope.beginTransaction(scope, kind, write));
          await scope.endTransaction(false);
          const isHit = async () => (await cache.get(`${kind}committed`)) !== undefined;
          const hits = [await isHit()];
          const wrote = await isStored('wrote', () => orm.transactions[kind](write));
          return { committed, onlyRead, undone, open, wrote, hits: [...hits, await isHit()] };
        }, kind);

        expect({ kind, ...seen }).toMatchObject({
          kind,
          ...{ committed: true, onlyRead: true, undone: false, open: false, hits: [true, !autoInvalidate] },
          ...(autoInvalidate ? {} : { wrote: true }),
        });
      }
    },
  );

  it('integrations: [] leaves its transactions alone', async () => {
    const { a, kinds, end } = await boot([]);

    const result = await a.run(
      (scope, kind) => scope.beginTransaction(scope, kind, () => scope.cache.set('k', 1)),
      kinds[0],
    );
    await end(false);

    expect([result, await a.cache.get('k')]).toEqual(['done', 1]);
  });
}

/** For an ORM on PostgreSQL, whose `db` has this method for raw SQL. */
export function describeUndoneWrites(fleet: Fleet, orm: OrmUnderTest, raw: string): void {
  it('a load is not cached if its own transaction commits without a write that it read', async () => {
    const [a] = fleet.replicas;
    await bootOrm(a, orm, {}, { integrations: null });

    const stored = await a.run(async ({ cache, orm }, raw) => {
      await orm.reset();
      const write = (db: unknown) => orm.writes.renameAuthor(db, 101);
      const works = [
        (db: any) => write(db).then(() => db[raw]('SELECT 1 / 0').catch(() => {})),
        (db: any) => orm.nest(db, () => write(db).then(() => Promise.reject(new Error()))).catch(() => {}),
        async (db: any) => (await db[raw]('SAVEPOINT s'), await write(db), db[raw]('ROLLBACK TO s')),
        (db: any) => orm.nest(db, () => write(db)),
      ];
      const [transaction] = Object.values<any>(orm.transactions);
      const stored = [];
      for (const [n, work] of works.entries())
        stored.push((await cache.getOrSetEntry(`k${n}`, () => transaction(work).then(() => n))).stored);
      return stored;
    }, raw);

    expect(stored).toEqual([false, false, false, true]);
  });
}

/** For an ORM whose adapter has `begin`. */
export function describeHandedTransactions(fleet: Fleet, orm: OrmUnderTest): void {
  it('G4: a transaction that a function starts and returns covers the caller that writes in it', async () => {
    const [a, b] = fleet.replicas;
    for (const replica of [a, b]) await bootOrm(replica, orm, {}, { integrations: null });
    await b.run(async ({ orm }) => void (await orm.reset()));
    const read = () => b.run(async ({ library, orm }) => JSON.stringify(await library.tagged(orm.db)));
    let n = 100;

    for (const way of await a.run(({ orm }) => Object.keys(orm.begin))) {
      const old = await read();
      const inside = await a.run(
        async ({ library, orm, cache, state }, way, n) => {
          const { db, commit } = await orm.begin[way]();
          state.commit = commit;
          await orm.writes.renameAuthor(db, n);
          const rows = JSON.stringify(await library.tagged(db));
          await cache.invalidateTags(['authors']);
          return rows;
        },
        way,
        ++n,
      );
      const during = await read();
      await a.run(async ({ state }) => void (await state.commit()));

      expect(inside).toContain(String(n));
      expect({ way, during, after: await read() }).toEqual({ way, during: old, after: inside });
    }
  });
}
