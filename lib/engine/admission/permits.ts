import { type Backend, RENEWALS_PER_LEASE } from '../../protocol/backend.js';
import type { PermitGrant } from '../../protocol/permits.js';
import { nonce } from '../../support/nonce.js';
import type { Pool, Waiter } from '../../support/semaphore.js';
import type { Timers } from '../../support/timers.js';
import type { MessageRouter } from '../common/messages.js';

/** This process's part of each name's `maxFleetLoads`. */
export class Permits {
  private readonly byName = new Map<string, PermitPool>();
  private isClosed = false;

  constructor(
    private readonly backend: Backend,
    private readonly messages: MessageRouter,
    private readonly timers: Timers,
    private readonly lease: number,
  ) {}

  poolOf(name: string): Pool {
    const known = this.byName.get(name);
    if (known) return known;
    const { backend, messages, timers, lease } = this;
    const owner = nonce();
    const pool: PermitPool = new PermitPool(timers, lease / RENEWALS_PER_LEASE, {
      ask: async (held, wanted, limit) => {
        const state = this.isClosed ? { held: 0, wanted: 0 } : { held, wanted };
        // Without the store every load goes ahead, and the slots hold this process to the limit.
        const grant = await backend.holdPermits(name, { owner, ...state, limit, lease }).catch(() => undefined);
        return grant && !this.isClosed ? grant : { granted: wanted };
      },
      onIdle: () => {
        messages.off(owner, pool.advance);
        this.byName.delete(name);
      },
    });
    messages.on(owner, pool.advance);
    this.byName.set(name, pool);
    return pool;
  }

  /** Gives every permit back, as is done with the locks. */
  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all(Array.from(this.byName.values(), (pool) => pool.report()));
  }
}

interface Fleet {
  /** Never rejects. */
  ask(held: number, wanted: number, limit: number): Promise<PermitGrant>;
  onIdle(): void;
}

/** Tells the store how many permits it holds and wants whenever that changes, and in time to renew them. */
class PermitPool implements Pool {
  private held = 0;
  private limit = 1;
  private waiters: Waiter[] = [];
  private reporting: Promise<void> | undefined;
  private hasNews = false;
  private isIdle = false;
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly timers: Timers,
    private readonly renewEvery: number,
    private readonly fleet: Fleet,
  ) {}

  acquire(waiter: Waiter, limit: number): void {
    this.waiters.push(waiter);
    this.limit = limit;
    this.advance();
  }

  release(): void {
    this.held--;
    this.advance();
  }

  readonly advance = (): void => {
    if (!this.isIdle) void this.report();
  };

  /** One at a time, for an older report that arrived last would give away permits that are in use. */
  report(): Promise<void> {
    this.hasNews = true;
    return (this.reporting ??= this.keepReporting());
  }

  private async keepReporting(): Promise<void> {
    this.cancelTimer?.();
    let grant: PermitGrant;
    do {
      this.hasNews = false;
      const wanted = this.stillWaiting().length;
      grant = await this.fleet.ask(this.held, wanted, this.limit);
      const admitted = this.stillWaiting().splice(0, grant.granted);
      this.held += admitted.length;
      for (const waiter of admitted) waiter.admit(this);
      // Some have given up meanwhile.
      if (admitted.length + this.waiters.length < wanted) this.hasNews = true;
    } while (this.hasNews);
    this.reporting = undefined;
    this.isIdle = this.held === 0 && this.waiters.length === 0;
    if (this.isIdle) return this.fleet.onIdle();
    this.cancelTimer = this.timers.after(Math.min(grant.retryIn ?? Infinity, this.renewEvery), this.advance);
  }

  private stillWaiting(): Waiter[] {
    return (this.waiters = this.waiters.filter(({ isWaiting }) => isWaiting));
  }
}
