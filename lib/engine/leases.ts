import { CacheUnavailableError } from '../errors.js';
import type { Address } from '../policy/address.js';
import type { Target } from './call.js';
import { nonce } from './nonce.js';
import type { Parts } from './parts.js';
import type { Claim, Draft, Ending } from './store.js';

/** Two renewals in a row may come late before a lock is lost. */
const RENEWALS_PER_LEASE = 3;

/** What a claim asks for: which entry is to go, and whether to load even if another process holds the lock. */
export interface Plan {
  readonly replaces: string;
  readonly force: boolean;
}

/** One claim on a key, and then the lock and the fence that it was granted. */
export interface Lease {
  readonly address: Address;
  readonly token: string;
  readonly claim: Promise<Claim>;
  fence: string;
}

/** Owns this process's locks: renews them while their loads run, and sees that each is freed. */
export class Leases {
  private readonly live = new Set<Lease>();
  /** Those whose lock the store may still hold, because it stopped answering. */
  private readonly unanswered = new Set<Lease>();
  private stopRenewing: (() => void) | undefined;

  constructor(private readonly parts: Parts) {
    parts.store.listen((notice) => {
      if (notice.kind === 'health') this.releaseUnanswered();
    });
  }

  /** Sends a claim. Unless it rejects, or grants nothing, the caller must `commit` or `release` the lease. */
  open({ address, policy }: Target, { replaces, force }: Plan): Lease {
    const { store, settings, isClosed } = this.parts;
    const token = nonce();
    const mayArrive = store.trouble === undefined;
    const request = { token, replaces, force, lease: settings.lease, keepFor: policy.timeout + settings.lease };
    // A lock taken while the store drains would outlive the process.
    const claim = isClosed ? Promise.reject(new CacheUnavailableError('it is closing')) : store.claim(address, request);
    const lease: Lease = { address, token, claim, fence: '' };
    this.live.add(lease);
    this.keepRenewing();
    claim.then(
      (reply) => (reply.kind === 'granted' ? (lease.fence = reply.fence) : this.end(lease)),
      () => this.end(lease) && mayArrive && this.unanswered.add(lease),
    );
    return lease;
  }

  /** Whether the draft was stored. */
  async commit(lease: Lease, draft: Draft): Promise<boolean> {
    this.end(lease);
    try {
      const isStored = await this.parts.store.commit(lease.address, lease.token, lease.fence, draft);
      this.wakeWaiters(lease, isStored ? 'stored' : 'overtaken');
      return isStored;
    } catch (error) {
      // A store that is full, or that holds an invalidation back, can still free a lock.
      void this.free(lease, 'overtaken');
      throw error;
    }
  }

  /** Frees the lock, unless that was done before. Never rejects. */
  async release(lease: Lease, ending: Ending): Promise<void> {
    if (this.end(lease)) await this.free(lease, ending);
  }

  /** Frees every lock, so that other processes take over at once. */
  async close(): Promise<void> {
    await Promise.allSettled(
      Array.from(this.live, (lease) => lease.claim.then(() => this.release(lease, 'overtaken'))),
    );
  }

  private async free(lease: Lease, ending: Ending): Promise<void> {
    try {
      await this.parts.store.release(lease.address, lease.token, lease.fence, ending);
      this.wakeWaiters(lease, ending);
    } catch {
      this.unanswered.add(lease);
    }
  }

  /** A store need not tell a process of its own doings. */
  private wakeWaiters({ address }: Lease, ending: Ending): void {
    this.parts.notices.tell({ kind: 'ended', id: address.id, ending });
  }

  private releaseUnanswered(): void {
    const leases = [...this.unanswered];
    this.unanswered.clear();
    for (const lease of leases) void this.free(lease, 'overtaken');
  }

  private end(lease: Lease): boolean {
    const wasLive = this.live.delete(lease);
    if (this.live.size === 0) {
      this.stopRenewing?.();
      this.stopRenewing = undefined;
    }
    return wasLive;
  }

  private keepRenewing(): void {
    const { store, settings, timers } = this.parts;
    this.stopRenewing ??= timers.after(settings.lease / RENEWALS_PER_LEASE, () => {
      this.stopRenewing = undefined;
      // A lock that can't be renewed costs a second load at worst: the fence keeps the result right.
      for (const { address, token } of this.live) store.renew(address, token, settings.lease).catch(() => {});
      this.keepRenewing();
    });
  }
}
