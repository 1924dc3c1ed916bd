import type { CachePolicy, Duration } from '../../policy/cache-policy.js';
import { CachedMethod } from '../binding/cached-method.js';
import { DecoratedMethod } from '../binding/decorated-method.js';
import { linkInstancesOf } from '../binding/links.js';
import type { AsyncMethod, CacheDecorator, ResultOf } from './cache-decorator.js';

/** The options of `@Cached`. Their functions are given the method's arguments, with its instance as `this`. */
export interface CachedOptions<Value = unknown, Args extends unknown[] = [], This = unknown> extends CachePolicy<
  Value,
  Args,
  This
> {
  /** The whole key: a function, or a string if the method takes no arguments. Default: the class, the method and the arguments. */
  key?: string | ((this: This, ...args: Args) => string);
  /** Where this gives false, the call goes straight to the method. */
  when?: (this: This, ...args: Args) => boolean;
  /** The `name` of the cache to use. Default: the cache that has none. */
  cache?: string;
}

/**
 * Caches what a method resolves to: `@Cached('5m')`, or `@Cached({ ttl: '5m', tags: (id) => ['user:' + id] })`. Callers
 * that ask at once, in any process, share one run.
 *
 * It fits a method that returns a Promise, or an Observable, whose last value is cached and whose return type must be
 * written out. The default key is made of the class, the method and the arguments, never of the instance's state.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- for where there is no method to infer from
export function Cached<This = any, Method extends AsyncMethod = (...args: any[]) => any>(
  options?: Duration | CachedOptions<ResultOf<Method>, Parameters<Method>, This>,
): CacheDecorator<This, Method> {
  return (target: unknown, property: string | symbol, descriptor: PropertyDescriptor) => {
    const declared = new DecoratedMethod('Cached', target, property, descriptor);
    const method = new CachedMethod(declared, options);
    const linkOf = linkInstancesOf(declared, method.cacheName);
    declared.replaceWith(function (...args) {
      try {
        const bound = linkOf(this)?.methods()?.get(method);
        return bound ? bound.call(this, args) : method.callThrough(this, args);
      } catch (error) {
        return declared.fail(error);
      }
    });
  };
}
