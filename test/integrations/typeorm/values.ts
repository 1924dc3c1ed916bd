import type { Fleet } from '../../support/fleet.js';
import { bootOrm, type OrmUnderTest } from '../suite.js';

/** Values, arguments and errors, with no `classes` and no `autoInvalidate`. */
export function describeValues(fleet: Fleet, orm: OrmUnderTest): void {
  async function boot() {
    const [a, b] = fleet.replicas;
    for (const replica of [a, b]) await bootOrm(replica, orm);
    await a.run(async ({ orm }) => void (await orm.reset()));
    return [a, b] as const;
  }

  it('G5: a hit in another process equals the query, and saving it writes only what was changed', async () => {
    const [a, b] = await boot();
    const find = async ({ db }: any, Author: unknown) => {
      const author = await db.findOne(Author, { where: { id: 1 }, relations: { books: true } });
      await author.books[0].reviews;
      return author;
    };
    await a.run(
      async ({ cache, orm, Author }, find) => void (await cache.getOrSet('k', () => find(orm, Author))),
      find,
    );

    const seen = await b.run(async ({ cache, orm, Author, assert }, find) => {
      const hit = await cache.getOrSet('k', () => assert.fail('loaded again'));
      assert.deepEqual(hit, await find(orm, Author));
      const queries: string[] = [];
      orm.dataSource.subscribers.push({ beforeQuery: ({ query }: any) => void queries.push(query) });
      const [review] = await hit.books[0].reviews;
      const uses = [hit.greet(), hit.address.line, hit.notice.toISO(), 'password' in hit, review.stars, queries.length];
      await orm.db.save(Object.assign(hit, { name: 'Changed' }));
      await orm.db.save(Object.assign(await find(orm, Author), { name: 'Changed again' }));
      return { uses, writes: queries.filter((query) => /^(UPDATE|INSERT|DELETE)/.test(query)) };
    }, find);

    expect(seen).toEqual({
      uses: ['Hello, Author 1', 'in Oslo', 'P0Y0M1DT2H0M0S', false, 3, 0],
      // TypeORM compares intervals by identity, so it writes an uncached entity's.
      writes: ['"name" = $1', '"name" = $1, "notice" = $2'].map((set) => expect.stringContaining(`SET ${set} WHERE`)),
    });
  });

  it('saving a hit writes a lazy relation that was assigned, and no old one that its load had read', async () => {
    const [a] = await boot();

    const reviews = await a.run(async ({ cache, orm: { db }, Book, Review }) => {
      const book = await db.findOneBy(Book, { id: 1 });
      await book.reviews;
      await cache.set('k', book);
      const count = () => db.countBy(Review, { book: { id: 1 } });
      await db.insert(Review, { id: 500, stars: 1, book: { id: 1 } });
      await db.save(Object.assign(await cache.get('k'), { title: 'New' }));
      const kept = await count();
      await db.save(Object.assign(await cache.get('k'), { reviews: Promise.resolve([]) }));
      return [kept, await count()];
    });

    expect(reviews).toEqual([2, 0]);
  });

  it('a hit loads a lazy relation that its load left alone, unless two data sources have the class', async () => {
    const [a] = await boot();

    const seen = await a.run(async ({ cache, orm, openOrm, Book }) => {
      const book = await orm.db.findOneBy(Book, { id: 1 });
      await cache.set('k', book);
      const reviews = await (await cache.get('k')).reviews;
      const other = await openOrm(orm.dataSource.options.url);
      const [integration] = other.options.integrations;
      await integration.setUp({ currentLoad() {}, onRestore() {} });
      await cache.set('k', book);
      integration.tearDown();
      await other.dataSource.destroy();
      return [reviews.length, await cache.get('k')];
    });

    expect(seen).toEqual([1, undefined]);
  });

  it('each find operator has a key of its own, and an entity keeps the key that it had', async () => {
    const [a] = await boot();

    const keys = await a.run(({ cache, library, typeorm, Author }) => {
      const { And, Between, Equal, In, IsNull, LessThan, MoreThan, Not, Or, Raw } = typeorm;
      const above = (n: number) => Raw((column: string) => `${column} > ${n}`);
      const bound = (n: number) => Raw((column: string) => `${column} > :n`, { n });
      const range = [MoreThan(1), LessThan(5)];
      const make = () => [
        ...[MoreThan(5), MoreThan(6), MoreThan('5'), LessThan(5), Equal(5), Not(5), Not(MoreThan(5)), IsNull()],
        ...[In([1, 2]), In([1, 3]), Between(1, 2), And(...range), Or(...range), MoreThan(new Date(5))],
        ...[Raw('1'), Raw('2'), above(1), above(2), bound(1), bound(2), Not(bound(1)), Not(bound(2))],
      ];
      const keyOf = (argument: unknown) => cache.keyOf(library, library.read, argument);
      const entity = keyOf(Object.assign(new Author(), { id: 1 }));
      return { first: make().map(keyOf), again: make().map(keyOf), entity };
    });

    expect([new Set(keys.first).size, keys.entity]).toEqual([22, 'Library.read(Author{id:1})']);
    expect(keys.again).toEqual(keys.first);
  });

  it("a call is cached though a column's transformer changes its operator, and a copy of a Raw works", async () => {
    const [a] = await boot();

    const seen = await a.run(async ({ app, orm, typeorm: { MoreThan, Raw }, Book, cache }) => {
      const books = app.get('books');
      const counts = [];
      for (const euros of [4, 4, 4, 4, 5]) counts.push(await books.count({ price: MoreThan(euros) }));
      await cache.set(
        'k',
        Raw((column: string) => `${column} <= :n`, { n: 2 }),
      );
      return { counts, loads: books.loads, raw: await orm.db.countBy(Book, { id: await cache.get('k') }) };
    });

    // The first load shows that the operator is changed, so it is not stored.
    expect(seen).toEqual({ counts: [30, 30, 30, 30, 0], loads: 3, raw: 2 });
  });

  it('EntityNotFoundError is an answer, which another process rethrows as it was', async () => {
    const [a, b] = await boot();
    const attempt = async ({ cache, orm, typeorm, Author }: any) => {
      let loads = 0;
      const load = () => (loads++, orm.db.getRepository(Author).findOneByOrFail({ id: typeorm.MoreThan(999) }));
      const error = await cache.getOrSet('k', load, { notFoundTtl: '1m' }).catch((error: unknown) => error);
      return [loads, error instanceof typeorm.EntityNotFoundError, error.entityClass === Author, error.message];
    };

    const [first, second] = [await a.run(attempt), await b.run(attempt)];

    expect(first).toEqual([1, true, true, expect.stringContaining('"Author"')]);
    expect(second).toEqual([0, ...first.slice(1)]);
  });

  it("a load that is handed a transaction's manager is not stored, and a call beside the transaction is", async () => {
    const [a] = await boot();

    const stored = await a.run(async ({ cache, orm }) => {
      let [hand, commit]: ((db?: unknown) => void)[] = [];
      const handed = new Promise((resolve) => (hand = resolve));
      const ended = orm.dataSource.transaction((db: unknown) => new Promise((end) => ((commit = end), hand!(db))));
      const beside = cache.getOrSet('beside', () => orm.reads.unrelated(orm.db));
      await cache.getOrSet('inside', async () => orm.reads.unrelated(await handed));
      await beside;
      commit!();
      await ended;
      return [await cache.get('inside'), (await cache.get('beside'))?.length];
    });

    expect(stored).toEqual([undefined, 1]);
  });
}
