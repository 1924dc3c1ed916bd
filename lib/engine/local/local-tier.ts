import { LRUCache } from 'lru-cache';
import type { Entry } from '../../protocol/entry.js';
import type { Snapshot } from '../../values/snapshot.js';
import type { MissReason } from '../events.js';
import type { CacheRequest } from '../request.js';
import type { EngineSettings } from '../settings.js';
import type { CachedEntry } from './cached-entry.js';
import type { InvalidationLog } from './invalidation-log.js';

/** The heap that a copy takes apart from its value and its names, and that each of its tags does. */
const COPY_BYTES = 600;
const TAG_BYTES = 150;
/** Decoded values take this share of `maxBytes` on top of the copies, and only small ones are kept. */
const DECODED_SHARE = 1 / 8;
const MAX_DECODED_BYTES = 50_000;

/**
 * Copies of entries, kept in this process. One is served for at most `maxLag` after the store was last asked about it,
 * so a lost message delays an invalidation and can't undo it.
 */
export class LocalTier {
  private readonly copies: LRUCache<string, CachedEntry> | undefined;
  /** By the id of their entry. */
  private readonly snapshots: LRUCache<string, Snapshot> | undefined;
  private readonly maxLag: number;

  constructor(
    settings: EngineSettings['local'],
    private readonly log: InvalidationLog,
  ) {
    this.maxLag = settings ? settings.maxLag : 0;
    this.copies = settings ? new LRUCache({ max: settings.maxEntries, maxSize: settings.maxBytes }) : undefined;
    this.snapshots = settings
      ? new LRUCache({
          maxSize: Math.ceil(settings.maxBytes * DECODED_SHARE),
          maxEntrySize: Math.ceil(Math.min(MAX_DECODED_BYTES, settings.maxBytes * DECODED_SHARE)),
        })
      : undefined;
  }

  /** The copy that may stand in for the store now. */
  get(request: CacheRequest, now: number): CachedEntry | undefined {
    const copy = this.last(request);
    return copy !== undefined && now - copy.confirmedAt < this.maxLag ? copy : undefined;
  }

  /** The last copy that no known invalidation concerns, however long ago it was confirmed. */
  last({ address, policy }: CacheRequest): CachedEntry | undefined {
    const copy = policy.local ? this.copies?.get(address.id) : undefined;
    if (copy === undefined || !this.log.hasInvalidationsAfter(copy.checkedSeq)) return copy;
    // Also what keeps out a reply that a message overtook: it counts from when it was asked for, not from when it came.
    if (this.log.isInvalidated(copy.checkedSeq, address.key, copy.tags)) return undefined;
    copy.checkedSeq = this.log.next();
    return copy;
  }

  /** The entry of a copy that the store should still hold, and so need only confirm. */
  toConfirm(request: CacheRequest, now: number): Entry | undefined {
    const copy = this.last(request);
    return copy?.isInStore && now < copy.fallbackUntil ? copy.stored : undefined;
  }

  /** A call with `local: false` always reads the store, but need not parse the same entry again. */
  decoded(stored: Entry, decode: (stored: Entry) => Snapshot | undefined): Snapshot | undefined {
    const known = this.snapshots?.get(stored.id);
    if (known?.text === stored.text) return known;
    const snapshot = decode(stored);
    if (snapshot && stored.text.length < MAX_DECODED_BYTES) {
      this.snapshots?.set(stored.id, snapshot, { size: COPY_BYTES + snapshot.weight });
    }
    return snapshot;
  }

  /** Why the store may have no entry, as far as this process knows. */
  whyAbsent({ address }: CacheRequest, now: number): MissReason {
    const copy = this.copies?.peek(address.id);
    if (!copy) return this.log.isKeyEmptied(address.key) ? 'invalidated' : 'absent';
    const isEnded = copy.isFresh(now) || this.log.isInvalidated(copy.checkedSeq, address.key, copy.tags);
    return isEnded ? 'invalidated' : 'expired';
  }

  needsConfirming(copy: CachedEntry, now: number): boolean {
    return now - copy.confirmedAt >= this.maxLag / 2 && !copy.isBeingConfirmed;
  }

  /**
   * Takes in what the store held when it was asked at `seq`, unless a later answer is here already. A call with
   * `local: false` keeps no copy, but ends one that it has found out of date.
   */
  update({ address, policy }: CacheRequest, entry: CachedEntry | undefined, seq: number): void {
    const known = this.copies?.peek(address.id);
    if (known && known.seq >= seq) return;
    if (entry) this.log.noteEntry(address.key, seq);
    if (entry && policy.local) this.copies?.set(address.id, entry, { size: weightOf(address.id, entry) });
    else if (known && known.stored.id !== entry?.stored.id) this.drop(address.id);
  }

  drop(id: string): void {
    this.copies?.delete(id);
  }
}

function weightOf(id: string, { snapshot, tags }: CachedEntry): number {
  return tags.reduce((bytes, tag) => bytes + TAG_BYTES + 2 * tag.length, COPY_BYTES + id.length + snapshot.weight);
}
