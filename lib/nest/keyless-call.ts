import type { LoadContext } from '../engine/scope/load-context.js';
import { objectTextIn } from '../policy/address.js';
import type { Policy } from '../policy/policy.js';
import { NoKey } from '../values/keys/keys.js';
import type { AppCache } from './app-cache.js';

/** A read whose key could not be made. */
export interface KeylessCall {
  readonly policy: Policy;
  /** `this` and the arguments for the policy's functions. */
  readonly self?: unknown;
  readonly args?: readonly unknown[];
  readonly load: (context: LoadContext) => unknown;
}

/** Throws again what was thrown in place of a key, unless the call is to run uncached for it. */
export function assertKeyless(thrown: unknown, cache: AppCache): asserts thrown is NoKey {
  if (!(thrown instanceof NoKey) || cache.settings.engine.onUncacheable === 'throw') throw thrown;
}

/** What to log of a call that runs uncached. */
export function keylessWarning({ message }: NoKey): string {
  return `${message} Until then, such calls run uncached.`;
}

/** Runs it uncached. Inside a load it is that load's own code, so the load takes the tags that its entry would have had. */
export async function runKeyless(cache: AppCache, { policy, self, args = [], load }: KeylessCall): Promise<unknown> {
  const { tags, resultTags } = policy;
  const context = cache.bypass(policy, { isOwnCode: true });
  cache.engine.telemetry.uncacheable(policy.name, 'arguments');
  if (!cache.currentLoad()) return load(context);
  context.addTags(...((typeof tags === 'function' ? tags.call(self, ...args) : tags) as string[]));
  const value = await load(context);
  if (resultTags) context.addTags(...(resultTags.call(self, value, ...args) as string[]));
  return value;
}

/** For a key that was given to `CacheService`, and made from an object's text. */
export function runMiskeyed<Value>(
  cache: AppCache,
  policy: Policy,
  load: (context: LoadContext) => Value | PromiseLike<Value>,
): Promise<Value> {
  const reason = new NoKey(objectTextIn('key', policy.name));
  assertKeyless(reason, cache);
  cache.warnOnce(keylessWarning(reason));
  return runKeyless(cache, { policy, load }) as Promise<Value>;
}
