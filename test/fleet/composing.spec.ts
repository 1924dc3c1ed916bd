import { catchUp, tally } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';

const MAX_LAG = 300;
const noRow = () => Object.assign(new Error('no row'), { status: 404 });

const product = (replica: Replica, origin: Origin) => replica.cache.getOrSet('product', origin, { tags: ['product'] });
const page = (replica: Replica, origin: Origin, policy = {}) =>
  replica.run(
    ({ cache }, load, policy) =>
      cache.getOrSet('page', () => cache.getOrSet('product', load, { tags: ['product'] }), policy),
    origin,
    policy,
  );

describe('on four processes', () => {
  const fleet = useFleet();

  it.each(['a miss', 'a hit', "another process's load"])(
    'G4: a page ends with the tag of a product that was %s',
    async (how) => {
      const [a, b, c] = await fleet.boot();
      const origin = new Origin('v1');
      if (how === 'a hit') await product(a, origin);
      if (how === "another process's load") await (void product(b, origin.hold()), origin.started());
      const first = page(a, origin);
      await catchUp(a);
      origin.release();
      expect([await first, await page(c, origin), origin.loads.length]).toEqual(['v1', 'v1', 1]);

      origin.value = 'v2';
      await b.cache.invalidateTags(['product']);
      await catchUp(a, c);

      expect([await page(a, origin), await page(c, origin), origin.loads.length]).toEqual(['v2', 'v2', 2]);
    },
  );

  it('G4: a page built from a lagging copy reaches no other process, and is old for no longer than maxLag', async () => {
    const [deaf, other] = fleet.replicas;
    const proxy = await fleet.proxy();
    await other.boot();
    await deaf.boot({ redis: proxy.url, redisTimeout: '1h', local: { maxLag: 10 * MAX_LAG } });
    const origin = new Origin('v1');
    // A page reads a copy only if an earlier one has taken the version of its key.
    await page(deaf, origin);
    await deaf.cache.delete('page');
    proxy.drop('subscribers');
    origin.value = 'v2';
    await other.cache.invalidateTags(['product']);

    expect([await page(deaf, origin, { ttl: '1h' }), await other.cache.getEntry('page')]).toEqual(['v1', undefined]);
    await until(async () => (await page(deaf, origin, { ttl: '1h' })) === 'v2');
  });

  it('G1: notFoundTtl makes one load for 1,000 calls, until the row is inserted and its key deleted', async () => {
    const [a, b] = await fleet.boot({ defaults: { notFoundTtl: '1h' } });
    const origin = new Origin(noRow(), 50);

    expect(tally([...(await fleet.burst(125, 'k', origin)), ...(await fleet.burst(125, 'k', origin))])).toEqual({
      'no row': 1000,
    });
    await expect(b.cache.getOrSet('k', origin)).rejects.toMatchObject({ name: 'HttpException', status: 404 });
    expect(origin.loads).toHaveLength(1);

    origin.value = 'row';
    await a.cache.delete('k');
    await catchUp(...fleet.replicas);
    expect(tally(await fleet.burst(1, 'k', origin))).toEqual({ row: 4 });
  });
});
