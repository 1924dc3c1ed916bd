// The controller behind `maxConcurrentLoads: 'auto'`. Loads that queue in a pool take longer the more of them there are,
// so their time tells whether the origin has room.

/** Few bursts are held back by so many, and a pool of ten answers them all in a few times their usual time. */
export const FIRST_SIZE = 32;
/** Loads are quick up to this many times their usual time, and slow from that many. */
const QUICK = 1.3;
const SLOW = 2;

export interface Limit {
  /** How many loads may run at once. */
  readonly size: number;
  /** What a load takes while the origin has room. */
  readonly usual: number | undefined;
  /** While it is being cut: what it was before, how much of that was in use, and the longest time since. */
  readonly beforeCuts?: { readonly size: number; readonly inUse: number; readonly time: number };
}

/** The loads that were admitted together, once they have all ended. */
export interface Round {
  /** Their mean time, and how far chance may have moved that. */
  readonly time: number;
  readonly margin: number;
  /** The most that ran at once. */
  readonly peak: number;
  /** Whether the limit is keeping loads waiting. */
  readonly isQueuing: boolean;
  /** Whether other names' loads may be what holds these up. */
  readonly isCrowded: boolean;
  /** Whether many of them ran past their `timeout`. */
  readonly isTimingOut: boolean;
}

/** The limit for the next round. It is never below `floor`, at which no origin is taken to be overloaded. */
export function nextLimit(limit: Limit, round: Round, floor: number): Limit {
  const { size, beforeCuts } = limit;
  const { time, margin, peak, isQueuing, isCrowded, isTimingOut } = round;
  const isHalved = beforeCuts !== undefined && size <= Math.ceil(beforeCuts.inUse / 2);
  // Half as many loads are no quicker, so they are not what slows the origin.
  if (isHalved && time > 0.8 * beforeCuts.time && !isCrowded && !isTimingOut) {
    return { size: isQueuing ? 2 * beforeCuts.size : beforeCuts.size, usual: time };
  }

  const usual = nextUsual(limit.usual, round, floor);
  const slowdown = (time - margin) / usual;
  if (slowdown >= SLOW || isTimingOut) {
    if (peak <= floor) return { size, usual };
    const inUse = Math.min(size, peak);
    const before = beforeCuts && !isHalved ? beforeCuts : { size, inUse, time };
    return {
      size: Math.max(Math.ceil(inUse * (slowdown < 3 ? 0.7 : 0.5)), floor),
      usual,
      beforeCuts: { ...before, time: Math.max(before.time, time) },
    };
  }
  if (isQueuing) return { size: Math.ceil(size * growthOf(size, slowdown)), usual };
  // A limit that is far above its use would let the next flush through whole.
  return { size: Math.min(Math.max(FIRST_SIZE, 2 * peak), slowdown <= QUICK ? 2 * size : size), usual };
}

/** An origin that has taken more than the first size with no sign of it is no small pool. */
function growthOf(size: number, slowdown: number): number {
  if (slowdown > QUICK) return 1.15;
  return size > FIRST_SIZE && slowdown <= 1.1 ? 4 : 2;
}

/** It falls readily, and rises only on the word of loads that can't have been in each other's way. */
function nextUsual(usual: number | undefined, round: Round, floor: number): number {
  const { time, margin, peak, isQueuing, isCrowded } = round;
  if (usual === undefined || time + margin < usual / SLOW || (peak <= floor && !isCrowded)) return time;
  const isCalm = !isQueuing && !isCrowded && peak <= FIRST_SIZE && time < SLOW * usual;
  return time + margin < usual || isCalm ? usual + (time - usual) / 4 : usual;
}
