import type { Fault, Invalidation, Read, Value } from '../entries.js';
import { PROMPT_MS, type History } from '../history.js';
import { meet } from '../spans.js';
import { familyOf, MAX_LAG, REDIS_TIMEOUT } from '../workload.mjs';
import { worst, type Verdict } from './verdict.js';

/**
 * G4: no call that starts after an invalidation is done gets a value whose load began before it was called, or one that
 * was built from such a value. A `put` ends all that is older than its write, another `put`'s value too.
 */
export function checkInvalidationWins(read: Read, history: History): Verdict {
  return read.value && judgeWithParts(read, read.value, [], history);
}

/** `outer` are the values that hold `value`, from that of the read inwards. */
function judgeWithParts(read: Read, value: Value, outer: Value[], history: History): Verdict {
  const later = history
    .of(outer.length > 0 ? value.key : read.key)
    .invalidations.filter(({ start, wrote = start, end }) => value.began < wrote && end < read.start);
  return worst([
    ...later.map((invalidation) => judge(read, value, outer, invalidation, history)),
    ...(value.parts ?? []).map((part) => judgeWithParts(read, part, [...outer, value], history)),
  ]);
}

function judge(read: Read, value: Value, outer: Value[], invalidation: Invalidation, history: History): Verdict {
  if (!ends(invalidation, value, read) || !isOlder(value, invalidation, read, history)) return undefined;
  const kind = kindOf(read, value, outer, invalidation);
  const broken = (problem: string): Verdict => ({
    guarantee: 'G4',
    problem: problem + kind,
    evidence: [invalidation, read],
  });
  const excused = (excuse: string): Verdict => ({ excuse: `G4: ${excuse}${kind}` });
  const { operation, process } = invalidation;
  const lag = read.isLocal ? MAX_LAG : 0;

  if (operation === 'clear' && faultsDuring(invalidation, 'moves', read.key, history).length > 0) {
    return excused('a clear met a slot that was moving');
  }
  const failovers = faultsDuring(invalidation, 'splits', value.key, history);
  if (failovers.some((failover) => read.start <= repeatedAt(invalidation, failover, read, history) + lag)) {
    return excused('a failover had undone the invalidation');
  }
  if (process === read.process && operation !== 'add') {
    return broken('a process served a value that it had invalidated itself');
  }

  const doneAt = history.doneAt(invalidation);
  if (read.start <= doneAt) return excused('the invalidation was queued in another process');
  if ([...outer, value].some((each) => isKeptInOutage(read, each, lag, history))) {
    return excused('a process in an outage kept its own value');
  }
  if (areBothDown(read, value, history)) return excused('Redis and the origin were both down');
  if (read.start > doneAt + lag) return broken('a value was served after its invalidation');

  // An `add` is no invalidation. Its message drops a copy, but a reply that was on its way can bring that back.
  if (operation === 'add') return excused('a copy outlived an add, within maxLag');
  if (read.start <= history.after(doneAt, PROMPT_MS, [read.process])) return excused('its message was on the way');
  return history.isDeaf(read.process, { start: invalidation.start, end: read.start })
    ? excused('a process without messages kept a copy, within maxLag')
    : broken('a local copy outlived the message of its invalidation');
}

/** Has the report count these apart. */
function kindOf(read: Read, value: Value, outer: Value[], { operation, build }: Invalidation): string {
  if (outer.length > 0) return familyOf(value.key).isByKey ? ' (nested, by key)' : ' (nested)';
  if (build && build !== read.build) return ' (from the other build)';
  if (operation === 'put' && value.source === 'put') return ' (two puts)';
  return operation === 'markTagsStale' ? ' (markTagsStale)' : '';
}

/** Whether an invalidation bars an older value from this read. A mark lets it be served, but only as stale. */
function ends({ operation, result, version }: Invalidation, value: Value, read: Read): boolean {
  if (result === undefined) return false;
  // An `add` is no invalidation. It overtakes the loads of its version, but a `put` only if there is no version.
  if (operation === 'add') return version === read.version && !(version && value.source === 'put');
  if (operation !== 'markStale' && operation !== 'markTagsStale') return true;
  // A stale part may go into a page, which is then not fresh either.
  const { staleWhileRevalidate, staleIfError } = familyOf(value.key).policy;
  return read.operation === 'get' || read.isFresh || !(staleWhileRevalidate || staleIfError);
}

/** A `set` that overlaps an invalidation may rightly come second. So may a queued one, which Redis can get late. */
function isOlder(value: Value, invalidation: Invalidation, read: Read, history: History): boolean {
  if (value.source !== 'set') return true;
  const set = history
    .of(value.key)
    .invalidations.find(({ process, start }) => process === value.process && start === value.began);
  if (!set) return false;
  const isOneProcess = set.process === invalidation.process && set.process === read.process;
  if ((isOneProcess ? set.end : history.doneAt(set)) < invalidation.start) return true;
  // But not one that was held up past its deadline.
  const deadline = history.after(set.start, REDIS_TIMEOUT + PROMPT_MS, [set.process]);
  return set.operation === 'set' && set.result === 'done' && deadline < invalidation.start;
}

/** The faults with this effect from an invalidation's call until it was done and had reached the replica. */
function faultsDuring(invalidation: Invalidation, effect: 'moves' | 'splits', key: string, history: History): Fault[] {
  const faults = history.faultsOn(invalidation.process, [effect], key);
  if (faults.length === 0) return [];
  const end = history.after(history.outageThatQueued(invalidation)?.end ?? invalidation.end, PROMPT_MS, []);
  return faults.filter((fault) => meet(fault, { start: invalidation.start, end }));
}

/** A living process repeats its invalidations on the new primary before it trusts it. */
function repeatedAt(invalidation: Invalidation, failover: Fault, read: Read, history: History): number {
  const { operation, process } = invalidation;
  const reach = history.reachOf(failover, process);
  const death = history.deathAfter(invalidation);
  const hasDied = death !== undefined && !death.isOrderly && death.start <= reach.end;
  if (operation === 'add' || hasDied) return Infinity;
  return Math.max(reach.end, history.reachOf(failover, read.process).end);
}

/** In an outage a value is kept for `lag`, and goes to all who joined before its commit was given up. */
function isKeptInOutage(read: Read, value: Value, lag: number, history: History): boolean {
  if (value.process !== read.process || value.source === 'put') return false;
  const kept = value.source === 'set' ? lag + REDIS_TIMEOUT : Math.max(lag, REDIS_TIMEOUT);
  return (
    history.isCutOff(read.process, value.key, { start: value.began, end: read.end }) &&
    history.runningTime([read.process], { start: value.ended, end: read.start }) <= kept + PROMPT_MS
  );
}

function areBothDown(read: Read, value: Value, history: History): boolean {
  if (!familyOf(read.key).policy.staleIfError) return false;
  const { loads } = history.of(read.key);
  const hasFailed = loads.some(({ outcome, end }) => outcome === 'failed' && value.began < end && end <= read.end);
  return hasFailed && history.isCutOff(read.process, read.key, read);
}
