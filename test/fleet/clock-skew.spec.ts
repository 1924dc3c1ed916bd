import { setTimeout as sleep } from 'node:timers/promises';
import { catchUp, tally } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { Origin } from '../support/origin.js';

const fleet = useFleet(2);
const HOUR = 3_600_000;

describe.each([
  ['ahead of', HOUR],
  ['behind', -HOUR],
])('G9: a process an hour %s Redis, beside one that is an hour off the other way,', (_, offset) => {
  beforeEach(() =>
    fleet.each((replica) => replica.run(({ skewClock }, ms) => skewClock(ms), replica.index ? -offset : offset)),
  );

  it('writes an entry that is fresh for both, then stale for both, then gone', async () => {
    const [writer] = await fleet.boot({ defaults: { ttl: 1500, staleWhileRevalidate: 1500, beta: 0, jitter: 0 } });
    const down = new Origin(new Error('origin down'));
    await writer.cache.getOrSet('k', () => 'v1');
    const [stale, gone] = [sleep(1550), sleep(3050)];

    expect(await fleet.each(({ cache }) => cache.get('k'))).toEqual(['v1', 'v1']);

    await stale;
    expect(await fleet.each(({ cache }) => cache.get('k'))).toEqual([undefined, undefined]);
    expect(tally(await fleet.burst(1, 'k', down))).toEqual({ v1: 2 });

    await gone;
    expect(tally(await fleet.burst(1, 'k', down))).toEqual({ 'origin down': 2 });
  });

  it('holds a lock that the other waits for, and its entry is not refreshed early', async () => {
    const [holder, waiter] = await fleet.boot({ defaults: { ttl: '10m', refreshAhead: 0.4 } });
    const origin = new Origin('v1').hold();
    void holder.cache.getOrSet('k', origin);
    await origin.started();

    const call = waiter.cache.getOrSet('k', origin);
    await catchUp(waiter);
    origin.release();

    expect(await call).toBe('v1');
    await fleet.burst(100, 'k', origin);
    await fleet.each(({ cache }) => cache.idle());
    expect(origin.loads).toHaveLength(1);
  });

  it("is overtaken by the other's invalidation of a result tag during its load, and not by one before", async () => {
    const [loader, writer] = await fleet.boot({ local: false, defaults: { resultTags: () => ['t'] } });
    const origin = new Origin('v1').hold();
    const call = loader.cache.getOrSet('during', origin);
    await origin.started();
    await writer.cache.invalidateTags(['t']);
    origin.value = 'v2';
    origin.release();
    await call;
    expect(await writer.cache.get('during')).not.toBe('v1');

    // Times within a round trip of each other can't be put in order, and count as overtaken.
    await sleep(500);
    await loader.cache.getOrSet('after', origin);
    expect(await writer.cache.get('after')).toBe('v2');
  });
});
