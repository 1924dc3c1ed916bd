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
