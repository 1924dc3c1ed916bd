// What the demo and the walkthrough do to a site, and how they measure it.
import { ARTICLE_COUNT } from '../../dist/demo/comparison/articles.service.js';
import { LONG_TTL_MS, PEAK } from '../site/traffic.mjs';
import { formatCount, withProgress } from './report.mjs';

export const CACHE_ASIDE = { label: 'cache-aside', strategy: 'cache-aside' };
export const CACHED = { label: '@Cached', strategy: 'decorator' };
export const FLUSH_LEFT_OUT = '  Left out: the demo flushes only a Redis that it started itself.';

export const burst = (count) => ({
  title: `${formatCount(count)} requests at once on an expired home page`,
  ttl: LONG_TTL_MS,
  warmUp: Math.max(50, count / 5),
  prepare: (site) => site.expire(),
  send: (traffic) => traffic.burst(count),
});

export const oneByOne = (count) => ({
  title: `${count} requests, one after another, on an expired home page`,
  ttl: LONG_TTL_MS,
  prepare: (site) => site.expire(),
  async send(traffic) {
    for (let sent = 0; sent < count; sent++) await traffic.burst(1);
  },
});

export const steady = (perSecond, seconds, ttl) => ({
  title: `${perSecond} requests a second for ${seconds} s, with a ttl of ${ttl / 1000} s`,
  ttl,
  send: (traffic) => traffic.steady(perSecond, AbortSignal.timeout(seconds * 1000)),
});

export const flush = (seconds) => ({
  title: `Redis is flushed at peak: ${PEAK.perSecond} requests a second for ${seconds} s, over ${formatCount(ARTICLE_COUNT)} articles`,
  ttl: LONG_TTL_MS,
  needsOwnRedis: true,
  prepare: (site) => site.fill(),
  send: (traffic) => traffic.flushAtPeak(seconds),
});

/** Runs a scenario under each side in turn. Resolves to what `Traffic` records of each, and to the library's `misses`. */
export async function measure(site, traffic, { ttl, warmUp, prepare, send }, sides) {
  // All sides first, so that going first costs nothing.
  if (warmUp) for (const { strategy } of sides) await traffic.warmUp(strategy, warmUp);
  const results = [];
  for (const { label, strategy } of sides) {
    await traffic.begin({ strategy, ttl });
    await prepare?.(site);
    const before = { queries: site.queries, misses: await site.counter('misses') };
    const recorded = await withProgress(
      label,
      () => `database queries: ${site.queries - before.queries}`,
      () => traffic.record(() => traffic.withCheapRoute(() => send(traffic))),
    );
    results.push({ label, ...recorded, misses: (await site.counter('misses')) - before.misses });
  }
  return results;
}
