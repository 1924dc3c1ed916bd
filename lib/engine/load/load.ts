import { CacheUnavailableError, LoadTimeoutError } from '../../errors.js';
import { entryOf, type NewEntry } from '../../protocol/entry.js';
import { type LockOutcome, outdatesEntry } from '../../protocol/message.js';
import type { Pacer } from '../../support/pacer.js';
import type { Health } from '../common/health.js';
import { CachedEntry } from '../common/cached-entry.js';
import type { Finder } from '../lookup/finder.js';
import type { InvalidationLog, Timestamp } from '../common/invalidation-log.js';
import type { LocalTier } from '../lookup/local-tier.js';
import type { Found, Lookups } from '../lookup/lookup.js';
import type { EntryFactory, LoaderResult, Storable } from '../common/new-entry.js';
import type { CacheRequest } from '../common/request.js';
import type { Tags } from '../common/tags.js';
import type { Dependencies, Inheritance } from '../scope/dependencies.js';
import type { ClaimOptions, Lease, Locks } from './lock.js';
import { EVERYONE, type Outcome } from './outcome.js';
import { Previous } from './previous.js';
import type { Results } from './results.js';
import { lateTimeOf, type Loaded, type Run, type RunPlan } from './run.js';

/** What a flight is to claim and load. */
export interface Plan extends ClaimOptions, RunPlan {
  /** For a claim that is also a read. Told at once that there is no entry, while the load goes on. */
  readonly onAbsent?: (found: Found) => void;
}

/** What came of a load for one caller alone. It has no `loaded` if it was never admitted. */
export interface OwnLoad {
  readonly result: LoaderResult;
  readonly inheritance?: Inheritance;
  readonly loaded?: Loaded;
}

/** How a commit ended, with the entry if this process keeps it. */
type Commit = Pick<Outcome, 'entry' | 'sharedUntil'> & { readonly ending: LockOutcome };

/** Loads a key once for the fleet. */
export class Loads {
  constructor(
    private readonly locks: Locks,
    private readonly finder: Finder,
    private readonly lookups: Lookups,
    private readonly local: LocalTier,
    private readonly results: Results,
    private readonly entries: EntryFactory,
    private readonly tags: Tags,
    private readonly log: InvalidationLog,
    private readonly health: Health,
    private readonly pacer: Pacer,
  ) {}

  /** Admission, claim, run and commit. Never rejects. In an outage there is no lease, and the value stays in this process. */
  async load(request: CacheRequest, plan: Plan, run: Run): Promise<Outcome> {
    let lease: Lease | undefined;
    let ending: LockOutcome = 'abandoned';
    try {
      // Admission. The slot comes before the lock, so that no other process waits while this one queues.
      if (run.slot?.admitted) await run.slot.admitted;
      // Those who call in the same turn arrive before the store is asked, and so can all take its answer.
      await this.pacer.turn();

      // Claim. Another process may have stored the key, or be loading it.
      const asked = this.log.timestamp();
      // Beside another build, this one's entry may be in a record of its own: see `Finder.settle`.
      const aside = plan.onAbsent && this.finder.mayHaveAside(request);
      const claim = await this.locks.claim(request.policy, plan);
      if (claim.kind === 'granted') lease = claim.lease;
      if (claim.kind === 'entry') {
        run.end();
        const found = this.lookups.adopt(plan.address, claim.entry, asked, claim.tagVersions);
        return {
          result: { kind: 'found', found: found instanceof Promise ? await found : found },
          sharedUntil: asked.seq,
        };
      }
      if (plan.onAbsent) {
        // A store that is full can still be read.
        if (claim.kind === 'unavailable' || (aside && (await aside))) {
          return { result: { kind: 'found' }, sharedUntil: asked.seq };
        }
        plan.onAbsent(this.lookups.absent(plan.address, asked));
      }
      if (claim.kind === 'busy') return { result: claim, sharedUntil: asked.seq };
      if (claim.kind === 'unavailable') this.health.rethrowUnlessOutage(claim.error);
      // A forced claim is granted beside the lock that keeps its caller at this record, so it would come back at once.
      const misplaced = lease && !plan.force && this.finder.isMisplaced(request, plan);
      if (misplaced && (await misplaced)) return { result: { kind: 'found' }, sharedUntil: asked.seq };

      // Run. A permit is for the fleet, so no other process could load the key sooner.
      const permitted = run.slot?.permit();
      if (permitted) await permitted;
      const begun = this.log.timestamp();
      const previous = lease?.isReplacing ? await this.previousOf(request, plan, lease) : undefined;
      const loaded = await run.start(request, plan, previous);
      if (loaded.late && lease) {
        this.commitLate(loaded.late, plan, lease, previous, begun).catch(() => {});
        const tags = [...plan.tags, ...loaded.dependencies.tagVersions.keys()];
        await this.locks.prolong(lease, tags, lateTimeOf(request.policy));
      }
      const made = this.results.of(loaded, plan, lease, previous);
      const draft = made instanceof Promise ? await made : made;

      // Commit.
      const ended = this.log.timestamp();
      let commit: Commit = { ending: draft.ending, sharedUntil: begun.seq };
      if (draft.storable && !lease) {
        // The value is kept only if the store is still out. Or else:
        // 1. this load begins in an outage; 2. that ends; 3. another process invalidates, unheard; 4. a caller arrives.
        // Health is no guide, since commands may work while the subscription or another node doesn't.
        const probe = await this.locks.claim(request.policy, plan);
        if (probe.kind === 'granted') lease = probe.lease;
        commit =
          probe.kind === 'unavailable'
            ? this.keepHere(plan, draft.storable, begun, ended)
            : { ...commit, ending: 'abandoned' };
      } else if (draft.storable) {
        const committed = await this.commit(plan, lease!, draft.storable, draft.dependencies, begun);
        commit = committed ?? this.keepHere(plan, draft.storable, begun, ended);
      }
      ending = commit.ending;
      return this.results.conclude(loaded, plan, draft, commit, begun);
    } catch (error) {
      if (error instanceof LoadTimeoutError) this.results.fail(request, plan, error, this.log.next());
      return { result: { kind: 'error', error, isFailure: true }, sharedUntil: EVERYONE };
    } finally {
      run.end();
      if (lease && ending !== 'stored') await this.locks.release(lease, ending);
      if (outdatesEntry(ending)) this.local.drop(plan.address.id);
    }
  }

  /**
   * Gives `undefined` if the store is out. The fence and the tags decide, not the lock:
   * 1. this load reads a row; 2. another process changes the row and invalidates; 3. this load ends, with the old row.
   */
  private async commit(
    plan: Plan,
    lease: Lease,
    storable: Storable,
    { tagVersions }: Dependencies,
    begun: Timestamp,
  ): Promise<Commit | undefined> {
    const { newEntry } = storable;
    const asked = this.log.timestamp();
    try {
      const tagged =
        newEntry.tagVersions.length > 0
          ? await this.tags.reread(newEntry, lease.tagVersions, begun, tagVersions)
          : newEntry;
      const packed = tagged && this.entries.packed(tagged);
      if (!packed || !(await this.locks.commit(lease, packed instanceof Promise ? await packed : packed))) {
        return { ending: 'overtaken', sharedUntil: begun.seq };
      }
      return { ending: 'stored', entry: this.keep(plan, tagged, storable, asked, 'store'), sharedUntil: asked.seq };
    } catch (error) {
      if (!(error instanceof CacheUnavailableError)) throw error;
      return undefined;
    }
  }

  /** Its callers have had their error, but the origin has done the work. Thrown away, a slow origin would warm nothing. */
  private async commitLate(
    late: Promise<Loaded | undefined>,
    plan: Plan,
    lease: Lease,
    previous: Previous | undefined,
    begun: Timestamp,
  ): Promise<void> {
    const loaded = await late;
    const draft = loaded && (await this.results.of(loaded, plan, lease, previous));
    if (!draft?.storable) return;
    const commit = await this.commit(plan, lease, draft.storable, draft.dependencies, begun);
    if (commit?.entry) this.results.forgetFailures(plan);
  }

  /**
   * With no store to ask, only the invalidations that this process knows of can overtake the load. The copy's age counts
   * from when that `ended`, since giving up on the store may have taken a while.
   */
  private keepHere(plan: Plan, storable: Storable, begun: Timestamp, ended: Timestamp): Commit {
    const { newEntry } = storable;
    const tags = newEntry.tagVersions.map(([tag]) => tag);
    if (this.log.isInvalidated(begun.seq, plan.address.key, tags))
      return { ending: 'overtaken', sharedUntil: begun.seq };
    const entry = this.keep(plan, newEntry, storable, ended, 'process');
    return { ending: 'abandoned', entry, sharedUntil: EVERYONE };
  }

  private keep(
    { address }: Plan,
    kept: NewEntry,
    { snapshot }: Storable,
    at: Timestamp,
    place: 'store' | 'process',
  ): CachedEntry {
    const entry = new CachedEntry(address, entryOf(kept, at.time), snapshot, at, place === 'store');
    this.local.update(address, entry, at.seq);
    return entry;
  }

  /** A loader may give the previous value again, so that must not be from before an invalidation that the load is after. */
  private async previousOf(
    request: CacheRequest,
    { entry, replaces }: Plan,
    lease: Lease,
  ): Promise<Previous | undefined> {
    if (entry?.stored.id !== replaces || entry.isNotFound) return undefined;
    const read = new Map(lease.tagVersions);
    const unknown = entry.tagVersions.filter(([tag, version]) => read.get(tag) !== version);
    const isValid = unknown.length === 0 || (await this.tags.freshUntil(unknown).catch(() => undefined)) !== undefined;
    return isValid ? new Previous(request, entry) : undefined;
  }

  /** For one caller alone, with no lock. It stores nothing, as for a value whose like `isRefused`. */
  async loadAlone(request: CacheRequest, run: Run, isRefused?: boolean): Promise<OwnLoad> {
    try {
      // Awaited even without a slot to wait for, so that the rest of its batch can gather.
      await run.slot?.admitted;
      await run.slot?.permit();
      const loaded = await run.start(request, { tags: [], entry: undefined, isRefresh: request.purpose === 'verify' });
      return { ...this.results.discard(loaded, isRefused), loaded };
    } catch (error) {
      return { result: { kind: 'error', error, isFailure: true } };
    } finally {
      run.end();
    }
  }
}
