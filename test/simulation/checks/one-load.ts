import { concerns, describeDeed, type History, type Load, touches } from '../history.js';
import { JITTER, LEASE } from '../scenario.js';

/** A claim, a tag read and a commit, there and back. */
const TRIPS_AROUND_A_LOAD = 6;

/** G1: one load each time an entry is made or replaced, but for the exceptions that the guarantee states. */
export function* checkOneLoad(history: History): Generator<string> {
  for (const [index, load] of history.loads.entries()) {
    const earlier = history.loads.slice(0, index).filter((other) => isSameEntry(other, load));
    const running = earlier.filter(({ end }) => end.time > load.start.time);

    const rival = running.find((other) => !mayOverlap(history, other, load));
    if (rival) yield `G1: ${describeDeed(load)} overlaps ${describeDeed(rival)}`;

    const beside = running.filter(({ process }) => process === load.process);
    if (beside.length > 1 && !history.scenario.misfortunes.includes('uncopyable')) {
      yield `G1: ${describeDeed(load)} runs beside ${beside.length} others in its process`;
    }

    const last = earlier.at(-1);
    if (last && running.length === 0 && isTooSoon(history, last, load)) {
      yield `G1: ${describeDeed(load)} was not needed after ${describeDeed(last)}`;
    }
  }
}

function mayOverlap(history: History, first: Load, second: Load): boolean {
  if (wasDisturbed(history, first, second) || wasBeaten(history, first, second)) return true;
  const isForced = hadWaitedEnough(history, first) || hadWaitedEnough(history, second);
  if (first.process !== second.process) return isForced;
  // A process runs one load at a time, unless each caller must load, or a late message makes its load look overtaken.
  const noticedFrom = since(history, first) - history.scenario.longestMessage;
  const looksOvertaken = invalidationsOf(history, first, noticedFrom, second.start.time) > 0;
  return (isForced && looksOvertaken) || [first, second].some((load) => cameAfter(history, load, 'uncopyable'));
}

/** Whether a load that ran without the lock has overtaken the first, by committing before it. */
function wasBeaten(history: History, first: Load, second: Load): boolean {
  return history.loads.some(
    (other) =>
      isSameEntry(other, first) &&
      other.fate === 'value' &&
      other.end.step > first.start.step &&
      other.end.step < second.start.step,
  );
}

/** Nothing but `refresh` replaces a stored value in the first half of its life. */
function isTooSoon(history: History, last: Load, next: Load): boolean {
  const halfLife = (history.scenario.policy.ttl * (1 - JITTER)) / 2;
  const wasAlone = !history.loads.some(
    (other) =>
      other !== last &&
      other !== next &&
      isSameEntry(other, last) &&
      touches(other, since(history, last), next.start.time),
  );
  const wasAskedFor = next.cause.kind === 'refresh' || hadWaitedEnough(history, next);
  const isEarly = next.start.time < last.end.time + halfLife;
  return isEarly && last.fate === 'value' && wasAlone && !wasAskedFor && !wasDisturbed(history, last, next);
}

/** Whether the first load was overtaken, or either ran without the store. */
function wasDisturbed(history: History, first: Load, second: Load): boolean {
  const [from, to] = [since(history, first), second.start.time];
  return (
    invalidationsOf(history, first, from, to) > 0 ||
    history.troublesOf(first.process, from - LEASE, to).length > 0 ||
    history.troublesOf(second.process, since(history, second), to).length > 0
  );
}

/** Whether its process may have given up on the lock: after two setbacks, or on hearing that nothing is stored. */
function hadWaitedEnough(history: History, load: Load): boolean {
  const from = waitingSince(history, load);
  const setbacks = endedBefore(history, load).length + invalidationsOf(history, load, from, load.start.time);
  if (followsChurn(history, load)) return true;
  return setbacks >= 2 || cameAfter(history, load, 'unstored') || cameAfter(history, load, 'uncopyable');
}

/** A process waits for no lock for a second after loads of the key have been overtaken for half a second. */
function followsChurn(history: History, load: Load): boolean {
  const { longestMessage, longestTrip } = history.scenario;
  const overtaken = history.loads
    .filter((other) => isSameEntry(other, load) && other.start.step < load.start.step)
    .map((other) => ({
      from: since(history, other) - longestMessage,
      to: Math.min(other.end.time + longestMessage + TRIPS_AROUND_A_LOAD * longestTrip, load.start.time),
    }))
    .filter(({ from, to }) => invalidationsOf(history, load, from, to) > 0);
  const last = overtaken.filter(({ to }) => to >= load.cause.start.time - 1000);
  return last.some((one) => overtaken.some((first) => first !== one && one.to - first.from >= 500));
}

function cameAfter(history: History, load: Load, fate: Load['fate']): boolean {
  return endedBefore(history, load).some((other) => other.fate === fate);
}

function endedBefore(history: History, load: Load): Load[] {
  const from = waitingSince(history, load);
  return history.loads.filter(
    (other) => isSameEntry(other, load) && other.end.time >= from && other.end.step < load.start.step,
  );
}

/** One that was queued counts until it has been replayed. */
function invalidationsOf(history: History, load: Load, from: number, to: number): number {
  return history.invalidations.filter(
    (invalidation) =>
      concerns(invalidation, load) && touches({ start: invalidation.start, end: invalidation.applied }, from, to),
  ).length;
}

/** The earliest that the load's claim can have been sent. */
function since({ scenario }: History, load: Load): number {
  return load.start.time - TRIPS_AROUND_A_LOAD * scenario.longestTrip;
}

/** What happened from then on may have reached the load's caller as news. */
function waitingSince({ scenario }: History, load: Load): number {
  return load.cause.start.time - scenario.longestMessage - TRIPS_AROUND_A_LOAD * scenario.longestTrip;
}

function isSameEntry(one: Load, other: Load): boolean {
  return one.key === other.key && one.version === other.version;
}
