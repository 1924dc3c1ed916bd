import { GoneException, HttpException, NotFoundException } from '@nestjs/common';
import { asyncScheduler } from 'rxjs';
import { unobserved } from '../engine/scope/context-reads.js';
import type { EngineSettings } from '../engine/common/settings.js';
import type { Sizes } from '../protocol/entry.js';
import { autoTagsMark } from '../protocol/marks.js';
import {
  booleanCheck,
  checkedLater,
  checkOptions,
  type Checks,
  choiceCheck,
  countCheck,
  durationCheck,
  either,
  functionCheck,
  groupCheck,
  invalidOption,
  listCheck,
  MAX_TIMER,
  methodCheck,
} from '../policy/checks.js';
import { BUILT_IN_POLICY, checkPolicy, mergePolicy, type Policy, policyChecks } from '../policy/policy.js';
import type { CacheStore } from '../backends/generic/cache-store.js';
import { RECORD_OVERHEAD, storeProblem } from '../backends/generic/store-problem.js';
import {
  type RedisCredentials,
  redisTarget,
  type RedisTarget,
  withCredentials,
} from '../backends/redis/transport/target.js';
import type { CachedClass } from '../values/classes.js';
import { ErrorCodec } from '../values/encoding/errors.js';
import type { CacheIntegration } from './cache-integration.js';
import { DEFAULT_CACHE, namespaceCheck } from './cache-name.js';
import { isFailure, isNotFound } from './http-failures.js';
import type { CacheContext, StampedeOptions } from './stampede.options.js';
import { refuseUnsetStore } from './unset-store.js';

/** The module's options once checked, with nothing left out. */
export interface Settings {
  readonly name: string;
  readonly enabled: boolean;
  readonly namespace: string;
  readonly redis:
    { readonly target: RedisTarget; readonly quorum: RedisTarget[]; readonly timeout: number } | undefined;
  readonly store: { readonly store: CacheStore; readonly timeout: number } | undefined;
  readonly sizes: Sizes;
  readonly defaults: Policy;
  readonly classes: readonly CachedClass[];
  /** Those of the options, and then those that the module finds. */
  readonly integrations: CacheIntegration[];
  readonly findsOrms: boolean;
  /** A named cache that was given none fills this with the default cache's. */
  readonly context: CacheContext;
  readonly hasOwnContext: boolean;
  readonly engine: Omit<EngineSettings, 'clock' | 'logger' | 'classes' | 'context'>;
}

export const MODULE = 'StampedeModule';

const MIB = 1024 * 1024;
const MIN_QUORUM = 3;
const inGroup = (group: string): string => `${MODULE}, in "${group}"`;
const DEFAULTS = inGroup('defaults');
const NO_FLEET_PROTOCOL =
  '"fleetProtocol" is no longer an option, since there is one protocol. Delete it. If it was 2, first deploy ' +
  'release 0.2 without it on every replica, and then this release.';

const timerCheck = durationCheck(1, MAX_TIMER);

const checks = {
  redis: checkedLater,
  store: checkedLater,
  namespace: namespaceCheck,
  defaults: checkedLater,
  local: either(
    booleanCheck,
    groupCheck<Sizes & { maxLag: number }>(inGroup('local'), {
      maxEntries: countCheck,
      maxBytes: countCheck,
      maxLag: timerCheck,
    }),
  ),
  lock: groupCheck<{ lease: number; quorum: unknown }>(inGroup('lock'), { lease: timerCheck, quorum: checkedLater }),
  refresh: groupCheck<EngineSettings['refresh']>(inGroup('refresh'), {
    scheduler: methodCheck('an RxJS scheduler, such as asyncScheduler', 'schedule'),
    concurrency: countCheck,
    maxQueued: countCheck,
  }),
  classes: checkedLater,
  integrations: listCheck<CacheIntegration>(
    'an array of integrations, such as [typeormIntegration(dataSource)]',
    isIntegration,
  ),
  onUncacheable: choiceCheck('warn', 'throw'),
  context: groupCheck<CacheContext>(inGroup('context'), {
    scope: functionCheck('() => string'),
    scopeTags: booleanCheck,
    bypass: functionCheck('() => boolean'),
    afterCommit: functionCheck('(run) => void'),
    aroundRefresh: functionCheck('(run, { scope }) => Promise'),
  }),
  inheritTags: booleanCheck,
  redisCredentials: functionCheck<RedisCredentials>('async () => ({ username, password })'),
  redisTimeout: timerCheck,
  onUnavailable: choiceCheck('continue', 'throw'),
  maxValueBytes: countCheck,
  compression: either(booleanCheck, groupCheck<{ minBytes: number }>(inGroup('compression'), { minBytes: countCheck })),
  enabled: booleanCheck,
  isGlobal: checkedLater,
  name: checkedLater,
};

type Options = { [Option in keyof typeof checks]: Exclude<ReturnType<(typeof checks)[Option]['parse']>, undefined> };

/** Says nothing of what it refuses, which may be a URL with its password. */
export function assertOptions(input: unknown): asserts input is StampedeOptions {
  if (typeof input === 'object' && input !== null) return;
  throw invalidOption(MODULE, 'the options must be an object, such as { redis, namespace }.');
}

/** Checks every option but `isGlobal` and `name`, which are needed earlier. Opens nothing. */
export function settingsOf(input: unknown, cacheName = DEFAULT_CACHE): Settings {
  assertOptions(input);
  const early = ['isGlobal', 'name'].find((option) => option in input);
  if (early) throw invalidOption(MODULE, `"${early}" goes beside "useFactory", not in what it makes.`);
  if ('fleetProtocol' in input) throw invalidOption(MODULE, NO_FLEET_PROTOCOL);
  const misplaced = Object.keys(input).find((name) => Object.hasOwn(policyChecks, name) && !(name in checks));
  if (misplaced) throw invalidOption(MODULE, `"${misplaced}" is not an option of the module. Put it in "defaults".`);
  const options = checkOptions(checks as Checks<Options>, input, MODULE);
  const { local = true, lock = {}, context = {}, inheritTags = true, compression } = options;
  const integrations = options.integrations ?? [];
  const { maxEntries = 10_000, maxBytes = 64 * MIB, maxLag = 5000 } = typeof local === 'object' ? local : {};
  const autoTags = integrations.flatMap((integration) => integration.autoTags ?? []);
  const isTheirNotFound = (error: unknown): boolean => integrations.some((one) => one.isNotFound?.(error));
  const errors = [HttpException, NotFoundException, GoneException];
  if (options.enabled !== false) refuseUnsetStore(input, MODULE);
  const target = redisTarget(options.redis, 'redis', MODULE);
  const store = options.store === undefined ? undefined : storeOf(options.store, target);
  const timeout = options.redisTimeout ?? 500;
  const quorum = lock.quorum === undefined ? [] : quorumOf(lock.quorum, target);
  return {
    name: cacheName,
    enabled: options.enabled ?? true,
    namespace: options.namespace ?? (cacheName === DEFAULT_CACHE ? 'cache' : cacheName),
    redis: target && { target: withCredentials(target, options.redisCredentials), quorum, timeout },
    store: store && { store, timeout },
    sizes: { maxEntries, maxBytes },
    defaults: defaultsOf(options.defaults, {
      inheritTags,
      isFailure: (error) => isFailure(error) && !isTheirNotFound(error),
    }),
    classes: options.classes === undefined ? [] : (options.classes as CachedClass[]),
    integrations,
    findsOrms: options.enabled !== false && options.integrations?.length !== 0,
    context: {
      ...context,
      bypass: context.bypass && unobserved(context.bypass),
      afterCommit: context.afterCommit && unobserved(context.afterCommit),
    },
    hasOwnContext: options.context !== undefined,
    engine: {
      random: () => Math.random(),
      local: local && { maxEntries, maxBytes, maxLag },
      lease: lock.lease ?? 2000,
      hasAutoLimits: true,
      refresh: { scheduler: asyncScheduler, concurrency: 16, maxQueued: 1000, ...options.refresh },
      autoTagPrefixes: autoTags.map(({ prefix }) => prefix),
      entryMarks: autoTags.map(({ prefix, version }) => autoTagsMark(prefix, version)),
      notFound: { matches: (error) => isNotFound(error) || isTheirNotFound(error), codec: new ErrorCodec(errors) },
      compressFrom: compression ? ((compression === true ? undefined : compression.minBytes) ?? 1024) : undefined,
      onUncacheable: options.onUncacheable ?? 'warn',
      onUnavailable: options.onUnavailable ?? 'continue',
      maxValueBytes: Math.min(options.maxValueBytes ?? 16 * MIB, (store?.maxValueBytes ?? Infinity) - RECORD_OVERHEAD),
    },
  };
}

function defaultsOf(input: unknown, base: Pick<Policy, 'inheritTags' | 'isFailure'>): Policy {
  const own = checkPolicy(input, DEFAULTS);
  if (own.name !== undefined)
    throw invalidOption(DEFAULTS, '"name" can have no default. Set it on a method or a call.');
  return mergePolicy({ ...BUILT_IN_POLICY, ...base }, own, DEFAULTS);
}

/** A function has a name too, and is what one passes by leaving out the call. */
function isIntegration(value: unknown): value is CacheIntegration {
  if (typeof value !== 'object' || value === null) return false;
  const { name, autoTags } = value as CacheIntegration;
  const hasGoodPrefix = !autoTags || /^\w/.test(autoTags.prefix ?? '');
  return (
    typeof name === 'string' && hasGoodPrefix && ['classes', 'isNotFound', 'setUp'].some((member) => member in value)
  );
}

function storeOf(input: unknown, redis: RedisTarget | undefined): CacheStore {
  const problem = redis ? 'stands in place of "redis". Give only one of them.' : storeProblem(input);
  if (problem) throw invalidOption(MODULE, `"store" ${problem}`);
  return input as CacheStore;
}

function quorumOf(input: unknown, main: RedisTarget | undefined): RedisTarget[] {
  if (!Array.isArray(input) || input.length < MIN_QUORUM) {
    throw invalidOption(MODULE, `"lock.quorum" must be an array of at least ${MIN_QUORUM} independent Redis servers.`);
  }
  if (!main) throw invalidOption(MODULE, '"lock.quorum" needs "redis" as well.');
  return Array.from(input, (server: unknown, index) => {
    const option = `lock.quorum[${index}]`;
    const target = redisTarget(server, option, MODULE);
    if (!target) throw invalidOption(MODULE, `"${option}" is empty.`);
    return target;
  });
}
