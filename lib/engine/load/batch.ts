import { types } from 'node:util';
import { LoadTimeoutError } from '../../errors.js';
import { tagNamesOf } from '../../policy/address.js';
import { invalidOption } from '../../policy/checks.js';
import { Deferred } from '../../support/deferred.js';
import type { Timers } from '../../support/timers.js';
import { ABSENT, type CacheRequest, type Source } from '../request.js';
import { storedTags, tagsFor } from '../tags.js';
import type { Telemetry } from '../telemetry.js';
import type { KeyGuard } from './key-guard.js';
import type { LoadTracker } from './load-tracker.js';
import { Context, type LoadContext } from './load-context.js';
import { RunningLoad } from './running-load.js';
import type { Slot, Slots } from './slots.js';

/** The requests that share one run of a loader: those of a `getOrSetMany`, or else just one. */
export class Batch {
  readonly requests: CacheRequest[] = [];
  readonly result = new Deferred<unknown>();
  /** Those that have yet to say whether they need loading. */
  readonly undecided = new Set<CacheRequest>();
  /** How long the loader ran; `undefined` if it never did. */
  duration: number | undefined;
  /** G10: a key or a scope was no longer the one that was asked for. */
  isMismatched = false;
  /** Its caller has an old value, with which it goes on after `softTimeout`. */
  mayBeLeftBehind = false;
  /** The previous values, once the loader has asked for them. */
  previous: Map<CacheRequest, unknown> | undefined;

  constructor(
    readonly load: RunningLoad,
    readonly isRefresh: boolean,
  ) {}
}

/** Runs loaders: once for a batch, within its `timeout` and its name's slots. */
export class BatchLoader {
  private readonly gathering = new WeakMap<Source, Batch>();

  constructor(
    private readonly tracker: LoadTracker,
    private readonly guard: KeyGuard,
    private readonly telemetry: Telemetry,
    private readonly slots: Slots,
    private readonly timers: Timers,
  ) {}

  /** Says that a request may need loading. Its batch waits until it has called either `load` or `skip`. */
  expect(request: CacheRequest, isRefresh: boolean): Batch {
    const { source, address, policy } = request;
    let batch = source.isBatch ? this.gathering.get(source) : undefined;
    // Those who wait for a batch's misses are not to wait for its refreshes too.
    if (!batch?.undecided.size || batch.isRefresh !== isRefresh) {
      batch = new Batch(new RunningLoad(address, policy, this.slots.request(policy)), isRefresh);
      if (source.isBatch) this.gathering.set(source, batch);
    }
    batch.undecided.add(request);
    return batch;
  }

  /** The batch's one permit, asked for by the first of its requests to need it; `undefined` with no `maxFleetLoads`. */
  permitFor({ load }: Batch): Slot | undefined {
    const limit = load.policy.maxFleetLoads;
    if (limit === undefined || !load.slot) return undefined;
    return (load.permit ??= this.slots.requestPermit(load.slot, limit, load.permitsOfParents()));
  }

  /** Gives the request's value, or `ABSENT`. */
  load(batch: Batch, request: CacheRequest): Promise<unknown> {
    batch.requests.push(request);
    batch.load.ids.add(request.address.id);
    if (request.mustOutlast !== undefined)
      batch.load.mustOutlast = Math.max(batch.load.mustOutlast ?? 0, request.mustOutlast);
    this.skip(batch, request);
    if (!request.source.isBatch) return batch.result.promise;
    const [id] = request.args;
    return batch.result.promise.then((values) => (types.isMap(values) && values.has(id) ? values.get(id) : ABSENT));
  }

  /** Does nothing for a request that has decided. The last to decide starts the loader. */
  skip(batch: Batch, request: CacheRequest): void {
    if (!batch.undecided.delete(request) || batch.undecided.size > 0) return;
    const [first] = batch.requests;
    if (!first) return batch.load.end();
    this.telemetry.span('load', first, () => this.run(batch, first)).then(batch.result.resolve, batch.result.reject);
  }

  private async run(batch: Batch, first: CacheRequest): Promise<unknown> {
    const { load, requests } = batch;
    const { policy, source } = first;
    const outcome = new Deferred<unknown>();
    const begunAt = this.timers.now();
    const cancel = this.timers.after(policy.timeout, () => {
      const error = new LoadTimeoutError(policy.name, policy.timeout);
      outcome.reject(error);
      load.abort(error);
    });
    let hasStarted = false;
    let stopWatching: (() => void) | undefined;
    try {
      this.guard.settleArguments(first);
      this.checkKeys(batch);
      if (batch.isMismatched && batch.isRefresh) return ABSENT;
      hasStarted = true;
      if (batch.isRefresh || batch.mayBeLeftBehind)
        stopWatching = this.guard.watch(first, () => (batch.isMismatched = true));
      const args = source.isBatch ? requests.map(({ args: [id] }) => id) : first.args;
      // An ORM's query starts only when its `then` is called, so that too must happen under the load.
      this.tracker
        .run(load, first, () =>
          Promise.resolve(
            source.load(first, (load.context = contextOf(batch, first, this.timers, this.tracker)), args),
          ),
        )
        .then(outcome.resolve, outcome.reject);
      const result = await outcome.promise;
      if (source.isBatch && !types.isMap(result)) {
        throw invalidOption(policy.name, 'the loader of a batch must return a Map by id.');
      }
      return result;
    } finally {
      cancel();
      stopWatching?.();
      if (hasStarted) batch.duration = this.timers.now() - begunAt;
      this.checkKeys(batch);
      load.end();
    }
  }

  private checkKeys(batch: Batch): void {
    batch.isMismatched ||= !batch.requests.every((request) => this.guard.holds(request));
    batch.load.dependencies.isPrivate ||= batch.isMismatched;
  }
}

function contextOf(batch: Batch, first: CacheRequest, timers: Timers, tracker: LoadTracker): LoadContext {
  const { load, requests } = batch;
  let previous: unknown;
  return new Context(first.policy.name, {
    signal: () => load.signal,
    previous() {
      if (batch.previous) return previous;
      const values = (batch.previous = new Map<CacheRequest, unknown>());
      for (const request of requests)
        if (request.previous) values.set(request, request.take(request.previous.snapshot));
      const byId = (): unknown => new Map(Array.from(values, ([{ args }, value]) => [args[0], value]));
      return (previous = first.source.isBatch ? byId() : values.get(first));
    },
    addTags(tags) {
      if (load.isRunning) for (const tag of storedTags(first, tags)) load.dependencies.add(tag);
    },
    setTtl: (ttl) => load.isRunning && (load.ttl = ttl),
    keepPrivate: () => (load.dependencies.isPrivate ||= load.isRunning),
    keyedBy: (readKey) => tracker.watchContext(load, first, readKey),
    preview() {
      const { tagVersions, freshUntil, isPrivate } = load.dependencies;
      const ttl = load.ttl ?? (typeof first.policy.ttl === 'number' ? first.policy.ttl : Infinity);
      return {
        tags: tagNamesOf([...requests.flatMap(tagsFor), ...tagVersions.keys()]),
        freshFor:
          isPrivate || load.openTransactions > 0
            ? 0
            : Math.max(Math.min(ttl, Math.floor(freshUntil - timers.now())), 0),
      };
    },
  });
}
