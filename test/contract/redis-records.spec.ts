import { TAG_MEMORY } from '../../lib/policy/policy.js';
import { newEntryOf, LONG, PLAIN, V1 } from './fixtures.js';
import { client, connect, expiries, redis } from './redis-rig.js';

describe('G7: everything that a script writes has an expiry', () => {
  const windows = { ttl: LONG, staleWhileRevalidate: LONG, staleIfError: 2 * LONG };

  it('claim: the lease for the lock, and for the fence the longest that was asked', async () => {
    await client.lease(PLAIN, { keepFor: 2 * LONG });
    await client.lease(V1);
    for (const address of [PLAIN, V1]) await client.lease(address, { force: true, lease: 9 * LONG, keepFor: 3 * LONG });
    await client.lease(PLAIN, { force: true });
    expect(await expiries()).toEqual({
      'app:{k}:l': LONG,
      'app:{k}:f': 3 * LONG,
      'app:{k}:l:1': LONG,
      'app:{k}:g': 3 * LONG,
    });
  });

  describe.each([
    [PLAIN, ['app:{k}:e']],
    [V1, ['app:{k}:e:1', 'app:{k}:g']],
  ])('for %j', (address, records) => {
    const each = (expiry: number) => Object.fromEntries(records.map((record) => [record, expiry]));

    it.each([
      ['commit', () => client.load(address, 'v', windows)],
      ['add', () => client.store.add(address, '', newEntryOf('v', windows))],
      ['set', () => client.store.change(address, { kind: 'set', newEntry: newEntryOf('v', windows) })],
    ])('%s: the ttl and the longer window', async (_script, write) => {
      await write();
      expect(await expiries()).toEqual(each(3 * LONG));
    });

    it('markStale: the longer window; and delete leaves nothing', async () => {
      await client.load(address, 'v', windows);
      await client.store.change(address, { kind: 'markStale', newId: 'marked' });
      expect(await expiries()).toEqual(each(2 * LONG));
      await client.store.change(address, { kind: 'delete' });
      expect(await expiries()).toEqual({});
    });
  });

  it('markTagStale: never less than the tag had; and rotateFence: what was asked', async () => {
    await client.store.keepTag('lasting', 9 * LONG);
    await client.store.keepTag('brief', LONG);
    for (const tag of ['lasting', 'brief', 'new']) await client.store.markTagStale(tag);
    await client.store.rotateFence(V1, LONG);
    expect(await expiries()).toEqual({
      'app:{lasting}:t': 9 * LONG,
      'app:{brief}:t': TAG_MEMORY,
      'app:{new}:t': TAG_MEMORY,
      'app:{k}:f': LONG,
    });
  });

  it('markTagStale: and its version keeps four steps at most', async () => {
    const steps = [4, 3, 2, 1].map((second) => `F${second}000000T${second + 1}000000`);
    await redis.set('app:{t}:t', `5000000 aH1000000Hb${steps.join('')}`);
    await client.store.markTagStale('t');
    expect(await client.store.readTag('t')).toMatch(
      new RegExp(`H1000000HbF5000000T\\d+${steps.slice(0, 3).join('')}$`),
    );
  });

  it('keepTag and invalidateTag: what was asked, and the time that an invalidation is remembered', async () => {
    await client.store.keepTag('versioned', LONG);
    for (const tag of ['invalidated', 'both']) await client.store.invalidateTag(tag);
    await client.store.keepTag('both', 9 * LONG);
    expect(await expiries()).toEqual({
      'app:{versioned}:t': LONG,
      'app:{invalidated}:t': TAG_MEMORY,
      'app:{both}:t': 9 * LONG,
    });
  });
});

describe.each<[string, (key: string) => Promise<unknown>]>([
  ['foreign text', (key) => redis.set(key, 'left here by someone else')],
  ['a word', (key) => redis.set(key, 'word')],
  ['a large number', (key) => redis.set(key, '9'.repeat(20))],
  ['nothing', (key) => redis.set(key, '')],
  ['bytes that are no UTF-8', (key) => redis.set(key, Buffer.of(0xff, 0, 0xfe), 'PX', LONG)],
  ['a list', (key) => redis.rpush(key, 'item')],
  ['a hash that expires', (key) => redis.multi().hset(key, 'field', 1).pexpire(key, LONG).exec()],
])('G6: a record that holds %s', (_what, plant) => {
  afterEach(() => expect(client.store.outageReason).toBeUndefined());

  const places = [
    ...['e', 'l', 'f'].map((suffix) => [`app:{k}:${suffix}`, PLAIN] as const),
    ...['e:1', 'l:1', 'g'].map((suffix) => [`app:{k}:${suffix}`, V1] as const),
  ];

  it.each(places)('at %s is a miss that the next load mends, and stops no script', async (record, address) => {
    const { store } = client;
    const spoil = () => redis.flushall().then(() => plant(record));
    await spoil();
    expect(await store.read(address)).toBeUndefined();
    const lease = await client.lease(address);
    expect(await client.claim(address)).toMatchObject({ kind: 'busy' });
    expect(await lease.commit()).toBe(true);
    expect(await client.text(address)).toBe('loaded');
    expect(Object.values(await expiries())).not.toContain(-1);

    await spoil();
    await Promise.all([lease.renew(LONG), lease.release('answered')]);
    expect(await store.commit(address, lease.token, 'lost', newEntryOf('late'))).toBe(false);
    expect(await store.add(address, '', newEntryOf('added'))).toBe(true);
    expect(await client.text(address)).toBe('added');

    await spoil();
    await store.change(address, { kind: 'markStale', newId: 'marked' });
    expect(await store.read(address)).toBeUndefined();

    await spoil();
    await store.change(address, { kind: 'set', newEntry: newEntryOf('set') });
    expect(await client.text(address)).toBe('set');

    await spoil();
    await store.clear();
    expect(await expiries()).toEqual({});
  });

  it("in a tag's place gives the tag a version, with an expiry, that an invalidation changes", async () => {
    await plant('app:{t}:t');
    const { version } = await client.store.keepTag('t', LONG);
    expect(await client.store.readTag('t')).toBe(version);
    expect(await expiries()).toEqual({ 'app:{t}:t': LONG });
    await client.store.invalidateTag('t');
    expect(await client.store.readTag('t')).not.toBe(version);
  });

  it("in a tag's place is not taken for an invalidation, and goes with clear", async () => {
    await plant('app:{t}:t');
    expect(await client.store.keepTag('t', LONG)).toMatchObject({ invalidatedAt: -Infinity });
    await client.store.clear();
    expect(await expiries()).toEqual({});
  });
});

describe('clear', () => {
  it.each([
    ['a*', {}, ['ab', 'a']],
    ['[ab]?\\', {}, ['ax', 'ax\\']],
    ['cache', {}, ['cache2', 'cache:sub', 'my:cache']],
    ['cache', { keyPrefix: 'p*:' }, ['cache', 'px:cache']],
    ['cache', { db: 1 }, ['cache']],
  ])('in the namespace %j with %j takes all of its keys, and none of %j', async (namespace, options, neighbours) => {
    await redis.set(`${namespace}:plain`, 'not ours');
    for (const neighbour of neighbours) await (await connect(neighbour)).load();
    const before = await expiries();

    const own = await connect(namespace, options);
    await Promise.all([own.load(), own.lease(V1), own.store.keepTag('t', LONG), own.store.invalidateTag('u')]);
    await own.store.clear();
    expect(await expiries()).toEqual(before);
    expect([await own.text(), await own.store.readTag('t')]).toEqual([undefined, undefined]);
  });

  it('goes through more keys than one scan gives', async () => {
    await redis.mset(Array.from({ length: 2500 }, (_, index) => [`app:{${index}}:${'elft'[index % 4]}`, 'x']).flat());
    await client.store.clear();
    expect(await redis.keys('*')).toEqual(['app:run']);
  });
});
