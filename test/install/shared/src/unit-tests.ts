// An app's own tests. They get the name `shop.spec.ts` in the app: here, this project's jest would run them.
import type { ModuleMetadata } from '@nestjs/common';
import { Test, type TestingModule } from '@nestjs/testing';
import { CacheService } from 'nestjs-stampede';
import { CacheOutage, StampedeTestingModule } from 'nestjs-stampede/testing';
import { Database, Product, ProductsService } from './products.service.js';
import { ShopModule } from './shop.module.js';
import { timers } from './timers.js';

let app: TestingModule;

async function compile(imports: ModuleMetadata['imports']): Promise<ProductsService> {
  let revision = 0;
  app = await Test.createTestingModule({ imports })
    .overrideProvider(Database)
    .useValue({ revision: async () => ++revision })
    .compile();
  return app.get(ProductsService);
}

afterEach(async () => {
  await app.close();
  timers.useRealTimers();
});

it('loads once through Redis, and gives back the class', async () => {
  const products = await compile([ShopModule]);
  const cache = app.get(CacheService);

  await Promise.all([products.find('unit'), products.find('unit')]);

  const stored = await cache.getOrSet(cache.keyOf(products, products.find, 'unit'), () => ({}), { local: false });
  expect(stored).toStrictEqual(new Product('unit', 1));
});

describe('the testing module, under fake timers', () => {
  let products: ProductsService;
  const revision = async (): Promise<number> => (await products.find('tea')).revision;

  beforeEach(async () => {
    timers.useFakeTimers();
    products = await compile([ShopModule, StampedeTestingModule]);
  });

  it('keeps a value for exactly its ttl', async () => {
    await revision();
    timers.advanceTimersByTime(599_999);
    expect(await revision()).toBe(1);
    timers.advanceTimersByTime(1);
    expect(await revision()).toBe(2);
  });

  it('shows an eviction', async () => {
    await revision();
    await products.change('tea');
    expect(await revision()).toBe(2);
  });

  it('refreshes a stale value in the background', async () => {
    const cache = app.get(CacheService);
    const read = (value: string) => cache.getOrSet('key', () => value, { ttl: '1s', staleWhileRevalidate: '1m' });
    await read('old');
    timers.advanceTimersByTime(1000);

    expect(await read('new')).toBe('old');
    await cache.idle();
    expect(await cache.get('key')).toBe('new');
  });

  it('simulates an outage', async () => {
    app.get(CacheOutage).start();

    expect(await app.get(CacheService).delete('key')).toBe('queued');
    expect(await revision()).toBe(1);
  });
});
