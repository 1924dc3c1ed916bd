import { GoneException, HttpException, NotFoundException } from '@nestjs/common';
import { Observable, of } from 'rxjs';
import { Cached, CacheLoad, type LoadContext, LoadSignal } from '../../lib/index.js';
import { boot, bootWith } from './app.js';

class Products {
  loads = 0;
  @Cached({ version: 3, ttl: '5m', jitter: 0, staleWhileRevalidate: '1h', tags: (id) => [`product:${id}`] })
  async find(id: number) {
    return `${id} v${++this.loads}`;
  }
  @Cached() async findAll() {
    return `all v${++this.loads}`;
  }
  @Cached({ key: 'best' }) async best() {
    return ++this.loads;
  }
  @Cached({ when: (id) => id > 0 }) stream(id: number): Observable<string> {
    return of(`${id} v${++this.loads}`);
  }
  async plain() {}
}

describe('of()', () => {
  it('warms a method, and shows its entry', async () => {
    const { service, cache } = await bootWith(Products);
    const find = cache.of(service, service.find);

    expect([await find.entry(1), await find.refresh(1), await find.refresh(1)]).toEqual([undefined, '1 v1', '1 v2']);
    expect(await service.find(1)).toBe('1 v2');
    expect(await find.entry(1)).toMatchObject({ value: '1 v2', stale: false, tags: ['product:1'] });
  });

  it("sets a value under the method's version, ttl and tags", async () => {
    const { service, cache } = await bootWith(Products);
    const find = cache.of(service, service.find);

    await find.set('set', 1);
    expect(await service.find(1)).toBe('set');
    expect((await find.entry(1))!.freshFor).toBeGreaterThan(60_000);
    await cache.invalidateTags(['product:1']);
    expect(await service.find(1)).toBe('1 v1');
  });

  it('marks one entry stale, deletes one, and clears those of its own method alone', async () => {
    const { service, cache } = await bootWith(Products);
    const find = cache.of(service, service.find);
    const staleness = () => Promise.all([1, 2, 3].map(async (id) => (await find.entry(id))?.stale));
    await Promise.all([service.findAll(), ...[1, 2, 3].map((id) => service.find(id))]);

    await Promise.all([find.markStale(1), find.delete(2)]);
    expect(await staleness()).toEqual([true, undefined, false]);
    await find.clear();
    expect(await staleness()).toEqual([undefined, undefined, undefined]);
    expect(await cache.of(service, service.findAll).entry()).toBeDefined();
  });

  it("keeps to the current tenant's entries", async () => {
    let tenant = 'a';
    const { service, cache } = await bootWith(Products, { context: { scope: () => tenant } });
    const find = cache.of(service, service.find);
    for (tenant of ['a', 'b']) await find.refresh(1);

    await find.clear();
    expect([await find.entry(1), ((tenant = 'a'), await service.find(1))]).toEqual([undefined, '1 v1']);
  });

  it('refreshes an Observable, and only runs a call that skips the cache', async () => {
    const { service, cache } = await bootWith(Products);
    const stream = cache.of(service, service.stream);

    expect([await stream.refresh(1), await stream.refresh(0)]).toEqual(['1 v1', '0 v2']);
    expect([(await stream.entry(1))?.value, await stream.entry(0)]).toEqual(['1 v1', undefined]);
  });

  it("refuses a method that isn't cached, and to clear keys that it can't tell, changing nothing", async () => {
    const { service, cache } = await bootWith(Products);
    await service.best();

    expect(() => cache.of(service, service.plain)).toThrow(
      'CacheService.of: the method must be a @Cached method of Products',
    );
    expect(() => cache.of(undefined as any, service.find)).toThrow('"instance" must be');
    await expect(cache.of(service, service.best).clear()).rejects.toThrow(/Products\.best.*"key" of its own/);
    expect(await service.best()).toBe(1);
  });

  it('is what the error points to when a refresh would call the method that it renews', async () => {
    const { service, cache } = await bootWith(Products);
    const refresh = () => cache.refresh(cache.keyOf(service, service.best), () => service.best());

    await expect(refresh()).rejects.toThrow('cache.of(');
    await service.best();
    await expect(refresh()).rejects.toThrow('cache.of(');
  });
});

describe("a load's context", () => {
  class Feeds {
    @Cached({ when: (name) => name !== 'live' })
    async feed(name: string, @CacheLoad() load?: LoadContext, @LoadSignal() signal?: AbortSignal) {
      load!.addTags(`feed:${name}`);
      return load!.signal === signal;
    }
  }

  it('is given to a @CacheLoad() parameter, which is no part of the key, in a call that skips the cache too', async () => {
    const { service, cache } = await bootWith(Feeds);

    expect([await service.feed('news', {} as any), await service.feed('live')]).toEqual([true, true]);
    expect(await cache.getEntry('Feeds.feed("news")')).toMatchObject({ tags: ['feed:news'] });
  });

  it('is what currentLoad() gives anywhere under the load', async () => {
    const { cache } = await boot();
    const loader = async (context: LoadContext) => {
      const before = cache.currentLoad();
      await new Promise(setImmediate);
      return [before, cache.currentLoad()].map((current) => current === context);
    };

    expect([await cache.getOrSet('k', loader), cache.currentLoad()]).toEqual([[true, true], undefined]);
  });
});

it('stats() counts the calls that skip the cache, as all do under a transaction', async () => {
  const { service, cache } = await bootWith(Products, { context: { bypass: () => true } });

  await Promise.all([
    service.find(1),
    service.find(1),
    cache.get('k'),
    cache.getOrSetMany([1, 2], () => new Map(), { key: String }),
  ]);

  expect(await cache.getOrSetEntry('k', () => 1)).toMatchObject({ value: 1, source: 'bypass', stored: false });
  expect(cache.stats().names).toMatchObject({ 'Products.find': { bypassed: 2, misses: 0 }, default: { bypassed: 4 } });
});

class ProductNotFound extends NotFoundException {
  readonly sku = 'x1';
}

it.each([
  new NotFoundException(),
  new GoneException('sold out', { cause: new Error('row'), description: 'for good' }),
  new HttpException({ code: 7 }, 404),
  new ProductNotFound('no product'),
])('notFoundTtl rethrows a $name with its class, status and response', async (thrown) => {
  const { cache } = await boot({ defaults: { notFoundTtl: '1m' } });
  await cache.getOrSet('k', () => Promise.reject(thrown)).catch(() => {});

  const error = await cache.getOrSet('k', () => 'loaded').catch((error) => error);

  const portrait = (one: HttpException) => [
    one.constructor,
    one.name,
    one.message,
    one.getStatus(),
    one.getResponse(),
    (one as any).sku,
  ];
  expect(portrait(error)).toEqual(portrait(thrown));
});
