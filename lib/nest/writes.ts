// A write never builds on a cached value: while one runs, calls that have a loader run it, in every cache.
import { finalize, isObservable, Observable } from 'rxjs';
import { nearest, runUnder, type Work } from '../engine/scope/frames.js';

class Write implements Work {
  /** Its call, until that has returned; and its Observable's subscriptions. */
  runs = 1;

  get isRunning(): boolean {
    return this.runs > 0;
  }
}

const isWrite = (work: Work): work is Write => work instanceof Write;

export function isInWrite(): boolean {
  return nearest(isWrite) !== undefined;
}

/** Runs `work` until its Promise settles, or its Observable ends. `around` goes around each of those runs too. */
export function runAsWrite(work: () => unknown, around = <T>(run: () => T): T => run()): unknown {
  const write = new Write();
  const under = <T>(run: () => T): T => runUnder(write, () => around(run));
  const end = (): void => void write.runs--;
  let result: unknown;
  try {
    // An ORM's query starts only when its `then` is called, so that too must happen under the write.
    result = under(() => {
      const given = work();
      return isObservable(given) ? given : Promise.resolve(given);
    });
  } finally {
    if (result === undefined || isObservable(result)) end();
  }
  if (!isObservable(result)) return (result as Promise<unknown>).finally(end);
  const source = result.pipe(finalize(end));
  return new Observable((subscriber) => {
    write.runs++;
    return under(() => source.subscribe(subscriber));
  });
}
