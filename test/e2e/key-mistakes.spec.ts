import { Cached, CacheEvict, LoadSignal } from '../../lib/index.js';
import { boot, bootWith, warnings } from './app.js';

const asIs = (made: any) => made;

class Shop {
  @Cached({ key: (query) => `search:${query}` }) async search(query: unknown) {
    return query;
  }
  @Cached({ tags: (query) => [`list:${query}`] }) async list(query: unknown) {
    return query;
  }
  @Cached({ resultTags: (value) => [`row:${value}`] }) async row(query: unknown) {
    return query;
  }
  @CacheEvict({ key: (query) => `search:${query}` }) async forget(query: unknown) {
    return query;
  }
  @CacheEvict({ tags: (query) => [`list:${query}`] }) async change(query: unknown) {
    return query;
  }
  @Cached({ key: 'product' }) async fixed(id?: number, @LoadSignal() signal?: AbortSignal) {
    return [id, signal?.aborted];
  }
  @Cached({ key: asIs }) async byKey(id: unknown) {
    return id;
  }
  @Cached({ tags: asIs }) async byTags(id: unknown) {
    return id;
  }
  @CacheEvict({ key: asIs }) async evict(id: unknown) {
    return id;
  }
}

describe('an object turned into text', () => {
  it.each([
    ['search', 'key'],
    ['list', 'tag'],
    ['row', 'tag'],
    ['forget', 'key'],
    ['change', 'tag'],
  ] as const)('is warned of once, in what %s makes its %s', async (method, kind) => {
    const { service } = await bootWith(Shop);
    await service[method]('tea');
    expect(warnings()).toEqual([]);

    await service[method]({ page: 1 });
    await service[method]([{ page: 2 }, 'more']);

    expect(warnings()).toEqual([expect.stringContaining(`Shop.${method}: a ${kind} holds "[object Object]"`)]);
  });

  it('is warned of in the key of a batch', async () => {
    const { cache } = await boot();

    await cache.getOrSetMany([{}], () => new Map(), { key: (id: unknown) => `row:${id}` });

    expect(warnings()).toEqual([expect.stringContaining('getOrSetMany: a key holds "[object Object]"')]);
  });
});

it('a fixed key is warned of once, and only when a call has arguments that it leaves out', async () => {
  const { service } = await bootWith(Shop);
  await service.fixed();
  await service.fixed(undefined, new AbortController().signal);
  expect(warnings()).toEqual([]);

  await service.fixed(1);
  await service.fixed(2);

  expect(warnings()).toEqual([expect.stringContaining('Shop.fixed has one fixed "key"')]);
});

it.each([
  ['byKey', 1, /^Shop.byKey: A key must .* It is the number 1\.$/],
  ['byTags', 'tea', /^Shop.byTags: Tags must be an array/],
  ['byTags', [1], /^Shop.byTags: A tag must .* It is the number 1\.$/],
  ['evict', undefined, /^@CacheEvict on Shop.evict: A key must .* It is undefined\.$/],
] as const)('the error names %s when its function makes %j', async (method, made, message) => {
  const { service } = await bootWith(Shop);

  await expect(service[method](made)).rejects.toMatchObject({
    code: 'INVALID_KEY',
    message: expect.stringMatching(message),
  });
});
