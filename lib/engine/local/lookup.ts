import type { Backend } from '../../protocol/backend.js';
import { COMPRESSED, decompress } from '../../protocol/compression.js';
import { type Entry, entryOf, expiredBy, NOT_FOUND } from '../../protocol/entry.js';
import type { Pacer } from '../../support/pacer.js';
import { SingleFlight } from '../../support/single-flight.js';
import { OtherCodeError } from '../../values/errors.js';
import { fingerprintIn } from '../../values/fingerprints.js';
import { restore, type Snapshot } from '../../values/snapshot.js';
import type { MissReason } from '../events.js';
import type { EngineSettings } from '../settings.js';
import type { Health } from '../health.js';
import type { EarlyClaims } from '../load/early-claims.js';
import type { CacheRequest } from '../request.js';
import type { Tags } from '../tags.js';
import { CachedEntry } from './cached-entry.js';
import type { InvalidationLog, Timestamp } from './invalidation-log.js';
import { KnownTags } from './known-tags.js';
import type { LocalTier } from './local-tier.js';

export interface LookupResult {
  /** Of the entry that is there, which a claim names to replace it; `''` if there is none. */
  readonly id: string;
  /** Missing too if it is unreadable, or its tags have changed. */
  readonly entry: CachedEntry | undefined;
  readonly tier: 'local' | 'store';
  /** Why there is no `entry`, or in an outage none that is good for more than a fallback. */
  readonly reason?: MissReason;
  /** Whether another build stored the entry, from classes that differ from this one's. */
  readonly isOfOtherClasses?: boolean;
  /** When the store was asked. */
  readonly seq: number;
}

/** Finds entries, with one read of a key from the store under way at a time however many callers want it. */
export class Lookups {
  private readonly reads = new SingleFlight<Promise<LookupResult>>();
  private readonly knownTags = new KnownTags();

  constructor(
    private readonly backend: Backend,
    private readonly local: LocalTier,
    private readonly tags: Tags,
    private readonly log: InvalidationLog,
    private readonly health: Health,
    private readonly pacer: Pacer,
    private readonly settings: Pick<EngineSettings, 'classes' | 'entryMarks' | 'maxValueBytes' | 'notFound'>,
  ) {}

  /** The local copy. The store is asked about it in the background, so that its readers never have to. */
  inProcess(request: CacheRequest, now: number): CachedEntry | undefined {
    const copy = this.local.get(request, now);
    if (copy !== undefined && this.local.needsConfirming(copy, now)) {
      copy.isBeingConfirmed = true;
      // If this fails the copy runs out, and the caller who comes then meets the error.
      this.read(request.detached()).catch(() => {});
    }
    return copy;
  }

  get isInOutage(): boolean {
    return this.backend.outageReason !== undefined;
  }

  /** Notes how things stand for a request whose answer will take time. */
  arrive(request: CacheRequest): void {
    request.seq = this.log.next();
    request.hold(this.settings.classes);
  }

  /** What the store holds now. In an outage: this process's last copy, good as a fallback alone. */
  async read(request: CacheRequest, earlyClaims?: EarlyClaims): Promise<LookupResult> {
    const seq = this.log.next();
    try {
      for (;;) {
        const found = await this.reads.join(request.address.id, (end) => this.ask(request, earlyClaims, end));
        // A read sent before the caller arrived may have come before an invalidation that the caller knows of.
        if (found.seq < seq) continue;
        this.local.update(request, found.entry, found.seq);
        return found;
      }
    } catch (error) {
      this.health.rethrowUnlessOutage(error);
      const last = this.local.last(request);
      const entry =
        last && new CachedEntry(last.stored, last.snapshot, { seq: last.seq, time: last.confirmedAt }, false);
      if (entry) entry.isInStore = last.isInStore;
      return { id: '', entry, tier: 'local', reason: 'outage', seq };
    }
  }

  /** Takes in the entry that a claim brought. One whose tags can't be read is of no use. */
  async adopt(request: CacheRequest, stored: Entry, asked: Timestamp): Promise<CachedEntry | undefined> {
    let entry: CachedEntry | undefined;
    try {
      entry = (await this.check(request, stored, asked)).entry;
    } catch (error) {
      this.health.rethrowUnlessOutage(error);
    }
    this.local.update(request, entry, asked.seq);
    return entry;
  }

  /** For when this process has itself replaced the entry, or found it out of date. */
  forget(request: CacheRequest): void {
    this.local.drop(request.address.id);
  }

  /** Has other processes drop their copies of an entry that this one has replaced before its time. */
  async announceReplaced({ address }: CacheRequest): Promise<void> {
    // The value is stored, and the copies of its predecessor end within `maxLag` anyway.
    await this.backend.announceReplaced?.(address).catch(() => {});
  }

  private async ask(
    request: CacheRequest,
    earlyClaims: EarlyClaims | undefined,
    end: () => void,
  ): Promise<LookupResult> {
    // Those who call in the same turn arrive before the store is asked, and so can all take its answer.
    await this.pacer.turn();
    const { address } = request;
    const asked = this.log.timestamp();
    try {
      const tags = this.knownTags.of(address.id);
      const versions = tags && this.tags.versionsOf(tags).catch(() => []);
      const known = this.local.toConfirm(request, asked.time);
      const stored = await (earlyClaims && !known ? earlyClaims.read(request) : this.backend.read(address, known));
      earlyClaims?.note(request, stored !== undefined);
      // Tags that were read beside the entry can only confirm it, for it may be the newer of the two.
      const isValid = stored && this.knownTags.note(address.id, stored, tags) && hasVersions(stored, await versions!);
      const found = isValid ? this.resultOf(request, stored, asked, Infinity) : this.check(request, stored, asked);
      return found instanceof Promise ? await found : found;
    } finally {
      end();
    }
  }

  /** Checks an entry's tags, and decodes it. Most have none, and need no further promise. */
  private check(
    request: CacheRequest,
    stored: Entry | undefined,
    asked: Timestamp,
  ): LookupResult | Promise<LookupResult> {
    if (!stored) {
      return {
        id: '',
        entry: undefined,
        tier: 'store',
        reason: this.local.whyAbsent(request, asked.time),
        seq: asked.seq,
      };
    }
    if (stored.tagVersions.length === 0) return this.resultOf(request, stored, asked, Infinity);
    return this.tags.freshUntil(stored.tagVersions).then((until) => this.resultOf(request, stored, asked, until));
  }

  private async unpacked(stored: Entry): Promise<Entry> {
    const text = await decompress(stored.text, this.settings.maxValueBytes);
    return entryOf({ ...stored, text }, stored.storedAt);
  }

  private resultOf(
    request: CacheRequest,
    stored: Entry,
    asked: Timestamp,
    freshUntil: number | undefined,
  ): LookupResult | Promise<LookupResult> {
    if (stored.text[0] === COMPRESSED && freshUntil !== undefined) {
      return this.unpacked(stored).then((entry) => this.resultOf(request, entry, asked, freshUntil));
    }
    const reason = freshUntil === undefined ? 'invalidated' : 'unreadable';
    try {
      const entry = freshUntil === undefined ? undefined : this.decode(request, stored, asked, freshUntil);
      return { id: stored.id, entry, tier: 'store', reason: entry ? undefined : reason, seq: asked.seq };
    } catch (error) {
      if (!(error instanceof OtherCodeError)) throw error;
      return { id: stored.id, entry: undefined, tier: 'store', reason, isOfOtherClasses: true, seq: asked.seq };
    }
  }

  private decode(request: CacheRequest, stored: Entry, asked: Timestamp, freshUntil: number): CachedEntry | undefined {
    const known = this.local.last(request);
    // The known entry and its snapshot share one string, which a new entry would double.
    if (known?.stored.id === stored.id)
      return new CachedEntry(expiredBy(known.stored, freshUntil), known.snapshot, asked);
    const snapshot = request.policy.local ? this.restore(stored) : this.local.decoded(stored, this.restore);
    return snapshot && new CachedEntry(expiredBy(stored, freshUntil), snapshot, asked);
  }

  /** An entry is judged by the tags that it was stored with, so one that was written without a feature's tags is no use. */
  private readonly restore = ({ id, text }: Entry): Snapshot | undefined => {
    const { classes, entryMarks, notFound } = this.settings;
    for (const mark of entryMarks) if (!id.includes(mark)) return undefined;
    if (text[0] !== NOT_FOUND) return restore(text, classes, fingerprintIn(id));
    const snapshot = restore(text.slice(NOT_FOUND.length), classes, fingerprintIn(id));
    const data = snapshot?.take();
    return data === null || notFound.codec.decode(data, classes) ? snapshot : undefined;
  };
}

function hasVersions({ tagVersions }: Entry, versions: readonly (string | undefined)[]): boolean {
  return tagVersions.every(([, version], index) => version === versions[index]);
}
