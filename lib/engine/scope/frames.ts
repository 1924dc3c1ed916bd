// Which loads and writes the code at hand runs under.
import { AsyncLocalStorage } from 'node:async_hooks';

/** A load, or a method that writes. What it has started may outlast it. */
export interface Work {
  readonly isRunning: boolean;
}

interface Frame {
  readonly work: Work;
  readonly outer: Frame | undefined;
}

/** One for all caches, since each one that is used slows every promise. */
const storage = new AsyncLocalStorage<Frame | undefined>();

export function runUnder<T>(work: Work, run: () => T): T {
  let outer = storage.getStore();
  // Skips those that have ended, or a loader that schedules its own renewal would grow the chain for ever.
  while (outer && !outer.work.isRunning) outer = outer.outer;
  return storage.run({ work, outer }, run);
}

export function runUnderNothing<T>(run: () => T): T {
  return storage.run(undefined, run);
}

/** The innermost work of a kind that is still running. */
export function nearest<Kind extends Work>(isOfKind: (work: Work) => work is Kind): Kind | undefined {
  for (let frame = storage.getStore(); frame !== undefined; frame = frame.outer) {
    if (frame.work.isRunning && isOfKind(frame.work)) return frame.work;
  }
  return undefined;
}
