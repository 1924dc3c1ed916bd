import { CacheError, WaitTimeoutError } from '../../errors.js';
import { capsLoads } from '../../policy/policy.js';
import { ANY_ENTRY } from '../../protocol/backend.js';
import { isOtherCode } from '../../protocol/marks.js';
import type { Timers } from '../../support/timers.js';
import type { WaitGroup } from '../../support/wait-group.js';
import type { Finder } from '../find.js';
import type { CachedEntry } from '../local/cached-entry.js';
import type { LookupResult } from '../local/lookup.js';
import type { CacheRequest } from '../request.js';
import type { Telemetry } from '../telemetry.js';
import type { Flight, FlightResult } from './flight.js';
import type { Loads } from './load.js';
import type { LockWait, LockWaits } from './lock-wait.js';
import type { LoadResult } from './result.js';
import { WaitBudget } from './wait-budget.js';

/** After this many new entries that were of no use, a caller replaces whichever is there. */
const MAX_USELESS_ENTRIES = 3;
/** One flight answers all who were ahead of a caller that can't take its result, so that caller leads the next. */
const MAX_RETRIES = 2;

/** Takes a caller with nothing to serve through flights and waits, until there is a result that it may take. */
export class Misses {
  constructor(
    private readonly loads: Loads,
    private readonly waits: LockWaits,
    private readonly finder: Finder,
    private readonly telemetry: Telemetry,
    private readonly timers: Timers,
    private readonly pending: WaitGroup,
    private readonly lease: number,
  ) {}

  async load(
    request: CacheRequest,
    found: Pick<LookupResult, 'id' | 'entry'>,
    accepts: (entry: CachedEntry) => boolean,
  ): Promise<LoadResult> {
    const budget = new WaitBudget(request.policy, this.lease);
    let wait = this.waits.get(request.address.id);
    let useless = 0;
    let retries = 0;
    this.pending.add();
    try {
      for (;;) {
        if (wait && budget.allowsWaiting) {
          await this.waitFor(wait, request, budget);
          // A claim would bring the new entry too, but only after queuing for a slot.
          if (capsLoads(request.policy)) found = await this.finder.again(request);
          // Or it is the fallback, which is served at once when the load that was to replace it has failed.
          if (found.entry && accepts(found.entry)) return this.shared(request, { kind: 'entry', entry: found.entry });
        }
        const replaces = useless < MAX_USELESS_ENTRIES ? found.id : ANY_ENTRY;
        const flight = this.loads.join(request, { replaces, entry: found.entry, force: budget.forcesLoad });
        const result = await flight.result;
        wait = result.kind === 'busy' ? result.wait : undefined;

        const entry = result.kind === 'entry' ? result.entry : 'kept' in result ? result.kept : undefined;
        const isOwn = flight.request === request && result.kind !== 'entry';
        const isUnsuited = result.kind === 'invalid' || (entry && !isOwn && !this.finder.suits(request, entry));
        const share = isUnsuited ? 'whole' : shareOf(request, flight, result);
        if (share === 'none' || (share === 'retry' && ++retries > MAX_RETRIES)) {
          return await this.loads.alone(request, 'isRefused' in result && result.isRefused);
        }
        // The sharing rule. A result asked for before this caller arrived may be older than an invalidation:
        // 1. a load reads a row; 2. another process changes it and invalidates; 3. this caller arrives and joins.
        if (share === 'retry' || flight.sharedUntil < request.seq) continue;

        if (result.kind === 'busy') {
          if (budget.allowsWaiting || budget.forcesLoad) continue;
          return { kind: 'error', error: new WaitTimeoutError(request.policy.name, budget.limit), isFailure: true };
        }
        if (isUnsuited) {
          found = await this.finder.again(request);
          if (found.entry && accepts(found.entry)) return this.shared(request, { kind: 'entry', entry: found.entry });
        } else if (result.kind !== 'entry') return flight.request === request ? result : this.shared(request, result);
        else if (accepts(result.entry)) return this.shared(request, result);
        else found = { id: result.entry.stored.id, entry: result.entry };
        useless++;
      }
    } finally {
      this.pending.done();
    }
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

  private shared(request: CacheRequest, result: LoadResult): LoadResult {
    request.isShared = true;
    this.telemetry.record(request, { type: 'shared' });
    return result;
  }
}

/** Whether a caller may take a flight's result; or else should try one more flight, or load for itself at once. */
function shareOf(request: CacheRequest, flight: Flight, result: FlightResult): 'whole' | 'retry' | 'none' {
  const { request: leader, batch } = flight;
  if (leader === request || result.kind === 'busy' || result.kind === 'invalid' || result.kind === 'entry')
    return 'whole';
  if (batch.isMismatched || isOtherCode(leader.source.code, request.source.code)) return 'retry';
  if (batch.load.dependencies.isPrivate || (result.kind === 'uncacheable' && !result.error)) return 'none';
  if (result.kind === 'absent') return request.source.isBatch ? 'whole' : 'retry';
  if (result.kind !== 'error' || result.error instanceof CacheError) return 'whole';
  // A single loader throws for a missing row, where a batch's leaves it out. And a batch's error may be about any id.
  if (leader.source.isBatch !== request.source.isBatch) return 'retry';
  return request.source.isBatch && !result.isFailure ? 'retry' : 'whole';
}
