import { FIRST_SIZE, type Limit, nextLimit } from './limit.js';

/** A round has at least so many loads, or chance would decide its mean. */
const ROUND_SIZE = 16;
/** After so long with no load, a limit that a burst has raised is forgotten. */
const IDLE_TIME = 5000;

/** A load that counts against a limit. A later one has a higher `seq`. */
export interface Admitted {
  readonly seq: number;
}

/** What a load took, and what one of its name usually takes in the same unit. */
export interface Sample {
  readonly time: number;
  readonly weight: number;
  readonly hasTimedOut: boolean;
}

/** Counts the loads under one limit, and cuts their times into rounds for its controller. */
export class Gauge<Load extends Admitted> {
  limit: Limit;
  /** The oldest first. */
  readonly running = new Set<Load>();
  lastEndAt = -Infinity;
  /** The round is of the loads after `from`, up to `until`. */
  private from = 0;
  private until = Infinity;
  private latest = 0;
  /** What was admitted up to this was so under a limit that has since been cut. */
  private cutAt = 0;
  private tally = newTally(0);

  constructor(
    readonly floor: number,
    usual?: number,
  ) {
    this.limit = { size: FIRST_SIZE, usual };
  }

  get hasRoom(): boolean {
    return this.running.size < this.limit.size;
  }

  add(load: Load, now: number): void {
    if (this.running.size === 0 && this.limit.size > FIRST_SIZE && now - this.lastEndAt > IDLE_TIME) {
      this.setLimit({ size: FIRST_SIZE, usual: this.limit.usual });
    }
    this.running.add(load);
    this.latest = load.seq;
    this.tally.admitted++;
    this.tally.peak = Math.max(this.tally.peak, this.running.size);
  }

  /** One that `isOverdue` has missed its own round, and counts in this one. */
  record({ seq }: Load, { time, weight, hasTimedOut }: Sample, isOverdue: boolean, now: number): void {
    const { tally } = this;
    this.lastEndAt = now;
    if (isOverdue ? seq <= this.cutAt : seq <= this.from || seq > this.until) return;
    tally.count++;
    tally.time += time;
    tally.squares += time ** 2;
    tally.weight += weight;
    tally.timeouts += Number(hasTimedOut);
    if (this.until === Infinity && tally.admitted >= Math.max(ROUND_SIZE, tally.peak / 2)) this.until = this.latest;
  }

  /** Moves the limit if the round is over: all its loads have ended, the slowest too, and so have those before them. */
  review(hasQueue: boolean, isCrowded: boolean): void {
    if (this.until === Infinity) return;
    const [oldest] = this.running;
    if (oldest !== undefined && oldest.seq <= this.until) return;
    const { count, time, squares, weight, timeouts, peak } = this.tally;
    // The others found an entry, and never ran.
    if (count < ROUND_SIZE / 2) return void (this.until = Infinity);
    const isQueuing = hasQueue && peak >= this.limit.size;
    // One and a half standard errors.
    const margin = (1.5 * Math.sqrt(Math.max(squares - time ** 2 / count, 0))) / weight;
    const round = { time: time / weight, margin, peak, isQueuing, isCrowded, isTimingOut: timeouts > count / 4 };
    this.setLimit(nextLimit(this.limit, round, this.floor));
  }

  /** Begins a new round. */
  setLimit(limit: Limit): void {
    if (limit.size < this.limit.size) this.cutAt = this.latest;
    this.limit = limit;
    this.from = this.latest;
    this.until = Infinity;
    this.tally = newTally(Math.min(this.running.size, limit.size));
  }
}

/** Of one round. `squares` is the sum of the squares of its times. */
function newTally(
  peak: number,
): Record<'admitted' | 'count' | 'time' | 'squares' | 'weight' | 'timeouts' | 'peak', number> {
  return { admitted: 0, count: 0, time: 0, squares: 0, weight: 0, timeouts: 0, peak };
}
