import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import { commandOn, failure, LONG_LIVED, stampede, store, untilGone } from './command.js';

const fleet = useFleet(1);
const { run, json } = commandOn(fleet);
const boot = async (options = {}) => (await fleet.boot({ ...LONG_LIVED, ...options }))[0];

it("G4: delete ends a replica's copies of those keys, in every version, and no others", async () => {
  const replica = await boot();
  await store(replica, ['Products.find("42")', '-dash', 'kept']);
  await store(replica, ['-dash'], { version: 2 });
  await store(replica, ['-dash'], { scope: 'acme' });

  expect(await run('delete', '--', 'Products.find("42")', '-dash')).toEqual({
    code: 0,
    stdout: 'Deleted 2 keys.\n',
    stderr: '',
  });

  await untilGone(replica, ['Products.find("42")', '-dash']);
  await untilGone(replica, ['-dash'], { version: 2 });
  expect([await replica.cache.get('kept'), await replica.cache.get('-dash', { scope: 'acme' })]).toEqual([
    'kept',
    '-dash',
  ]);
});

it("delete says so if a key had no entry, and names the tenants' keys, or else those that are spelt alike", async () => {
  const replica = await boot();
  for (const scope of ['acme', 'a:b']) await store(replica, ['cart'], { scope });
  await store(replica, ['carts', 'product:1', 'there']);
  await store(replica, ['versioned'], { version: 2 });

  expect((await run('delete', 'cart', 'there', 'porduct:1', 'versioned', 'nothing')).stdout.split('\n')).toEqual([
    'Deleted 2 keys.',
    "The key 'cart' had no entry.",
    "  Near match: 'cart' in the scope 'a:b'",
    "  Near match: 'cart' in the scope 'acme'",
    "The key 'porduct:1' had no entry.",
    "  Near match: 'product:1'",
    "The key 'nothing' had no entry.",
    '',
  ]);
  expect(await json('delete', 'carts', '--scope', 'acme')).toEqual({
    result: 'done',
    absent: [{ key: 'carts', near: [{ key: 'carts' }] }],
    warnings: [],
  });
});

it("G4: delete --scope overtakes a tenant's load that is under way", async () => {
  const replica = await boot();
  await store(replica, ['page'], { scope: 'other' });
  const origin = new Origin('old').hold();
  const loading = replica.cache.getOrSet('page', origin, { scope: 'a:b' });
  await origin.started();

  expect((await run('delete', 'page', '--scope', 'a:b')).stdout).toBe("Deleted the key 'page' in the scope 'a:b'.\n");
  origin.release();
  await loading;

  expect(await replica.cache.get('page', { scope: 'a:b' })).toBeUndefined();
  expect(await replica.cache.get('page', { scope: 'other' })).toBe('page');
});

it("G4: invalidate ends a replica's copies that have the tag, and warns of a tag that no entry has", async () => {
  const replica = await boot();
  await store(replica, ['a', 'b'], { tags: ['@tea'] });
  await store(replica, ['kept'], { tags: ['milk'] });

  expect(await json('invalidate', '@tea', 'mlik')).toEqual({
    result: 'done',
    warnings: [expect.stringContaining("No entry had the tag 'mlik'")],
  });

  await untilGone(replica, ['a', 'b']);
  expect(await replica.cache.get('kept')).toBe('kept');
});

it('G4: invalidate --stale leaves the old value to be served while it is renewed', async () => {
  const replica = await boot();
  const policy = { tags: ['tea'], staleWhileRevalidate: '1h' };
  await store(replica, ['page'], policy);

  expect((await run('invalidate', 'tea', '--stale')).stdout).toBe("Marked the tag 'tea' stale.\n");

  await untilGone(replica, ['page']);
  const origin = new Origin('new').hold();
  expect(await replica.cache.getOrSet('page', origin, policy)).toBe('page');
  origin.release();
  await until(async () => (await replica.cache.get('page')) === 'new');
});

it("G4: with scopeTags, invalidate reaches one tenant's entries with --scope, and all without", async () => {
  const [replica] = await fleet.boot(
    (_, options) => ({ ...options, context: { scope: () => 'a', scopeTags: true } }),
    LONG_LIVED,
  );
  for (const scope of ['a', 'b']) await store(replica, ['list'], { scope, tags: ['products'] });

  expect(await json('invalidate', 'products', '--scope', 'a')).toEqual({ result: 'done', warnings: [] });
  await untilGone(replica, ['list'], { scope: 'a' });
  expect(await replica.cache.get('list', { scope: 'b' })).toBe('list');

  await run('invalidate', 'products');
  await untilGone(replica, ['list'], { scope: 'b' });
});

it('without scopeTags, invalidate --scope says that it reached nothing', async () => {
  await store(await boot(), ['list'], { scope: 'a', tags: ['products'] });

  expect((await run('invalidate', 'products', '--scope', 'a')).stderr).toMatch(/No entry had .*"context.scopeTags"/);
});

it('G4: clear takes a prefix as text, a scope, or with --yes everything in the namespace', async () => {
  const replica = await boot();
  await store(replica, ['a*1', 'a*2', 'ab']);
  for (const scope of ['x', 'y']) await store(replica, ['a*1', 'ab'], { scope });
  await fleet.redis.set('foreign', 'kept');
  const left = async () => (await fleet.redis.keys(`${fleet.namespace}:*:e`)).map((key) => /{(.*)}/.exec(key)![1]);

  const { stdout, stderr } = await run('clear', '--prefix', 'a*');
  expect(stdout).toBe("Cleared the keys that start with 'a*' outside any scope: 2 entries.\n");
  expect(stderr).toMatch(/^(Clearing: \d entr\w+ removed so far\.\n)+$/);
  await untilGone(replica, ['a*1', 'a*2']);

  expect(await json('clear', '--scope', 'x')).toEqual({ result: 'done', removed: 2, warnings: [] });
  await untilGone(replica, ['a*1', 'ab'], { scope: 'x' });

  expect(await run('clear')).toEqual(failure(2, 'Add --yes'));
  expect((await left()).sort()).toEqual(['@y:a*1', '@y:ab', 'ab']);

  expect(await replica.cache.get('ab')).toBe('ab');
  expect(await json('clear', '--yes')).toMatchObject({ removed: 3 });
  await untilGone(replica, ['ab']);
  expect([await left(), await fleet.redis.get('foreign')]).toEqual([[], 'kept']);
});

it('a misspelt namespace gets a warning that names those in use, even after a tag was invalidated in it', async () => {
  await fleet.redis.flushall();
  await store(await boot(), ['page']);
  const misspelt = (...args: string[]) => stampede([...args, '--namespace', 'tset', '--redis', fleet.server.url]);

  await misspelt('invalidate', 'tea');

  expect(await misspelt('delete', 'page')).toMatchObject({
    code: 0,
    stderr:
      `Warning: The namespace 'tset' has no entries at 127.0.0.1:${fleet.server.port}. ` +
      `Is it misspelt? There are entries in '${fleet.namespace}'.\n`,
  });
});

it('G7: the search for a namespace gives up on a large server, and says so', async () => {
  await fleet.redis.eval(`for n = 1, 120000 do redis.call('SET', 'foreign' .. n, '') end`, 0);
  fleet.afterTest(() => fleet.redis.flushall());

  expect((await run('delete', 'page')).stderr).toContain('has no entries among the first 100000 keys');
});

it('a keyPrefix can be given in the options, in the URL or before the namespace, with a database', async () => {
  const { host, port, url } = fleet.server;
  const redis = { host, port, db: 3, keyPrefix: 'app:' };
  const replica = await boot({ redis, namespace: undefined });
  await store(replica, ['a', 'b', 'c', 'kept']);

  const results = [
    await stampede(['delete', 'a', '--redis', JSON.stringify(redis)], { REDIS_URL: url }),
    await stampede(['delete', 'b'], { REDIS_URL: `${url}/3?keyPrefix=app:` }),
    await stampede(['delete', 'c', '--namespace', 'app:cache'], { REDIS_URL: `${url}/3` }),
  ];

  expect(results.map(({ stderr }) => stderr)).toEqual(['', '', '']);
  await untilGone(replica, ['a', 'b', 'c']);
});
