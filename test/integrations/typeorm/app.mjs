// The adapter of ../suite.ts for TypeORM.
import { Cached } from 'nestjs-stampede';
import { typeormIntegration } from 'nestjs-stampede/typeorm';
import { DataSource, In } from 'typeorm';
import { decorate } from '../suite-app.mjs';
import { Author, Book, BookCount, entities, FIRST_ROWS, MIGRATION, Review, Setting } from './entities.mjs';

export * as typeorm from 'typeorm';
export * from './entities.mjs';
export { typeormIntegration };

const order = { id: 'ASC' };

const reads = {
  authors: (db) => db.find(Author, { where: { id: In([1, 2]) }, order }),
  unrelated: (db) => db.find(Setting, { order }),
  joined: (db) => db.findOne(Author, { where: { id: 1 }, relations: { books: true }, order: { books: order } }),
  genres: (db) => db.findOne(Book, { where: { id: 1 }, relations: { genres: true }, order: { genres: order } }),
  subquery: (db) =>
    db
      .createQueryBuilder(Setting, 'setting')
      .select((query) => query.select('sum(review.stars)').from(Review, 'review'), 'stars')
      .getRawMany(),
  lazy: async (db) => (await (await db.findOneBy(Book, { id: 1 })).reviews).map(({ stars }) => stars).sort(),
  view: (db) => db.find(BookCount),
  raw: (db) => db.query('WITH seen AS (SELECT n FROM public.VISIT) SELECT count(*) FROM seen'),
};

const writes = {
  renameAuthor: (db, n) => db.update(Author, 1, { name: `Name ${n}` }),
  save: (db, n) => db.save(Book, { id: n, title: 'New', author: { id: 1 } }),
  manyToMany: (db, n) => db.createQueryBuilder().relation(Book, 'genres').of(1).add(n),
  builder: (db, n) => db.createQueryBuilder().update(Review).set({ stars: n }).where({ id: 1 }).execute(),
  bulk: (db, n) =>
    db.insert(
      Review,
      [1000, 2000].map((base) => ({ id: base + n, stars: 1, book: { id: 2 } })),
    ),
  upsert: (db, n) => db.upsert(Setting, { id: 1, value: n }, ['id']),
  cascade: (db) => db.query('DELETE FROM author WHERE id = (SELECT max(id) FROM author)'),
  partition: (db, n) => db.query('WITH added AS (INSERT INTO visit_all VALUES ($1) RETURNING n) TABLE added', [n]),
  viaFunction: (db, n) => db.query('SELECT set_setting($1)', [n]),
  savepoint: (db, n) => db.transaction((inner) => inner.update(Author, 2, { name: `Name ${n}` })),
};

const soloWrites = {
  failsHalfway: (db, n) => db.query(`BEGIN; UPDATE setting SET value = ${n}; COMMIT; SELECT 1 / 0`).catch(() => {}),
};

class Books {
  loads = 0;

  constructor(db) {
    this.db = db;
  }

  count(where) {
    this.loads++;
    return this.db.countBy(Book, where);
  }
}
decorate(Books, { count: Cached() });

export async function openOrm(url, { dataSource: more, ...options } = {}) {
  const dataSource = await new DataSource({ type: 'postgres', url, entities, ...more }).initialize();
  const [{ isMade }] = await dataSource.query(`SELECT to_regclass('visit') IS NOT NULL AS "isMade"`);
  if (!isMade) await dataSource.synchronize().then(() => dataSource.query(MIGRATION));
  const closer = { provide: 'closer', useValue: { onApplicationShutdown: () => dataSource.destroy() } };
  const books = { provide: 'books', useValue: new Books(dataSource.manager) };

  async function byHand(work) {
    const runner = dataSource.createQueryRunner();
    await runner.startTransaction();
    try {
      await work(runner.manager);
      await runner.commitTransaction();
    } catch (error) {
      await runner.rollbackTransaction();
      throw error;
    } finally {
      await runner.release();
    }
  }

  const begin = (start, commit) => async () => {
    const runner = dataSource.createQueryRunner();
    await runner.connect();
    await start(runner);
    return { db: runner.manager, commit: () => commit(runner).finally(() => runner.release()) };
  };

  return {
    nest: (db, work) => db.transaction(work),
    begin: {
      runner: begin(
        (runner) => runner.startTransaction(),
        (runner) => runner.commitTransaction(),
      ),
      sql: begin(
        (runner) => runner.query('BEGIN'),
        (runner) => runner.query('COMMIT'),
      ),
    },
    options: { integrations: [typeormIntegration(dataSource, options)], providers: [closer, books] },
    dataSource,
    db: dataSource.manager,
    reset: () => dataSource.query(FIRST_ROWS),
    reads,
    writes,
    soloWrites,
    transactions: { callback: (work) => dataSource.transaction(work), byHand },
  };
}
