// What is MikroORM's own. Its transactions and `autoInvalidate` are also in the suite of postgres.spec.ts.
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { useFleet } from '../support/fleet.js';
import type { Task } from '../support/replica.js';
import { hitSuite } from './mikro-orm/hits.js';

const fleet = useFleet(1);
let database: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => void (database = await startPostgres()));
afterAll(() => database.stop());

/** Runs `task` in an app that is given no integration. `hitOf` gives a loader's value, as a later request gets it. */
async function run<T>(task: Task<T>, options = {}): Promise<T> {
  const [a] = fleet.replicas;
  await a.extend(new URL('mikro-orm/app.mjs', import.meta.url));
  await a.boot(
    async (scope, url, options) => {
      Object.assign(scope, await scope.open(url));
      scope.hitOf = async (load: () => unknown, key = 'key') => {
        await scope.request(() => scope.cache.getOrSet(key, load));
        return scope.cache.getOrSet(key, () => scope.assert.fail('It was not cached.'));
      };
      return { providers: [{ provide: 'orm', useValue: scope.orm }], ...options };
    },
    database.url,
    options,
  );
  return a.run(task);
}

const warnings = async () =>
  (await fleet.replicas[0].logs()).filter(({ level }) => level === 'warn').map(({ text }) => text);

describe('a load', () => {
  it("doesn't take an old row from its request's identity map, nor from MikroORM's own cache", async () => {
    const names = await run(({ cache, em, sql, request, Author }) =>
      request(async () => {
        const find = () => em.findOne(Author, 1, { cache: 60_000 });
        const before = await find();
        await sql(`UPDATE author SET name = 'Amy' WHERE id = 1`);
        return [(await cache.getOrSet('k', find)).name, (await cache.get('k')).name, before.name, (await find()).name];
      }),
    );

    expect([names, await warnings()]).toEqual([['Amy', 'Amy', 'Ann', 'Ann'], []]);
  });

  it("has one identity map for all its queries, and takes nothing from an explicit fork's", async () => {
    const seen = await run(async ({ cache, orm, sql, Author }) => {
      const em = orm.em.fork();
      (await em.findOne(Author, 1)).name = 'Not flushed';
      await sql(`UPDATE author SET name = 'Amy' WHERE id = 1`);
      return cache.getOrSet('k', async () => {
        const [first, second] = [await em.findOne(Author, 1), await em.findOne(Author, 1)];
        return [first.name, first === second];
      });
    });

    expect(seen).toEqual(['Amy', true]);
  });

  it('stores no row of a transaction that rolls back, though the identity map gives it with no query', async () => {
    const seen = await run(({ cache, em, request, Author }) =>
      request(async () => {
        const find = async (em: any) => (await em.findOne(Author, 1)).name;
        const seen: unknown[] = [];
        let hand: (tx: unknown) => void;
        const handed = new Promise((resolve) => (hand = resolve));
        const outside = cache.getOrSet('outside', async () => find(await handed));
        await em
          .transactional(async (tx: any) => {
            (await tx.findOne(Author, 1)).name = 'Rolled back';
            await tx.flush();
            hand(tx);
            seen.push(await cache.getOrSet('inside', () => find(em)), await outside);
            throw new Error('Undo');
          })
          .catch(() => {});
        return [
          ...seen,
          await cache.get('inside'),
          await cache.get('outside'),
          await cache.getOrSet('inside', () => find(em)),
        ];
      }),
    );

    expect(seen).toEqual(['Rolled back', 'Rolled back', undefined, undefined, 'Ann']);
  });

  it("leaves what it reads and persists to its request's flush, and its own flush writes its caller's changes", async () => {
    const rows = await run(({ cache, em, sql, request, Author, Genre }) =>
      request(async () => {
        const unstored = await cache.getOrSet('a', ({ keepPrivate }: any) => {
          keepPrivate();
          em.create(Genre, { id: 3, name: 'Poems' });
          return em.findOne(Author, 1);
        });
        unstored.name = 'Amy';
        await em.flush();
        const first = await sql('SELECT name FROM author WHERE id = 1 UNION ALL SELECT name FROM genre WHERE id = 3');
        (await em.findOne(Author, 2)).name = 'Ben';
        await cache.getOrSet('b', () => em.flush());
        return [...first, ...(await sql('SELECT name FROM author WHERE id = 2'))];
      }),
    );

    expect(rows).toEqual(['Amy', 'Poems', 'Ben']);
  });

  it('takes turns with the other flushes of its request, so none returns before its rows are written', async () => {
    const seen = await run(({ cache, em, sql, request, Author, Genre }) =>
      request(async () => {
        const add = async (name: string) => {
          const genre = em.create(Genre, { name });
          await em.flush();
          return genre.id;
        };
        await sql(`SELECT setval('genre_id_seq', 2)`);
        const author = await em.findOne(Author, 1);
        let begun!: (value?: unknown) => void;
        const flushing = new Promise((resolve) => (begun = resolve));
        const ids = await Promise.all([
          cache.getOrSet('a', () => (begun(), add('Poems'))),
          cache.getOrSet('b', () => flushing.then(() => add('Plays'))),
          flushing.then(() => ((author.name = 'Amy'), add('Songs'))),
        ]);
        return [ids.sort(), await sql('SELECT count(*)::int FROM genre'), await sql('SELECT min(name) FROM author')];
      }),
    );

    expect(seen).toEqual([[3, 4, 5], [5], ['Amy']]);
  });

  it('that builds on an entity from before it gets its relations, and is not stored', async () => {
    const seen = await run(({ cache, em, request, Book }) =>
      request(async () => {
        const book = await em.findOne(Book, 1);
        const name = await cache.getOrSet('k', async () => (await book.author.load(), book.author.$.name));
        return [name, await cache.get('k')];
      }),
    );

    expect([seen, await warnings()]).toEqual([['Ann', undefined], [expect.stringContaining('was read before it')]]);
  });

  it("that uses its request's filter or schema is stored only if it has a scope", async () => {
    const stored = await run(async ({ cache, em, request, Author, Genre }) => {
      const named = () => em.count(Author, {}, { filters: ['named'] });
      await request(async () => {
        em.setFilterParams('named', { name: 'Ann' });
        await cache.getOrSet('filtered', named);
        await cache.getOrSet('scoped', named, { scope: 'ann' });
        await cache.getOrSet('unfiltered', () => em.count(Genre));
        em.schema = 'public';
        await cache.getOrSet('schema', () => em.count(Genre));
      });
      return Promise.all([
        cache.get('filtered'),
        cache.get('scoped', { scope: 'ann' }),
        cache.get('unfiltered'),
        cache.get('schema'),
      ]);
    });

    expect(stored).toEqual([undefined, 1, 2, undefined]);
  });

  it('takes NotFoundError for an answer', async () => {
    const seen = await run(({ cache, em, queries, request, Author, NotFoundError }) =>
      request(async () => {
        const read = () => cache.getOrSet('k', () => em.findOneOrFail(Author, 9), { notFoundTtl: '1m' });
        const errors = [await read().catch((error: Error) => error), await read().catch((error: Error) => error)];
        return [...errors.map((error) => error instanceof NotFoundError), queries.length];
      }),
    );

    expect(seen).toEqual([true, true, 1]);
  });
});

describe('a hit', () => hitSuite(run, warnings));

it('a call with an entity among its arguments runs uncached, with one warning', async () => {
  const [a] = fleet.replicas;
  await run(({ close }) => close());
  const results = await a.run(async (scope) => {
    const { em, orm, request, stampede, Genre } = scope;
    let calls = 0;
    class Shelf {
      async of(genre: any) {
        return `${genre.name} ${++calls}`;
      }
    }
    const descriptor = Object.getOwnPropertyDescriptor(Shelf.prototype, 'of')!;
    Object.defineProperty(Shelf.prototype, 'of', stampede.Cached()(Shelf.prototype, 'of', descriptor) ?? descriptor);
    await scope.boot({ providers: [Shelf, { provide: 'orm', useValue: orm }] });
    const genre = await request(() => em.findOne(Genre, 1));
    return [await scope.app.get(Shelf).of(genre), await scope.app.get(Shelf).of(genre)];
  });

  expect([results, await warnings()]).toEqual([['Food 1', 'Food 2'], [expect.stringContaining('no key can be made')]]);
});
