import { LoadTimeoutError } from '../../errors.js';
import { tagNamesOf } from '../../policy/address.js';
import { MAX_TIMER } from '../../policy/checks.js';
import type { Policy } from '../../policy/policy.js';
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
import { type Gates, Slot } from '../admission/slot.js';

/** A load that has passed its `timeout` keeps its slot, fence and tags for this many times as long again. */
const LATE_TIMEOUTS = 20;

export function lateTimeOf({ timeout }: Policy): number {
  return Math.min(LATE_TIMEOUTS * timeout, MAX_TIMER);
}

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
  readonly compareBy: LoadScope['compareBy'];
  /** How long the loader ran; `undefined` if it never did. */
  readonly duration: number | undefined;
  /** G10: a key or a scope was no longer the one that was asked for. */
  readonly isMismatched: boolean;
  /** Whether several callers wait for it. */
  readonly isShared: boolean;
  /** Whether its error may be about another key. */
  readonly isAboutOthers?: boolean;
  /** After a timeout: what the loader gives in the end, if that may still be stored. */
  readonly late?: Promise<Loaded | undefined>;
}

/** One load's turn at the origin, from when it queues until its loader has returned. */
export interface Run {
  readonly slot: Slot | undefined;
  /** Counts one more caller, and the load that it is a part of. */
  addCaller(parent: LoadScope | undefined): void;
  /** Runs the loader, within its `timeout`. Never rejects. */
  start(request: CacheRequest, plan: RunPlan, previous?: { readonly value: unknown }): Promise<Loaded>;
  /** Gives its turn up, unless its loader is running. */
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
    private readonly gates: Gates,
  ) {}

  /** Whether a load could start now. */
  hasRoom({ policy }: CacheRequest): boolean {
    return this.gates.admission.hasRoom(policy);
  }

  enter(request: CacheRequest, isRefresh: boolean): Run {
    return this.gatherers.get(request.source)?.enter(request, isRefresh) ?? this.single(request);
  }

  single({ address, policy }: CacheRequest): SingleRun {
    const lane = this.gates.admission.laneOf(policy);
    const slot = lane && new Slot(policy, lane, this.gates);
    return new SingleRun(this, slot, new LoadScope(address, policy, slot));
  }

  gather(source: Source, gatherer: Gatherer): void {
    this.gatherers.set(source, gatherer);
  }
}

/** One call of a loader. */
export class SingleRun implements Run {
  private callers = 0;
  private hasStarted = false;
  private hasTakenSignal = false;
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
    if (this.slot && parent?.place) parent.place.shareDemandWith(this.slot);
    else this.slot?.addDemand(1);
  }

  start(call: CacheRequest, plan: RunPlan, previous?: { readonly value: unknown }): Promise<Loaded> {
    const { scope } = this;
    const { tracker, guard, telemetry, timers } = this.runs;
    const { policy } = call;
    const request = guard.withSettledArguments(call);
    const isUnattended = plan.isRefresh || (policy.softTimeout !== undefined && plan.entry !== undefined);
    let isMismatched = !guard.holds(request);
    const watch = (): (() => void) | undefined => guard.watch(request, () => (isMismatched = true));
    let stopWatching = isUnattended ? watch() : undefined;
    const begunAt = isMismatched && plan.isRefresh ? undefined : timers.now();
    const loaded = (settled: Loaded['settled'], late?: Loaded['late']): Loaded => {
      const { dependencies, ttl, compareBy } = scope;
      dependencies.isPrivate ||= isMismatched ||= !guard.holds(request);
      if (!late) this.finish(stopWatching);
      const duration = begunAt === undefined ? undefined : timers.now() - begunAt;
      const isShared = this.callers > 1;
      return { request, settled, dependencies, ttl, compareBy, duration, isMismatched, isShared, late };
    };
    if (begunAt === undefined) return Promise.resolve(loaded({ status: 'fulfilled', value: ABSENT }));

    this.hasStarted = true;
    this.slot?.start();
    const context = (scope.context = new Context(policy.name, this.controls(request, plan, previous)));
    scope.dependencies.isPrivate = isMismatched;
    scope.mustOutlast = request.mustOutlast;
    scope.purpose = request.purpose;
    let loading: Promise<unknown> | undefined;
    let hasTimedOut = false;
    // An ORM's query starts only when its `then` is called, so that too must happen under the load.
    const load = (): Promise<unknown> =>
      (loading = tracker.run(scope, request, () => Promise.resolve(request.source.load(request, context))));
    return telemetry
      .span('load', request, () => this.inTime(load, policy, () => (hasTimedOut = true)))
      .then(
        (value) => loaded({ status: 'fulfilled', value }),
        (reason: unknown) => {
          if (!hasTimedOut) {
            if (!(reason instanceof LoadTimeoutError)) this.slot?.fail();
            return loaded({ status: 'rejected', reason });
          }
          // Its callers now go on, and may change the arguments that it has.
          stopWatching ??= watch();
          const late = this.outlast(loading!, policy).then((settled) => {
            const result = loaded(settled ?? { status: 'rejected', reason });
            // One that was told to stop may have given only a part.
            return settled && !this.hasTakenSignal ? result : undefined;
          });
          return loaded({ status: 'rejected', reason }, late);
        },
      );
  }

  end(): void {
    if (!this.hasStarted) this.finish();
  }

  private finish(stopWatching?: () => void): void {
    stopWatching?.();
    this.scope.seal();
    this.slot?.release();
  }

  /** Rejects at the `timeout`. */
  private inTime(load: () => Promise<unknown>, { name, timeout }: Policy, onTimeout: () => void): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const loading = load();
      const cancel = this.runs.timers.after(timeout, () => {
        const error = new LoadTimeoutError(name, timeout);
        onTimeout();
        reject(error);
        this.slot?.timeOut();
        (this.controller ??= new AbortController()).abort(error);
      });
      loading.then(
        (value) => (cancel(), resolve(value)),
        (error) => (cancel(), reject(error)),
      );
    });
  }

  /** Its query is still at the origin, so the next must not be sent yet. Gives `undefined` unless it ends in a value. */
  private outlast(loading: Promise<unknown>, policy: Policy): Promise<Loaded['settled'] | undefined> {
    return new Promise((resolve) => {
      const cancel = this.runs.timers.after(lateTimeOf(policy), () => resolve(undefined), false);
      loading.finally(cancel).then(
        (value) => resolve({ status: 'fulfilled', value }),
        () => resolve(undefined),
      );
    });
  }

  private controls(request: CacheRequest, plan: RunPlan, previous?: { readonly value: unknown }): LoadControls {
    const { scope } = this;
    const { dependencies } = scope;
    return {
      signal: () => ((this.hasTakenSignal = true), (this.controller ??= new AbortController()).signal),
      previous: () => previous?.value,
      purpose: request.purpose,
      compareBy: (select) => scope.isRunning && (scope.compareBy = select),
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
