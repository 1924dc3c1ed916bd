// What `autoInvalidate` sees of PostgreSQL through each ORM: with nothing installed, but for the last tests.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { followSql } from '../../lib/sql/follow/install.js';
import { loadSqlParser } from '../../lib/sql/parser.js';
import { statementReader } from '../../lib/sql/statement.js';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { useFleet } from '../support/fleet.js';
import type { Replica } from '../support/replica.js';
import { generateClient, runSql } from './prisma/database.mjs';
import { startStandby } from './sql/standby.mjs';

const file = (name: string) => new URL(`sql/${name}`, import.meta.url);
const fleet = useFleet(1);
let postgres: Awaited<ReturnType<typeof startPostgres>>;

beforeAll(async () => {
  generateClient(fileURLToPath(file('schema.prisma')), join(projectRoot, '.cache/prisma-relations'));
  postgres = await startPostgres();
  await runSql(postgres.url, readFileSync(file('schema.sql'), 'utf8'));
}, 120_000);
afterAll(() => postgres.stop());

/** As a role that row policies bind. */
const appUrl = () => postgres.url.replace('postgres@', 'app:secret@');

async function boot(orm: string, { url = appUrl(), more = {}, options = {} } = {}) {
  const [a] = fleet.replicas;
  await a.extend(file('app.mjs'));
  await a.boot(
    async (scope, orm, url, more, options) => {
      scope.orm = await scope.orms[orm](url, more);
      return { ...scope.orm.options, redisTimeout: '20s', ...options };
    },
    orm,
    url,
    more,
    options,
  );
  return a;
}

const endedBy = (replica: Replica, queries: string[], write: string) =>
  replica.run((scope, queries, write) => scope.endedBy(scope, queries, () => scope.orm.sql(write)), queries, write);

const warnings = async (replica: Replica) =>
  (await replica.logs()).filter(({ level }) => level === 'warn').map(({ text }) => text);

const [ORDERS, BYSTANDER] = ['SELECT total FROM orders', 'TABLE bystander'];

/** Ways to say whose rows a transaction is for, each with the query that it bears on and the setting's name. */
const TENANTS = [
  ["SELECT set_config('app.tenant', '?', true)", 'TABLE invoice', 'app.tenant'],
  ["SET LOCAL app.tenant = '?'", 'TABLE invoice', 'app.tenant'],
  ["SELECT enter('?')", 'TABLE invoice', 'app.tenant'],
  ["SELECT become('?')", 'TABLE invoice', 'app.tenant'],
  ['SET LOCAL search_path = ?', 'TABLE product', 'search_path'],
  ['SET search_path = ?', 'TABLE product', 'search_path'],
];

describe.each([
  ['TypeORM', 'typeorm:postgres:', 'typeorm:postgres:*'],
  ['Prisma', 'prisma:postgres:table:', 'prisma:postgres:unknown-write'],
])('%s', (orm, prefix, wildcard) => {
  it("G4: what the app's own triggers, rules and defaults write ends its entries, and no others", async () => {
    const a = await boot(orm);
    const POSTS = 'TABLE post';
    const cases: [string, string[]][] = [
      ['INSERT INTO line VALUES (1)', [ORDERS]],
      ['DELETE FROM line WHERE false', [ORDERS]],
      ['INSERT INTO ruled VALUES (1)', [ORDERS]],
      ['INSERT INTO numbered DEFAULT VALUES', [ORDERS]],
      [`UPDATE topic SET title = '${orm}'`, [POSTS]],
      ['INSERT INTO dynamic VALUES (1)', [ORDERS, POSTS, BYSTANDER]],
    ];

    for (const [write, ended] of cases) {
      expect({ write, ended: await endedBy(a, [ORDERS, POSTS, BYSTANDER], write) }).toEqual({ write, ended });
    }
    expect(await warnings(a)).toEqual([expect.stringContaining('trigger that uses EXECUTE')]);
  });

  it('G4: a write through a second pool ends the entry, at any address of the database', async () => {
    const a = await boot(orm);
    const proxy = await fleet.proxy(postgres.port);

    for (const port of [postgres.port, proxy.port]) {
      const ended = await a.run(
        async (scope, queries, port) => {
          const pool = new scope.pg.Pool({ host: '127.0.0.1', port, user: 'postgres' });
          const write = () => pool.query('UPDATE orders SET total = total + 1');
          return scope.endedBy(scope, queries, write).finally(() => pool.end());
        },
        [ORDERS, BYSTANDER],
        port,
      );
      expect(ended).toEqual([ORDERS]);
    }
  });

  it('G4: an entry ends with the table that a row policy reads', async () => {
    await runSql(postgres.url, "INSERT INTO member VALUES ('app')");
    const a = await boot(orm);
    const read = () => a.run(({ cache, orm }) => cache.getOrSet('documents', () => orm.sql('TABLE document')));
    expect([await read(), await a.cache.get('documents')]).toEqual(Array(2).fill([{ title: 'plans' }]));

    await a.run(({ orm }) => orm.sql('DELETE FROM member'));

    expect(await read()).toEqual([]);
  });

  it("G10: a load that depends on its connection's settings is cached only with a scope", async () => {
    const a = await boot(orm);

    for (const [set, query, name] of TENANTS) {
      const seen = await a.run(
        async ({ cache, orm }, set, query) => {
          const read = async (tenant: string, scope?: string) => {
            const load = () =>
              orm.transaction(async (sql: any) => {
                await sql('SET TRANSACTION READ ONLY');
                await sql(set.replace('?', tenant));
                return (await sql(query)).map((row: any) => row.tenant);
              });
            const { value, source, stored } = await cache.getOrSetEntry(set, load, { scope, beta: 0 });
            return `${value} ${source === 'load' ? stored : 'hit'}`;
          };
          const unscoped = [await read('a'), await read('b')];
          return [...unscoped, await read('a', 'a'), await read('b', 'b'), await read('a', 'a'), await read('b', 'b')];
        },
        set,
        query,
      );

      expect({ set, seen }).toEqual({ set, seen: ['a false', 'b false', 'a true', 'b true', 'a hit', 'b hit'] });
      expect(await warnings(a)).toContainEqual(expect.stringContaining(`ignore: ["${name}"]`));
    }
  });

  it('a setting counts for as long as it lasts, unless the policy says that it has no bearing', async () => {
    const a = await boot(orm);

    const stored = await a.run(async ({ cache, orm: { sql, transaction } }) => {
      let n = 0;
      const isStored = async (policy = {}, query = 'TABLE invoice') =>
        (await cache.getOrSetEntry(`k${n++}`, () => sql(query), policy)).stored;
      const set = (run: any, isLocal: boolean) => run('SELECT set_config($1, $2, $3)', 'app.tenant', 'a', isLocal);
      await transaction((sql: any) => set(sql, true));
      await sql("SET statement_timeout = '1min'");
      const afterLocal = await isStored();
      await set(sql, false);
      const whileSet = await isStored();
      const declared = [await isStored({ scope: false }), await isStored({ ignore: ['app.tenant'] })];
      await transaction((sql: any) => sql('RESET ALL').then(() => Promise.reject())).catch(() => {});
      const afterRollback = await isStored();
      await sql('RESET app.tenant');
      const afterReset = await isStored();
      await sql('SET search_path = a');
      return {
        afterLocal,
        whileSet,
        declared,
        afterRollback,
        afterReset,
        named: await isStored({}, 'TABLE b.product'),
      };
    });

    expect(stored).toEqual({
      ...{ afterLocal: true, whileSet: false, declared: [true, true] },
      ...{ afterRollback: false, afterReset: true, named: true },
    });
  });

  it("with a schema for each tenant, one tenant's write leaves the others' entries", async () => {
    const a = await boot(orm);
    const queries = ['TABLE a.product', 'TABLE b.product'];
    expect(await endedBy(a, queries, 'UPDATE a.product SET tenant = tenant')).toEqual(['TABLE a.product']);

    const left = await a.run(async ({ cache, orm }) => {
      const as = (tenant: string, query: string) =>
        orm.transaction(async (sql: any) => (await sql(`SET LOCAL search_path = ${tenant}`), sql(query)));
      for (const scope of 'ab') await cache.getOrSet('products', () => as(scope, 'TABLE product'), { scope });
      await as('b', 'UPDATE product SET tenant = tenant');
      return [await cache.get('products', { scope: 'a' }), await cache.get('products', { scope: 'b' })];
    });

    expect(left).toEqual([[{ tenant: 'a' }], undefined]);
  });

  it("a table's tag without a schema ends its entries in every schema, and a write invalidates it", async () => {
    const a = await boot(orm);
    const queries = ['TABLE a.product', 'TABLE b.product', ORDERS];
    const endedByTag = (tag: string) =>
      a.run(
        (scope, queries, tag) => scope.endedBy(scope, queries, () => scope.cache.invalidateTags([tag])),
        queries,
        tag,
      );

    expect(await endedByTag(`${prefix}product`)).toEqual(['TABLE a.product', 'TABLE b.product']);
    expect(await endedByTag(`${prefix}b.product`)).toEqual(['TABLE b.product']);
    expect(await endedByTag(wildcard)).toEqual(queries);

    await a.run(({ cache }, tag) => cache.getOrSet('tagged', () => 1, { tags: [tag] }), `${prefix}orders`);
    await a.run(({ orm }) => orm.sql('UPDATE orders SET total = total + 1'));
    expect(await a.cache.get('tagged')).toBeUndefined();
  });

  it('G4: a cascade that another process adds after the boot is followed from the first write', async () => {
    const a = await boot(orm);
    const migration = 'ALTER TABLE child ADD CONSTRAINT late FOREIGN KEY (id) REFERENCES parent ON DELETE CASCADE';
    await runSql(postgres.url, `INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1), (2); ${migration}`);
    fleet.afterTest(() => runSql(postgres.url, 'ALTER TABLE child DROP CONSTRAINT late'));

    expect(await endedBy(a, ['TABLE child'], 'DELETE FROM parent WHERE id = 1')).toEqual(['TABLE child']);
    expect(await endedBy(a, ['TABLE child', BYSTANDER], 'DELETE FROM parent')).toEqual(['TABLE child']);
  });

  it('G4: a query whose SQL is given as text ends with any table', async () => {
    const a = await boot(orm);
    const queries = ["SELECT * FROM crosstab('TABLE score') AS (who text, n int)", 'TABLE scores'];

    expect(await endedBy(a, [...queries, BYSTANDER], 'UPDATE score SET n = n + 1')).toEqual(queries);
  });

  it('a cast that looks like a call, and a write that matches no row, end nothing', async () => {
    const a = await boot(orm);

    for (const sql of [
      'SELECT uuid(ref) FROM orders',
      'SELECT extract(year FROM at) FROM orders',
      'DELETE FROM orders WHERE id = 0',
      'UPDATE orders SET total = 0 WHERE id = 0',
      'INSERT INTO orders VALUES (1) ON CONFLICT DO NOTHING',
    ]) {
      expect({ sql, ended: await endedBy(a, [ORDERS, BYSTANDER], sql) }).toEqual({ sql, ended: [] });
    }
    const nested = 'WITH done AS (UPDATE orders SET total = total + 1) DELETE FROM bystander WHERE false';
    expect(await endedBy(a, [ORDERS], nested)).toEqual([ORDERS]);
  });
});

it('"extract" is not looked up as a function, which PostgreSQL 13 lacks', async () => {
  const [statement] = statementReader(await loadSqlParser('test'))('SELECT extract(year FROM now())');

  expect(statement!.functions).toEqual(['now']);
});

it('G4: a cascade that Prisma makes by itself, beside a deferred key, ends the entry', async () => {
  const a = await boot('Prisma');

  const ended = await a.run((scope) =>
    scope.endedBy(scope, ['TABLE "Player"', 'TABLE bystander'], () => scope.orm.db.team.delete({ where: { id: 1 } })),
  );

  expect(ended).toEqual(['TABLE "Player"']);
});

it('G4: TypeORM loads from the primary, and a load that reads from a standby is not stored', async () => {
  const standby = await startStandby(postgres.url);
  fleet.afterTest(standby.stop);
  const a = await boot('TypeORM', {
    more: { replication: { master: { url: postgres.url }, slaves: [{ url: standby.url }] } },
  });

  const seen = await a.run(async ({ cache, orm: { db }, pg }, url) => {
    const total = () => db.createQueryBuilder().select('total').from('orders', 'orders').getRawOne();
    await db.query('UPDATE orders SET total = -1');
    const pool = new pg.Pool({ connectionString: url });
    const direct = await cache.getOrSetEntry('direct', async () => (await pool.query('TABLE orders')).rows);
    await pool.end();
    const { value, stored } = await cache.getOrSetEntry('total', total);
    return { isBehind: (await total()).total !== -1, value, stored, direct: direct.stored };
  }, standby.url);

  expect(seen).toEqual({ isBehind: true, value: { total: -1 }, stored: true, direct: false });
  expect(await warnings(a)).toEqual([expect.stringContaining('it read from a standby')]);
});

it('a database of the same name on another server is left alone', async () => {
  const other = await startPostgres();
  fleet.afterTest(() => other.stop());
  const a = await boot('TypeORM');

  const ended = await a.run(async (scope, url) => {
    const pool = new scope.pg.Pool({ connectionString: url });
    const write = () => pool.query('CREATE TABLE bystander AS SELECT 1');
    return scope.endedBy(scope, ['TABLE bystander'], write).finally(() => pool.end());
  }, other.url);

  expect(ended).toEqual([]);
});

it("the store's own table and connections are not followed", async () => {
  const a = await boot('TypeORM', { options: { redis: postgres.url } });

  const seen = await a.run(async (scope) => {
    const { cache, orm } = scope;
    await cache.set('first', 1);
    // Has the catalog read again, now that the store has made its table.
    await orm.sql('DO $$ BEGIN END $$');
    const query = "SELECT * FROM crosstab('TABLE score') AS (who text, n int)";
    const ended = await scope.endedBy(scope, [query], () => cache.set('second', 2));
    return { ended, tags: (await cache.getEntry(query)).tags.join() };
  });

  expect(seen).toEqual({ ended: [], tags: expect.stringContaining('public.score') });
  expect(seen.tags).not.toMatch(/stampede|cache/);
});

it('a load is not stored if it reads in a transaction that was begun before it, on any pool', async () => {
  const a = await boot('TypeORM');

  const stored = await a.run(async ({ cache, pg }, url) => {
    const client = new pg.Client(url);
    await client.connect();
    const read = async () => (await client.query('TABLE orders')).rows;
    await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ');
    const inside = await cache.getOrSetEntry('inside', read);
    await client.query('COMMIT');
    const own = await cache.getOrSetEntry('own', async () => {
      await client.query('BEGIN');
      return read().finally(() => client.query('COMMIT'));
    });
    await client.end();
    return [inside.stored, own.stored];
  }, postgres.url);

  expect(stored).toEqual([false, true]);
});

describe('once the tables are followed', () => {
  const url = () => postgres.url.replace(/postgres$/, 'followed');

  beforeAll(async () => {
    await runSql(postgres.url, 'CREATE DATABASE followed');
    await runSql(
      url(),
      `CREATE TABLE "Team" (id int PRIMARY KEY);
       CREATE TABLE "Player" (id int PRIMARY KEY, "teamId" int NOT NULL REFERENCES "Team");
       CREATE FUNCTION players() RETURNS int STABLE LANGUAGE sql AS 'SELECT count(*)::int FROM "Player"';
       INSERT INTO "Team" VALUES (1), (2), (3);
       INSERT INTO "Player" VALUES (1, 1), (2, 2)`,
    );
    await runSql(url(), followSql([]));
  });

  it.each(['TypeORM', 'Prisma'])('%s: loads that run at once each depend on their own rows', async (name) => {
    const a = await boot(name, { url: url() });

    const seen = await a.run(async ({ cache, orm: { db, sql } }, name) => {
      const find = (id: number) =>
        name === 'Prisma'
          ? db.team.findUnique({ where: { id }, include: { players: true } })
          : sql('SELECT t.id, p.id AS p FROM "Team" t LEFT JOIN "Player" p ON "teamId" = t.id WHERE t.id = $1', id);
      const ids = [1, 2, 3];
      let arrived = 0;
      let open!: (value?: unknown) => void;
      const together = new Promise((resolve) => (open = resolve));
      const load = async (id: number) => {
        if (++arrived === ids.length) open();
        await together;
        return find(id);
      };
      await Promise.all(ids.map((id) => cache.getOrSet(`team:${id}`, () => load(id))));

      await sql('INSERT INTO "Player" SELECT max(id) + 1, 2 FROM "Player"');

      return Promise.all(ids.map(async (id) => (await cache.get(`team:${id}`)) !== undefined));
    }, name);

    expect(seen).toEqual([true, false, true]);
  });

  it('G4: a table that a function of the query reads too is depended on whole', async () => {
    const a = await boot('TypeORM', { url: url() });
    const queries = ['SELECT id FROM "Player" WHERE id = 1', 'SELECT id, players() FROM "Player" WHERE id = 1'];

    expect(await endedBy(a, queries, 'INSERT INTO "Player" VALUES (100, 3)')).toEqual([queries[1]]);
  });
});
