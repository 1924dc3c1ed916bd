// npm run chaos -- --duration 20m --seed 7 --topology cluster --releases mixed
import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { register } from 'node:module';
import { parseArgs } from 'node:util';
import { installDependencies } from '../../scripts/lib/install.mjs';
import { POSTGRES } from '../../scripts/lib/postgres-server.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { findRedisServer } from '../../scripts/lib/redis-server.mjs';
import { ensurePrograms } from '../../scripts/lib/system-packages.mjs';

const TOPOLOGIES = ['server', 'sentinel', 'cluster', 'postgres'];
const RELEASES = ['current', 'mixed', 'deploy'];
const USAGE = `npm run chaos -- [--duration 1m] [--seed 7] [--topology ${TOPOLOGIES.join('|')}] [--releases ${RELEASES.join('|')}] [--verify] [--skip-build]`;

async function readArguments() {
  const { values } = parseArgs({
    options: {
      duration: { type: 'string', default: '1m' },
      seed: { type: 'string', default: String(randomInt(1_000_000)) },
      topology: { type: 'string', default: 'server' },
      releases: { type: 'string', default: 'current' },
      verify: { type: 'boolean', default: false },
      'skip-build': { type: 'boolean', default: false },
    },
  });
  const { default: ms } = await import('ms');
  const duration = ms(values.duration);
  if (!(duration >= 1000)) throw new Error(`--duration is "${values.duration}". Give 1s or more, such as 30s or 20m.`);
  if (!/^\d{1,15}$/.test(values.seed)) throw new Error(`--seed is "${values.seed}". Give a whole number.`);
  const { topology, releases, verify, 'skip-build': skipBuild } = values;
  if (!TOPOLOGIES.includes(topology))
    throw new Error(`--topology is "${topology}". Give one of ${TOPOLOGIES.join(', ')}.`);
  if (!RELEASES.includes(releases)) throw new Error(`--releases is "${releases}". Give one of ${RELEASES.join(', ')}.`);
  return { duration, seed: Number(values.seed), topology, releases, verify, skipBuild };
}

installDependencies();
const { skipBuild, ...settings } = await readArguments().catch((error) => {
  console.error(`${error.message}\nUsage: ${USAGE}`);
  process.exit(2);
});
const packages = { debian: 'redis-server', conda: 'redis-server', brew: 'redis' };
const redis = { name: 'Redis', find: findRedisServer, setting: 'REDIS_SERVER', packages };
ensurePrograms([settings.topology === 'postgres' ? POSTGRES : redis]);
if (!skipBuild) {
  console.log('Building');
  execFileSync(process.execPath, ['scripts/build.mjs'], { cwd: projectRoot, stdio: 'inherit' });
}

register('./typescript-hooks.mjs', import.meta.url);
const { runChaos } = await import('./run.js');
const report = await runChaos({ ...settings, print: console.log });
console.log(report.summary());
process.exitCode = report.failures.length > 0 ? 1 : 0;
