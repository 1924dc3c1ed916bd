import { CacheError, WaitTimeoutError } from '../../errors.js';
import type { Address } from '../../policy/address.js';
import { ANY_ENTRY, NO_ENTRY } from '../../protocol/backend.js';
import { Deferred } from '../../support/deferred.js';
import { SingleFlight } from '../../support/single-flight.js';
import type { Timers } from '../../support/timers.js';
import type { WaitGroup } from '../../support/wait-group.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { Finder } from '../lookup/finder.js';
import type { InvalidationLog } from '../common/invalidation-log.js';
import type { Found } from '../lookup/lookup.js';
import type { CacheRequest } from '../common/request.js';
import { tagsFor } from '../common/tags.js';
import type { Telemetry } from '../common/telemetry.js';
import type { BackOff } from './back-off.js';
import type { Churn } from '../common/churn.js';
import type { Inheritance } from '../scope/dependencies.js';
import { refuseOwnKey } from './load-tracker.js';
import type { Loads, OwnLoad, Plan } from './load.js';
import type { LockWait, LockWaits } from './lock-wait.js';
import type { Outcome, Result } from './outcome.js';
import type { Run, Runs } from './run.js';
import { WaitBudget } from './wait-budget.js';

/** After this many new entries that were of no use, a caller replaces whichever is there. */
const MAX_USELESS_ENTRIES = 3;
/** One flight answers all who were ahead of a caller that can't take its result, so that caller leads the next. */
const MAX_RETRIES = 2;

/** One claim of a key, and its load if that is granted. The callers of the key in this process share it. */
export interface Flight {
  /** The one that started it, whose loader and policy it uses. */
  readonly leader: CacheRequest;
  readonly plan: Plan;
  readonly run: Run;
  readonly startedSeq: number;
  /** Never rejects. */
  readonly outcome: Promise<Outcome>;
  /** If its claim is also a read: what that has found, or `undefined` if it can't tell. */
  readonly found: Promise<Found | undefined> | undefined;
}

/** What a request has found; and the flight that is loading its key, if a claim was its read. */
export interface Look {
  readonly request: CacheRequest;
  readonly found: Found;
  readonly flight?: Flight;
}

/** What a miss ends in for one caller. */
export interface Answer {
  readonly result: Result;
  readonly inheritance?: Inheritance;
  /** Whether another caller's load gave it. */
  readonly isShared?: boolean;
}

/** Has a key loaded once at a time in this process, and decides who may share the outcome. The load is in load.ts. */
export class Flights {
  private readonly flights = new SingleFlight<Flight>((flight) => this.isOvertaken(flight));
  /** By entry: how many callers are in `answer`. */
  private readonly misses = new Map<string, number>();

  constructor(
    private readonly loads: Loads,
    private readonly runs: Runs,
    private readonly waits: LockWaits,
    private readonly finder: Finder,
    private readonly backOff: BackOff,
    private readonly churn: Churn,
    private readonly log: InvalidationLog,
    private readonly telemetry: Telemetry,
    private readonly timers: Timers,
    private readonly pending: WaitGroup,
    private readonly lease: number,
  ) {}

  /** Takes a caller with nothing to serve through flights and waits, until there is a result that it may take. */
  async answer(
    request: CacheRequest,
    found: Found,
    accepts: (entry: CachedEntry) => boolean,
    firstFlight?: Flight,
  ): Promise<Answer> {
    const { policy } = request;
    const budget = new WaitBudget(policy, this.lease, () => this.churn.has(found.address.id));
    let wait = firstFlight ? undefined : this.waits.get(found.address.id);
    let useless = 0;
    let retries = 0;
    this.pending.add();
    this.countMiss(request, 1);
    try {
      for (; ; firstFlight = undefined) {
        if (wait && budget.allowsWaiting) {
          await this.waitFor(wait, request, budget);
          // A claim would bring the new entry too, but only after queuing for a slot.
          if (!this.runs.hasRoom(request)) found = await this.finder.inStore(request);
          // Or it is the fallback, which is served at once when the load that was to replace it has failed.
          if (found.entry && accepts(found.entry)) return this.shared(request, { kind: 'entry', entry: found.entry });
        }
        const replaces = useless < MAX_USELESS_ENTRIES ? found.id : ANY_ENTRY;
        const flight = firstFlight ?? this.join(request, found, { replaces, force: budget.forcesLoad });
        const outcome = await flight.outcome;
        const { result } = outcome;
        wait = result.kind === 'busy' ? result.wait : undefined;

        const instead = flight.leader === request ? undefined : insteadOf(outcome, flight.leader, request);
        if (instead === 'loadAlone' || (instead === 'retry' && ++retries > MAX_RETRIES)) {
          return await this.loads.loadAlone(request, this.enter(request), 'isRefused' in result && result.isRefused);
        }
        // The sharing rule. A result asked for before this caller arrived may be older than an invalidation:
        // 1. a load reads a row; 2. another process changes it and invalidates; 3. this caller arrives and joins.
        if (instead === 'retry' || outcome.sharedUntil < request.seq) continue;

        if (result.kind === 'busy') {
          if (budget.allowsWaiting || budget.forcesLoad) continue;
          const error = new WaitTimeoutError(request.policy.name, budget.limit);
          return { result: { kind: 'error', error, isFailure: true } };
        }
        // The usual end: its own load.
        if (result.kind !== 'found' && flight.leader === request) return { result, inheritance: outcome.inheritance };
        if (result.kind !== 'found' && (!outcome.entry || this.finder.suits(request, outcome.entry))) {
          return this.shared(request, result, outcome.inheritance);
        }
        const last = found;
        found = await (result.kind === 'found' && result.found
          ? this.finder.settle(request, result.found)
          : this.finder.inStore(request));
        if (found.entry && accepts(found.entry)) return this.shared(request, { kind: 'entry', entry: found.entry });
        // A caller that is sent to its build's other record, or finds the same entry again, has met no new one.
        if (found.address.id === last.address.id && found.id !== last.id) useless++;
      }
    } finally {
      this.countMiss(request, -1);
      this.pending.done();
    }
  }

  /** Joins the flight for the record that was `found`, or starts one. Throws what the request's `tags` throws. */
  join(
    request: CacheRequest,
    { address, entry, othersTags }: Pick<Found, 'address' | 'entry' | 'othersTags'>,
    { replaces, force, isRefresh = false }: Pick<Plan, 'replaces' | 'force'> & { isRefresh?: boolean },
    read?: Deferred<Found | undefined>,
  ): Flight {
    refuseOwnKey(request);
    const flight = this.flights.join(flightIdOf(request), (end) => {
      const tags = othersTags ? [...new Set([...tagsFor(request), ...othersTags])] : tagsFor(request);
      const plan = { address, tags, replaces, entry, force, isRefresh, onAbsent: read?.resolve };
      const run = this.runs.enter(request, isRefresh);
      const startedSeq = this.log.next();
      const outcome = this.loads.load(request, plan, run);
      void outcome.then(({ result }) => {
        end();
        read?.resolve(result.kind === 'found' ? result.found : undefined);
      });
      return { leader: request, plan, run, startedSeq, outcome, found: read?.promise };
    });
    flight.run.addCaller(request.parent);
    return flight;
  }

  /** Runs the request's loader beside any flight, and stores nothing. To a page, that is its own code. Never rejects. */
  loadApart(request: CacheRequest): Promise<OwnLoad> {
    return this.loads.loadAlone(request, this.enter(request), true);
  }

  /**
   * The flight whose claim can stand in for the request's read. There is none if its load might have to wait, and no new one
   * beside a miss. It replaces no entry, so: 1. a caller finds one that is of no use; 2. the next starts such a flight;
   * 3. the first joins that, and finds the entry again; 4. so it goes on, for as long as calls come.
   */
  claimAtOnce(request: CacheRequest): Flight | undefined {
    const { address } = request;
    const running = this.flights.get(flightIdOf(request));
    const mayClaim =
      running && !this.isOvertaken(running)
        ? running.found !== undefined
        : !this.misses.has(address.id) &&
          !this.waits.get(address.id) &&
          !this.backOff.knows(address) &&
          this.runs.hasRoom(request);
    if (!mayClaim) return undefined;
    return this.join(request, { address, entry: undefined }, { replaces: NO_ENTRY, force: false }, new Deferred());
  }

  /** Whether this process loads the request's key, or waits for the lock of its own record or of the one at `address`. */
  isUnderWay(request: CacheRequest, address: Address): boolean {
    const { flights, waits } = this;
    return Boolean(flights.get(flightIdOf(request)) ?? waits.get(request.address.id) ?? waits.get(address.id));
  }

  /** Nobody joins such a flight, and the next caller starts another. */
  private isOvertaken({ plan, startedSeq }: Flight): boolean {
    return this.log.isInvalidated(startedSeq, plan.address.key, plan.tags);
  }

  private countMiss({ address: { id } }: CacheRequest, change: number): void {
    const count = (this.misses.get(id) ?? 0) + change;
    if (count > 0) this.misses.set(id, count);
    else this.misses.delete(id);
  }

  private enter(request: CacheRequest): Run {
    const run = this.runs.enter(request, request.purpose === 'verify');
    run.addCaller(request.parent);
    return run;
  }

  private async waitFor(wait: LockWait, request: CacheRequest, budget: WaitBudget): Promise<void> {
    const since = this.timers.now();
    const wakeup = await this.telemetry.span('wait', request, () =>
      since + budget.left >= wait.endsAt ? wait.ended() : this.timers.within(budget.left, wait.ended()),
    );
    const duration = this.timers.now() - since;
    budget.spend(duration, wakeup);
    this.telemetry.record(request, { type: 'wait', duration });
  }

  private shared(request: CacheRequest, result: Result, inheritance?: Inheritance): Answer {
    this.telemetry.record(request, { type: 'shared' });
    return { result, inheritance, isShared: true };
  }
}

/** A key has one flight for each class that reads it, in whichever record its entry is. */
function flightIdOf({ address, source }: CacheRequest): string {
  return `${source.code ?? ''} ${address.id}`;
}

/** What a caller must do in place of taking the outcome of another's load, if anything. */
function insteadOf({ result, others }: Outcome, leader: CacheRequest, { source }: CacheRequest): Outcome['others'] {
  if (result.kind === 'busy' || result.kind === 'found') return undefined;
  if (others) return others;
  // One source throws for a missing row, where the other leaves it out.
  const isSourcesOwn = result.kind === 'absent' || (result.kind === 'error' && !(result.error instanceof CacheError));
  return isSourcesOwn && leader.source.mayOmit !== source.mayOmit ? 'retry' : undefined;
}
