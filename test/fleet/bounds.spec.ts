import { useFleet } from '../support/fleet.js';
import { onRedis } from '../support/fleet-store.js';

const fleet = useFleet(1);
const MIB = 2 ** 20;
const KEYS = Number(process.env.BOUNDS_KEYS ?? 200_000);
const options = { redisTimeout: '30s', lock: { lease: '1m' } };

/** Loads `count` new ids, each under a key and a tag of its own. Resolves to the bytes that the replica then uses. */
const fill = (amounts: { count: number; batch: number; valueBytes: number }): Promise<number> =>
  fleet.replicas[0].run(async ({ cache, events, state }, { count, batch, valueBytes }) => {
    const policy = { key: (id) => `k${id}`, tags: (id) => [`t${id}`], ttl: '1h' };
    const load = (ids) => new Map(ids.map((id) => [id, Buffer.alloc(valueBytes, `${id} `).toString()]));
    const end = (state.nextId ??= 0) + count;
    const lane = async () => {
      while (state.nextId < end) {
        const ids = Array.from({ length: batch }, () => state.nextId++);
        await cache.getOrSetMany(ids, load, policy);
        events.length = 0;
      }
    };
    // Two batches at a time keep both this process and Redis busy.
    await Promise.all([lane(), lane()]);
    await cache.idle();
    globalThis.gc!();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  }, amounts);

it('G7: the local tier keeps to maxBytes', async () => {
  await fleet.boot({ ...options, local: { maxBytes: 4 * MIB } });

  const before = await fill({ count: 1, batch: 1, valueBytes: 1 });
  const after = await fill({ count: 600, batch: 20, valueBytes: 100_000 });

  // 60 MB have passed through. A copy is held both as text and as a value.
  expect(after - before).toBeLessThan(16 * MIB);
});

onRedis.it(
  `G7: ${KEYS} keys and tags leave memory flat, and everything in Redis with an expiry`,
  async () => {
    await fleet.redis.flushall();
    await fleet.boot(options);

    const full = await fill({ count: 50_000, batch: 500, valueBytes: 10 });
    const later = await fill({ count: KEYS - 50_000, batch: 500, valueBytes: 10 });

    // Under 56 bytes a key, or 9 for a million: less than any record of it would take.
    expect(later - full).toBeLessThan(8 * MIB);
    // An entry and a tag for each key, and the record of the server's run.
    const records = 2 * KEYS + 1;
    expect(await fleet.redis.info('keyspace')).toContain(`db0:keys=${records},expires=${records},`);
  },
  600_000,
);
