import { type DynamicModule, type FactoryProvider, Module, type Provider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { randomUUID } from 'node:crypto';
import {
  arrayCheck,
  booleanCheck,
  checkedLater,
  checkOption,
  checkOptions,
  functionCheck,
  invalidOption,
} from '../policy/checks.js';
import { type CachedClass, ClassRegistry } from '../values/classes.js';
import { APP_CACHE, AppCache } from './app-cache.js';
import { Binder } from './binding/binder.js';
import { binderTokenOf } from './binding/cache-uses.js';
import { isMinifiedBuild } from './binding/providers.js';
import { checkCacheName, forRootOf, namespaceCheck } from './cache-name.js';
import { CacheService } from './cache.service.js';
import { getCacheToken } from './decorators/inject-cache.decorator.js';
import { setUpIntegrations } from './integrations.js';
import { ORM_SEARCH, OrmSearch } from './orm-search.js';
import { assertOptions, MODULE, type Settings, settingsOf } from './settings.js';
import type { StampedeAsyncOptions, StampedeOptionsFactory } from './stampede-async.options.js';
import type { StampedeOptions } from './stampede.options.js';

/** Where the testing kit provides a `CacheMaker`. */
export const CACHE_MAKER = Symbol.for('nestjs-stampede.maker');

/** Makes an app's cache. */
export class CacheMaker {
  make(settings: Settings, classes: ClassRegistry): AppCache {
    return new AppCache(settings, classes);
  }
}

const OPTIONS = Symbol('StampedeOptions');
const ASYNC = `${MODULE}.forRootAsync`;

/** One for each app. Not a provider, for `forFeature` can't inject from a root that is not global. */
const registries = new WeakMap<ModulesContainer, ClassRegistry>();
const storesInUse = new WeakMap<ModulesContainer, Set<object>>();

/** Provides `CacheService`, and makes `@Cached` and `@CacheEvict` work. Import it once for each cache, in the root module. */
@Module({})
export class StampedeModule {
  /**
   * Sets up the app's cache. Without `redis` it lives in this process alone.
   *
   * @example
   * StampedeModule.forRoot({ redis: process.env.REDIS_URL, namespace: 'shop', classes: [Product] })
   */
  static forRoot(options: StampedeOptions = {}): DynamicModule {
    assertOptions(options);
    const { isGlobal = true, name, ...rest } = options;
    return rootModule(checkCacheName(name, MODULE), checkOption(booleanCheck, isGlobal, 'isGlobal', MODULE), [
      { provide: OPTIONS, useFactory: () => rest },
    ]);
  }

  /**
   * `forRoot` with options that other providers help to make.
   *
   * @example
   * StampedeModule.forRootAsync({
   *   inject: [ConfigService],
   *   useFactory: (config: ConfigService) => ({ redis: config.get('REDIS_URL'), namespace: 'shop' }),
   * })
   */
  static forRootAsync(options: StampedeAsyncOptions): DynamicModule {
    const {
      imports,
      isGlobal = true,
      name,
      ...source
    } = checkOptions<StampedeAsyncOptions>(
      {
        imports: arrayCheck,
        inject: arrayCheck,
        useFactory: functionCheck('(...injected) => options'),
        useClass: functionCheck('a class with createStampedeOptions()'),
        useExisting: functionCheck('a class with createStampedeOptions()'),
        isGlobal: booleanCheck,
        name: namespaceCheck,
      },
      options,
      ASYNC,
    );
    return { ...rootModule(checkCacheName(name, ASYNC), isGlobal, optionProviders(source)), imports: imports ?? [] };
  }

  /** Adds to `classes` from the module that owns them. */
  static forFeature(options: { classes: readonly CachedClass[] }): DynamicModule {
    const { classes } = checkOptions<{ classes: unknown }>({ classes: checkedLater }, options, `${MODULE}.forFeature`);
    const useFactory = (modules: ModulesContainer): ClassRegistry => register(modules, classes as CachedClass[]);
    // A class for each call: NestJS 10 takes dynamic modules that look alike for one.
    return {
      module: class StampedeFeatureModule {},
      providers: [{ provide: ClassRegistry, inject: [ModulesContainer], useFactory }],
    };
  }
}

function rootModule(name: string, global: boolean, optionProviders: Provider[]): DynamicModule {
  const binderToken = binderTokenOf(name);
  const serviceToken = getCacheToken(name);
  const providers: FactoryProvider[] = [
    {
      provide: binderToken,
      inject: [ModulesContainer],
      useFactory: (modules: ModulesContainer) => new Binder(modules, name),
    },
    {
      provide: APP_CACHE,
      inject: [OPTIONS, binderToken, ModulesContainer, { token: CACHE_MAKER, optional: true }],
      async useFactory(
        options: unknown,
        binder: Binder,
        modules: ModulesContainer,
        offered: unknown,
      ): Promise<AppCache | null> {
        assertOneGlobalRoot(modules, name);
        if (options instanceof CacheService) {
          // That cache's own module reports and closes it.
          binder.use(options.cache);
          return null;
        }
        const settings = settingsOf(options, name);
        if (settings.store) assertOwnStore(modules, settings.store.store);
        // A testing module's `useMocker` supplies a mock for whatever is missing.
        const maker = offered instanceof CacheMaker ? offered : new CacheMaker();
        const cache = maker.make(settings, register(modules, settings.classes));
        // Until its integrations have their hooks and classes, a method that another provider calls is not cached.
        if (settings.integrations.length > 0) await setUpIntegrations(cache);
        if (settings.findsOrms) cache.ormSearch = new OrmSearch(cache, modules).done;
        binder.use(cache);
        return cache;
      },
    },
    {
      provide: ORM_SEARCH,
      inject: [APP_CACHE],
      useFactory: async (cache: AppCache | null) => (await cache?.ormSearch, null),
    },
    {
      provide: serviceToken,
      inject: [binderToken, APP_CACHE],
      useFactory: (binder: Binder) => new CacheService(binder.cache!, binder),
    },
  ];
  // NestJS 10 takes dynamic modules that look alike for one.
  const identity = { provide: 'StampedeModuleId', useValue: randomUUID() };
  return {
    module: StampedeModule,
    global,
    providers: [...optionProviders, ...providers, identity],
    exports: [serviceToken, binderToken],
  };
}

/** The modules that `forRoot` and `forRootAsync` have added to an app. */
export function rootsOf(modules: ModulesContainer): { isGlobal: boolean; providers: ReadonlyMap<unknown, unknown> }[] {
  return [...modules.values()].filter((module) => module.providers.has(APP_CACHE));
}

/** Of two, Nest would inject either, and an invalidation might go to the other. */
function assertOneGlobalRoot(modules: ModulesContainer, name: string): void {
  if (rootsOf(modules).filter((root) => root.isGlobal && root.providers.has(binderTokenOf(name))).length <= 1) return;
  throw invalidOption(
    MODULE,
    `${forRootOf(name)} is imported twice. Use forFeature() in feature modules, and in a test of the whole app, ` +
      'StampedeTestingModule without forRoot(). A further cache needs a "name" of its own.',
  );
}

/** A cache opens and closes its store, which ends the calls under way: two would keep each other in an outage. */
function assertOwnStore(modules: ModulesContainer, store: object): void {
  const stores = storesInUse.get(modules) ?? new Set();
  if (stores.has(store)) {
    throw invalidOption(MODULE, 'two caches have the same "store" object. Make one for each; they can share a server.');
  }
  storesInUse.set(modules, stores.add(store));
}

function optionProviders({ useFactory, inject = [], useClass, useExisting }: StampedeAsyncOptions): Provider[] {
  if ([useFactory, useClass, useExisting].filter(Boolean).length !== 1) {
    throw invalidOption(ASYNC, 'give exactly one of "useFactory", "useClass" and "useExisting".');
  }
  if (useFactory) return [{ provide: OPTIONS, inject, useFactory }];
  const create = (factory: StampedeOptionsFactory): unknown => factory.createStampedeOptions();
  return [
    { provide: OPTIONS, inject: [(useClass ?? useExisting)!], useFactory: create },
    ...(useClass ? [useClass] : []),
  ];
}

function register(modules: ModulesContainer, classes: readonly CachedClass[]): ClassRegistry {
  const registry = registries.get(modules) ?? new ClassRegistry(isMinifiedBuild(modules));
  registries.set(modules, registry);
  registry.add(classes);
  return registry;
}
