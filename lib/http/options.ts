import type { CachePolicy } from '../index.js';
import { asOptions, booleanCheck, checkOption, invalidOption, listCheck, plainCheck } from '../policy/checks.js';

/**
 * The options of `@CachedResponse`. `Request` is Express's or Fastify's. `ttl` and `resultTags` are given what the
 * handler returned, and then the request.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the add-on depends on neither server's types
export interface CachedResponseOptions<Request = any, Value = any> extends Omit<
  CachePolicy<Value, [request: Request], void>,
  'immutable'
> {
  /** The named cache to use. Default: the default cache. */
  cache?: string;
  /** The request headers that the response depends on. Each of their values has an entry, and `Vary` names them. */
  vary?: readonly string[];
  /** The only query parameters that the response depends on. Default: all. */
  query?: readonly string[];
  /** Takes the place of the URL in the key. `vary`, the user and the API version still keep entries apart. */
  key?: string | ((request: Request) => string);
  /**
   * Whose response it is: a function that gives the user's id, or `false` if it is the same for all. Without it, a
   * request with credentials is not cached.
   */
  private?: false | ((request: Request) => string | number | bigint | null | undefined);
  /** Derives `Cache-Control` from the policy, unless the response has its own. Default: `false`. */
  cacheControl?: boolean;
  /** Sends the entry's tags in `Surrogate-Key`, for a CDN to purge by. Default: `false`. */
  surrogateKeys?: boolean;
}

type Options = CachedResponseOptions<unknown, unknown>;

/** RFC 9110's token, but for "*", which is no header's name. */
export const HEADER_NAME = /^[\w!#$%&'+.^`|~-]+$/;
const isFunction = (value: unknown): boolean => typeof value === 'function';
const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

export const MAX_KEY_LENGTH = 1024;

const checks = {
  cache: plainCheck("a cache's name", isText),
  vary: listCheck(
    "an array of header names, like ['Accept-Language']",
    (name) => isText(name) && HEADER_NAME.test(name),
  ),
  query: listCheck("an array of parameter names, like ['page']", isText),
  key: plainCheck(
    `a string of 1 to ${MAX_KEY_LENGTH} characters; or a function, (request) => string`,
    (value) => isFunction(value) || (isText(value) && value.length <= MAX_KEY_LENGTH),
  ),
  private: plainCheck('false; or a function, (request) => userId', (value) => value === false || isFunction(value)),
  cacheControl: booleanCheck,
  surrogateKeys: booleanCheck,
  immutable: plainCheck('left out, for no caller is given the value', () => false),
};

/** Checks the add-on's own options. The policy's are checked by the cache, at boot. */
export function readOptions(input: unknown, where: string): Options {
  const options: Options & Record<string, unknown> = { ...asOptions(input, where) };
  for (const [name, check] of Object.entries(checks)) {
    if (options[name] !== undefined) options[name] = checkOption(check, options[name], name, where);
  }
  if (options.key !== undefined && options.query)
    throw invalidOption(
      where,
      '"key" takes the place of the whole URL, so "query" would have no effect. Give one of them.',
    );
  return options;
}

/** The options that are the core's. */
export function policyOf(options: object): CachePolicy {
  return Object.fromEntries(Object.entries(options).filter(([name]) => !Object.hasOwn(checks, name)));
}

export const OWN_OPTIONS = Object.keys(checks).filter((name) => name !== 'immutable');
