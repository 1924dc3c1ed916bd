import type { Read, Sample } from '../entries.js';
import type { History } from '../history.js';
import { lengthOf } from '../spans.js';
import type { Verdict } from './verdict.js';

/** The origin here answers any number of loads, so the limit has made room for them all by then. */
const LONGEST_QUEUE_MS = 5000;
/** That queue, and the leases and loads that a page may sit out. It is far within what `timeout` and `wait` allow. */
const LONGEST_WAIT_MS = 15_000;

/** G11: a queue that stays shows a slot that was never given back, or a limit that holds a healthy origin back. */
export function checkQueue(sample: Sample, history: History): Verdict {
  const { process, queuedSince: start, end } = sample;
  if (start === undefined || history.runningTime([process], { start, end }) <= LONGEST_QUEUE_MS) return undefined;
  return { guarantee: 'G11', problem: 'loads stayed in the queue', evidence: [sample] };
}

/** G11: no caller is starved, with or without a fault. */
export function checkStarving(read: Read, history: History): Verdict {
  const isStarved = lengthOf(read) > LONGEST_WAIT_MS && history.runningTime([read.process], read) > LONGEST_WAIT_MS;
  return isStarved ? { guarantee: 'G11', problem: 'a caller was starved', evidence: [read] } : undefined;
}
