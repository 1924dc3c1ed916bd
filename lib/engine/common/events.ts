import type { LoadOutcome } from '../../protocol/message.js';

/** Why a background load was started. */
export type RefreshCause = 'xfetch' | 'refreshAhead' | 'stale' | 'retry';

/** Why a read found nothing to serve, as far as its process knows. */
export type MissReason = 'absent' | 'expired' | 'invalidated' | 'unreadable' | 'outage';

/**
 * Why a call's result could not be cached: its `arguments` make no key; its `value` can't be kept faithfully, or is over
 * the `size` limit; it is `private` to its caller; a `dependency` of it can't be followed; or its `ttl` was 0.
 * A route has passed the cache by for its `request`, or since its last `response` could not be stored.
 */
export type UncacheableReason =
  'arguments' | 'value' | 'size' | 'private' | 'dependency' | 'ttl' | 'request' | 'response';

/** What happened to one key. `name` is the policy's label, and durations are in milliseconds. */
export type KeyEvent = { readonly name: string; readonly key: string; readonly scope?: string } & (
  | { readonly type: 'hit'; readonly tier: 'local' | 'store' }
  | { readonly type: 'stale'; readonly reason: 'revalidate' | 'error' }
  | { readonly type: 'miss'; readonly reason: MissReason }
  | { readonly type: 'shared' }
  | { readonly type: 'wait'; readonly duration: number }
  | { readonly type: 'refresh'; readonly cause: RefreshCause }
  | { readonly type: 'load'; readonly outcome: LoadOutcome; readonly duration: number }
  | { readonly type: 'failure'; readonly error: unknown }
  /** `path` is where the entry differed from the origin, such as `items[3].price`; it is empty for the whole value. */
  | { readonly type: 'mismatch'; readonly age: number; readonly path: string }
);

/** A write that this process has made, in the names that its caller used. */
export interface InvalidateEvent {
  /** Tells it from the other events. */
  readonly type: 'invalidate';
  /** What was asked. An `add` that stored is a `set`. */
  readonly operation: 'delete' | 'set' | 'markStale' | 'invalidateTags' | 'markTagsStale' | 'clear';
  /** Of a `delete`, `set` or `markStale`. */
  readonly keys?: readonly string[];
  /** Of `invalidateTags` or `markTagsStale`. */
  readonly tags?: readonly string[];
  /** Of a partial `clear`. */
  readonly prefix?: string;
  /** `false` for a `clear` among the keys that have no scope. */
  readonly scope?: string | false;
  /** `'queued'` in an outage. */
  readonly result: 'done' | 'queued';
}

/**
 * What `CacheService.events$` emits. Each read begins as a `hit`, a `stale` serve or a `miss`. A miss that another
 * caller's load answers is `shared` as well, and one that falls back on `staleIfError` is `stale` as well.
 * No event carries a cached value. Later releases may add types.
 */
export type CacheEvent =
  KeyEvent | InvalidateEvent | { readonly type: 'outage'; readonly reason: string } | { readonly type: 'recovery' };

/** What has happened under one `name` in this process since it started. */
export interface CacheCounters {
  /** Fresh values served from the local tier. */
  localHits: number;
  /** Fresh values served from Redis, or from the in-process store. */
  storeHits: number;
  /** Values served past their ttl. */
  staleServes: number;
  /** Reads that found nothing to serve. */
  misses: number;
  /** Misses answered by another caller's load, here or in another process: the loads saved. */
  shared: number;
  /** Loads that have ended, however they did. A batch counts once per key. */
  loads: number;
  /** Waits for another process's lock. */
  lockWaits: number;
  /** Background loads queued, by cause. */
  refreshes: Record<RefreshCause, number>;
  /** Loads whose value was not stored because an invalidation came first. */
  overtaken: number;
  /** Loads that failed or timed out. */
  failures: number;
  /** Calls that skipped the cache: by `when`, in a transaction, or with the cache or their `mode` off. */
  bypassed: number;
  /** Calls whose result could not be cached. */
  uncacheable: number;
  /** The same calls, by reason. */
  whyUncacheable: Record<UncacheableReason, number>;
  /** Hits that were compared with the origin, by `verify` or in shadow mode. */
  verified: number;
  /** Those that differed from it, with no invalidation to explain that. */
  mismatches: number;
  /** The milliseconds that the `loads` took in all. */
  loadTime: number;
  /** The milliseconds that hits and stale serves have saved: what each entry's load took, and a batch's once. */
  timeSaved: number;
  /** What the calls that were made in shadow mode would have come to with the cache on. They count nowhere else as reads. */
  shadow: { hits: number; misses: number; timeSaved: number };
  /** How many loads may run at once now; `undefined` with no limit. */
  limit: number | undefined;
  /** How many are waiting for that now. */
  queued: number;
}

/** The result of `CacheService.stats()`. */
export interface CacheStats {
  /** Counters by policy `name`. */
  names: Record<string, CacheCounters>;
  /** How many outages this process has seen begin. */
  outages: number;
}

/** The result of `CacheService.health()`. */
export interface CacheHealth {
  /** While it is `degraded`, calls carry on by default. */
  status: 'up' | 'degraded';
  /** Why it is `degraded`. */
  reason?: string;
}
