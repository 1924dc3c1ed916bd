import { checkInvalidationWins, OLDEST_VALUE_MS } from './checks/invalidation-wins.js';
import { checkOneLoad } from './checks/one-load.js';
import { checkCall, checkRecovery } from './checks/outages.js';
import type { Verdict } from './checks/verdict.js';
import { History, type Entry } from './history.js';

/** A call that takes longer is a hang. So by this long after an entry ends, all that bears on it has been reported. */
export const LONGEST_CALL_MS = 20_000;

/** Judges each entry once nothing can change its verdict, and forgets the rest: a long run needs no more memory. */
export class Checker {
  readonly history = new History();
  private unjudged: Entry[] = [];

  constructor(private readonly onVerdict: (verdict: NonNullable<Verdict>) => void) {}

  add(entry: Entry): void {
    this.history.add(entry);
    this.unjudged.push(entry);
  }

  /** Judges what ended long enough before `now`. */
  advance(now: number): void {
    const settled = now - LONGEST_CALL_MS;
    const due = this.unjudged.filter(({ end }) => end <= settled);
    this.unjudged = this.unjudged.filter(({ end }) => end > settled);
    this.judge(due, now);
    this.history.forget(settled - LONGEST_CALL_MS - OLDEST_VALUE_MS);
  }

  /** Judges all that is left, once nothing more will be added. */
  finish(now: number): void {
    this.judge(this.unjudged.splice(0), now);
  }

  private judge(entries: Entry[], now: number): void {
    for (const verdict of entries.flatMap((entry) => this.verdictsOn(entry, now))) if (verdict) this.onVerdict(verdict);
  }

  private verdictsOn(entry: Entry, now: number): Verdict[] {
    const { history } = this;
    if (entry.type === 'read') return [checkInvalidationWins(entry, history), checkCall(entry, history)];
    if (entry.type === 'invalidation') return [checkCall(entry, history)];
    if (entry.type === 'load') return [checkOneLoad(entry, history)];
    return entry.type === 'outage' ? [checkRecovery(entry, history, now)] : [];
  }
}
