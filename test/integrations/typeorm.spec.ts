import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { describeFound, describeHandedTransactions, describeUndoneWrites } from './found.js';
import { bootOrm, describeOrm } from './suite.js';
import { describeSaves } from './typeorm/saves.js';
import { describeStatements } from './typeorm/statements.js';
import { describeValues } from './typeorm/values.js';

let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => void (postgres = await startPostgres()), 120_000);
afterAll(() => postgres.stop());

const url = () => postgres.url;

describe('TypeORM 1', () => {
  const fleet = useFleet(2);
  const orm = { adapter: new URL('typeorm/app.mjs', import.meta.url), url };

  describeOrm(fleet, orm);
  describeFound(fleet, orm);
  describeHandedTransactions(fleet, orm);
  describeUndoneWrites(fleet, orm, 'query');
  describeSaves(fleet, orm);
  describeValues(fleet, orm);
  describeStatements(fleet, orm);

  it('with autoInvalidate, saving a hit undoes no write that was made while Redis was down', async () => {
    const [a, b] = fleet.replicas;
    const proxy = await fleet.proxy();
    await bootOrm(a, orm, { autoInvalidate: true }, { redis: proxy.url });
    await bootOrm(b, orm, { autoInvalidate: true });
    await b.run(async ({ orm, cache, state, Author }) => {
      await orm.reset();
      state.findOne = () => cache.getOrSet('author', () => orm.db.findOneBy(Author, { id: 1 }));
      await state.findOne();
    });
    proxy.refuse();
    await until(async () => (await a.cache.get('probe'), (await a.cache.health()).status !== 'up'));
    await a.run(async ({ orm, Author }) => void (await orm.db.update(Author, 1, { name: 'Theirs', email: 'theirs' })));

    const seen = await b.run(async ({ orm, state, Author }) => {
      const hit = await state.findOne();
      const cachedName = hit.name;
      await orm.db.getRepository(Author).save(Object.assign(hit, { email: 'a@example.com' }));
      const { name, email } = await orm.db.findOneBy(Author, { id: 1 });
      return { cachedName, name, email };
    });
    proxy.heal();

    expect(seen).toEqual({ cachedName: 'Author 1', name: 'Theirs', email: 'a@example.com' });
  });

  it('a transaction that fails to start leaves its caller in none', async () => {
    const [a] = fleet.replicas;
    await bootOrm(a, orm);

    const outcomes = await a.run(async ({ cache, orm }) => {
      const runner = orm.dataSource.createQueryRunner();
      await runner.release();
      const start = await runner.startTransaction().catch(() => 'failed');
      return [start, (await cache.getOrSetEntry('k', () => 1)).source];
    });

    expect(outcomes).toEqual(['failed', 'load']);
  });

  it('G5: beside @nestjs/typeorm, a miss and a hit give the body that the query gives', async () => {
    const [a, b] = fleet.replicas;
    await bootOrm(a, orm);
    await a.run(async ({ orm, close }) => void (await orm.reset(), await close()));
    const [first, second] = await fleet.each(async (replica) => {
      await replica.extend(new URL('typeorm/http-app.mjs', import.meta.url));
      const options = { ...replica.defaults, redisTimeout: '20s' };
      return replica.run((scope, url, options) => scope.serve(scope, url, options), url(), options);
    });
    const get = async (address: string) => (await fetch(address, { headers: { connection: 'close' } })).text();

    const body = await get(`${first}/uncached`);
    expect([await get(`${first}/cached`), await get(`${second}/cached`)]).toEqual([body, body]);
    expect(await b.run(({ state }) => state.authors.loads)).toBe(0);
    expect(JSON.parse(body)).toMatchObject({ address: { line: 'in Oslo' }, books: [{ id: 1 }] });
    expect(body).not.toMatch(/email|password/);

    await a.run(async ({ state }) => void (await state.authors.repository.update(1, { name: 'Changed' })));
    expect(await get(`${second}/cached`)).toContain('Changed');

    const loadsInTransaction = await b.run(async ({ state: { authors } }) => {
      const before = authors.loads;
      const runner = authors.repository.manager.connection.createQueryRunner();
      await runner.startTransaction();
      await authors.find();
      await runner.rollbackTransaction().finally(() => runner.release());
      return authors.loads - before;
    });
    expect(loadsInTransaction).toBe(1);
  });

  it('a value that waits for a commit which fails is deleted, since the commit may have happened', async () => {
    const [a] = fleet.replicas;
    await bootOrm(a, orm, {}, { integrations: null });

    const seen = await a.run(async ({ cache, orm: { db } }) => {
      await cache.set('k', 'old');
      const failing = db.transaction(async (inner: any) => {
        await inner.query(
          'CREATE TEMP TABLE twice (n int UNIQUE INITIALLY DEFERRED); INSERT INTO twice VALUES (1), (1)',
        );
        await cache.set('k', 'new');
      });
      return [await failing.catch(({ query }: any) => query), await cache.get('k')];
    });

    expect(seen).toEqual(['COMMIT', undefined]);
  });

  it('no load is stored while the schema cannot be read', async () => {
    const [a] = fleet.replicas;
    await bootOrm(a, orm, { autoInvalidate: true });

    const stored = await a.run(async ({ cache, orm: { db, reads } }) => {
      const isStored = async (key: string) => (await cache.getOrSetEntry(key, () => reads.unrelated(db))).stored;
      await db.query('ALTER FUNCTION pg_catalog.pg_get_functiondef RENAME TO hidden');
      const during = await isStored('during');
      await db.query('ALTER FUNCTION pg_catalog.hidden RENAME TO pg_get_functiondef');
      return [during, await isStored('after')];
    });

    expect(stored).toEqual([false, true]);
  });

  it('a mistake in its arguments fails with the remedy', async () => {
    const [a] = fleet.replicas;
    await bootOrm(a, orm);

    const messages = await a.run(({ typeormIntegration, typeorm: { DataSource }, orm: { dataSource }, Address }) =>
      [
        [dataSource.manager],
        [new DataSource({ type: 'postgres' })],
        [new DataSource({ type: 'cockroachdb' }), { autoInvalidate: true }],
        [dataSource, true],
        [dataSource, { autoinvalidate: true }],
        [dataSource, { autoInvalidate: [] }],
        [dataSource, { autoInvalidate: [Address] }],
        [dataSource, { name: '' }],
      ].map((args) => {
        try {
          return typeormIntegration(...args).name;
        } catch (error: any) {
          return `${error.code} ${error.message}`;
        }
      }),
    );

    expect(messages).toEqual(
      [
        'inject: [DataSource]',
        'Await dataSource.initialize()',
        'use tags and @CacheEvict',
        'must be an object',
        '"autoinvalidate" is not an option',
        'one or more entities',
        '[class Address], which is no entity',
        '"name" must be',
      ].map((remedy) => expect.stringContaining(remedy)),
    );
    expect(messages.filter((message) => !message.startsWith('INVALID_OPTION '))).toEqual([]);
  });
});

describe('without the SQL parser', () => {
  const fleet = useFleet(1);

  it('only autoInvalidate fails the boot, with the remedy', async () => {
    const [a] = fleet.replicas;
    const orm = { adapter: new URL('typeorm/app.mjs', import.meta.url), url };
    await a.extend(new URL('typeorm/no-parser.mjs', import.meta.url));

    await bootOrm(a, orm);
    await a.close();

    await expect(bootOrm(a, orm, { autoInvalidate: true })).rejects.toThrow('npm install libpg-query');
  });
});

describe('TypeORM 0.3', () => {
  const fleet = useFleet(2);
  const orm = { adapter: new URL('typeorm/app-0.3.mjs', import.meta.url), url };

  describeOrm(fleet, orm);
  describeFound(fleet, orm);
  describeHandedTransactions(fleet, orm);
  describeSaves(fleet, orm);
  describeValues(fleet, orm);

  it('is the version that these tests run on', async () => {
    const [a] = fleet.replicas;
    await a.extend(orm.adapter);

    // TypeORM 1 dropped this function.
    expect(await a.run(({ typeorm }) => typeof typeorm.getConnection)).toBe('function');
  });
});
