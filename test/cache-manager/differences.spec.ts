// What is ours alone: sharing, refusals, and the hazards that come with a shared load.
import { jest } from '@jest/globals';
import {
  ClassSerializerInterceptor,
  Controller,
  ForbiddenException,
  Get,
  SerializeOptions,
  StreamableFile,
  UseInterceptors,
} from '@nestjs/common';
import { APP_INTERCEPTOR, Reflector } from '@nestjs/core';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { ExpressAdapter } from '@nestjs/platform-express';
import { Exclude } from 'class-transformer';
import { Keyv } from 'keyv';
import { defer, firstValueFrom, NEVER, type Observable, of, startWith } from 'rxjs';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { Cache, CacheInterceptor, CacheKey, CacheModule, CacheTTL } from '../../lib/cache-manager/index.js';
import { Cached, CacheEvict, CacheService, getCacheToken, StampedeModule } from '../../lib/index.js';
import { CacheOutage, StampedeTestingModule } from '../../lib/testing/index.js';
import { boot, compile, counter, logs, serve, warnings } from '../e2e/app.js';
import { Gate, until } from '../support/gate.js';

const server = await startRedis();
afterAll(() => server.stop());

const cacheOf = async (options?: any, ...imports: any[]) =>
  (await compile({ imports: [CacheModule.register(options), ...imports] })).get(Cache);
const turn = () => new Promise(setImmediate);
const useFakeTimers = () => jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate'] });

afterEach(() => void jest.useRealTimers());

describe('beside StampedeModule', () => {
  it('reads, writes and invalidates the keys of a method that has moved', async () => {
    let loads = 0;
    class Products {
      @Cached({ key: 'product' }) async find() {
        return ++loads;
      }
      @CacheEvict({ key: 'product' }) async change() {}
    }
    const { app } = await boot({}, { imports: [CacheModule.register()], providers: [Products] });
    const [cache, products] = [app.get(Cache), app.get(Products)];

    expect([await products.find(), await cache.wrap('product', () => -1)]).toEqual([1, 1]);
    await cache.del('product');
    expect(await products.find()).toBe(2);
    await cache.set('product', 7);
    expect(await products.find()).toBe(7);
    await products.change();
    expect(await cache.get('product')).toBeUndefined();
    expect(logs.filter((line) => /Caching|is off/.test(line))).toHaveLength(1);
  });

  it('shares the named cache that it is given', async () => {
    const imports = [StampedeModule.forRoot({ name: 'old' }), CacheModule.register({ cache: 'old' })];
    const { app, cache } = await boot({}, { imports });

    await app.get(Cache).set('a', 1);

    expect([await app.get(getCacheToken('old')).get('a'), await cache.get('a')]).toEqual([1, undefined]);
  });

  it("keeps to the cache's tenants", async () => {
    let tenant: string | undefined = 'a';
    const cache = await cacheOf({}, StampedeModule.forRoot({ context: { scope: () => tenant } }));
    const errors: unknown[] = [];
    cache.on('get', ({ error }) => errors.push(error));
    await cache.set('k', 1);

    tenant = 'b';
    expect(await cache.get('k')).toBeUndefined();
    tenant = undefined;
    await expect(cache.get('k')).rejects.toMatchObject({ code: 'INVALID_KEY' });
    expect(errors).toMatchObject([{ code: 'INVALID_KEY' }]);
  });

  it('warns when two registrations come to share their keys', async () => {
    await cacheOf({}, StampedeModule.forRoot(), CacheModule.register());

    expect(warnings()).toEqual([expect.stringContaining('Several registrations share one cache')]);
  });
});

it('G6: works through an outage of the testing kit, which keeps it from its Redis', async () => {
  const app = await compile({
    imports: [CacheModule.register({ redis: server.url }), StampedeTestingModule],
  });
  const [cache, outage] = [app.get(Cache), app.get(CacheOutage)];
  await cache.set('a', 'old');

  outage.start();
  expect([await cache.del('a'), await cache.wrap('b', () => 1)]).toEqual([true, 1]);
  await outage.end();

  expect(await cache.get('a')).toBeUndefined();
  expect(() => app.get(CacheService)).toThrow();
});

describe('it refuses', () => {
  it.each<[object, string, ...any[]]>([
    [{ stores: [new Keyv()] }, 'write redis: url'],
    [{ stores: new Keyv() }, 'write redis: url'],
    [{ store: async () => ({}) }, '"store" '],
    [{ host: 'localhost' }, '"host" is not an option'],
    [{ ttl: NaN }, '"ttl" must be a number of milliseconds. It is NaN'],
    [{ refreshThreshold: '5 min' }, '"refreshThreshold" must be a number'],
    [{ cache: 'old' }, 'no cache named "old"'],
    [{ redis: server.url }, '"redis" goes there', StampedeModule.forRoot()],
    [{ namespace: 'shop' }, '"namespace" goes there', StampedeModule.forRoot()],
  ])('the options of row %# at boot', async (options, message, ...imports) => {
    await expect(cacheOf(options, ...imports.filter((one) => one.module))).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining(message),
    });
  });

  it("an older release's ttl, and a value that refers to itself, and keeps what was there", async () => {
    const cache = await cacheOf({ ttl: ' 5000 ' }, StampedeModule.forRoot());
    const loop: any = {};
    loop.self = loop;
    await cache.set('a', 1);

    await expect(cache.set('a', 2, { ttl: 5 } as any)).rejects.toThrow('"ttl" must be a number');
    await expect(cache.set('a', loop)).rejects.toMatchObject({ code: 'UNCACHEABLE_VALUE' });
    expect(await cache.get('a')).toBe(1);
    expect((await cache.ttl('a'))! - Date.now()).toBeLessThanOrEqual(5000);
  });
});

describe('wrap', () => {
  it.each([
    ['set', 'new'],
    ['del', undefined],
    ['clear', undefined],
  ] as const)('G4: in memory, does not undo a %s', async (write, after) => {
    const [cache, gate] = [await cacheOf(), new Gate()];
    const loading = cache.wrap('a', () => gate.passed.then(() => 'old'));
    await turn();

    await cache[write]('a', 'new');
    gate.open();

    expect([await loading, await cache.get('a')]).toEqual(['old', after]);
  });

  it('in memory, answers every caller though their objects are evicted', async () => {
    const cache = await cacheOf({ local: { maxEntries: 2 } });
    const keys = [...'abcdefabcdef'];

    expect(await Promise.all(keys.map((key) => cache.wrap(key, async () => key)))).toEqual(keys);
    expect((await cache.mget([...'abcdef'])).filter(Boolean).length).toBeLessThanOrEqual(2);
  });

  it('has no deadline, and those who wait for a load that hangs share another', async () => {
    useFakeTimers();
    const [cache, slow, hung] = [await cacheOf(), new Gate(), new Gate()];
    const next = counter();
    const stored = cache.wrap('slow', () => slow.passed.then(() => 'slow'));
    const calls = [cache.wrap('a', () => hung.passed.then(() => 0)), cache.wrap('a', next), cache.wrap('a', next)];
    await turn();

    jest.advanceTimersByTime(599_000);
    slow.open();
    expect([await stored, await cache.get('slow')]).toEqual(['slow', 'slow']);
    jest.advanceTimersByTime(1000);
    expect(await Promise.all(calls.slice(1))).toEqual([1, 1]);
    hung.open();
    expect([await calls[0], await cache.get('a')]).toEqual([0, 1]);
  });
});

describe('the interceptor', () => {
  it.each([
    ['an error', 403, (user: string) => Promise.reject(new ForbiddenException(user))],
    ['a stream', 200, async (user: string) => new StreamableFile(Buffer.from(user))],
    ['a value with a negative ttl', 200, async (user: string) => user, -1],
  ])('hands %s to no other request', async (_, status, answer, ttl = 0) => {
    const gate = new Gate();
    const users = ['ann', 'bob', 'cy'];
    const unanswered = [...users];
    @Controller()
    class Routes {
      @Get() @UseInterceptors(CacheInterceptor) @CacheTTL(ttl) async get() {
        await gate.passed;
        // By nothing that the cache could see the handler read.
        return answer(unanswered.pop()!);
      }
    }
    const { cache, request } = await serve(new ExpressAdapter(), {
      imports: [CacheModule.register()],
      controllers: [Routes],
    });

    const responses = Promise.all(users.map(() => request('/')));
    await until(() => cache.stats().names.CacheInterceptor?.misses === 3);
    gate.open();

    const answers = (await responses).map(async (one) => [/ann|bob|cy/.exec(await one.text())?.[0], one.status]);
    expect((await Promise.all(answers)).sort()).toEqual(users.map((user) => [user, status]));
  });

  it('stores no value that the class serializer would send differently on a hit', async () => {
    let runs = 0;
    class Account {
      run = ++runs;
      @Exclude() password = 'secret';
    }
    @Controller()
    @UseInterceptors(CacheInterceptor)
    class Routes {
      @Get('leaks') leaks() {
        return new Account();
      }
      @Get('typed') @SerializeOptions({ type: Account }) typed() {
        return new Account();
      }
      @Get('harmless') harmless() {
        return new (class Item {
          run = ++runs;
        })();
      }
    }
    const { request } = await serve(new ExpressAdapter(), {
      imports: [CacheModule.register()],
      controllers: [Routes],
      providers: [{ provide: APP_INTERCEPTOR, useClass: ClassSerializerInterceptor }],
    });
    const twice = async (path: string) => [await (await request(path)).json(), await (await request(path)).json()];

    expect(await twice('/leaks')).toEqual([{ run: 1 }, { run: 2 }]);
    expect(await twice('/harmless')).toEqual([{ run: 3 }, { run: 3 }]);
    expect(await twice('/typed')).toEqual([{ run: 4 }, { run: 4 }]);
    expect(warnings()).toEqual([expect.stringContaining('Routes.leaks is not cached')]);
  });

  class Messages {
    @CacheKey('k') handle() {}
  }
  function intercept(cache: unknown, handler: Observable<unknown>) {
    const context = new ExecutionContextHost([], Messages, Messages.prototype.handle);
    context.setType('rpc');
    return new CacheInterceptor(cache, new Reflector()).intercept(context, { handle: () => handler });
  }

  it.each<[string, Observable<unknown>, (leave: () => void) => void, unknown]>([
    ['has left', NEVER, (leave) => leave(), 'own'],
    ['hangs', NEVER, () => jest.advanceTimersByTime(60_000), 'own'],
    ['streams without end', NEVER.pipe(startWith('first')), () => {}, 'first'],
  ])('answers a call that came after one that %s', async (_, first, act, expected) => {
    useFakeTimers();
    const cache = await cacheOf();
    const subscription = (await intercept(cache, first)).subscribe();
    await turn();
    const second = firstValueFrom(await intercept(cache, of('own')));
    await turn();

    act(() => subscription.unsubscribe());

    expect(await second).toBe(expected);
    subscription.unsubscribe();
  });

  it('G4: does not undo a del in a call that has given up on the load before it', async () => {
    useFakeTimers();
    const cache = await cacheOf();
    (await intercept(cache, NEVER)).subscribe();
    await turn();
    const overtaken = defer(() => cache.del('k').then(() => 'old'));
    const second = firstValueFrom(await intercept(cache, overtaken));
    await turn();

    jest.advanceTimersByTime(60_000);

    expect([await second, await turn().then(() => cache.get('k'))]).toEqual(['old', undefined]);
  });

  it('sends a value that it cannot store, and logs no key', async () => {
    const cache = await cacheOf({}, StampedeModule.forRoot());

    expect(await firstValueFrom(await intercept(cache, of(1n)))).toBe(1n);
    expect(logs.filter((line) => line.startsWith('error'))).toEqual([expect.stringContaining('was not stored')]);
  });

  it("works on a test's mock of the cache", async () => {
    const values = new Map();
    const mock = {
      get: async (key: string) => values.get(key),
      set: async (key: string, value: unknown) => values.set(key, value),
    };
    const handler = defer(counter());

    expect(await firstValueFrom(await intercept(mock, handler))).toBe(1);
    expect(await firstValueFrom(await intercept(mock, handler))).toBe(1);
  });
});
