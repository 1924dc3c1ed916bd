import { type Address, isName, tagsOf } from '../../policy/address.js';
import {
  booleanCheck,
  checkOptions,
  type Checks,
  either,
  functionCheck,
  invalidOption,
  listCheck,
} from '../../policy/checks.js';
import { keyCheck, type OptionFunction, type Policy, policyChecks } from '../../policy/policy.js';
import type { AppCache } from '../app-cache.js';
import { DecoratedMethod } from '../binding/decorated-method.js';
import { linkInstancesOf } from '../binding/links.js';
import { DEFAULT_CACHE, namespaceCheck } from '../cache-name.js';
import type { AsyncMethod, CacheDecorator, ResultOf } from './cache-decorator.js';
import { NameChecks } from '../name-checks.js';
import { afterSettling, runAsWrite, type Settle } from '../writes.js';

/** The options of `@CacheEvict`. Their functions are given the method's arguments, with its instance as `this`. */
export interface CacheEvictOptions<Value = unknown, Args extends unknown[] = [], This = unknown> {
  /** The key or keys to delete. A function is called before the method is. */
  key?: string | readonly string[] | ((this: This, ...args: Args) => string | readonly string[]);
  /** The tags to invalidate: in every scope, unless `context.scopeTags` is on. A function is called before the method is. */
  tags?: readonly string[] | ((this: This, ...args: Args) => readonly string[]);
  /** Tags that are known only from the method's result. */
  resultTags?: (this: This, value: Value, ...args: Args) => readonly string[];
  /** The scope of `key`, and with `context.scopeTags` of the tags; `false` for none. Default: `context.scope()`, and for `key` none as well. */
  scope?: string | false;
  /** Marks the keys and tags stale, so that their entries keep their stale windows. Default `false`. */
  stale?: boolean;
  /** With `stale`, the `version` of `key` that is kept as stale. Its other versions are deleted. */
  version?: string | number;
  /** Invalidates `key` and `tags` also when the method throws, for it may have written first. Default `true`. */
  evictOnError?: boolean;
  /** The `name` of the cache to use. Default: the cache that has none. */
  cache?: string;
}

interface Options extends Pick<Policy, 'tags' | 'resultTags' | 'scope' | 'version'> {
  readonly key: string | string[] | OptionFunction;
  readonly stale: boolean;
  readonly evictOnError: boolean;
  readonly cache: string;
}

const keysCheck = listCheck<string>('an array of those', isName);
const checks: Checks<Options> = {
  key: either(either(keyCheck, keysCheck), functionCheck<OptionFunction>('(...args) => string | string[]')),
  tags: policyChecks.tags,
  resultTags: policyChecks.resultTags,
  scope: policyChecks.scope,
  stale: booleanCheck,
  version: policyChecks.version,
  evictOnError: booleanCheck,
  cache: namespaceCheck,
};

/**
 * Invalidates keys and tags after a method has ended and before its caller resumes, as in
 * `@CacheEvict({ tags: (id) => ['user:' + id] })`. Cached calls that the method makes run their loaders.
 * An Observable invalidates before it passes on each value, and before it completes.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- for where there is no method to infer from
export function CacheEvict<This = any, Method extends AsyncMethod = (...args: any[]) => any>(
  options: CacheEvictOptions<ResultOf<Method>, Parameters<Method>, This>,
): CacheDecorator<This, Method> {
  return (target: unknown, property: string | symbol, descriptor: PropertyDescriptor) => {
    const declared = new DecoratedMethod('CacheEvict', target, property, descriptor);
    const checked = checkOptions(checks, options, declared.where);
    if (!(checked.key ?? checked.tags ?? checked.resultTags)) {
      throw invalidOption(declared.where, 'give "key", "tags" or "resultTags".');
    }
    if (checked.evictOnError && !(checked.key ?? checked.tags)) {
      throw invalidOption(declared.where, '"evictOnError" needs "key" or "tags": a method that throws has no result.');
    }
    const linkOf = linkInstancesOf(declared, checked.cache ?? DEFAULT_CACHE);
    declared.replaceWith(function (...args) {
      try {
        const cache = linkOf(this)?.binder.cache;
        if (!cache) return declared.original.apply(this, args);
        if (!cache.settings.enabled) return resultOf(declared, this, args);
        const evict = prepare(cache, declared.where, checked, this, args);
        return afterSettling(resultOf(declared, this, args), evict, checked.evictOnError === false ? undefined : evict);
      } catch (error) {
        return declared.fail(error);
      }
    });
  };
}

/** Before the method runs, so that a bad key stops the write, and the arguments are as its caller gave them. */
function prepare(cache: AppCache, where: string, options: Partial<Options>, self: unknown, args: unknown[]): Settle {
  const { defaults, context } = cache.settings;
  const { key = [], tags = [], resultTags, scope = defaults.scope, version = defaults.version, stale } = options;
  const names = new NameChecks(where, cache.warnOnce);
  const keys = [typeof key === 'function' ? key.apply(self, args) : key].flat().map((made) => names.key(made));
  const addresses = cache.addressesOf(keys, { scope, version });
  const shared = cache.sharedTwinsOf(keys, { scope, version });
  const tagScope = (options.tags ?? resultTags) ? cache.tagScopeOf(scope) : undefined;
  const knownTags = tagsOf(typeof tags === 'function' ? names.tags(tags.apply(self, args)) : tags, tagScope);
  if (options.scope && !options.key && !context.scopeTags) {
    cache.warnOnce(
      `${where}: its tags reach every scope, since "scope" applies to tags only with "context.scopeTags".`,
    );
  }

  const evictKeys = (some: Address[]): Promise<unknown> | false =>
    some.length > 0 && cache.invalidate((writer) => (stale ? writer.markStale(some) : writer.delete(some)));
  const evictTags = (stored: string[]): Promise<unknown> | false =>
    stored.length > 0 &&
    cache.invalidate((writer) => (stale ? writer.markTagsStale(stored) : writer.invalidateTags(stored)));
  const evictResultTags = async (value: unknown): Promise<unknown> =>
    evictTags(tagsOf(names.resultTags(resultTags?.call(self, value, ...args)), tagScope));
  return (result) =>
    Promise.all([
      evictKeys(addresses),
      evictKeys(shared),
      evictTags(knownTags),
      result && resultTags && evictResultTags(result.value),
    ]);
}

/** A method that throws before it returns has failed like any other. */
function resultOf(declared: DecoratedMethod, self: unknown, args: unknown[]): unknown {
  try {
    return runAsWrite(() => declared.original.apply(self, args));
  } catch (error) {
    return declared.fail(error);
  }
}
