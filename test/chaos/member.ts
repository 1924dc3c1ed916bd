import { setTimeout as sleep } from 'node:timers/promises';
import { FaultProxy } from '../support/fault-proxy.js';
import { until } from '../support/gate.js';
import { Replica } from '../support/replica.js';
import { LONGEST_CALL_MS } from './checker.js';
import type { Entry } from './history.js';
import { LEASE, MAX_LAG, now, REDIS_TIMEOUT } from './workload.mjs';

const DRAIN_EVERY_MS = 50;
const MAX_HEAP_BYTES = 512 * 2 ** 20;

/** Where a member sends what it learns. */
export interface Recorder {
  add(entry: Entry): void;
  /** Reports a violation of G7. */
  unbounded(problem: string): void;
  heap(bytes: number): void;
}

/** One place in the fleet: a network path to Redis, and the process that is at its end for the time being. */
export class Member {
  private static processCount = 0;
  replica!: Replica;
  private reportedAt = 0;
  private hasOpenCalls = false;
  private isDraining = false;
  private draining?: Promise<void>;

  private constructor(
    readonly proxy: FaultProxy,
    private readonly settings: { seed: number; hasLocalTier: boolean },
    private readonly recorder: Recorder,
  ) {}

  static async start(redisPort: number, settings: Member['settings'], recorder: Recorder): Promise<Member> {
    const member = new Member(await FaultProxy.start(redisPort), settings, recorder);
    await member.boot();
    return member;
  }

  async boot(): Promise<void> {
    const replica = (this.replica = await Replica.start(Member.processCount++));
    await replica.extend(new URL('traffic.mjs', import.meta.url));
    await replica.boot({
      redis: this.proxy.url,
      namespace: 'chaos',
      redisTimeout: REDIS_TIMEOUT,
      lock: { lease: LEASE },
      local: this.settings.hasLocalTier && { maxLag: MAX_LAG },
    });
    await replica.run(({ state, Traffic, cache }, settings) => void (state.traffic = new Traffic(cache, settings)), {
      ...this.settings,
      process: replica.index,
    });
    this.reportedAt = now();
    this.isDraining = true;
    this.draining = this.keepDraining(replica);
  }

  async kill(): Promise<void> {
    await this.replica.kill();
    await this.draining;
  }

  /** Ends the process as a deploy would: it finishes its calls, closes its app, and must then exit by itself. */
  async shutDown(): Promise<void> {
    const { replica } = this;
    try {
      await replica.run(({ state }) => state.traffic.stop());
      await until(async () => (await this.drain(replica), !this.hasOpenCalls), LONGEST_CALL_MS);
      let isClosed = false;
      void replica.close().then(() => (isClosed = true), String);
      await until(() => isClosed, LONGEST_CALL_MS);
      await this.drain(replica);
      // A drain that `letExit` cut off would never be answered.
      this.isDraining = false;
      await this.draining;
      await replica.letExit();
    } catch (error) {
      this.recorder.unbounded(`a process did not shut down\nprocess ${replica.index}: ${error}`);
    }
    await this.kill();
  }

  private async keepDraining(replica: Replica): Promise<void> {
    // A drain fails only when the process has ended.
    while (this.isDraining && replica.isAlive)
      await Promise.all([this.drain(replica).catch(() => {}), sleep(DRAIN_EVERY_MS)]);
    if (replica.crash) this.recorder.unbounded(`a process crashed\n${replica.crash.message}`);
    this.recorder.add({ type: 'death', process: replica.index, start: this.reportedAt, end: now() });
  }

  private async drain(replica: Replica): Promise<void> {
    const { records, at, oldestOpenCall, heapUsed } = await replica.run(({ state }) => state.traffic.drain());
    for (const record of records) this.recorder.add(record);
    // An open call is reported when it ends, so a kill loses all since the oldest began.
    this.reportedAt = oldestOpenCall?.start ?? at;
    this.hasOpenCalls = Boolean(oldestOpenCall);
    this.recorder.heap(heapUsed);
    if (heapUsed > MAX_HEAP_BYTES) this.recorder.unbounded(`a heap grew past its bound\nprocess ${replica.index}`);
    if (at - this.reportedAt > LONGEST_CALL_MS) {
      this.recorder.unbounded(
        `a call hangs\nprocess ${replica.index}: ${oldestOpenCall.operation} ${oldestOpenCall.key}`,
      );
    }
  }
}
