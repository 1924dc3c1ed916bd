import { FIRST_SIZE, type Limit, nextLimit } from './limit.js';
import { type Sample, Tally } from './tally.js';

/** After so long with no load, a limit begins again at its first size. */
const IDLE_TIME = 5000;
/** A gauge that is full has stalled if no load has begun or ended for so long. */
const STALL_TIME = 750;

/** Counts the loads under one limit, and cuts their times into rounds for its controller. A later load has a higher `seq`. */
export class Gauge<Load extends { readonly seq: number }> {
  limit: Limit = { size: FIRST_SIZE };
  /** The oldest first. */
  readonly running = new Set<Load>();
  lastEndAt = -Infinity;
  /** When its oldest load last ended. While that goes on, the others may just be standing in line at the origin. */
  movedAt = -Infinity;
  private lastAddAt = -Infinity;
  private latest = 0;
  /** What was admitted up to this was so under a limit that has since been cut. */
  private cutAt = 0;
  private tally = new Tally(0);

  constructor(readonly floor: number) {}

  get hasRoom(): boolean {
    return this.running.size < this.limit.size;
  }

  get oldest(): Load | undefined {
    return this.running.values().next().value;
  }

  isStalled(now: number): boolean {
    return !this.hasRoom && now - Math.max(this.lastAddAt, this.lastEndAt) >= STALL_TIME;
  }

  /** What a burst or a hung origin made of the limit is not to outlast it. */
  forgetIfIdle(now: number): void {
    if (this.running.size > 0 || this.limit.size === FIRST_SIZE) return;
    if (now - Math.max(this.lastAddAt, this.lastEndAt) > IDLE_TIME) this.resize(FIRST_SIZE);
  }

  add(load: Load, now: number): void {
    this.running.add(load);
    this.latest = load.seq;
    this.lastAddAt = now;
    this.tally.admit(load.seq, this.running.size);
    this.tally.wasFull ||= !this.hasRoom;
  }

  /** Takes out a load that has run to its end. One that is missing was overdue, and counts in this round for its own. */
  end(load: Load, sample: Sample, now: number): void {
    const { tally } = this;
    const { seq } = load;
    this.lastEndAt = now;
    if (this.oldest === load) this.movedAt = now;
    if (this.running.delete(load) ? seq <= tally.from || seq > tally.until : seq <= this.cutAt) return;
    tally.add(seq, sample);
    // While older loads run, the round may have had only the quick kinds.
    if (!this.isRunningUpTo(tally.from)) tally.close(this.latest);
  }

  /** Moves the limit, and says so, if the round is over: all its loads have ended, the slowest too. */
  review(hasQueue: boolean): boolean {
    const { tally } = this;
    if (tally.until === Infinity || this.isRunningUpTo(tally.until)) return false;
    const round = tally.sumUp(hasQueue);
    if (round) this.setLimit(nextLimit(this.limit, round, this.floor));
    else tally.until = Infinity;
    return round !== undefined;
  }

  /** Lets twice as many in without waiting for the round, which those are no part of. */
  widen(): void {
    this.limit = { size: 2 * Math.max(this.limit.size, this.running.size), usual: this.limit.usual };
    this.tally.close(this.latest);
  }

  resize(size: number): void {
    this.setLimit({ size, usual: this.limit.usual });
  }

  private setLimit(limit: Limit): void {
    if (limit.size < this.limit.size) this.cutAt = this.latest;
    this.limit = limit;
    this.tally = new Tally(this.latest);
  }

  private isRunningUpTo(seq: number): boolean {
    return (this.oldest?.seq ?? Infinity) <= seq;
  }
}
