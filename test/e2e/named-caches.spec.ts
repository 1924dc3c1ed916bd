import { Injectable, type Provider, Scope } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import { Redis } from 'ioredis';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import {
  Cached,
  CacheEvict,
  CachePut,
  CacheService,
  getCacheToken,
  InjectCache,
  StampedeModule,
  type StampedeOptions,
} from '../../lib/index.js';
import { CacheOutage, StampedeTestingModule } from '../../lib/testing/index.js';
import { boot, compile, counter, logs, warnings } from './app.js';

let loads = 0;
beforeEach(() => void (loads = 0));

class Shop {
  @Cached({ key: 'k', tags: ['t'] }) async product() {
    return ++loads;
  }
  @Cached({ key: 'k', tags: ['t'], cache: 'sessions' }) async session() {
    return ++loads;
  }
  @CacheEvict({ tags: ['t'], cache: 'sessions' }) async logOut() {}
  @CacheEvict({ key: 'k' }) @CacheEvict({ key: 'k', cache: 'sessions' }) async reset() {}
  @CachePut({ key: 'k', tags: ['t'], cache: 'sessions' }) async logIn() {
    return 0;
  }
}

const both = async (shop: Shop) => [await shop.product(), await shop.session()];
const named = (options?: StampedeOptions) => StampedeModule.forRoot({ name: 'sessions', ...options });

async function bootBoth(providers: Provider[] = [Shop], main: StampedeOptions = {}, other: StampedeOptions = {}) {
  const { app, cache } = await boot(main, { imports: [named(other)], providers });
  return { app, cache, sessions: app.get<CacheService>(getCacheToken('sessions')) };
}

describe('a named cache', () => {
  it('is the only one that its decorators read, write and invalidate', async () => {
    const { app, cache, sessions } = await bootBoth();
    const shop = app.get(Shop);

    expect([await both(shop), await both(shop)].flat()).toEqual([1, 2, 1, 2]);
    expect([await cache.get('k'), await sessions.get('k')]).toEqual([1, 2]);
    await shop.logOut();
    expect(await both(shop)).toEqual([1, 3]);
    await shop.logIn();
    expect(await both(shop)).toEqual([1, 0]);
    await shop.reset();
    expect(await both(shop)).toEqual([4, 5]);
    expect([cache, sessions].map((one) => Object.keys(one.stats().names))).toEqual([
      ['Shop.product', 'default'],
      ['Shop.session', 'default'],
    ]);
  });

  it.each<[string, Provider]>([
    ['a factory', { provide: Shop, useFactory: () => new Shop() }],
    ['a value', { provide: Shop, useValue: new Shop() }],
    ['request-scoped', { provide: Shop, useClass: Shop, scope: Scope.REQUEST }],
    ['a request-scoped factory', { provide: Shop, useFactory: () => new Shop(), scope: Scope.REQUEST }],
    ['a subclass', { provide: Shop, useClass: class Outlet extends Shop {} }],
  ])('reaches a provider that is %s', async (_, provider) => {
    const { app, sessions } = await bootBoth([provider]);

    expect([await both(await app.resolve(Shop)), await both(await app.resolve(Shop))].flat()).toEqual([1, 2, 1, 2]);
    expect(await sessions.get('k')).toBe(2);
  });

  it('is followed by bind, of and keyOf on any service', async () => {
    const { cache, sessions } = await bootBoth([]);
    const shop = sessions.bind(new Shop());

    await cache.of(shop, shop.session).set(7);
    await sessions.of(shop, shop.product).set(8);

    expect(await both(shop)).toEqual([8, 7]);
    expect(cache.keyOf(shop, shop.session)).toBe('k');
  });

  it('is injected by name, has its own options, and needs no default cache', async () => {
    @Injectable()
    class Reader {
      constructor(@InjectCache('sessions') readonly cache: CacheService) {}
    }
    const root = StampedeModule.forRootAsync({ name: 'sessions', useFactory: () => ({ defaults: { tags: ['own'] } }) });
    const app = await (await compile({ imports: [root], providers: [Reader, Shop] })).init();

    expect((await app.get(Reader).cache.getOrSetEntry('a', () => 1)).tags).toEqual(['own']);
    expect([await app.get(Shop).session(), await app.get(Shop).session()]).toEqual([1, 1]);
    expect(() => app.get(CacheService)).toThrow();
    expect([getCacheToken(), getCacheToken('default')]).toEqual([CacheService, CacheService]);
  });

  it('has its own store and health, under its name as the namespace', async () => {
    const server = await startRedis();
    const client = new Redis(server.url);
    try {
      const { app, cache, sessions } = await bootBoth([Shop], {}, { redis: server.url });
      await both(app.get(Shop));

      expect(await client.keys('*:e')).toEqual(['sessions:{k}:e']);
      client.disconnect();
      await server.stop();
      await sessions.delete('k');
      expect([cache.health().status, sessions.health().status]).toEqual(['up', 'degraded']);
    } finally {
      client.disconnect();
      await server.stop();
    }
  });

  it('may stand for another cache', async () => {
    const alias = StampedeModule.forRootAsync({ name: 'sessions', inject: [CacheService], useFactory: (main) => main });
    const { app } = await boot({}, { imports: [alias], providers: [Shop] });

    expect(await both(app.get(Shop))).toEqual([1, 1]);
    await app.get(getCacheToken('sessions')).delete('k');
    expect(await both(app.get(Shop))).toEqual([2, 2]);
    expect(logs.filter((line) => line.includes('Caching'))).toHaveLength(1);
  });

  it('passes no tag to a load of another cache', async () => {
    const { cache, sessions } = await bootBoth([], { inheritTags: true }, { inheritTags: true });
    const page = async () => [
      await cache.getOrSet('a', counter(), { tags: ['same'] }),
      await sessions.getOrSet('b', counter(), { tags: ['other'] }),
    ];

    expect((await cache.getOrSetEntry('page', page)).tags).toEqual(['same']);
  });

  it('has a test outage of its own', async () => {
    const imports = [StampedeTestingModule.forRoot(), StampedeTestingModule.forRoot({ name: 'sessions' })];
    const app = await compile({ imports });
    const outage = app.get(CacheOutage);
    const health = () => ['default', 'sessions'].map((name) => app.get(getCacheToken(name)).health().status);

    outage.of('sessions').start();
    expect(health()).toEqual(['up', 'degraded']);
    outage.start();
    await outage.of('sessions').end();
    expect(health()).toEqual(['degraded', 'up']);
    expect(() => outage.of('session')).toThrow("no cache named 'session'");
  });
});

describe('the boot fails, before any store is opened,', () => {
  const options = { key: 'k', cache: 'session' };

  it.each([
    ['Cached', Cached(options)],
    ['CacheEvict', CacheEvict(options)],
    ['CachePut', CachePut(options)],
  ])('for @%s with an unknown cache', async (name, Decorator) => {
    class Typo {
      @Decorator async run() {}
    }
    for (const provider of [
      Typo,
      { provide: Typo, useValue: new Typo() },
      { provide: Typo, useClass: Typo, scope: Scope.REQUEST },
    ]) {
      await expect(bootBoth([provider])).rejects.toMatchObject({
        code: 'INVALID_OPTION',
        message: expect.stringContaining(`@${name} on Typo.run: there is no cache named "session". The app has "`),
      });
    }
    expect(logs.filter((line) => line.includes('Caching'))).toEqual([]);
  });

  it("for a method that contradicts the second cache's defaults", async () => {
    class Short {
      @Cached({ ttl: '1s', cache: 'sessions' }) async run() {}
    }

    await expect(bootBoth([Short], {}, { defaults: { jitter: '5s' } })).rejects.toThrow('"jitter"');
    expect(logs.filter((line) => line.includes('Caching'))).toEqual([]);
  });

  it("for a cache that is out of the class's reach", async () => {
    const imports = [{ module: class Elsewhere {}, imports: [named({ isGlobal: false })] }];

    await expect(boot({}, { imports, providers: [Shop] })).rejects.toThrow('the cache "sessions" is not global');
  });

  it('for a name that is taken, malformed or made by the factory', async () => {
    const made = StampedeModule.forRootAsync({ useFactory: () => ({ name: 'sessions' }) as object });

    await expect(compile({ imports: [named(), named()] })).rejects.toThrow('"sessions" }) is imported twice');
    await expect(compile({ imports: [made] })).rejects.toThrow('"name" goes beside "useFactory"');
    expect(() => named({ name: '{a}' })).toThrow('"name" must be');
    expect(() => InjectCache('')).toThrow('@InjectCache: "name" must be');
  });
});

it('an unknown cache is refused by bind, and warned of in a lazily loaded module', async () => {
  class Late extends Shop {}
  const { app, cache } = await boot();
  const lazy = await app.get(LazyModuleLoader).load(() => ({ module: class Lazy {}, providers: [Late] }));

  expect([await lazy.get(Late).session(), await lazy.get(Late).session()]).toEqual([1, 2]);
  expect(warnings()).toEqual([expect.stringContaining('forRoot({ name: "sessions" })')]);
  expect(() => cache.bind(new Shop())).toThrow('no cache named "sessions"');
});
