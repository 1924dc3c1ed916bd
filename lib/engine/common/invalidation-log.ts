import { LRUCache } from 'lru-cache';
import { isInRange, keyInTag, type KeyRange } from '../../policy/address.js';
import type { Clock } from '../../support/clock.js';
import type { Message } from '../../protocol/message.js';

/** How many invalidated keys are remembered, and how many tags. */
const MAX_REMEMBERED = 20_000;
/** How many partial clears are: a copy is compared with each. */
const MAX_RANGES = 100;

/** A point in this process's log. `seq` tells which of two came first, where a clock may not have moved. */
export interface Timestamp {
  readonly seq: number;
  readonly time: number;
}

interface Invalidation {
  readonly seq: number;
  isRefilled: boolean;
}

/**
 * Remembers in which order invalidations were made or heard, so that anything older can be told to be out of date
 * without an index from tags to copies. What it has forgotten counts as changed, which only ever costs a read.
 */
export class InvalidationLog {
  /** The `seq` of the last invalidation. */
  private latest = 0;
  private seq = 0;
  private forgottenSeq = 0;
  private readonly keys = this.newLog();
  private readonly tags = this.newLog();
  /** The oldest first. */
  private readonly ranges: { readonly range: KeyRange; readonly seq: number }[] = [];

  constructor(private readonly clock: Clock) {}

  next(): number {
    return ++this.seq;
  }

  timestamp(): Timestamp {
    return { seq: this.next(), time: this.clock.now() };
  }

  record(message: Message): void {
    if (message.kind === 'key') this.keys.set(message.key, this.newRecord());
    else if (message.kind === 'tag') this.tags.set(message.tag, this.newRecord());
    else if (message.kind === 'all' && message.range) this.recordRange(message.range);
    else if (message.kind === 'all') this.forgottenSeq = this.latest = this.next();
  }

  hasInvalidationsAfter(seq: number): boolean {
    return this.latest > seq;
  }

  /** Whether the key, or one of the tags, may have been invalidated after `seq`. */
  isInvalidated(seq: number, key: string, tags: readonly string[]): boolean {
    if (!this.hasInvalidationsAfter(seq)) return false;
    return (
      this.forgottenSeq > seq || this.isKeyInvalidated(seq, key) || tags.some((tag) => this.isTagInvalidated(seq, tag))
    );
  }

  /** Notes that the store had an entry for the key when it was asked at `seq`. */
  noteEntry(key: string, seq: number): void {
    const record = this.keys.peek(key);
    if (record && record.seq < seq) record.isRefilled = true;
  }

  /** Whether the key was invalidated, and no entry has been seen for it since. */
  isKeyEmptied(key: string): boolean {
    return this.keys.peek(key)?.isRefilled === false;
  }

  private isKeyInvalidated(seq: number, key: string): boolean {
    if ((this.keys.peek(key)?.seq ?? 0) > seq) return true;
    // The search ends at the first clear that is too old to matter.
    const found = this.ranges.findLast((cleared) => cleared.seq <= seq || isInRange(key, cleared.range));
    return found !== undefined && found.seq > seq;
  }

  private isTagInvalidated(seq: number, tag: string): boolean {
    const key = keyInTag(tag);
    return key === undefined ? (this.tags.peek(tag)?.seq ?? 0) > seq : this.isKeyInvalidated(seq, key);
  }

  private recordRange(range: KeyRange): void {
    this.ranges.push({ range, seq: (this.latest = this.next()) });
    if (this.ranges.length > MAX_RANGES) this.forgottenSeq = Math.max(this.forgottenSeq, this.ranges.shift()!.seq);
  }

  private newRecord(): Invalidation {
    return { seq: (this.latest = this.next()), isRefilled: false };
  }

  private newLog(): LRUCache<string, Invalidation> {
    return new LRUCache({
      max: MAX_REMEMBERED,
      dispose: ({ seq }, _name, reason) => {
        if (reason === 'evict') this.forgottenSeq = Math.max(this.forgottenSeq, seq);
      },
    });
  }
}
