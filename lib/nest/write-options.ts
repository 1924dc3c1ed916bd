import { checkOption, checkOptions, type Checks, invalidOption } from '../policy/checks.js';
import { keyCheck, policyChecks } from '../policy/policy.js';
import { isObject } from '../values/kinds.js';

/** The part of the cache that `clear` is to take. It needs one of these, and one that is `undefined` or empty is an error. */
export interface ClearOptions {
  /** Only the keys that start with this text, taken literally. */
  prefix?: string;
  /** Only this scope's keys; `false` for those that have none. Default with a `prefix`: the current scope. */
  scope?: string | false;
}

/** Where tags are invalidated. */
export interface TagOptions {
  /** With `context.scopeTags`, the one scope to reach; `false` for all. Default: the current scope. */
  scope?: string | false;
}

const tagChecks: Checks<TagOptions> = { scope: policyChecks.scope };
const CLEAR = 'CacheService.clear';
const clearChecks: Checks<ClearOptions> = { prefix: keyCheck, scope: policyChecks.scope };

/** Reads the arguments of `clear`. Only a call with none is for everything, which is `undefined`. */
export function readClearOptions(args: readonly unknown[]): ClearOptions | undefined {
  if (args.length === 0) return undefined;
  const [given] = args;
  const named = (['prefix', 'scope'] as const).filter((name) => isObject(given) && name in given);
  if (!isObject(given) || named.length === 0) {
    throw invalidOption(
      CLEAR,
      'it was given neither a "prefix" nor a "scope". For a part, write clear({ prefix: \'product:\' }) or ' +
        "clear({ scope: 'acme' }). For everything, pass no argument: as a callback, () => cache.clear().",
    );
  }
  checkOptions(clearChecks, given, CLEAR);
  // Elsewhere `undefined` keeps an option's default. Here that would clear more than was meant.
  const options = named.map((name) => [name, checkOption(clearChecks[name], Reflect.get(given, name), name, CLEAR)]);
  return Object.fromEntries(options) as ClearOptions;
}

export function readTagOptions(given: unknown, scopesTags: boolean | undefined, where: string): TagOptions {
  // A callback may be given more, such as an index. Once tags have scopes, text there is more likely meant as one.
  const isExtra =
    typeof given === 'string' ? !scopesTags : typeof given !== 'object' || given === null || Array.isArray(given);
  const options = isExtra ? {} : checkOptions(tagChecks, given, where);
  if (scopesTags || !options.scope) return options;
  throw invalidOption(where, '"scope" needs "context.scopeTags". Without it, a tag reaches every scope.');
}
