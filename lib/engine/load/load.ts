import { type LockOutcome, outdatesEntry } from '../../protocol/message.js';
import type { Pacer } from '../../support/pacer.js';
import { SingleFlight } from '../../support/single-flight.js';
import type { Timers } from '../../support/timers.js';
import type { Health } from '../health.js';
import type { CachedEntry } from '../local/cached-entry.js';
import type { InvalidationLog } from '../local/invalidation-log.js';
import type { Lookups } from '../local/lookup.js';
import type { CacheRequest } from '../request.js';
import { type Tags, tagsFor } from '../tags.js';
import type { BatchLoader } from './batch.js';
import type { Committer } from './commit.js';
import type { EarlyClaims } from './early-claims.js';
import { EVERYONE, Flight, type FlightResult } from './flight.js';
import { refuseOwnKey } from './load-tracker.js';
import type { ClaimOptions, ClaimResult, Lease, Locks } from './lock.js';
import type { LoadResult } from './result.js';

/** How long a load keeps its lock while it waits for a permit. */
const LOCK_WITHOUT_PERMIT = 250;

/** Claims a key, loads it and commits: once at a time in this process, and with the lock once in the fleet. */
export class Loads {
  private readonly flights = new SingleFlight<Flight>(({ request, startedSeq, tags }) =>
    this.log.isInvalidated(startedSeq, request.address.key, tags),
  );

  constructor(
    private readonly locks: Locks,
    private readonly earlyClaims: EarlyClaims,
    private readonly loader: BatchLoader,
    private readonly committer: Committer,
    private readonly lookups: Lookups,
    private readonly tags: Tags,
    private readonly log: InvalidationLog,
    private readonly health: Health,
    private readonly timers: Timers,
    private readonly pacer: Pacer,
  ) {}

  isRunning(id: string): boolean {
    return this.flights.has(id);
  }

  /** Joins the key's flight, or starts one. Throws what the request's `tags` throws; the result never rejects. */
  join(request: CacheRequest, options: ClaimOptions, isRefresh = false): Flight {
    refuseOwnKey(request);
    const flight = this.flights.join(request.address.id, (end) => {
      const tags = request.othersTags ? [...new Set([...tagsFor(request), ...request.othersTags])] : tagsFor(request);
      const batch = this.loader.expect(request, isRefresh);
      batch.mayBeLeftBehind ||= request.policy.softTimeout !== undefined && options.entry !== undefined;
      const started = new Flight(request, options, tags, batch, this.log.next(), this.claim);
      void started.result.then(end);
      return started;
    });
    flight.callers++;
    request.parent?.waitFor(flight.batch.load);
    return flight;
  }

  /** Loads for one caller alone, with no lock, and stores nothing. */
  async alone(request: CacheRequest, isRefused?: boolean): Promise<LoadResult> {
    const batch = this.loader.expect(request, false);
    request.parent?.waitFor(batch.load);
    // Awaited even without a slot to wait for, so that the rest of its batch can gather.
    const loading = Promise.resolve(batch.load.slot?.admitted)
      .then(() => this.loader.permitFor(batch)?.admitted)
      .then(() => this.loader.load(batch, request));
    return this.committer.discard(
      request,
      batch,
      loading.finally(() => this.loader.skip(batch, request)),
      isRefused,
    );
  }

  /** Another process may have stored the key, or be loading it. If not, this one loads. */
  private readonly claim = async (flight: Flight): Promise<FlightResult> => {
    const { request, batch } = flight;
    try {
      // The slot comes before the lock, so that no other process waits while this one queues.
      if (batch.load.slot) await batch.load.slot.admitted.catch((error) => this.committer.failInQueue(flight, error));
      const lease = batch.load.slot ? undefined : this.earlyClaims.take(request, flight.tags);
      // Not at once, so that the rest of its batch can gather.
      if (lease) return await this.load(flight, await Promise.resolve(lease));
      const turn = this.pacer.turn();
      if (turn) await turn;
      let asked = this.log.timestamp();
      let claim = await this.locks.claim(request, flight.tags, flight.options);
      if (batch.load.slot && !(await this.awaitPermit(flight, claim))) {
        asked = this.log.timestamp();
        claim = await this.locks.claim(request, flight.tags, flight.options);
      }
      flight.sharedUntil = asked.seq;
      switch (claim.kind) {
        case 'busy':
          return claim;
        case 'entry': {
          this.loader.skip(batch, request);
          const entry = await this.lookups.adopt(request, claim.entry, asked);
          return entry ? { kind: 'entry', entry } : { kind: 'invalid', id: claim.entry.id };
        }
        case 'granted':
          return await this.load(flight, claim.lease);
        case 'unavailable':
          this.health.rethrowUnlessOutage(claim.error);
          return await this.load(flight, undefined);
      }
    } catch (error) {
      flight.sharedUntil = EVERYONE;
      return { kind: 'error', error, isFailure: true };
    } finally {
      this.loader.skip(batch, request);
    }
  };

  /**
   * Waits for a permit, if the claim leads to a load that needs one, and says whether the claim still stands. The lock is
   * not kept for long: 1. pages in another process hold every permit; 2. each asks for this key; 3. they wait for the lock.
   */
  private async awaitPermit(flight: Flight, claim: ClaimResult): Promise<boolean> {
    if (claim.kind === 'busy' || claim.kind === 'entry') return true;
    if (claim.kind === 'unavailable') this.health.rethrowUnlessOutage(claim.error);
    const permit = this.loader.permitFor(flight.batch);
    if (!permit) return true;
    const isAdmitted = permit.admitted.then(
      () => true,
      () => false,
    );
    if (await this.timers.within(LOCK_WITHOUT_PERMIT, isAdmitted)) return true;
    if (claim.kind === 'granted') await this.locks.release(claim.lease, 'abandoned');
    await permit.admitted.catch((error) => this.committer.failInQueue(flight, error));
    return false;
  }

  /** In an outage there is no lease, and the value stays in this process. */
  private async load(flight: Flight, lease: Lease | undefined): Promise<LoadResult> {
    const begun = this.log.timestamp();
    flight.sharedUntil = begun.seq;
    let outcome: LockOutcome = 'abandoned';
    try {
      const { request, options } = flight;
      const previous = lease?.isReplacing && options.entry?.stored.id === options.replaces ? options.entry : undefined;
      request.previous =
        previous && !previous.isNotFound && (await this.isValid(previous, lease!)) ? previous : undefined;
      const loaded = await this.committer.commit(flight, this.loader.load(flight.batch, request), lease, begun);
      outcome = loaded.outcome;
      return loaded.result;
    } finally {
      if (lease && outcome !== 'stored') await this.locks.release(lease, outcome);
      if (outdatesEntry(outcome)) this.lookups.forget(flight.request);
    }
  }

  /** A loader may give the previous value again, so that must not be from before an invalidation that the load is after. */
  private async isValid({ tagVersions }: CachedEntry, lease: Lease): Promise<boolean> {
    const read = new Map(lease.tagVersions);
    const unknown = tagVersions.filter(([tag, version]) => read.get(tag) !== version);
    return unknown.length === 0 || (await this.tags.freshUntil(unknown).catch(() => undefined)) !== undefined;
  }
}
