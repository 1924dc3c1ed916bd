import type { Clock, Timer } from './clock.js';

/** A clock's timers. Once closed they still fire, but no longer keep the process alive. */
export class Timers {
  private readonly live = new Set<Timer>();
  private isClosed = false;

  constructor(private readonly clock: Clock) {}

  now(): number {
    return this.clock.now();
  }

  /** Gives a function that cancels the timer. */
  after(delay: number, run: () => void, keepsAlive = true): () => void {
    const timer = this.clock.after(delay, () => {
      this.live.delete(timer);
      run();
    });
    if (this.isClosed || !keepsAlive) timer.unref();
    else this.live.add(timer);
    return () => {
      this.live.delete(timer);
      timer.cancel();
    };
  }

  /** What `promise` gives within `delay`, else `undefined`. */
  within<T>(delay: number, promise: Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const cancel = this.after(delay, () => resolve(undefined));
      promise.finally(cancel).then(resolve, reject);
    });
  }

  close(): void {
    this.isClosed = true;
    for (const timer of this.live) timer.unref();
    this.live.clear();
  }
}
