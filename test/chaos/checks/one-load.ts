import { meet, type History, type Load, type Span } from '../history.js';
import { familyOf, LEASE } from '../workload.mjs';
import { worst, type Verdict } from './verdict.js';

const DEFAULT_JITTER = 0.1;
/** From a loader's end until its commit is sent and heard of, on a busy machine. */
const COMMIT_MS = 250;

/** G1: a load begins neither during another of its key, nor in the first half of the life of that one's entry. */
export function checkOneLoad(load: Load, history: History): Verdict {
  const rivals = history
    .of(load.key)
    .loads.filter((other) => other.version === load.version && other.start < load.start)
    .filter((other) => load.start < other.end + (other.failed || load.isForced ? 0 : quietTime(load.key)));
  // Found once for all the rivals, of which an outage makes many.
  const strikes = rivals.length > 0 ? strikesOn(load.key, history) : [];
  return worst(rivals.map((earlier) => judge(earlier, load, strikes, history)));
}

/** Of two loads that rightly overlap the first to end is stored, so the entry may be older by one load. */
function quietTime(key: string): number {
  const { policy, longestLoad } = familyOf(key);
  return Math.max(0, (policy.ttl * (1 - DEFAULT_JITTER)) / 2 - longestLoad - COMMIT_MS);
}

function judge(earlier: Load, later: Load, strikes: Span[], history: History): Verdict {
  const span = { start: Math.min(earlier.asked, later.asked), end: later.start };
  const isOverlap = later.start < earlier.end;
  const evidence = [earlier, later];
  if (isInvalidated(strikes, span, history)) return { allowedBy: 'G1: an invalidation came between two loads' };
  if (isOverlap && earlier.process === later.process) {
    if (mayResubscribe(later.process, span, history)) return { allowedBy: 'G6: a new subscription overtook a load' };
    return { guarantee: 'G6', problem: 'a process ran two loads of one key at once', evidence };
  }
  const allowedBy = trouble(earlier.process, span, history) ?? trouble(later.process, span, history);
  if (allowedBy) return { allowedBy };
  if (evidence.some((load) => waitedInVain(load, strikes, history)))
    return { allowedBy: 'G1: loads kept coming to nothing' };
  const problem = isOverlap ? 'two loads of one key overlapped' : 'a key was loaded again while its entry was young';
  return { guarantee: 'G1', problem, evidence };
}

/** A queued invalidation strikes at some time up to its process's recovery. */
function strikesOn(key: string, history: History): Span[] {
  return history.of(key).invalidations.map((each) => ({
    start: each.start,
    end: Math.max(each.end, history.outageThatQueued(each)?.end ?? 0),
  }));
}

/** A killed process's last invalidations are unknown. */
function isInvalidated(strikes: Span[], span: Span, history: History): boolean {
  return strikes.some((strike) => meet(strike, span)) || history.hasDeath(span);
}

/** It may have missed any invalidation, so it counts as one. None is made while the faults that are on stay on. */
function mayResubscribe(process: number, span: Span, history: History): boolean {
  return history.outagesOf(process, span).some((outage) => {
    const faults = history.faultsOn(process, { start: outage.start - LEASE, end: span.end });
    return (
      faults.length === 0 ||
      faults.some(({ start, liftedAt = Infinity }) => start > outage.start || liftedAt <= span.end)
    );
  });
}

function trouble(process: number, span: Span, history: History): string | undefined {
  if (history.blockingFaults(process, span).length > 0 || history.isCutOff(process, span)) {
    return 'G1: Redis was out of reach';
  }
  // A lease is renewed before half of it is gone, so a shorter pause can't lose it.
  const mayLoseLease = history.pausesOf(process, span).some(({ start, end }) => end - start >= LEASE / 2);
  return mayLoseLease ? 'G1: a process was paused past its lease' : undefined;
}

/** Whether, between its call and its start, a load that others may have waited for ended without an entry. */
function waitedInVain(load: Load, strikes: Span[], history: History): boolean {
  return history.of(load.key).loads.some((other) => {
    const life = { start: other.asked, end: other.end + COMMIT_MS };
    if (other === load || other.start > load.start || life.end < load.asked) return false;
    const hasFailed = other.failed && other.end <= load.start;
    return hasFailed || isInvalidated(strikes, life, history) || trouble(other.process, life, history);
  });
}
