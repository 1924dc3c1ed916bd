import { ConsoleLogger, Inject, Injectable, Logger, type Provider } from '@nestjs/common';
import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Cached,
  type CacheContext,
  type CachePolicy,
  CachePut,
  CacheService,
  getCacheToken,
  StampedeModule,
} from '../../lib/index.js';
import { Gate } from '../support/gate.js';
import { boot, compile, warnings, withCache } from './app.js';
import {
  CLS_ID,
  CLS_REQ,
  ClsModule,
  ClsPluginTransactional,
  ClsServiceManager,
  NoOpTransactionalAdapter,
  TransactionHost,
} from './cls.js';

const cls = ClsServiceManager.getClsService<any>();
const within = <T>(store: object, work: () => T) => cls.runWith({ ...store }, work);
const scope = () => cls.get('tenant');
/** As the manual has it. */
const TENANTS: CacheContext = {
  scope,
  aroundRefresh: (run, refresh) => cls.run({ ifNested: 'inherit' }, () => (cls.set('tenant', refresh.scope), run())),
};
const bootCls = (context?: CacheContext, providers: Provider[] = [], imports: any[] = []) =>
  boot({ context }, { imports: [ClsModule.forRoot({ global: true }), ...imports], providers });

/** Reads one key in each store, at once and then in turn. Gives the answers of the second round, and the loads. */
async function visit(cache: CacheService, stores: object[], loader: () => unknown, policy?: CachePolicy) {
  let loads = 0;
  const read = (store: object) =>
    within(store, () => cache.getOrSet('k', async () => (loads++, await null, loader()), policy));
  const atOnce = await Promise.all(stores.map(read));
  const answers = [];
  for (const store of stores) answers.push(await read(store));
  expect(answers).toEqual(atOnce);
  return { answers, loads };
}

describe('G10: a load that reads nestjs-cls, with no scope', () => {
  const A = { tenant: 'a', user: { tenant: 'a' }, [CLS_REQ]: { headers: { host: 'a' } } };
  const B = { tenant: 'b', user: { tenant: 'b' }, [CLS_REQ]: { headers: { host: 'b' } } };

  it.each<[string, () => unknown, string]>([
    ['a key', () => cls.get('tenant'), 'tenant'],
    ['a path', () => cls.get('user.tenant'), 'user'],
    ['the whole store', () => cls.get().tenant, 'tenant'],
    ['a copy of the store', () => ({ ...cls.get() }).tenant, '(its keys)'],
    ['the request', () => cls.get(CLS_REQ).headers.host, 'CLS_REQ'],
    ['a nested context', () => cls.run({ ifNested: 'inherit' }, () => cls.get('tenant')), 'tenant'],
  ])('gives each caller its own, by %s', async (_how, loader, name) => {
    const { cache } = await bootCls();

    expect((await visit(cache, [A, B], loader)).answers).toEqual(['a', 'b']);
    expect(warnings()).toEqual([expect.stringContaining(`ignore: ["${name}"]`)]);
  });

  it.each<[string, () => unknown]>([
    ['get', () => cls.get('tenant') ?? 'all'],
    ['has', () => (cls.has('tenant') ? cls.get('tenant') : 'all')],
    ['isActive', () => (cls.isActive() ? cls.get('tenant') : 'all')],
  ])('stores nothing that it built from the lack of a context, by %s', async (_how, loader) => {
    const { cache } = await bootCls();

    expect([await cache.getOrSet('k', loader), await within(A, () => cache.getOrSet('k', loader))]).toEqual([
      'all',
      'a',
    ]);
  });

  it('keeps private what is built from it, and a value that only holds the store', async () => {
    const { cache } = await bootCls();

    expect((await visit(cache, [A, B], () => cache.getOrSet('part', scope))).answers).toEqual(['a', 'b']);
    const held = await visit(cache, [{ tenant: 'a' }, { tenant: 'b' }], () =>
      cache.getOrSet('part', () => [cls.get()]),
    );
    expect(held.answers).toEqual([[{ tenant: 'a' }], [{ tenant: 'b' }]]);
  });

  it('also in a module that was never initialised', async () => {
    const module = await compile(withCache({ imports: [ClsModule.forRoot({ global: true })] }));

    expect((await visit(module.get(CacheService), [A, B], scope)).answers).toEqual(['a', 'b']);
  });

  it.each<[string, CachePolicy]>([
    ['ignore', { ignore: ['tenant', 'user.tenant'] }],
    ['scope: false', { scope: false }],
  ])('is cached with %s', async (_how, policy) => {
    const { cache } = await bootCls();

    expect((await visit(cache, [A, B], () => cls.get('tenant') + cls.get('user').tenant, policy)).loads).toBe(1);
    expect(warnings()).toEqual([]);
  });

  it('is cached if it reads only what it has set itself', async () => {
    const { cache } = await bootCls();
    const loader = () =>
      cls.run(
        { ifNested: 'inherit' },
        () => (cls.set('tenant', 'a'), cls.set('seen.by', cls.get('tenant')), cls.get('seen.by')),
      );

    expect(await visit(cache, [A, B], loader)).toEqual({ answers: ['a', 'a'], loads: 1 });
  });
});

describe('G10: a load whose scope or key reads the context', () => {
  const users = [1, 2].map((id) => ({ tenant: 'a', user: { id, tenant: 'a' } }));

  it('is cached for each tenant', async () => {
    const { cache } = await bootCls(TENANTS);

    expect(await visit(cache, [{ tenant: 'a' }, { tenant: 'b' }], scope)).toEqual({ answers: ['a', 'b'], loads: 2 });
    expect(warnings()).toEqual([]);
  });

  it("is cached under a scope of its own only if that is the context's", async () => {
    const { cache } = await bootCls(TENANTS);

    expect((await visit(cache, [{ tenant: 'a' }], scope, { scope: 'a' })).loads).toBe(1);
    expect((await visit(cache, [{ tenant: 'a' }, { tenant: 'b' }], scope, { scope: 'c' })).answers).toEqual(['a', 'b']);
  });

  it('accounts for the field that the scope read, and for no other of the same object', async () => {
    const { cache } = await bootCls({ scope: () => cls.get('user').tenant });

    expect((await visit(cache, users, () => cls.get('user').id)).answers).toEqual([1, 2]);
    expect((await visit(cache, users, async () => (await cls.get('user')).tenant)).loads).toBe(1);
    expect(warnings()).toEqual([expect.stringContaining('ignore: ["user.id"]')]);
  });

  class Member {
    readonly tenant = 'a';
    assertAdmin() {
      throw new Error('forbidden');
    }
  }
  class Admin extends Member {
    override assertAdmin() {}
  }
  const roles = new WeakMap<object, string>();

  it.each<[string, (user: any) => unknown]>([
    ['its class', (user) => user.tenant && user instanceof Admin],
    ['its constructor', (user) => user.tenant && user.constructor === Admin],
    ['a method that throws', async (user) => user.assertAdmin()],
    ['the object whole', (user) => roles.get(user)],
  ])('does not account for %s', async (_what, read) => {
    const { cache } = await bootCls({ scope: () => cls.get('user').tenant });
    const loader = () => Promise.resolve(read(cls.get('user'))).catch(() => 'refused');

    await within({ user: new Member() }, () => cache.getOrSet('k', loader));

    expect(await cache.getEntry('k', { scope: 'a' })).toBeUndefined();
  });

  it('accounts for a field deep in frozen objects', async () => {
    const { cache } = await bootCls({ scope: () => cls.get('user').team.id });
    const stores = [1, 2].map((id) => ({ user: Object.freeze({ id, team: Object.freeze({ id: 'a' }) }) }));

    expect(await visit(cache, stores, () => cls.get('user').team.id)).toEqual({ answers: ['a', 'a'], loads: 1 });
  });

  it('leaves a function in the context as it is', async () => {
    const { cache } = await bootCls();
    const client = Object.assign(() => {}, { url: 'here' });
    const loader = () => [cls.get('client').url, new (cls.get('Member'))().tenant];

    const { answers } = await visit(cache, [{ client, Member }], loader, { ignore: ['client', 'Member'] });

    expect(answers).toEqual([['here', 'a']]);
  });

  it("stores no result of a @CachePut that holds the scope's object", async () => {
    class Profiles {
      @CachePut({ key: 'me' }) async save() {
        return cls.get('user').tenant && { me: cls.get('user') };
      }
    }
    const { app, cache } = await bootCls({ scope: () => cls.get('user').tenant }, [Profiles]);
    await within(users[0]!, () => app.get(Profiles).save());

    expect(await cache.get('me', { scope: 'a' })).toBeUndefined();
  });

  it('accounts for what a key function read', async () => {
    class Profiles {
      loads = 0;
      @Cached({ key: () => `profile:${cls.get('user').id}` }) async mine() {
        return [cls.get('user.id'), ++this.loads];
      }
    }
    const profiles = (await bootCls(undefined, [Profiles])).app.get(Profiles);
    const answers = [];
    for (const user of [...users, ...users]) answers.push(await within(user, () => profiles.mine()));

    expect(answers.join(' ')).toBe('1,1 2,2 1,1 2,2');
  });

  it('stores nothing if the context has moved away and back', async () => {
    const { cache } = await bootCls(TENANTS);
    const [started, inB, read, backInA] = [new Gate(), new Gate(), new Gate(), new Gate()];
    const loader = async () => {
      scope();
      started.open();
      await inB.passed;
      const rows = scope();
      read.open();
      return backInA.passed.then(() => rows);
    };

    await within({ tenant: 'a' }, async () => {
      const loading = cache.getOrSet('k', loader);
      await started.passed;
      cls.set('tenant', 'b');
      inB.open();
      await read.passed;
      cls.set('tenant', 'a');
      backInA.open();
      await loading;
    });

    expect(await cache.get('k', { scope: 'a' })).toBeUndefined();
  });

  it.each([[[]], [['database']]])('gives each tenant of a job its own database, with ignore: %j', async (ignore) => {
    const { cache } = await bootCls(TENANTS);
    const rows = () => cache.getOrSet('rows', () => cls.get('database'), { staleWhileRevalidate: '1h', ignore });
    const answers: string[] = [];

    await within({}, async () => {
      for (let round = 0; round < 3; round++) {
        for (const tenant of ['a', 'b']) {
          cls.set('tenant', tenant);
          cls.set('database', tenant);
          answers.push(await rows());
        }
        await cache.idle();
        if (round === 0) for (const tenant of ['a', 'b']) await cache.markStale('rows', { scope: tenant });
      }
    });

    expect(answers.join('')).toBe('ababab');
    expect(cache.stats().names.default!.misses).toBe(ignore.length > 0 ? 2 : 6);
  });

  it("has the default cache's context in a named one, unless that has its own", async () => {
    const named = [{ name: 'pages' }, { name: 'own', context: {} }].map((options) => StampedeModule.forRoot(options));
    const { app } = await bootCls(TENANTS, [], named);
    const tenants = [{ tenant: 'a' }, { tenant: 'b' }];

    expect(await visit(app.get(getCacheToken('pages')), tenants, scope)).toEqual({ answers: ['a', 'b'], loads: 2 });
    expect(await visit(app.get(getCacheToken('own')), tenants, scope)).toEqual({ answers: ['a', 'b'], loads: 4 });
  });

  it('stores no result of a @CachePut that read more than its key', async () => {
    class Banners {
      @CachePut({ key: 'banner' }) async save() {
        return `for ${cls.get('user').id}`;
      }
    }
    const { app, cache } = await bootCls(undefined, [Banners]);
    await cache.set('banner', 'old');
    await within(users[0]!, () => app.get(Banners).save());

    expect(await cache.get('banner')).toBeUndefined();
  });
});

describe('what has no bearing on a result', () => {
  const stores = [1, 2].map((id) => ({ [CLS_ID]: id, requestId: id, user: { id } }));
  const lines: unknown[] = [];
  class AppLogger extends ConsoleLogger {
    override log() {
      lines.push(cls.isActive() && cls.get('user').id);
    }
  }

  it.each<[string, () => unknown]>([
    ["a request's id", () => void [cls.getId(), cls.get(CLS_ID), cls.get('requestId')]],
    ["Nest's logger", () => new Logger('Shop').log('loading')],
    ["Nest's static logger", () => Logger.log('loading')],
    ["the app's own logger", () => new AppLogger().log()],
  ])('leaves a load cached: %s', async (what, loader) => {
    const { cache, app } = await bootCls();
    app.useLogger({ log: () => AppLogger.prototype.log.call({}), warn() {}, error() {} });
    lines.length = 0;

    expect((await visit(cache, stores, loader)).loads).toBe(1);
    expect(lines).toEqual(what.includes('logger') ? [1] : []);
  });

  it("so does a transaction host, unless the caller's transaction is open", async () => {
    const adapter = new NoOpTransactionalAdapter({ tx: {}, disableWarning: true });
    const plugins = [new ClsPluginTransactional({ adapter })];
    const { app, cache } = await boot({}, { imports: [ClsModule.forRoot({ global: true, plugins })] });
    const host = app.get(TransactionHost);
    const query = () => void host.tx;

    await cache.getOrSet('outside a request', query);
    await within({}, () => cache.getOrSet('in a request', query));
    await within(stores[0]!, () => cache.getOrSet('with its own', () => host.withTransaction(async () => query())));
    await host.withTransaction(() => cache.getOrSet("in the caller's", query));

    const keys = ['outside a request', 'in a request', 'with its own', "in the caller's"];
    expect(await Promise.all(keys.map(async (key) => !!(await cache.getEntry(key))))).toEqual([
      true,
      true,
      true,
      false,
    ]);
  });

  it('but not a service that is only named like a logger', async () => {
    class DataLoggerService {
      info() {
        return cls.get('user').id;
      }
    }
    const { cache } = await bootCls();

    expect((await visit(cache, stores, () => new DataLoggerService().info())).answers).toEqual([1, 2]);
  });

  it("and so do the cache's own questions", async () => {
    const { cache } = await bootCls({ bypass: () => cls.has('transaction') });

    expect((await visit(cache, stores, () => cache.getOrSet('part', () => 1))).loads).toBe(1);
  });
});

describe("G10: a load that reads an AsyncLocalStorage of the app's", () => {
  @Injectable()
  class Holder {
    readonly storage = new AsyncLocalStorage<any>();
  }
  @Injectable()
  class StaticHolder {
    static readonly shared = new AsyncLocalStorage<any>();
    get storage() {
      return StaticHolder.shared;
    }
  }
  @Injectable()
  class User {
    constructor(@Inject(AsyncLocalStorage) readonly storage: AsyncLocalStorage<any>) {}
  }
  const STORES: [string, (tenant: string) => unknown, (store: any) => string][] = [
    ['an object', (tenant) => ({ tenant }), (store) => store.tenant],
    ['a frozen object', (tenant) => Object.freeze({ tenant }), (store) => store.tenant],
    ['a Map', (tenant) => new Map([['tenant', tenant]]), (store) => store.get('tenant')],
    ['text', (tenant) => tenant, (store) => store],
    ['an instance', (tenant) => new URL(`http://${tenant}`), (store) => store.host],
  ];

  describe.each([
    ['is a provider', User],
    ['is a field of one', Holder],
    ['is a static field of one', StaticHolder],
  ])('which %s', (_where, type) => {
    it.each(STORES)('is private unless its scope reads the same, in %s', async (_kind, storeOf, tenantIn) => {
      for (const isScoped of [false, true]) {
        const tenant = () => tenantIn(storage.getStore());
        const providers = [type, { provide: AsyncLocalStorage, useValue: new AsyncLocalStorage() }];
        const { app, cache } = await boot({ context: isScoped ? { scope: tenant } : {} }, { providers });
        const { storage } = app.get<Holder>(type);
        const answers = [];
        for (const name of 'abab') answers.push(await storage.run(storeOf(name), () => cache.getOrSet('k', tenant)));

        expect([answers.join(''), cache.stats().names.default!.loads]).toEqual(['abab', isScoped ? 2 : 4]);
      }
    });
  });

  it('is cached if it opens the store itself, and leaves the store as it is outside a load', async () => {
    const { app, cache } = await boot({}, { providers: [Holder] });
    const { storage } = app.get(Holder);
    const store = { tenant: 'a' };

    await storage.run(store, () =>
      cache.getOrSet('k', () => storage.run({ ...store }, () => storage.getStore().tenant)),
    );

    expect([await cache.get('k'), storage.run(store, () => storage.getStore() === store)]).toEqual(['a', true]);
  });
});
