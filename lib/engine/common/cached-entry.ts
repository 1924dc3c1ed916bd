import { AsyncResource } from 'node:async_hooks';
import { type Address, tagNamesOf } from '../../policy/address.js';
import type { CacheEntry } from './cache-entry.js';
import type { Policy } from '../../policy/policy.js';
import { lengthOf, type Random, xfetch } from '../../policy/timing.js';
import type { Snapshot } from '../../values/encoding/snapshot.js';
import type { Timestamp } from './invalidation-log.js';
import { type Entry, loadedAtOf, NOT_FOUND, type TagVersion } from '../../protocol/entry.js';
import { codeMarkIn } from '../../protocol/marks.js';

const NO_TAGS: readonly string[] = [];
const NOT_FROZEN = Symbol('not frozen');
/** A promise that is kept would otherwise keep the async context of the request that made it. */
const resolvedOutsideRequests = AsyncResource.bind((value: unknown) => Promise.resolve(value));

/** The version of a key's tag, and until when the store keeps it. */
export interface KeyVersion {
  readonly version: string;
  readonly keptUntil: number;
}

/** An entry in this process's hands: decoded, and valid when the store was `asked`. Only the local tier changes it. */
export class CachedEntry {
  readonly tags: readonly string[];
  /** The mark of the code that built it. */
  readonly code: string | undefined;
  /** One that was taken before the store gave or took this entry, so that a load can depend on it. */
  keyVersion: KeyVersion | undefined = undefined;
  /** What a hit needs of `asked` and `stored` is repeated here: each object that it visits costs it time. */
  readonly confirmedAt: number;
  private readonly ttl: number;
  readonly delta: number;
  readonly freshUntil: number;
  /** Until then it is served at once, while a refresh runs. */
  readonly staleUntil: number;
  /** Until then it is served if a load fails. */
  readonly fallbackUntil: number;
  readonly seq: number;
  /** No invalidation up to this `seq` concerns it. */
  checkedSeq: number;
  /** Its snapshot is then that of an error, or `null` for an id that a batch left out. */
  readonly isNotFound: boolean;
  isBeingConfirmed = false;
  private frozenValue: unknown = NOT_FROZEN;
  private frozenPromise: Promise<unknown> | undefined;

  constructor(
    readonly address: Address,
    readonly stored: Entry,
    readonly snapshot: Snapshot,
    asked: Timestamp,
    /** False for what this process has loaded or set in an outage. */
    readonly isInStore = true,
    /** False for one that the store can't confirm: it is good as a fallback alone. */
    readonly isConfirmed = true,
  ) {
    const expiry = stored.storedAt + stored.ttl;
    this.tags = stored.tagVersions.length === 0 ? NO_TAGS : stored.tagVersions.map(([tag]) => tag);
    this.code = codeMarkIn(stored.id);
    this.isNotFound = stored.text[0] === NOT_FOUND;
    this.confirmedAt = asked.time;
    this.ttl = stored.ttl;
    this.delta = stored.delta;
    this.freshUntil = isConfirmed ? expiry : -Infinity;
    this.staleUntil = this.freshUntil + stored.staleWhileRevalidate;
    this.fallbackUntil = Math.max(this.staleUntil, stored.staleIfError > 0 ? expiry + stored.staleIfError : -Infinity);
    this.seq = this.checkedSeq = asked.seq;
  }

  get tagVersions(): readonly TagVersion[] {
    return this.stored.tagVersions;
  }

  describe(value: unknown, source: CacheEntry['source'], now: number): CacheEntry {
    const age = Math.max(Math.round(now - loadedAtOf(this.stored)), 0);
    const freshFor = Math.max(Math.floor(this.freshUntil - now), 0);
    return {
      value,
      source,
      stale: !this.isFresh(now),
      stored: this.isInStore,
      age,
      freshFor,
      tags: tagNamesOf(this.tags),
    };
  }

  hasTags(wanted: readonly string[]): boolean {
    const held = new Set(this.tags);
    return wanted.every((tag) => held.has(tag));
  }

  isFresh(now: number): boolean {
    return now < this.freshUntil;
  }

  /** The value for one caller, which no other caller can change. */
  take(immutable: boolean): unknown {
    if (!immutable) return this.snapshot.take();
    if (this.frozenValue !== NOT_FROZEN) return this.frozenValue;
    const value = this.snapshot.frozen();
    if (this.snapshot.isShared(value)) this.frozenValue = value;
    return value;
  }

  /** Callers who share one frozen value can share its promise too, which saves a sixth of such a hit. */
  promiseOf(value: unknown): Promise<unknown> {
    if (value !== this.frozenValue) return Promise.resolve(value);
    return (this.frozenPromise ??= resolvedOutsideRequests(value));
  }

  /** Why a read of this fresh entry should refresh it early, if it should. */
  dueEarly(policy: Policy, now: number, random: Random): 'refreshAhead' | 'xfetch' | undefined {
    const { ttl } = this;
    const remaining = this.freshUntil - now;
    if (remaining <= lengthOf(policy.refreshAhead, ttl)) return 'refreshAhead';
    // Never in the first half of its life, or heavy traffic on a slow load would refresh it without pause.
    return remaining <= ttl / 2 && xfetch(remaining, this.delta, policy.beta, random) ? 'xfetch' : undefined;
  }
}
