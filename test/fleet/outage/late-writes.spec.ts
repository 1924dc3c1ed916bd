import { setTimeout as sleep } from 'node:timers/promises';
import { useFleet } from '../../support/fleet.js';
import { FLEET_STORE, onRedis } from '../../support/fleet-store.js';
import { until } from '../../support/gate.js';
import { Origin } from '../../support/origin.js';
import { startOneNodeCluster } from '../../support/topologies.js';
import { ownTopology, REMOTE } from './set-up.js';

describe('a write that is held up for longer than redisTimeout, on a connection that stays open', () => {
  const fleet = useFleet(2);

  it.each([
    ['set', 'done'],
    ['add', 'CACHE_UNAVAILABLE'],
  ])('G4: %s undoes no delete that was done meanwhile, and gives %s', async (method, outcome) => {
    const proxy = await fleet.proxy();
    const [a, b] = fleet.replicas;
    await Promise.all([a.boot({ redis: proxy.url }), b.boot()]);
    const holding = proxy.holdCommand('delayed');
    const call = a.cache[method]('key', 'delayed', REMOTE).catch(({ code }: any) => code);
    await holding;
    // A frozen process does not give its connection up.
    a.freeze();
    expect(await b.cache.delete('key')).toBe('done');
    // A store's deadline is twice `redisTimeout`, for a write takes it more than one round trip.
    await sleep(FLEET_STORE === 'redis' ? 600 : 1100);
    proxy.heal();
    a.thaw();

    expect([await call, await b.cache.get('key', { local: false })]).toEqual([outcome, undefined]);
  });

  onRedis.it('G4: gets no more time when Redis has it sent again', async () => {
    const { address, servers } = await ownTopology(fleet, startOneNodeCluster());
    const proxy = await fleet.proxy(servers[0]!.port);
    const [a, b] = fleet.replicas;
    await Promise.all([a.boot({ redis: proxy.url }), b.boot({ redis: address })]);
    const holding = proxy.holdCommand('delayed');
    // Their batch is refused, for they are in two slots.
    const calls = a.run(({ cache }) => Promise.all([cache.set('key', 'delayed'), cache.set('other', 'delayed')]));
    await holding;
    a.freeze();
    expect(await b.cache.delete('key')).toBe('done');
    await sleep(600);
    proxy.heal();
    a.thaw();

    expect([await calls, await b.cache.get('key', { local: false })]).toEqual([['done', 'done'], undefined]);
  });

  it('is not one of 30,000 sets in one tick', async () => {
    const [a] = await fleet.boot();

    await a.run(({ cache }) =>
      Promise.all(Array.from({ length: 30_000 }, (_, id) => cache.set(`${id}`, id))).then(() => {}),
    );

    expect(await fleet.store.entries(fleet.namespace)).toHaveLength(30_000);
  });
});

onRedis.describe('with a version', () => {
  const fleet = useFleet(2);
  const VERSIONED = { ...REMOTE, version: '1' };

  it('a value that is added during a load stays', async () => {
    const [loader] = await fleet.boot();
    const origin = new Origin('loaded').hold();
    const loading = loader.cache.getOrSet('key', origin, VERSIONED);
    await origin.started();

    expect(await loader.cache.add('key', 'added', VERSIONED)).toBe(true);
    origin.release();
    await loading;
    await until(async () => (await fleet.redis.keys(`${fleet.namespace}:*:l:1`)).length === 0);

    const values = await fleet.each(({ cache }) => cache.getOrSet('key', () => 'loaded again', VERSIONED));
    expect(values).toEqual(['added', 'added']);
  });
});
