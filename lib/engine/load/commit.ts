import { CacheError, CacheUnavailableError } from '../../errors.js';
import { keyInTag } from '../../policy/address.js';
import { entryOf, type NewEntry } from '../../protocol/entry.js';
import type { LoadOutcome, LockOutcome } from '../../protocol/message.js';
import type { Pacer } from '../../support/pacer.js';
import { CachedEntry } from '../local/cached-entry.js';
import type { InvalidationLog, Timestamp } from '../local/invalidation-log.js';
import type { LocalTier } from '../local/local-tier.js';
import { type EntryFactory, type EntryOptions, finished, type PendingResult } from '../new-entry.js';
import { ABSENT, type CacheRequest } from '../request.js';
import type { Tags } from '../tags.js';
import type { Telemetry } from '../telemetry.js';
import type { BackOff } from './back-off.js';
import type { Batch } from './batch.js';
import { Dependencies } from './dependencies.js';
import { EVERYONE, type Flight } from './flight.js';
import type { Lease, Locks } from './lock.js';
import type { LoaderResult, Storable } from './result.js';

const LARGE_VALUE = 100_000;
/** So much of a value takes about as long as one of the pacer's steps. */
const BYTES_PER_STEP = 4000;

/** Stores what a loader gave, if it may be stored, and decides who may share it. */
export class Committer {
  constructor(
    private readonly entries: EntryFactory,
    private readonly tags: Tags,
    private readonly locks: Locks,
    private readonly local: LocalTier,
    private readonly log: InvalidationLog,
    private readonly backOff: BackOff,
    private readonly telemetry: Telemetry,
    private readonly pacer: Pacer,
  ) {}

  /** The `outcome` is what those who wait for the lock are to be told. */
  async commit(
    flight: Flight,
    loading: Promise<unknown>,
    lease: Lease | undefined,
    begun: Timestamp,
  ): Promise<{ result: LoaderResult; outcome: LockOutcome }> {
    const { request, batch } = flight;
    let loaded: PromiseSettledResult<unknown>;
    try {
      loaded = { status: 'fulfilled', value: await loading };
    } catch (reason) {
      loaded = { status: 'rejected', reason };
    }
    const dependencies = dependenciesOf(flight, lease, loaded);
    const pending = this.begin(flight, loaded, dependencies);
    // Copying a large value, writing it as text and sending it each get a turn of the event loop.
    const steps = pending.bytes > LARGE_VALUE ? pending.bytes / BYTES_PER_STEP : 1;
    const turn = this.pacer.turn(steps);
    if (turn) await turn;
    const result = pending.finish();
    if (steps > 1) await this.pacer.turn(steps);
    let outcome: LockOutcome = outcomeOf(result);
    // A refresh waits for its parts, so one that is still stale is failing. Stored as stale, this would run again at once.
    const isFutile = batch.isRefresh && result.storable?.newEntry.ttl === 0;
    if (result.storable && !isFutile)
      outcome = await this.store(flight, result, result.storable, dependencies, lease, begun);
    result.inheritance =
      result.kept ?? passedOn(result, dependencies, outcome === 'overtaken' ? begun.time : undefined);
    if (result.kind === 'error' && result.isFailure) this.fail(flight, result.error, begun.seq);
    else if (isFutile) this.backOff.count(request.address.id, flight.tags);
    else if (outcome !== 'overtaken' && !batch.isMismatched) this.backOff.forget(request.address.id);
    this.count(request, batch, outcome === 'abandoned' ? 'unstored' : outcome);
    // A load for another key says nothing about this one.
    return { result, outcome: batch.isMismatched ? 'abandoned' : isFutile ? 'failed' : outcome };
  }

  /** For a load that is its caller's alone, as one is whose like `isRefused`. */
  async discard(
    request: CacheRequest,
    batch: Batch,
    loading: Promise<unknown>,
    isRefused?: boolean,
  ): Promise<LoaderResult> {
    const result = { ...(await loading.then(uncached, (error) => this.errorOf(request, error))), isRefused };
    result.inheritance = passedOn(result, batch.load.dependencies);
    this.count(request, batch, 'unstored');
    return result;
  }

  failInQueue(flight: Flight, error: unknown): never {
    this.fail(flight, error, this.log.next());
    throw error;
  }

  /**
   * The fence and the tags decide, not the lock:
   * 1. this load reads a row; 2. another process changes the row and invalidates; 3. this load ends, with the old row.
   */
  private async store(
    flight: Flight,
    result: LoaderResult,
    { newEntry: entry, snapshot }: Storable,
    { tagVersions }: Dependencies,
    lease: Lease | undefined,
    begun: Timestamp,
  ): Promise<LockOutcome> {
    const { request } = flight;
    const asked = this.log.timestamp();
    const keep = (kept: NewEntry, seq: number): CachedEntry => {
      result.kept = new CachedEntry(entryOf(kept, asked.time), snapshot, { seq, time: asked.time });
      this.local.update(request, result.kept, seq);
      return result.kept;
    };
    if (lease) {
      try {
        const tagged =
          entry.tagVersions.length > 0 ? await this.tags.reread(entry, lease.tagVersions, begun, tagVersions) : entry;
        if (!tagged || !(await this.locks.commit(lease, await this.entries.packed(tagged)))) return 'overtaken';
        keep(tagged, asked.seq);
        flight.sharedUntil = asked.seq;
        return 'stored';
      } catch (error) {
        if (!(error instanceof CacheUnavailableError)) throw error;
      }
    } else if (await this.isOutageOver(flight)) {
      // 1. this load begins in an outage; 2. that ends; 3. another process invalidates, unheard; 4. a caller arrives.
      return 'abandoned';
    }

    // With no store to ask, only the invalidations that this process knows of can overtake the load.
    const tags = entry.tagVersions.map(([tag]) => tag);
    if (this.log.isInvalidated(begun.seq, request.address.key, tags)) return 'overtaken';
    keep(entry, this.log.next()).isInStore = false;
    flight.sharedUntil = EVERYONE;
    return 'abandoned';
  }

  /** Asks as the load did: health is no guide, since commands may work while the subscription or another node doesn't. */
  private async isOutageOver({ request, tags, options }: Flight): Promise<boolean> {
    const claim = await this.locks.claim(request, tags, options);
    if (claim.kind === 'granted') await this.locks.release(claim.lease, 'abandoned');
    return claim.kind !== 'unavailable';
  }

  private begin(flight: Flight, loaded: PromiseSettledResult<unknown>, dependencies: Dependencies): PendingResult {
    const { request, batch } = flight;
    const plain = loaded.status === 'fulfilled' ? uncached(loaded.value) : this.errorOf(request, loaded.reason);
    if (dependencies.isPrivate) return finished(plain);
    const options: EntryOptions = {
      tags: [...dependencies.tagVersions.keys()],
      delta: batch.duration,
      ttl: batch.load.ttl,
      freshUntil: dependencies.freshUntil,
      isShared: flight.callers > 1,
    };
    try {
      if (plain.kind === 'uncacheable') {
        const pending = this.entries.begin(request, plain.value, options);
        // A value may hold an object of the context, which is read only as it is copied.
        return (dependencies.isPrivate = batch.load.dependencies.isPrivate) ? finished(plain) : pending;
      }
      if (plain.kind !== 'error')
        return finished({ ...plain, storable: this.entries.createNotFound(request, options) });
      // A batch's error may be about any of its ids.
      if (plain.isFailure || request.source.isBatch) return finished(plain);
      return finished({ ...plain, storable: this.entries.createNotFound(request, options, plain) });
    } catch (error) {
      return finished({ kind: 'error', error, isFailure: true });
    }
  }

  private errorOf({ policy, self }: CacheRequest, error: unknown): LoaderResult {
    // A time-out says nothing about the data, whatever a policy written for the origin's errors makes of it.
    let isFailure = true;
    try {
      if (!(error instanceof CacheError)) isFailure = Boolean(policy.isFailure.call(self, error));
    } catch {
      this.telemetry.warnOnce(`${policy.name}: "isFailure" threw, so the load's error counts as a failure.`);
    }
    return { kind: 'error', error, isFailure };
  }

  private fail(flight: Flight, error: unknown, seq: number): void {
    const { request, batch, tags } = flight;
    flight.sharedUntil = EVERYONE;
    // With `errorTtl`, a private error would reach other callers.
    if (!batch.load.dependencies.isPrivate) this.backOff.record(request, error, seq, tags);
    this.telemetry.record(request, { type: 'failure', error });
  }

  private count(request: CacheRequest, { duration }: Batch, outcome: LoadOutcome): void {
    if (duration !== undefined) this.telemetry.record(request, { type: 'load', outcome, duration });
  }
}

/** Those of one entry of a batch: its own tags, and what the load has taken on. */
function dependenciesOf(
  { request, batch, tags }: Flight,
  lease: Lease | undefined,
  loaded: PromiseSettledResult<unknown>,
): Dependencies {
  const dependencies = new Dependencies();
  for (const tag of tags) dependencies.add(tag);
  for (const [tag, version] of lease?.tagVersions ?? []) dependencies.add(tag, version);
  // A loader that gives the previous value again has not named the tags that it was built with.
  if (loaded.status === 'fulfilled' && batch.previous?.has(request) && batch.previous.get(request) === loaded.value) {
    for (const [tag, version] of request.previous?.tagVersions ?? []) {
      dependencies.add(tag, keyInTag(tag) === undefined ? undefined : version);
    }
  }
  return dependencies.inherit(batch.load.dependencies);
}

/**
 * A value that was not kept is not to be kept in another either. But if it was only overtaken, that may be stale; and if
 * it was only refused, its load counts as that other's own code.
 */
function passedOn(result: LoaderResult, dependencies: Dependencies, overtakenAt?: number): Dependencies {
  const { kind, storable, isRefused } = result;
  const hasValue = (kind === 'value' || kind === 'uncacheable') && !isRefused;
  const tagVersions = storable?.newEntry.tagVersions.map(([tag]) => [tag, undefined] as const) ?? [];
  return dependencies.inherit({ tagVersions, freshUntil: overtakenAt ?? (hasValue ? -Infinity : Infinity) });
}

function uncached(value: unknown): LoaderResult {
  return value === ABSENT ? { kind: 'absent' } : { kind: 'uncacheable', value };
}

/** Of a result that is not to be stored. */
function outcomeOf(result: LoaderResult): LoadOutcome {
  if (result.kind === 'error') return result.isFailure ? 'failed' : 'answered';
  return result.kind === 'absent' ? 'answered' : 'unstored';
}
