import type { ConfigurableModuleAsyncOptions, Provider } from '@nestjs/common';
import type { StampedeOptions } from '../index.js';
import { describe, invalidOption } from '../policy/checks.js';

/**
 * What `registerAsync` makes. `redis`, `store` and `namespace` are as in `StampedeModule`, and go there instead if the
 * app imports it.
 */
export interface CacheOptions extends Pick<StampedeOptions, 'redis' | 'store' | 'namespace'> {
  /** The default ttl, in milliseconds. Default: no expiry. */
  ttl?: number;
  /** A hit of `wrap` with less than this left starts a refresh in the background. */
  refreshThreshold?: number;
  /** Keeps copies in each process, like a memory store in front of Redis. An object sets its sizes. Default `false`. */
  local?: StampedeOptions['local'];
  /** What `Cache.cacheId` gives. */
  cacheId?: string;
  /** Has no effect: a write waits for the store, but not through an outage. */
  nonBlocking?: boolean;
  /** Has no effect: a refresh always reaches every copy. */
  refreshAllStores?: boolean;
  /** Has no effect, as in cache-manager 7. */
  max?: number;
}

/** The options of `CacheModule.register`. */
export interface CacheModuleOptions extends CacheOptions {
  /** Whether every module can inject the cache. Default `false`. */
  isGlobal?: boolean;
  /** The `name` of the `StampedeModule` to share a cache with. Default: the one that has none, if the app imports it. */
  cache?: string;
}

/** A provider that makes the options, for `useClass` and `useExisting`. */
export interface CacheOptionsFactory {
  /** Called once, when the app boots. */
  createCacheOptions(): CacheOptions | Promise<CacheOptions>;
}

/** The options of `CacheModule.registerAsync`. Give one of `useFactory`, `useClass` and `useExisting`. */
export interface CacheModuleAsyncOptions
  extends
    ConfigurableModuleAsyncOptions<CacheOptions, 'createCacheOptions'>,
    Pick<CacheModuleOptions, 'isGlobal' | 'cache'> {
  /** Providers that the factory may inject. */
  extraProviders?: Provider[];
}

/** The longest ttl that the cache takes, ten years, stands for none. */
export const NO_EXPIRY = 10 * 365.25 * 24 * 3_600_000;

const OPTIONS =
  'ttl refreshThreshold redis store namespace local cacheId nonBlocking refreshAllStores max isGlobal'.split(' ');

export const invalid = invalidOption.bind(undefined, 'CacheModule');

/** Shows no value but a ttl, for the others may hold a password. The core checks those that it is handed. */
export function checkOptions(input: unknown): CacheOptions {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) {
    throw invalid('the options must be an object, such as { ttl: 5000 }.');
  }
  const { stores = [], ...options } = input as CacheOptions & { stores?: unknown };
  if (!Array.isArray(stores) || stores.length > 0) {
    throw invalid(
      'Keyv "stores" have no lock, and can\'t be used. For Redis write redis: url, and add local: true if a memory store ' +
        'stood in front of it. For memory alone, leave "stores" out. For another database, give a CacheStore as "store".',
    );
  }
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown === 'cache') throw invalid('"cache" goes beside "useFactory", not in what it makes.');
  if (unknown !== undefined) {
    throw invalid(`${JSON.stringify(unknown)} is not an option. The options: ${OPTIONS.join(', ')}, cache.`);
  }
  return {
    ...options,
    ttl: millisecondsOf(options.ttl, 'ttl', 'CacheModule'),
    refreshThreshold: millisecondsOf(options.refreshThreshold, 'refreshThreshold', 'CacheModule'),
  };
}

/** Takes a number as text too, as an environment variable gives it. */
export function millisecondsOf(value: unknown, option: string, where: string): number | undefined {
  if (value === undefined || value === null) return undefined;
  const parsed = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
  if (typeof parsed === 'number' && !Number.isNaN(parsed)) return parsed;
  throw invalidOption(where, `"${option}" must be a number of milliseconds. It is ${describe(value)}.`);
}
