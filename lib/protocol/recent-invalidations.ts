import { LRUCache } from 'lru-cache';
import type { Invalidation } from './invalidation.js';

/** A replica that is promoted is taken to lack no more than this much of what its primary did. */
const FAILOVER_WINDOW = 60_000;
/** Each invalidation counts as its name's length and `OVERHEAD`. */
const MAX_SIZE = 8_000_000;
const OVERHEAD = 100;

/** The invalidations that are done, but that a failover could still undo. */
export class RecentInvalidations {
  /** When the last one that there was no room for was done. */
  private evictedAt = -Infinity;
  private lastAt = -Infinity;
  private readonly doneAt = new LRUCache<Invalidation, number>({
    maxSize: MAX_SIZE,
    sizeCalculation: (_doneAt, name) => name.length + OVERHEAD,
    dispose: (doneAt, _name, reason) => {
      if (reason === 'evict') this.evictedAt = doneAt;
    },
  });

  add(name: Invalidation, now: number): void {
    this.doneAt.set(name, (this.lastAt = now));
  }

  isAnyAtRisk(now: number): boolean {
    return this.lastAt >= now - FAILOVER_WINDOW;
  }

  /** Those that the successor of a primary that was last seen then may lack; `undefined` if not all are remembered. */
  atRisk(lastSeenAt: number): Invalidation[] | undefined {
    const since = lastSeenAt - FAILOVER_WINDOW;
    if (this.evictedAt >= since) return undefined;
    return [...this.doneAt].filter(([, doneAt]) => doneAt >= since).map(([name]) => name);
  }
}
