import { CacheError } from '../../errors.js';
import type { Policy } from '../../policy/policy.js';
import { viewOf } from '../../support/view.js';
import { isObject } from '../../values/kinds.js';
import type { CacheRequest } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import type { Telemetry } from '../common/telemetry.js';
import { ContextReads, type ContextSource, recorded } from '../scope/context-reads.js';
import { nearest, runUnder, type Work } from '../scope/frames.js';
import { addressNow, type KeyGuard } from './key-guard.js';
import { type LoadContext, uncachedContext } from '../scope/load-context.js';
import { LoadScope } from '../scope/load-scope.js';

const isLoad = (work: Work): work is LoadScope => work instanceof LoadScope;

interface Deferral extends Work {
  readonly onRead: ((count: () => void) => void) | undefined;
}

const isReader = (work: Work): work is LoadScope | Deferral => isLoad(work) || 'onRead' in work;

/**
 * For code whose bearing on a load is known only later, such as an interceptor around it. What `work` reads of the async
 * context counts for no load, until the `count` that `onRead` is given for each read is called under one. A request's
 * id then counts too. Without `onRead`, this ends the deferring for `work`.
 */
export function deferContextReads<Result>(
  onRead: ((count: () => void) => void) | undefined,
  work: () => Result,
): Result {
  const deferral: Deferral = { isRunning: true, onRead };
  return runUnder(deferral, work);
}

/** A context's store, as the code at hand is to have it: under a load, what is read from it is noted. */
export function observedStore(source: ContextSource, store: unknown): unknown {
  const seen = recorded(source, store);
  if (seen) return seen.store;
  const reader = nearest(isReader);
  if (reader && !isLoad(reader) && reader.onRead) {
    const read = (key: unknown, value: unknown): unknown => {
      if (!source.isHarmless('', value)) reader.onRead!(() => nearest(isLoad)?.reads?.count(source, key, value));
      return value;
    };
    return isObject(store) ? viewOf(store, { read }) : read(undefined, store);
  }
  const reads = nearest(isLoad)?.reads;
  return reads ? reads.observe(source, store) : store;
}

/** Knows which load a call is made under, and adds what that call reads to the load's dependencies. */
export class LoadTracker {
  private readonly isOwnLoad = (work: Work): work is LoadScope => isLoad(work) && work.cache === this;

  constructor(
    private readonly guard: KeyGuard,
    private readonly telemetry: Telemetry,
    private readonly settings: Pick<EngineSettings, 'autoTagPrefixes' | 'context'>,
  ) {}

  /** The load of this cache that the code at hand runs under. */
  current(): LoadScope | undefined {
    return nearest(this.isOwnLoad);
  }

  run<T>(load: LoadScope, request: CacheRequest, work: () => T): T {
    this.settings.context.watch();
    load.cache = this;
    if (!load.reads) this.watchContext(load, request);
    return runUnder(load, work);
  }

  /** Takes the context at hand for that of the load's caller. */
  watchContext(load: LoadScope, request: CacheRequest, readKey?: () => unknown): void {
    const { policy, address } = request;
    if (policy.scope === false || policy.ignore.includes('*') || !load.isRunning) return;
    load.reads = new ContextReads({
      ignore: policy.ignore,
      locators: [
        () => addressNow(request)?.id === address.id,
        () => this.settings.context.scope() === address.scope,
        () => (readKey?.(), true),
      ],
      onUnaccounted: (name) =>
        this.keepPrivate(
          load,
          `it read ${JSON.stringify(name)} from the async context, which its key and scope don't`,
          `If the value depends on that, read it in "context.scope" or in a "key" function. If not, write ` +
            `ignore: ${JSON.stringify([...policy.ignore, name])}.`,
        ),
    });
  }

  /** For an input of the load at hand that no key can be seen to account for. A scope is taken to. */
  noteSetting(name: string): void {
    const load = this.current();
    if (!load || load.address.scope !== undefined) return;
    const { scope, ignore } = load.policy;
    if (scope === false || ignore.includes('*') || ignore.includes(name)) return;
    this.keepPrivate(
      load,
      `its query ran with ${JSON.stringify(name)} set, and it has no scope`,
      `If that stands for a tenant or a user, give it one with "context.scope" or "scope". If the value doesn't depend ` +
        `on it, or the key holds it, write ignore: ${JSON.stringify([...ignore, name])}.`,
    );
  }

  /** The request, linked to the load that makes it. Throws if that would wait for itself. */
  linkToParent(request: CacheRequest): CacheRequest {
    if (this.guard.isWatching) this.guard.observe(request);
    const outer = nearest(isLoad);
    return outer === undefined ? request : this.link(request, outer);
  }

  /**
   * Gives the context for a call that skips the cache. No invalidation could reach a page through it, so it is not to be
   * stored in one either, unless it `isOwnCode` to the page.
   */
  bypass({ name, scope }: Policy, { calls = 1, key, isOwnCode, onTtl }: Bypass): LoadContext {
    this.telemetry.bypass(name, calls);
    const outer = nearest(isLoad);
    if (!outer) return uncachedContext(name);
    if (scope === undefined && this.settings.context.hasScope())
      this.checkScope(outer, name, () => this.settings.context.scope());
    if (!isOwnCode && outer.policy.inheritTags && !isPutOf(outer, key)) {
      outer.dependencies.freshUntil = -Infinity;
      if (outer.putKey === undefined && !outer.dependencies.isPrivate) {
        this.telemetry.warnOnce(
          `${outer.policy.name}: a result was not stored, for it read ${name}, which skipped the cache. ` +
            'If it is meant to outlive that part, write inheritTags: false.',
        );
      }
    }
    return uncachedContext(
      name,
      () => outer.context?.keepPrivate(),
      (tags) => outer.cache === this && outer.policy.inheritTags && outer.context?.addTags(...tags),
      onTtl,
    );
  }

  private link(call: CacheRequest, outer: LoadScope): CacheRequest {
    const { mayLoad, address, policy } = call;
    const request = call.with({ parent: this.current() });
    if (mayLoad) refuseOwnKey(request);
    if (request.isScopedByContext) this.checkScope(outer, policy.name, () => address.scope);
    const isOwnCache = outer === request.parent;
    // A look at the entry that is being replaced.
    if (isOwnCache && outer.address.key === address.key && !mayLoad) return request;
    if (isOwnCache && outer.policy.inheritTags) {
      return request.with({ dependent: outer.dependencies, mustOutlast: outer.mustOutlast });
    }
    if (outer.policy.inheritTags) {
      this.keepPrivate(
        outer,
        `it read ${policy.name} from another cache, whose invalidations can't reach it`,
        'Keep both in one cache, or write inheritTags: false to let it outlive that part.',
      );
    }
    return request.with({ dependent: outer.dependencies.limitedTo(isOwnCache ? this.settings.autoTagPrefixes : []) });
  }

  /** The outer key may not hold the tenant that the inner call took from the context. */
  private checkScope(outer: LoadScope, inner: string, innerScope: () => string | undefined): void {
    // Another cache's context may mean something else by a scope, such as a tenant where this one means a user.
    const hasSameContext = outer.policy.scope === undefined && outer.cache === this;
    if (hasSameContext || innerScope() === outer.address.scope) return;
    this.keepPrivate(
      outer,
      `it read ${inner}, whose scope came from "context.scope" and is not its own`,
      'Let the same context scope both, or give the inner call a "scope".',
    );
  }

  /** Only the first cause is told: the next may follow from it. */
  private keepPrivate({ dependencies, policy }: LoadScope, cause: string, remedy: string): void {
    if (dependencies.isPrivate) return;
    dependencies.isPrivate = true;
    this.telemetry.warnOnce(`${policy.name}: a result was neither stored nor shared, for ${cause}. ${remedy}`);
  }
}

/** What is known of a call that skips the cache. */
export interface Bypass {
  readonly calls?: number;
  readonly key?: () => string | undefined;
  /** It skips the cache only because that is off, or can't take its arguments. */
  readonly isOwnCode?: boolean;
  /** Under a load, it is told what its loader gives `setTtl`. */
  readonly onTtl?: (ttl: number) => void;
}

/** A `@CachePut` method may well read the value that it replaces. */
function isPutOf({ putKey }: LoadScope, key: Bypass['key']): boolean {
  try {
    return putKey !== undefined && putKey === key?.();
  } catch {
    return false;
  }
}

export function refuseOwnKey({ parent, address, policy }: CacheRequest): void {
  if (!parent?.isLoading(address.id)) return;
  throw new CacheError(
    'INVALID_KEY',
    `${policy.name}: a load asked for the key that it is loading, and would wait for itself. Have the loader read ` +
      `the origin. To renew a @Cached method, use cache.of(this, this.method).refresh(...args).`,
  );
}
