import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/gate.js';
import { Replica, type Release } from '../support/replica.js';
import { LONGEST_CALL_MS } from './checks/bounds.js';
import type { Death, Entry } from './entries.js';
import type { Network } from './network.js';
import { now, unscoped } from './workload.mjs';

const DRAIN_EVERY_MS = 250;
const LONGEST_ENDING_MS = 5000;

type Cause = Pick<Death, 'start' | 'locks' | 'problem' | 'isOrderly'>;

export interface MemberSettings {
  seed: number;
  release: Release;
  version: string;
  clockSkew: number;
  hasLocalTier: boolean;
  /** Whether it gives each background load a context of its own. */
  hasAroundRefresh: boolean;
  /** With this directory for an origin, it has a third app, which verifies its hits. */
  origin?: string;
}

/** One place in the fleet: a network path to Redis, and the process that is at its end for the time being. */
export class Member {
  private static processCount = 0;
  replica!: Replica;
  private isDraining = false;
  private draining?: Promise<void>;

  constructor(
    readonly network: Network,
    readonly settings: MemberSettings,
    private readonly record: (entry: Entry) => void,
  ) {}

  async boot(): Promise<void> {
    const replica = (this.replica = await Replica.start(Member.processCount++, this.settings));
    await replica.extend(new URL('app.mjs', import.meta.url));
    await replica.run(
      async (app, address, settings) => void (app.state.traffic = await app.startTraffic(app, address, settings)),
      this.network.address,
      { ...this.settings, process: replica.index },
    );
    this.isDraining = true;
    this.draining = this.keepDraining();
  }

  /** It is killed in mid-call, right after a last report, so that the history knows what that cut short. */
  async kill(): Promise<void> {
    if (this.replica.crash) return this.draining;
    const start = now();
    const { open, refreshed } = await this.lastReport();
    await this.replica.kill();
    const locks = open.flatMap(({ type, keys }) => (type === 'invalidation' ? [] : keys.map(unscoped)));
    this.recordDeath({ start, locks: [...new Set([...locks, ...refreshed])] }, open);
    await this.draining;
  }

  /** Ends the process as a deploy would: it finishes its calls, closes its app, and must then exit by itself. */
  async shutDown(): Promise<void> {
    const { replica } = this;
    if (replica.crash) return this.draining;
    const death: Cause = { start: now(), locks: [] };
    let open: any[] = [];
    try {
      await replica.run(({ state }) => state.traffic.stop());
      const isIdle = () =>
        replica.run(({ state }) =>
          state.traffic.recording.unfinished().open.every(({ type }: Entry) => type === 'load'),
        );
      await until(isIdle, LONGEST_CALL_MS);
      death.start = now();
      let isClosed = false;
      void replica.close().then(() => (isClosed = true), String);
      await until(() => isClosed, LONGEST_CALL_MS);
      // Release 0.2 does not wait for its invalidations as it closes.
      death.isOrderly = replica.release === 'current' && now() - death.start < LONGEST_ENDING_MS;
      ({ open } = await this.lastReport());
      // A drain that `letExit` cut off would never be answered.
      await this.draining;
      await replica.letExit(LONGEST_CALL_MS);
    } catch (error) {
      death.problem = { kind: 'did not shut down', detail: String(error) };
    }
    await replica.kill();
    this.recordDeath(death, open);
  }

  /** Frees all that it holds, once the run is over or has broken down. */
  async stop(): Promise<void> {
    await this.replica?.kill();
    await this.network.stop();
  }

  private async lastReport(): Promise<{ open: any[]; refreshed: string[] }> {
    this.isDraining = false;
    const { entries, ...unfinished } = await this.replica.run(({ state }) => state.traffic.end());
    entries.forEach(this.record);
    return unfinished;
  }

  private recordDeath(death: Cause, open: any[]): void {
    const end = now();
    for (const { keys, ...begun } of open) {
      if (begun.type === 'invalidation') this.record({ ...begun, keys, end });
      if (begun.type === 'load') for (const key of keys) this.record({ ...begun, key, end, outcome: 'unknown' });
    }
    this.record({ type: 'death', process: this.replica.index, end, ...death });
  }

  private async keepDraining(): Promise<void> {
    const { replica } = this;
    while (this.isDraining && replica.isAlive) {
      // A drain fails only when the process has ended.
      (await replica.run(({ state }) => state.traffic.recording.drain()).catch(() => [])).forEach(this.record);
      if (this.isDraining) await sleep(DRAIN_EVERY_MS);
    }
    const problem = replica.crash && { kind: 'crashed' as const, detail: replica.crash.message };
    if (problem) this.recordDeath({ start: now() - DRAIN_EVERY_MS, locks: [], problem }, []);
  }
}
