// The start of following a database. `install.ts` has what `follow` puts there, and `database-feed.ts` reads it.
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
/** A restart or a failover of the database is not worth a warning. */
const FAILURES_UNTIL_WARNING = 50;

/** Has a cache catch up with a database's changes: after each of this process's commits, and ten times a second. */
export class Follower {
  private readonly feed: DatabaseFeed;
  private readonly catchUpWithFeed: () => Promise<void>;
  private readonly timers = new Timers(systemClock);
  private cancelPoll = (): void => {};
  /** In a row. */
  private failures = 0;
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
    if (!(shape || hasChangedSchema) || this.failures > 0) return undefined;
    const isDone = await this.timers.within(PATIENCE, this.catchUp());
    return isDone && this.shape === shape ? shape : undefined;
  }

  /** Invalidates all that was committed before this call, and says whether it could. The first call starts the polling. */
  async catchUp(): Promise<boolean> {
    const askedAt = performance.now();
    try {
      await this.catchUpWithFeed();
      this.failures = 0;
    } catch (error) {
      if (++this.failures === FAILURES_UNTIL_WARNING && this.shape && !this.isClosed) {
        this.database.warn(
          `the database's changes can't be read. Writes from outside are seen once they can. ${String(error)}`,
        );
      }
    }
    const interval = this.shape && this.failures < FAILURES_UNTIL_WARNING ? POLL_INTERVAL : IDLE_INTERVAL;
    const delay = Math.max(0, askedAt + interval - performance.now());
    this.cancelPoll();
    if (!this.isClosed) this.cancelPoll = this.timers.after(delay, () => void this.catchUp(), false);
    return this.failures === 0;
  }

  close(): Promise<void> {
    this.isClosed = true;
    this.cancelPoll();
    return this.feed.close();
  }
}
