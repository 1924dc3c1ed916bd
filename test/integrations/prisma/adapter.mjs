// Prisma for the shared suite, wired as in NestJS's own recipe.
import { PrismaPg } from '@prisma/adapter-pg';
import { prismaIntegration } from 'nestjs-stampede/prisma';
import { generatedClient, runSql } from './database.mjs';

export { prismaIntegration };
export const { Prisma, PrismaClient } = generatedClient();

export class PrismaService extends PrismaClient {
  constructor(url) {
    super({
      adapter: new PrismaPg({ connectionString: url }),
      transactionOptions: { maxWait: 60_000, timeout: 60_000 },
    });
  }

  onApplicationShutdown() {
    return this.$disconnect();
  }
}

/** Authors 1 and 2 stay. Each of the others has a book, a review, a profile and a genre, and is there to be used up. */
const ROWS = `
  DELETE FROM authors; DELETE FROM "Profile"; DELETE FROM "Genre"; DELETE FROM "Country"; DELETE FROM sales;
  INSERT INTO authors SELECT n, 'Author ' || n, n + 0.5, 'secret' FROM generate_series(1, 30) n;
  INSERT INTO "Profile" SELECT id, id FROM authors;
  INSERT INTO "Book" SELECT id, 'Book ' || id, id FROM authors;
  INSERT INTO "Review" SELECT id, id FROM authors;
  INSERT INTO "Genre" SELECT id FROM authors;
  INSERT INTO "_BookToGenre" SELECT id, id FROM authors;
  INSERT INTO "Country" VALUES (1, 'Chile')`;

const byId = { orderBy: { id: 'asc' } };
const ids = { select: { id: true }, ...byId };
const first = { where: { id: 1 } };
const spare = async (model) => ({ id: (await model.findFirstOrThrow({ where: { id: { gt: 2, lt: 100 } } })).id });

const reads = {
  authors: (db) => db.author.findMany(byId),
  unrelated: (db) => db.country.findMany(byId),
  profiles: (db) => db.profile.findMany(byId),
  reviews: (db) => db.review.findMany(byId),
  included: (db) => db.genre.findMany({ include: { books: ids }, ...byId }),
  filtered: (db) => db.author.count({ where: { books: { some: { reviews: { some: { id: { gt: 100 } } } } } } }),
  counted: (db) => db.book.findMany({ include: { _count: true }, ...byId }),
  sorted: (db) => db.review.findFirst({ orderBy: [{ book: { title: 'desc' } }, { id: 'asc' }] }),
  fluent: (db) => db.author.findUnique(first).books(byId),
  listed: (db) => db.$transaction([db.genre.count(), db.profile.aggregate({ _max: { id: true } })]),
  view: (db) => db.shelf.findMany({ orderBy: [{ title: 'asc' }, { name: 'asc' }] }),
  rawJoin: (db) => db.$queryRaw`
    WITH reviewed AS (SELECT "bookId" FROM "Review")
    SELECT title FROM "Book" JOIN reviewed ON "bookId" = book_id WHERE EXISTS (SELECT FROM authors) ORDER BY 1`,
  rawPartition: (db) => db.$queryRaw`SELECT id FROM all_sales ORDER BY 1`,
  rawFunction: (db) => db.$queryRaw`SELECT * FROM review_count`,
};

const writes = {
  renameAuthor: (db, n) => db.author.update({ ...first, data: { name: `Name ${n}` } }),
  bulk: (db, n) => db.review.createMany({ data: [{ id: n, bookId: 1 }] }),
  nested: (db, n) =>
    db.author.update({
      ...first,
      data: { books: { create: { id: n, title: 'New', reviews: { create: { id: n } } } } },
    }),
  nestedUpdate: (db, n) =>
    db.review.update({ ...first, data: { book: { update: { title: `Title ${n}` } } }, select: { id: true } }),
  manyToMany: (db, n) =>
    db.genre.upsert({ where: { id: n }, create: { id: n, books: { connect: first.where } }, update: {} }),
  async connect(db, n) {
    await db.author.create({ data: { id: n, name: 'New', profile: { connect: { id: 2 } } } });
  },
  cascadingDelete: async (db) => db.author.delete({ where: await spare(db.author) }),
  cascadingUpdate: async (db, n) => db.book.updateMany({ where: await spare(db.book), data: { id: n } }),
  rawUpdate: (db, n) => db.$executeRaw`UPDATE "Book" SET title = ${`Raw ${n}`} WHERE book_id = 2`,
  rawInQuery: (db, n) => db.$queryRaw`WITH sale AS (INSERT INTO sales VALUES (${n}) RETURNING id) SELECT * FROM sale`,
  rawFunction: (db, n) => db.$queryRaw`SELECT add_genre(${n}::int)`,
  savepoint: (db, n) => db.$transaction((tx) => tx.country.create({ data: { id: n, name: 'New' } })),
  atOnce: (db, n) => Promise.all([db.genre.create({ data: { id: n } }), db.profile.create({ data: { id: n } })]),
};

export function openOrm(url, options) {
  const prisma = new PrismaService(url);
  // Made before the integration, as an extended client that another provider holds would be.
  const extended = prisma.$extends({ query: { $allOperations: ({ args, query }) => query(args) } });
  return {
    options: {
      integrations: [prismaIntegration(prisma, options)],
      providers: [{ provide: PrismaService, useValue: prisma }],
    },
    db: prisma,
    // Through the driver, so that the cache hears nothing of it.
    reset: () => runSql(url, ROWS),
    reads,
    writes,
    soloWrites: {
      list: (db, n) => db.$transaction([writes.bulk(db, n), writes.rawUpdate(db, n)]),
      extended: (_db, n) => writes.renameAuthor(extended, n),
    },
    nest: (db, work) => db.$transaction(work),
    transactions: { plain: (work) => prisma.$transaction(work), extended: (work) => extended.$transaction(work) },
  };
}
