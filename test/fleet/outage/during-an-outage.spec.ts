import { setTimeout as sleep } from 'node:timers/promises';
import { useFleet } from '../../support/fleet.js';
import { FLEET_STORE, startStore } from '../../support/fleet-store.js';
import { until } from '../../support/gate.js';
import { Origin } from '../../support/origin.js';
import { expectOneLoad, noticeOutage, problemsLogged, REMOTE, untilHealth } from './set-up.js';
import { Traffic } from './traffic.js';

const fleet = useFleet(4);
const UNAVAILABLE = { name: 'CacheUnavailableError', code: 'CACHE_UNAVAILABLE' };

async function bootAndCutOff(options = {}) {
  const proxy = await fleet.proxy();
  const replicas = await fleet.boot({ redis: proxy.url, ...options });
  await expectOneLoad(fleet);
  proxy.drop();
  return { proxy, replicas };
}

describe('while Redis is out of reach', () => {
  it('G6: each process loads a key once at a time, for all its callers', async () => {
    await bootAndCutOff();
    const origin = new Origin('value', 50);

    const outcomes = await fleet.burst(100, 'key', origin);

    expect(new Set(outcomes.map(({ value }) => value))).toEqual(new Set(['value']));
    expect(origin.loads.map(({ replica }) => replica).sort()).toEqual([0, 1, 2, 3]);
  });

  it('G6: a value is kept for up to maxLag, and not at all with local: false', async () => {
    const [a] = (await bootAndCutOff({ local: { maxLag: '1500ms' } })).replicas;
    await noticeOutage(a);
    const read = (value: string, policy = {}) => a.cache.getOrSet(JSON.stringify(policy), new Origin(value), policy);

    expect([await read('first'), await read('second')]).toEqual(['first', 'first']);
    expect([await read('first', REMOTE), await read('second', REMOTE)]).toEqual(['first', 'second']);
    await sleep(1500);
    expect(await read('third')).toBe('third');
  });

  it('G6: once the outage is noticed, no call waits for Redis', async () => {
    const [a] = (await bootAndCutOff({ redisTimeout: '1s' })).replicas;
    await noticeOutage(a);

    const wasBeforeTimer = await a.run(({ cache, sleep }) => {
      const calls = [cache.getOrSet('a', () => 1), cache.get('b'), cache.set('c', 1), cache.delete('d'), cache.clear()];
      return Promise.race([Promise.all(calls).then(() => true), sleep(500, false)]);
    });

    expect(wasBeforeTimer).toBe(true);
  });

  it("G6: a caller that waits for another process's lock stops waiting", async () => {
    const proxy = await fleet.proxy();
    const [a, b] = await fleet.boot({ redis: proxy.url, lock: { lease: '5m' } });
    const origin = new Origin('from a').hold();
    const holder = a.cache.getOrSet('key', origin);
    await origin.started();
    const waiter = b.cache.getOrSet('key', () => 'from b');
    await until(async () => (await b.events('miss')).length > 0);
    await b.cache.get('a round trip behind its claim');

    proxy.drop();

    expect(await waiter).toBe('from b');
    origin.release();
    expect(await holder).toBe('from a');
  });

  it('add throws, before the outage is noticed and after, and works again with Redis', async () => {
    const { proxy, replicas } = await bootAndCutOff();
    const [a, b] = replicas;

    await expect(a.cache.add('key', 'first')).rejects.toMatchObject(UNAVAILABLE);
    await expect(a.cache.add('key', 'second')).rejects.toMatchObject(UNAVAILABLE);
    proxy.heal();
    await untilHealth(replicas, 'up');

    expect(await a.cache.add('key', 'third')).toBe(true);
    expect(await b.cache.get('key')).toBe('third');
  });

  it("onUnavailable: 'throw' fails reads without loading, until Redis is back", async () => {
    const { proxy, replicas } = await bootAndCutOff({ onUnavailable: 'throw' });
    const [a] = replicas;
    const origin = new Origin('value');

    await expect(a.cache.getOrSet('key', origin)).rejects.toMatchObject(UNAVAILABLE);
    await expect(a.cache.getOrSet('key', origin)).rejects.toMatchObject(UNAVAILABLE);
    await expect(a.cache.getOrSetMany([1], origin, { key: (id: number) => `id:${id}` })).rejects.toMatchObject(
      UNAVAILABLE,
    );
    await expect(a.cache.get('key')).rejects.toMatchObject(UNAVAILABLE);
    expect(origin.loads).toEqual([]);
    proxy.heal();
    await untilHealth(replicas, 'up');

    expect(await a.cache.getOrSet('key', origin)).toBe('value');
  });

  it.each(['kill', 'freeze'] as const)(
    'G7: after a %s of Redis, the app closes and the process exits',
    async (fault) => {
      const store = await startStore(FLEET_STORE);
      fleet.afterTest(() => store.stop());
      const [a] = fleet.replicas;
      await a.boot({ redis: store.url });
      await a.cache.set('key', 'value');
      await store.server[fault]();
      expect(await a.cache.delete('key')).toBe('queued');

      await a.close();

      expect(await a.letExit()).toBe(0);
    },
  );
});

describe('is no outage:', () => {
  async function expectNoOutage(traffic: Traffic) {
    await traffic.answers(60);
    await expectOneLoad(fleet);
    expect((await traffic.stop()).errors).toEqual([]);
    expect((await fleet.each((replica) => replica.events('outage'))).flat()).toEqual([]);
    expect((await fleet.each(problemsLogged)).flat()).toEqual([]);
  }

  it('50,000 calls in one tick, each for a key of its own', async () => {
    const [a] = await fleet.boot();
    const traffic = await Traffic.start(fleet);

    const wrong = await a.run(async ({ cache }) => {
      // With no limit on loads, the whole burst reaches Redis at once.
      const call = (id: number) => cache.getOrSet(`id:${id}`, () => id, { maxConcurrentLoads: false });
      const values = await Promise.all(Array.from({ length: 50_000 }, (_, id) => call(id)));
      return values.filter((value, id) => value !== id);
    });

    expect(wrong).toEqual([]);
    await expectNoOutage(traffic);
  });

  it.each(['before', 'after'])('an event loop that stalls for 2 s, %s a command is sent', async (when) => {
    await fleet.boot();
    const traffic = await Traffic.start(fleet);

    const results = await fleet.each((replica) =>
      replica.run(async ({ cache }, when) => {
        const calls = Promise.all([cache.delete('key'), cache.get('key')]);
        if (when === 'after') await new Promise(setImmediate);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
        return (await calls)[0];
      }, when),
    );

    expect(results).toEqual(['done', 'done', 'done', 'done']);
    await expectNoOutage(traffic);
  });
});
