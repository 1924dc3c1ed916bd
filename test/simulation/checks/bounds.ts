import { LoadTimeoutError, WaitTimeoutError } from '../../../lib/errors.js';
import { describeDeed, type History, NEVER } from '../history.js';
import { LEASE, TIMEOUT } from '../scenario.js';

/** The default `wait`, then a load that the caller joined too late and one of its own, each behind a full queue. */
const LONGEST_CALL = 2 * (TIMEOUT + LEASE) + 4 * TIMEOUT;

/** G7: every call is answered in bounded time, with no error but those that it has reason to get, and nothing is left. */
export function* checkBounds(history: History): Generator<string> {
  for (const call of [...history.reads, ...history.invalidations]) {
    const hasCrashed = history.troublesOf(call.process, 0, Infinity).some(({ kind }) => kind === 'crash');
    const isLate = call.end === NEVER ? !hasCrashed : call.end.time - call.start.time > LONGEST_CALL;
    if (isLate) yield `G7: ${describeDeed(call)} was not answered in time`;
  }
  for (const read of history.reads) {
    if ('error' in read && !isTimeout(read.error, read.end.time - read.start.time, history)) {
      yield `G7: ${describeDeed(read)} threw ${read.error}`;
    }
  }
  for (const leftover of history.leftovers) yield `G7: ${leftover}`;
}

function isTimeout(error: unknown, waited: number, { scenario }: History): boolean {
  if (error instanceof WaitTimeoutError) return waited >= 2 * (TIMEOUT + LEASE);
  const canTimeOut = scenario.misfortunes.includes('hang') || scenario.policy.maxConcurrentLoads !== undefined;
  return error instanceof LoadTimeoutError && canTimeOut;
}
