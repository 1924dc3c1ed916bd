import { LoadTimeoutError } from '../../errors.js';
import { capsLoads, type Policy } from '../../policy/policy.js';
import { Deferred } from '../../support/deferred.js';
import { type Pool, Semaphore } from '../../support/semaphore.js';
import type { Timers } from '../../support/timers.js';
import type { Place } from '../scope/load-scope.js';
import type { Permits } from './permits.js';

/** Holds the loads under one name to `maxConcurrentLoads` by slots, and to `maxFleetLoads` by permits. */
export class Slots {
  private readonly byName = new Map<string, Semaphore>();

  constructor(
    readonly permits: Permits,
    readonly timers: Timers,
  ) {}

  hasRoom(policy: Policy): boolean {
    return !capsLoads(policy) || (this.byName.get(policy.name)?.hasRoom(limitOf(policy)) ?? true);
  }

  /** `undefined` if the policy sets no limit. */
  request(policy: Policy): Slot | undefined {
    return capsLoads(policy) ? new Slot(policy, this) : undefined;
  }

  poolOf(name: string): Pool {
    const pool: Semaphore =
      this.byName.get(name) ?? new Semaphore(() => this.byName.get(name) === pool && this.byName.delete(name));
    this.byName.set(name, pool);
    return pool;
  }
}

function limitOf({ maxConcurrentLoads = Infinity, maxFleetLoads = Infinity }: Policy): number {
  return Math.min(maxConcurrentLoads, maxFleetLoads);
}

/** One load's place among those of its name: in this process, and with a permit in the fleet. */
export class Slot implements Place {
  /** Missing if it was admitted at once. Rejects once it has waited for its `timeout`. */
  readonly admitted: Promise<void> | undefined;
  private readonly deadline: number;
  private readonly held: Pool[] = [];
  private permitted: Promise<void> | undefined;
  private stopWaiting: (() => void) | undefined;
  /** The nested calls that it waits for; `Infinity` once it is released. */
  private pauses = 0;

  constructor(
    private readonly policy: Policy,
    private readonly slots: Slots,
  ) {
    this.deadline = slots.timers.now() + policy.timeout;
    this.admitted = this.take(slots.poolOf(policy.name), limitOf(policy), this.deadline);
  }

  /** A permit has what its slot has left of the `timeout`. */
  permit(): Promise<void> | undefined {
    return (this.permitted ??= this.takePermit(this.deadline));
  }

  pause(): void {
    if (this.pauses++ > 0) return;
    this.stopWaiting?.();
    for (const pool of this.held.splice(0)) pool.release();
  }

  /** The load's own `timeout` ends this wait. */
  resume(): Promise<void> | undefined {
    if (--this.pauses > 0) return undefined;
    const admitted = this.take(this.slots.poolOf(this.policy.name), limitOf(this.policy));
    return (
      admitted?.then(() => (this.held.length === 1 && !this.stopWaiting ? this.takePermit() : undefined)) ??
      this.takePermit()
    );
  }

  release(): void {
    this.pause();
    this.pauses = Infinity;
  }

  private takePermit(deadline?: number): Promise<void> | undefined {
    const { name, maxFleetLoads } = this.policy;
    return maxFleetLoads === undefined
      ? undefined
      : this.take(this.slots.permits.poolOf(name), maxFleetLoads, deadline);
  }

  private take(pool: Pool, limit: number, deadline?: number): Promise<void> | undefined {
    const { timers } = this.slots;
    let taken: Deferred<void> | undefined = undefined;
    let cancelTimeout: (() => void) | undefined = undefined;
    const end = (error?: Error): void => {
      waiter.isWaiting = false;
      this.stopWaiting = undefined;
      cancelTimeout?.();
      if (error) taken?.reject(error);
      else taken?.resolve();
    };
    const waiter = { isWaiting: true, admit: () => (this.held.push(pool), end()) };
    pool.acquire(waiter, limit);
    if (!waiter.isWaiting) return undefined;

    const giveUp = (error?: Error): void => (end(error), pool.advance());
    this.stopWaiting = giveUp;
    if (deadline !== undefined) {
      const { name, timeout } = this.policy;
      cancelTimeout = timers.after(Math.max(deadline - timers.now(), 0), () =>
        giveUp(new LoadTimeoutError(name, timeout, true)),
      );
    }
    return (taken = new Deferred()).promise;
  }
}
