// The lab: the demo's site under steady traffic, with a page that watches and controls it. --short makes a smaller one.
import { parseArgs } from 'node:util';
import { serveLab } from '../../dist/demo/lab/serve-lab.js';
import { Site } from '../site/site.mjs';
import { PEAK } from '../site/traffic.mjs';
import { LiveExperiment } from './live-experiment.mjs';

const { short } = parseArgs({ options: { short: { type: 'boolean' } } }).values;
const size = short
  ? { replicas: 2, burst: 500, flushSeconds: 2 }
  : { replicas: 4, burst: 1000, flushSeconds: PEAK.seconds };

const site = new Site(size.replicas);
const experiment = new LiveExperiment(site, { strategy: 'cache-aside', ttl: 5000, beta: 1, jitter: 0.1 }, size);

try {
  // First, so that a port that is taken is reported at once. By default the system picks a free one.
  const url = await serveLab(experiment, Number(process.env.PORT || 0));
  console.log(`The lab's page is at ${url}`);
  await experiment.start();
  console.log(`\nThe lab is ready at ${url}  (Ctrl-C ends it)`);
  await experiment.run();
} catch (error) {
  console.error(`The lab failed: ${error.message || error.code}`);
  await site.stop();
  process.exit(1);
}
