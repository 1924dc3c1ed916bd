// Runs before anything is installed, so it imports no package.
import { execSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../scripts/lib/programs.mjs';

/** What the sample app and the demo need to run, beside the library's own dependencies. */
export const DEMO_PACKAGES = [
  '@electric-sql/pglite',
  '@electric-sql/pglite-socket',
  '@nestjs/common',
  '@nestjs/core',
  '@nestjs/platform-express',
  '@nestjs/terminus',
  '@opentelemetry/api',
  '@opentelemetry/exporter-prometheus',
  '@opentelemetry/sdk-metrics',
  'class-transformer',
  'class-validator',
  'ioredis',
  'libpg-query',
  'pg',
  'reflect-metadata',
  'rxjs',
  'typescript',
  'uplot',
];

const inRoot = (...path) => join(projectRoot, ...path);
const read = (...path) => JSON.parse(readFileSync(inRoot(...path), 'utf8'));

/**
 * Installs those packages alone, unless they are there. They come from the project's lock file and go into its
 * node_modules, so the library and the app share one NestJS. `npm test` notices that the rest is missing.
 */
export function installDemoPackages() {
  const locked = read('package-lock.json').packages;
  const names = [...Object.keys(read('package.json').dependencies), ...DEMO_PACKAGES];
  const dependencies = Object.fromEntries(names.map((name) => [name, locked[`node_modules/${name}`].version]));
  if (isInstalled(dependencies)) return;

  console.log('Installing the packages that the demo needs');
  const folder = inRoot('.cache', 'demo-install');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true, dependencies }));
  // npm drops from a lock file all that package.json doesn't lead to. Terminus names every ORM as a peer.
  copyFileSync(inRoot('package-lock.json'), join(folder, 'package-lock.json'));
  const flags = '--legacy-peer-deps --ignore-scripts --no-audit --no-fund --loglevel error';
  execSync(`npm install ${flags}`, { cwd: folder, stdio: 'inherit' });
  rmSync(inRoot('node_modules'), { recursive: true, force: true });
  renameSync(join(folder, 'node_modules'), inRoot('node_modules'));
  rmSync(folder, { recursive: true });
}

function isInstalled(versions) {
  // npm writes this list of what it has installed once an install is complete.
  if (!existsSync(inRoot('node_modules', '.package-lock.json'))) return false;
  const installed = read('node_modules', '.package-lock.json').packages;
  return Object.entries(versions).every(([name, version]) => installed[`node_modules/${name}`]?.version === version);
}
