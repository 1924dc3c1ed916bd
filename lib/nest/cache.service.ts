import type { Observable } from 'rxjs';
import { type CacheEntry, unstoredEntry } from '../engine/common/cache-entry.js';
import type { CacheEvent, CacheHealth, CacheStats } from '../engine/common/events.js';
import type { LoadContext } from '../engine/scope/load-context.js';
import type { WriteResult } from '../engine/write/write.js';
import { holdsObjectText } from '../policy/address.js';
import type {
  CacheMode,
  CachePolicy,
  Duration,
  KeyOptions,
  ReadOptions,
  ResolvedPolicy,
} from '../policy/cache-policy.js';
import { checkOption, choiceCheck, functionCheck } from '../policy/checks.js';
import { ownText } from '../support/own-text.js';
import type { AppCache } from './app-cache.js';
import { BATCH, readBatch } from './batch.js';
import type { Binder } from './binding/binder.js';
import { CallPolicies } from './call-policies.js';
import type { AsyncMethod, ResultOf } from './decorators/cache-decorator.js';
import { runMiskeyed } from './keyless-call.js';
import { type MethodCache, methodCacheOf } from './method-cache.js';
import { ServiceCalls } from './service-calls.js';
import { type ModeOptions, setMode } from './set-mode.js';
import { type ClearOptions, readClearOptions, type TagOptions } from './write-options.js';
import { runAsWrite } from './writes.js';

/** Makes the value of a key that the cache has nothing to serve for. */
export type CacheLoader<Value> = (context: LoadContext) => Value | PromiseLike<Value>;

/** The policy of `getOrSetMany`. Its functions are given the id. */
export interface BatchPolicy<Id, Value = unknown> extends CachePolicy<Value, [id: Id]> {
  /** The key of an id: the same one that `getOrSet`, `delete` and `@Cached` take. */
  key: (id: Id) => string;
}

const reasonCheck = choiceCheck('request', 'response');
const workCheck = functionCheck('async () => result');
const batchLoaderCheck = functionCheck('(ids, { signal }) => Map');
const batchKeyCheck = functionCheck('(id) => string');

/** The cache, for where a decorator doesn't fit. Inject it anywhere once `StampedeModule.forRoot` is imported. */
export class CacheService {
  private readonly policies: CallPolicies;
  private readonly calls: ServiceCalls;

  /** @internal */
  constructor(
    /** @internal */
    readonly cache: AppCache,
    private readonly binder: Binder,
  ) {
    this.policies = new CallPolicies(cache.settings.defaults, cache.warnOnce);
    this.calls = new ServiceCalls(cache, binder, this.policies);
  }

  /**
   * Gives the cached value, or loads and stores it. Callers that ask at once, in any process, share one run of the
   * loader. Its own error reaches them untouched.
   *
   * @example
   * const user = await cache.getOrSet(`user:${id}`, ({ signal }) => api.user(id, signal), '5m');
   */
  getOrSet<Value>(key: string, loader: CacheLoader<Value>, policy?: Duration | CachePolicy<Value>): Promise<Value> {
    // Not async: wrapping the engine's promise in another would double the cost of a local hit.
    try {
      const checked = this.calls.policyFor(loader, policy, 'CacheService.getOrSet');
      if (this.cache.skipsCache()) return Promise.resolve(loader(this.cache.bypass(checked, { key: () => key })));
      if (holdsObjectText(key)) return runMiskeyed(this.cache, checked, loader);
      return this.cache.engine.reader.getOrSet(this.calls.requestOf(key, checked, loader)) as Promise<Value>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * `getOrSet`, giving the value with its source, age and tags. For a decorator of your own, `builtBy` has the classes whose
   * code makes the value, so that other code doesn't take the entry. Pass the same array each time.
   */
  async getOrSetEntry<Value>(
    key: string,
    loader: CacheLoader<Value>,
    policy?: Duration | CachePolicy<Value>,
    builtBy?: readonly NewableFunction[],
  ): Promise<CacheEntry<Value>> {
    const checked = this.calls.policyFor(loader, policy, 'CacheService.getOrSetEntry');
    if (this.cache.skipsCache())
      return unstoredEntry(await loader(this.cache.bypass(checked, { key: () => key })), 'bypass');
    if (holdsObjectText(key)) return unstoredEntry(await runMiskeyed(this.cache, checked, loader), 'bypass');
    const request = this.calls
      .requestOf(key, checked, loader, builtBy && this.calls.sourceOf(builtBy))
      .with({ wantsEntry: true });
    return this.cache.engine.reader.getOrSet(request) as Promise<CacheEntry<Value>>;
  }

  /**
   * `getOrSet` for up to 10,000 ids, with one loader call for those that this process must load. Gives the values by id
   * in the order asked. An id that the loader leaves out is absent, and only `notFoundTtl` stores that.
   */
  async getOrSetMany<Id, Value>(
    ids: readonly Id[],
    loader: (missingIds: Id[], context: LoadContext) => ReadonlyMap<Id, Value> | PromiseLike<ReadonlyMap<Id, Value>>,
    policy: BatchPolicy<Id, Value>,
  ): Promise<Map<Id, Value>> {
    checkOption(batchLoaderCheck, loader, 'loader', BATCH);
    checkOption(batchKeyCheck, policy?.key, 'key', BATCH);
    const { key: keyOf, ...own } = policy;
    const found = await readBatch(this.cache, { ids, keyOf, loader, policy: this.policies.readForLoad(own, BATCH) });
    return found as Map<Id, Value>;
  }

  /** Loads now, while readers keep the old value: for warming. A load that is running anywhere is adopted instead. */
  async refresh<Value>(
    key: string,
    loader: CacheLoader<Value>,
    policy?: Duration | CachePolicy<Value>,
  ): Promise<Value> {
    const checked = this.calls.policyFor(loader, policy, 'CacheService.refresh');
    if (this.cache.isBypassed()) return loader(this.cache.bypass(checked));
    if (holdsObjectText(key)) return runMiskeyed(this.cache, checked, loader);
    return this.cache.engine.reader.refresh(this.calls.requestOf(key, checked, loader)) as Promise<Value>;
  }

  /**
   * Runs `work` with fresh data, as a write needs: until it settles, calls that have a loader run it, in every cache.
   * `get` and `set` work as anywhere. The method of a `@CacheEvict` or `@CachePut` runs so by itself.
   */
  async bypass<Result>(work: () => Result | PromiseLike<Result>): Promise<Result> {
    checkOption(workCheck, work, 'work', 'CacheService.bypass');
    return (await runAsWrite(work)) as Result;
  }

  /** Gives the value if it is fresh, else `undefined`. */
  async get<Value = unknown>(key: string, options?: ReadOptions): Promise<Value | undefined> {
    const policy = this.policies.read(options, 'CacheService.get');
    if (this.cache.hidesValues()) return void this.cache.bypass(policy);
    const request = this.calls.requestOf(key, policy);
    const pending = this.cache.transactions.pendingAt(request.address.id);
    return (pending ? pending.value : this.cache.engine.reader.get(request)) as Promise<Value | undefined>;
  }

  /** Gives what is cached now, fresh or stale, else `undefined`. It never loads, and is not counted in `stats()`. */
  async getEntry<Value = unknown>(key: string, options?: ReadOptions): Promise<CacheEntry<Value> | undefined> {
    const policy = this.policies.read(options, 'CacheService.getEntry');
    if (this.cache.hidesValues()) return undefined;
    return this.cache.entryOf(this.calls.requestOf(key, policy)) as Promise<CacheEntry<Value> | undefined>;
  }

  /** Stores a value, overtaking any load of the key. It deletes if the value can't be stored, or may be rolled back. */
  async set<Value>(key: string, value: Value, policy?: Duration | CachePolicy<Value>): Promise<WriteResult> {
    return this.cache.set(this.calls.requestOf(key, this.policies.read(policy, 'CacheService.set')), value);
  }

  /**
   * Stores a value only if the key has no fresh one, atomically across the fleet, and says whether it did. Throws a
   * `CacheUnavailableError` in an outage. It is no mutex: an eviction or `clear` undoes it.
   */
  async add<Value>(key: string, value: Value, policy?: Duration | CachePolicy<Value>): Promise<boolean> {
    const request = this.calls.requestOf(key, this.policies.read(policy, 'CacheService.add'));
    return this.cache.settings.enabled ? this.cache.engine.writer.add(request, value) : true;
  }

  /** Invalidates keys, in every `version`. A load that is under way can't bring their old values back. */
  async delete(keys: string | readonly string[], options?: KeyOptions): Promise<WriteResult> {
    const addresses = this.cache.addressesOf(keys, this.policies.read(options, 'CacheService.delete'));
    return this.cache.invalidate((writer) => writer.delete(addresses));
  }

  /**
   * Invalidates every entry that has one of these tags: in every scope, or with `context.scopeTags` in one. The cost
   * doesn't grow with the entries.
   */
  invalidateTags(tags: readonly string[], options?: TagOptions): Promise<WriteResult>;
  /** The same, as a callback that may be given more. */
  invalidateTags(tags: readonly string[]): Promise<WriteResult>;
  async invalidateTags(tags: readonly string[], options?: TagOptions): Promise<WriteResult> {
    const stored = this.calls.tagsOf(tags, options, 'CacheService.invalidateTags');
    return this.cache.invalidate((writer) => writer.invalidateTags(stored));
  }

  /** `markStale` for every entry that `invalidateTags` would reach, at the same cost. */
  async markTagsStale(tags: readonly string[], options?: TagOptions): Promise<WriteResult> {
    const stored = this.calls.tagsOf(tags, options, 'CacheService.markTagsStale');
    return this.cache.invalidate((writer) => writer.markTagsStale(stored));
  }

  /** Invalidates the keys of one scope, or those in it that start with `prefix`. It scans Redis, as `clear()` does. */
  clear(options: ClearOptions): Promise<WriteResult>;
  /** Invalidates everything in this namespace, in every scope, and touches nothing else in Redis. */
  clear(): Promise<WriteResult>;
  async clear(...given: unknown[]): Promise<WriteResult> {
    const options = readClearOptions(given);
    const range = options && {
      scope: this.cache.scopeOf(options.scope ?? this.cache.settings.defaults.scope),
      prefix: ownText(options.prefix ?? ''),
    };
    return this.cache.clear(range);
  }

  /** Ends a value's freshness now but keeps its stale windows, so that a hot key is renewed with nobody waiting. */
  async markStale(key: string, options?: KeyOptions): Promise<WriteResult> {
    const address = this.cache.addressOf(key, this.policies.read(options, 'CacheService.markStale'));
    return this.cache.invalidate((writer) => writer.markStale(address));
  }

  /**
   * The key that a `@Cached` method uses for these arguments.
   *
   * @example
   * await this.cache.delete(this.cache.keyOf(this, this.find, id));
   */
  keyOf<Args extends unknown[]>(instance: object, method: (...args: Args) => unknown, ...args: Args): string {
    return this.calls.boundMethod(instance, method, 'CacheService.keyOf').keyOf(instance, args);
  }

  /**
   * The entries of a `@Cached` method: to see, warm, set or invalidate them, in whichever cache it uses.
   *
   * @example
   * await this.cache.of(this, this.find).refresh(id);
   */
  of<Method extends AsyncMethod>(instance: object, method: Method): MethodCache<Parameters<Method>, ResultOf<Method>> {
    const handle = methodCacheOf(this.calls.boundMethod(instance, method, 'CacheService.of'), instance);
    return handle as MethodCache<Parameters<Method>, ResultOf<Method>>;
  }

  /** The context of the load that the code at hand runs under; `undefined` outside a load. */
  currentLoad(): LoadContext | undefined {
    return this.cache.currentLoad();
  }

  /** The scope that a call without a `scope` of its own would have now. It throws where such a call would. */
  currentScope(): string | undefined {
    return this.cache.scopeOf(this.cache.settings.defaults.scope);
  }

  /** Checks a policy as a call would, and lays it over the defaults: for a decorator of your own, named by `where`. */
  resolvePolicy(policy: Duration | CachePolicy, where = 'CacheService.resolvePolicy'): ResolvedPolicy {
    const resolved = this.policies.readForLoad(policy, where);
    this.cache.declare(resolved);
    return { ...resolved };
  }

  /** Counts in `stats()` a call that a decorator of your own has kept from the cache. */
  countUncacheable(name: string, reason: 'request' | 'response'): void {
    const { telemetry } = this.cache.engine;
    telemetry.uncacheable(name, checkOption(reasonCheck, reason, 'reason', 'CacheService.countUncacheable'));
    telemetry.bypass(name, 1);
  }

  /** Makes the decorators work on an instance that Nest didn't make, and returns it. */
  bind<Instance extends object>(instance: Instance): Instance {
    for (const binder of this.binder.bindersFor(instance)) {
      binder.bind(instance);
      // If it differs from another of its class, their calls run uncached from now on.
      binder.defaultKeys.compare(instance);
    }
    return instance;
  }

  /**
   * Overrides the policies' `mode` in every replica within `local.maxLag`, for one name or all, until it is called again.
   * `null` leaves the mode to the policy. Throws a `CacheUnavailableError` in an outage.
   *
   * @example
   * await cache.setMode('off', { name: 'ProductsService.find' });
   */
  setMode(mode: CacheMode | null, options?: ModeOptions): Promise<void> {
    return setMode(this.cache, mode, options);
  }

  /** What the cache does, as it happens. It costs nothing while unused, and a subscriber that throws harms no call. */
  get events$(): Observable<CacheEvent> {
    return this.cache.engine.telemetry.events$;
  }

  /** Counters by policy `name`, for this process since it started. */
  stats(): CacheStats {
    return this.cache.engine.stats();
  }

  /** Whether Redis is in working order. While `degraded`, calls succeed, but for `add`, `setMode` and `onUnavailable: 'throw'`. */
  health(): CacheHealth {
    return this.cache.engine.health();
  }

  /** Resolves when no load or refresh is queued or running in this process. */
  idle(): Promise<void> {
    return this.cache.engine.idle();
  }
}
