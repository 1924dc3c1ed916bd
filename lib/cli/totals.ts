// The result of `stats`, as `--json` gives it and as a table. Times are in milliseconds.
import type { CacheCounters, CacheStats } from '../engine/common/events.js';
import { duration, masked, table } from './output.js';

/** A name's counters in all replicas, and what follows from them. A rate or mean of nothing is missing. */
export interface Totals extends CacheCounters {
  readonly calls: number;
  /** Of the calls that looked in the cache. */
  readonly hitRate: number | undefined;
  /** What those in shadow mode would have had. */
  readonly shadowHitRate: number | undefined;
  readonly meanLoadTime: number | undefined;
}

/** By name, the busiest first. */
export function totalsOf(reports: readonly CacheStats[]): [string, Totals][] {
  const sums = new Map<string, unknown>();
  for (const report of reports)
    for (const [name, counters] of Object.entries(report.names)) sums.set(name, sum(sums.get(name), counters));
  return Array.from(sums, ([name, counters]): [string, Totals] => [
    masked(name),
    withRates(counters as CacheCounters),
  ]).sort(([, one], [, other]) => other.calls - one.calls);
}

/** A row for each name. */
export function linesOf(names: readonly [string, Totals][]): string[] {
  const rows = names.map(([name, totals]) => {
    const { calls, hitRate, shadowHitRate, meanLoadTime, timeSaved, shadow, mismatches, verified, limit, queued } =
      totals;
    return {
      NAME: name,
      CALLS: `${calls}`,
      HITS: percent(hitRate) ?? '-',
      LOAD: meanLoadTime === undefined ? '-' : duration(meanLoadTime),
      SAVED: duration(timeSaved),
      'WOULD HIT': percent(shadowHitRate),
      'WOULD SAVE': shadowHitRate === undefined ? undefined : duration(shadow.timeSaved),
      MISMATCHES: verified + mismatches > 0 ? `${mismatches} of ${verified}` : '-',
      LIMIT: `${limit ?? '-'}${queued > 0 ? `, ${queued} queued` : ''}`,
      'NOT CACHED': whyNotCached(totals) || '-',
    };
  });
  return rows.length > 0 ? ['', ...table(rows)] : [];
}

/** Field by field, so that the counters of a later release add up too. */
function sum(one: unknown, other: unknown): unknown {
  if (typeof one === 'number' && typeof other === 'number') return one + other;
  if (typeof one !== 'object' || typeof other !== 'object' || !one || !other) return one ?? other;
  const fields = Object.keys({ ...one, ...other });
  return Object.fromEntries(fields.map((field) => [field, sum(Reflect.get(one, field), Reflect.get(other, field))]));
}

function withRates(counters: CacheCounters): Totals {
  const { localHits, storeHits, staleServes, misses, bypassed, shadow, loads, loadTime } = counters;
  const served = localHits + storeHits + staleServes;
  return {
    calls: served + misses + bypassed + shadow.hits + shadow.misses,
    hitRate: ratio(served, served + misses),
    shadowHitRate: ratio(shadow.hits, shadow.hits + shadow.misses),
    meanLoadTime: ratio(loadTime, loads),
    ...counters,
  };
}

/** A call that never reached the cache is counted as bypassed too. */
function whyNotCached({ whyUncacheable, bypassed, overtaken, failures }: Totals): string {
  const explained = whyUncacheable.arguments + whyUncacheable.request + whyUncacheable.response;
  const reasons = { ...whyUncacheable, bypassed: bypassed - explained, overtaken, failed: failures };
  return Object.entries(reasons)
    .filter(([, count]) => count > 0)
    .sort(([, one], [, other]) => other - one)
    .map(([reason, count]) => `${reason} ${count}`)
    .join(', ');
}

function ratio(part: number, whole: number): number | undefined {
  return whole > 0 ? part / whole : undefined;
}

function percent(rate: number | undefined): string | undefined {
  return rate === undefined ? undefined : `${(100 * rate).toFixed(1)}%`;
}
