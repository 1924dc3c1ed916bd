import { jest } from '@jest/globals';
import { Redis } from 'ioredis';
import { type RedisServer, startRedis } from '../../scripts/lib/redis-server.mjs';
import { CacheModule } from '../../lib/cache-manager/index.js';
import { Cached, CacheEvict } from '../../lib/index.js';
import { StampedeTestingModule } from '../../lib/testing/index.js';
import { Gate, until } from '../support/gate.js';
import { boot, bootWith, compile, init, counter, logs, withCache } from './app.js';

const PASSWORD = 'hunter2';

let server: RedisServer;
let admin: Redis;
let redis: string;

beforeAll(async () => {
  server = await startRedis({ args: ['--requirepass', PASSWORD] });
  redis = `redis://:${PASSWORD}@${server.host}:${server.port}`;
  admin = new Redis(redis);
});

afterAll(async () => {
  admin.disconnect();
  await server.stop();
});

afterEach(() => {
  jest.restoreAllMocks();
  return admin.flushall();
});

const info = async (field: string) => Number(RegExp(`${field}:(\\d+)`).exec(await admin.info())![1]);
const cacheLogs = () => logs.filter((line) => /Using Redis|Caching in|cache is off/.test(line));

class Catalog {
  loads = 0;
  @Cached({ key: 'catalog' }) async list() {
    return ++this.loads;
  }
  @CacheEvict({ key: 'catalog' }) async change() {
    return 'changed';
  }
}

describe('boot', () => {
  it('G8: logs the server and the namespace, and no password', async () => {
    const { service } = await bootWith(Catalog, { redis, namespace: 'shop' });
    await service.list();

    expect(cacheLogs()).toEqual([expect.stringMatching(RegExp(`^log: Using Redis at .*${server.port}.*"shop"`))]);
    expect(logs.join()).not.toContain(PASSWORD);
    expect(await admin.keys('shop*catalog*')).not.toEqual([]);
  });

  it.each([
    ['test', { redis: '' }, 'log'],
    ['production', {}, 'warn'],
  ])('in %s takes %j for no Redis, and says so at the level %s', async (NODE_ENV, options, level) => {
    jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV });

    await boot(options);

    expect(cacheLogs()).toEqual([expect.stringMatching(RegExp(`^${level}: Caching in this process alone.*"cache"`))]);
  });

  it.each([
    [{ redis: undefined }, 'redis'],
    [{ redis: ' ' }, 'redis'],
    [{ store: undefined }, 'store'],
    [{ redis: { host: undefined, port: 1 } }, 'redis.host'],
  ])('in production refuses %p', async (options, option) => {
    jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV: 'production' });

    await expect(boot(options)).rejects.toThrow(`"${option}" is given, but has no value`);
  });

  it('in production takes an unset option if the other is set, or the cache is off', async () => {
    jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV: 'production' });

    await boot({ redis, store: undefined });
    await boot({ redis: undefined, enabled: false });

    expect(cacheLogs()).toEqual([expect.stringContaining('Using Redis'), expect.stringContaining('is off')]);
  });

  it('in production tells the same of the options of CacheModule', async () => {
    jest.replaceProperty(process, 'env', { ...process.env, NODE_ENV: 'production' });

    await compile({ imports: [CacheModule.register({ ttl: 1000 })] });

    await expect(compile({ imports: [CacheModule.register({ redis: undefined })] })).rejects.toThrow('has no value');
  });

  it('G7: leaves no connection open when a check fails, though the cache was already in use', async () => {
    class Faulty extends Catalog {
      @Cached({ jitter: '2m' }) async price() {}
    }
    const module = await compile(withCache({ providers: [Catalog, Faulty] }, { redis }));
    await module.get(Catalog).list();
    expect(await info('connected_clients')).toBeGreaterThan(1);

    await expect(init(module)).rejects.toThrow('"jitter"');

    await until(async () => (await info('connected_clients')) === 1);
  });
});

describe('no connection is opened', () => {
  const broken = {
    provide: 'broken',
    useFactory: () => new Promise((_, reject) => setImmediate(reject, new Error('broken'))),
  };

  it.each([
    [
      'when another provider fails',
      () => expect(boot({ redis }, { providers: [Catalog, broken] })).rejects.toThrow('broken'),
    ],
    ['by an app that is closed unused', async () => (await compile(withCache({}, { redis }))).close()],
    ['with enabled: false', async () => (await boot({ redis, enabled: false })).cache.delete('key')],
    [
      'under the testing module',
      async () => (await boot({ redis }, { imports: [StampedeTestingModule] })).cache.set('key', 1),
    ],
  ])('%s', async (_, run) => {
    const before = await info('total_connections_received');

    await run();
    // Redis accepts in order, so this connection comes after any that the app began.
    const probe = new Redis(redis);
    await probe.ping();
    probe.disconnect();

    expect(await info('total_connections_received')).toBe(before + 1);
  });
});

describe('enabled: false', () => {
  it('calls straight through and keeps nothing', async () => {
    const { service, cache } = await bootWith(Catalog, { enabled: false });

    expect([await service.list(), await service.list(), await service.change()]).toEqual([1, 2, 'changed']);
    expect(await cache.getOrSet('key', ({ signal }) => signal.aborted)).toBe(false);
    expect([await cache.set('key', 1), await cache.get('key'), await cache.add('key', 1)]).toEqual([
      'done',
      undefined,
      true,
    ]);
    expect(cache.health()).toEqual({ status: 'up' });
    expect(cacheLogs()).toEqual([expect.stringContaining('cache is off')]);
  });
});

describe('shutdown', () => {
  it('G7: caches until the connections close, lets a running load answer, and then calls straight through', async () => {
    class Closing extends Catalog {
      whileClosing?: number;
      async beforeApplicationShutdown() {
        this.whileClosing = await this.list();
      }
    }
    const { app, cache, service } = await bootWith(Closing, { redis });
    const [begun, finish] = [new Gate(), new Gate()];
    const running = cache.getOrSet('slow', () => (begun.open(), finish.passed.then(() => 'answer')));
    await Promise.all([service.list(), begun.passed]);

    await app.close();
    finish.open();

    const load = counter();
    expect([service.whileClosing, await running]).toEqual([1, 'answer']);
    expect([await service.list(), await service.list(), await service.change()]).toEqual([2, 3, 'changed']);
    expect([await cache.getOrSet('key', load), await cache.getOrSet('key', load)]).toEqual([1, 2]);
    await until(async () => (await info('connected_clients')) === 1);
  });
});
