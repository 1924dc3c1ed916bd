import { setTimeout as sleep } from 'node:timers/promises';
import { catchUp } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';

const fleet = useFleet(2);
const CUT_MS = 250;
// No lock or timer ends by itself within a test.
const patient = { lock: { lease: '10m' }, defaults: { timeout: '10m', staleWhileRevalidate: '10m' } };

it('G7: closing with a load running and a refresh queued answers the caller, frees the locks and exits', async () => {
  const [a] = await fleet.boot({ ...patient, refresh: { concurrency: 1 } });
  const origin = new Origin('v2').hold();
  for (const key of ['refreshing', 'queued']) {
    await a.cache.set(key, 'v1');
    await a.cache.markStale(key);
    await a.cache.getOrSet(key, origin);
  }
  const call = a.cache.getOrSet('missing', origin);
  await origin.started(2);
  expect(await fleet.locks()).toHaveLength(2);

  const closing = a.close();
  await a.cache.health();
  origin.release();
  await closing;

  expect(await call).toBe('v2');
  expect(await fleet.locks()).toEqual([]);
  expect(await a.letExit()).toBe(0);
});

it('G7: a load that never ends holds up neither the shutdown nor the rest of the fleet', async () => {
  const [a, b] = await fleet.boot({ lock: patient.lock });
  const stuck = new Origin('never').hold();
  void a.cache.getOrSet('k', stuck, { timeout: '2s' });
  await stuck.started();
  const waiter = b.cache.getOrSet('k', () => 'v1');
  await catchUp(b);

  await a.close();

  expect(await waiter).toBe('v1');
  expect(await fleet.locks()).toEqual([]);
  expect(await a.letExit()).toBe(0);
});

it("G7: closing while waiting for another process's load answers the caller, and exits", async () => {
  const [holder, waiter] = await fleet.boot(patient);
  const origin = new Origin('v1').hold();
  void holder.cache.getOrSet('k', origin);
  await origin.started();
  const call = waiter.cache.getOrSet('k', origin);
  await catchUp(waiter);

  const closing = waiter.close();
  await waiter.cache.health();
  origin.release();
  await closing;

  expect(await call).toBe('v1');
  expect(await waiter.letExit()).toBe(0);
});

it('G7: after closing, no connection is left, and calls go straight through', async () => {
  const [a] = fleet.replicas;
  const proxy = await fleet.proxy();
  await a.boot({ redis: proxy.url });
  await a.cache.getOrSet('k', () => 'v1');

  await a.close();

  expect([await a.cache.getOrSet('k', () => 'v2'), await a.cache.getOrSet('k', () => 'v3')]).toEqual(['v2', 'v3']);
  await until(() => proxy.count() === 0);
  expect(await a.letExit()).toBe(0);
});

it('G7: an app that closes as soon as it has booted exits', async () => {
  const [a] = fleet.replicas;

  await a.run(({ boot, close }, options) => boot(options).then(close), a.defaults);

  expect(await a.letExit()).toBe(0);
});

describe('G4: invalidations that were queued in a brief cut hold, if their process', () => {
  async function queueInCut() {
    const proxy = await fleet.proxy();
    const [a, b] = fleet.replicas;
    await Promise.all([a.boot({ redis: proxy.url }), b.boot({ local: false })]);
    await Promise.all([b.cache.set('by key', 'old'), b.cache.set('by tag', 'old', { tags: ['tag'] })]);
    proxy.refuse();
    expect([await a.cache.delete('by key'), await a.cache.invalidateTags(['tag'])]).toEqual(['queued', 'queued']);
    return { proxy, a, left: async () => [await b.cache.get('by key'), await b.cache.get('by tag')] };
  }

  it.each([
    ['closes', (replica: Replica) => replica.close()],
    ['ends without closing', (replica: Replica) => replica.letExit()],
  ])('%s during it', async (_name, end) => {
    const { proxy, a, left } = await queueInCut();

    const ending = end(a);
    await sleep(CUT_MS);
    proxy.heal();
    await ending;

    expect(await left()).toEqual([undefined, undefined]);
  });
});
