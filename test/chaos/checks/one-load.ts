import type { Invalidation, Load, Span } from '../entries.js';
import { CAUSES, PROMPT_MS, type History } from '../history.js';
import { meet } from '../spans.js';
import { LEASE } from '../workload.mjs';
import { haveSameCode } from './builds.js';
import { shortestTtl } from './lifetimes.js';
import { worst, type Verdict } from './verdict.js';

/** A process takes an entry for older than it is, by as much as it is unsure of Redis's clock. */
const CLOCK_DOUBT_MS = 50;
const CHURN_MS = 500;
const CHURN_GAP_MS = 1000;
const EMPTIED = 'a crash had emptied the table';

/**
 * G1: a load begins neither during another of its key, nor in the first half of the life of that one's entry, unless an
 * invalidation came between them. A load without Redis can't break that, so it counts as excused even with no rival.
 */
export function checkOneLoad(load: Load, history: History): Verdict {
  const rivals = history.of(load.key).loads.filter((other) => isRival(other, load));
  // Only the rivals in its own process can then convict it, and an outage makes many others.
  const excuse = ranWithoutRedis(load, history);
  const judged = excuse ? rivals.filter(({ process, end }) => process === load.process && load.start < end) : rivals;
  return worst([excuse, ...judged.map((earlier) => judge(earlier, load, history))]);
}

/** `add` stores only where there is no fresh entry. */
export function checkAdd(add: Invalidation, history: History): Verdict {
  if (add.operation !== 'add' || add.result !== 'done') return undefined;
  const key = add.keys[0]!;
  const others = history.of(key).invalidations.filter((other) => other !== add);
  const earlier = others.find((other) => {
    const span = { start: other.start, end: add.end };
    if (other.operation !== 'add' || other.result !== 'done' || other.version !== add.version) return false;
    if (other.start > add.start || add.end > other.start + shortestTtl(key) / 2) return false;
    // Its tags are read before it stores, and either call may have read them first.
    span.end = Math.max(add.end, other.end);
    return !others.some((third) => third !== other && meet(third, span)) && !history.mayBeReplayed(key, span);
  });
  if (earlier && history.wasEmptied({ start: earlier.start, end: add.end })) return { excuse: `add: ${EMPTIED}` };
  return earlier && { guarantee: 'G1', problem: 'two adds both stored', evidence: [earlier, add] };
}

function ranWithoutRedis({ process, key, asked, start }: Load, history: History): Verdict {
  const [cutOff] = history.cutOffs(process, key, { start: asked, end: start });
  return cutOff && { excuse: `it could not use Redis: ${cutOff.cause}` };
}

/** Whichever entry `earlier` led to, its own or that of a load that beat it, was stored after it was asked for. */
function isRival(earlier: Load, later: Load): boolean {
  if (earlier.version !== later.version || !haveSameCode(earlier, later) || earlier.start >= later.start) return false;
  return (
    later.start < earlier.end || (earlier.outcome === 'loaded' && !later.isForced && youthLeft(earlier, later) > 0)
  );
}

const youthLeft = (earlier: Load, later: Load) =>
  earlier.asked + shortestTtl(earlier.key) / 2 - CLOCK_DOUBT_MS - later.start;

function judge(earlier: Load, later: Load, history: History): Verdict {
  const span = { start: Math.min(earlier.asked, later.asked), end: later.start };
  if (history.isInvalidated(later.key, span)) return undefined;
  const evidence = [earlier, later];
  const isOverlap = later.start < earlier.end;
  if (evidence.some((load) => mayRunAlone(load, history)))
    return { excuse: 'its caller had waited for loads whose tenant moved on' };

  if (isOverlap && earlier.process === later.process) {
    const excuse = whyTakenForOvertaken(later, span, history);
    return excuse ? { excuse } : { guarantee: 'G6', problem: 'a process ran two loads of one key at once', evidence };
  }
  const excuse =
    whyLockWasLost(earlier, later.start, history) ??
    whyLockWasLost(later, later.start, history) ??
    (history.wasEmptied(span) ? EMPTIED : undefined) ??
    (history.mayBeReplayed(later.key, span) ? 'an invalidation may have been replayed' : undefined) ??
    (isOverlap ? whyBothRan(earlier, later, history) : whyTakenForOld(earlier, later, history)) ??
    whyClaimedBeforeCommit(earlier, later, history);
  if (excuse) return { excuse };
  const problem = isOverlap ? 'two loads of one key overlapped' : 'a key was loaded again while its entry was young';
  return { guarantee: 'G1', problem, evidence };
}

/** G10: after two flights whose results it could not take, a caller loads for itself, and stores nothing. */
function mayRunAlone({ key, process, asked, start }: Load, history: History): boolean {
  const moved = history
    .of(key)
    .loads.filter((other) => other.process === process && other.outcome === 'moved' && other.end <= start);
  return moved.filter((other) => other.end > asked - 10 * LEASE && history.lifeOf(other).end > asked).length >= 2;
}

/** Why a load may have been without its lock by `time`, or unable to commit. */
function whyLockWasLost(load: Load, time: number, history: History): string | undefined {
  const held = { start: load.asked, end: Math.min(time, history.lifeOf(load).end) };
  if (history.isCutOff(load.process, load.key, held)) return 'the load before it could not use Redis';
  if (history.deaths.some((death) => death.process === load.process && meet(death, held))) {
    return 'the process of the load before it ended';
  }
  // A lease is renewed before half of it is gone, so less than that can't lose it.
  return history.stalledTime([load.process], held) >= LEASE / 2 ? 'a stall outlasted a lease' : undefined;
}

function whyTakenForOld(earlier: Load, later: Load, history: History): string | undefined {
  const stalled = history.stalledTime([later.process], { start: earlier.asked, end: later.start });
  return stalled >= youthLeft(earlier, later) ? "a stall blurred an entry's age" : undefined;
}

/** A load holds its lock until its commit, so a claim that is forced before then is granted, though its loader has ended. */
function whyClaimedBeforeCommit(earlier: Load, later: Load, history: History): string | undefined {
  const commit = history
    .of(later.key)
    .commits.find(({ process, start }) => process === earlier.process && start >= earlier.end);
  const isInTime =
    commit && commit.start <= history.lifeOf(earlier).end && Math.max(later.asked, later.woken ?? 0) < commit.start;
  const why = isInTime && later.process !== earlier.process && whyBothRan(earlier, later, history);
  return why ? `${why}, and it claimed before the other's commit` : undefined;
}

function whyBothRan(earlier: Load, later: Load, history: History): string | undefined {
  const others = history.of(later.key).loads.filter((other) => other !== earlier && other.start < later.start);
  const recent = others.filter(({ end }) => end > Math.min(earlier.asked, later.asked) - 10 * LEASE);
  if (recent.some((other) => [earlier, later].some((load) => waitedInVain(load, other, history)))) {
    return 'loads kept coming to nothing';
  }
  if ([earlier, later].some((load) => followsChurn(load, recent, history))) {
    return 'its key was invalidated faster than it loads';
  }
  // Its commit takes the fence away, and with it the force of the lock. The pair of `other` and `earlier` is judged too.
  const isBeaten = recent.some(
    (other) => other.outcome === 'loaded' && other.end < later.start && ranBeside(other, earlier, history),
  );
  return isBeaten ? 'a third load was stored first' : undefined;
}

/** A process waits for no lock for a second after loads of the key have been overtaken for half a second. */
function followsChurn(load: Load, others: Load[], history: History): boolean {
  const overtaken = others
    .filter((other) => other !== load && other.start < load.start)
    .map((other) => ({ start: other.asked, end: Math.min(history.lifeOf(other).end, load.start) }))
    .filter((life) => history.isInvalidated(load.key, life) || history.mayBeReplayed(load.key, life));
  return overtaken.some(
    (last) =>
      history.after(last.end, CHURN_GAP_MS, [load.process]) > load.asked &&
      overtaken.some((first) => first !== last && last.end - first.start >= CHURN_MS),
  );
}

function ranBeside(other: Load, load: Load, history: History): boolean {
  if (other.end > load.start) return true;
  return history.lifeOf(other).end > load.start && whyLockWasLost(other, load.start, history) !== undefined;
}

/** Whether `other` ended without an entry while the caller of `load` may have been waiting for it. */
function waitedInVain(load: Load, other: Load, history: History): boolean {
  if (other.start >= load.start) return false;
  const life = history.lifeOf(other);
  if (life.end < load.asked) return false;
  if (other.outcome !== 'loaded') return other.end <= load.start;
  // A message about an invalidation that ended before the call can still come while it waits.
  const overtaking = { start: life.start, end: Math.min(life.end, load.start) };
  return history.isInvalidated(load.key, overtaking) || history.isCutOff(other.process, other.key, overtaking);
}

/** A process starts a second load when it learns, or can't rule out, that an invalidation came during the first. */
function whyTakenForOvertaken({ process, key }: Load, span: Span, history: History): string | undefined {
  if (mayResubscribe(process, span, history)) return 'a new connection overtook a load';
  const isHeardLate = history
    .of(key)
    .invalidations.some(
      ({ end }) =>
        span.start - 10 * LEASE < end && end < span.start && history.after(end, PROMPT_MS, [process]) > span.start,
    );
  const isHeldBack = history
    .faultsOn(process, ['deafens'])
    .some(({ liftedAt = Infinity, end }) => meet({ start: liftedAt, end: end + PROMPT_MS }, span));
  if (isHeardLate || isHeldBack) return 'a message came late';
  return history.mayBeReplayed(key, span) ? 'an invalidation may have been replayed' : undefined;
}

/** It may have missed any invalidation, so it counts as one. None is made while the faults that are on stay on. */
function mayResubscribe(process: number, span: Span, history: History): boolean {
  return history.outagesOf(process, span).some((outage) => {
    const faults = history
      .faultsOn(process, CAUSES)
      .filter((fault) => meet(fault, { start: outage.start - LEASE, end: span.end }));
    return (
      outage.end <= span.end ||
      faults.length === 0 ||
      faults.some(({ start, liftedAt = Infinity, keys }) => keys || start > outage.start || liftedAt <= span.end)
    );
  });
}
