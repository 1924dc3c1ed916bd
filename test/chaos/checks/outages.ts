import { overlap, type History, type Invalidation, type Outage, type Read } from '../history.js';
import { familyOf, REDIS_TIMEOUT } from '../workload.mjs';
import type { Verdict } from './verdict.js';

/** Tells a time-out from a call that waits for the fault to end, on a busy machine too. */
const SLACK_MS = 1500;
const LONGEST_RECOVERY_MS = 4000;

/** G6: a call succeeds, and a fault delays it by about `redisTimeout` at most. */
export function checkCall(call: Read | Invalidation, history: History): Verdict {
  const broken = (problem: string): Verdict => ({ guarantee: 'G6', problem, evidence: [call] });
  if (call.error && call.error !== 'origin') return broken('a call failed');
  if (call.type === 'read' && call.operation !== 'get' && !call.error && !call.value)
    return broken('a call got nothing');
  if (call.type === 'invalidation' && call.result === 'queued' && !history.outageThatQueued(call)) {
    return broken('an invalidation was queued while its process reported no outage');
  }

  // It may sit out a load that an invalidation has overtaken, and then run its own.
  const loadTime = call.type === 'read' ? 2 * familyOf(call.key).longestLoad : 0;
  const isHeldUp = history.blockingFaults(call.process, call).some((fault) => {
    const start = Math.max(fault.start, call.start);
    const delay = history.runningTime(call.process, { start, end: start + overlap(fault, call) });
    return delay > REDIS_TIMEOUT + loadTime + SLACK_MS;
  });
  return isHeldUp ? broken('a fault held a call up for much longer than redisTimeout') : undefined;
}

/** G6: an outage ends by itself, soon after its cause. `until` stands for the end of one that is still open. */
export function checkRecovery(outage: Outage, history: History, until: number): Verdict {
  const span = { start: outage.start, end: Math.min(outage.end, until) };
  const faults = history.faultsOn(outage.process, span);
  const calmStarts = [span.start, ...faults.map(({ end }) => end)].filter((at) => span.start <= at && at < span.end);
  const isLate = calmStarts.some((start) => {
    const end = Math.min(span.end, ...faults.filter((fault) => fault.end > start).map((fault) => fault.start));
    return end > start && history.runningTime(outage.process, { start, end }) > LONGEST_RECOVERY_MS;
  });
  return isLate
    ? { guarantee: 'G6', problem: 'an outage went on after its cause had gone', evidence: [outage] }
    : undefined;
}
