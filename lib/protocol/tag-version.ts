/*
 * A tag's version is part of the stored format: "time token", where time is that of the invalidation that made it, in
 * microseconds by the store's clock, or 0. A token is lower-case letters and digits. Such a version is hard.
 *
 * Marking a tag stale makes a soft version. Its token goes on:
 *
 *   H time H token     the last hard version: only an entry of that one, or of a soft one since, is merely stale
 *   F time T time      a step, from one version to the mark that ended it; the latest comes first
 *
 * The steps let an entry's stale windows count from the first mark that it met, so a later one can't open them again.
 */

/** The most steps in a version. */
export const MAX_STEPS = 4;
/** A step shorter than this, in microseconds, is dropped by the next mark, so that a burst pushes no other out. */
export const SHORT_STEP = 1_000_000;

const HARD = /H\d+H[a-z\d]+/;
const STEP = /F(\d+)T(\d+)/g;

/** The version that follows `current` when it is marked at `time`. The script `markTagStale` does the same. */
export function softVersion(current: string, time: number, token: string): string {
  const kept = [...current.matchAll(STEP)].filter(([, from, to]) => Number(to) - Number(from) >= SHORT_STEP);
  const steps = [`F${timeOf(current)}T${time}`, ...kept.map(([step]) => step)].slice(0, MAX_STEPS);
  return `${time} ${token}${lastHardOf(current)}${steps.join('')}`;
}

/** Whether marks alone have led from `held` to `current`, a later version. */
export function isOnlyMarked(held: string, current: string | undefined): current is string {
  return current !== undefined && HARD.exec(current)?.[0] === lastHardOf(held);
}

/** When the first mark after `held` came: `-Infinity` if that is forgotten, and `undefined` if more than marks came. */
export function timeOfMark(held: string, current: string | undefined): number | undefined {
  if (!isOnlyMarked(held, current)) return undefined;
  const step = [...current.matchAll(STEP)].findLast(([, from]) => Number(from) === timeOf(held));
  return step ? Number(step[2]) : -Infinity;
}

export function timeOf(version: string): number {
  return parseInt(version, 10);
}

/** Of the last invalidation that was more than a mark; 0 if that is not known. */
export function timeOfInvalidation(version: string): number {
  return timeOf(lastHardOf(version).slice(1));
}

function lastHardOf(version: string): string {
  return HARD.exec(version)?.[0] ?? `H${version.replace(' ', 'H')}`;
}
