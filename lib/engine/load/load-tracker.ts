import { AsyncLocalStorage } from 'node:async_hooks';
import { CacheError } from '../../errors.js';
import type { CacheRequest } from '../request.js';
import type { EngineSettings } from '../settings.js';
import type { Telemetry } from '../telemetry.js';
import type { KeyGuard } from './key-guard.js';
import { type LoadContext, uncachedContext } from './load-context.js';
import type { RunningLoad } from './running-load.js';

/** The load of each cache that the code at hand runs under. One for all, since each one that is used slows every promise. */
const storage = new AsyncLocalStorage<ReadonlyMap<LoadTracker, RunningLoad | undefined>>();

/**
 * Knows which load a call is made under. The `AsyncLocalStorage` is not started until a feature needs it. Until then,
 * only the calls that a loader makes before it first waits are known.
 */
export class LoadTracker {
  isEnabled = false;
  private onStack: RunningLoad | undefined;

  constructor(
    private readonly guard: KeyGuard,
    private readonly telemetry: Telemetry,
    private readonly settings: Pick<EngineSettings, 'inheritTags' | 'autoTagPrefixes'>,
  ) {}

  /** The load that the code at hand runs under. */
  current(): RunningLoad | undefined {
    const load = (this.isEnabled ? storage.getStore()?.get(this) : undefined) ?? this.onStack;
    return load?.isRunning ? load : undefined;
  }

  /** Gives the context for a call that skips the cache. Its value is not to be stored, even as a part of another. */
  bypass(name: string, calls = 1, contextScope?: () => string | undefined): LoadContext {
    const parent = this.current();
    this.telemetry.bypass(name, calls);
    if (parent && this.settings.inheritTags) parent.dependencies.freshUntil = -Infinity;
    if (parent && contextScope) this.checkScope(parent, name, contextScope);
    return uncachedContext(name, () => parent?.context?.keepPrivate());
  }

  run<T>(load: RunningLoad | undefined, work: () => T): T {
    if (this.isEnabled) return storage.run(new Map(storage.getStore()).set(this, load), work);
    const outer = this.onStack;
    this.onStack = load;
    try {
      return work();
    } finally {
      this.onStack = outer;
    }
  }

  /** Links a request to the load that makes it. Throws if that would wait for itself. */
  enter(request: CacheRequest, mayLoad = true): void {
    if (this.guard.lent.size > 0) this.guard.observe(request);
    const parent = this.current();
    if (parent === undefined) return;
    request.parent = parent;
    if (this.settings.inheritTags) {
      request.dependent = parent.dependencies;
      request.mustOutlast = parent.mustOutlast;
    } else if (this.settings.autoTagPrefixes.length > 0) {
      request.dependent = parent.dependencies.limitedTo(this.settings.autoTagPrefixes);
    }
    if (mayLoad) refuseOwnKey(request);
    if (request.isScopedByContext) this.checkScope(parent, request.policy.name, () => request.address.scope);
  }

  /** The outer key may not hold the tenant that the inner call took from the context. */
  private checkScope(parent: RunningLoad, inner: string, innerScope: () => string | undefined): void {
    const { policy, address } = parent;
    if (policy.scope === undefined || innerScope() === address.scope) return;
    parent.isPrivate = true;
    this.telemetry.warnOnce(
      `${policy.name} has a "scope" of its own, yet read ${inner}, whose scope came from ` +
        `"context.scope". Its result was neither stored nor shared. Remove its "scope", or give the inner call one.`,
    );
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
