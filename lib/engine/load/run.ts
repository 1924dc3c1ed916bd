import { LoadTimeoutError } from '../../errors.js';
import { tagNamesOf } from '../../policy/address.js';
import type { Timers } from '../../support/timers.js';
import type { CachedEntry } from '../common/cached-entry.js';
import { ABSENT, type CacheRequest, type Source } from '../common/request.js';
import { storedTags } from '../common/tags.js';
import type { Telemetry } from '../common/telemetry.js';
import type { Dependencies } from '../scope/dependencies.js';
import type { KeyGuard } from './key-guard.js';
import { Context, type LoadControls } from '../scope/load-context.js';
import { LoadScope } from '../scope/load-scope.js';
import type { LoadTracker } from './load-tracker.js';
import type { Slot, Slots } from '../admission/slots.js';

/** What a run must know of its load. */
export interface RunPlan {
  readonly tags: readonly string[];
  /** The entry that its caller has seen, and may go on with after `softTimeout`. */
  readonly entry: CachedEntry | undefined;
  readonly isRefresh: boolean;
}

/** What a loader gave, and what its scope held when it was sealed. */
export interface Loaded {
  /** With the arguments that the loader was given. */
  readonly request: CacheRequest;
  readonly settled: PromiseSettledResult<unknown>;
  readonly dependencies: Dependencies;
  readonly ttl: number | undefined;
  /** How long the loader ran; `undefined` if it never did. */
  readonly duration: number | undefined;
  /** G10: a key or a scope was no longer the one that was asked for. */
  readonly isMismatched: boolean;
  /** Whether several callers wait for it. */
  readonly isShared: boolean;
  /** Whether its error may be about another key. */
  readonly isAboutOthers?: boolean;
}

/** One load's turn at the origin, from when it queues until its loader has returned. */
export interface Run {
  readonly slot: Slot | undefined;
  /** Counts one more caller, and the load that it is a part of. */
  addCaller(parent: LoadScope | undefined): void;
  /** Runs the loader, within its `timeout`. Never rejects. */
  start(request: CacheRequest, plan: RunPlan, previous?: { readonly value: unknown }): Promise<Loaded>;
  /** Gives its turn up, whether or not it has started. */
  end(): void;
}

/** Makes runs for a source that doesn't run its loader once for each key. */
export interface Gatherer {
  enter(request: CacheRequest, isRefresh: boolean): Run;
}

/** Makes each load's run. */
export class Runs {
  private readonly gatherers = new WeakMap<Source, Gatherer>();

  constructor(
    readonly tracker: LoadTracker,
    readonly guard: KeyGuard,
    readonly telemetry: Telemetry,
    readonly timers: Timers,
    private readonly slots: Slots,
  ) {}

  /** Whether a load could start now. */
  hasRoom({ policy }: CacheRequest): boolean {
    return this.slots.hasRoom(policy);
  }

  enter(request: CacheRequest, isRefresh: boolean): Run {
    return this.gatherers.get(request.source)?.enter(request, isRefresh) ?? this.single(request);
  }

  single({ address, policy }: CacheRequest): SingleRun {
    const slot = this.slots.request(policy);
    return new SingleRun(this, slot, new LoadScope(address, policy, slot));
  }

  gather(source: Source, gatherer: Gatherer): void {
    this.gatherers.set(source, gatherer);
  }
}

/** One call of a loader. */
export class SingleRun implements Run {
  private callers = 0;
  /** Made only when asked for: on Node 20 that costs several microseconds, and most loaders take none. */
  private controller: AbortController | undefined = undefined;

  constructor(
    private readonly runs: Runs,
    readonly slot: Slot | undefined,
    readonly scope: LoadScope,
  ) {}

  addCaller(parent: LoadScope | undefined): void {
    this.callers++;
    if (parent) this.scope.addWaiter(parent);
  }

  start(call: CacheRequest, plan: RunPlan, previous?: { readonly value: unknown }): Promise<Loaded> {
    const { scope } = this;
    const { guard, telemetry, timers } = this.runs;
    const { policy } = call;
    const request = guard.withSettledArguments(call);
    let isMismatched = !guard.holds(request);
    const loaded = (settled: Loaded['settled'], duration?: number): Loaded => {
      isMismatched ||= !guard.holds(request);
      const { dependencies, ttl } = scope;
      dependencies.isPrivate ||= isMismatched;
      this.end();
      return { request, settled, dependencies, ttl, duration, isMismatched, isShared: this.callers > 1 };
    };
    if (isMismatched && plan.isRefresh) return Promise.resolve(loaded({ status: 'fulfilled', value: ABSENT }));

    const isUnattended = plan.isRefresh || (policy.softTimeout !== undefined && plan.entry !== undefined);
    const stopWatching = isUnattended ? guard.watch(request, () => (isMismatched = true)) : undefined;
    const context = (scope.context = new Context(policy.name, this.controls(request, plan, previous)));
    scope.dependencies.isPrivate = isMismatched;
    scope.mustOutlast = request.mustOutlast;
    const begunAt = timers.now();
    const running = telemetry.span('load', request, () =>
      this.within(() => request.source.load(request, context), request),
    );
    const settle = (settled: Loaded['settled']): Loaded => {
      stopWatching?.();
      return loaded(settled, timers.now() - begunAt);
    };
    return running.then(
      (value) => settle({ status: 'fulfilled', value }),
      (reason: unknown) => settle({ status: 'rejected', reason }),
    );
  }

  /** Runs the loader under its scope, and rejects at its `timeout`. */
  private within(loader: () => unknown, request: CacheRequest): Promise<unknown> {
    const { tracker, timers } = this.runs;
    const { name, timeout } = request.policy;
    return new Promise((resolve, reject) => {
      // An ORM's query starts only when its `then` is called, so that too must happen under the load.
      const loading = tracker.run(this.scope, request, () => Promise.resolve(loader()));
      const cancel = timers.after(timeout, () => {
        const error = new LoadTimeoutError(name, timeout);
        reject(error);
        (this.controller ??= new AbortController()).abort(error);
      });
      loading.then(
        (value) => (cancel(), resolve(value)),
        (error) => (cancel(), reject(error)),
      );
    });
  }

  end(): void {
    this.scope.seal();
    this.slot?.release();
  }

  private controls(request: CacheRequest, plan: RunPlan, previous?: { readonly value: unknown }): LoadControls {
    const { scope } = this;
    const { dependencies } = scope;
    return {
      signal: () => (this.controller ??= new AbortController()).signal,
      previous: () => previous?.value,
      addTags(tags) {
        if (scope.isRunning) for (const tag of storedTags(request, tags)) dependencies.add(tag);
      },
      setTtl: (ttl) => scope.isRunning && (scope.ttl = ttl),
      keepPrivate: () => (dependencies.isPrivate ||= scope.isRunning),
      keyedBy: (readKey) => this.runs.tracker.watchContext(scope, request, readKey),
      preview: () => {
        const { tagVersions, freshUntil } = dependencies;
        const isPrivate = dependencies.isPrivate || scope.openTransactions > 0;
        const ttl = scope.ttl ?? (typeof request.policy.ttl === 'number' ? request.policy.ttl : Infinity);
        return {
          tags: tagNamesOf([...plan.tags, ...tagVersions.keys()]),
          freshFor: isPrivate ? 0 : Math.max(Math.min(ttl, Math.floor(freshUntil - this.runs.timers.now())), 0),
        };
      },
    };
  }
}
