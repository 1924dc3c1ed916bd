import { useFleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import { Origin } from '../../support/origin.js';
import { noticeOutage } from './set-up.js';
import { Traffic } from './traffic.js';

const fleet = useFleet(4);
const POLICY = { ttl: '10m', beta: 0, staleIfError: '10m' };

/** Leaves every process with a value past its freshness, and within `staleIfError`. */
async function bootWithStaleValue(options = {}) {
  const replicas = await fleet.boot(options);
  await fleet.burst(1, 'key', () => 'old', POLICY);
  await fleet.each(({ cache }) => cache.markStale('key'));
  return replicas;
}

const valuesOf = (outcomes: { value?: unknown; error?: { message: string } }[]) => [
  ...new Set(outcomes.map(({ value, error }) => error?.message ?? value)),
];

describe('staleIfError', () => {
  it('hides an origin that is down, with a few loads for the fleet, until it is back', async () => {
    await fleet.boot();
    const origin = new Origin('hot', 20);
    const traffic = await Traffic.start(fleet, {
      origin,
      keys: ['key'],
      policy: { ttl: '300ms', staleIfError: '10m' },
    });

    origin.value = new Error('down');
    const loadsBefore = origin.loads.length;
    await traffic.answers(300);

    expect((await traffic.stop()).errors).toEqual([]);
    // For 1,200 calls.
    expect(origin.loads.length - loadsBefore).toBeLessThan(40);
    origin.value = 'new';
    await until(async () => String(valuesOf(await fleet.burst(1, 'key', origin, POLICY))) === 'new');
  });

  it('serves at once after one failure, and retries in the background', async () => {
    const [a] = await bootWithStaleValue();
    expect(await a.cache.getOrSet('key', new Origin(new Error('down')), POLICY)).toBe('old');
    const origin = new Origin('new').hold();

    while (origin.loads.length === 0) expect(await a.cache.getOrSet('key', origin, POLICY)).toBe('old');
    origin.release();
    await a.cache.idle();

    expect(valuesOf(await fleet.burst(1, 'key', origin, { ...POLICY, local: false }))).toEqual(['new']);
  });

  it('covers a load that times out', async () => {
    await bootWithStaleValue();

    const outcomes = await fleet.burst(10, 'key', () => new Promise(() => {}), { ...POLICY, timeout: '200ms' });

    expect(valuesOf(outcomes)).toEqual(['old']);
  });

  it('G4: never serves a value that was deleted while the failing load ran', async () => {
    const [a, b] = await bootWithStaleValue({ local: false });
    const origin = new Origin(new Error('down')).hold();
    const early = a.burst(1, 'key', origin, POLICY);
    await origin.started();
    await b.cache.delete('key');

    const late = a.burst(1, 'key', origin, POLICY);
    await a.cache.get('a round trip behind the late call');
    origin.release();

    await early;
    expect(valuesOf(await late)).toEqual(['down']);
  });

  it('lets a 404 through, which drops the entry for the fleet', async () => {
    const [a] = await bootWithStaleValue({ local: false });
    const notFound = Object.assign(new Error('not found'), { status: 404 });

    await expect(a.cache.getOrSet('key', new Origin(notFound), POLICY)).rejects.toThrow('not found');

    expect(valuesOf(await fleet.burst(1, 'key', new Origin(new Error('down')), POLICY))).toEqual(['down']);
  });

  it("G6: with Redis down as well, serves this process's last copy", async () => {
    const proxy = await fleet.proxy();
    const [a] = await fleet.boot({ redis: proxy.url, local: { maxLag: '100ms' } });
    await a.cache.getOrSet('key', () => 'old', { ...POLICY, ttl: '100ms' });
    proxy.drop();
    await noticeOutage(a);

    expect(await a.cache.getOrSet('key', new Origin(new Error('down')), POLICY)).toBe('old');
  });
});

it('softTimeout serves the old value to the holder and the waiters, and the one load is stored behind them', async () => {
  await bootWithStaleValue();
  const origin = new Origin('new').hold();
  const policy = { ...POLICY, softTimeout: '100ms' };

  expect(valuesOf(await fleet.burst(10, 'key', origin, policy))).toEqual(['old']);
  origin.release();
  await fleet.each(({ cache }) => cache.idle());

  expect(valuesOf(await fleet.burst(10, 'key', origin, { ...POLICY, local: false }))).toEqual(['new']);
  expect(origin.loads).toHaveLength(1);
});

it('errorTtl spares the origin all but one load a process', async () => {
  await fleet.boot();
  const origin = new Origin(new Error('down'));

  for (let round = 0; round < 5; round++) {
    expect(valuesOf(await fleet.burst(10, 'key', origin, { errorTtl: '10m' }))).toEqual(['down']);
  }

  expect(origin.loads.map(({ replica }) => replica).sort()).toEqual([0, 1, 2, 3]);
});

it('maxConcurrentLoads queues cold keys without their locks, so another process can load them', async () => {
  const [a, b] = await fleet.boot();
  const origin = new Origin('from a').hold();
  const keys = Array.from({ length: 100 }, (_, id) => `id:${id}`);
  const calls = Promise.all(keys.map((key) => a.cache.getOrSet(key, origin, { maxConcurrentLoads: 5 })));
  await origin.started(5);

  const tries = await Promise.all(keys.map((key) => b.burst(1, key, () => 'from b', { wait: '1s' })));
  origin.release();

  expect(tries.flat().filter(({ error }) => error)).toHaveLength(5);
  expect((await calls).filter((value) => value === 'from a')).toHaveLength(5);
  expect(origin.loads).toHaveLength(5);
});
