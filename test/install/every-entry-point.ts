import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startMongodb } from '../../scripts/lib/mongodb-server.mjs';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { runSql } from '../integrations/prisma/database.mjs';
import { manifestIn } from './apps.js';
import { getManagers, MANAGERS } from './managers.js';
import type { Release } from './release.js';
import { run, SLOW } from './run.js';

const HERE = join(projectRoot, 'test/install');
/** MikroORM refuses to start unless all its packages have the very same version. */
const MIKRO_VERSION = manifestIn(projectRoot).devDependencies['@mikro-orm/core'];
/** Left out of the app that is bundled, since its drivers need a bundler set-up of their own. */
const MIKRO_ORM = { '@mikro-orm/core': MIKRO_VERSION, '@mikro-orm/postgresql': MIKRO_VERSION };
const ONE_LOAD_EACH = /^Loads: typeorm prisma mongoose postgres http cache-manager$/m;
const REMEDY = /class names are minified.*--keep-names|this build's are minified.*--keep-names/;
/** What NestJS requires only if the app uses it, and the parser, which reads its WebAssembly from its own folder. */
const NOT_BUNDLED = [
  '@nestjs/microservices',
  '@nestjs/websockets',
  'class-transformer',
  'class-validator',
  'libpg-query',
];

const INSTALLS = [
  ...MANAGERS.map((name) => [name, 'tarball'] as const),
  // Yarn 4 takes no git+file URL.
  ...MANAGERS.filter((name) => !name.startsWith('Yarn 4')).map((name) => [name, 'git'] as const),
];

const { exports, peerDependenciesMeta } = manifestIn(projectRoot);

/** One app that uses every entry point on real servers, under each package manager and each bundler. */
export function describeEveryEntryPoint(workspace: string, released: () => Release): void {
  const source = join(workspace, 'every-entry-point');
  let managers: Awaited<ReturnType<typeof getManagers>>;
  let servers: { url: string; stop(): Promise<void> }[] = [];
  let urls: NodeJS.ProcessEnv;

  beforeAll(async () => {
    cpSync(join(HERE, 'apps/every-entry-point'), source, { recursive: true });
    cpSync(join(HERE, 'shared/load-entry-points.mjs'), join(source, 'load-entry-points.mjs'));
    // The command would download a schema engine, which it doesn't use here, and look for a newer version.
    const offline = { PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: '1' };
    await run(
      source,
      [join(projectRoot, 'node_modules/.bin/prisma'), 'generate', '--schema', 'schema.prisma'],
      offline,
    );
    managers = await getManagers(join(workspace, 'managers'), released());

    const [redis, postgres, mongodb] = (servers = await Promise.all([startRedis(), startPostgres(), startMongodb()]));
    await runSql(postgres.url, 'CREATE TABLE product AS SELECT 1 AS id, 9.5 AS price');
    urls = { REDIS_URL: redis.url, DATABASE_URL: postgres.url, MONGODB_URL: mongodb.url };
  }, SLOW);
  afterAll(() => Promise.all(servers.map((server) => server.stop())));

  function writeApp(name: string, from: keyof Release, devDependencies: object = MIKRO_ORM): string {
    const directory = join(workspace, name.replace(/\W+/g, '-'));
    cpSync(source, directory, { recursive: true });
    const manifest = manifestIn(directory);
    // A generated client needs the runtime of the release that generated it.
    const { version } = manifestIn(join(projectRoot, 'node_modules/prisma'));
    Object.assign(manifest.dependencies, { '@prisma/client': version, '@prisma/adapter-pg': version });
    Object.assign(manifest.devDependencies, devDependencies);
    manifest.dependencies['nestjs-stampede'] = from === 'git' ? released().git : `file:${released().tarball}`;
    writeFileSync(join(directory, 'package.json'), JSON.stringify(manifest));
    return directory;
  }

  it('is imported by the app', () => {
    const text = ['src/main.ts', 'src/shop.ts', 'mikro-orm.mjs']
      .map((file) => readFileSync(join(source, file), 'utf8'))
      .join();
    const paths = Object.keys(exports).filter((path) => !path.endsWith('.json'));

    expect(paths.filter((path) => !text.includes(`from 'nestjs-stampede${path.slice(1)}'`))).toEqual([]);
  });

  it.each(INSTALLS)(
    'compiles and runs under %s, from the %s',
    async (name, from) => {
      const { install, exec } = managers[name];
      const directory = writeApp(`${name} ${from}`, from);

      await install(directory);
      await exec(directory, ['tsc']);

      expect(await exec(directory, ['node', 'dist/main.js'], urls)).toMatch(ONE_LOAD_EACH);
      expect(await exec(directory, ['node', 'mikro-orm.mjs'], urls)).toMatch(/^Loads: 1$/m);
      expect(await exec(directory, ['node', 'load-entry-points.mjs'])).toMatch(/core loaded: \[\][^]*Loaded every/);
      expect(await exec(directory, ['nestjs-stampede', '--help'])).toContain('inspect');
    },
    SLOW,
  );

  describe('once built', () => {
    let directory: string;
    const exec = (...command: string[]) => managers.npm.exec(directory, command);
    const node = (file: string) => run(directory, ['node', file], urls);

    async function esbuild(entry: string, ...flags: string[]): Promise<string> {
      const externals = NOT_BUNDLED.map((name) => `--external:${name}`);
      await exec(
        'esbuild',
        entry,
        '--bundle',
        '--minify',
        '--platform=node',
        '--outfile=out.js',
        ...externals,
        ...flags,
      );
      return node('out.js');
    }

    async function webpack(...flags: string[]): Promise<string> {
      await exec('nest', 'build', '--webpack', '--path', 'tsconfig.json', ...flags);
      return node('dist/main.js');
    }

    beforeAll(async () => {
      directory = writeApp('bundled', 'tarball', {
        '@nestjs/cli': '^11.0.0',
        'ts-loader': '^9.5.2',
        esbuild: '^0.28.0',
      });
      await managers.npm.install(directory);
      await exec('tsc', '--outDir', 'tsc');
    }, SLOW);

    // The add-on for Mongoose takes all that it needs from the connection that it is given.
    it.each(Object.keys(peerDependenciesMeta).filter((peer) => peer !== 'mongoose' && !(peer in MIKRO_ORM)))(
      'fails at boot without %s, and gives the command that installs it',
      async (peer) => {
        const booting = run(directory, ['node', '--import', './hide-peer.mjs', 'tsc/main.js'], {
          ...urls,
          HIDDEN_PEER: peer,
        });
        await expect(booting).rejects.toThrow(`Run: npm install ${peer}`);
      },
    );

    it('runs from nest build --webpack', async () => expect(await webpack()).toMatch(ONE_LOAD_EACH), SLOW);

    it(
      'fails at boot with the remedy once webpack has minified the app alone',
      () => expect(webpack('--webpackPath', 'webpack.minified.js')).rejects.toThrow(REMEDY),
      SLOW,
    );

    it('runs from esbuild --minify --keep-names', async () => {
      expect(await esbuild('tsc/main.js', '--keep-names')).toMatch(ONE_LOAD_EACH);
    });

    it('fails at boot with the remedy from esbuild --minify', async () => {
      await expect(esbuild('tsc/main.js')).rejects.toThrow(REMEDY);
    });

    it('runs from esbuild --minify if it names its keys and classes', async () => {
      expect(await esbuild('tsc/named.js')).toMatch(/^\S{0,3} gave load 1, as an instance: true$/m);
    });
  });
}
