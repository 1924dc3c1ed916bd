import { setImmediate as nextTurn } from 'node:timers/promises';
import { type SchedulerAction, type SchedulerLike, Subscription } from 'rxjs';
import type { Clock, Timer } from '../../../lib/support/clock.js';
import { Heap } from '../../../lib/support/heap.js';

const LONGEST_NODE_TIMER = 2 ** 31 - 1;

interface Alarm {
  readonly at: number;
  readonly seq: number;
  readonly run: () => void;
  index: number;
  keepsAlive: boolean;
}

/** Time that passes only when a test says so. Every promise chain runs to its end between two timers. */
export class VirtualClock implements Clock {
  private time = 0;
  private seq = 0;
  private keepingAlive = 0;
  private readonly alarms = new Heap<Alarm>((one, other) => (one.at - other.at || one.seq - other.seq) < 0);

  now(): number {
    return this.time;
  }

  after(delay: number, run: () => void): Timer {
    if (!(delay >= 0 && delay <= LONGEST_NODE_TIMER)) throw new RangeError(`Node has no timer of ${delay} ms`);
    const alarm = { at: this.time + delay, seq: this.seq++, run, index: -1, keepsAlive: true };
    this.alarms.add(alarm);
    this.keepingAlive++;
    return { cancel: () => this.remove(alarm), unref: () => this.unref(alarm) };
  }

  get timers(): number {
    return this.alarms.size;
  }

  /** Whether a real process would be held open. */
  get keepsAlive(): boolean {
    return this.keepingAlive > 0;
  }

  sleep(duration: number): Promise<void> {
    return new Promise((wake) => this.after(duration, wake));
  }

  /** Time passes and no timer fires, as when the event loop is blocked. */
  stall(duration: number): void {
    this.time += duration;
  }

  /** With no duration, it only lets what is due now run. */
  async advance(duration = 0): Promise<void> {
    const end = this.time + duration;
    await nextTurn();
    while (this.alarms.first && this.alarms.first.at <= end) await this.fireNext();
    this.time = end;
  }

  /** Gives what `promise` gives, and lets no more time pass than that takes. */
  async run<T>(promise: Promise<T>): Promise<T> {
    let isSettled = false;
    void Promise.allSettled([promise]).then(() => (isSettled = true));
    await nextTurn();
    while (!isSettled) await this.fireNext();
    return promise;
  }

  private unref(alarm: Alarm): void {
    if (alarm.keepsAlive) this.keepingAlive--;
    alarm.keepsAlive = false;
  }

  private remove(alarm: Alarm): void {
    this.unref(alarm);
    if (alarm.index >= 0) this.alarms.remove(alarm);
  }

  private fireNext(): Promise<void> {
    const alarm = this.alarms.first;
    if (!alarm) throw new Error('It waits for ever: no timer is left');
    this.remove(alarm);
    this.time = Math.max(this.time, alarm.at);
    alarm.run();
    return nextTurn();
  }
}

/** What `asyncScheduler` is to real time. */
export function schedulerOn(clock: Clock): SchedulerLike {
  return {
    now: () => clock.now(),
    schedule<T>(work: (this: SchedulerAction<T>, state: T) => void, delay = 0, state?: T) {
      const action = new Subscription(() => timer.cancel());
      const timer = clock.after(delay, () => work.call(action as SchedulerAction<T>, state as T));
      return action;
    },
  };
}
