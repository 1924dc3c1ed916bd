import { InProcessBackend } from '../../lib/backends/generic/in-process-backend.js';
import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { App } from '../unit/support/app.js';
import { Dice } from '../unit/support/dice.js';
import { leftovers } from '../unit/support/leftovers.js';
import { VirtualClock } from '../unit/support/virtual-clock.js';

const SIZES = { maxEntries: 50_000, maxBytes: 2 ** 28 };
/** Calls arrive, and queries end, on multiples of this. It keeps the timers of a simulated minute few. */
export const STEP = 20;

/** Connections that each answer one query at a time, first come first served. */
export class Pool {
  /** Running or waiting. */
  inFlight = 0;
  mostInFlight = 0;
  queries = 0;
  private readonly waiting: (() => void)[] = [];

  constructor(
    private readonly clock: VirtualClock,
    private free: number,
  ) {}

  async query(takes: number): Promise<string> {
    this.mostInFlight = Math.max(this.mostInFlight, ++this.inFlight);
    if (this.free > 0) this.free--;
    else await new Promise<void>((start) => this.waiting.push(start));
    await this.clock.sleep(takes);
    this.inFlight--;
    this.queries++;
    const next = this.waiting.shift();
    if (next) next();
    else this.free++;
    return 'row';
  }
}

export interface Call {
  readonly at: number;
  took: number;
  error?: unknown;
}

/** Processes on one store and a virtual clock, with a record of their calls. */
export class World {
  readonly clock = new VirtualClock();
  readonly dice = new Dice(1);
  readonly calls: Call[] = [];
  readonly apps: App[];
  private readonly pending = new Set<Promise<unknown>>();

  constructor(processes = 1) {
    const store = new MemoryStore(this.clock, SIZES);
    const local = { ...SIZES, maxLag: 3_600_000 };
    this.apps = Array.from(
      { length: processes },
      () => new App(new InProcessBackend(store, this.clock), this.clock, { local }, false),
    );
  }

  /** Its `took` is `Infinity` until it has ended. */
  track(calling: Promise<unknown>, calls = this.calls): void {
    const call: Call = { at: this.clock.now(), took: Infinity };
    calls.push(call);
    const ended = calling
      .catch((error) => (call.error = error))
      .then(() => ((call.took = this.clock.now() - call.at), this.pending.delete(ended)));
    this.pending.add(ended);
  }

  /** Calls `act` so many times a second, for so many seconds. */
  async traffic(seconds: number, perSecond: number, act: () => void, eachSecond?: () => void): Promise<void> {
    let due = 0;
    for (let elapsed = 0; elapsed < seconds * 1000; elapsed += STEP) {
      if (elapsed % 1000 === 0) eachSecond?.();
      for (due += (perSecond * STEP) / 1000; due >= 1; due--) act();
      await this.clock.advance(STEP);
    }
  }

  /** Gives how long the calls that are under way take to end. */
  async drain(): Promise<number> {
    const since = this.clock.now();
    await this.clock.run(Promise.all(this.pending));
    return this.clock.now() - since;
  }

  /** What the processes still hold an hour after the last call. */
  async leftovers(): Promise<string[]> {
    await this.clock.advance(3_600_000);
    const queues = this.apps.flatMap(({ engine }) => Object.entries(engine.stats().names));
    return [
      ...this.apps.flatMap(({ engine, store }) => leftovers(engine, store)),
      ...queues.filter(([, { queued }]) => queued > 0).map(([name]) => `the queue of ${name}`),
    ];
  }

  get failures(): Call[] {
    return this.calls.filter(({ error }) => error);
  }

  /** Picks ranks from 0 with a chance that falls as 1 / rank. */
  zipf(count: number): () => number {
    let total = 0;
    const sums = Array.from({ length: count }, (_, rank) => (total += 1 / (rank + 1)));
    return () => {
      const drawn = this.dice.random() * total;
      let [low, high] = [0, count - 1];
      while (low < high)
        [low, high] = sums[(low + high) >> 1]! < drawn ? [((low + high) >> 1) + 1, high] : [low, (low + high) >> 1];
      return low;
    };
  }
}

export function quantile(calls: readonly Call[], share: number): number {
  return calls.map(({ took }) => took).sort((a, b) => a - b)[Math.floor((calls.length - 1) * share)]!;
}
