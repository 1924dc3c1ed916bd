import type { Address } from '../../policy/address.js';
import { type Backend, NO_ENTRY } from '../../protocol/backend.js';
import { COMPRESSED, decompress } from '../../protocol/compression.js';
import { type Entry, entryOf, expiredBy, NOT_FOUND, type TagVersion } from '../../protocol/entry.js';
import { BYTES_PER_STEP, type Pacer } from '../../support/pacer.js';
import { SingleFlight } from '../../support/single-flight.js';
import { OtherCodeError } from '../../values/encoding/errors.js';
import { fingerprintIn } from '../../values/fingerprints.js';
import { restore, type Snapshot } from '../../values/encoding/snapshot.js';
import type { Churn } from '../common/churn.js';
import type { MissReason } from '../common/events.js';
import type { Health } from '../common/health.js';
import type { CacheRequest } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import type { Tags } from '../common/tags.js';
import { CachedEntry } from '../common/cached-entry.js';
import type { InvalidationLog, Timestamp } from '../common/invalidation-log.js';
import type { LocalTier } from './local-tier.js';

/** What is in one record. */
export interface Found {
  readonly address: Address;
  /** Of the entry that is there, which a claim names to replace it, or `NO_ENTRY`. */
  readonly id: string;
  /** Missing too if it is unreadable, or its tags have changed. */
  readonly entry: CachedEntry | undefined;
  readonly tier: 'local' | 'store';
  /** Why there is no `entry`, or in an outage none that is good for more than a fallback. */
  readonly reason?: MissReason;
  /** Whether another build stored the entry, from classes that differ from this one's. */
  readonly isOfOtherClasses?: boolean;
  /** Those of an entry that lacks one of its reader's. The next has both, so that two readers don't take turns. */
  readonly othersTags?: readonly string[];
  /** When the store was asked. */
  readonly seq: number;
}

type Versions = Promise<readonly (readonly [tag: string, version: string | undefined])[]>;

/** Reads records, with one read of each under way at a time however many callers want it. */
export class Lookups {
  private readonly reads = new SingleFlight<Promise<Found>>();

  constructor(
    private readonly backend: Backend,
    private readonly local: LocalTier,
    private readonly tags: Tags,
    private readonly churn: Churn,
    private readonly log: InvalidationLog,
    private readonly health: Health,
    private readonly pacer: Pacer,
    private readonly settings: Pick<EngineSettings, 'classes' | 'clock' | 'entryMarks' | 'maxValueBytes' | 'notFound'>,
  ) {}

  get isInOutage(): boolean {
    return this.backend.outageReason !== undefined;
  }

  /** Whether the store is there to be asked, and this process has no copy for it to confirm. */
  knowsNothingOf({ address }: CacheRequest): boolean {
    return !this.local.toConfirm(address, this.settings.clock.now()) && !this.isInOutage;
  }

  /** The local copy. The store is asked about it in the background, so that its readers never have to. */
  inProcess(request: CacheRequest, address: Address, now: number): CachedEntry | undefined {
    const copy = this.local.get(address, now);
    // If this fails the copy runs out, and the caller who comes then meets the error.
    if (copy !== undefined && this.local.beginConfirming(copy, now)) this.read(request, address).catch(() => {});
    return copy;
  }

  /** What the store holds now. In an outage: this process's last copy, good as a fallback alone. */
  async read(request: CacheRequest, address: Address): Promise<Found> {
    const seq = this.log.next();
    try {
      for (;;) {
        const found = await this.reads.join(address.id, (end) => this.ask(address, end));
        // A read sent before the caller arrived may have come before an invalidation that the caller knows of.
        if (found.seq > seq) return found;
      }
    } catch (error) {
      this.health.rethrowUnlessOutage(error);
      const last = this.local.serves(request) ? this.local.last(address) : undefined;
      const asked = { seq: last?.seq ?? 0, time: last?.confirmedAt ?? 0 };
      const entry = last && new CachedEntry(address, last.stored, last.snapshot, asked, last.isInStore, false);
      return { address, id: NO_ENTRY, entry, tier: 'local', reason: 'outage', seq };
    }
  }

  /** In an outage nothing is. */
  isLocked(address: Address): Promise<boolean> {
    return this.backend.isLocked(address).catch(() => false);
  }

  /** Whether the record is being loaded, or has an entry other than the one that is `known`. In an outage it has none. */
  hasNews(address: Address, known?: CachedEntry): Promise<boolean> {
    return Promise.all([this.backend.isLocked(address), this.backend.read(address, known?.stored)]).then(
      ([isLocked, entry]) => isLocked || (entry !== undefined && entry.id !== known?.stored.id),
      () => false,
    );
  }

  /** Takes in the entry that a claim brought. One whose tags can't be read is of no use. */
  adopt(address: Address, stored: Entry, asked: Timestamp, beside?: Versions): Found | Promise<Found> {
    const found = this.check(address, stored, asked, beside);
    if (!(found instanceof Promise)) return found;
    return found.catch((error) => {
      this.health.rethrowUnlessOutage(error);
      return { address, id: stored.id, entry: undefined, tier: 'store', reason: 'outage', seq: asked.seq };
    });
  }

  /** Takes in that the store has no entry. */
  absent(address: Address, { seq, time }: Timestamp): Found {
    const reason = this.local.whyAbsent(address, time);
    this.local.update(address, undefined, seq);
    return { address, id: NO_ENTRY, entry: undefined, tier: 'store', reason, seq };
  }

  /** Has other processes drop their copies of an entry that this one has replaced before its time. */
  async announceReplaced(address: Address): Promise<void> {
    // The value is stored, and the copies of its predecessor end within `maxLag` anyway.
    await this.backend.announceReplaced?.(address).catch(() => {});
  }

  private async ask(address: Address, end: () => void): Promise<Found> {
    // Those who call in the same turn arrive before the store is asked, and so can all take its answer.
    await this.pacer.turn();
    const asked = this.log.timestamp();
    try {
      const copy = this.local.toConfirm(address, asked.time);
      const beside = copy?.tags.length ? this.tags.versionsOf(copy.tags) : undefined;
      beside?.catch(() => {});
      const stored = await this.backend.read(address, copy?.stored);
      const found = stored ? this.check(address, stored, asked, beside) : this.absent(address, asked);
      return found instanceof Promise ? await found : found;
    } finally {
      end();
    }
  }

  /** Checks an entry's tags, and decodes it. Most have none, and are small and plain, and so need no further promise. */
  private check(address: Address, stored: Entry, asked: Timestamp, beside?: Versions): Found | Promise<Found> {
    const isPacked = stored.parkedBytes !== undefined || stored.text[0] === COMPRESSED;
    if (stored.tagVersions.length === 0 && !isPacked) return this.decode(address, stored, asked, Infinity);
    return this.freshUntil(stored.tagVersions, beside).then(async (until) =>
      this.decode(address, isPacked && until !== undefined ? await this.unpack(stored) : stored, asked, until),
    );
  }

  /** Large texts get turns of their own, so that each has been used, and let go, before the next is on the heap. */
  private async unpack(stored: Entry): Promise<Entry> {
    if (stored.parkedBytes) await this.pacer.turn(stored.parkedBytes / BYTES_PER_STEP);
    const entry = entryOf(stored, stored.storedAt);
    if (entry.text[0] !== COMPRESSED) return entry;
    return entryOf({ ...entry, text: await decompress(entry.text, this.settings.maxValueBytes) }, entry.storedAt);
  }

  /** Tags that were read `beside` an entry can only confirm it, for it may be the newer of the two. */
  private async freshUntil(versions: readonly TagVersion[], beside?: Versions): Promise<number | undefined> {
    const read = new Map(await beside?.catch(() => []));
    const unconfirmed = versions.filter(([tag, version]) => read.get(tag) !== version);
    return unconfirmed.length === 0 ? Infinity : this.tags.freshUntil(unconfirmed);
  }

  private decode(address: Address, stored: Entry, asked: Timestamp, freshUntil: number | undefined): Found {
    const { id } = stored;
    const { seq } = asked;
    let entry: CachedEntry | undefined;
    let isOfOtherClasses = false;
    try {
      entry = freshUntil === undefined ? undefined : this.copyOf(address, stored, asked, freshUntil);
    } catch (error) {
      if (!(isOfOtherClasses = error instanceof OtherCodeError)) throw error;
    }
    this.local.update(address, entry, seq);
    // Only a load's waiters are told that it was stored.
    if (entry?.isFresh(asked.time)) this.churn.note(address.id, 'stored');
    const reason = entry ? undefined : freshUntil === undefined ? 'invalidated' : 'unreadable';
    return { address, id, entry, tier: 'store', reason, isOfOtherClasses, seq };
  }

  private copyOf(address: Address, stored: Entry, asked: Timestamp, freshUntil: number): CachedEntry | undefined {
    const last = this.local.last(address);
    // The known entry and its snapshot share one string, which a new entry would double.
    const known = last?.stored.id === stored.id ? last : undefined;
    const snapshot = known?.snapshot ?? this.restore(stored);
    return snapshot && new CachedEntry(address, expiredBy(known?.stored ?? stored, freshUntil), snapshot, asked);
  }

  /** An entry is judged by the tags that it was stored with, so one that was written without a feature's tags is no use. */
  private restore({ id, text }: Entry): Snapshot | undefined {
    const { classes, entryMarks, notFound } = this.settings;
    for (const mark of entryMarks) if (!id.includes(mark)) return undefined;
    if (text[0] !== NOT_FOUND) return restore(text, classes, fingerprintIn(id));
    const snapshot = restore(text.slice(NOT_FOUND.length), classes, fingerprintIn(id));
    const data = snapshot?.take();
    return data === null || notFound.codec.decode(data, classes) ? snapshot : undefined;
  }
}
