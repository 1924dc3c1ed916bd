// The demo: the same traffic against plain cache-aside and against @Cached. With --short, less of it.
import { parseArgs } from 'node:util';
import { CONNECTION_TIMEOUT_MS, POOL_SIZE } from '../../dist/sample-app/database/database.module.js';
import { Site } from '../site/site.mjs';
import { CONNECTIONS_PER_REPLICA, LONG_TTL_MS, PEAK, Traffic } from '../site/traffic.mjs';
import { formatTable } from './report.mjs';
import { burst, CACHE_ASIDE, CACHED, flush, FLUSH_LEFT_OUT, measure, steady } from './scenarios.mjs';

const { short } = parseArgs({ options: { short: { type: 'boolean' } } }).values;

const site = new Site();
const traffic = new Traffic(site);

const SCENARIOS = short
  ? [burst(12), steady(20, 2, 1000)]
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
    if (scenario.needsOwnRedis && !site.privateRedis) console.log(FLUSH_LEFT_OUT);
    else console.log(formatTable(await measure(site, traffic, scenario, [CACHE_ASIDE, CACHED])));
  }
  console.log('\nThe code is in sample-app/news/news.service.ts. "npm run lab" shows the same on live charts.');
} catch (error) {
  console.error(`The demo failed: ${error.message || error.code}`);
  process.exitCode = 1;
} finally {
  await site.stop();
}
