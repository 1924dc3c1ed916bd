import { AsyncResource } from 'node:async_hooks';
import { defer, isObservable, mergeMap, type Observable, tap } from 'rxjs';
import type { CachePolicy } from '../../policy/cache-policy.js';
import { checkOption, checkOptions } from '../../policy/checks.js';
import { BUILT_IN_POLICY, mergePolicy } from '../../policy/policy.js';
import { BoundPut, type Put } from '../binding/bound-put.js';
import { methodChecks } from '../binding/cached-method.js';
import { DecoratedMethod } from '../binding/decorated-method.js';
import { linkInstancesOf } from '../binding/links.js';
import { DEFAULT_CACHE } from '../cache-name.js';
import { afterSettling, runAsWrite } from '../writes.js';
import type { AsyncMethod, CacheDecorator, ResultOf } from './cache-decorator.js';

/** The options of `@CachePut`. Their functions are given the method's arguments, with its instance as `this`. */
export interface CachePutOptions<Value = unknown, Args extends unknown[] = [], This = unknown> extends CachePolicy<
  Value,
  Args,
  This
> {
  /** The key to store the result under. A function is called before the method is, and again after it. */
  key: string | ((this: This, ...args: Args) => string);
  /** The `name` of the cache to use. Default: the cache that has none. */
  cache?: string;
}

/**
 * Runs a method that writes, and stores its result before its caller resumes, as in
 * `@CachePut({ key: (id) => 'user:' + id, ttl: '5m' })`. If the key or one of its tags changed while the method ran, it
 * deletes the key instead, so two racing writers never leave the older value. So it does if the method throws.
 * Cached calls that the method makes run their loaders.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- for where there is no method to infer from
export function CachePut<This = any, Method extends AsyncMethod = (...args: any[]) => any>(
  options: CachePutOptions<ResultOf<Method>, Parameters<Method>, This>,
): CacheDecorator<This, Method> {
  return (target: unknown, property: string | symbol, descriptor: PropertyDescriptor) => {
    const declared = new DecoratedMethod('CachePut', target, property, descriptor);
    const { where, original } = declared;
    const { key: given, cache: cacheName = DEFAULT_CACHE, ...policy } = checkOptions(methodChecks, options, where);
    const key = checkOption(methodChecks.key, given, 'key', where);
    if (policy.ttl !== undefined) mergePolicy(BUILT_IN_POLICY, policy, where);
    const puts = new WeakMap<object, BoundPut>();
    const linkOf = linkInstancesOf(declared, cacheName);
    declared.replaceWith(function (...args) {
      try {
        const link = linkOf(this);
        const cache = link?.binder.cache;
        const run = (): unknown => original.apply(this, args);
        if (!cache?.settings.enabled) return cache ? runAsWrite(run) : run();
        const put = puts.get(link!) ?? new BoundPut(declared, key, policy, cache, link!.codeFor);
        puts.set(link!, put);
        const begin = (): Promise<Put> => put.begin(this, args);
        return declared.returnsObservable ? observePut(begin, run) : awaitPut(begin, run, declared);
      } catch (error) {
        return declared.fail(error);
      }
    });
  };
}

async function awaitPut(begin: () => Promise<Put>, method: () => unknown, declared: DecoratedMethod): Promise<unknown> {
  const { run, end } = await begin();
  const running = async (): Promise<unknown> => {
    const value = await run(method);
    if (isObservable(value)) throw declared.undeclaredObservable();
    return value;
  };
  return afterSettling(running(), (result) => end(result?.value), end);
}

/** Each subscription is a write of its own, made in the async context of the call. */
function observePut(begin: () => Promise<Put>, method: () => unknown): Observable<unknown> {
  const write = ({ run, end }: Put): Observable<unknown> =>
    storeLast(defer(AsyncResource.bind(() => run(method) as Observable<unknown>)), AsyncResource.bind(end));
  return defer(AsyncResource.bind(begin)).pipe(mergeMap(AsyncResource.bind(write)));
}

/** A subscriber may resume at any value, so each is passed on only once the old entry is gone. The last alone is stored. */
function storeLast(source: Observable<unknown>, end: Put['end']): Observable<unknown> {
  let last: unknown;
  let isComplete = false;
  let storing: Promise<unknown> | undefined;
  const settle = async (): Promise<unknown> => {
    // Most sources complete in the turn of their last value.
    await Promise.resolve();
    return isComplete ? (storing ??= end(last)) : end();
  };
  const watched = source.pipe(tap({ next: (value) => (last = value), complete: () => (isComplete = true) }));
  return afterSettling(watched, settle, end) as Observable<unknown>;
}
