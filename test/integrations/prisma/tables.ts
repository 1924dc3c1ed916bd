import type { Fleet } from '../../support/fleet.js';
import type { Replica } from '../../support/replica.js';
import { bootOrm, type OrmUnderTest } from '../suite.js';

/** A query, and the tables that it must touch: those and no others. A failed write is followed by its error's code. */
type Case = [tables: string, query: (db: any) => unknown];

const READS: Case[] = [
  ['authors', (db) => db.author.findMany({ include: { books: false } })],
  ['authors Book Review', (db) => db.author.findMany({ select: { books: { select: { reviews: true } } } })],
  ['Book Genre _BookToGenre', (db) => db.book.count({ where: { OR: [{ genres: { none: {} } }] } })],
  ['authors Book', (db) => db.author.findMany({ include: { _count: true } })],
  ['authors Book', (db) => db.author.findMany({ select: { _count: { select: { books: true } } } })],
  ['Book', (db) => db.book.groupBy({ by: ['authorId'], _count: true })],
  ['authors Book', (db) => db.shelf.findMany()],
  ['Genre', (db) => db.$queryRaw`WITH g AS (TABLE public."Genre") SELECT count(*), 'from authors' FROM g -- "Book"`],
  ['Review', (db) => db.$queryRaw`SELECT count_reviews()`],
  ['', (db) => db.$queryRaw`SELECT now()`],
];

const WRITES: Case[] = [
  ['authors', (db) => db.author.update({ where: { id: 1 }, data: { name: 'New' } })],
  ['authors', (db) => db.author.upsert({ where: { id: 1 }, create: { id: 1, name: '' }, update: { name: '' } })],
  ['authors Profile Book', (db) => db.author.update({ where: { id: 3 }, data: { id: 103 } })],
  ['authors Profile Book Review _BookToGenre', (db) => db.author.deleteMany({ where: { id: 4 } })],
  ['Book', (db) => db.book.create({ data: { id: 101, title: '', author: { connect: { id: 1 } } } })],
  ['_BookToGenre', (db) => db.book.update({ where: { id: 1 }, data: { genres: { set: [] } } })],
  ['Book Review _BookToGenre', (db) => db.author.update({ where: { id: 5 }, data: { books: { deleteMany: {} } } })],
  ['Country', (db) => db.country.deleteMany()],
  ['Profile', (db) => db.profile.update({ where: { id: 1 }, data: { settings: { data: null, author: 1 } } })],
  ['authors', (db) => db.$executeRaw`UPDATE authors SET name = title FROM "Book" WHERE id = book_id AND id = 1`],
  ['Book Review _BookToGenre', (db) => db.$executeRawUnsafe('DELETE FROM "Book" WHERE book_id = $1', 6)],
  [
    'Genre _BookToGenre',
    (db) => db.$executeRaw`INSERT INTO "Genre" VALUES (7) ON CONFLICT (id) DO UPDATE SET id = 107`,
  ],
  [
    'Genre _BookToGenre',
    (db) => db.$executeRaw`MERGE INTO "Genre" USING (SELECT 8 AS n) s ON id = n WHEN MATCHED THEN DELETE`,
  ],
  ['sales', (db) => db.$executeRaw`INSERT INTO all_sales VALUES (1)`],
  ['', (db) => db.$queryRaw`SELECT 'delete from authors;', count_reviews() FROM authors FOR UPDATE`],
  ['', (db) => db.$executeRaw`SELECT set_config('app.tenant', 'a', true)`],
  ['sales', (db) => db.$executeRaw`TRUNCATE sales`],
  ['all', (db) => db.$executeRaw`DO $$ BEGIN DELETE FROM sales; END $$`],
  [
    'all 42601',
    (db) =>
      db.$executeRaw`NO SQL`.catch(({ meta }: any) =>
        Promise.reject({ code: meta.driverAdapterError.cause.originalCode }),
      ),
  ],
  ['P2002', (db) => db.genre.create({ data: { id: 1 } })],
  ['P2025', (db) => db.genre.delete({ where: { id: 999 } })],
  ['P2002', (db) => db.$transaction([db.review.deleteMany(), db.genre.create({ data: { id: 1 } })])],
  // The row is written, and then Prisma can't read the reply.
  ['Genre P2010', (db) => db.$queryRaw`INSERT INTO "Genre" VALUES (108) RETURNING point(1, 2)`],
  [
    'Genre',
    (db) =>
      db.$transaction(async (tx: any) => {
        await tx.genre.create({ data: { id: 109 } });
        await tx.$transaction((inner: any) => inner.review.deleteMany().then(() => Promise.reject())).catch(() => {});
      }),
  ],
  [
    'rolled back',
    (db) =>
      db.$transaction(async (tx: any) => {
        await tx.$transaction((inner: any) => inner.review.deleteMany());
        throw new Error('rolled back');
      }),
  ],
  [
    'Book',
    (db) =>
      db.$transaction(async (tx: any) => {
        let late: unknown;
        const inner = tx.$transaction(async (inner: any) => {
          // Its SELECT is sent before the savepoint is rolled back, and its UPDATE after.
          const books = { updateMany: { where: {}, data: { title: 'Late' } } };
          late = inner.author.update({ where: { id: 9 }, data: { books } }).then();
          await new Promise((resolve) => process.nextTick(resolve));
          await new Promise((resolve) => process.nextTick(resolve));
          throw new Error('rolled back');
        });
        await inner.catch(() => late);
        await tx.book.findFirstOrThrow({ where: { title: 'Late' } });
      }),
  ],
];

const named = (cases: Case[], results = cases.map(([tables]) => tables)) =>
  cases.map(([, query], index) => `${query} touches: ${results[index]!.split(' ').sort().join(' ')}`);

export function describeTables(fleet: Fleet, prisma: OrmUnderTest): void {
  async function boot(options: object = { autoInvalidate: true }, [replica]: Replica[] = fleet.replicas) {
    await bootOrm(replica!, prisma, options);
    await replica!.extend(new URL('app.mjs', import.meta.url));
    await replica!.run(({ orm }) => orm.reset());
    return replica!;
  }

  async function expectWrites(replica: Replica, cases: Case[]) {
    const results: string[] = [];
    for (const [, write] of cases)
      results.push(await replica.run((scope, write) => scope.tablesEndedBy(scope, write), write));
    expect(named(cases, results)).toEqual(named(cases));
  }

  async function expectReads(replica: Replica, cases: Case[]) {
    const tags = await replica.run(
      ({ cache, orm }, cases: Case[]) =>
        Promise.all(cases.map(async ([, read]) => (await cache.getOrSetEntry(`${read}`, () => read(orm.db))).tags)),
      cases,
    );
    const tables = tags.map((list: string[]) => list.join(' ').match(/(?<=:table:public\.)\w+/g) ?? []);
    expect(
      named(
        cases,
        tables.map((list) => list.join(' ')),
      ),
    ).toEqual(named(cases));
  }

  it('a load is tagged with the tables that it read, and no others', async () => expectReads(await boot(), READS));

  it('G4: a write ends the entries of the tables that it wrote, and no others', async () => {
    const a = await boot();

    await expectWrites(a, WRITES);

    const warnings = (await a.logs()).filter(({ level }) => level === 'warn');
    expect(warnings.map(({ text }) => text)).toEqual([expect.stringContaining("tables that can't be told")]);
  });

  it('with a list of models it watches only those, through a cascade too', async () => {
    const a = await boot({ autoInvalidate: ['Review'] });

    await expectReads(a, [['Review', (db) => db.book.findMany({ include: { reviews: true } })]]);
    await expectWrites(a, [
      ['', (db) => db.author.update({ where: { id: 1 }, data: { name: 'New' } })],
      ['Review', (db) => db.author.delete({ where: { id: 1 } })],
    ]);
  });

  it('the calls that Prisma gathers in one tick tag their own loads, with their relations', async () => {
    const a = await boot();

    const tags = await a.run(async ({ cache, orm: { db } }) => {
      const finds = [
        () => db.genre.findUnique({ where: { id: 1 } }),
        () => db.genre.findUnique({ where: { id: 2 } }),
        () => db.author.findUnique({ where: { id: 1 }, include: { profile: true } }),
        () => db.$transaction([db.review.count(), db.country.count()]),
      ];
      let arrived = 0;
      let open!: (value?: unknown) => void;
      const together = new Promise((resolve) => (open = resolve));
      const load = async (find: () => unknown) => {
        if (++arrived === finds.length) open();
        await together;
        return find();
      };
      const entries = await Promise.all(finds.map((find, n) => cache.getOrSetEntry(`k${n}`, () => load(find))));
      return entries.map(({ stored, tags }) => stored && tags.join().match(/(?<=public\.)\w+/g));
    });

    expect(tags).toEqual([['Genre'], ['Genre'], ['authors', 'Profile'], ['Review', 'Country']]);
  });

  it('a load that writes invalidates, and is itself stored only if it read no table that it wrote', async () => {
    const a = await boot();

    const stored = await a.run(async ({ cache, orm: { db } }) => {
      await cache.getOrSet('genres', () => db.genre.count());
      const logged = await cache.getOrSetEntry('logged', async () => {
        await db.genre.createMany({ data: { id: 101 } });
        return db.author.count();
      });
      const created = await cache.getOrSetEntry('created', () => db.genre.create({ data: { id: 102 } }));
      return [(await cache.getEntry('genres')) !== undefined, logged.stored, created.stored];
    });

    expect(stored).toEqual([false, true, false]);
  });

  it("a write leaves another database's entries alone, and hooks go at shutdown", async () => {
    const [a, b] = fleet.replicas;
    await boot({ autoInvalidate: true, database: 'other' }, [a]);
    await boot(undefined, [b]);
    await a.run(({ cache, orm }) => cache.getOrSet('genres', () => orm.db.genre.count()));

    await b.run(async ({ orm }) => void (await orm.db.genre.deleteMany()));
    expect(await a.cache.get('genres', { local: false })).toBe(30);

    const isHooked = ({ orm }: any) => orm.db._engine.request !== Object.getPrototypeOf(orm.db._engine).request;
    expect(await b.run(isHooked)).toBe(true);
    await b.close();
    expect(await b.run(isHooked)).toBe(false);
  });
}
