import { holdsObjectText, isName, MAX_KEY_LENGTH, MAX_TAGS } from './address.js';
import type { CacheMode, ResolvedPolicy } from './cache-policy.js';
import {
  asOptions,
  booleanCheck,
  type Check,
  checkOptions,
  type Checks,
  choiceCheck,
  countCheck,
  durationCheck,
  either,
  functionCheck,
  invalidOption,
  isNumeric,
  listCheck,
  MAX_LIFETIME,
  MAX_TIMER,
  numberCheck,
  textCheck,
} from './checks.js';

export type OptionFunction = (this: unknown, ...args: unknown[]) => unknown;

export type PartOfTtl = { readonly fraction: number } | { readonly duration: number };

/** The policy's `verify` once checked. */
export interface Verify {
  readonly rate: number;
  readonly ignore: readonly string[];
}

/** A `CachePolicy` once checked: nothing left out, and durations in milliseconds. */
export interface Policy extends ResolvedPolicy {
  readonly ttl: number | OptionFunction;
  readonly beta: number;
  readonly jitter: PartOfTtl;
  readonly refreshAhead: PartOfTtl;
  readonly isFailure: OptionFunction;
  readonly timeout: number;
  readonly wait: number | undefined;
  readonly onWaitTimeout: 'throw' | 'load';
  readonly maxConcurrentLoads: number | 'auto' | false;
  readonly maxFleetLoads: number | undefined;
  readonly tags: readonly string[] | OptionFunction;
  readonly resultTags: OptionFunction | undefined;
  readonly inheritTags: boolean;
  readonly local: boolean;
  readonly immutable: boolean;
  readonly verify: Verify;
  readonly mode: CacheMode;
  readonly name: string;
}

/** How long a store remembers when a tag was invalidated, and so the longest load that `resultTags` can guard. */
export const TAG_MEMORY = 600_000;

const MAX_IGNORED = 100;

export const BUILT_IN_POLICY: Policy = {
  ttl: 60_000,
  beta: 1,
  jitter: { fraction: 0.1 },
  refreshAhead: { fraction: 0 },
  staleWhileRevalidate: 0,
  staleIfError: 0,
  isFailure: () => true,
  softTimeout: undefined,
  timeout: 30_000,
  wait: undefined,
  onWaitTimeout: 'throw',
  errorTtl: 0,
  notFoundTtl: 0,
  maxConcurrentLoads: 'auto',
  maxFleetLoads: undefined,
  tags: [],
  resultTags: undefined,
  inheritTags: true,
  ignore: [],
  version: undefined,
  scope: undefined,
  local: true,
  immutable: false,
  verify: { rate: 0, ignore: [] },
  mode: 'on',
  name: 'default',
};

export const lifetimeCheck: Check<number> = durationCheck(0, MAX_LIFETIME);

export const keyCheck: Check<string> = textCheck(MAX_KEY_LENGTH);

export const labelCheck: Check<string> = {
  accepts: `well-formed text of 1 to ${MAX_KEY_LENGTH} characters, with no "[object Object]"`,
  parse: (value) => (isName(value) && value.isWellFormed() && !holdsObjectText(value) ? value : undefined),
};

const positiveLifetime = durationCheck(1, MAX_LIFETIME);
const fractionCheck = numberCheck('a fraction from 0 to below 1', (fraction) => fraction >= 0 && fraction < 1);

const partOfTtlCheck: Check<PartOfTtl> = {
  accepts: `${fractionCheck.accepts}, or a duration with its unit, like '10s'`,
  parse(value) {
    const amount = (isNumeric(value) ? fractionCheck : lifetimeCheck).parse(value);
    if (amount === undefined) return undefined;
    return isNumeric(value) ? { fraction: amount } : { duration: amount };
  },
};

const autoOrOffCheck: Check<'auto' | false> = {
  accepts: `'auto' or false`,
  parse(value) {
    const choice = typeof value === 'string' ? value.trim().toLowerCase() : value;
    return choice === 'auto' ? choice : booleanCheck.parse(choice) === false ? false : undefined;
  },
};

function ignoreCheck(items: string): Check<readonly string[]> {
  return listCheck(`an array of at most ${MAX_IGNORED} ${items}`, isName, MAX_IGNORED);
}

const tagListCheck = listCheck<string>(
  `an array of at most ${MAX_TAGS} strings, each of 1 to ${MAX_KEY_LENGTH} characters`,
  isName,
  MAX_TAGS,
);
const rateCheck = numberCheck('a fraction from 0 to 1', (rate) => rate >= 0 && rate <= 1);
const pathsCheck = ignoreCheck("paths, such as ['items[].seenAt']");

const verifyCheck: Check<Verify> = {
  accepts: `${rateCheck.accepts}; or { rate, ignore }, with such a fraction and ${pathsCheck.accepts}`,
  parse(value) {
    const options = typeof value === 'object' && value !== null ? value : { rate: value };
    const { rate: givenRate, ignore: paths = [], ...others } = options as Record<string, unknown>;
    const [rate, ignore] = [rateCheck.parse(givenRate), pathsCheck.parse(paths)];
    if (rate === undefined || ignore === undefined || Object.keys(others).length > 0) return undefined;
    return { rate, ignore };
  },
};

export const modeCheck: Check<CacheMode> = choiceCheck('on', 'off', 'shadow');

export const policyChecks: Checks<Policy> = {
  ttl: either(
    { ...positiveLifetime, accepts: `${positiveLifetime.accepts} (there is no "forever")` },
    functionCheck<OptionFunction>('(value, ...args) => duration'),
  ),
  beta: numberCheck('a number, 0 or more', (beta) => beta >= 0 && beta < Infinity),
  jitter: partOfTtlCheck,
  refreshAhead: partOfTtlCheck,
  staleWhileRevalidate: lifetimeCheck,
  staleIfError: lifetimeCheck,
  isFailure: functionCheck('(error) => boolean'),
  softTimeout: durationCheck(0, MAX_TIMER),
  timeout: durationCheck(1, MAX_TIMER),
  wait: durationCheck(0, MAX_TIMER),
  onWaitTimeout: choiceCheck('throw', 'load'),
  errorTtl: lifetimeCheck,
  notFoundTtl: lifetimeCheck,
  maxConcurrentLoads: either(countCheck, autoOrOffCheck),
  maxFleetLoads: countCheck,
  tags: either(tagListCheck, functionCheck<OptionFunction>('(...args) => string[]')),
  resultTags: functionCheck('(value, ...args) => string[]'),
  inheritTags: booleanCheck,
  ignore: ignoreCheck("names, such as ['locale']"),
  version: {
    accepts: `a number, or ${labelCheck.accepts}`,
    parse: (value) => labelCheck.parse(Number.isFinite(value) ? String(value) : value),
  },
  scope: {
    accepts: `false, or ${labelCheck.accepts}`,
    parse: (value) => (value === false ? value : labelCheck.parse(value)),
  },
  local: booleanCheck,
  immutable: booleanCheck,
  verify: verifyCheck,
  mode: modeCheck,
  name: labelCheck,
};

/** Checks each option of a policy as a user wrote it. */
export function checkPolicy(input: unknown, where: string): Partial<Policy> {
  return checkOptions(policyChecks, asOptions(input, where), where);
}

/** Lays checked options over a whole policy, and refuses options that contradict each other. */
export function mergePolicy(base: Policy, own: Partial<Policy>, where: string): Policy {
  const policy = Object.assign({ ...base }, own);
  const { ttl, timeout, resultTags } = policy;
  for (const option of ['jitter', 'refreshAhead'] as const) {
    const part = policy[option];
    if ('duration' in part && typeof ttl === 'number' && part.duration >= ttl) {
      throw invalidOption(where, `"${option}" (${part.duration} ms) must be shorter than "ttl" (${ttl} ms).`);
    }
  }
  if (resultTags && timeout > TAG_MEMORY) {
    throw invalidOption(where, `with "resultTags", "timeout" must be at most ${TAG_MEMORY} ms. It is ${timeout} ms.`);
  }
  return policy;
}

/** For a policy that loads. No error, since an entry keeps its writer's windows, and that may be another policy. */
export function softTimeoutWarning(policy: Policy, defaults: Policy, where: string): string | undefined {
  if (policy.softTimeout === undefined || policy.staleIfError > 0) return undefined;
  const isDefault = policy.softTimeout === defaults.softTimeout;
  // The policy has turned off the default window, and the default timeout with it.
  if (isDefault && defaults.staleIfError > 0) return undefined;
  return (
    `${isDefault ? 'In "defaults"' : where}: "softTimeout" has no effect on entries that are written without ` +
    '"staleIfError", for there is no old value to serve. Add "staleIfError".'
  );
}
