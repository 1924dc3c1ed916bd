import { CacheUnavailableError } from '../../errors.js';
import type { Address } from '../../policy/address.js';
import type { Policy } from '../../policy/policy.js';
import { ANY_ENTRY, type Backend, type ClaimRequest, RENEWALS_PER_LEASE } from '../../protocol/backend.js';
import type { Entry, NewEntry, TagVersion } from '../../protocol/entry.js';
import type { LockOutcome } from '../../protocol/message.js';
import { nonce } from '../../support/nonce.js';
import type { Pacer } from '../../support/pacer.js';
import type { Timers } from '../../support/timers.js';
import { WaitGroup } from '../../support/wait-group.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { MessageRouter } from '../common/messages.js';
import type { Tags } from '../common/tags.js';
import type { LockWait, LockWaits } from './lock-wait.js';

/** A renewal is light, and must not wait for many turns. */
const RENEWAL_STEPS = 1 / 16;

/** The record that a load is for, and what is known before it. */
export interface Target {
  readonly address: Address;
  readonly tags: readonly string[];
  /** The entry that its caller has seen. */
  readonly entry: CachedEntry | undefined;
}

/** Which entry is to go, and whether to load even if another process holds the lock. */
export type ClaimOptions = Target & Pick<ClaimRequest, 'replaces' | 'force'>;

/** A hold on a lock, with what a commit must find unchanged: the fence and the tags' versions. */
export interface Lease {
  readonly address: Address;
  readonly token: string;
  readonly fence: string;
  /** Whether the entry that the claim named was still there. */
  readonly isReplacing?: boolean;
  tagVersions: readonly TagVersion[];
  stopWatching?: () => void;
}

export type ClaimResult =
  | { readonly kind: 'entry'; readonly entry: Entry; readonly tagVersions?: Promise<readonly TagVersion[]> }
  | { readonly kind: 'busy'; readonly wait: LockWait }
  /** The caller must `commit` or `release` the lease. */
  | { readonly kind: 'granted'; readonly lease: Lease }
  | { readonly kind: 'unavailable'; readonly error: unknown };

/** Owns this process's locks: renews them while their loads run, and sees that each is freed. */
export class Locks {
  private readonly claims = new WaitGroup();
  private readonly held = new Set<Lease>();
  private stopRenewing: (() => void) | undefined;
  private isClosed = false;

  constructor(
    private readonly backend: Backend,
    private readonly tags: Tags,
    private readonly waits: LockWaits,
    private readonly messages: MessageRouter,
    private readonly timers: Timers,
    private readonly pacer: Pacer,
    private readonly duration: number,
  ) {}

  /** Never rejects. */
  async claim(policy: Policy, { address, tags, replaces, force }: ClaimOptions): Promise<ClaimResult> {
    // A lock taken while the store drains would outlive the process.
    if (this.isClosed) return { kind: 'unavailable', error: new CacheUnavailableError('it is closing') };
    const token = nonce();
    const wait = this.waits.watch(address);
    let lease: Lease | undefined;
    this.claims.add();
    try {
      // A load may wait for a permit for as long as it may run.
      const lasts = policy.maxFleetLoads === undefined ? policy.timeout : 2 * policy.timeout;
      const keepFor = lasts + this.duration;
      // They need only be read before the load, so they travel with the claim.
      const tagVersions = tags.length > 0 ? this.tags.read(tags, lasts) : undefined;
      tagVersions?.catch(() => {});
      const claim = await this.backend.claim(address, { token, replaces, force, lease: this.duration, keepFor });
      if (claim.kind === 'busy') return { kind: 'busy', wait: wait.begin(claim.retryIn) };
      wait.end('unknown');
      if (claim.kind === 'entry') return tagVersions ? { ...claim, tagVersions } : claim;
      this.held.add((lease = { address, token, fence: claim.fence, isReplacing: claim.isReplacing, tagVersions: [] }));
      this.keepRenewing();
      if (tagVersions) this.guard(lease, await tagVersions);
      return { kind: 'granted', lease };
    } catch (error) {
      wait.end('unknown');
      if (lease) void this.release(lease, 'abandoned');
      return { kind: 'unavailable', error };
    } finally {
      this.claims.done();
    }
  }

  /** Says whether the entry was stored. If it rejects, the lease is still to be released. */
  async commit(lease: Lease, entry: NewEntry): Promise<boolean> {
    const isStored = await this.backend.commit(lease.address, lease.token, lease.fence, entry);
    this.end(lease);
    this.wakeWaiters(lease, isStored ? 'stored' : 'overtaken');
    return isStored;
  }

  /** Has the store keep the lease's fence and these tags, for a load that may yet end after its lock has gone. */
  async prolong(lease: Lease, tags: readonly string[], keepFor: number): Promise<void> {
    const { address, token } = lease;
    if (!this.held.has(lease)) return;
    // A claim that is forced leaves the lock as it is.
    const claim = { token, replaces: ANY_ENTRY, force: true, lease: this.duration, keepFor };
    await Promise.allSettled([this.backend.claim(address, claim), this.tags.read(tags, keepFor)]);
  }

  /** Frees the lock, unless that was done before. Never rejects. */
  async release(lease: Lease, outcome: LockOutcome): Promise<void> {
    if (!this.end(lease)) return;
    try {
      await this.backend.release(lease.address, lease.token, lease.fence, outcome);
      this.wakeWaiters(lease, outcome);
    } catch {
      // The outbox frees it later.
    }
  }

  /** Frees every lock, so that other processes take over at once. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.claims.wait();
    await Promise.all(Array.from(this.held, (lease) => this.release(lease, 'abandoned')));
  }

  /** Nobody need wait for a load that a tag's invalidation has overtaken. */
  private guard(lease: Lease, tagVersions: readonly TagVersion[]): void {
    lease.tagVersions = tagVersions;
    lease.stopWatching = this.tags.watch(tagVersions, () => void this.release(lease, 'overtaken'));
  }

  /** A backend need not tell a process of its own doings. */
  private wakeWaiters({ address }: Lease, outcome: LockOutcome): void {
    this.messages.publish({ kind: 'ended', id: address.id, outcome });
  }

  private end(lease: Lease): boolean {
    const wasHeld = this.held.delete(lease);
    lease.stopWatching?.();
    if (this.held.size === 0) {
      this.stopRenewing?.();
      this.stopRenewing = undefined;
    }
    return wasHeld;
  }

  private keepRenewing(): void {
    this.stopRenewing ??= this.timers.after(this.duration / RENEWALS_PER_LEASE, () => {
      this.stopRenewing = undefined;
      for (const lease of this.held) void this.renew(lease);
      this.keepRenewing();
    });
  }

  private async renew(lease: Lease): Promise<void> {
    const turn = this.pacer.turn(RENEWAL_STEPS);
    if (turn) await turn;
    // A lock that can't be renewed costs a second load at worst: the fence keeps the result right.
    if (this.held.has(lease)) this.backend.renew(lease.address, lease.token, this.duration).catch(() => {});
  }
}
