import { catchUp } from '../support/calls.js';
import type { FaultProxy } from '../support/fault-proxy.js';
import { useFleet } from '../support/fleet.js';
import { onRedis } from '../support/fleet-store.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';

const fleet = useFleet();
const policy = { key: (id) => `item:${id}`, tags: (id) => [`tag:${id}`] };

const range = (length: number) => Array.from({ length }, (_, id) => id);
const rows = (label: string, ids: number[]) => ids.map((id) => [id, `${label}/${id}`] as const);
const table = (label = 'v1') => new Origin(({ ids }) => new Map(rows(label, ids!)));
const loadedIds = ({ loads }: Origin) => loads.flatMap(({ ids }) => ids!).sort((a, b) => a - b);

const getMany = async ({ cache }: Replica, ids: number[], origin: Origin, more = {}) => [
  ...(await cache.getOrSetMany(ids, origin, { ...policy, ...more })),
];

it("G1: the batches [1, 2] and [2, 1] don't deadlock when each process wins one id", async () => {
  const [a, b] = await fleet.boot({ lock: { lease: '10m' } });
  const origin = table().hold();
  const calls = [getMany(a, [1], origin), getMany(b, [2], origin)];
  await origin.started(2);

  calls.push(getMany(a, [1, 2], origin), getMany(b, [2, 1], origin));
  await catchUp(a, b);
  origin.release();

  expect((await Promise.all(calls)).slice(2)).toEqual([rows('v1', [1, 2]), rows('v1', [2, 1])]);
  expect(loadedIds(origin)).toEqual([1, 2]);
});

it.each([2, 500])('G1: batches of %i ids in opposite orders at once load each id once', async (size) => {
  await fleet.boot({ lock: { lease: '10m' } });

  for (let round = 0; round < 10; round++) {
    const origin = table();
    const ids = range(size).map((id) => id + round * size);
    const orders = [ids, ids.toReversed(), ids, ids.toReversed()];

    const results = await fleet.each((replica) => getMany(replica, orders[replica.index]!, origin));

    expect(results).toEqual(orders.map((order) => rows('v1', order)));
    expect(loadedIds(origin)).toEqual(ids);
  }
});

it('G1: a batch loads and frees the ids that it won while it waits for a getOrSet of another', async () => {
  const [a, b, c] = await fleet.boot();
  const single = new Origin('single').hold();
  void a.cache.getOrSet('item:1', single, { tags: policy.tags(1) });
  await single.started();
  const origin = table();

  const call = getMany(b, [0, 1, 2], origin);
  await origin.started();
  expect(await getMany(c, [2, 0], origin)).toEqual(rows('v1', [2, 0]));
  single.release();

  expect((await call).map(([, value]) => value)).toEqual(['v1/0', 'single', 'v1/2']);
  expect(origin.loads.map(({ ids }) => ids)).toEqual([[0, 2]]);
});

it('G4: an invalidation overtakes its own id in a batch, and no other', async () => {
  const [a, b, c] = await fleet.boot();
  const origin = table().hold();
  const call = getMany(a, [0, 1, 2], origin);
  await origin.started();

  await b.cache.delete('item:0');
  await b.cache.invalidateTags(['tag:2']);
  origin.value = table('v2').value;
  origin.release();
  await call;

  expect((await getMany(c, [0, 1, 2], origin)).map(([, value]) => value)).toEqual(['v2/0', 'v1/1', 'v2/2']);
});

it('G2: the stale ids of a batch are served at once and refreshed in one load', async () => {
  const [a, b] = await fleet.boot({ defaults: { staleWhileRevalidate: '1m' } });
  await getMany(a, range(5), table());
  for (const id of [1, 3]) await a.cache.markStale(`item:${id}`);
  const origin = table('v2').hold();

  expect(await getMany(b, range(5), origin)).toEqual(rows('v1', range(5)));

  origin.release();
  await b.cache.idle();
  expect(origin.loads.map(({ ids }) => ids)).toEqual([[1, 3]]);
});

onRedis.describe('round trips', () => {
  /** Lets replies through only once the replica and Redis have both, several times over, had nothing to add. */
  async function countRoundTrips(replica: Replica, proxy: FaultProxy, call: () => Promise<unknown>) {
    let isDone = false;
    let trips = 0;
    proxy.hold('replies', 'commands');
    const done = call().finally(() => (isDone = true));
    for (; ; trips++) {
      await until(() => isDone || proxy.held());
      if (isDone) break;
      for (let calm = 0, size = 0; calm < 10; size = proxy.held().length) {
        await replica.cache.health();
        await fleet.redis.ping();
        calm = proxy.held().length === size ? calm + 1 : 0;
      }
      proxy.release();
    }
    proxy.heal();
    await done;
    return trips;
  }

  it("don't grow with the ids, for misses or for hits, and 10,000 ids are one loader call", async () => {
    const [a] = fleet.replicas;
    const proxy = await fleet.proxy();
    await a.boot({ redis: proxy.url, redisTimeout: '1m', lock: { lease: '10m' }, local: false });
    await catchUp(a);
    const origin = table();
    const count = (ids: number[]) => countRoundTrips(a, proxy, () => getMany(a, ids, origin));

    const few = { misses: await count([-1, -2]), hits: await count([-1, -2]) };
    const many = { misses: await count(range(10_000)), hits: await count(range(10_000)) };

    expect(origin.loads.map(({ ids }) => ids!.length)).toEqual([2, 10_000]);
    // A heartbeat can add a trip of its own.
    expect(many.misses).toBeLessThanOrEqual(few.misses + 2);
    expect(many.hits).toBeLessThanOrEqual(few.hits + 2);
  });
});
