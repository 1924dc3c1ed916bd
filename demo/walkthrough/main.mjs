// Measures each step of docs/walkthrough.md. With --short, on two replicas and with less traffic.
import { parseArgs } from 'node:util';
import { Site } from '../site/site.mjs';
import { LONG_TTL_MS, PEAK, Traffic } from '../site/traffic.mjs';
import { formatCount, formatTable, ROWS } from '../terminal/report.mjs';
import {
  burst,
  CACHE_ASIDE,
  CACHED,
  flush,
  FLUSH_LEFT_OUT,
  measure,
  oneByOne,
  steady,
} from '../terminal/scenarios.mjs';
import { showFollowing, showVerification } from './right-answers.mjs';

const { short } = parseArgs({ options: { short: { type: 'boolean' } } }).values;
const size = short
  ? { replicas: 2, readers: 6, steady: steady(50, 2, 1000), flushSeconds: 0.5, articles: 10 }
  : { replicas: 4, readers: 40, steady: steady(100, 12, 3000), flushSeconds: PEAK.seconds, articles: 100 };

const NO_CACHE = { label: 'no cache', strategy: 'no-cache' };
const NO_EARLY_REFRESH = { label: 'beta: 0', strategy: 'lock' };
const WAITED = ['callers who waited', ({ misses }) => formatCount(misses)];

const site = new Site(size.replicas);
const traffic = new Traffic(site);

/** By their headings on that page. */
const STEPS = {
  'No cache': () => show(oneByOne(size.readers), [NO_CACHE]),
  'Cache-aside': async () => {
    await show(oneByOne(size.readers), [CACHE_ASIDE]);
    await show(burst(size.readers), [CACHE_ASIDE]);
  },
  '@Cached': () => show(burst(size.readers), [CACHED]),
  'Early refresh': () => show(size.steady, [NO_EARLY_REFRESH, CACHED], WAITED),
  'A flush': () => show(flush(size.flushSeconds), [CACHE_ASIDE, CACHED], ROWS.errors, ROWS.inTime, ROWS.p99),
  'Following the database': () => showFollowing(site, size.articles),
  Verification: () => showVerification(site, size.readers),
};

try {
  await site.start({ strategy: 'decorator', ttl: LONG_TTL_MS });
  for (const [index, [heading, run]] of Object.entries(STEPS).entries()) {
    console.log(`\n${index + 1}. ${heading}`);
    await run();
  }
  console.log('\ndocs/walkthrough.md explains each step.');
} catch (error) {
  console.error(`The walkthrough failed: ${error.message || error.code}`);
  process.exitCode = 1;
} finally {
  await site.stop();
}

async function show(scenario, sides, ...rows) {
  console.log(`  ${scenario.title}`);
  if (scenario.needsOwnRedis && !site.privateRedis) console.log(FLUSH_LEFT_OUT);
  else console.log(formatTable(await measure(site, traffic, scenario, sides), [ROWS.queries, ...rows]));
}
