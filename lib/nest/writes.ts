// A write never builds on a cached value: while one runs, calls that have a loader run it, in every cache.
import {
  catchError,
  concatMap,
  concatWith,
  defer,
  finalize,
  ignoreElements,
  isObservable,
  Observable,
  tap,
} from 'rxjs';
import { nearest, runUnder, type Work } from '../engine/scope/frames.js';
import { WaitGroup } from '../support/wait-group.js';

const running = new Set<Write>();

class Write implements Work {
  /** Its call, until that has returned; and its Observable's subscriptions. */
  readonly runs = new WaitGroup();

  get isRunning(): boolean {
    return this.runs.isBusy;
  }

  begin(): void {
    this.runs.add();
    running.add(this);
  }

  readonly end = (): void => {
    this.runs.done();
    if (!this.isRunning) running.delete(this);
  };
}

/** Resolves once the writes that are running in this process now have ended; `undefined` if there are none. */
export function writesUnderWay(): Promise<unknown> | undefined {
  return running.size === 0 ? undefined : Promise.all(Array.from(running, ({ runs }) => runs.wait()));
}

const isWrite = (work: Work): work is Write => work instanceof Write;

export function isInWrite(): boolean {
  return nearest(isWrite) !== undefined;
}

/** Runs `work` until its Promise settles, or its Observable ends. `around` goes around each of those runs too. */
export function runAsWrite(work: () => unknown, around = <T>(run: () => T): T => run()): unknown {
  const write = new Write();
  const under = <T>(run: () => T): T => runUnder(write, () => around(run));
  const { end } = write;
  write.begin();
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
    write.begin();
    return under(() => source.subscribe(subscriber));
  });
}

/** Brings the cache up to date with a write, given its method's result if it has one. */
export type Settle = (result?: { value: unknown }) => Promise<unknown>;

/**
 * Holds back what a write gives until `settle` has run: its value, or each value and the end of its Observable, since one
 * subscriber resumes at the first value and another only at the end. `abandon` runs if it throws or is unsubscribed from.
 */
export function afterSettling(result: unknown, settle: Settle, abandon?: () => Promise<unknown>): unknown {
  const passOn = (value: unknown): Promise<unknown> => settle({ value }).then(() => value);
  // The method may have written first. Its caller needs its error more than an outage's, and the invalidation is queued.
  const giveUp = async (): Promise<unknown> => abandon?.().catch(() => {});
  const rethrow = (error: unknown): Promise<never> => giveUp().then(() => Promise.reject(error));
  if (!isObservable(result)) return Promise.resolve(result).then(passOn, abandon && rethrow);
  const source = abandon ? result.pipe(tap({ unsubscribe: () => void giveUp() }), catchError(rethrow)) : result;
  return source.pipe(concatMap(passOn), concatWith(defer(() => settle()).pipe(ignoreElements())));
}
