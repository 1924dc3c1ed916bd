import type { Clock } from '../support/clock.js';
import type { Finder } from './find.js';
import type { EarlyClaims } from './load/early-claims.js';
import type { Misses } from './load/miss.js';
import type { LoadTracker } from './load/load-tracker.js';
import type { LoadResult } from './load/result.js';
import type { CachedEntry } from './local/cached-entry.js';
import type { LookupResult, Lookups } from './local/lookup.js';
import type { CacheRequest } from './request.js';
import type { Responder } from './respond.js';

/** The read path: the local copy; else a lookup in the store; else a miss, which claims, loads and commits. */
export class Reader {
  constructor(
    private readonly tracker: LoadTracker,
    private readonly finder: Finder,
    private readonly lookups: Lookups,
    private readonly earlyClaims: EarlyClaims,
    private readonly misses: Misses,
    private readonly responder: Responder,
    private readonly clock: Clock,
  ) {}

  /** Not async, and so it may throw: a further promise would double the cost of a local hit. */
  getOrSet(request: CacheRequest): Promise<unknown> {
    this.tracker.enter(request);
    const now = this.clock.now();
    const copy = this.finder.inProcess(request, now);
    if (copy !== undefined && this.responder.mayServe(request, copy, now)) {
      return copy.promiseOf(this.responder.serve(request, copy, 'local', now));
    }
    return this.finder.inStore(request, this.earlyClaims).then((found) => this.serveOrLoad(request, found));
  }

  /** A fresh or stale entry is served at once, and refreshed behind if that is due. Anything else is a miss. */
  private serveOrLoad(request: CacheRequest, found: LookupResult): unknown {
    const now = this.clock.now();
    if (found.entry && this.responder.mayServe(request, found.entry, now)) {
      return this.responder.serve(request, found.entry, found.tier, now);
    }
    try {
      return this.responder.miss(request, found, () => this.load(request, found));
    } finally {
      this.earlyClaims.release(request);
    }
  }

  /** Joins the key's flight: claim, load and commit, or wait for whoever does. Their entry is taken if it may be served. */
  private load(
    request: CacheRequest,
    found: LookupResult,
    isUnwanted?: (entry: CachedEntry) => boolean,
  ): Promise<LoadResult> {
    return this.misses.load(
      request,
      found,
      (entry) => !isUnwanted?.(entry) && this.responder.mayServe(request, entry, this.clock.now()),
    );
  }

  /** Every lookup ends before any miss begins, so that the misses load together. */
  async getOrSetMany(requests: readonly CacheRequest[]): Promise<unknown[]> {
    for (const request of requests) this.tracker.enter(request);
    const lookups = requests.map((request) =>
      this.lookUp(request, (copy, now) => this.responder.mayServe(request, copy, now), this.earlyClaims),
    );
    const found = await Promise.all(lookups).catch(async (error) => {
      await Promise.allSettled(lookups);
      for (const request of requests) this.earlyClaims.release(request);
      throw error;
    });
    return Promise.all(requests.map(async (request, index) => await this.serveOrLoad(request, found[index]!)));
  }

  /** Replaces the entry that is there now, or adopts the load that is replacing it. */
  async refresh(request: CacheRequest): Promise<unknown> {
    this.tracker.enter(request);
    const found = await this.finder.inStore(request);
    const isOld = (entry: CachedEntry): boolean => entry.stored.id === found.id || !entry.isFresh(this.clock.now());
    const result = await this.load(request, found, isOld);
    // Also if it took the result of an early refresh, whose end only its waiters hear of.
    if (result.kind === 'value' || result.kind === 'entry') await this.lookups.announceReplaced(request);
    return this.responder.deliver(request, result);
  }

  /** What is there now, else `undefined`. */
  async get(request: CacheRequest): Promise<unknown> {
    request.mayLoad = false;
    this.tracker.enter(request);
    const found = await this.lookUp(request, (copy, now) => copy.isFresh(now));
    return this.responder.peek(request, found);
  }

  private async lookUp(
    request: CacheRequest,
    isEnough: (copy: CachedEntry, now: number) => boolean,
    earlyClaims?: EarlyClaims,
  ): Promise<LookupResult> {
    const now = this.clock.now();
    const entry = this.finder.inProcess(request, now);
    if (!entry || !isEnough(entry, now)) return this.finder.inStore(request, earlyClaims);
    this.lookups.arrive(request);
    return { id: entry.stored.id, entry, tier: 'local', seq: entry.seq };
  }
}
