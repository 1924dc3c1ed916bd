export interface Timer {
  cancel(): void;
  /** Lets the process exit before it fires. */
  unref(): void;
}

/** A steady local clock, in milliseconds. It is never compared with another host's. */
export interface Clock {
  now(): number;
  after(delay: number, run: () => void): Timer;
}

/** Looks the globals up at each call, so that a test's fake timers apply. V8 finds `performance` sooner on `globalThis`. */
export const systemClock: Clock = {
  now: () => globalThis.performance.now(),
  after(delay, run) {
    const timeout = setTimeout(run, delay);
    return { cancel: () => clearTimeout(timeout), unref: () => timeout.unref() };
  },
};
