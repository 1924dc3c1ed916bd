import { setTimeout as sleep } from 'node:timers/promises';
import { useFleet } from '../../support/fleet.js';
import { onRedis } from '../../support/fleet-store.js';
import { startCluster, startSentinel, startStandalone } from '../../support/topologies.js';
import { bootAt, ownTopology, problemsLogged, REMOTE } from './set-up.js';

const fleet = useFleet(1);

describe("when Redis's replies trickle in,", () => {
  it('G6: a call does not wait for the whole of its reply', async () => {
    const proxy = await fleet.proxy();
    const [a] = await fleet.boot({ redis: proxy.url });
    await a.cache.set('key', 'x'.repeat(2000), REMOTE);

    proxy.trickle(4, 'commands');

    expect(await a.cache.getOrSet('key', () => 'loaded', REMOTE)).toBe('loaded');
    expect(await a.events('outage')).toMatchObject([{ reason: expect.stringContaining('redisTimeout') }]);
  });

  onRedis.it('G6: short replies that fall ever further behind are an outage too', async () => {
    const proxy = await fleet.proxy();
    const [a] = await fleet.boot({ redis: proxy.url });

    // A reply ends every 20 ms or so, and a call begins every 2 ms.
    proxy.trickle(10, 'commands');

    const outages = await a.run(async ({ cache, sleep }) => {
      for (let id = 0; id < 3000 && cache.stats().outages === 0; id++) {
        void cache.get(`${id}`);
        await sleep(2);
      }
      return cache.stats().outages;
    });
    expect(outages).toBe(1);
  });

  it('G6: the boot does not wait for them', async () => {
    const proxy = await fleet.proxy();
    proxy.trickle(1);

    const [a] = await fleet.boot({ redis: proxy.url });

    expect(await a.cache.health()).toMatchObject({ status: 'degraded' });
  });

  // A store doesn't tell how much of a reply has come.
  onRedis.it('a large value that takes three times redisTimeout is no outage', async () => {
    const proxy = await fleet.proxy();
    const [a] = await fleet.boot({ redis: proxy.url });
    await a.cache.set('key', 'x'.repeat(750_000), REMOTE);

    proxy.trickle(10_000);

    expect(await a.cache.get('key')).toHaveLength(750_000);
    expect(await a.events('outage')).toEqual([]);
  });
});

onRedis.it.each(['kept', 'closed', 'forgotten'] as const)(
  'G6: after a process was frozen, a delete is done at once (its connections: %s)',
  async (fate) => {
    const proxy = await fleet.proxy();
    const [a] = await fleet.boot({ redis: proxy.url });
    await a.cache.set('key', 'old', REMOTE);

    a.freeze();
    await sleep(2000);
    if (fate === 'closed') proxy.cut();
    if (fate === 'forgotten') proxy.forget();
    const deleting = a.cache.delete('key');
    a.thaw();

    expect(await deleting).toBe('done');
    expect(await fleet.redis.keys(`${fleet.namespace}:{*`)).toEqual([]);
    expect(await problemsLogged(a)).toEqual([]);
  },
);

describe('G7: an app that is never closed', () => {
  onRedis.it.each([
    ['one server', () => startStandalone()],
    ['Sentinel', () => startSentinel()],
    ['a Cluster', () => startCluster()],
  ])('lets its process exit, on %s', async (_name, start) => {
    const topology = await ownTopology(fleet, start());
    const [a] = await bootAt(fleet, topology.address);
    await a.cache.set('key', 'value');

    expect(await a.letExit(5000)).toBe(0);
  });

  it.each(['well', 'down'])('lets it exit when another provider fails the boot, with Redis %s', async (state) => {
    const [a] = fleet.replicas;
    const proxy = await fleet.proxy();
    if (state === 'down') proxy.refuse();

    const booting = a.boot(
      ({ stampede }, redis) => ({
        redis,
        providers: [
          {
            provide: 'broken',
            inject: [stampede.CacheService],
            useFactory: (cache) => ({
              onModuleInit: () => cache.delete('key').then(() => Promise.reject(new Error('broken'))),
            }),
          },
        ],
      }),
      proxy.url,
    );

    await expect(booting).rejects.toMatchObject({ message: 'broken' });
    // Its queued delete is given 5 s.
    expect(await a.letExit(state === 'down' ? 10_000 : 5000)).toBe(0);
  });

  it('keeps its process alive while it boots, and while a call is awaited', async () => {
    const [a] = fleet.replicas;
    await a.run((scope, options) => {
      process.once('disconnect', async () => {
        process.exitCode = 1;
        await scope.boot(options);
        await scope.cache.clear();
        await scope.cache.set('key', 0);
        process.exitCode = await scope.cache.get('key', { local: false });
      });
    }, a.defaults);

    expect(await a.letExit()).toBe(0);
    expect(await fleet.store.entries(fleet.namespace)).toHaveLength(1);
  });
});
