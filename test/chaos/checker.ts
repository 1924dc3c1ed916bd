import { checkQueue, checkStarving } from './checks/admission.js';
import { checkAlarm } from './checks/alarms.js';
import { checkBounds, LONGEST_CALL_MS } from './checks/bounds.js';
import { byCode, checkShape } from './checks/builds.js';
import { checkInvalidationWins } from './checks/invalidation-wins.js';
import { checkAdd, checkOneLoad } from './checks/one-load.js';
import { checkCall, checkOutage } from './checks/outages.js';
import { checkStaleIfError } from './checks/stale-if-error.js';
import { checkContext, checkLeak, checkValue } from './checks/values.js';
import type { Verdict } from './checks/verdict.js';
import { checkNoWait, checkWaking } from './checks/waiting.js';
import type { Entry } from './entries.js';
import { History } from './history.js';

/** Far past every ttl and stale window, so the history holds each invalidation since any value that may be served. */
const OLDEST_VALUE_MS = 20_000;
const READ_CHECKS = [
  checkValue,
  checkShape,
  checkInvalidationWins,
  checkNoWait,
  checkWaking,
  checkStaleIfError,
  checkCall,
  checkStarving,
];
/** Nested loads are not recorded: a part can rightly keep its page from being stored, or be renewed early for it. */
const NESTED_READ_CHECKS = [checkValue, checkInvalidationWins, checkCall, checkStarving];
const OF_ALL_APPS: Entry['type'][] = ['fault', 'stall', 'death'];

/** Judges each entry once nothing can change its verdict, and forgets the rest: a long run needs no more memory. */
export class Checker {
  readonly history = new History();
  readonly nestedHistory = new History();
  readonly verifiedHistory = new History();
  private unjudged: Entry[] = [];

  constructor(private readonly onJudged: (entry: Entry, verdicts: NonNullable<Verdict>[], history: History) => void) {}

  add(entry: Entry): void {
    this.historyOf(entry).add(entry);
    if (OF_ALL_APPS.includes(entry.type))
      for (const other of [this.nestedHistory, this.verifiedHistory]) other.add(entry);
    this.unjudged.push(entry);
  }

  /** Judges what ended long enough before `now`. */
  advance(now: number): void {
    const settled = now - LONGEST_CALL_MS;
    const due = this.unjudged.filter(({ end }) => end <= settled);
    this.unjudged = this.unjudged.filter(({ end }) => end > settled);
    this.judge(due, now);
    for (const history of [this.history, this.nestedHistory, this.verifiedHistory])
      history.forget(settled - LONGEST_CALL_MS - OLDEST_VALUE_MS);
  }

  /** Judges all that is left, once nothing more will be added. */
  finish(now: number): void {
    this.judge(this.unjudged.splice(0), now);
  }

  private judge(entries: Entry[], now: number): void {
    for (const entry of entries)
      this.onJudged(
        entry,
        this.verdictsOn(entry, now).filter((verdict) => !!verdict),
        this.historyOf(entry),
      );
  }

  private historyOf(entry: Entry): History {
    if ('isVerified' in entry && entry.isVerified) return this.verifiedHistory;
    return 'isNested' in entry && entry.isNested ? this.nestedHistory : this.history;
  }

  private verdictsOn(entry: Entry, now: number): Verdict[] {
    const history = this.historyOf(entry);
    switch (entry.type) {
      case 'read':
        return (entry.isNested ? NESTED_READ_CHECKS : READ_CHECKS).map((check) => check(entry, history));
      case 'invalidation':
        return entry.isVerified ? [] : [checkCall(entry, history), checkAdd(entry, history)];
      case 'mismatch':
        return [checkAlarm(entry, history)];
      case 'load':
        return [byCode(checkOneLoad(entry, history), entry), checkContext(entry)];
      case 'outage':
        return [checkOutage(entry, history, now)];
      case 'leak':
        return [checkLeak(entry)];
      case 'sample':
        return [checkBounds(entry), checkQueue(entry, history)];
      case 'death':
      case 'leftover':
        return [checkBounds(entry)];
      default:
        return [];
    }
  }
}
