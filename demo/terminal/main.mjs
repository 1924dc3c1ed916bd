// The demo: the same traffic against plain cache-aside and against @Cached. With --short, less of it.
import { parseArgs } from 'node:util';
import { ARTICLE_COUNT } from '../../dist/demo/comparison/articles.service.js';
import { CONNECTION_TIMEOUT_MS, POOL_SIZE } from '../../dist/sample-app/database/database.module.js';
import { formatCount, formatTable, withProgress } from './report.mjs';
import { Site } from '../site/site.mjs';
import { CONNECTIONS_PER_REPLICA, LONG_TTL_MS, PEAK, Traffic } from '../site/traffic.mjs';

const { short } = parseArgs({ options: { short: { type: 'boolean' } } }).values;

const SIDES = [
  { label: 'cache-aside', strategy: 'cache-aside' },
  { label: '@Cached', strategy: 'decorator' },
];

const site = new Site();
const traffic = new Traffic(site);

const burst = (count) => ({
  title: `${formatCount(count)} requests at once on an expired home page`,
  ttl: LONG_TTL_MS,
  warmUp: Math.max(50, count / 5),
  prepare: () => site.expire(),
  send: () => traffic.burst(count),
});

const steady = (perSecond, seconds, ttl) => ({
  title: `${perSecond} requests a second for ${seconds} s, with a ttl of ${ttl / 1000} s`,
  ttl,
  send: () => traffic.steady(perSecond, AbortSignal.timeout(seconds * 1000)),
});

const flush = (seconds) => ({
  title: `Redis is flushed at peak: ${PEAK.perSecond} requests a second for ${seconds} s, over ${formatCount(ARTICLE_COUNT)} articles`,
  ttl: LONG_TTL_MS,
  needsOwnRedis: true,
  prepare: () => site.fill(),
  send: () => traffic.flushAtPeak(seconds),
});

const SCENARIOS = short
  ? [burst(12), steady(20, 2, 1000), flush(1)]
  : [burst(47), burst(10_000), steady(100, 18, 3000), flush(PEAK.seconds)];

try {
  await site.start({ strategy: 'decorator', ttl: LONG_TTL_MS });
  console.log(`
The home page is one expensive SQL aggregate, and the cheap route is one uncached row. Both sides
share them and each replica's pool: ${POOL_SIZE} connections, with ${CONNECTION_TIMEOUT_MS / 1000} s to get one. Requests go over up to
${CONNECTIONS_PER_REPLICA} connections a replica, and the time that one waits for its turn counts as latency.`);
  if (!process.env.DATABASE_URL)
    console.log('On PGlite the aggregate is small, and sleeps for 150 ms. That holds up every other query.');

  for (const [index, scenario] of SCENARIOS.entries()) {
    console.log(`\n${index + 1}/${SCENARIOS.length}  ${scenario.title}`);
    if (scenario.needsOwnRedis && !site.privateRedis) {
      console.log('  Left out: the demo flushes only a Redis that it started itself.');
      continue;
    }
    // Both sides, so that going first costs nothing.
    if (scenario.warmUp) for (const { strategy } of SIDES) await traffic.warmUp(strategy, scenario.warmUp);
    const results = [];
    for (const side of SIDES) results.push(await measure(scenario, side));
    console.log(formatTable(results));
  }
  console.log('\nThe code is in sample-app/news/news.service.ts. "npm run lab" shows the same on live charts.');
} catch (error) {
  console.error(`The demo failed: ${error.message || error.code}`);
  process.exitCode = 1;
} finally {
  await site.stop();
}

async function measure({ ttl, prepare, send }, { label, strategy }) {
  await traffic.begin({ strategy, ttl });
  await prepare?.();
  const queriesBefore = site.queries;
  const results = await withProgress(
    label,
    () => `database queries: ${site.queries - queriesBefore}`,
    () => traffic.record(() => traffic.withCheapRoute(send)),
  );
  return { label, ...results };
}
