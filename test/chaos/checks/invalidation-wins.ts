import type { History, Invalidation, Read, Value } from '../history.js';
import { familyOf, MAX_LAG, REDIS_TIMEOUT } from '../workload.mjs';
import { worst, type Verdict } from './verdict.js';

/** Far past every ttl and stale window, and recent enough for the history to hold each invalidation since. */
export const OLDEST_VALUE_MS = 30_000;
/** From a load's end until the process keeps its copy, on a busy machine. */
const KEEP_MS = 250;

/** G4: no call that starts after an invalidation is done gets a value whose load began before it was called. */
export function checkInvalidationWins(read: Read, history: History): Verdict {
  const { value } = read;
  if (!value) return undefined;
  if (value.key !== read.key) return { guarantee: 'G4', problem: "a call got another key's value", evidence: [read] };
  if (read.start - value.ended > OLDEST_VALUE_MS) {
    return { guarantee: 'G4', problem: 'a value outlived its ttl', evidence: [read] };
  }
  const later = history.of(read.key).invalidations.filter(({ start }) => value.began < start && start < read.start);
  return worst(later.map((invalidation) => judge(read, value, invalidation, history)));
}

function judge(read: Read, value: Value, invalidation: Invalidation, history: History): Verdict {
  const { staleWhileRevalidate, staleIfError } = familyOf(read.key).policy;
  const mayBeStale = read.operation !== 'get' && (staleWhileRevalidate || staleIfError);
  if (invalidation.error || (invalidation.operation === 'markStale' && mayBeStale)) return undefined;
  if (read.start <= invalidation.end || !isOlder(value, invalidation, read, history)) return undefined;

  const evidence = [invalidation, read];
  if (invalidation.process === read.process) {
    return { guarantee: 'G4', problem: 'a process served a value that it had invalidated itself', evidence };
  }
  const doneAt = history.doneAt(invalidation);
  const lag = read.isLocal ? MAX_LAG : 0;
  if (read.start <= doneAt) return { allowedBy: 'G4: the invalidation was queued in another process' };
  if (read.start <= doneAt + lag) return { allowedBy: 'G4: a local copy lagged, within maxLag' };
  if (isKeptInOutage(read, value, lag, history)) return { allowedBy: 'G4: a process in an outage kept its own value' };
  if (staleIfError && areBothDown(read, value, history))
    return { allowedBy: 'G4: Redis and the origin were both down' };
  return { guarantee: 'G4', problem: 'a value was served after its invalidation', evidence };
}

/** A `set` that overlaps an invalidation may rightly come second. So may a queued one, which Redis can get late. */
function isOlder(value: Value, invalidation: Invalidation, read: Read, history: History): boolean {
  if (value.source === 'load') return true;
  const set = history
    .of(value.key)
    .invalidations.find(({ process, start }) => process === value.process && start === value.began);
  if (!set) return false;
  const isOneProcess = set.process === invalidation.process && set.process === read.process;
  return (isOneProcess ? set.end : history.doneAt(set)) < invalidation.start;
}

/** In an outage a load's value is kept for `lag`, and goes to all who joined before its commit was given up. */
function isKeptInOutage(read: Read, value: Value, lag: number, history: History): boolean {
  const age = history.runningTime(read.process, { start: value.ended, end: read.start });
  return (
    value.process === read.process &&
    history.isCutOff(read.process, { start: read.start - lag, end: read.end }) &&
    age <= Math.max(lag, REDIS_TIMEOUT + KEEP_MS) + KEEP_MS
  );
}

function areBothDown(read: Read, value: Value, history: History): boolean {
  const hasFailed = history
    .of(read.key)
    .loads.some(
      ({ process, failed, end }) => process === read.process && failed && value.began < end && end <= read.end,
    );
  return hasFailed && history.isCutOff(read.process, read);
}
