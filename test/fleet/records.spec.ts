import { useFleet } from '../support/fleet.js';
import { onRedis } from '../support/fleet-store.js';
import { Origin } from '../support/origin.js';

const fleet = useFleet(2);
const ownKeys = () => fleet.redis.keys(`${fleet.namespace}:{*`);

it("G8: no key can touch another's records, or a tag's", async () => {
  const [a, b] = await fleet.boot({ local: false });
  const suffixes = [':lock', ':l', ':e', ':f', '}:l', '}:e', '}:e:1', '}:t', ' ', '\n', '\r\n', '\0', '*', '%7D', '}'];
  const keys = [...suffixes, '🔥', '\ud800', '\udc00', '\ufffd'].map((suffix) => `user:1${suffix}`);
  const origin = new Origin('plain').hold();
  const plain = a.cache.getOrSet('user:1', origin, { tags: ['user:1'] });
  await origin.started();

  for (const key of keys) await b.cache.delete(key);
  for (const [i, key] of keys.entries()) await b.cache.getOrSet(key, new Origin(i), { wait: 0 });
  origin.release();
  await plain;

  expect(await b.cache.get('user:1')).toBe('plain');
  await b.cache.delete('user:1');
  await b.cache.invalidateTags(keys);
  expect(await Promise.all(keys.map((key) => a.cache.get(key)))).toEqual([...keys.keys()]);
});

it('G8: no choice of scope, key and version gives the entry of another', async () => {
  const [a, b] = await fleet.boot({ local: false });
  const addresses = [
    ['a:b', {}],
    ['b', { scope: 'a' }],
    ['b:c', { scope: 'a' }],
    ['c', { scope: 'a:b' }],
    ['a', { version: 'b' }],
    ['a}:e:b', {}],
  ] as const;

  for (const [i, [key, options]] of addresses.entries()) await a.cache.set(key, i, options);

  expect(await Promise.all(addresses.map((address) => b.cache.get(...address)))).toEqual([...addresses.keys()]);
});

onRedis.describe('clear', () => {
  it.each([
    ['a keyPrefix', { keyPrefix: 'app:', namespace: 'cache' }, { namespace: 'cache' }],
    ['a keyPrefix that is a pattern', { keyPrefix: '[a]?', namespace: 'n' }, { keyPrefix: 'ab', namespace: 'n' }],
    ["the namespace 'a*'", { namespace: 'a*' }, { namespace: 'ab' }],
    ["a neighbour 'cache2'", { namespace: 'cache' }, { namespace: 'cache2' }],
    ["a neighbour 'cache:2'", { namespace: 'cache' }, { namespace: 'cache:2' }],
  ])('G8: with %s removes every key of ours, and no other', async (_, ...apps) => {
    const { host, port } = fleet.server;
    const [ours, neighbour] = fleet.replicas;
    await fleet.each((replica) => {
      const { keyPrefix, namespace } = apps[replica.index] as { keyPrefix?: string; namespace: string };
      return replica.boot({ redis: { host, port, keyPrefix }, namespace, local: false });
    });
    const fill = ({ cache }: any) =>
      cache.getOrSetMany([...Array(1500).keys()], (ids) => new Map(ids.map((id) => [id, 'v1'])), {
        key: (id) => `k${id}`,
        tags: ['t'],
      });
    await fleet.redis.flushall();
    await fleet.redis.set('session:1', 'not ours');
    await fill(neighbour);
    const others = (await fleet.redis.keys('*')).sort();
    await fill(ours);
    await ours.cache.set('versioned', 'v1', { version: '2', scope: 'acme' });

    expect(await ours.cache.clear()).toBe('done');

    expect((await fleet.redis.keys('*')).sort()).toEqual(others);
    expect(await neighbour.cache.get('k0')).toBe('v1');
  });
});

onRedis.it.each([
  ['foreign text', (record: string) => fleet.redis.set(record, 'written by another program')],
  ['foreign JSON', (record: string) => fleet.redis.set(record, '{"value":"foreign","expires":null}')],
  ['a list', (record: string) => fleet.redis.multi().del(record).rpush(record, 'item').exec()],
])('G6: an entry that holds %s is a miss, and the next commit mends it', async (_, damage) => {
  const [a, b] = await fleet.boot({ local: false });
  await a.cache.set('k', 'v1');
  const [entry] = await fleet.redis.keys(`${fleet.namespace}:*:e`);
  await damage(entry!);
  const origin = new Origin('v2', 20);

  expect(await a.cache.get('k')).toBeUndefined();
  expect(await fleet.each(({ cache }) => cache.getOrSet('k', origin))).toEqual(['v2', 'v2']);

  expect(origin.loads).toHaveLength(1);
  expect(await b.cache.get('k')).toBe('v2');
  expect(await a.events('outage')).toEqual([]);
});

onRedis.it.each([
  [{ ttl: 1001, jitter: 0.3 }, 1001],
  [{ ttl: '90d', timeout: '24d' }, 90 * 86_400_000],
])('the policy %j reaches Redis in whole milliseconds, and overflows no timer', async (policy, longest) => {
  const [a, b] = await fleet.boot();
  const origin = new Origin('v1', 20);

  expect(await fleet.each(({ cache }) => cache.getOrSet('k', origin, policy))).toEqual(['v1', 'v1']);

  const [entry] = await fleet.redis.keys(`${fleet.namespace}:*:e`);
  expect(await fleet.redis.pttl(entry!)).toBeLessThanOrEqual(longest);
  expect(origin.loads).toHaveLength(1);
  expect([...(await a.events('outage')), ...(await b.events('outage'))]).toEqual([]);
});

onRedis.it('G7: whatever a killed process leaves in Redis has an expiry', async () => {
  const [a] = await fleet.boot();
  const origin = new Origin('v1').hold();
  await a.cache.set('set', 1, { tags: ['t1'], version: '2' });
  await a.cache.add('added', 1, { staleWhileRevalidate: '1m' });
  await a.cache.markStale('added');
  await a.cache.delete('deleted');
  await a.cache.invalidateTags(['t2']);
  await expect(a.cache.getOrSet('failed', new Origin(new Error('down')), { tags: ['t3'] })).rejects.toThrow('down');
  void a.cache.getOrSet('loading', origin, { tags: ['t4'] });
  await origin.started();

  await a.kill();

  const keys = await ownKeys();
  const lives = await Promise.all(keys.map((key) => fleet.redis.pttl(key)));
  expect(keys.length).toBeGreaterThan(5);
  expect(keys.filter((_, i) => lives[i] === -1)).toEqual([]);
});
