import type { Mismatch } from '../entries.js';
import { type History, PROMPT_MS } from '../history.js';
import { GRACE, STOCK_TTL, stocksIn } from '../workload.mjs';
import type { Verdict } from './verdict.js';

/** A mismatch is reported only for a write whose invalidation has not reached Redis within the grace, or ever. */
export function checkAlarm(alarm: Mismatch, history: History): Verdict {
  const { key, process, start } = alarm;
  const foundBy = start - GRACE;
  const unexplained = stocksIn(key)
    .flatMap((stock) => history.of(stock).invalidations)
    .filter(
      (write) =>
        write.start <= foundBy &&
        history.runningTime([process], { start: write.start, end: foundBy }) < STOCK_TTL + GRACE,
    )
    .filter((write) => history.after(history.doneAt(write), PROMPT_MS, [process]) > start);
  if (unexplained.length === 0) return { guarantee: 'verify', problem: 'a false alarm', evidence: [alarm] };
  const isLost = unexplained.some((write) => history.doneAt(write) === Infinity);
  return {
    excuse: `verify: a true alarm, for an invalidation that ${isLost ? 'ended with its process' : 'was held up for over 5 s'}`,
  };
}
