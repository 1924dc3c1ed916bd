import { setTimeout as sleep } from 'node:timers/promises';
import { catchUp, tally, traffic } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';

const fleet = useFleet();
const lenient = { ttl: '1m', staleWhileRevalidate: '1m' };

/** Leaves each key with a stale 'v1'. */
async function bootWithStale(keys: string[], options = {}) {
  const replicas = await fleet.boot(options);
  for (const key of keys) {
    await replicas[0].cache.set(key, 'v1', lenient);
    await replicas[0].cache.markStale(key);
  }
  await catchUp(...replicas);
  return replicas;
}

const idle = () => fleet.each(({ cache }) => cache.idle());

it.each([true, false])(
  'G2: steady traffic on a hot key never waits after the first load (local: %p)',
  async (local) => {
    await fleet.boot({ defaults: { ttl: '1s', local } });
    const origin: Origin = new Origin(() => origin.loads.length - 1, 100);
    await fleet.burst(1, 'k', origin);
    const countMisses = async () => (await fleet.each((replica) => replica.events('miss'))).flat().length;
    const coldMisses = await countMisses();

    const calls = (await fleet.each((replica) => traffic(replica, 4000, 'k', origin))).flat();
    await idle();

    expect(await countMisses()).toBe(coldMisses);
    expect(origin.overlapping()).toEqual([]);
    const ages = calls.map(
      ({ startedAt, value }) => startedAt - performance.timeOrigin - origin.loads[value]!.endedAt!,
    );
    expect(Math.max(...ages)).toBeLessThan(1000);
    // One load per renewal: none begins in the first half of the shortest life that jitter allows.
    const pauses = origin.loads.slice(1).map(({ startedAt }, i) => startedAt - origin.loads[i]!.endedAt!);
    expect(pauses.length).toBeGreaterThanOrEqual(4);
    expect(Math.min(...pauses)).toBeGreaterThan(400);
  },
);

it('G2: XFetch in another process works from the duration of the load, neither 0 nor a whole second', async () => {
  const [writer, reader] = await fleet.boot({ defaults: { ttl: '6s', jitter: 0 } });
  const policies = { eager: { beta: 1000 }, calm: { beta: 0.25 } };
  const origin = new Origin('v1', 40);
  for (const [key, policy] of Object.entries(policies)) await writer.cache.getOrSet(key, origin, policy);
  await sleep(3100);

  // With under 3 s left, a delta of 1 s would fire in 100,000 calm reads, and a delta of 0 in no eager one.
  await reader.burst(100, 'eager', origin, policies.eager);
  await reader.cache.getOrSet('calm', origin, policies.calm);
  await reader.burst(100_000, 'calm', origin, policies.calm);
  await idle();

  expect(await reader.events('refresh')).toMatchObject([{ key: 'eager', cause: 'xfetch' }]);
});

it('G2: 1,000 stale reads over four processes return at once, and cause one refresh', async () => {
  await bootWithStale(['k']);
  const origin = new Origin('v2').hold();

  expect(tally(await fleet.burst(250, 'k', origin, lenient))).toEqual({ v1: 1000 });

  await origin.started();
  await catchUp(...fleet.replicas);
  origin.release();
  await idle();
  await catchUp(...fleet.replicas);
  expect(tally(await fleet.burst(1, 'k', origin, lenient))).toEqual({ v2: 4 });
  expect(origin.loads).toHaveLength(1);
});

it('G1: a refresh that leaves its queue after another process has renewed the key adopts that entry', async () => {
  const [slow, quick] = await bootWithStale(['blocker', 'k'], { refresh: { concurrency: 1 } });
  const blocker = new Origin('v2').hold();
  const origin = new Origin('v2');
  await slow.cache.getOrSet('blocker', blocker, lenient);
  await blocker.started();
  await slow.cache.getOrSet('k', origin, lenient);

  await quick.cache.getOrSet('k', origin, lenient);
  await quick.cache.idle();
  blocker.release();
  await slow.cache.idle();

  expect(origin.loads).toMatchObject([{ replica: quick.index }]);
  expect(await slow.cache.get('k')).toBe('v2');
});

it('G2, G7: after a refresh rejects the old value is still served, and later reads try again, backing off', async () => {
  const [a] = await bootWithStale(['k']);
  const origin = new Origin(new Error('origin down'));

  const calls = await traffic(a, 1000, 'k', origin, lenient);

  expect(tally(calls)).toEqual({ v1: calls.length });
  expect(origin.loads.length).toBeGreaterThan(0);
  expect(origin.loads.length).toBeLessThan(10);
  origin.value = 'v2';
  await until(async () => (await a.cache.getOrSet('k', origin, lenient)) === 'v2');
});

it('G8: refreshes queued from two async contexts each run in their own', async () => {
  const [a] = await bootWithStale(['k1', 'k2'], { refresh: { concurrency: 1 } });
  const origin = new Origin(({ context }) => `for ${context}`);

  await a.run(
    ({ cache, storage }, load, policy) =>
      Promise.all([1, 2].map((n) => storage.run(`user ${n}`, () => cache.getOrSet(`k${n}`, load, policy)))),
    origin,
    lenient,
  );
  await a.cache.idle();

  expect([await a.cache.get('k1'), await a.cache.get('k2')]).toEqual(['for user 1', 'for user 2']);
});

it('G1: a load of 2 s with a ttl of 1 s is fresh when it ends, and for no longer than the ttl', async () => {
  await fleet.boot({ defaults: { ttl: '1s', beta: 0 } });
  const origin = new Origin('v1', 2000);

  expect(tally(await fleet.burst(10, 'k', origin))).toEqual({ v1: 40 });
  expect(tally(await fleet.burst(10, 'k', origin))).toEqual({ v1: 40 });
  expect(origin.loads).toHaveLength(1);

  await sleep(1050);
  expect(tally(await fleet.burst(10, 'k', new Origin('v2')))).toEqual({ v2: 40 });
});

describe('refresh()', () => {
  it('G1, G2: on every replica at once adopts the one running load, while readers keep the old value', async () => {
    const [a, ...others] = await fleet.boot();
    await a.cache.set('k', 'v1');
    const origin = new Origin('v2').hold();
    const first = a.cache.refresh('k', origin);
    await origin.started();

    const later = fleet.each(({ cache }) => cache.refresh('k', origin));
    await catchUp(a, ...others);
    expect(tally(await fleet.burst(1, 'k', origin))).toEqual({ v1: 4 });
    origin.release();

    expect([await first, ...(await later)]).toEqual(Array(5).fill('v2'));
    expect(origin.loads).toHaveLength(1);
  });

  it("G1: adopts another process's load of a missing key", async () => {
    const [a, b] = await fleet.boot();
    const origin = new Origin('v1').hold();
    void a.cache.getOrSet('k', origin);
    await origin.started();

    const call = b.cache.refresh('k', origin);
    await catchUp(b);
    origin.release();

    expect(await call).toBe('v1');
    expect(origin.loads).toHaveLength(1);
  });
});
