import { setImmediate } from 'node:timers';
import { promiseHooks } from 'node:v8';

let entering: (() => void) | undefined;

/**
 * Has `enter` change the async context of all the code that awaits this, through however many functions. A context
 * otherwise passes only downward.
 *
 * In a turn of the event loop of its own, every promise job is one that this has set off. Node 20 lets `before` change a
 * job's context. Later releases set the context after that hook, so there it changes at the job's first new promise.
 */
export function resumeWith(enter: () => void): Promise<void> {
  return new Promise((resolve) => {
    setImmediate(() => {
      const stop = promiseHooks.createHook({ init: enter, before: enter }) as () => void;
      entering = enter;
      resolve();
      // A tick that a job asks for runs once no job is left.
      queueMicrotask(() => process.nextTick(() => ((entering = undefined), stop())));
    });
  });
}

/** For whoever reads that context, in a job that may have made no promise yet. */
export function enterIfResumed(): void {
  entering?.();
}
