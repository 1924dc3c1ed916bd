import { until } from '../support/gate.js';
import { sql } from '../support/postgres.js';
import type { Task } from '../support/replica.js';
import { useRig } from './postgres/rig.js';
import { invalidationSuite, transactionSuite } from './postgres/suite.js';

const rig = useRig();

/** Prisma 8 needs a newer Node, so it is no dependency. PRISMA_8 names a folder that has @prisma/orm-postgres installed. */
const LIBRARIES = [
  'pg',
  'Drizzle',
  'Kysely',
  'Knex',
  'Sequelize',
  'MikroORM',
  ...(process.env.PRISMA_8 ? ['Prisma 8'] : []),
];

describe.each(LIBRARIES)('%s', (library) => {
  transactionSuite(rig, library);
  describe('by table', () => invalidationSuite(rig, library, 'shop'));
  describe('by row', () => invalidationSuite(rig, library, 'followed'));
});

describe("pg's other ways to query", () => {
  const run = <T>(task: Task<T>) => rig.run('pg', { autoInvalidate: true }, task);

  it('each tags its load, and each has invalidated when its caller resumes', async () => {
    const seen = await run(async ({ cache, db, pg, url, Cursor, QueryStream }) => {
      const client = new pg.Client(url);
      await client.connect();
      const calling = (call: (callback: unknown) => void) =>
        new Promise((resolve, reject) =>
          call((error: Error, result: any) => (error ? reject(error) : resolve(result.rows))),
        );
      const ways: Record<string, (text: string) => Promise<any>> = {
        callback: (text) => calling((callback) => client.query(text, [], callback)),
        'callback in the config': (text) => calling((callback) => client.query({ text, callback })),
        "a pool's callback": (text) => calling((callback) => db.query(text, callback)),
        'in a callback': (text) => calling((callback) => client.query('SELECT 1', () => client.query(text, callback))),
        'name alone': async (text) => (await client.query({ name: text.slice(0, 6) })).rows,
        several: async (text) => (await client.query(`SELECT 1; ${text}`))[1].rows,
        cursor: (text) => client.query(new Cursor(text)).read(10),
        stream: (text) => client.query(new QueryStream(text)).toArray(),
        "in a query's listener": (text) =>
          calling((callback) => client.query(new pg.Query('SELECT 1')).on('end', () => client.query(text, callback))),
      };
      const [select, update] = [
        'SELECT name FROM author WHERE id = 1',
        `UPDATE author SET name = name || '+' WHERE id = 1`,
      ];
      for (const text of [select, update]) await client.query({ name: text.slice(0, 6), text });
      const seen: Record<string, unknown> = {};
      for (const [way, send] of Object.entries(ways)) {
        await cache.getOrSet(way, () => send(select));
        const wasStored = (await cache.get(way)) !== undefined;
        await send(update);
        seen[way] = wasStored && (await cache.get(way)) === undefined;
      }
      await client.end();
      return seen;
    });

    expect(Object.entries(seen).map(([way, isRight]) => isRight || way)).toEqual(Array(9).fill(true));
  });

  it('each reports its error, and leaves the connection usable', async () => {
    const codes = await run(async ({ db, Cursor, QueryStream }) => {
      const client = await db.connect();
      const text = 'SELECT 1 / 0';
      const errors = [
        await client.query(text).catch((error: Error) => error),
        await new Promise((resolve) => client.query(text, resolve)),
        await client
          .query(new Cursor(text))
          .read(1)
          .catch((error: Error) => error),
        await client
          .query(new QueryStream(text))
          .toArray()
          .catch((error: Error) => error),
      ];
      await client.query('SELECT 1').finally(() => client.release());
      return errors.map(({ code }) => code);
    });

    expect(codes).toEqual(Array(4).fill('22012'));
  });

  it("a connection's queries are answered in their order, though a write waits for its invalidation", async () => {
    const answered = await run(async ({ pg, url }) => {
      const client = new pg.Client(url);
      await client.connect();
      const answered: string[] = [];
      const send = async (text: string) => void answered.push((await client.query(text)).command);
      await Promise.all([send('DO $$ BEGIN END $$'), send('SELECT 1')]).finally(() => client.end());
      return answered;
    });

    expect(answered).toEqual(['DO', 'SELECT']);
  });

  it('a connection that outlasts an app gains no listener from the next', async () => {
    const [first, second] = await run(async ({ boot, close, db, postgresIntegration, url }) => {
      const client = await db.connect();
      const count = async () => (await client.query('SELECT 1'), client.connection.listenerCount('readyForQuery'));
      const first = await count();
      await close();
      await boot({ integrations: [postgresIntegration(url, { autoInvalidate: true })] });
      return [first, await count().finally(() => client.release())];
    });

    expect(second).toBe(first);
  });

  it('G10: a user that a connection has become outlasts RESET ALL', async () => {
    const stored = await run(async ({ cache, nameOf, pg, url }) => {
      const client = new pg.Client(url);
      await client.connect();
      await client.query('SET SESSION AUTHORIZATION pg_read_all_data; RESET ALL');
      const { stored } = await cache.getOrSetEntry('k', () => nameOf(client, 'author', 1));
      await client.end();
      return stored;
    });

    expect(stored).toBe(false);
  });

  it("G4: an ORM's integration sees a write through another copy of pg", async () => {
    const seen = await rig.run('MikroORM', { autoInvalidate: true }, async ({ pgOfMikroOrm, read, url }) => {
      const client = new (pgOfMikroOrm().Client)(url);
      await client.connect();
      const before = await read('author', 1);
      await client.query(`UPDATE author SET name = 'Amy'`).finally(() => client.end());
      return [before, await read('author', 1)];
    });

    expect(seen).toEqual(['Ann', 'Amy']);
  });

  it('a second copy of pg is seen, and a connection to another database is not', async () => {
    const seen = await rig.run('MikroORM', {}, async (scope) => {
      const { pg, url, boot, close, helpersOf, open, postgresIntegration } = scope;
      const other = scope.pgOfMikroOrm();
      await close();
      await boot({ integrations: [postgresIntegration(url, { autoInvalidate: true })] });
      const { read, loaded } = helpersOf(await open('pg', url), scope.cache);
      const seen = [other.Client === pg.Client, await read('author', 1), loaded()];
      for (const client of [new pg.Client(url.replace('/shop', '/followed')), new other.Client(url)]) {
        await client.connect();
        await client.query(`UPDATE author SET name = 'Amy'`).finally(() => client.end());
        seen.push(await read('author', 1), loaded());
      }
      return seen;
    });

    expect(seen).toEqual([false, 'Ann', ['author 1'], 'Ann', [], 'Amy', ['author 1']]);
  });
});

it("Sequelize's findOrCreate ends only the entries of its table", async () => {
  const seen = await rig.run('Sequelize', { autoInvalidate: true }, async ({ loaded, models, read }) => {
    const readAll = async () => [await read('author', 3), await read('genre', 1), loaded()];
    await readAll();
    await models.author.findOrCreate({ where: { id: 3 }, defaults: { name: "Cy's; genre" } });
    return readAll();
  });

  expect(seen).toEqual(["Cy's; genre", 'Food', ['author 3']]);
});

it('G4: once tables are followed, a function that another process replaces ends its entries', async () => {
  const define = (table: string) =>
    sql(
      rig.urlOf('followed'),
      `CREATE OR REPLACE FUNCTION first_name() RETURNS text STABLE LANGUAGE sql AS 'SELECT min(name) FROM ${table}'`,
    );
  const read: Task<string> = ({ cache, db }) =>
    cache.getOrSet('k', async () => (await db.query('SELECT first_name()')).rows[0].first_name);
  await define('author');
  expect(await rig.run('pg', { autoInvalidate: true }, read, 'followed')).toBe('Ann');

  await define('genre');

  await until(async () => (await rig.fleet.replicas[0].run(read)) === 'Food');
});

describe('a transaction on pg', () => {
  const run = <T>(task: Task<T>) => rig.run('pg', {}, task);

  it('covers the first call after a function that began it and wrote', async () => {
    const name = await run(async ({ begin, read, rename }) => {
      const beginAndWrite = async () => {
        const transaction = await begin();
        await rename(transaction.db, 1, 'Amy');
        return transaction;
      };
      await read('author', 1);
      const { db, commit } = await beginAndWrite();
      return read('author', 1, db).finally(commit);
    });

    expect(name).toBe('Amy');
  });

  it('ends with a commit that fails, and with its connection', async () => {
    const results = await run(async ({ cache, pg, url }) => {
      const client = new pg.Client(url);
      await client.connect();
      await client.query('CREATE TEMP TABLE once (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)');
      const results = [];
      for (const end of [() => client.query('COMMIT').catch(() => client.query('')), () => client.end()]) {
        await client.query('BEGIN; INSERT INTO once VALUES (1), (1)');
        results.push(await cache.delete('k'));
        await end();
        results.push(await cache.delete('k'));
      }
      return results;
    });

    expect(results).toEqual(['queued', 'done', 'queued', 'done']);
  });

  it('keeps a load unstored if it began before the boot, fails in silence, or is read by a cursor', async () => {
    const stored = await run(async (scope) => {
      const { db, url, boot, close, nameOf, postgresIntegration, rename, signal, transaction, Cursor } = scope;
      await close();
      const client = await db.connect();
      await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
      await boot({ integrations: [postgresIntegration(url)] });
      const { cache } = scope;
      const [started, queried] = [signal(), signal()];
      const cursor = new Cursor('SELECT name FROM author');
      const streamed = cache.getOrSet(
        'cursor',
        async () => (started.resolve(), await queried, client.query(cursor).read(1)),
      );
      await started;
      await cache.getOrSet('early', () => nameOf(client, 'author', 1).finally(() => client.query('COMMIT')));
      await client.query('BEGIN');
      setTimeout(queried.resolve);
      await streamed;
      await cursor.close();
      await client.query('ROLLBACK').finally(() => client.release());
      await cache.getOrSet('failed', () =>
        transaction(async (tx: any) => {
          await rename(tx, 1, 'Rolled back');
          const name = await nameOf(tx, 'author', 1);
          return tx.query('SELECT 1 / 0').catch(() => name);
        }),
      );
      return Promise.all(['early', 'cursor', 'failed'].map((key) => cache.get(key)));
    });

    expect(stored).toEqual([undefined, undefined, undefined]);
  });

  it('is followed by each of two caches', async () => {
    const results = await rig.run('Sequelize', {}, async (scope) => {
      const { url, boot, close, postgresIntegration, stampede, transaction } = scope;
      const options = () => ({ integrations: [postgresIntegration(url, { autoInvalidate: true })] });
      await close();
      await boot({ ...options(), imports: [stampede.StampedeModule.forRoot({ name: 'named', ...options() })] });
      const caches = [scope.cache, scope.app.get(stampede.getCacheToken('named'))];
      return transaction(() => Promise.all(caches.map((cache) => cache.delete('k'))));
    });

    expect(results).toEqual(['queued', 'queued']);
  });
});

it('a list of tables leaves the others alone, and mistakes fail the boot', async () => {
  const seen = await rig.run('pg', { autoInvalidate: ['public.genre'] }, async (scope) => {
    const { db, url, boot, close, loaded, postgresIntegration, read } = scope;
    const readAll = async () => (await read('author', 1), await read('genre', 1), loaded());
    await readAll();
    await db.query(`UPDATE author SET name = ''; UPDATE genre SET name = ''`);
    const seen = [await readAll()];
    await close();
    for (const given of [[undefined], [db], [url, { autoinvalidate: true }], [url, { autoInvalidate: ['Genre'] }]]) {
      const booting = (async () => boot({ integrations: [postgresIntegration(...given)] }))();
      seen.push(await booting.catch((error: Error) => error.message));
    }
    return seen;
  });

  expect(seen).toEqual([
    ['genre 1'],
    ...['give a URL', 'give a URL or options, not a pool', '"autoinvalidate"', '"autoInvalidate" lists "Genre"'].map(
      (text) => expect.stringContaining(`postgresIntegration: ${text}`),
    ),
  ]);
});
