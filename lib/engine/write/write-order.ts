import { Deferred } from '../../support/deferred.js';
import type { Timers } from '../../support/timers.js';
import { KeyQueues } from './key-queues.js';

type Covers = (key: string) => boolean;

/**
 * Makes this process's writes take effect in the order of their calls, whether or not they were awaited. A write waits
 * only for earlier ones that bear on it, so none can wait for itself.
 */
export class WriteOrder {
  readonly keys = new KeyQueues();
  /** By tag, until every `set` and `add` that was called so far has read its version. */
  private readonly tagReads = new Map<string, Promise<unknown>>();
  /** By tag, until its invalidations and marks have `ended`. A value may go ahead once that is `over`. */
  private readonly tagChanges = new Map<string, { readonly ended: Promise<unknown>; readonly over: Deferred<void> }>();
  /** Each `add` that is reading the entry in its way, which may have any tag. */
  private readonly looks = new Set<Promise<unknown>>();
  private readonly clears = new Map<Promise<unknown>, Covers>();

  constructor(
    private readonly timers: Timers,
    private readonly timeout: number,
  ) {}

  /** What a value must wait for, if anything: the clears of its key, and the changes of its tags. */
  beforeStoring(key: string, tags: readonly string[]): Promise<unknown> | undefined {
    const changes = tags.flatMap((tag) => this.tagChanges.get(tag)?.over.promise ?? []);
    return this.briefly([...this.clearsOf(key), ...changes]);
  }

  /** What an `add` must wait for before it looks for an entry, if anything. */
  beforeLooking(key: string): Promise<unknown> | undefined {
    return this.briefly([...this.clearsOf(key), ...Array.from(this.tagChanges.values(), ({ ended }) => ended)]);
  }

  /** Has later changes of any tag wait until an `add` has looked. */
  noteLook<T>(looking: Promise<T>): Promise<T> {
    this.looks.add(looking);
    return looking.finally(() => this.looks.delete(looking));
  }

  /** Has later changes of these tags wait until a value has read their versions. */
  noteRead(tags: readonly string[], reading: Promise<unknown>): void {
    for (const tag of tags) {
      const reads: Promise<unknown> = Promise.allSettled([this.tagReads.get(tag), reading]).then(() => {
        if (this.tagReads.get(tag) === reads) this.tagReads.delete(tag);
      });
      this.tagReads.set(tag, reads);
    }
  }

  /** Without the wait: 1. a `set` is called; 2. its tag is invalidated; 3. it reads the new version, and is stored. */
  changeTag(tag: string, send: () => Promise<void>): Promise<void> {
    const earlier = this.tagChanges.get(tag);
    // The values that wait for the earlier changes are ended by this one anyway. If they waited on, a busy tag's writes
    // would go one at a time.
    earlier?.over.resolve();
    const reads = [this.tagReads.get(tag) ?? [], ...this.looks].flat();
    const changing = reads.length > 0 ? Promise.allSettled(reads).then(send) : send();
    const over = new Deferred<void>();
    const ended = Promise.allSettled([earlier?.ended, changing]).then(() => {
      if (this.tagChanges.get(tag)?.over === over) this.tagChanges.delete(tag);
      over.resolve();
    });
    this.tagChanges.set(tag, { ended, over });
    return changing;
  }

  /** Without the wait: 1. a `set` is being compressed; 2. a clear is called, and ends; 3. the `set` is sent. */
  clear(covers: Covers, send: () => Promise<void>): Promise<void> {
    const earlier = this.keys.underWay(covers);
    const clearing = earlier.length > 0 ? Promise.allSettled(earlier).then(send) : send();
    this.clears.set(clearing, covers);
    return clearing.finally(() => this.clears.delete(clearing));
  }

  private clearsOf(key: string): Promise<unknown>[] {
    return [...this.clears].filter(([, covers]) => covers(key)).map(([clearing]) => clearing);
  }

  /**
   * A value that has waited for `timeout` goes ahead, and may then be ended by what came before it. That costs a miss,
   * whereas a value that lands late could undo another process's `delete`.
   */
  private briefly(writes: readonly Promise<unknown>[]): Promise<unknown> | undefined {
    if (writes.length === 0) return undefined;
    const ended = Promise.allSettled(writes);
    return this.timeout === Infinity ? ended : this.timers.within(this.timeout, ended);
  }
}
