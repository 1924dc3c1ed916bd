// The replica's side of ../sql.spec.ts. Each ORM runs SQL alone and in a transaction, on a pool of one.
import { createRequire } from 'node:module';
import { PrismaPg } from '@prisma/adapter-pg';
import { prismaIntegration } from 'nestjs-stampede/prisma';
import { typeormIntegration } from 'nestjs-stampede/typeorm';
import { DataSource } from 'typeorm';

export { default as pg } from 'pg';

const closing = (close) => [{ provide: 'closer', useValue: { onApplicationShutdown: close } }];

export const orms = {
  async TypeORM(url, more) {
    const db = await new DataSource({ type: 'postgres', url, poolSize: 1, ...more }).initialize();
    const on =
      (manager) =>
      (sql, ...values) =>
        manager.query(sql, values);
    return {
      db,
      sql: on(db),
      transaction: (work) => db.transaction((manager) => work(on(manager))),
      options: {
        integrations: [typeormIntegration(db, { autoInvalidate: true })],
        providers: closing(() => db.destroy()),
      },
    };
  },

  Prisma(url) {
    const { PrismaClient } = createRequire(import.meta.url)('../../../.cache/prisma-relations');
    const db = new PrismaClient({
      adapter: new PrismaPg({ connectionString: url, max: 1 }),
      transactionOptions: { maxWait: 60_000, timeout: 60_000 },
    });
    const on =
      (client) =>
      (...query) =>
        client.$queryRawUnsafe(...query);
    return {
      db,
      sql: on(db),
      transaction: (work) => db.$transaction((tx) => work(on(tx))),
      options: {
        integrations: [prismaIntegration(db, { autoInvalidate: true })],
        providers: closing(() => db.$disconnect()),
      },
    };
  },
};

/** Caches each query, runs `action`, and gives the queries whose entries it ended. Any other must still be right. */
export async function endedBy({ cache, orm, assert }, queries, action) {
  for (const query of queries) {
    await cache.getOrSet(query, () => orm.sql(query), { beta: 0 });
    assert.ok(await cache.getEntry(query), `${query} was not stored`);
  }
  await action();
  const ended = [];
  for (const query of queries) {
    const entry = await cache.getEntry(query);
    if (entry) assert.deepEqual(entry.value, await orm.sql(query));
    else ended.push(query);
  }
  return ended;
}
