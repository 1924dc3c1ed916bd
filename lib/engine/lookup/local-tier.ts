import { LRUCache } from 'lru-cache';
import type { Address } from '../../policy/address.js';
import type { MissReason } from '../common/events.js';
import type { CacheRequest } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import type { CachedEntry, KeyVersion } from '../common/cached-entry.js';
import type { InvalidationLog } from '../common/invalidation-log.js';

/** The heap that a copy takes apart from its value and its names, and that each of its tags does. */
const COPY_BYTES = 600;
const TAG_BYTES = 150;
/** With `local: false` on the module no copy is served, and these only spare a hit its value's transfer and parsing. */
const UNSERVED = { maxEntries: 10_000, maxBytes: 8 * 1024 * 1024, maxLag: 0 };

/**
 * One record for each key: a copy of its entry as this process last saw it. That is served for at most `maxLag` after the
 * store was last asked about it, so a lost message delays an invalidation and can't undo it.
 */
export class LocalTier {
  private readonly copies: LRUCache<string, CachedEntry>;
  private readonly maxLag: number;

  constructor(
    settings: EngineSettings['local'],
    private readonly log: InvalidationLog,
  ) {
    const { maxEntries, maxBytes, maxLag } = settings || UNSERVED;
    this.maxLag = maxLag;
    this.copies = new LRUCache({ max: maxEntries, maxSize: maxBytes });
  }

  /** Whether a copy may answer the request with no word from the store. */
  serves({ policy }: CacheRequest): boolean {
    return policy.local && this.maxLag > 0;
  }

  /** The copy that may stand in for the store now. */
  get(address: Address, now: number): CachedEntry | undefined {
    const copy = this.last(address);
    return copy !== undefined && now - copy.confirmedAt < this.maxLag ? copy : undefined;
  }

  /** The last copy that no known invalidation concerns, however long ago it was confirmed. */
  last(address: Address): CachedEntry | undefined {
    const copy = this.copies.get(address.id);
    if (copy === undefined || !this.log.hasInvalidationsAfter(copy.checkedSeq)) return copy;
    // Also what keeps out a reply that a message overtook: it counts from when it was asked for, not from when it came.
    if (this.log.isInvalidated(copy.checkedSeq, address.key, copy.tags)) return undefined;
    copy.checkedSeq = this.log.next();
    return copy;
  }

  /** A copy that the store should still hold, and so need only confirm. */
  toConfirm(address: Address, now: number): CachedEntry | undefined {
    const copy = this.last(address);
    return copy?.isInStore && now < copy.fallbackUntil ? copy : undefined;
  }

  /** Says, once for each copy, that it is time to ask the store about it. */
  beginConfirming(copy: CachedEntry, now: number): boolean {
    if (now - copy.confirmedAt < this.maxLag / 2 || copy.isBeingConfirmed) return false;
    return (copy.isBeingConfirmed = true);
  }

  noteKeyVersion(copy: CachedEntry, keyVersion: KeyVersion): void {
    copy.keyVersion = keyVersion;
  }

  /** Why the store may have no entry, as far as this process knows. */
  whyAbsent(address: Address, now: number): MissReason {
    const copy = this.copies.peek(address.id);
    if (!copy) return this.log.isKeyEmptied(address.key) ? 'invalidated' : 'absent';
    const isEnded = copy.isFresh(now) || this.log.isInvalidated(copy.checkedSeq, address.key, copy.tags);
    return isEnded ? 'invalidated' : 'expired';
  }

  /** Takes in what the store held when it was asked at `seq`, unless a later answer is here already. */
  update(address: Address, entry: CachedEntry | undefined, seq: number): void {
    const known = this.copies.peek(address.id);
    if (known && known.seq >= seq) return;
    if (!entry) return known && this.drop(address.id);
    this.log.noteEntry(address.key, seq);
    this.copies.set(address.id, entry, { size: weightOf(entry) });
  }

  drop(id: string): void {
    this.copies.delete(id);
  }
}

function weightOf({ address, snapshot, tags }: CachedEntry): number {
  const own = COPY_BYTES + address.id.length + snapshot.weight;
  return tags.reduce((bytes, tag) => bytes + TAG_BYTES + 2 * tag.length, own);
}
