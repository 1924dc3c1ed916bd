import { isObservable, lastValueFrom } from 'rxjs';
import type { CacheEntry } from '../engine/common/cache-entry.js';
import { invalidOption } from '../policy/checks.js';
import type { WriteResult } from '../engine/write/write.js';
import type { BoundMethod } from './binding/bound-method.js';
import { NoValue } from './binding/observables.js';

/** The entries of one `@Cached` method, with its key, scope, version, tags and ttl. `CacheService.of` gives it. */
export interface MethodCache<Args extends unknown[], Value> {
  /** What is cached for these arguments now, fresh or stale. Never loads. */
  entry(...args: Args): Promise<CacheEntry<Value> | undefined>;
  /** Runs the method now and stores its result, while readers keep the old one: for warming. */
  refresh(...args: Args): Promise<Value>;
  /** Stores a value as if the method had given it. */
  set(value: Value, ...args: Args): Promise<WriteResult>;
  /** Invalidates the entry for these arguments. */
  delete(...args: Args): Promise<WriteResult>;
  /** Ends its freshness now, but keeps its stale windows. */
  markStale(...args: Args): Promise<WriteResult>;
  /** Invalidates its entries for all arguments, in its scope. The method must have default keys. */
  clear(): Promise<WriteResult>;
}

export function methodCacheOf(bound: BoundMethod, self: object): MethodCache<unknown[], unknown> {
  const { cache } = bound;
  return {
    entry: async (...args) => (cache.hidesValues() ? undefined : cache.entryOf(bound.requestOf(self, args))),
    async refresh(...args) {
      if (!bound.isBypassed(self, args)) {
        const refreshing = cache.engine.reader.refresh(bound.requestOf(self, args));
        return refreshing.catch((error) => (error instanceof NoValue ? undefined : Promise.reject(error)));
      }
      const result = bound.bypass(self, args);
      return isObservable(result) ? lastValueFrom(result, { defaultValue: undefined }) : result;
    },
    set: async (value, ...args) => cache.set(bound.requestOf(self, args), value, cache.maySetForMethod(bound.policy)),
    async delete(...args) {
      const { address } = bound.locate(self, args);
      return cache.invalidate((writer) => writer.delete([address]));
    },
    async markStale(...args) {
      const { address } = bound.locate(self, args);
      return cache.invalidate((writer) => writer.markStale(address));
    },
    async clear() {
      if (bound.method.key !== undefined) {
        throw invalidOption(
          bound.label,
          'clear() can\'t find the entries of a method with a "key" of its own. Give it a tag, or use CacheService.clear({ prefix }).',
        );
      }
      const range = { scope: cache.scopeOf(bound.policy.scope), prefix: `${bound.label}(` };
      return cache.clear(range);
    },
  };
}
