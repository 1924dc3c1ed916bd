import { Heap } from '../../support/heap.js';
import { Gauge } from './gauge.js';

/** No origin is overloaded by so few loads of one name. */
const FLOOR = 4;
/** A load that has run this many times as long as usual, and for `MIN_PATIENCE`, no longer keeps others waiting. */
const PATIENCE = 8;
const MIN_PATIENCE = 1000;
const PATIENCE_WITH_A_NEW_NAME = 4000;

/** One wait for a slot, and then one hold on it. */
export interface Ticket {
  readonly lane: Lane;
  /** The limit of its policy, in a lane that is not automatic. */
  readonly limit: number;
  readonly onAdmit: () => void;
  /** How many callers wait for it; `Infinity` for a load that has begun. */
  demand: number;
  /** Its place in the order of arrivals, and from its admission in that of admissions. */
  seq: number;
  index: number;
  admittedAt: number | undefined;
}

/** Most callers first. Among equals the newest, whose callers are the likeliest to be there still. */
export function goesBefore(one: Ticket, other: Ticket): boolean {
  return one.demand === other.demand ? one.seq > other.seq : one.demand > other.demand;
}

/** The loads of one name, under an automatic limit or under fixed ones. */
export class Lane {
  readonly gauge = new Gauge<Ticket>(FLOOR);
  readonly queue = new Heap<Ticket>(goesBefore);
  /** The fixed limit that was last asked for. */
  fixedLimit = 0;
  /** Since when its loads have queued with no limit rising. */
  heldSince = 0;
  isSaturated = false;
  /** What its first load took, which stands for its usual time until it has had a round. */
  firstTime: number | undefined;

  constructor(
    readonly name: string,
    readonly isAuto: boolean,
  ) {}

  get usual(): number | undefined {
    return this.gauge.limit.usual ?? this.firstTime;
  }

  hasRoom(limit: number): boolean {
    return this.isAuto ? this.gauge.hasRoom : this.gauge.running.size < limit;
  }

  /** It may hang, be far slower than its kind, or wait for a load that is queued. In each case the next should start. */
  isOverdue({ admittedAt }: Ticket, now: number): boolean {
    const { usual } = this;
    const patience = usual === undefined ? PATIENCE_WITH_A_NEW_NAME : Math.max(PATIENCE * usual, MIN_PATIENCE);
    return now - admittedAt! >= patience;
  }
}
