// `npm run test:nest10` and `test:nest11`: the tests of apps on an older NestJS, in a copy of the project. The first
// argument is its major version. Any others go to jest, in place of the default folders.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ownedDirectory } from './lib/child.mjs';
import { findRedisServer } from './lib/redis-server.mjs';
import { copyWorkingTree } from './lib/working-tree.mjs';

const DEFAULT_TESTS = ['test/e2e', 'test/http'];
/** For each NestJS, the packages that go with it and have a major version of their own. */
const MAJORS = {
  10: {
    '@apollo/server': 4,
    '@fastify/compress': 7,
    '@fastify/cookie': 9,
    '@nestjs/apollo': 12,
    '@nestjs/cache-manager': 3,
    '@nestjs/graphql': 12,
  },
  11: { '@nestjs/apollo': 13, '@nestjs/cache-manager': 3, '@nestjs/graphql': 13 },
};

const [nest, ...tests] = process.argv.slice(2);
const majorOf = (name) => MAJORS[nest][name] ?? (name.startsWith('@nestjs/') ? nest : undefined);
const { path, remove } = ownedDirectory(`nest${nest}`);
const env = { ...process.env, REDIS_SERVER: findRedisServer() };
const npm = (...args) => spawnSync('npm', args, { cwd: path, env, stdio: 'inherit' }).status ?? 1;

function editJson(file, edit) {
  const json = JSON.parse(readFileSync(join(path, file), 'utf8'));
  edit(json);
  writeFileSync(join(path, file), JSON.stringify(json));
}

copyWorkingTree(path);
editJson('package.json', ({ devDependencies }) => {
  // It began with NestJS 12.
  delete devDependencies['@nestjs/platform-node'];
  for (const name in devDependencies) if (majorOf(name)) devDependencies[name] = `^${majorOf(name)}`;
});
// Every other package keeps its locked version.
editJson('package-lock.json', ({ packages }) => {
  for (const place in packages) if (place.split('node_modules/').some(majorOf)) delete packages[place];
});

// The older packages name ranges for peers that these tests don't use them with, such as TypeORM.
process.exitCode =
  npm('install', '--legacy-peer-deps', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel', 'error') ||
  npm('run', '--silent', 'build') ||
  npm('run', '--silent', 'jest', '--', ...(tests.length > 0 ? tests : DEFAULT_TESTS));
remove();
