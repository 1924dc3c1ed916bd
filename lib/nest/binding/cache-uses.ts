import type { CacheError } from '../../errors.js';
import { invalidOption } from '../../policy/checks.js';
import { DEFAULT_CACHE, forRootOf } from '../cache-name.js';

const CACHE_USES = Symbol.for('nestjs-stampede.caches');
const NONE: ReadonlyMap<string, string> = new Map();

/** The token of a cache's `Binder`, and the property that Nest injects it into. */
export function binderTokenOf(cacheName: string): symbol {
  return Symbol.for(`nestjs-stampede.binder${cacheName === DEFAULT_CACHE ? '' : `:${cacheName}`}`);
}

/** The caches that an object's decorators name, its inherited ones too, each with the place of the first that does. */
export function cacheUsesOf(instance: unknown): ReadonlyMap<string, string> {
  if (typeof instance !== 'object' || instance === null) return NONE;
  return (Reflect.getMetadata(CACHE_USES, instance) as typeof NONE | undefined) ?? NONE;
}

export function addCacheUse(prototype: object, cacheName: string, where: string): void {
  Reflect.defineMetadata(CACHE_USES, new Map(cacheUsesOf(prototype)).set(cacheName, where), prototype);
}

export function unknownCache(where: string, cacheName: string, caches: readonly { cacheName: string }[]): CacheError {
  const known = caches.map((cache) => cache.cacheName);
  const name = JSON.stringify(cacheName);
  const names = [...new Set(known)].map((one) => JSON.stringify(one)).join(', ');
  return invalidOption(
    where,
    known.includes(cacheName)
      ? `the cache ${name} is not global, and this class's module doesn't import it.`
      : `there is no cache named ${name}. The app has ${names}. Import StampedeModule.${forRootOf(cacheName)}.`,
  );
}
