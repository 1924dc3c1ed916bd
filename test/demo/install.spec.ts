import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEMO_PACKAGES } from '../../demo/install.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';

const read = (...path: string[]) => readFileSync(join(projectRoot, ...path), 'utf8');
const locked = JSON.parse(read('package-lock.json')).packages;
const installed = [...Object.keys(locked[''].dependencies), ...DEMO_PACKAGES];
const missingOf = (names: string[]) => names.filter((name) => !installed.includes(name));

it('the demo installs every package that it or the sample app imports', () => {
  const imported = ['demo', 'sample-app'].flatMap((folder) =>
    readdirSync(join(projectRoot, folder), { recursive: true, encoding: 'utf8' })
      .filter((file) => /\.(ts|mjs)$/.test(file))
      .flatMap((file) => [...read(folder, file).matchAll(/ from '(?!\.|node:|nestjs-stampede)((@[^/]+\/)?[^/']+)/g)])
      .map(([, name]) => name!),
  );

  expect(imported).toContain('@nestjs/core');
  expect(missingOf(imported)).toEqual([]);
});

it('the demo installs every peer that the library or one of those packages needs', () => {
  const peers = ['', ...installed.map((name) => `node_modules/${name}`)].flatMap((path) => {
    const { peerDependencies = {}, peerDependenciesMeta = {} } = locked[path];
    return Object.keys(peerDependencies).filter((name) => !peerDependenciesMeta[name]?.optional);
  });

  expect(peers).toContain('rxjs');
  // Only the command line of pglite-socket loads these extensions.
  expect(missingOf(peers).filter((name) => !name.startsWith('@electric-sql/pglite-'))).toEqual([]);
});
