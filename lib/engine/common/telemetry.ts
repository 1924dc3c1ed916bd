import { type Observable, Subject } from 'rxjs';
import type { CachedEntry } from './cached-entry.js';
import type { CacheRequest } from './request.js';
import type { CacheCounters, CacheEvent, CacheStats, InvalidateEvent, KeyEvent, UncacheableReason } from './events.js';
import { GuardedObservable } from '../../support/guarded-observable.js';
import type { EngineSettings } from './settings.js';

/** Names past this many are counted together, under `OTHER_NAMES`. */
const MAX_NAMES = 1000;
const OTHER_NAMES = '(other)';
const MAX_WARNINGS = 1000;

type Without<Event, Field extends PropertyKey> = Event extends unknown ? Omit<Event, Field> : never;
export type Trace = <T>(kind: 'load' | 'wait', name: string, run: () => Promise<T>) => Promise<T>;

/** What an engine shows of itself: counters, events, spans and log lines. */
export class Telemetry {
  readonly events$: Observable<CacheEvent>;
  /** Set it to wrap loads and waits in spans. */
  trace: Trace | undefined;
  private readonly events = new Subject<CacheEvent>();
  private readonly counters = new Map<string, CacheCounters>();
  /** The name that was counted last. A run of hits of one name then needs no search. */
  private lastName: string | undefined;
  private lastCounters: CacheCounters | undefined;
  private readonly warnings = new Set<string>();
  private outages = 0;

  constructor(private readonly logger: EngineSettings['logger']) {
    this.events$ = new GuardedObservable(this.events, () => this.warnOnce('A subscriber to events$ threw an error.'));
  }

  hit(request: CacheRequest, entry: CachedEntry, tier: 'local' | 'store'): void {
    const counters = this.countersOf(request.policy.name);
    counters.timeSaved += timeSavedBy(request, entry);
    if (tier === 'local') counters.localHits++;
    else counters.storeHits++;
    if (this.events.observed) this.events.next({ type: 'hit', tier, ...subjectOf(request) });
  }

  record(request: CacheRequest, event: Exclude<Without<KeyEvent, 'name' | 'key' | 'scope'>, { type: 'hit' }>): void {
    const counters = this.countersOf(request.policy.name);
    if (event.type === 'refresh') counters.refreshes[event.cause]++;
    else counters[COUNTER_OF[event.type]]++;
    if (event.type === 'load') counters.loadTime += event.duration;
    if (event.type === 'load' && event.outcome === 'overtaken') counters.overtaken++;
    if (this.events.observed) this.events.next({ ...event, ...subjectOf(request) });
  }

  /** For a stale serve that no load was waited for. */
  saved(request: CacheRequest, entry: CachedEntry): void {
    this.countersOf(request.policy.name).timeSaved += timeSavedBy(request, entry);
  }

  /** Counts a call in shadow mode, with the entry that it would have been served. */
  shadow(request: CacheRequest, entry: CachedEntry | undefined): void {
    const { shadow } = this.countersOf(request.policy.name);
    shadow[entry ? 'hits' : 'misses']++;
    if (entry) shadow.timeSaved += timeSavedBy(request, entry);
  }

  verified({ policy }: CacheRequest): void {
    this.countersOf(policy.name).verified++;
  }

  /** Only a name's first is logged. */
  mismatch(request: CacheRequest, found: { age: number; path: string }, warning: string): void {
    if (this.countersOf(request.policy.name).mismatches === 0) this.logger.warn(warning);
    this.record(request, { type: 'mismatch', ...found });
  }

  uncacheable(name: string, reason: UncacheableReason, calls = 1): void {
    const counters = this.countersOf(name);
    counters.uncacheable += calls;
    counters.whyUncacheable[reason] += calls;
  }

  bypass(name: string, calls: number): void {
    this.countersOf(name).bypassed += calls;
  }

  invalidate(describe: () => InvalidateEvent): void {
    if (this.events.observed) this.events.next(describe());
  }

  span<T>(kind: 'load' | 'wait', { policy }: CacheRequest, run: () => Promise<T>): Promise<T> {
    return this.trace ? this.trace(kind, policy.name, run) : run();
  }

  outage(reason: string): void {
    this.outages++;
    this.logger.warn(`The cache is degraded: ${reason}.`);
    this.events.next({ type: 'outage', reason });
  }

  recovery(): void {
    this.logger.log('The cache has recovered, and is shared again.');
    this.events.next({ type: 'recovery' });
  }

  warnOnce(message: string): void {
    if (this.isNew(message)) this.logger.warn(message);
  }

  logOnce(message: string): void {
    if (this.isNew(message)) this.logger.log(message);
  }

  stats(admissionOf?: (name: string) => Pick<CacheCounters, 'limit' | 'queued'> | undefined): CacheStats {
    const names = Array.from(
      this.counters,
      ([name, all]) => [name, { ...copyOf(all), ...admissionOf?.(name) }] as const,
    );
    return { names: Object.fromEntries(names), outages: this.outages };
  }

  close(): void {
    this.events.complete();
  }

  /** Messages that differ only in an array's index count as one. */
  private isNew(message: string): boolean {
    const gist = message.replace(/\[\d+\]/g, '[]');
    if (this.warnings.has(gist) || this.warnings.size >= MAX_WARNINGS) return false;
    this.warnings.add(gist);
    return true;
  }

  private countersOf(name: string): CacheCounters {
    if (name !== this.lastName) {
      this.lastName = name;
      this.lastCounters = this.counters.get(name) ?? this.addName(this.counters.size < MAX_NAMES ? name : OTHER_NAMES);
    }
    return this.lastCounters!;
  }

  private addName(name: string): CacheCounters {
    const counters = this.counters.get(name) ?? {
      localHits: 0,
      storeHits: 0,
      staleServes: 0,
      misses: 0,
      shared: 0,
      loads: 0,
      lockWaits: 0,
      refreshes: { xfetch: 0, refreshAhead: 0, stale: 0, retry: 0 },
      overtaken: 0,
      failures: 0,
      bypassed: 0,
      uncacheable: 0,
      whyUncacheable: { arguments: 0, value: 0, size: 0, private: 0, dependency: 0, ttl: 0, request: 0, response: 0 },
      verified: 0,
      mismatches: 0,
      loadTime: 0,
      timeSaved: 0,
      shadow: { hits: 0, misses: 0, timeSaved: 0 },
      limit: undefined,
      queued: 0,
    };
    this.counters.set(name, counters);
    return counters;
  }
}

function timeSavedBy({ source }: CacheRequest, { delta }: CachedEntry): number {
  return delta * (source.share ?? 1);
}

function copyOf(counters: CacheCounters): CacheCounters {
  const { refreshes, whyUncacheable, shadow } = counters;
  return { ...counters, refreshes: { ...refreshes }, whyUncacheable: { ...whyUncacheable }, shadow: { ...shadow } };
}

function subjectOf({
  key,
  policy: { name },
  address: { scope },
}: CacheRequest): Pick<KeyEvent, 'name' | 'key' | 'scope'> {
  return scope === undefined ? { name, key } : { name, key, scope };
}

const COUNTER_OF = {
  stale: 'staleServes',
  miss: 'misses',
  shared: 'shared',
  load: 'loads',
  wait: 'lockWaits',
  failure: 'failures',
  mismatch: 'mismatches',
} as const;
