import { LRUCache } from 'lru-cache';
import type { LockOutcome } from '../../protocol/message.js';
import type { Clock } from '../../support/clock.js';

const MAX_KEYS = 10_000;
/** A burst of writes is over sooner, and is not to set every process loading. */
const MIN_DURATION = 500;
/** In a longer gap another process may have stored the key, unseen. */
const MAX_GAP = 1000;

/** Knows the keys that are invalidated faster than they load. To wait for another process's load of one is in vain. */
export class Churn {
  /** When the first and the last of a key's overtaken loads in a row ended. */
  private readonly streaks = new LRUCache<string, { readonly since: number; readonly lastAt: number }>({
    max: MAX_KEYS,
  });

  constructor(private readonly clock: Clock) {}

  /** Takes in how a load ended, here or under a lock, and for how long this process ran it or waited for it. */
  note(id: string, ending: LockOutcome | 'unknown', duration = 0): void {
    if (ending === 'stored') this.streaks.delete(id);
    if (ending !== 'overtaken') return;
    const lastAt = this.clock.now();
    const streak = this.streaks.get(id);
    const goesOn = streak !== undefined && lastAt - duration - streak.lastAt <= MAX_GAP;
    this.streaks.set(id, { since: goesOn ? streak.since : lastAt, lastAt });
  }

  /** Whether its loads have been overtaken one after another for a while, the last just now. */
  has(id: string): boolean {
    const streak = this.streaks.size > 0 ? this.streaks.get(id) : undefined;
    if (!streak) return false;
    return this.clock.now() - streak.lastAt <= MAX_GAP && streak.lastAt - streak.since >= MIN_DURATION;
  }
}
