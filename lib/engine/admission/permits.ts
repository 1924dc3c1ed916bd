import { type Backend, RENEWALS_PER_LEASE } from '../../protocol/backend.js';
import type { PermitGrant } from '../../protocol/permits.js';
import { nonce } from '../../support/nonce.js';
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

  /** Calls `onAdmit` once the store has granted a permit. Gives a function that ends the wait, or gives the permit back. */
  acquire(name: string, limit: number, onAdmit: () => void): () => void {
    return this.poolOf(name).acquire(limit, onAdmit);
  }

  private poolOf(name: string): PermitPool {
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
class PermitPool {
  private held = 0;
  private limit = 1;
  /** In the order that they came. */
  private readonly waiters = new Set<() => void>();
  private reporting: Promise<void> | undefined;
  private hasNews = false;
  private isIdle = false;
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly timers: Timers,
    private readonly renewEvery: number,
    private readonly fleet: Fleet,
  ) {}

  acquire(limit: number, onAdmit: () => void): () => void {
    this.waiters.add(onAdmit);
    this.limit = limit;
    this.advance();
    return () => {
      if (!this.waiters.delete(onAdmit)) this.held--;
      this.advance();
    };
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
      const wanted = this.waiters.size;
      grant = await this.fleet.ask(this.held, wanted, this.limit);
      for (const admit of [...this.waiters].slice(0, grant.granted)) {
        this.waiters.delete(admit);
        this.held++;
        admit();
      }
    } while (this.hasNews);
    this.reporting = undefined;
    this.isIdle = this.held === 0 && this.waiters.size === 0;
    if (this.isIdle) return this.fleet.onIdle();
    this.cancelTimer = this.timers.after(Math.min(grant.retryIn ?? Infinity, this.renewEvery), this.advance);
  }
}
