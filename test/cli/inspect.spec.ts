import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import { commandOn, LONG_LIVED, store } from './command.js';

const HOUR = 3_600_000;
const fleet = useFleet(1);
const { run, json } = commandOn(fleet);
const boot = async (options = {}) => (await fleet.boot({ ...LONG_LIVED, ...options }))[0];

it('shows a compressed entry, with both its sizes', async () => {
  const replica = await boot({ compression: true });
  const value = 'tea '.repeat(10_000);
  await replica.cache.set('page', value);

  const entry = await json('inspect', 'page', '--value');

  expect(entry).toMatchObject({ state: 'fresh', bytes: value.length + 3, value });
  expect(entry.compressedBytes).toBeLessThan(1000);
  expect((await run('inspect', 'page')).stdout).toContain(`Compressed  to ${entry.compressedBytes} bytes`);
});

it('shows a fresh entry, its value only if asked, and writes nothing', async () => {
  const replica = await boot();
  const value = { name: 'tea', at: new Date(5) };
  await replica.cache.getOrSet('page', new Origin(value), { tags: ['a', '@b'], staleIfError: '2h' });
  const text = '{"name":"tea","at":["~Date",5]}';
  const changes = async () => /rdb_changes_since_last_save:\d+/.exec(await fleet.redis.info('persistence'))![0];
  const before = await changes();

  const entry = await json('inspect', 'page');

  expect(entry).toEqual({
    key: 'page',
    state: 'fresh',
    notFound: false,
    age: expect.any(Number),
    freshFor: expect.any(Number),
    expiresIn: entry.freshFor + 2 * HOUR,
    bytes: text.length + 1,
    tags: [
      { tag: 'a', state: 'valid' },
      { tag: '@b', state: 'valid' },
    ],
    otherVersions: [],
    warnings: [],
  });
  expect(entry.age).toBeGreaterThan(0);
  expect(entry.age + entry.freshFor).toBe(HOUR);
  expect((await json('inspect', 'page', '--value')).value).toEqual(JSON.parse(text));
  expect((await run('inspect', 'page', '--value')).stdout.replace(/ \d+(ms|s)$/m, ' …').split('\n')).toEqual([
    "Key         'page'",
    'State       fresh',
    'Age         …',
    expect.stringMatching(/^Fresh for {3}59m \d+s$/),
    'Expires in  2h 59m',
    'Size        32 bytes',
    "Tag         'a': valid",
    "Tag         '@b': valid",
    'Lock        free',
    `Value       ${text}`,
    '',
  ]);
  expect(await changes()).toBe(before);
});

it('tells apart what a reader would be served at once, only if the load fails, and never', async () => {
  const replica = await boot();
  await store(replica, ['stale'], { ttl: 1, staleWhileRevalidate: '1h' });
  await store(replica, ['expired'], { ttl: 1, staleIfError: '1h' });
  await store(replica, ['invalidated'], { tags: ['ended', 'kept'] });
  await replica.cache.invalidateTags(['ended']);
  await fleet.redis.set(`${fleet.namespace}:{unreadable}:e`, `1 id ${Date.now()} - ${HOUR} 0 0 0 []\nj{"cut`);
  const states = ['stale', 'expired', 'invalidated', 'unreadable', 'absent'];

  const entries = await Promise.all(states.map((key) => json('inspect', key)));

  expect(entries.map(({ state }) => state)).toEqual(states);
  expect(entries.map(({ freshFor }) => freshFor)).toEqual([0, 0, 0, undefined, undefined]);
  expect(entries[2].tags).toEqual([
    { tag: 'ended', state: 'invalidated', invalidatedAgo: expect.any(Number) },
    { tag: 'kept', state: 'valid' },
  ]);
});

it('says when a tag was invalidated, if the store remembers, and how long the entry stays there', async () => {
  const replica = await boot();
  await store(replica, ['page'], { tags: ['ended', 'marked since', 'evicted'] });
  const tag = (name: string) => `${fleet.namespace}:{${name}}:t`;
  for (const name of ['ended', 'marked since']) await fleet.redis.set(tag(name), `${Date.now() - 150_000}000 token`);
  await replica.cache.markTagsStale(['marked since']);
  await fleet.redis.del(tag('evicted'));

  const lines = (await run('inspect', 'page')).stdout.replace(/m \d+s/g, 'm').split('\n');

  expect(lines).toEqual(
    expect.arrayContaining([
      'Fresh for   0ms',
      'Expires in  59m',
      "Tag         'ended': invalidated 2m ago",
      "Tag         'marked since': invalidated 2m ago",
      "Tag         'evicted': invalidated over 10 minutes ago, or evicted",
    ]),
  );
});

it("points to the key of a call whose argument was Express 5's query object", async () => {
  const replica = await boot();
  await replica.extend(new URL('../support/replica/shop.mjs', import.meta.url));
  await replica.run(async ({ cache, stampede, decorate }) => {
    class Articles {
      async findAll(query: object) {
        return query;
      }
    }
    const articles = cache.bind(new (decorate(Articles, { findAll: stampede.Cached() }))());
    for (const limit of ['10', '20']) await articles.findAll(Object.assign(Object.create(null), { limit }));
  });
  const key = 'Articles.findAll((null){limit:"10"})';

  expect((await run('inspect', 'Articles.findAll({limit:"10"})')).stdout).toMatch(/absent\n.*\nNear match {2}(.*)\n$/);
  expect((await json('inspect', 'Articles.findAll({ limit: 10 })')).near).toEqual([{ key }]);
  expect((await json('inspect', key)).state).toBe('fresh');
});

it('shows a tag that is only marked stale', async () => {
  const replica = await boot();
  await store(replica, ['page'], { tags: ['tea'], staleWhileRevalidate: '10m' });
  await replica.cache.markTagsStale(['tea']);

  const entry = await json('inspect', 'page');

  expect(entry).toMatchObject({ state: 'stale', freshFor: 0, tags: [{ tag: 'tea', state: 'stale' }] });
  expect(entry.expiresIn).toBeLessThanOrEqual(600_000);
});

it('counts the age from the load, after markStale too', async () => {
  const replica = await boot();
  const storedAt = Date.now() - HOUR;
  await fleet.redis.set(`${fleet.namespace}:{page}:e`, `1 id ${storedAt} - ${2 * HOUR} 600000 0 0 []\nj1`, 'PX', HOUR);
  await replica.cache.markStale('page');

  const entry = await json('inspect', 'page');

  expect(entry).toMatchObject({ state: 'stale', freshFor: 0 });
  expect(Math.round(entry.age / HOUR)).toBe(1);
});

it('shows a stored 404', async () => {
  const replica = await boot();
  await replica.burst(1, 'gone', new Origin(Object.assign(new Error('No tea'), { status: 404 })), {
    notFoundTtl: '1m',
  });

  const entry = await json('inspect', 'gone', '--value');

  expect(entry).toMatchObject({ state: 'fresh', notFound: true, value: expect.arrayContaining(['No tea']) });
  expect((await run('inspect', 'gone')).stdout).toMatch(/^State +fresh, a stored "not found"$/m);
});

it.each([undefined, 'v2'])('shows the lock of a load with version %s, and when it is overtaken', async (version) => {
  const replica = await boot({ lock: { lease: '1m' } });
  const origin = new Origin('value').hold();
  const loading = replica.cache.getOrSet('page', origin, { version, timeout: '1m' });
  await origin.started();
  const inspect = () => json('inspect', 'page', ...(version ? ['--version', version] : []));

  expect(await inspect()).toMatchObject({ state: 'absent', lock: { overtaken: false, leaseLeft: expect.any(Number) } });
  await replica.cache.delete('page');
  expect((await inspect()).lock.overtaken).toBe(true);

  origin.release();
  await loading;
  await until(async () => (await fleet.redis.keys(`${fleet.namespace}:*}:l*`)).length === 0);
});

it("names a key's other versions, but not those that were invalidated, and takes each name back", async () => {
  const replica = await boot();
  await store(replica, ['a*'], { scope: 'acme', version: 'ended' });
  await replica.cache.delete('a*', { scope: 'acme' });
  for (const version of ['build/1', 2]) await store(replica, ['a*'], { scope: 'acme', version });
  await store(replica, ['ab', 'a*}:e:x'], { scope: 'acme', version: 'of another key' });

  expect(await json('inspect', 'a*', '--scope', 'acme')).toMatchObject({
    state: 'absent',
    otherVersions: ['2', 'build/1'],
  });
  expect(await json('inspect', 'a*', '--scope', 'acme', '--version', 'build/1')).toMatchObject({
    scope: 'acme',
    version: 'build/1',
    state: 'fresh',
    otherVersions: ['2'],
  });
});

it("shows a key's only entry without being told its version, and takes that of a sort order back", async () => {
  const replica = await boot();
  const key = await replica.run(async ({ cache, stampede }) => {
    class Shop {
      async list(query: object) {
        return query;
      }
    }
    const descriptor = Object.getOwnPropertyDescriptor(Shop.prototype, 'list')!;
    stampede.Cached()(Shop.prototype, 'list', descriptor);
    Object.defineProperty(Shop.prototype, 'list', descriptor);
    const shop = cache.bind(new Shop());
    await shop.list({ order: { b: 1, a: 1 } });
    return cache.keyOf(shop, shop.list, { order: { b: 1, a: 1 } });
  });

  const { version, state } = await json('inspect', key);

  expect([version, state]).toEqual([expect.stringMatching(/^\+/), 'fresh']);
  expect(await json('inspect', key, '--version', version)).toMatchObject({ state: 'fresh', otherVersions: [] });
});

it('prints no control character of a key, tag, version or value, and its JSON still holds them', async () => {
  const replica = await boot();
  const odd = 'é\u001b[2J\u009b31m\r\n\u007f\u202e\u2028\u{e0001}';
  await store(replica, [odd], { tags: [odd] });
  await store(replica, [odd], { version: odd });

  const plain = await run('inspect', odd, '--value');
  const asJson = await run('inspect', odd, '--value', '--json');

  expect(plain.stdout.split('\n').filter((line) => line.includes('é\\u001b[2J\\u009b31m'))).toHaveLength(4);
  expect(plain.stdout + asJson.stdout).toMatch(/^[ -~é\n]+$/);
  expect(JSON.parse(asJson.stdout)).toMatchObject({ key: odd, tags: [{ tag: odd }], otherVersions: [odd], value: odd });
});
