import type { SchedulerLike } from 'rxjs';
import type { Random } from '../policy/timing.js';
import type { ClassRegistry } from '../values/classes.js';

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

/** Looks the globals up at each call, so that a test's fake timers apply. */
export const systemClock: Clock = {
  now: () => performance.now(),
  after(delay, run) {
    const timeout = setTimeout(run, delay);
    return { cancel: () => clearTimeout(timeout), unref: () => timeout.unref() };
  },
};

export interface Sizes {
  readonly maxEntries: number;
  readonly maxBytes: number;
}

export interface EngineSettings {
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: { log(message: string): void; warn(message: string): void };
  readonly classes: ClassRegistry;
  readonly local: (Sizes & { readonly maxLag: number }) | false;
  readonly lease: number;
  readonly refresh: { readonly scheduler: SchedulerLike; readonly concurrency: number; readonly maxQueued: number };
  readonly aroundRefresh: (run: () => Promise<void>) => unknown;
  readonly onUncacheable: 'warn' | 'throw';
  readonly onUnavailable: 'continue' | 'throw';
  readonly maxValueBytes: number;
}
