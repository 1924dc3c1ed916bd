import { jest } from '@jest/globals';
import { Readable } from 'node:stream';
import { VirtualTimeScheduler } from 'rxjs';
import { Cached } from '../../lib/index.js';
import { bootWith, warnings } from './app.js';

class Search {
  loads = 0;
  @Cached() async run(...args: unknown[]) {
    return { load: ++this.loads, count: args.length };
  }
  @Cached({ staleWhileRevalidate: '1h' }) async page(query: { page: number }) {
    return `page ${query.page}, load ${++this.loads}`;
  }
  async uncached() {}
}

class PageDto {
  constructor(public page: number) {}
}

describe('default keys', () => {
  it.each([
    [[1], ['1']],
    [
      ['a:b', 'c'],
      ['a', 'b:c'],
    ],
    [[new Set([1])], [new Set([2])]],
    [[null], [undefined]],
    [[new Date(1000)], [new Date(1001)]],
    [[new PageDto(1)], [new PageDto(2)]],
    [['x'.repeat(5000)], [`${'x'.repeat(5000)}y`]],
  ] as [unknown[], unknown[]][])('tell pair %# apart', async (first, second) => {
    const { service } = await bootWith(Search);

    for (const args of [first, second, first, second]) await service.run(...args);

    expect(service.loads).toBe(2);
  });

  it.each([
    [[{ 9: 1, 10: 2 }], [{ 10: 2, 9: 1 }]],
    [['a'], ['a', undefined]],
    [[new PageDto(1)], [new PageDto(1)]],
  ] as [unknown[], unknown[]][])('take pair %# for one call', async (first, second) => {
    const { service } = await bootWith(Search);

    expect(await service.run(...first)).toEqual(await service.run(...second));
    expect(service.loads).toBe(1);
  });

  const cycle: Record<string, unknown> = {};
  cycle.self = cycle;

  it.each([
    ['a function', () => 1],
    ['a stream', Readable.from([])],
    ['a cycle', cycle],
  ])('are done without, with one warning, when an argument is %s', async (_, argument) => {
    const { service, cache } = await bootWith(Search);

    for (const given of [argument, argument, { within: argument }]) await service.run(given);

    expect(service.loads).toBe(3);
    expect(cache.stats().names['Search.run']).toMatchObject({ bypassed: 3, loads: 0 });
    expect(warnings()).toEqual([expect.stringMatching(/Search\.run: .*"key".* uncached/)]);
  });

  it("are an error for such an argument with onUncacheable: 'throw'", async () => {
    const { service } = await bootWith(Search, { onUncacheable: 'throw' });

    await expect(service.run(cycle)).rejects.toMatchObject({ name: 'CacheError', code: 'INVALID_KEY' });
  });

  it.each([
    ['depth', () => JSON.parse('['.repeat(501) + ']'.repeat(501))],
    ['size', () => Array(1_000_001).fill(0)],
  ])('are an error past the limit on %s', async (_, make) => {
    const { service } = await bootWith(Search);

    await expect(service.run(make())).rejects.toMatchObject({ code: 'INVALID_KEY' });
    expect(service.loads).toBe(0);
  });

  it('are not needed by a part of a page, which is stored and takes its tags', async () => {
    class Pages {
      loads = 0;

      @Cached() async page() {
        return this.part(() => 1);
      }
      @Cached({ tags: ['given'], resultTags: () => ['found'] }) async part(pick: () => number) {
        return (this.loads += pick());
      }
    }
    const { service, cache } = await bootWith(Pages, { inheritTags: true });
    expect([await service.page(), await service.page()]).toEqual([1, 1]);

    await cache.invalidateTags(['given']);
    expect(await service.page()).toBe(2);
    await cache.invalidateTags(['found']);
    expect(await service.page()).toBe(3);
  });
});

describe('a paging loop that reuses one query', () => {
  it('loads each page as it was asked for', async () => {
    const { service } = await bootWith(Search);
    const pages = [];

    for (const query = { page: 1 }; query.page <= 3; query.page++) pages.push(service.page(query));

    expect((await Promise.all(pages)).map((text) => text.split(',')[0])).toEqual(['page 1', 'page 2', 'page 3']);
    expect(await service.page({ page: 1 })).toMatch(/^page 1,/);
  });

  it('refreshes the page that was read, though the query has moved on', async () => {
    const scheduler = new VirtualTimeScheduler();
    const { service, cache } = await bootWith(Search, { refresh: { scheduler } });
    const query = { page: 1 };
    await service.page(query);
    await cache.markStale(cache.keyOf(service, service.page, query));

    expect(await service.page(query)).toBe('page 1, load 1');
    query.page = 2;
    scheduler.flush();
    await cache.idle();

    expect(await service.page({ page: 1 })).toBe('page 1, load 2');
  });
});

describe('keyOf', () => {
  it('gives the key that a call uses', async () => {
    const { service, cache } = await bootWith(Search);
    await service.run('cats', 2);

    const key = cache.keyOf(service, service.run, 'cats', 2);
    await cache.delete(key);

    expect(key).toBe('Search.run("cats",2)');
    expect((await service.run('cats', 2)).load).toBe(2);
  });

  it('sees through a decorator above @Cached, and a spy', async () => {
    const Wrapped: MethodDecorator = (_target, _property, descriptor: PropertyDescriptor) => {
      const inner = descriptor.value;
      descriptor.value = function (...args: unknown[]) {
        return inner.apply(this, args);
      };
    };
    class Users {
      @Wrapped @Cached({ key: (id) => `user:${id}` }) async find(id: number) {
        return id;
      }
    }
    const { service, cache } = await bootWith(Users);

    expect(cache.keyOf(service, service.find, 7)).toBe('user:7');
    jest.spyOn(service, 'find');
    expect(cache.keyOf(service, service.find, 8)).toBe('user:8');
  });

  it('refuses a method that is not cached', async () => {
    const { service, cache } = await bootWith(Search);

    expect(() => cache.keyOf(service, service.uncached)).toThrow('must be a @Cached method of Search');
  });
});
