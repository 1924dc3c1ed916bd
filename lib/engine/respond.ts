import { tagNamesOf } from '../policy/address.js';
import type { Timers } from '../support/timers.js';
import { type CacheEntry, unstoredEntry } from './cache-entry.js';
import type { BackOff } from './load/back-off.js';
import type { RefreshQueue } from './load/refresh-queue.js';
import type { LoadResult } from './load/result.js';
import type { CachedEntry } from './local/cached-entry.js';
import type { LookupResult } from './local/lookup.js';
import { ABSENT, type CacheRequest } from './request.js';
import type { EngineSettings } from './settings.js';
import { tagsFor } from './tags.js';
import type { Telemetry } from './telemetry.js';

type Tier = LookupResult['tier'];

/** Decides what a caller is given, from an entry or from a load, and counts it. */
export class Responder {
  constructor(
    private readonly refreshes: RefreshQueue,
    private readonly backOff: BackOff,
    private readonly telemetry: Telemetry,
    private readonly timers: Timers,
    private readonly settings: Pick<EngineSettings, 'classes' | 'notFound' | 'random'>,
  ) {}

  /** Fresh; stale within `staleWhileRevalidate`; or within `staleIfError` once a load has failed. */
  mayServe(request: CacheRequest, entry: CachedEntry, now: number): boolean {
    if (now < entry.freshUntil && (request.mustOutlast ?? now) < entry.freshUntil) {
      // Where a batch found nothing, a single call has no error to throw.
      return !entry.isNotFound || request.source.isBatch || entry.snapshot.take() !== null;
    }
    if (now >= entry.fallbackUntil || entry.isNotFound) return false;
    // What is not to be renewed in the background is a miss, except while its loads are to be left alone.
    if (request.mustOutlast !== undefined || !this.refreshes.accepts(request))
      return this.backOff.isBackingOff(request, now);
    return now < entry.staleUntil || this.backOff.hasFailed(request, entry);
  }

  /** An entry that is stale, or due for an early refresh, is replaced in the background. */
  serve(request: CacheRequest, entry: CachedEntry, tier: Tier, now: number): unknown {
    if (!entry.isFresh(now)) return this.serveStale(request, entry, tier, now);
    this.telemetry.hit(request, tier);
    const cause = entry.dueEarly(request.policy, now, this.settings.random);
    if (cause !== undefined) this.refreshes.add(request, entry, cause, now);
    return this.give(request, entry, tier, now);
  }

  /** For a read that never loads. One for an entry is only a look: it takes a stale one too, and is not counted. */
  peek(request: CacheRequest, { entry, tier, reason = 'expired' }: LookupResult): unknown {
    const now = this.timers.now();
    const until = request.wantsEntry && entry?.isConfirmed ? entry.fallbackUntil : entry?.freshUntil;
    const isThere = entry !== undefined && !entry.isNotFound && now < until!;
    if (request.wantsEntry) return isThere ? this.give(request, entry, tier, now) : undefined;
    if (!isThere)
      return this.telemetry.record(request, { type: 'miss', reason: entry?.isNotFound ? 'absent' : reason });
    this.telemetry.hit(request, tier);
    return this.give(request, entry, tier, now);
  }

  /** Gives what `load` gives, unless `staleIfError` or `errorTtl` has something in its place. */
  miss(request: CacheRequest, found: LookupResult, load: () => Promise<LoadResult>): Promise<unknown> {
    const { entry, reason = 'expired' } = found;
    const now = this.timers.now();
    this.telemetry.record(request, { type: 'miss', reason });
    // Whatever comes of the miss, and an outer load may catch its error, that load depends on these.
    request.dependent?.inherit({ tagVersions: tagsFor(request).map((tag) => [tag, undefined]), freshUntil: Infinity });
    if (entry && !entry.isNotFound && now < entry.fallbackUntil)
      return this.deliverOr(entry, found.tier, request, load);
    this.backOff.rethrow(request, now);
    return load().then((result) => this.deliver(request, result));
  }

  deliver(request: CacheRequest, result: LoadResult): unknown {
    const now = this.timers.now();
    const source = request.isShared ? 'shared' : 'load';
    if (result.kind === 'entry') {
      const { entry } = result;
      return entry.isFresh(now)
        ? this.give(request, entry, source, now)
        : this.serveStale(request, entry, 'store', now);
    }
    if (result.kind === 'value' && result.kept) return this.give(request, result.kept, source, now);
    if (result.inheritance) request.dependent?.inherit(result.inheritance);
    if (result.kind === 'absent') return ABSENT;
    if (result.kind === 'error' || (result.kind === 'uncacheable' && result.error)) throw result.error;
    const value = result.kind === 'value' ? request.take(result.snapshot) : result.value;
    if (!request.wantsEntry) return value;
    return unstoredEntry(value, source, tagNamesOf(Array.from(result.inheritance?.tagVersions ?? [], ([tag]) => tag)));
  }

  /** Serves the fallback if the load fails or takes longer than `softTimeout`, and its window is still open then. */
  private async deliverOr(
    fallback: CachedEntry,
    tier: Tier,
    request: CacheRequest,
    load: () => Promise<LoadResult>,
  ): Promise<unknown> {
    const softTimeout =
      request.policy.softTimeout !== undefined && this.refreshes.accepts(request)
        ? request.policy.softTimeout
        : undefined;
    const loading = softTimeout === undefined ? load() : this.refreshes.isolate(request, load);
    const result = await (softTimeout === undefined ? loading : this.timers.within(softTimeout, loading));
    const now = this.timers.now();
    const isFailedOrLate = !result || (result.kind === 'error' && result.isFailure);
    if (isFailedOrLate && now < fallback.fallbackUntil) return this.serveStale(request, fallback, tier, now);
    return this.deliver(request, await loading);
  }

  private serveStale(request: CacheRequest, entry: CachedEntry, tier: Tier, now: number): unknown {
    const isRevalidating = now < entry.staleUntil;
    this.telemetry.record(request, { type: 'stale', reason: isRevalidating ? 'revalidate' : 'error' });
    this.refreshes.add(request, entry, isRevalidating ? 'stale' : 'retry', now);
    return this.give(request, entry, tier, now);
  }

  private give(request: CacheRequest, entry: CachedEntry, source: CacheEntry['source'], now: number): unknown {
    if (request.dependent) {
      request.dependent.inherit(entry);
      if (request.keyVersion) entry.keyVersion = request.keyVersion;
    }
    if (entry.isNotFound) {
      if (request.source.isBatch) return ABSENT;
      throw this.settings.notFound.codec.decode(entry.snapshot.take(), this.settings.classes);
    }
    const value = entry.take(request.policy.immutable);
    return request.wantsEntry ? entry.describe(value, source, now) : value;
  }
}
