import { Heap } from '../../support/heap.js';
import { Gauge } from './gauge.js';

/** No origin is overloaded by so few loads of one name. */
const FLOOR = 4;
/** A load that has stood still for this many times its usual time, and for `MIN_PATIENCE`, no longer keeps others waiting. */
const PATIENCE = 8;
const MIN_PATIENCE = 1000;
const PATIENCE_WITH_A_NEW_NAME = 4000;

/** One wait for a slot, and then one hold on it. */
export interface Ticket {
  readonly lane: Lane;
  /** The limit of its policy, in a lane that is not automatic. */
  readonly limit: number;
  readonly timeout: number;
  readonly onAdmit: () => void;
  /** How many callers wait for it; `Infinity` for a load that has begun. */
  demand: number;
  /** Its place in the order of arrivals, and from its admission in that of admissions. */
  seq: number;
  index: number;
  admittedAt: number | undefined;
  /** How many loads of all names were running as it was admitted. */
  crowd: number;
}

/** Most callers first. Among equals the newest, whose callers are the likeliest to be there still. */
function goesBefore(one: Ticket, other: Ticket): boolean {
  return one.demand === other.demand ? one.seq > other.seq : one.demand > other.demand;
}

/** The loads of one name, under an automatic limit or under fixed ones. */
export class Lane {
  readonly gauge = new Gauge<Ticket>(FLOOR);
  readonly queue = new Heap<Ticket>(goesBefore);
  /** The fixed limit that was last asked for. */
  fixedLimit = 0;
  /** Since when its loads have queued with no limit doubling. */
  heldSince = 0;
  isSaturated = false;
  /** Whether a load has timed out, and none has ended since it began. */
  isHung = false;
  /** What its loads take, by which those of different names are compared. */
  usual: number | undefined;
  /** What they have taken of late. */
  recent: number | undefined;

  constructor(
    readonly name: string,
    readonly isAuto: boolean,
  ) {}

  hasRoom(limit: number): boolean {
    return this.isAuto ? this.gauge.hasRoom : this.gauge.running.size < limit;
  }

  /**
   * It may hang, be far slower than its kind, or wait for a load that is queued. In each case the next should start. But
   * while older loads keep ending it may be in a pool's queue, which the next would only make longer.
   */
  isOverdue({ admittedAt, timeout }: Ticket, othersMovedAt: number, now: number): boolean {
    const { usual } = this;
    const patience = usual === undefined ? PATIENCE_WITH_A_NEW_NAME : Math.max(PATIENCE * usual, MIN_PATIENCE);
    // What it waits for must have time to run within its `timeout`.
    const isQuick = !this.isHung && usual !== undefined && 2 * usual < timeout;
    const atMost = isQuick ? Math.max(timeout / 4, 2 * usual) : Infinity;
    return now - Math.max(admittedAt!, this.gauge.movedAt, othersMovedAt) >= Math.min(patience, atMost);
  }
}
