// What PostgreSQL adds to the contract of a store: its table, roles, row locks and connections.
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { jest } from '@jest/globals';
import pg from 'pg';
import { GenericBackend, SYSTEM } from '../../lib/backends/generic/generic-backend.js';
import { addressOf } from '../../lib/policy/address.js';
import { postgresStore } from '../../lib/postgres/index.js';
import { tableOf } from '../../lib/postgres/options.js';
import { statementsFor } from '../../lib/postgres/statements.js';
import { storeContract } from '../../lib/testing/index.js';
import { Client, LONG } from '../contract/fixtures.js';
import { textOf } from '../docs/pages.js';
import { until } from '../support/gate.js';
import { ROUTES, sql, usePostgres } from '../support/postgres.js';
import { keys, record, TIMEOUT, useStores } from './stores.js';

const postgres = usePostgres({ settings: { deadlock_timeout: '50ms' } });
const open = useStores();

let nameCount = 0;
const newName = () => `name${++nameCount}`;
const refusal = (text: string) => ({ code: 'INVALID_OPTION', message: expect.stringContaining(text) });
const countOf = async (from: string) => Number((await postgres.sql(`SELECT count(*) FROM ${from}`))[0].count);
const untilBlocked = (count = 1) =>
  until(async () => (await countOf(`pg_stat_activity WHERE wait_event_type = 'Lock'`)) >= count);

/** A role that may create nothing, unless it is given `attributes`. */
async function newRole(attributes = '') {
  const user = newName();
  await postgres.sql(
    `REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE ${user} LOGIN PASSWORD 'hunter2' ${attributes}`,
  );
  const { host, port } = postgres.server;
  return { host, port, user, password: 'hunter2', database: 'postgres' };
}

/** Runs `text` in a transaction that stays open until the function that it gives is called. */
async function holdOpen(text: string) {
  const client = new pg.Client(postgres.server.url).on('error', () => {});
  await client.connect();
  await client.query(`BEGIN; ${text}`);
  return () => client.query('COMMIT').finally(() => client.end());
}

describe.each(ROUTES)('through %s', (route) => {
  const url = () => postgres.at(route).url;

  describe('the contract: a store', () => {
    const isPooled = route === 'pgbouncer';
    const noMessages = isPooled ? { publish: undefined, subscribe: undefined } : {};
    const makeStore = () => Object.assign(postgresStore(url()), noMessages);
    for (const { name, run } of storeContract(makeStore, { without: isPooled ? ['publish'] : [] })) it(name, run);
  });

  it('replicas that start at once on an empty database make one table, and all work', async () => {
    const schema = newName();
    await postgres.sql(`CREATE SCHEMA ${schema}`);
    // Each finds the table missing, and none can make it until all have.
    const letGo = await holdOpen('LOCK pg_catalog.pg_depend IN SHARE MODE');
    const opening = Promise.all([1, 2, 3].map(() => open(url(), { table: `${schema}.cache` })));
    await untilBlocked(3).finally(letGo);
    const stores = await opening;

    expect(await Promise.all(stores.map((store, index) => store.write([record(`k${index}`)])))).toEqual([
      [true],
      [true],
      [true],
    ]);
    const made = await postgres.sql(
      `SELECT relkind, relpersistence FROM pg_class WHERE relnamespace = '${schema}'::regnamespace ORDER BY 1`,
    );
    expect(made.map((row) => row.relkind + row.relpersistence)).toEqual(['iu', 'iu', 'ru']);
  });

  it('rows that nobody reads again go, with no deadlock, while two replicas sweep and others write', async () => {
    const table = newName();
    const stores = await Promise.all([1, 2, 3, 4].map(() => open(url(), { table })));
    const shortLived = keys(2560, 'short');
    for (let at = 0; at < shortLived.length; at += 256) {
      await stores[0]!.write(shortLived.slice(at, at + 256).map((key) => record(key, { ttl: 1 })));
    }
    await stores[0]!.write([record('kept')]);
    const letGo = await holdOpen(`SELECT FROM ${table} WHERE key = '${shortLived[0]}' FOR UPDATE`);
    let isSwept = false;
    const writing = stores.slice(2).map(async (store) => {
      // These have always expired, so that sweeps and writes want the same rows.
      for (const hot = keys(100, 'hot'); !isSwept;) {
        const records = await store.read(hot);
        await store.write(hot.map((key, index) => record(key, { expected: records[index]?.version, ttl: 1 })));
      }
    });

    const swept = until(async () => (await countOf(`${table} WHERE key LIKE 'short%'`)) === 1);
    await Promise.all([swept.finally(() => (isSwept = true)), ...writing]).finally(letGo);

    expect(await stores[1]!.read(['kept'])).toMatchObject([{ value: 'kept' }]);
  });

  it.each([
    ['is there', "UPDATE $ SET version = 'theirs'", 'old'],
    ['is missing', "INSERT INTO $ VALUES ('new', 'theirs', 'infinity', '')", 'new'],
    ['is being deleted', 'DELETE FROM $', 'old'],
  ])("G4: a write loses to another's that has not yet committed, of a row that %s", async (_, theirs, key) => {
    const table = newName();
    const store = await open(url(), { table });
    await store.write([record('old', { version: 'first' })]);
    const commit = await holdOpen(theirs.replace('$', table));

    const writing = store.write([record(key, { expected: key === 'old' ? 'first' : undefined, version: 'ours' })]);
    await untilBlocked().finally(commit);

    expect(await writing).toEqual([false]);
    expect(await countOf(`${table} WHERE version = 'ours'`)).toBe(0);
  });
});

describe('where default privileges grant new tables to other roles', () => {
  /** The owner is a member of the stranger's role, as Supabase's is of its public API's. */
  async function setUp() {
    const [owner, stranger, app, schema] = [await newRole(), await newRole(), await newRole(), newName()];
    await postgres.sql(`
      CREATE SCHEMA ${schema} AUTHORIZATION ${owner.user};
      GRANT USAGE ON SCHEMA ${schema} TO PUBLIC;
      GRANT ${stranger.user} TO ${owner.user};
      ALTER DEFAULT PRIVILEGES FOR ROLE ${owner.user} IN SCHEMA ${schema} GRANT ALL ON TABLES TO ${stranger.user}, ${app.user};
      ALTER DEFAULT PRIVILEGES FOR ROLE ${owner.user} GRANT SELECT ON TABLES TO PUBLIC`);
    const table = `${schema}.cache`;
    const asOwner = (text: string) => postgres.sql(`SET ROLE ${owner.user}; ${text}`);
    const any = 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER';
    const isOpen = async () =>
      (await postgres.sql('SELECT has_table_privilege($1, $2, $3) AS has', [stranger.user, table, any]))[0].has;
    return { owner, app, table, asOwner, isOpen };
  }

  it.each(['the store', 'release 0.2'])('they have no rights on a table that %s made', async (maker) => {
    const { owner, table, asOwner, isOpen } = await setUp();
    if (maker !== 'the store') await asOwner(statementsFor(table).create);

    const stores = await Promise.all([1, 2, 3].map(() => open(owner, { table })));

    expect([await isOpen(), await stores[0]!.write([record('k')])]).toEqual([false, [true]]);
  });

  it('a role that cannot take them back is refused with the SQL, and a grant that follows stays', async () => {
    const { owner, app, table, asOwner, isOpen } = await setUp();
    await asOwner(statementsFor(table).create);

    const error = await open(app, { table }).catch((error) => error);
    expect(error).toMatchObject(refusal('Have its owner run this'));
    await asOwner(error.message.slice(error.message.indexOf('COMMENT ON')));
    await open(owner, { table });

    expect([await isOpen(), await (await open(app, { table })).write([record('k')])]).toEqual([false, [true]]);
  });
});

describe('the table', () => {
  it('that is logged is refused with the remedy', async () => {
    const table = newName();
    await postgres.sql(statementsFor(table).create.replace('UNLOGGED', ''));

    await expect(open(postgres.server.url, { table })).rejects.toMatchObject(refusal('SET UNLOGGED'));
  });

  it('that the SQL in the docs makes is the one that the store would', () => {
    const spaced = (text: string) => text.replaceAll('"stampede_cache"', 'stampede_cache').replace(/\s+/g, ' ');

    expect(spaced(textOf('docs/postgres.md'))).toContain(spaced(statementsFor(tableOf({})).create));
  });

  it('is read by its index, though the plans were made while it was empty', async () => {
    const table = newName();
    await postgres.sql(statementsFor(table).create);
    await postgres.sql(`VACUUM ANALYZE ${table}`);
    const usage = async () => (await postgres.sql('SELECT * FROM pg_stat_user_tables WHERE relname = $1', [table]))[0];
    const store = await open({ connectionString: postgres.server.url, max: 1 }, { table });

    for (const key of keys(10)) await store.write([record(key)]).then(() => store.read([key]));
    // A session reports what it did when it ends.
    await store.close();
    await until(async () => Number((await usage()).n_tup_ins) === 10);

    // Making each of its two indexes took one.
    expect(Number((await usage()).seq_scan)).toBe(2);
  });

  it("G7: that an operator's open transaction has locked, whole or by row, keeps no session waiting", async () => {
    const table = newName();
    const store = await open(postgres.server.url, { table });
    await store.write([record('k', { version: 'first' })]);
    await store.open({ timeout: 100 });
    const failure = (attempt: unknown) =>
      Promise.race([attempt, sleep(TIMEOUT, 'waits', { ref: false })]).catch(String);

    const commit = await holdOpen(`DELETE FROM ${table}`);
    const byRow = await failure(store.write([record('k', { expected: 'first' })])).finally(commit);
    const unlock = await holdOpen(`LOCK ${table}`);
    const whole = await failure(store.open({ timeout: 100 })).finally(unlock);

    expect([byRow, whole]).toEqual(Array(2).fill(expect.stringContaining('lock timeout')));
  });

  it('G7: is not swept while it is out of reach', async () => {
    const table = newName();
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'performance'] });
    try {
      const store = await open(postgres.server.url, { table });
      const timers = [jest.getTimerCount()];
      const unlock = await holdOpen(`LOCK ${table}`);
      await expect(store.open({ timeout: 50 }).finally(unlock)).rejects.toThrow('lock timeout');
      timers.push(jest.getTimerCount());
      await store.open({ timeout: TIMEOUT });

      expect([...timers, jest.getTimerCount()]).toEqual([1, 0, 1]);
    } finally {
      jest.useRealTimers();
    }
  });

  it.each(['Cache', 'a"; DROP TABLE b; --', "it's $1 ?", 'select', 'é'.repeat(31)])(
    'may be named %s',
    async (table) => {
      const store = await open(postgres.server.url, { table });

      expect(await store.write([record('k')])).toEqual([true]);
      expect(await countOf(pg.escapeIdentifier(table))).toBe(1);
    },
  );

  it('that a role may not create fails with the SQL for another role, after which it works', async () => {
    const role = await newRole();
    const table = newName();

    const error = await open(role, { table }).catch((error) => error);
    expect(error).toMatchObject(refusal('permission denied for schema public'));
    const [create, grant] = error.message.split(' run: ')[1].split(/(?=GRANT)/);
    await postgres.sql(create);
    await expect(open(role, { table })).rejects.toMatchObject(refusal(grant));
    await postgres.sql(grant.replace("<the app's role>", role.user));

    expect(await (await open(role, { table })).write([record('k')])).toEqual([true]);
  });

  it('in a schema that is missing is refused', async () => {
    await expect(open(postgres.server.url, { table: 'nowhere.cache' })).rejects.toMatchObject(refusal('"nowhere"'));
  });

  it.each(['key text PRIMARY KEY, value text', 'key text, version text, value text, expires_at timestamptz'])(
    "that is the app's own (%s) is refused",
    async (columns) => {
      const table = newName();
      await postgres.sql(`CREATE TABLE ${table} (${columns})`);

      await expect(open(postgres.server.url, { table })).rejects.toMatchObject(refusal('not a table of this cache'));
    },
  );

  it('in a database that cannot hold all of Unicode is refused', async () => {
    await postgres.sql(`CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'`);

    await expect(open(postgres.server.url.replace(/postgres$/, 'latin'))).rejects.toMatchObject(refusal('LATIN1'));
  });
});

describe('connections', () => {
  const sessionsOf = (user: string) => `pg_stat_activity WHERE usename = '${user}'`;

  it('G8: take a new password from a function, and a refused one is in no error', async () => {
    const role = await newRole('SUPERUSER');
    let password = 'hunter2';
    const store = await open({ ...role, password: async () => password });
    await postgres.sql(`ALTER ROLE ${role.user} PASSWORD 'rotated'`);
    await postgres.sql(`SELECT pg_terminate_backend(pid) FROM ${sessionsOf(role.user)}`);
    await until(async () => (await countOf(sessionsOf(role.user))) === 0);

    const error = await store.read(['k']).catch((error) => error);
    password = 'rotated';

    expect(error.message).toContain('password authentication failed');
    expect(inspect(error, { showHidden: true })).not.toContain('hunter2');
    expect(await store.read(['k'])).toEqual([undefined]);
  });

  it("are made from the options of the app's pool, which hides its password", async () => {
    const store = await open(new pg.Pool(await newRole('SUPERUSER')).options);

    expect(await store.read(['k'])).toEqual([undefined]);
  });

  it('are no more than max, and none is left after close', async () => {
    const role = await newRole('SUPERUSER');
    const table = newName();
    const store = await open({ ...role, max: 2 }, { table });
    await store.subscribe('channel', String, String);
    const letGo = await holdOpen(`LOCK ${table}`);
    const reads = Promise.all(keys(6).map((key) => store.read([key])));
    await untilBlocked(2).finally(letGo);
    await reads;

    expect(await countOf(`${sessionsOf(role.user)} AND application_name = 'nestjs-stampede'`)).toBe(3);
    await store.close();
    await until(async () => (await countOf(sessionsOf(role.user))) === 0);
  });

  it('G6: that are open do the work when the server has no room for more', async () => {
    const role = await newRole('CONNECTION LIMIT 1');
    const table = newName();
    await postgres.sql(`CREATE SCHEMA AUTHORIZATION ${role.user}`);
    const sockets: Socket[] = [];
    const options = { ...role, stream: () => sockets[sockets.push(new Socket()) - 1] };
    const store = await open(options, { table });
    const letGo = await holdOpen(`LOCK ${role.user}.${table}`);

    const reads = Promise.all(keys(4).map((key) => store.read([key])));
    await until(() => sockets[1]?.closed).finally(letGo);

    expect((await reads).flat()).toEqual(Array(4).fill(undefined));
    expect(sockets).toHaveLength(2);
  });

  it('G6: that are stuck are dropped by open, and their calls fail', async () => {
    const table = newName();
    const store = await open({ connectionString: postgres.server.url, max: 1 }, { table });
    await store.write([record('k', { version: 'first' })]);
    const letGo = await holdOpen(`SELECT FROM ${table} FOR UPDATE`);
    const stuck = Promise.allSettled([store.write([record('k', { expected: 'first' })]), store.read(['k'])]);
    await untilBlocked();

    await store.open({ timeout: TIMEOUT }).finally(letGo);

    expect(await stuck).toMatchObject([{ status: 'rejected' }, { status: 'rejected' }]);
  });

  it('work for a role whose transactions are serializable', async () => {
    const role = await newRole('SUPERUSER');
    await postgres.sql(`ALTER ROLE ${role.user} SET default_transaction_isolation = serializable`);
    const table = newName();
    const store = await open(role, { table });
    await store.write([record('a', { version: 'first' })]);
    const commit = await holdOpen(`UPDATE ${table} SET version = 'theirs'`);

    const writing = store.write([record('a', { expected: 'first' }), record('b')]);
    await untilBlocked().finally(commit);

    expect(await writing).toEqual([false, true]);
  });

  it("ignore the app's own parsers", async () => {
    const { TEXT } = pg.types.builtins;
    const usual = pg.types.getTypeParser(TEXT);
    pg.types.setTypeParser(TEXT, (text) => text.trim());
    try {
      const store = await open(postgres.server.url, { table: newName() });
      await store.write([record('k', { value: ' padded ' })]);

      expect(await store.read(['k'])).toMatchObject([{ value: ' padded ' }]);
    } finally {
      pg.types.setTypeParser(TEXT, usual);
    }
  });
});

it('through PgBouncer, no session that the app may be lent is left listening to the cache', async () => {
  const { url } = postgres.at('pgbouncer');
  const store = await open(url);

  await expect(store.subscribe('channel', String, String)).rejects.toThrow('transaction mode');

  // Each of the pooler's five sessions is busy with one of these.
  const letGo = await holdOpen('LOCK stampede_cache');
  const ask = () => sql(url, 'SELECT pg_listening_channels() AS channel, (SELECT count(*) FROM stampede_cache)');
  const answers = Promise.all(Array.from({ length: 5 }, ask));
  await untilBlocked(5).finally(letGo);
  expect((await answers).flat().filter(({ channel }) => channel === 'channel')).toEqual([]);
});

it.each([undefined, '1'])('an entry with the version %s is confirmed without its value', async (version) => {
  const store = postgresStore(postgres.server.url);
  const settings = { ...SYSTEM, store, namespace: newName(), timeout: LONG, logger: console };
  const client = await new Client(new GenericBackend(settings)).open();
  const address = addressOf('k', undefined, version);
  try {
    await client.load(address, 'x'.repeat(100_000));
    const known = await client.store.read(address);
    const read = jest.spyOn(store, 'read');

    expect(await client.store.read(address, known)).toBe(known);

    expect(read).toHaveBeenCalledTimes(1);
    expect(JSON.stringify(await read.mock.results[0]!.value).length).toBeLessThan(1000);
  } finally {
    await client.store.close();
  }
});

it('G7: a read puts off the values past 4 MiB', async () => {
  const store = await open(postgres.server.url, { table: newName() });
  const names = ['a', 'b', 'c', 'd'];
  await store.write(names.map((key) => ({ ...record(key), value: 'x'.repeat(3_000_000) })));

  const lengths = (await store.read(names)).map((found) => found!.value.length);

  expect(lengths.sort()).toEqual([1, 1, 3_000_000, 3_000_000]);
});
