// The start of following a database. `install.ts` has what `follow` puts there, and `database-feed.ts` reads it.
import { AsyncResource } from 'node:async_hooks';
import type { IntegrationHost } from '../../index.js';
import { systemClock } from '../../support/clock.js';
import { Timers } from '../../support/timers.js';
import { DatabaseFeed, type Followed } from './database-feed.js';
import type { Shape } from './followed-tables.js';

/** How often the changes are read; and how often it is tried while nothing is installed, or it keeps failing. */
const POLL_INTERVAL = 100;
const IDLE_INTERVAL = 1000;
/** A writer waits this long for its changes, and then invalidates by table. */
const PATIENCE = 1000;
/** Reads may fail for this long, as in a restart of the database, before that is worth a warning. */
const BRIEF_FAILURE = 5000;

/** Has a cache catch up with a database's changes: after each of this process's commits, and ten times a second. */
export class Follower {
  private readonly feed: DatabaseFeed;
  private readonly catchUpWithFeed: () => Promise<void>;
  private readonly timers = new Timers(systemClock);
  private cancelPoll = (): void => {};
  /** Bound, or each poll would run in the context of the last writer. */
  private readonly poll = AsyncResource.bind(() => void this.catchUp());
  private failingSince: number | undefined;
  private isClosed = false;

  /** `name` is the same in every replica that gives the same tags. */
  constructor(
    name: string,
    host: IntegrationHost,
    private readonly database: Followed,
  ) {
    this.feed = new DatabaseFeed(name, database);
    this.catchUpWithFeed = host.follow(this.feed);
  }

  /** The tables that are followed now; `undefined` if nothing is installed. It is replaced, never changed. */
  get shape(): Shape | undefined {
    return this.feed.shape;
  }

  /**
   * Invalidates what has been committed, and gives the tables of which it has seen every change; `undefined` if nothing is
   * installed, or that failed. Never rejects.
   */
  async afterCommit(hasChangedSchema: boolean): Promise<Shape | undefined> {
    const { shape } = this;
    if (hasChangedSchema) this.feed.doubtShape();
    if (!(shape || hasChangedSchema) || this.failingSince !== undefined) return undefined;
    const isDone = await this.timers.within(PATIENCE, this.catchUp());
    return isDone && this.shape === shape ? shape : undefined;
  }

  /** Invalidates all that was committed before this call, and says whether it could. The first call starts the polling. */
  async catchUp(): Promise<boolean> {
    const askedAt = performance.now();
    let isLasting = false;
    try {
      await this.catchUpWithFeed();
      this.failingSince = undefined;
    } catch (error) {
      isLasting = askedAt - (this.failingSince ??= askedAt) > BRIEF_FAILURE;
      if (isLasting && this.feed.isInstalled && !this.isClosed) {
        this.database.warn(
          `the database's changes can't be read. Writes from outside are seen once they can. ${String(error)}`,
        );
      }
    }
    const dueAt = askedAt + (this.shape && !isLasting ? POLL_INTERVAL : IDLE_INTERVAL);
    this.cancelPoll();
    if (!this.isClosed) this.cancelPoll = this.timers.after(Math.max(0, dueAt - performance.now()), this.poll, false);
    return this.failingSince === undefined;
  }

  close(): Promise<void> {
    this.isClosed = true;
    this.cancelPoll();
    return this.feed.close();
  }
}
