import { useFleet } from '../support/fleet.js';
import type { Task } from '../support/replica.js';

const fleet = useFleet(2);

beforeEach(() => fleet.replicas[0].extend(new URL('../support/replica/other-ioredis.mjs', import.meta.url)));

/** Boots a replica with the `redis` that `make` returns, which stays in `state.redis`. */
function bootWith(make: Task, replica = fleet.replicas[0]) {
  const { host, port } = fleet.server;
  fleet.afterTest(() => replica.run((scope) => scope.lent?.disconnect?.()));
  return replica.boot((scope, make, address) => ({ redis: (scope.lent = make(scope, address)) }), make, { host, port });
}

it.each<[string, Task]>([
  ['a URL', (_, { host, port }) => `redis://${host}:${port}`],
  ['host:port', (_, { host, port }) => `${host}:${port}`],
  ['ioredis options', (_, address) => address],
  ['a client', ({ Redis }, address) => new Redis(address)],
  ['a client that connects lazily', ({ Redis }, address) => new Redis({ ...address, lazyConnect: true })],
  ['a client that pipelines', ({ Redis }, address) => new Redis({ ...address, enableAutoPipelining: true })],
  ['a client that gives numbers as text', ({ Redis }, address) => new Redis({ ...address, stringNumbers: true })],
  ['a client from another copy of ioredis', ({ OtherRedis }, address) => new OtherRedis(address)],
])('redis: %s reaches Redis', async (_, make) => {
  const [a, b] = fleet.replicas;
  await Promise.all([bootWith(make), b.boot()]);

  await a.cache.getOrSet('from a', () => 'v1', { tags: ['t'] });
  await b.cache.set('from b', 'v2');

  expect([await b.cache.get('from a'), await a.cache.get('from b')]).toEqual(['v1', 'v2']);
  expect(await a.cache.health()).toEqual({ status: 'up' });
});

it("redis: '' is unset, and the log says that the store is in-process", async () => {
  const [a, b] = await fleet.boot({ redis: '' });

  await a.cache.set('k', 'v1');

  expect([await a.cache.get('k'), await b.cache.get('k')]).toEqual(['v1', undefined]);
  expect((await a.logs()).map(({ text }) => text)).toContainEqual(expect.stringMatching(/in this process/));
});

it('redis: a client shaped like that of node-redis fails at boot', async () => {
  const booting = bootWith((_, { host, port }) => {
    class RedisClient {
      options = { socket: { host, port } };
      isOpen = false;
      isReady = false;
      async connect() {}
      async sendCommand() {}
      duplicate() {
        return new RedisClient();
      }
    }
    return new RedisClient();
  });

  await expect(booting).rejects.toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('ioredis') });
});

it("a client's database is borrowed, and the client is left open and unchanged", async () => {
  const [a] = fleet.replicas;
  await bootWith(({ Redis }, address) => new Redis({ ...address, db: 3 }));
  await a.cache.set('k', 'v1');

  await a.close();

  expect(await a.run(({ lent }, pattern) => lent.keys(pattern), `${fleet.namespace}:{*`)).toHaveLength(1);
  expect(await a.run(({ lent }) => lent.options.enableOfflineQueue)).toBe(true);
  expect(await fleet.redis.keys(`${fleet.namespace}:*`)).toEqual([]);
});

it('enabled: false calls straight through and opens no connection', async () => {
  const [a] = fleet.replicas;
  const proxy = await fleet.proxy();
  await a.boot({ redis: proxy.url, enabled: false });

  expect([await a.cache.getOrSet('k', () => 1), await a.cache.getOrSet('k', () => 2)]).toEqual([1, 2]);
  expect(proxy.count()).toBe(0);
});
