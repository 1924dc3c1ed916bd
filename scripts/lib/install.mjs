// Runs before anything is installed, so it imports no package.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from './programs.mjs';

/** Runs `npm ci` in `dir`, unless its node_modules holds the versions in its lock file. */
export function installDependencies(dir = projectRoot) {
  if (isInstalled(dir)) return;
  console.log('Installing the dependencies: npm ci');
  // No dependency needs its install script, and ours would build, which is the caller's next step.
  const { status } = spawnSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', {
    cwd: dir,
    shell: true,
    stdio: 'inherit',
  });
  if (status !== 0) throw new Error(`"npm ci" failed in ${dir}.`);
}

function isInstalled(dir) {
  // npm writes this list of what it has installed once an install is complete.
  const record = join(dir, 'node_modules', '.package-lock.json');
  if (!existsSync(record)) return false;
  const installed = packagesIn(record);
  return Object.entries(packagesIn(join(dir, 'package-lock.json')))
    .filter(([path, { optional }]) => path.startsWith('node_modules/') && !optional)
    .every(([path, { version }]) => path in installed && installed[path].version === version);
}

const packagesIn = (lockFile) => JSON.parse(readFileSync(lockFile, 'utf8')).packages;
