import { Inject, Injectable, Module, type Provider, Scope } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import { inspect } from 'node:util';
import { Cached, CacheService, StampedeModule, type StampedeOptions } from '../../lib/index.js';
import { boot, bootWith, compile, start, warnings, withCache } from './app.js';

let loads = 0;
beforeEach(() => void (loads = 0));

class Catalog {
  @Cached({ key: 'catalog' }) async list() {
    return ++loads;
  }
}

const twice = async (catalog: Catalog) => [await catalog.list(), await catalog.list()];
const provide = Catalog;
const useFactory = () => new Catalog();

const KINDS: [string, () => Provider][] = [
  ['a class', () => Catalog],
  ['a factory', () => ({ provide, useFactory })],
  ['an async factory', () => ({ provide, useFactory: async () => new Catalog() })],
  ['a value', () => ({ provide, useValue: new Catalog() })],
  ['a transient class', () => ({ provide, useClass: Catalog, scope: Scope.TRANSIENT })],
  ['a transient factory', () => ({ provide, useFactory, scope: Scope.TRANSIENT })],
  ['a request-scoped class', () => ({ provide, useClass: Catalog, scope: Scope.REQUEST })],
  ['a request-scoped factory', () => ({ provide, useFactory, scope: Scope.REQUEST })],
];
// Nest lists nothing that a request-scoped factory makes, so only a factory that is there at boot can be watched.
const LISTED_KINDS = KINDS.filter(([kind]) => kind !== 'a request-scoped factory');
const STATIC_KINDS = KINDS.filter(([kind]) => !kind.includes('request'));

class Shop {
  warmed: number[] = [];
  constructor(@Inject(Catalog) readonly catalog: Catalog) {}
}

describe('a provider is cached', () => {
  it.each(KINDS)('when it is %s, and its instances share entries', async (_, provider) => {
    const { app } = await boot({}, { providers: [provider()] });

    expect([await twice(await app.resolve(Catalog)), await twice(await app.resolve(Catalog))].flat()).toEqual([
      1, 1, 1, 1,
    ]);
    expect(warnings()).toEqual([]);
  });

  it.each(LISTED_KINDS)('when it is %s in a testing module that is never initialised', async (_, provider) => {
    const module = await compile(withCache({ providers: [provider(), Shop] }));

    expect(await twice((await module.resolve(Shop)).catalog)).toEqual([1, 1]);
  });

  it.each(LISTED_KINDS)('when it is %s in a lazily loaded module', async (_, provider) => {
    const { app } = await boot();
    const lazy = await app.get(LazyModuleLoader).load(() => ({ module: class Lazy {}, providers: [provider(), Shop] }));

    expect(await twice((await lazy.resolve(Shop)).catalog)).toEqual([1, 1]);
  });

  it('when it is a value in a lazily loaded module, after another such module has failed', async () => {
    const loader = (await boot()).app.get(LazyModuleLoader);
    const broken = { provide: 'broken', useFactory: () => Promise.reject(new Error('no database')) };
    await expect(loader.load(() => ({ module: class Broken {}, providers: [broken] }))).rejects.toThrow('no database');
    const useValue = new Catalog();
    await loader.load(() => ({ module: class Lazy {}, providers: [{ provide, useValue }] }));

    expect(await twice(useValue)).toEqual([1, 1]);
  });

  it.each(STATIC_KINDS)("when it is %s, from an onModuleInit that runs before the cache's", async (_, provider) => {
    class WarmShop extends Shop {
      async onModuleInit() {
        this.warmed = await twice(this.catalog);
      }
    }
    const early = { module: class Early {}, global: true, providers: [provider(), WarmShop] };
    const { app } = await start({ imports: [early, StampedeModule.forRoot()] });

    expect(app.get(WarmShop).warmed).toEqual([1, 1]);
  });

  it('when the options are made from it', async () => {
    const settings = { module: class Settings {}, providers: [Catalog], exports: [Catalog] };
    const root = StampedeModule.forRootAsync({
      imports: [settings],
      inject: [Catalog],
      useFactory: async (catalog: Catalog) => ({ namespace: `shop-${await catalog.list()}` }),
    });
    const { app } = await start({ imports: [root] });

    expect(await twice(app.get(Catalog))).toEqual([2, 2]);
  });

  it('by the next app, when a value outlives its first', async () => {
    const catalog = new Catalog();
    const providers = [{ provide, useValue: catalog }];
    await (await boot({}, { providers })).app.close();

    await compile(withCache({ providers }));

    expect(await twice(catalog)).toEqual([1, 1]);
  });

  it('and shows nothing of the cache', async () => {
    const { service } = await bootWith(Catalog);
    await service.list();

    expect(inspect(service)).toBe('Catalog {}');
    expect(Reflect.ownKeys(service)).toEqual([]);
  });
});

describe('an instance that has no cache', () => {
  it('calls straight through and warns once, until it is bound', async () => {
    class Homemade extends Catalog {}
    const { cache } = await boot();
    const homemade = new Homemade();

    expect([await twice(homemade), await twice(new Homemade())].flat()).toEqual([1, 2, 3, 4]);
    expect(warnings()).toEqual([expect.stringMatching(/Homemade.*bind/)]);
    expect(await twice(cache.bind(homemade))).toEqual([5, 5]);
  });

  it("is not taken in by useMocker's mocks", async () => {
    const anything = (): unknown =>
      new Proxy(() => anything(), { get: (_, name) => (name === 'then' ? undefined : anything()) });
    const mocked = await compile({ providers: [Catalog] }, (builder) => builder.useMocker(anything));
    const real = await compile(withCache({ providers: [Catalog] }), (builder) => builder.useMocker(anything));

    expect([await twice(mocked.get(Catalog)), await twice(real.get(Catalog))].flat()).toEqual([1, 2, 3, 3]);
  });
});

describe('forRootAsync', () => {
  @Injectable()
  class Options {
    async createStampedeOptions(): Promise<StampedeOptions> {
      return { enabled: false };
    }
  }
  @Module({ providers: [Options], exports: [Options] })
  class OptionsModule {}

  it.each([
    [
      'useFactory',
      { imports: [OptionsModule], inject: [Options], useFactory: (made: Options) => made.createStampedeOptions() },
    ],
    ['useClass', { useClass: Options }],
    ['useExisting', { imports: [OptionsModule], useExisting: Options }],
  ])('takes its options from %s', async (_, options) => {
    const { app } = await start({ imports: [StampedeModule.forRootAsync(options)], providers: [Catalog] });

    expect(await twice(app.get(Catalog))).toEqual([1, 2]);
  });
});

describe('isGlobal: false', () => {
  it('gives each module the cache that it imports, or that its import exports', async () => {
    const local = () => StampedeModule.forRoot({ isGlobal: false });
    const shared = { module: class Shared {}, imports: [local()], exports: [StampedeModule] };
    const moduleOf = (name: string, imports: any[]) => ({
      module: class {},
      imports,
      providers: [{ provide: name, useFactory }],
    });

    const { app } = await start({ imports: [moduleOf('a', [local()]), moduleOf('b', [shared]), moduleOf('c', [])] });

    expect([await twice(app.get('a')), await twice(app.get('b')), await twice(app.get('c'))].flat()).toEqual([
      1, 1, 2, 2, 3, 4,
    ]);
  });
});

describe('two apps in one process', () => {
  it('G8: share no entry, flight or event, though they share a module and its classes', async () => {
    const metadata = withCache({ providers: [Catalog] });
    const [first, second] = [await start(metadata), await start(metadata)];
    const heard: string[] = [];
    second.app.get(CacheService).events$.subscribe((event) => heard.push(event.type));

    const values = await Promise.all([first.app.get(Catalog).list(), second.app.get(Catalog).list()]);
    await first.cache.clear();
    await first.app.get(Catalog).list();

    expect(new Set(values)).toEqual(new Set([1, 2]));
    expect(await second.app.get(Catalog).list()).toBe(values[1]);
    expect(heard).toEqual(['miss', 'load', 'hit']);
  });
});
