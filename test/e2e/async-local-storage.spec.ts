import { jest } from '@jest/globals';
import { AsyncLocalStorage } from 'node:async_hooks';
import { Cached, CacheEvict, CachePut, type StampedeOptions } from '../../lib/index.js';
import { bootWith } from './app.js';

class Shop {
  @Cached({ tags: ['pages'], staleWhileRevalidate: '1h' }) async page() {
    return this.product();
  }
  @Cached() async product() {
    return 'product';
  }
  @CacheEvict({ tags: ['pages'], stale: true }) async publish() {}
  @CachePut({ key: 'price' }) async setPrice() {
    return 9;
  }
}

afterEach(() => void jest.restoreAllMocks());

it.each<[string, StampedeOptions, boolean]>([
  ['no options', {}, false],
  ['its features turned off', { context: { scope: undefined }, inheritTags: false, integrations: [] }, false],
  ['a context', { context: { scope: () => 'a' } }, true],
  ['inheritTags', { inheritTags: true }, true],
  ['a cap on loads', { defaults: { maxConcurrentLoads: 5 } }, true],
])('an app starts an AsyncLocalStorage only if it needs one: %s', async (_name, options, isStarted) => {
  const spies = (['run', 'enterWith'] as const).map((method) => jest.spyOn(AsyncLocalStorage.prototype, method));
  const { service, cache } = await bootWith(Shop, options);

  for (const method of ['page', 'publish', 'page', 'setPrice'] as const) await service[method]();
  await cache.getOrSetMany([1], () => new Map([[1, 'one']]), { key: String });
  await cache.idle();

  expect(spies.some((spy) => spy.mock.calls.length > 0)).toBe(isStarted);
});
