import type { Round } from './limit.js';

/** A round has at least so many loads, or chance would decide its mean. */
const ROUND_SIZE = 16;
/** So few loads are taken not to be in each other's way. It is the size of most drivers' pools. */
export const FEW = 10;

/** What a load took, and what counts as a time of 1 for it. */
export interface Sample {
  readonly time: number;
  readonly unit: number;
  readonly hasTimedOut: boolean;
  readonly hasFailedSlowly: boolean;
}

/** Adds up one round: the loads whose `seq` is after `from`, up to `until`. */
export class Tally {
  until = Infinity;
  /** Whether its loads have reached the limit. */
  wasFull = false;
  private admitted = 0;
  private running = 0;
  private firstUntil = 0;
  private readonly first = { time: 0, units: 0 };
  private readonly all = {
    count: 0,
    time: 0,
    units: 0,
    timeSquares: 0,
    unitSquares: 0,
    products: 0,
    timeouts: 0,
    failures: 0,
  };

  constructor(readonly from: number) {}

  /** `running` counts the load itself. */
  admit(seq: number, running: number): void {
    if (seq > this.until) return;
    if (++this.admitted <= FEW) this.firstUntil = seq;
    this.running += running;
  }

  /** Takes no more loads after `latest`, if it has enough. */
  close(latest: number): void {
    if (this.until === Infinity && this.admitted >= ROUND_SIZE) this.until = latest;
  }

  add(seq: number, { time, unit, hasTimedOut, hasFailedSlowly }: Sample): void {
    const { all, first } = this;
    all.count++;
    all.time += time;
    all.units += unit;
    all.timeSquares += time ** 2;
    all.unitSquares += unit ** 2;
    all.products += time * unit;
    all.timeouts += Number(hasTimedOut);
    all.failures += Number(hasFailedSlowly);
    if (seq > this.firstUntil) return;
    first.time += time;
    first.units += unit;
  }

  /** `undefined` if too few of its loads ran, as when the others found an entry. */
  sumUp(hasQueue: boolean): Round | undefined {
    const { count, time, units, timeSquares, unitSquares, products, timeouts, failures } = this.all;
    if (count < ROUND_SIZE / 2) return undefined;
    // That of a ratio of sums, in which a load with a tiny unit weighs as little as it does in the mean.
    const mean = time / units;
    const standardError = Math.sqrt(Math.max(timeSquares - 2 * mean * products + mean ** 2 * unitSquares, 0)) / units;
    return {
      time: mean,
      margin: 1.5 * standardError,
      firstTime: this.first.units > 0 ? this.first.time / this.first.units : mean,
      running: this.running / this.admitted,
      isQueuing: hasQueue && this.wasFull,
      isTimingOut: timeouts > count / 4,
      failed: failures / count,
    };
  }
}
