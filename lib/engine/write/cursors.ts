import type { Backend } from '../../protocol/backend.js';
import type { Clock } from '../../support/clock.js';
import type { Tags } from '../common/tags.js';
import { type ChangeFeed, Cursor } from './cursor.js';
import type { Writer } from './write.js';

/** A cache's cursors, one for each feed that it follows. */
export class Cursors {
  private readonly all: Cursor[] = [];

  /** `backend` is `store` behind its outbox. */
  constructor(
    private readonly writer: Writer,
    private readonly tags: Tags,
    private readonly backend: Backend,
    private readonly store: Backend,
    private readonly clock: Clock,
  ) {}

  follow(feed: ChangeFeed): Cursor {
    const cursor = new Cursor(feed, this.writer, this.backend, this.store.board, this.clock);
    this.all.push(cursor);
    this.store.onFailover?.(() => cursor.onFailover());
    this.tags.broadenings.push((tag) => feed.broaderTagOf?.(tag));
    return cursor;
  }

  onHandled(text: string): void {
    for (const cursor of this.all) cursor.onHandled(text);
  }

  async close(): Promise<void> {
    await Promise.all(this.all.map((cursor) => cursor.close()));
  }
}
