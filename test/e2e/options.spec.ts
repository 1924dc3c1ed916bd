import { Controller, Get, Inject, Injectable, Next, Req, Res, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { Cached, CacheError, CacheEvict, LoadSignal, StampedeModule } from '../../lib/index.js';
import { boot, bootWith, start } from './app.js';

const refusal = (message: RegExp) => ({ code: 'INVALID_OPTION', message: expect.stringMatching(message) });
const attempt = async (run: () => unknown) => run();

function declare(...decorators: any[]) {
  class Shop {
    async find() {}
  }
  Reflect.decorate(decorators, Shop.prototype, 'find', Object.getOwnPropertyDescriptor(Shop.prototype, 'find'));
}

describe.each([
  [{ ttl: 0 }, '"ttl" must be .*no "forever"'],
  [{ ttl: -1 }, '"ttl" must be .*It is -1'],
  [{ ttl: NaN }, '"ttl" must be .*It is NaN'],
  ['soon', `"ttl" must be .*It is 'soon'`],
  [{ beta: -1 }, '"beta" must be a number, 0 or more'],
  [{ jitter: 1.5 }, '"jitter" must be a fraction'],
  [{ ttl: '5s', jitter: '10s' }, '"jitter" .* must be shorter than "ttl"'],
  [{ tll: '5m' }, '"tll" is not an option. The options: ttl, '],
  [null, 'the policy must be an object or a duration'],
] as [any, string][])('the policy %j is refused by name', (policy, problem) => {
  it('when a class is defined', async () => {
    await expect(attempt(() => declare(Cached(policy)))).rejects.toMatchObject(
      refusal(RegExp(`^@Cached on Shop.find: ${problem}`)),
    );
  });

  it('at boot', async () => {
    await expect(boot({ defaults: policy })).rejects.toMatchObject(refusal(RegExp(`"defaults": ${problem}`)));
  });

  it('at a call', async () => {
    const { cache } = await boot();
    await cache.getOrSet('key', () => 1, {});

    const error = await cache.getOrSet('key', () => 1, policy).catch((thrown) => thrown);

    expect(error).toBeInstanceOf(CacheError);
    expect(error).toMatchObject(refusal(RegExp(`^CacheService.getOrSet: ${problem}`)));
  });
});

describe("the module's options", () => {
  const server = 'redis://127.0.0.1:1';

  it.each([
    [{ namespce: 'a' }, /"namespce" is not an option.*isGlobal/],
    [{ ttl: '5m' }, /"ttl" is not an option of the module. Put it in "defaults"/],
    [{ namespace: '' }, /"namespace" must be/],
    [{ namespace: '{a}' }, /"namespace" must be .* without braces/],
    [{ defaults: { name: 'a' } }, /"name" can have no default/],
    [{ local: 5 }, /"local" must be true or false; or an object with any of maxEntries/],
    [{ local: { maxLag: 0 } }, /in "local": "maxLag" must be/],
    [{ local: { max: 5 } }, /in "local": "max" is not an option/],
    [{ lock: { lease: 'long' } }, /in "lock": "lease" must be/],
    [{ lock: { quorum: [server, server, server] } }, /"lock.quorum" needs "redis"/],
    [{ redis: server, lock: { quorum: [server, server] } }, /"lock.quorum" must be an array of at least 3/],
    [{ redis: server, lock: { quorum: [server, '', server] } }, /"lock.quorum\[1\]" is empty/],
    [{ refresh: { scheduler: 'async' } }, /in "refresh": "scheduler" must be an RxJS scheduler/],
    [{ refresh: { concurrency: 0 } }, /in "refresh": "concurrency" must be/],
    [{ classes: [undefined] }, /"classes"\[0\] has undefined/],
    [{ onUncacheable: 'ignore' }, /"onUncacheable" must be 'warn' or 'throw'/],
    [{ context: { scope: 'a' } }, /in "context": "scope" must be a function/],
    [{ redisTimeout: -1 }, /"redisTimeout" must be/],
    [{ onUnavailable: true }, /"onUnavailable" must be 'continue' or 'throw'/],
    [{ maxValueBytes: '1mb' }, /"maxValueBytes" must be/],
    [{ enabled: 'no' }, /"enabled" must be true or false/],
    [{ isGlobal: 1 }, /"isGlobal" must be true or false/],
  ] as [any, RegExp][])('%j is refused by name', async (options, message) => {
    await expect(attempt(() => boot(options))).rejects.toMatchObject(refusal(message));
  });

  it.each([
    [{}, /exactly one of/],
    [{ useFactory: () => ({}), useClass: Object }, /exactly one of/],
    [{ useFactory: () => ({}), redis: server }, /"redis" is not an option/],
    [{ useFactory: () => ({ isGlobal: false }) }, /"isGlobal" .* beside/],
    [{ useFactory: () => undefined }, /the options must be an object/],
  ] as [any, RegExp][])('forRootAsync refuses case %#', async (options, message) => {
    await expect(attempt(() => start({ imports: [StampedeModule.forRootAsync(options)] }))).rejects.toMatchObject(
      refusal(message),
    );
  });

  it('G8: a URL in the wrong place stays out of the error', async () => {
    const url: any = 'redis://:hunter2@127.0.0.1:1';
    const boots = [
      () => boot(url),
      () => boot({ redis: server, lock: { quorum: url } }),
      () => start({ imports: [StampedeModule.forRootAsync({ useFactory: () => url })] }),
    ];

    for (const run of boots) await expect(attempt(run)).rejects.toMatchObject(refusal(/^(?!.*hunter2)/));
  });
});

describe('a decorator is refused where its class is defined', () => {
  it.each([
    ['twice', () => declare(Cached(), Cached()), /Shop.find: a method takes only one/],
    ['with an empty key', () => declare(Cached({ key: '' })), /"key" must be a string of 1 to/],
    ['with nothing to evict', () => declare(CacheEvict({})), /@CacheEvict on Shop.find: give "key"/],
    ['with an option of the other', () => declare(CacheEvict({ ttl: 1 } as any)), /"ttl" is not an option/],
    ['on a static method', () => Cached()(Array, 'of', { value: async () => 1 }), /instance methods only/],
    ['on a getter', () => Cached()({}, 'total', { get: () => 1 }), /instance methods only/],
    ['on a constructor parameter', () => LoadSignal()(Array, undefined, 0), /parameter of a @Cached method/],
  ])('%s', async (_, define, message) => {
    await expect(attempt(define)).rejects.toMatchObject(refusal(message));
  });
});

describe('boot fails', () => {
  it('for a second global forRoot, but not for one that is kept to its module', async () => {
    const second = (isGlobal: boolean) => ({ imports: [StampedeModule.forRoot({ namespace: 'other', isGlobal })] });

    await expect(boot({}, second(true))).rejects.toMatchObject(refusal(/imported twice. Use forFeature/));
    await expect(boot({}, second(false))).resolves.toBeDefined();
  });

  const namedUsers = (key?: string) => {
    class Users {
      @Cached({ key }) async find() {}
    }
    return Users;
  };

  it('for two classes that would share default keys, but not for two that give their keys', async () => {
    await expect(boot({}, { providers: [namedUsers(), namedUsers()] })).rejects.toMatchObject(
      refusal(/Users.find: two classes/),
    );
    await expect(boot({}, { providers: [namedUsers('a'), namedUsers('b')] })).resolves.toBeDefined();
  });

  it('for a request-scoped provider without a key, and one that depends on the request', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Basket {
      @Cached() async total() {}
    }
    class Profile {
      constructor(@Inject(REQUEST) readonly request: unknown) {}
      @Cached() async load() {}
    }

    await expect(boot({}, { providers: [Basket] })).rejects.toMatchObject(
      refusal(/Basket.total: .*request-scoped.*"key"/),
    );
    await expect(boot({}, { providers: [Profile] })).rejects.toMatchObject(refusal(/Profile.load: .*request-scoped/));
  });

  it('or else the first call does, for what a request-scoped factory makes', async () => {
    const Users = namedUsers();
    const { app } = await boot(
      {},
      { providers: [{ provide: 'users', useFactory: () => new Users(), scope: Scope.REQUEST }] },
    );

    await expect(attempt(async () => (await app.resolve('users')).find())).rejects.toMatchObject(
      refusal(/request-scoped/),
    );
  });

  it.each([
    ['@Req() without a key', Req(), undefined, /@Req\(\) needs a "key"/],
    ['@Res() without passthrough', Res(), 'key', /passthrough/],
    ['@Res() with passthrough', Res({ passthrough: true }), undefined, /status and headers.*@CachedResponse/],
    ['@Next()', Next(), 'key', /@Next\(\)/],
  ])('for a handler that takes %s', async (_, Parameter, key, message) => {
    @Controller()
    class Pages {
      @Cached({ key }) @Get() async home(@Parameter given: unknown) {
        return given;
      }
    }

    await expect(boot({}, { controllers: [Pages] })).rejects.toMatchObject(refusal(message));
  });

  it("for a method whose options contradict the module's defaults", async () => {
    class Ticker {
      @Cached('5s') async price() {}
    }

    await expect(bootWith(Ticker, { defaults: { jitter: '10s' } })).rejects.toMatchObject(
      refusal(/Ticker.price: "jitter"/),
    );
  });

  it('for two classes under one name, across forRoot and forFeature', async () => {
    const imports = [StampedeModule.forFeature({ classes: [namedUsers()] })];

    await expect(boot({ classes: [namedUsers()] }, { imports })).rejects.toMatchObject(
      refusal(/second class named "Users"/),
    );
  });
});
