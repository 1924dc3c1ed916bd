import { setTimeout as sleep } from 'node:timers/promises';
import { Gate, until } from './gate.js';

/** One call of a loader. Times are the test's own `performance.now()`, whatever the replica's clock says. */
export interface Load {
  /** The `index` of the replica that ran it. */
  readonly replica: number;
  /** The ids that a batch asked for. */
  readonly ids?: any[];
  /** What the replica's `storage` held for it. */
  readonly context: unknown;
  readonly startedAt: number;
  endedAt?: number;
  /** Lets it end, if it began while the origin was held. */
  readonly finish: () => void;
}

/**
 * The database behind the cache. It lives in the test, so loads are counted outside the cache. Sent to a replica, it
 * arrives as a loader.
 */
export class Origin {
  readonly loads: Load[] = [];
  private isHeld = false;

  /**
   * @param value What a load reads as it begins: a value, an `Error` to throw (an `HttpException` if it has a
   *   `status`), or a function of the load that gives either.
   * @param duration How long each load takes.
   */
  constructor(
    public value: ((load: Load) => unknown) | object | string | number | boolean | null | undefined,
    public duration = 0,
  ) {}

  /** From now on each load, having read its value, waits for its `finish` or for `release`. */
  hold(): this {
    this.isHeld = true;
    return this;
  }

  release(): void {
    this.isHeld = false;
    for (const load of this.loads) load.finish();
  }

  /** Resolves to the nth load, counted from 1, once it has begun. */
  async started(nth = 1): Promise<Load> {
    await until(() => this.loads.length >= nth);
    return this.loads[nth - 1]!;
  }

  /** The loads that began before an earlier one had ended, among those that `filter` picks. */
  overlapping(filter: (load: Load) => boolean = () => true): Load[] {
    const loads = this.loads.filter(filter);
    return loads.filter(({ startedAt }, i) => loads.slice(0, i).some(({ endedAt = Infinity }) => endedAt > startedAt));
  }

  async load(caller: Pick<Load, 'replica' | 'ids' | 'context'>): Promise<unknown> {
    const gate = new Gate();
    const load: Load = { ...caller, startedAt: performance.now(), finish: gate.open };
    this.loads.push(load);
    if (!this.isHeld) gate.open();
    try {
      const value = await (typeof this.value === 'function' ? this.value(load) : this.value);
      await Promise.all([gate.passed, this.duration > 0 && sleep(this.duration)]);
      if (value instanceof Error) throw value;
      return value;
    } finally {
      load.endedAt = performance.now();
    }
  }
}
