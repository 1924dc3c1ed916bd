import { AsyncResource } from 'node:async_hooks';
import { mergeMap, observeOn, Subject, type Subscription } from 'rxjs';
import { LoadTimeoutError } from '../../errors.js';
import { NO_ENTRY } from '../../protocol/backend.js';
import { isOtherCode } from '../../protocol/marks.js';
import type { Timers } from '../../support/timers.js';
import type { WaitGroup } from '../../support/wait-group.js';
import { HeldArguments } from '../../values/keys/arguments.js';
import type { RefreshCause } from '../common/events.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { CacheRequest, Source } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import type { Telemetry } from '../common/telemetry.js';
import type { BackOff } from './back-off.js';
import type { Answer, Flights } from './flights.js';
import { runUnderNothing } from '../scope/frames.js';
import type { KeyGuard } from './key-guard.js';
import type { Outcome } from './outcome.js';

/** Two entries that expire together may seem this far apart, by the time that their commits took. */
const CLOCK_SLACK = 50;

/** What a refresh is built from is renewed with it, if that would otherwise end the new entry as soon as the old one. */
export function mustOutlastFor(entry: CachedEntry, now: number): number {
  return Math.max(now, entry.freshUntil + CLOCK_SLACK);
}

/** The refresh of one key, or of the due ids of one batch. */
interface Job {
  readonly first: CacheRequest;
  readonly items: { readonly request: CacheRequest; readonly entry: CachedEntry }[];
  /** The async context of the read that asked for it. */
  readonly context: AsyncResource;
}

/** Runs background loads from a bounded queue. A job takes no lock until it starts. */
export class RefreshQueue {
  private readonly jobs = new Subject<Job>();
  private readonly subscription: Subscription;
  private readonly queued = new Set<Job>();
  /** The ids that are in a job, queued or running. */
  private readonly ids = new Set<string>();
  private readonly jobsOfBatches = new WeakMap<Source, Job>();

  constructor(
    private readonly flights: Flights,
    private readonly backOff: BackOff,
    private readonly guard: KeyGuard,
    private readonly timers: Timers,
    private readonly telemetry: Telemetry,
    private readonly pending: WaitGroup,
    private readonly settings: Pick<EngineSettings, 'refresh' | 'context' | 'classes'>,
  ) {
    const { scheduler, concurrency } = settings.refresh;
    // The read may have been made by a load, of which the refresh is no part.
    const start = (job: Job): Promise<void> => job.context.runInAsyncScope(() => runUnderNothing(() => this.run(job)));
    this.subscription = this.jobs.pipe(observeOn(scheduler), mergeMap(start, concurrency)).subscribe();
  }

  /** Whether the request's entry may be loaded in the background. A tenant's needs a context of its own for that. */
  accepts(request: CacheRequest): boolean {
    if (!request.isScopedByContext || this.settings.context.aroundRefresh()) return true;
    this.telemetry.warnOnce(
      'Callers wait for the renewal of scoped entries, and "verify" passes them by. Set "context.aroundRefresh" to ' +
        'load those in the background.',
    );
    return false;
  }

  /** Asks for `entry` to be replaced. Does nothing if that is in hand, anywhere, or if its loads are backing off. */
  add(request: CacheRequest, entry: CachedEntry, cause: RefreshCause, now: number): void {
    const { address } = entry;
    const { id } = address;
    if (this.ids.has(id) || this.flights.isUnderWay(request, address)) return;
    if (this.subscription.closed || !this.accepts(request) || this.backOff.isBackingOff(address, now)) return;
    const job = this.jobFor(request);
    if (!job) return;
    const refresh = request.with({
      parent: undefined,
      dependent: undefined,
      held: request.held ?? HeldArguments.of(request.args, this.settings.classes),
      mustOutlast: mustOutlastFor(entry, now),
    });
    job.items.push({ request: refresh, entry });
    this.ids.add(id);
    this.telemetry.record(request, { type: 'refresh', cause });
  }

  /** A load that its caller may leave behind needs a context of its own as much as a refresh does. */
  async isolate(request: CacheRequest, load: () => Promise<Answer>): Promise<Answer> {
    if (!request.isScopedByContext) return load();
    let loading: Promise<Answer> | undefined;
    try {
      await this.inOwnContext(request, () => (loading = load()));
    } catch (error) {
      if (!loading) return { result: { kind: 'error', error, isFailure: true } };
    }
    return loading ?? load();
  }

  /** Drops the jobs that have not started. */
  close(): void {
    this.subscription.unsubscribe();
    for (const job of this.queued) this.end(job);
    this.queued.clear();
  }

  /** A full queue takes no more: a later read asks again, and at worst the key expires and is loaded as a miss. */
  private jobFor(first: CacheRequest): Job | undefined {
    const open = this.jobsOfBatches.get(first.source);
    if (open && this.queued.has(open)) return open;
    if (this.queued.size >= this.settings.refresh.maxQueued) return undefined;
    const job: Job = { first, items: [], context: new AsyncResource('StampedeRefresh') };
    if (first.source.mayOmit) this.jobsOfBatches.set(first.source, job);
    this.queued.add(job);
    this.pending.add();
    // Even a synchronous scheduler starts it only after the read has returned, and after its batch has gathered.
    void Promise.resolve().then(() => this.jobs.next(job));
    return job;
  }

  private async run(job: Job): Promise<void> {
    const { policy } = job.first;
    this.queued.delete(job);
    try {
      const results = await this.inOwnContext(job.items[0]!.request, () =>
        Promise.all(job.items.map(async ({ request, entry }) => this.renew(request, entry))),
      );
      if (!results?.some(({ result }) => result.kind === 'error' && result.isFailure)) return;
      this.telemetry.warnOnce(
        `${policy.name}: a background refresh failed. Its error is in a "failure" event on events$.`,
      );
    } catch (error) {
      for (const { request, entry } of job.items) {
        this.backOff.count(entry.address.id);
        this.telemetry.record(request, { type: 'failure', error });
      }
      this.telemetry.warnOnce(
        `${policy.name}: "tags" threw, or "aroundRefresh" threw or hung. The error is in a "failure" event on events$.`,
      );
    } finally {
      this.end(job);
    }
  }

  /** An entry that has stepped aside goes home once the other code has left. */
  private async renew(request: CacheRequest, entry: CachedEntry): Promise<Outcome> {
    const { address, source } = request;
    const options = { force: false, isRefresh: true };
    if (entry.address.id !== address.id) {
      const outcome = await this.flights.join(request, { address, entry }, { ...options, replaces: NO_ENTRY }).outcome;
      const { result } = outcome;
      const there = result.kind === 'found' && result.found?.entry;
      if (result.kind !== 'found' || (there && !isOtherCode(there.code, source.code))) return outcome;
    }
    return this.flights.join(request, { address: entry.address, entry }, { ...options, replaces: entry.stored.id })
      .outcome;
  }

  /**
   * Gives what `load` does under `aroundRefresh`, or `undefined` if it was not run. The hook may copy the context, so that
   * must still be the entry's: 1. a read for tenant a queues this; 2. the job sets tenant b and its database; 3. the hook
   * copies both, and sets the tenant back.
   */
  async inOwnContext<T>(request: CacheRequest, load: () => Promise<T>): Promise<T | undefined> {
    const { context } = this.settings;
    const aroundRefresh = context.aroundRefresh();
    if (!aroundRefresh) return load();
    const { address, policy } = request;
    if (request.isScopedByContext && !this.guard.isInScope(address.scope)) return undefined;
    let loading: Promise<T> | undefined;
    let isOver = false;
    const run = async (): Promise<void> => void (isOver || (await (loading ??= load())));
    const hook = (async () => (await aroundRefresh(run, { scope: address.scope }), true))();
    try {
      if (!(await this.timers.within(policy.timeout, hook)) && !loading) {
        throw new LoadTimeoutError(policy.name, policy.timeout);
      }
      return loading;
    } finally {
      isOver = true;
    }
  }

  private end(job: Job): void {
    for (const { entry } of job.items) this.ids.delete(entry.address.id);
    this.pending.done();
  }
}
