import { AsyncLocalStorage } from 'node:async_hooks';
import { CacheError } from '../../errors.js';
import type { CacheRequest } from '../request.js';
import type { EngineSettings } from '../settings.js';
import type { Telemetry } from '../telemetry.js';
import type { KeyGuard } from './key-guard.js';
import { type LoadContext, uncachedContext } from './load-context.js';
import type { RunningLoad } from './running-load.js';

/** The load that the code at hand runs under, and through `outer` those of any cache that it runs under in turn. */
interface Frame {
  readonly tracker: LoadTracker;
  readonly load: RunningLoad;
  readonly outer: Frame | undefined;
}

/** One for all caches, since each one that is used slows every promise. */
const storage = new AsyncLocalStorage<Frame | undefined>();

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

  /** The load of this cache that the code at hand runs under. */
  current(): RunningLoad | undefined {
    let frame = this.isEnabled ? storage.getStore() : undefined;
    while (frame && frame.tracker !== this) frame = frame.outer;
    const load = frame?.load ?? this.onStack;
    return load?.isRunning ? load : undefined;
  }

  /** The nearest such load of any cache. A tenant's or a private value must not be stored as a part of that either. */
  innermost(): RunningLoad | undefined {
    const load = this.isEnabled ? storage.getStore()?.load : undefined;
    return load?.isRunning ? load : this.current();
  }

  /** Gives the context for a call that skips the cache. Its value is not to be stored, even as a part of another. */
  bypass(name: string, calls = 1, contextScope?: () => string | undefined): LoadContext {
    const parent = this.current();
    if (parent && this.settings.inheritTags) parent.dependencies.freshUntil = -Infinity;
    return this.inline(name, calls, contextScope);
  }

  /** The same for a call that only lacks a key. It is the code of the load that it runs under, which takes its tags. */
  inline(name: string, calls = 1, contextScope?: () => string | undefined): LoadContext {
    const parent = this.current();
    this.telemetry.bypass(name, calls);
    const outer = this.innermost();
    if (outer && contextScope) this.checkScope(outer, name, contextScope);
    return uncachedContext(
      name,
      () => outer?.context?.keepPrivate(),
      (tags) => parent?.context?.addTags(...tags),
    );
  }

  /** With no `load`, `work` is a part of none. */
  run<T>(load: RunningLoad | undefined, work: () => T): T {
    if (this.isEnabled) return storage.run(load && { tracker: this, load, outer: runningFrame() }, work);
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
    if (this.guard.isWatching) this.guard.observe(request);
    const outer = this.innermost();
    if (outer === undefined) return;
    if (request.isScopedByContext) this.checkScope(outer, request.policy.name, () => request.address.scope);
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
  }

  /** The outer key may not hold the tenant that the inner call took from the context. */
  private checkScope(outer: RunningLoad, inner: string, innerScope: () => string | undefined): void {
    const { policy, address } = outer;
    // Another cache's context may mean something else by a scope, such as a tenant where this one means a user.
    const hasSameContext = policy.scope === undefined && outer === this.current();
    if (hasSameContext || innerScope() === address.scope) return;
    outer.isPrivate = true;
    this.telemetry.warnOnce(
      `${policy.name} read ${inner}, whose scope came from "context.scope" and is not its own. Its result was ` +
        `neither stored nor shared. Let the same context scope both, or give the inner call a "scope".`,
    );
  }
}

/** Skips those that have ended, or a loader that schedules its own renewal would grow the chain for ever. */
function runningFrame(): Frame | undefined {
  let frame = storage.getStore();
  while (frame && !frame.load.isRunning) frame = frame.outer;
  return frame;
}

export function refuseOwnKey({ parent, address, policy }: CacheRequest): void {
  if (!parent?.isLoading(address.id)) return;
  throw new CacheError(
    'INVALID_KEY',
    `${policy.name}: a load asked for the key that it is loading, and would wait for itself. Have the loader read ` +
      `the origin. To renew a @Cached method, use cache.of(this, this.method).refresh(...args).`,
  );
}
