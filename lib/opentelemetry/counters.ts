import type { Attributes, BatchObservableCallback, Meter, ValueType } from '@opentelemetry/api';
import type { Engine } from '../engine/engine.js';
import type { CacheCounters } from '../engine/common/events.js';

type Reading = readonly [count: number, attributes?: Attributes];

type Metric = readonly [description: string, read: (counters: CacheCounters) => Reading[], unit?: string];

const BY_NAME: Record<string, Metric> = {
  hits: [
    'Fresh values served, by tier',
    ({ localHits, storeHits }) => [
      [localHits, { tier: 'local' }],
      [storeHits, { tier: 'store' }],
    ],
  ],
  stale_serves: ['Values served past their ttl', ({ staleServes }) => [[staleServes]]],
  misses: ['Reads that found nothing to serve', ({ misses }) => [[misses]]],
  shared: ["Misses answered by another caller's load: the loads saved", ({ shared }) => [[shared]]],
  loads: ['Loads that have ended, one for each key', ({ loads }) => [[loads]]],
  lock_waits: ["Waits for another process's lock", ({ lockWaits }) => [[lockWaits]]],
  refreshes: [
    'Background loads queued, by cause',
    ({ refreshes }) => Object.entries(refreshes).map(([cause, count]) => [count, { cause }]),
  ],
  overtaken: ['Loads not stored because an invalidation came first', ({ overtaken }) => [[overtaken]]],
  failures: ['Loads that failed or timed out', ({ failures }) => [[failures]]],
  bypassed: ['Calls that skipped the cache', ({ bypassed }) => [[bypassed]]],
  uncacheable: [
    'Calls whose result could not be cached, by reason',
    ({ whyUncacheable }) => Object.entries(whyUncacheable).map(([reason, count]) => [count, { reason }]),
  ],
  verified: ['Hits that were compared with the origin', ({ verified }) => [[verified]]],
  mismatches: [
    'Hits that differed from the origin, with no invalidation to explain it',
    ({ mismatches }) => [[mismatches]],
  ],
  time_saved: ['The time of the loads that hits have saved', ({ timeSaved }) => [[Math.floor(timeSaved)]], 'ms'],
  shadow_calls: [
    'Calls in shadow mode, by what they would have been',
    ({ shadow }) => [
      [shadow.hits, { result: 'hit' }],
      [shadow.misses, { result: 'miss' }],
    ],
  ],
  shadow_time_saved: [
    'The time that those hits would have saved',
    ({ shadow }) => [[Math.floor(shadow.timeSaved)]],
    'ms',
  ],
};

const GAUGES_BY_NAME: typeof BY_NAME = {
  load_limit: ['How many loads may run at once', ({ limit }) => (limit === undefined ? [] : [[limit]])],
  queued_loads: ['Loads that are waiting for a slot', ({ queued }) => [[queued]]],
};

/** Reports an engine's own counters at each collection, so a hit pays nothing for it. */
export function observeCounters(meter: Meter, engine: Engine, common: Attributes, valueType: ValueType): void {
  const counters = Object.entries({ ...BY_NAME, ...GAUGES_BY_NAME }).map(([metric, [description, read, unit]]) => {
    const create = metric in BY_NAME ? 'createObservableCounter' : 'createObservableGauge';
    return { instrument: meter[create](`stampede.${metric}`, { description, unit, valueType }), read };
  });
  const outages = meter.createObservableCounter('stampede.outages', { description: 'Outages begun', valueType });
  const degraded = meter.createObservableGauge('stampede.degraded', {
    description: '1 in an outage, else 0',
    valueType,
  });

  const collect: BatchObservableCallback = (result) => {
    const stats = engine.stats();
    result.observe(outages, stats.outages, common);
    // The SDK collects once more at its own shutdown, which follows the app's. It is now going through its callbacks,
    // and would skip one if this one left at once.
    if (engine.closed) void Promise.resolve().then(() => meter.removeBatchObservableCallback(collect, instruments));
    else result.observe(degraded, engine.health().status === 'up' ? 0 : 1, common);
    for (const [name, counted] of Object.entries(stats.names)) {
      for (const { instrument, read } of counters) {
        for (const [count, attributes] of read(counted))
          result.observe(instrument, count, { ...common, name, ...attributes });
      }
    }
  };
  const instruments = [...counters.map(({ instrument }) => instrument), outages, degraded];
  meter.addBatchObservableCallback(collect, instruments);
}
