import type { Timers } from '../../support/timers.js';
import type { WaitGroup } from '../../support/wait-group.js';
import type { CachedEntry } from '../common/cached-entry.js';
import { passOnResult } from '../common/own-code.js';
import { ABSENT, type CacheRequest } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import { passOnTags } from '../common/tags.js';
import type { Telemetry } from '../common/telemetry.js';
import type { Answer, Flights, Look } from '../load/flights.js';
import { mustOutlastFor } from '../load/refresh-queue.js';
import type { Comparer } from './comparer.js';

/**
 * Shadow mode: each caller runs its own loader, once, and waits for no other. That load fills the cache where one would
 * have with the cache on. Where the caller would have had a hit, it is compared with the entry.
 */
export class Shadow {
  constructor(
    private readonly flights: Flights,
    private readonly comparer: Comparer,
    private readonly telemetry: Telemetry,
    private readonly timers: Timers,
    private readonly pending: WaitGroup,
    private readonly settings: Pick<EngineSettings, 'random' | 'verifiesInCall'>,
  ) {}

  /** `entry` is what the caller would have been served. */
  async answer(look: Look, entry: CachedEntry | undefined): Promise<Answer> {
    const { request } = look;
    const now = this.timers.now();
    const fresh = entry?.isFresh(now) ? entry : undefined;
    this.telemetry.shadow(request, entry);
    passOnTags(request);
    this.pending.add();
    try {
      const isDue = !fresh || fresh.dueEarly(request.policy, now, this.settings.random) !== undefined;
      const filling = isDue ? this.fill(look, entry && mustOutlastFor(entry, now)) : undefined;
      return (filling && (await filling)) ?? (await this.loadAlone(request, fresh));
    } finally {
      this.pending.done();
    }
  }

  /** Stands for a miss's load or a refresh. Gives `undefined`, at once or in the end, if that is another caller's. */
  private fill({ request, found, flight }: Look, mustOutlast?: number): Promise<Answer | undefined> | undefined {
    if (flight ? flight.leader !== request : this.flights.isUnderWay(request, found.address)) return undefined;
    const leader = mustOutlast === undefined ? request : request.with({ mustOutlast });
    // With no entry, the loader has no `previous` value to give again.
    flight ??= this.flights.join(leader, { ...found, entry: undefined }, { replaces: found.id, force: false });
    return flight.outcome.then(({ result, inheritance }) =>
      result.kind === 'busy' || result.kind === 'found' ? undefined : { result, inheritance },
    );
  }

  /** A load that the cache would have saved. To a page it is the page's own code, which lasts no longer than `entry`. */
  private async loadAlone(request: CacheRequest, entry: CachedEntry | undefined): Promise<Answer> {
    const load = await this.flights.loadApart(request.with({ purpose: 'compare' }));
    const comparing = entry && this.comparer.compare(request, entry, load);
    if (this.settings.verifiesInCall) await comparing;
    if (entry) request.dependent?.inherit({ tagVersions: [], freshUntil: entry.freshUntil });
    const value = load.result.kind === 'uncacheable' ? load.result.value : ABSENT;
    passOnResult(request, value, load.loaded?.ttl, this.timers.now());
    return load;
  }
}
