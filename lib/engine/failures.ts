import { LRUCache } from 'lru-cache';
import { backOff } from '../policy/timing.js';
import type { Target } from './call.js';
import type { History } from './history.js';
import type { Copy } from './copy.js';
import type { EngineSettings } from './settings.js';

const MAX_FAILING_KEYS = 10_000;

interface Streak {
  readonly count: number;
  readonly lastAt: number;
  readonly retryAt: number;
  kept?: { readonly error: unknown; readonly until: number; readonly order: number; readonly tags: readonly string[] };
}

/** Which keys' loads are failing, here or elsewhere in the fleet, and when to try each again. */
export class Failures {
  private readonly streaks = new LRUCache<string, Streak>({ max: MAX_FAILING_KEYS });

  constructor(
    private readonly settings: EngineSettings,
    private readonly history: History,
  ) {}

  count(id: string): void {
    const now = this.settings.clock.now();
    const last = this.streaks.get(id);
    // Loads that fail side by side, or one that is heard of twice, lengthen the back-off once.
    const count = last ? last.count + Number(now >= last.retryAt) : 1;
    this.streaks.set(id, { count, lastAt: now, retryAt: now + backOff(count, this.settings.random), kept: last?.kept });
  }

  /** Counts a failure of this process, of a load that began at `order`, and keeps its error for `errorTtl`. */
  record({ address, policy }: Target, error: unknown, order: number, tags: readonly string[]): void {
    this.count(address.id);
    const streak = this.streaks.get(address.id);
    if (streak && policy.errorTtl > 0) streak.kept = { error, until: streak.lastAt + policy.errorTtl, order, tags };
  }

  forget(id: string): void {
    this.streaks.delete(id);
  }

  /** Whether a load that was to replace this copy has failed. */
  hasFailed(id: string, copy: Copy): boolean {
    return (this.streaks.get(id)?.lastAt ?? -Infinity) >= copy.entry.storedAt;
  }

  isBackingOff(id: string, now: number): boolean {
    return now < (this.streaks.get(id)?.retryAt ?? -Infinity);
  }

  /** Throws the key's last error, if its `errorTtl` is running and no invalidation has come since its load began. */
  rethrowKept({ address, policy }: Target): void {
    const kept = policy.errorTtl > 0 ? this.streaks.get(address.id)?.kept : undefined;
    if (!kept || this.settings.clock.now() >= kept.until) return;
    if (!this.history.isInvalidated(kept.order, address.key, kept.tags)) throw kept.error;
  }
}
