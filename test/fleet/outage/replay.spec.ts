import { Redis } from 'ioredis';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { useFleet } from '../../support/fleet.js';
import { onRedis } from '../../support/fleet-store.js';
import { until } from '../../support/gate.js';
import { Origin } from '../../support/origin.js';
import type { Replica } from '../../support/replica.js';
import { noticeOutage, ownRedis, problemsLogged, readEverywhere, REMOTE, untilHealth } from './set-up.js';

const fleet = useFleet(2);
const TAGGED = { ttl: '10m', beta: 0, tags: ['news'] };
const TAGGED_REMOTE = { ...TAGGED, local: false };

/** `a` reaches Redis through the proxy and has a local copy of the article; `b` reaches it directly. */
async function bootWithArticle(options = {}) {
  const proxy = await fleet.proxy();
  const [a, b] = fleet.replicas;
  await Promise.all([a.boot({ redis: proxy.url, local: { maxLag: '1m' }, ...options }), b.boot()]);
  await a.cache.getOrSet('article', () => 'old', TAGGED);
  await b.cache.set('bystander', 'old', REMOTE);
  return { proxy, a, b };
}

const INVALIDATIONS: [string, (replica: Replica) => Promise<string>][] = [
  ['delete', ({ cache }) => cache.delete('article')],
  ['invalidateTags', ({ cache }) => cache.invalidateTags(['news'])],
  ['markStale', ({ cache }) => cache.markStale('article')],
  ['clear', ({ cache }) => cache.clear()],
];

describe('an invalidation in an outage', () => {
  it.each(INVALIDATIONS)('G6: %s applies here at once, and everywhere after the recovery', async (name, invalidate) => {
    const { proxy, a, b } = await bootWithArticle();
    proxy.refuse();
    await noticeOutage(a);

    expect(await invalidate(a)).toBe('queued');
    expect(await a.cache.get('article')).toBeUndefined();
    expect(await b.cache.getOrSet('article', () => 'new', TAGGED_REMOTE)).toBe('old');
    proxy.heal();
    await untilHealth([a], 'up');

    expect(await readEverywhere(fleet, 'article', TAGGED_REMOTE)).toEqual(['new']);
    expect(await readEverywhere(fleet, 'bystander')).toEqual([name === 'clear' ? 'new' : 'old']);
  });

  it.each(INVALIDATIONS)('G6: %s that Redis never answered is replayed before any read', async (_name, invalidate) => {
    const { proxy, a } = await bootWithArticle();
    proxy.drop();
    expect(await invalidate(a)).toBe('queued');
    const seen = a.run(async ({ cache }, policy) => {
      const values = new Set();
      for (let isLast = false; !isLast; await new Promise(setImmediate)) {
        isLast = cache.health().status === 'up';
        values.add(await cache.getOrSet('article', () => 'new', policy));
      }
      return [...values];
    }, TAGGED_REMOTE);

    proxy.heal();

    expect(await seen).toEqual(['new']);
  });

  it("G6: a queued set is replayed as a delete, so it can't overwrite a later one", async () => {
    const { proxy, a, b } = await bootWithArticle();
    proxy.refuse();

    expect(await a.cache.set('article', 'from a', REMOTE)).toBe('queued');
    await b.cache.set('article', 'from b', REMOTE);
    proxy.heal();
    await untilHealth([a], 'up');

    expect(await readEverywhere(fleet, 'article')).toEqual(['new']);
  });

  // The system goes on resending what a closed socket had not delivered, with pauses that grow to many seconds.
  onRedis.it.each(['set', 'add'])(
    'G4: one %s that the network delivers after the recovery undoes no later delete',
    async (method) => {
      const { proxy, a, b } = await bootWithArticle();
      await a.cache[method]('other', 'loads the script', REMOTE);
      proxy.hold('requests', 'commands');
      const call = a.cache[method]('key', 'delayed', REMOTE);
      await until(() => proxy.held().includes('delayed') || proxy.release());
      const delayed = proxy.held();
      await call.catch(() => {});
      proxy.cut();
      proxy.heal();
      await untilHealth([a], 'up');
      expect(await b.cache.delete('key')).toBe('done');

      await once(connect(fleet.server.port, fleet.server.host).end(delayed).resume(), 'close');

      expect(await readEverywhere(fleet, 'key')).toEqual(['new']);
    },
  );

  it.each([
    [10_000, 'old'],
    [10_001, 'new'],
  ])('G7: after %d queued keys a bystander is %s, for a full queue becomes a clear', async (count, bystander) => {
    const { proxy, a } = await bootWithArticle();
    proxy.refuse();

    await a.cache.delete('article');
    await a.cache.delete(Array.from({ length: count - 1 }, (_, id) => `id:${id}`));
    proxy.heal();
    await untilHealth([a], 'up');

    expect(await readEverywhere(fleet, 'article', TAGGED_REMOTE)).toEqual(['new']);
    expect(await readEverywhere(fleet, 'bystander')).toEqual([bystander]);
    const warnings = (await problemsLogged(a)).filter((line) => line.includes('cleared'));
    expect(warnings).toHaveLength(count - 10_000);
  });

  onRedis.it('G7: 25,000 sets that a full Redis refuses become deletes, and no clear', async () => {
    const server = await ownRedis(fleet);
    const operator = new Redis(server.url);
    fleet.afterTest(() => operator.disconnect());
    const [a, b] = await fleet.boot({ redis: server.url });
    for (const key of ['bystander', '0', '24999']) await b.cache.set(key, 'old', REMOTE);
    await operator.config('SET', 'maxmemory', 1);

    await a.run(({ cache }) =>
      Promise.all(Array.from({ length: 25_000 }, (_, id) => cache.set(`${id}`, id))).then(() => {}),
    );
    await operator.config('SET', 'maxmemory', 0);
    await untilHealth([a], 'up');

    expect(await operator.keys('*{*')).toEqual([`${fleet.namespace}:{bystander}:e`]);
  });

  onRedis.it('G6: a clear runs to its end once, however often the recovery fails part-way', async () => {
    const { proxy, a } = await bootWithArticle({ redisTimeout: '5s' });
    const listener = new Redis(fleet.server.url);
    fleet.afterTest(() => listener.disconnect());
    const payloads: string[] = [];
    await listener.on('message', (_channel, payload) => payloads.push(payload)).subscribe(`${fleet.namespace}:notices`);
    proxy.refuse();
    expect(await a.cache.clear()).toBe('queued');

    await proxy.holdCommand('scan');
    proxy.cut();
    await proxy.holdCommand('scan');
    // The subscription comes back, and the next replay is due, while that clear is held.
    await sleep(600);
    proxy.heal();
    await untilHealth([a], 'up');
    await a.close();
    await listener.ping();

    expect(payloads.join().match(/"all"/g)).toHaveLength(1);
  });

  it('G6: survives a replay that is itself cut off', async () => {
    const { proxy, a } = await bootWithArticle();
    proxy.refuse();
    await a.cache.delete('article');

    // Lets everything through, one piece at a time, up to the replay.
    proxy.hold('requests', 'commands');
    await until(() => proxy.held().includes('article') || proxy.release());
    proxy.cut();
    proxy.heal();
    await untilHealth([a], 'up');

    expect(await readEverywhere(fleet, 'article', TAGGED_REMOTE)).toEqual(['new']);
  });
});

describe('a load that an outage interrupts', () => {
  it('G6: has its lock freed on recovery when its claim was never answered', async () => {
    const { proxy, a, b } = await bootWithArticle({ lock: { lease: '5m' } });

    // Lets every reply through up to the claim's.
    proxy.hold('replies', 'commands');
    const call = a.cache.getOrSet('key', () => 'from a', REMOTE);
    await until(async () => {
      const wasAnswered = proxy.held() !== '';
      if ((await fleet.locks()).length > 0) return true;
      if (wasAnswered) proxy.release();
    });
    expect(await call).toBe('from a');
    proxy.cut();
    proxy.heal();
    await untilHealth([a], 'up');

    expect(await b.cache.getOrSet('key', () => 'from b', { ...REMOTE, wait: '5s' })).toBe('from b');
  });

  it('G4: is not stored after the recovery if another process deleted its key meanwhile', async () => {
    const { proxy, a, b } = await bootWithArticle();
    proxy.refuse();
    await noticeOutage(a);
    const origin = new Origin('old').hold();
    const early = a.cache.getOrSet('key', origin, REMOTE);
    await origin.started();
    await b.cache.delete('key');
    proxy.heal();
    await untilHealth([a], 'up');

    const late = a.cache.getOrSet('key', () => 'new', REMOTE);
    await a.cache.get('a round trip behind the late call');
    origin.release();

    expect([await early, await late]).toEqual(['old', 'new']);
    expect(await readEverywhere(fleet, 'key')).toEqual(['new']);
  });
});
