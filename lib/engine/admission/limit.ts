// The controller behind `maxConcurrentLoads: 'auto'`. An origin with room answers more loads in the same time. One that is
// full answers as many a second as before, so each takes longer.

/** Few bursts are held back by so many, and a pool of ten answers them all in a few times their usual time. */
export const FIRST_SIZE = 32;
/** Loads are quick up to this many times their usual time, and slow from that many. */
const QUICK = 1.2;
export const SLOW = 1.8;
/** What a cut leaves: of loads that have just turned slow, a little fewer than the origin has room for. */
const CUT = 0.45;

/** What the controller knows. */
export interface Limit {
  /** How many loads may run at once. */
  readonly size: number;
  /** What a load takes while the origin has room. */
  readonly usual?: number;
  /** How many loads it has room for, if cuts have shown that. */
  readonly room?: number;
  /** The share of loads that fail slowly however few there are. */
  readonly failing?: number;
  /** The round for which the limit has just been cut. */
  readonly cutFor?: Round;
}

/** The loads that were admitted together, once they have all ended. */
export interface Round {
  /** Their mean time, and how far chance may have moved that. */
  readonly time: number;
  readonly margin: number;
  /** The mean time of the first few. */
  readonly firstTime: number;
  /** How many were running as each began, on average. */
  readonly running: number;
  /** Whether the limit is keeping loads waiting. */
  readonly isQueuing: boolean;
  /** Whether many of them ran past their `timeout`. */
  readonly isTimingOut: boolean;
  /** The share of them that were slow and failed. */
  readonly failed: number;
}

/** The limit for the next round. It is never below `floor`, at which no origin is taken to be overloaded. */
export function nextLimit(limit: Limit, round: Round, floor: number): Limit {
  const { size, usual, failing = 0 } = limit;
  // A pool that gives up after a fixed wait keeps times level however many loads it is sent.
  const isFailing = round.failed > failing + 0.25;
  if (isFailing && size > floor && round.isQueuing) {
    return { size: cut(Math.min(round.running, size), floor), usual, failing };
  }
  if (isFailing && size <= floor) return { size: FIRST_SIZE, usual: round.time, failing: round.failed };
  const next = limit.cutFor ? afterCut(limit, limit.cutFor, round, floor) : byTime(limit, round, floor);
  return { ...next, failing: failing > 0 && !isFailing ? towards(round.failed, failing) : failing };
}

function byTime(limit: Limit, round: Round, floor: number): Limit {
  const { size, room } = limit;
  const { time, margin, running, isQueuing, isTimingOut } = round;
  const usual = usualAfter(limit, round);
  const slowdown = (time - margin) / usual;

  if (isTimingOut || (slowdown >= SLOW && (isQueuing || running > FIRST_SIZE))) {
    return { size: cut(isQueuing ? Math.max(running, size / 2) : running, floor), usual, cutFor: round };
  }
  if (!isQueuing) {
    // A limit that is far above its use would let the next flush through whole.
    const enough = Math.max(Math.ceil(3 * running), FIRST_SIZE);
    return { size: Math.min(enough, slowdown > QUICK ? size : 2 * size), usual };
  }
  if (size < 2 * (room ?? 0)) return { size: Math.ceil(1.1 * size), usual, room };
  if (slowdown > QUICK) return { size: Math.ceil(1.5 * size), usual };
  // An origin that has taken more than the first size with no sign of it is no small pool.
  return { size: size * (size > FIRST_SIZE && time <= QUICK * usual ? 4 : 2), usual };
}

/** Cuts go on until one costs throughput. The origin then has room, so its usual time is measured anew. */
function afterCut({ size, usual, room }: Limit, before: Round, round: Round, floor: number): Limit {
  const { time, margin, running } = round;
  const hasHelped = time < 0.8 * before.time;
  // So many at once would now give the throughput of before the cut.
  const needed = before.running * Math.min(time / before.time, 1);
  const isStillFull = needed < 1.05 * running || time - margin > QUICK * usual!;
  if (hasHelped && isStillFull && size > floor)
    return { size: cut(running, floor), usual, room: needed, cutFor: round };
  // Fewer loads were never quicker, so the origin is not full. It has become slower.
  if (!hasHelped && room === undefined) {
    return { size: Math.max(Math.ceil(3 * needed), 2 * size), usual: time };
  }
  return { size: Math.max(Math.ceil(QUICK * needed), floor), usual: time, room: needed };
}

function cut(running: number, floor: number): number {
  return Math.max(Math.round(CUT * running), floor);
}

/** It falls readily, but rises only while loads are too few to be much in each other's way. */
function usualAfter({ usual }: Limit, { time, margin, firstTime, running, isQueuing }: Round): number {
  if (usual === undefined) return Math.min(firstTime, time);
  if (time + margin < usual / SLOW) return time;
  const isCalm = !isQueuing && running <= FIRST_SIZE / 2;
  return isCalm || time + margin < usual ? towards(time, usual) : usual;
}

/** Moves a running mean a step towards a new time. */
export function towards(time: number, mean = time): number {
  return mean + (time - mean) / 4;
}
