/*
 * The replica's side of postgres.spec.ts. Each library has a pool of two, and gives:
 *
 *   db                     for queries outside a transaction
 *   nameOf(db, table, id)  the name in a row of `author` or `genre`
 *   rename(db, id, name)   of an author
 *   transaction(work)      as the library runs a callback in one
 *   nest(db, work)         the same for a savepoint
 *   begin()                starts one, after an `await`, and gives { db, commit }
 */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { postgresIntegration } from 'nestjs-stampede/postgres';
import pg from 'pg';

export { pg, postgresIntegration };
export { default as Cursor } from 'pg-cursor';
export { default as QueryStream } from 'pg-query-stream';

/** Its driver pins another release. */
export const pgOfMikroOrm = () => createRequire(import.meta.resolve('@mikro-orm/postgresql'))('pg');

const max = 2;

function poolOf(connectionString) {
  // The server is stopped before the replica is.
  return new pg.Pool({ connectionString, max }).on('error', () => {});
}

/** For a library that has no callback for it. */
async function between(send, [start, commit, rollback], work) {
  await send(start);
  try {
    const result = await work();
    await send(commit);
    return result;
  } catch (error) {
    await send(rollback);
    throw error;
  }
}

const SAVEPOINT = ['SAVEPOINT one', 'RELEASE one', 'ROLLBACK TO one'];

const LIBRARIES = {
  pg(url) {
    const db = poolOf(url);
    return {
      db,
      nameOf: async (db, table, id) => (await db.query(`SELECT name FROM ${table} WHERE id = $1`, [id])).rows[0]?.name,
      rename: (db, id, name) => db.query('UPDATE author SET name = $2 WHERE id = $1', [id, name]),
      async transaction(work) {
        const client = await db.connect();
        const send = (sql) => client.query(sql);
        return between(send, ['BEGIN', 'COMMIT', 'ROLLBACK'], () => work(client)).finally(() => client.release());
      },
      nest: (db, work) =>
        between(
          (sql) => db.query(sql),
          SAVEPOINT,
          () => work(db),
        ),
      async begin() {
        const client = await db.connect();
        await client.query('START TRANSACTION');
        return { db: client, commit: () => client.query('END').finally(() => client.release()) };
      },
    };
  },

  async Drizzle(url) {
    const [{ eq }, { drizzle }, { integer, pgTable, text }] = await Promise.all([
      import('drizzle-orm'),
      import('drizzle-orm/node-postgres'),
      import('drizzle-orm/pg-core'),
    ]);
    const tableOf = (name) => pgTable(name, { id: integer(), name: text() });
    const tables = { author: tableOf('author'), genre: tableOf('genre') };
    const db = drizzle(poolOf(url));
    return {
      db,
      nameOf: async (db, table, id) => (await db.select().from(tables[table]).where(eq(tables[table].id, id)))[0]?.name,
      rename: (db, id, name) => db.update(tables.author).set({ name }).where(eq(tables.author.id, id)),
      transaction: (work) => db.transaction(work),
      nest: (db, work) => db.transaction(work),
    };
  },

  async Kysely(url) {
    const { Kysely, PostgresDialect, sql } = await import('kysely');
    const db = new Kysely({ dialect: new PostgresDialect({ pool: poolOf(url) }) });
    return {
      db,
      nameOf: async (db, table, id) =>
        (await db.selectFrom(table).selectAll().where('id', '=', id).executeTakeFirst())?.name,
      rename: (db, id, name) => db.updateTable('author').set({ name }).where('id', '=', id).execute(),
      transaction: (work) => db.transaction().execute(work),
      nest: (db, work) =>
        between(
          (text) => sql.raw(text).execute(db),
          SAVEPOINT,
          () => work(db),
        ),
      async begin() {
        const transaction = await db.startTransaction().execute();
        return { db: transaction, commit: () => transaction.commit().execute() };
      },
    };
  },

  async Knex(url) {
    const db = (await import('knex')).default({ client: 'pg', connection: url, pool: { min: 0, max } });
    return {
      db,
      nameOf: async (db, table, id) => (await db(table).where({ id }).first())?.name,
      rename: (db, id, name) => db('author').where({ id }).update({ name }),
      transaction: (work) => db.transaction(work),
      nest: (db, work) => db.transaction(work),
      async begin() {
        const transaction = await db.transaction();
        return { db: transaction, commit: () => transaction.commit() };
      },
    };
  },

  async Sequelize(url) {
    const { DataTypes, Sequelize } = await import('sequelize');
    const define = { timestamps: false, freezeTableName: true };
    const sequelize = new Sequelize(url, { logging: false, pool: { max }, define });
    for (const table of ['author', 'genre']) sequelize.define(table, { name: DataTypes.TEXT });
    const { models } = sequelize;
    return {
      db: {},
      models,
      nameOf: async (db, table, id) => (await models[table].findByPk(id, { ...db }))?.name,
      rename: (db, id, name) => models.author.update({ name }, { where: { id }, ...db }),
      // It sets the level in a query of its own, after the one that begins.
      transaction: (work) =>
        sequelize.transaction({ isolationLevel: 'READ COMMITTED' }, (transaction) => work({ transaction })),
      nest: (db, work) => sequelize.transaction({ ...db }, (transaction) => work({ transaction })),
      async begin() {
        const transaction = await sequelize.transaction();
        return { db: { transaction }, commit: () => transaction.commit() };
      },
    };
  },

  async 'Prisma 8'(url) {
    const { resolve } = createRequire(join(process.env.PRISMA_8, 'package.json'));
    const { defineContract, postgres15, postgresDriver } = await import(
      resolve('@prisma/orm-postgres/contract-builder')
    );
    const contract = defineContract(
      { requiredCapabilities: [...postgres15, ...postgresDriver] },
      ({ field, model, type }) => {
        const fields = () => ({ id: field.column(type.Int()).id(), name: field.column(type.String()) });
        const modelOf = (table) => model(table, { fields: fields() }).sql({ table });
        return { models: { author: modelOf('author'), genre: modelOf('genre') } };
      },
    );
    const db = (await import(resolve('@prisma/orm-postgres/runtime'))).default({ contract, url, verifyMarker: false });
    return {
      db,
      nameOf: async (db, table, id) => (await db.orm.public[table].first({ id }))?.name,
      rename: (db, id, name) => db.orm.public.author.where({ id }).updateFirst({ name }),
      transaction: (work) => db.transaction(work),
      nest: (db, work) => db.transaction(work),
    };
  },

  async MikroORM(clientUrl) {
    const { EntitySchema, MikroORM } = await import('@mikro-orm/postgresql');
    const { mikroOrmIntegration } = await import('nestjs-stampede/mikro-orm');
    const properties = () => ({ id: { type: 'number', primary: true }, name: { type: 'string' } });
    const entities = ['author', 'genre'].map((name) => new EntitySchema({ name, properties: properties() }));
    const orm = await MikroORM.init({ clientUrl, entities, pool: { min: 0, max }, allowGlobalContext: true });
    return {
      integration: (options) => mikroOrmIntegration(orm, options),
      db: orm.em,
      nameOf: async (db, table, id) => (await db.findOne(table, id, { refresh: true }))?.name,
      async rename(db, id, name) {
        (await db.findOne('author', id, { refresh: true })).name = name;
        await db.flush();
      },
      transaction: (work) => orm.em.fork().transactional(work),
      nest: (db, work) => db.transactional(work),
      async begin() {
        const em = await orm.em.fork();
        await em.begin();
        return { db: em, commit: () => em.commit() };
      },
    };
  },
};

const opened = new Map();

/** Its connections are made before any app is, and outlast it. */
export async function open(name, url) {
  const key = `${name} ${url}`;
  if (!opened.has(key)) {
    const library = { integration: (options) => postgresIntegration(url, options), ...(await LIBRARIES[name](url)) };
    await library.nameOf(library.db, 'author', 1);
    opened.set(key, library);
  }
  return opened.get(key);
}

/** What the tests do with a library and a cache. */
export function helpersOf({ db, nameOf }, cache) {
  const loads = [];
  return {
    /** Through the cache. */
    read: (table, id, through = db, key = `${table} ${id}`) =>
      cache.getOrSet(key, () => (loads.push(key), nameOf(through, table, id))),
    /** The keys that were loaded since this was last called. */
    loaded: () => loads.splice(0).sort(),
    /** A promise that has its `resolve`. */
    signal() {
      let resolve;
      return Object.assign(new Promise((given) => (resolve = given)), { resolve });
    },
    undo: () => Promise.reject(new Error('Undo')),
    undone: (promise) =>
      promise.then(
        () => Promise.reject(new Error('It was committed.')),
        (error) => error.message === 'Undo' || Promise.reject(error),
      ),
  };
}
