import { ConfigurableModuleBuilder, type DynamicModule, Logger, Module } from '@nestjs/common';
import { CacheService, getCacheToken, StampedeModule, type StampedeOptions } from '../index.js';
import { invalidOption } from '../policy/checks.js';
import { Cache } from './cache.js';
import { CacheManager } from './cache-manager.js';
import { CACHE_MANAGER, CACHE_MODULE_OPTIONS } from './constants.js';
import { Entries } from './entries.js';
import {
  type CacheModuleAsyncOptions,
  type CacheModuleOptions,
  type CacheOptions,
  checkOptions,
  invalid,
} from './options.js';
import { jsonValues, References } from './values.js';

/** Each registration has a cache of this name to itself, which may stand for one of the app's. */
const NAME = 'cache-manager';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<CacheOptions>({
  optionsInjectionToken: CACHE_MODULE_OPTIONS,
  // NestJS 10 takes dynamic modules that look alike for one.
  alwaysTransient: true,
})
  .setFactoryMethodName('createCacheOptions')
  .build();

class CacheOptionsModule extends ConfigurableModuleClass {}

const sharedCaches = new WeakSet<CacheService>();

/** Stands in for the `CacheModule` of @nestjs/cache-manager. If the app imports `StampedeModule`, they share a cache. */
@Module({})
export class CacheModule {
  /**
   * Provides `CACHE_MANAGER`.
   *
   * @example
   * CacheModule.register({ isGlobal: true, ttl: 60_000, redis: process.env.REDIS_URL })
   */
  static register(options: CacheModuleOptions = {}): DynamicModule {
    if (typeof options !== 'object' || options === null) checkOptions(options);
    const { isGlobal, cache, ...rest } = options;
    return CacheModule.registerAsync({ isGlobal, cache, useFactory: () => rest });
  }

  /** `register` with options that other providers help to make. */
  static registerAsync({ isGlobal, cache, extraProviders = [], ...source }: CacheModuleAsyncOptions): DynamicModule {
    if (!(source.useFactory ?? source.useClass ?? source.useExisting)) {
      throw invalidOption('CacheModule.registerAsync', 'give one of "useFactory", "useClass" and "useExisting".');
    }
    const made = CacheOptionsModule.registerAsync(source);
    const options = {
      ...made,
      providers: [...(made.providers ?? []), ...extraProviders],
      exports: [CACHE_MODULE_OPTIONS],
    };
    const inject = [CACHE_MODULE_OPTIONS, { token: getCacheToken(cache), optional: true }];
    const root = StampedeModule.forRootAsync({
      name: NAME,
      isGlobal: false,
      imports: [options, ...(source.imports ?? [])],
      inject,
      useFactory: (given: unknown, offered: unknown) => cacheFor(checkOptions(given), sharedOf(offered), cache),
    });
    return {
      module: CacheModule,
      global: isGlobal,
      imports: [options, root, ...(source.imports ?? [])],
      providers: [
        {
          provide: CACHE_MANAGER,
          inject: [getCacheToken(NAME), ...inject],
          useFactory: (service: CacheService, given: unknown, offered: unknown) =>
            managerOn(service, checkOptions(given), sharedOf(offered) !== undefined),
        },
        { provide: Cache, useExisting: CACHE_MANAGER },
      ],
      exports: [CACHE_MANAGER, Cache],
    };
  }
}

/** A testing module's `useMocker` supplies a mock for whatever is missing. */
function sharedOf(offered: unknown): CacheService | undefined {
  return offered instanceof CacheService ? offered : undefined;
}

function cacheFor(options: CacheOptions, shared?: CacheService, name?: string): StampedeOptions | CacheService {
  const { redis, store, namespace, local } = options;
  if (!shared && name !== undefined) {
    throw invalid(`there is no cache named ${JSON.stringify(name)}. Import StampedeModule.forRoot({ name }).`);
  }
  // In production the core tells an option that is unset from one that is left out.
  const place = { ...('redis' in options && { redis }), ...('store' in options && { store }) };
  // StampedeModule's default namespace, so that entries and invalidations carry over when the app adds that.
  // Like the original, it knows nothing of transactions.
  if (!shared) return { ...place, namespace: namespace ?? 'cache', local: local ?? false, integrations: [] };

  const own = Object.entries({ redis, store, namespace, local: typeof local === 'object' }).find(([, value]) => value);
  if (own) {
    throw invalid(
      `it shares the cache of StampedeModule, so "${own[0]}" goes there. ` +
        'For a cache apart, import StampedeModule.forRoot({ name }) too, and give that name here as "cache".',
    );
  }
  if (sharedCaches.has(shared)) {
    new Logger('CacheModule').warn(
      'Several registrations share one cache, and so its keys. To keep one apart, give it a named cache as "cache".',
    );
  }
  sharedCaches.add(shared);
  return shared;
}

function managerOn(service: CacheService, options: CacheOptions, isShared: boolean): Cache {
  const { redis, store, local = false, ttl } = options;
  const { maxEntries } = typeof local === 'object' ? local : {};
  const values = isShared || redis || store ? jsonValues : new References(maxEntries && Number(maxEntries));
  return new CacheManager(new Entries(service, values, ttl, typeof local === 'object' || local), options);
}
