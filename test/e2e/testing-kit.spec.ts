import { jest } from '@jest/globals';
import { Test } from '@nestjs/testing';
import {
  Cached,
  CacheEvict,
  CacheService,
  CacheUnavailableError,
  LoadTimeoutError,
  type StampedeOptions,
} from '../../lib/index.js';
import { CacheOutage, StampedeTestingModule } from '../../lib/testing/index.js';
import { Gate } from '../support/gate.js';
import { boot, compile } from './app.js';

class Products {
  loads = 0;
  @Cached({ ttl: '60s', jitter: 0.9, beta: 1000, tags: ['products'] }) async find() {
    await new Promise((resolve) => setTimeout(resolve, 100));
    return ++this.loads;
  }
  @Cached({ ttl: '60s', staleWhileRevalidate: '1h', tags: ['products'] }) async list() {
    return ++this.loads;
  }
  @CacheEvict({ tags: ['products'] }) async change() {}
}

async function kit(options?: StampedeOptions) {
  const module = await compile({ imports: [StampedeTestingModule.forRoot(options)], providers: [Products] });
  return { products: module.get(Products), cache: module.get(CacheService), outage: module.get(CacheOutage) };
}

describe("the testing module, under jest's fake timers", () => {
  beforeEach(() => void jest.useFakeTimers());
  afterEach(() => void jest.useRealTimers());

  it('keeps a value for exactly its ttl, whatever its jitter and beta', async () => {
    const { products, cache } = await kit();
    const find = async () => (await Promise.all([products.find(), jest.advanceTimersByTimeAsync(100)]))[0];
    await find();

    jest.advanceTimersByTime(59_999);
    expect(await products.find()).toBe(1);
    expect(cache.stats().names['Products.find']?.refreshes.xfetch).toBe(0);
    jest.advanceTimersByTime(1);
    expect(await find()).toBe(2);
  });

  it('G11: holds no load back, unless a number asks for that', async () => {
    const { cache } = await kit();
    const started = { free: 0, capped: 0 };
    const load = (name: 'free' | 'capped') => () => new Promise((end) => setTimeout(end, 10, ++started[name]));
    const reading = Array.from({ length: 100 }, (_, id) => [
      cache.getOrSet(`free ${id}`, load('free'), { name: 'free' }),
      cache.getOrSet(`capped ${id}`, load('capped'), { name: 'capped', maxConcurrentLoads: 50 }),
    ]);

    await jest.advanceTimersByTimeAsync(5);
    expect(started).toEqual({ free: 100, capped: 50 });
    await Promise.all([...reading.flat(), jest.advanceTimersByTimeAsync(100)]);
  });

  it('shows a hit, an eviction and a background refresh with no timer run', async () => {
    const { products, cache } = await kit();

    expect([await products.list(), await products.list()]).toEqual([1, 1]);
    await products.change();
    expect(await products.list()).toBe(2);

    jest.advanceTimersByTime(61_000);
    expect(await products.list()).toBe(2);
    await cache.idle();
    expect(await products.list()).toBe(3);
  });

  it('times a load out', async () => {
    const { cache } = await kit();
    const result = cache.getOrSet('key', () => new Gate().passed).catch((error) => error);

    await jest.advanceTimersByTimeAsync(30_000);

    expect(await result).toBeInstanceOf(LoadTimeoutError);
  });

  it('G6: simulates an outage, and replays its invalidations at the end', async () => {
    const { products, cache, outage } = await kit();
    await cache.set('key', 'old');

    outage.start('maintenance');
    expect(cache.health()).toEqual({ status: 'degraded', reason: 'maintenance' });
    expect(await products.list()).toBe(1);
    expect(await cache.delete('key')).toBe('queued');
    await expect(cache.add('other', 1)).rejects.toBeInstanceOf(CacheUnavailableError);

    await outage.end();
    expect(cache.health()).toEqual({ status: 'up' });
    expect(await cache.get('key')).toBeUndefined();
  });

  it("keeps the options of the app's own module", async () => {
    class Money {}
    const { cache } = await boot({ classes: [Money], defaults: '5s' }, { imports: [StampedeTestingModule] });
    await cache.set('price', new Money());

    jest.advanceTimersByTime(4999);
    expect(await cache.get('price')).toBeInstanceOf(Money);
    jest.advanceTimersByTime(1);
    expect(await cache.get('price')).toBeUndefined();
  });

  it('provides the cache to a module with isGlobal: false too', async () => {
    const { products } = await kit({ isGlobal: false });

    expect([await products.list(), await products.list()]).toEqual([1, 1]);
  });
});

describe('a mistake in a test', () => {
  afterEach(() => void jest.restoreAllMocks());

  it("shows a warning once, though Nest's testing logger drops them", async () => {
    class Unregistered {}
    const module = await Test.createTestingModule({ imports: [StampedeTestingModule.forRoot()] }).compile();
    const read = () => module.get(CacheService).getOrSet('key', () => new Unregistered());
    const write = jest.spyOn(process.stdout, 'write').mockReturnValue(true);

    await read();
    await read();
    await module.close();

    expect(write.mock.calls.map(([text]) => text)).toEqual([expect.stringMatching(/WARN.*"Unregistered"/)]);
  });

  it('fails to compile with the bare module and no cache', async () => {
    await expect(compile({ imports: [StampedeTestingModule], providers: [Products] })).rejects.toThrow(
      'Import StampedeTestingModule.forRoot()',
    );
  });
});
