import { LRUCache } from 'lru-cache';
import type { Backend } from '../../protocol/backend.js';
import type { Entry } from '../../protocol/entry.js';
import { CompactingMap } from '../../support/compacting-map.js';
import type { InvalidationLog } from '../local/invalidation-log.js';
import type { CacheRequest } from '../request.js';
import { tagsFor } from '../tags.js';
import type { ClaimOptions, Lease, Locks } from './lock.js';

/** A name's score rises by 2 for a lookup that finds nothing and falls by 1 for a hit, so it grows above one miss in three. */
const MISS_SCORE = 2;
const LIKELY_SCORE = 8;
const MAX_SCORE = 32;
const MAX_NAMES = 1000;
const FIRST_CLAIM: ClaimOptions = { replaces: '', entry: undefined, force: false };

interface Grant {
  readonly request: CacheRequest;
  readonly tags: readonly string[];
  readonly askedSeq: number;
  readonly lease: Lease;
}

/**
 * Where misses are likely, a claim stands in for the read: it too gives the entry if there is one, and otherwise has
 * saved a round trip. It costs the store several reads, so hits don't use it.
 */
export class EarlyClaims {
  private readonly scores = new LRUCache<string, number>({ max: MAX_NAMES });
  /** By id: the leases that no flight has taken yet. */
  private readonly grants = new CompactingMap<string, Grant>();

  constructor(
    private readonly backend: Backend,
    private readonly locks: Locks,
    private readonly log: InvalidationLog,
    /** Whether this process loads the entry, or waits for its lock. */
    private readonly isUnderWay: (id: string) => boolean,
  ) {}

  /** Gives what is in the store, for a request that loads if that is nothing. It must then `release`. */
  read(request: CacheRequest): Promise<Entry | undefined> {
    return this.expectsLoad(request) ? this.claim(request) : this.backend.read(request.address);
  }

  note({ policy: { name } }: CacheRequest, isThere: boolean): void {
    const score = this.scores.get(name) ?? 0;
    const next = isThere ? Math.max(score - 1, 0) : Math.min(score + MISS_SCORE, MAX_SCORE);
    if (next !== score) this.scores.set(name, next);
  }

  /** The lease that was granted for the key, if it suits this request's load and that would not be overtaken already. */
  take({ address, policy }: CacheRequest, tags: readonly string[]): Lease | undefined {
    const grant = this.grants.get(address.id);
    if (!grant) return undefined;
    this.grants.delete(address.id);
    const isAlike =
      policy.timeout <= grant.request.policy.timeout &&
      tags.length === grant.tags.length &&
      tags.every((tag, index) => tag === grant.tags[index]);
    if (isAlike && !this.log.isInvalidated(grant.askedSeq, address.key, tags)) return grant.lease;
    return void this.locks.release(grant.lease, 'abandoned');
  }

  /** Frees the request's lease, if no flight has taken it. */
  release(request: CacheRequest): void {
    const grant = this.grants.get(request.home.id);
    if (grant?.request !== request) return;
    this.grants.delete(request.home.id);
    void this.locks.release(grant.lease, 'abandoned');
  }

  /** A load that may first queue for a slot, or be answered by a kept error, takes no lock before that is settled. */
  private expectsLoad({ address: { id }, policy }: CacheRequest): boolean {
    return (
      (this.scores.get(policy.name) ?? 0) >= LIKELY_SCORE &&
      policy.maxConcurrentLoads === undefined &&
      policy.maxFleetLoads === undefined &&
      policy.errorTtl === 0 &&
      this.backend.outageReason === undefined &&
      !this.grants.get(id) &&
      !this.isUnderWay(id)
    );
  }

  private async claim(request: CacheRequest): Promise<Entry | undefined> {
    const askedSeq = this.log.next();
    let tags;
    try {
      tags = tagsFor(request);
    } catch {
      // A hit has no need of them, and a miss throws this again.
      return this.backend.read(request.address);
    }
    const claim = await this.locks.claim(request, tags, FIRST_CLAIM);
    if (claim.kind === 'entry') return claim.entry;
    // A store that is full can still be read.
    if (claim.kind === 'unavailable') return this.backend.read(request.address);
    if (claim.kind === 'granted') this.grants.set(request.address.id, { request, tags, askedSeq, lease: claim.lease });
    return undefined;
  }
}
