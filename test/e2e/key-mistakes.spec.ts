import { Cached, CacheEvict, CachePut, LoadSignal } from '../../lib/index.js';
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
  @CachePut({ key: (query) => `search:${query}` }) async save(query: unknown) {
    return query;
  }
  @CacheEvict({ resultTags: (value) => [`row:${value}`, 'list:tea'] }) async touch(query: unknown) {
    return query;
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
  const [one, other] = [{ page: 1 }, { page: 2 }];
  const warning = (where: string, kind: string) => [
    expect.stringContaining(`${where}: a ${kind} holds "[object Object]"`),
  ];

  it.each([
    ['search', 'key'],
    ['list', 'tag'],
    ['row', 'tag'],
  ] as const)('is not cached, with one warning, where %s makes its %s of it', async (method, kind) => {
    const { service, cache } = await bootWith(Shop);

    expect(await Promise.all([service[method](one), service[method](other)])).toEqual([one, other]);
    expect(await service[method](other)).toEqual(other);

    expect(cache.stats().names[`Shop.${method}`]).toMatchObject({ localHits: 0, storeHits: 0, shared: 0 });
    expect(warnings()).toEqual(warning(`Shop.${method}`, kind));
  });

  it.each(['forget', 'change', 'save'] as const)('stops the write of %s, which would end no entry', async (method) => {
    const { service } = await bootWith(Shop);

    await expect(service[method](one)).rejects.toMatchObject({
      code: 'INVALID_KEY',
      message: expect.stringContaining("object's fields"),
    });
  });

  it("keeps none of a write's other result tags from being ended", async () => {
    const { service, cache } = await bootWith(Shop);
    await service.list('tea');

    await service.touch(one);

    expect(await cache.of(service, service.list).entry('tea')).toBeUndefined();
    expect(warnings()).toEqual(warning('Shop.touch', 'tag'));
  });

  it.each(['getOrSet', 'getOrSetEntry', 'refresh'] as const)('shares no load of %s, nor its error', async (method) => {
    const { cache } = await boot();
    const read = (id: string) => cache[method](`row:${one}`, () => Promise.reject(id)).catch((error: unknown) => error);

    expect(await Promise.all([read('a'), read('b')])).toEqual(['a', 'b']);
    expect(warnings()).toEqual(warning('', 'key'));
  });

  it.each([Promise.resolve(1), new Map(), new Set()])('is not cached if it is %p either', async (object) => {
    const { cache } = await boot();

    expect([await cache.getOrSet(`row:${object}`, () => 1), await cache.getOrSet(`row:${object}`, () => 2)]).toEqual([
      1, 2,
    ]);
  });

  it('is not stored by set or add', async () => {
    const { cache } = await boot();

    await cache.set(`row:${one}`, 1);

    expect(await cache.add(`row:${one}`, 2)).toBe(false);
    expect(await cache.get(`row:${other}`)).toBeUndefined();
  });

  it('has a batch run uncached if it is in an id, and is an error if the id is the object', async () => {
    const { cache } = await boot();
    let loads = 0;
    const read = (...ids: unknown[]) =>
      cache.getOrSetMany(ids, (all) => new Map(all.map((id) => [id, ++loads])), { key: (id) => `row:${id}` });

    await read('a', String(one));

    expect([...(await read('a', String(one))).values()]).toEqual([3, 4]);
    expect(warnings()).toEqual(warning('getOrSetMany', 'key'));
    await expect(read(one)).rejects.toThrow("object's fields");
  });

  it('is an error in a scope', async () => {
    const { cache } = await boot({ context: { scope: () => `tenant ${one}` } });

    await expect(cache.getOrSet('k', () => 1)).rejects.toThrow('with no "[object Object]"');
    await expect(cache.getOrSet('k', () => 1, { scope: `${one}` })).rejects.toThrow('with no "[object Object]"');
  });
});

describe('a string for a key', () => {
  it('stops the boot if the method has a parameter, even an optional one', async () => {
    class Users {
      @Cached({ key: 'user:{id}' }) async find(id = 1) {
        return id;
      }
    }

    await expect(bootWith(Users)).rejects.toThrow(/Users.find: .* Write key: \(id\) =>/);
  });

  it('is an error at the call if only that shows the argument', async () => {
    class Users {
      async find(...ids: number[]) {
        return ids;
      }
    }
    const method = Object.getOwnPropertyDescriptor(Users.prototype, 'find')!;
    Cached({ key: 'users' })(Users.prototype, 'find', method);
    Object.defineProperty(Users.prototype, 'find', method);
    const { service } = await bootWith(Users);

    expect(await service.find()).toEqual([]);
    await expect(service.find(1)).rejects.toThrow('is no template');
  });

  it('fits a method that takes only the signal, or that is passed what it does not take', async () => {
    class Users {
      loads = 0;

      @Cached({ key: 'all' }) async all(@LoadSignal() signal?: AbortSignal) {
        signal?.throwIfAborted();
        return ++this.loads;
      }
    }
    const { service } = await bootWith(Users);

    expect([await service.all(), await Reflect.apply(service.all, service, [undefined, 'more'])]).toEqual([1, 1]);
  });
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
