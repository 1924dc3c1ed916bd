// `npm run test:postgres`: the fleet's tests on PostgreSQL, directly and through PgBouncer. Arguments go to jest.
import { spawnSync } from 'node:child_process';
import { projectRoot } from './lib/programs.mjs';

/** The other files of test/fleet are about Redis itself. */
const NAMES = `
  batches bounds clock-skew composing compression fleet-loads invalidation local-tier modes one-load overtaken-load
  records refresh shutdown tenants transactions values waiting writes write-order outage/during-an-outage
  outage/failing-origin outage/late-writes outage/replay outage/slow-and-idle`;
const FILES = NAMES.match(/\S+/g).map((name) => `test/fleet/${name}.spec.ts`);

const stores = process.env.FLEET_STORE ? [process.env.FLEET_STORE] : ['postgres', 'pgbouncer'];
for (const [index, store] of stores.entries()) {
  console.log(`== FLEET_STORE=${store}`);
  // The first run installs and builds.
  const args = ['run', '--silent', index === 0 ? 'test' : 'jest', '--', ...FILES, ...process.argv.slice(2)];
  const env = { ...process.env, FLEET_STORE: store };
  if (spawnSync('npm', args, { cwd: projectRoot, env, stdio: 'inherit' }).status !== 0) process.exitCode = 1;
}
