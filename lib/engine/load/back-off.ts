import { LRUCache } from 'lru-cache';
import type { Address } from '../../policy/address.js';
import { backOff, type Random } from '../../policy/timing.js';
import { isOtherCode } from '../../protocol/marks.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { InvalidationLog } from '../common/invalidation-log.js';
import type { CacheRequest } from '../common/request.js';
import type { Target } from './lock.js';

const MAX_FAILING_KEYS = 10_000;
/** Only a load's waiters hear of its success, so a failure that comes this long after a back-off starts a new streak. */
const QUIET_TIME = 60_000;

/** Failures in a row. An invalidation of the key, or of one of the `tags`, after `seq` ends them. */
interface Streak {
  readonly count: number;
  readonly lastAt: number;
  readonly retryAt: number;
  readonly seq: number;
  readonly tags: readonly string[];
  kept?: { readonly error: unknown; readonly until: number; readonly seq: number; readonly code?: string };
}

/** Which keys' loads are failing, here or elsewhere in the fleet, and when to try each again. */
export class BackOff {
  private readonly streaks = new LRUCache<string, Streak>({ max: MAX_FAILING_KEYS });

  constructor(
    private readonly log: InvalidationLog,
    private readonly random: Random,
  ) {}

  count(id: string, tags?: readonly string[]): Streak {
    const { seq, time: now } = this.log.timestamp();
    const last = this.streaks.get(id);
    // Loads that fail side by side, or one that is heard of twice, lengthen the back-off once.
    const count = last && now < last.retryAt + QUIET_TIME ? last.count + Number(now >= last.retryAt) : 1;
    const retryAt = now + backOff(count, this.random);
    const streak = { count, lastAt: now, retryAt, seq, tags: tags ?? last?.tags ?? [], kept: last?.kept };
    this.streaks.set(id, streak);
    return streak;
  }

  /** Counts a failure of this process, of a load that began at `seq`, and keeps its error for `errorTtl`. */
  record({ policy, source }: CacheRequest, { address, tags, entry }: Target, error: unknown, seq: number): void {
    // Its readers ask by the entry that it was to replace, which may be in its build's other record.
    if (entry && entry.address.id !== address.id) this.count(entry.address.id, tags);
    const streak = this.count(address.id, tags);
    if (policy.errorTtl > 0) streak.kept = { error, until: streak.lastAt + policy.errorTtl, seq, code: source.code };
  }

  forget(id: string): void {
    this.streaks.delete(id);
  }

  /** Whether a load that was to replace this entry has failed. */
  hasFailed(entry: CachedEntry): boolean {
    return (this.streakOf(entry.address)?.lastAt ?? -Infinity) >= entry.stored.storedAt;
  }

  knows(address: Address): boolean {
    return this.streakOf(address) !== undefined;
  }

  isBackingOff(address: Address, now: number): boolean {
    return now < (this.streakOf(address)?.retryAt ?? -Infinity);
  }

  /** Throws the key's last error, if its `errorTtl` is running and no invalidation has come since its load began. */
  rethrow(request: CacheRequest, address: Address, now: number): void {
    const { kept, tags = [] } = this.streakOf(address) ?? {};
    if (!kept || request.policy.errorTtl === 0 || now >= kept.until || isOtherCode(kept.code, request.source.code))
      return;
    if (!this.log.isInvalidated(kept.seq, address.key, tags)) throw kept.error;
  }

  private streakOf(address: Address): Streak | undefined {
    const streak = this.streaks.get(address.id);
    return streak && this.log.isInvalidated(streak.seq, address.key, streak.tags)
      ? void this.forget(address.id)
      : streak;
  }
}
