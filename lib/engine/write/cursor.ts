import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { tagsOf } from '../../policy/address.js';
import type { Backend } from '../../protocol/backend.js';
import type { Board } from '../../protocol/board.js';
import type { Clock } from '../../support/clock.js';
import type { Writer } from './write.js';

/** Committed changes that every process can read for itself, such as a database's. */
export interface ChangeFeed {
  /** The same in every process that gets the same tags from it. */
  readonly name: string;
  /**
   * Gives the changes since a position, and the position after them. `undefined` stands for no known position, and for a
   * feed that is not there. In place of more than `maxTags` it gives a few broader ones. One read runs at a time.
   */
  read(
    position: string | undefined,
    maxTags: number,
  ): Promise<{ position: string | undefined; changes: readonly FeedChange[] }>;
  /**
   * For a tag of which there are very many, the one that is always invalidated with it. The store then remembers its
   * invalidation only briefly, and a load that takes longer is judged by the broader tag.
   */
  broaderTagOf?(tag: string): string | undefined;
}

/** One change of a feed. */
export interface FeedChange {
  /** Up to 40 characters, with no space. A change that has one is invalidated by the first process to read it, not by all. */
  readonly id?: string;
  /** The tags that it invalidates. */
  readonly tags: readonly string[];
}

/** A process that starts repeats about this much of the feed. */
const SAVE_INTERVAL = 1000;
const KEEP_POSITION = 30 * 24 * 3_600_000;
/** In one read, or in all of one outage: an outbox with twice as many would clear the whole namespace. */
const MAX_TAGS = 5000;
const MAX_HEARD = 20_000;
/** Keeps a message within what any store carries. */
const IDS_PER_MESSAGE = 100;

/**
 * How far this process has invalidated a feed. Each process reads all of it, so none depends on another staying alive. The
 * store keeps a position from which the next process starts, and is given one only when it has every invalidation before it.
 */
export class Cursor {
  private readonly name: string;
  private position: string | undefined;
  /** At the start, and after a failover, which may have undone the invalidations of a process that has since died. */
  private mustRewind = true;
  /** The changes that other processes have invalidated. Their messages for the tags came first. */
  private readonly heard = new LRUCache<string, true>({ max: MAX_HEARD });
  private lastRead: Promise<unknown> = Promise.resolve();
  private nextRead: Promise<void> | undefined;
  /** Until all that was read so far is done or queued. */
  private invalidated: Promise<unknown> = Promise.resolve();
  private tagsInOutage = 0;
  private saving: Promise<void> | undefined;
  private saved: { readonly position?: string; readonly at: number } = { at: -Infinity };
  private isClosed = false;

  /** `backend` has the outbox, so it is in an outage while any invalidation is queued. */
  constructor(
    private readonly feed: ChangeFeed,
    private readonly writer: Writer,
    private readonly backend: Backend,
    private readonly board: Board | undefined,
    private readonly clock: Clock,
  ) {
    this.name = `cursor-${createHash('sha256').update(feed.name).digest('hex').slice(0, 12)}`;
  }

  /** Invalidates all that was committed before this call. Rejects if the feed can't be read. */
  async catchUp(): Promise<void> {
    // A read that is under way may have begun before the caller's commit.
    await (this.nextRead ??= this.queueRead());
    await this.invalidated;
  }

  onHandled(text: string): void {
    const [name, ...ids] = text.split(' ');
    if (name === this.name) for (const id of ids) this.heard.set(id, true);
  }

  onFailover(): void {
    this.mustRewind = true;
    this.heard.clear();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.saving;
    await this.save();
  }

  private queueRead(): Promise<void> {
    const read = this.lastRead.then(() => ((this.nextRead = undefined), this.read()));
    this.lastRead = read.catch(() => {});
    return read;
  }

  private async read(): Promise<void> {
    if (this.mustRewind) await this.rewind();
    if (this.backend.outageReason === undefined) this.tagsInOutage = 0;
    const { position, changes } = await this.feed.read(this.position, Math.max(0, MAX_TAGS - this.tagsInOutage));
    if (this.isClosed) throw new Error('The cache is closed.');
    const unheard = changes.filter(({ id }) => id === undefined || !this.heard.has(id));
    const tags = tagsOf([...new Set(unheard.flatMap((change) => change.tags))]);
    if (tags.length > 0) {
      const ids = unheard.flatMap(({ id }) => id ?? []);
      this.invalidated = Promise.all([this.invalidated, this.invalidate(tags, ids)]).then(() => {});
    }
    this.position = position;
    if (this.clock.now() - this.saved.at < SAVE_INTERVAL) return;
    this.saving ??= this.save().finally(() => (this.saving = undefined));
  }

  /** In an outage it goes on from where it is, for the sake of its local copies, and tries again at the next read. */
  private async rewind(): Promise<void> {
    this.mustRewind = false;
    try {
      await this.backend.opened();
      this.position = (await this.board?.update(this.name, () => undefined)) || undefined;
      this.saved = { position: this.position, at: -Infinity };
    } catch {
      this.mustRewind = true;
    }
  }

  /** What is refused is queued in the outbox. */
  private async invalidate(tags: readonly string[], ids: string[]): Promise<void> {
    const isDone = (await this.writer.invalidateTags(tags).catch(() => 'queued')) === 'done';
    if (!isDone) this.tagsInOutage += tags.length;
    while (isDone && ids.length > 0) {
      const text = [this.name, ...ids.splice(0, IDS_PER_MESSAGE)].join(' ');
      this.board?.announce({ kind: 'handled', text }).catch(() => {});
    }
  }

  /** Without the check: 1. an invalidation is queued; 2. the position passes it; 3. the process dies with its queue. */
  private async save(): Promise<void> {
    const { position, saved } = this;
    if (position === saved.position) return;
    await this.invalidated;
    const holds = (): boolean => this.backend.outageReason === undefined && !this.mustRewind && this.saved === saved;
    if (!holds()) return;
    const note = { text: position ?? '', keepFor: position === undefined ? SAVE_INTERVAL : KEEP_POSITION };
    await this.board?.update(this.name, () => (holds() ? note : undefined)).catch(() => {});
    if (holds()) this.saved = { position, at: this.clock.now() };
  }
}
