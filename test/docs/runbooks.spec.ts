// The commands of each runbook, as the page has them, through a shell and beside two replicas.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { LONG_LIVED, MAIN } from '../cli/command.js';
import { ownRedis } from '../fleet/outage/set-up.js';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';
import { textOf } from './pages.js';

const fleet = useFleet(2, 'redis');
const NPX = 'npx() { test "$1" = nestjs-stampede; shift; "$NODE" "$MAIN" "$@" $OPTIONS; }';
let row: Origin;
let steps: string[];

beforeEach(async () => {
  await fleet.redis.flushall();
  row = new Origin('first');
});

afterEach(() => expect(steps).toEqual([]));

/** Gives a function that runs the section's next block of commands. */
function runbook(title: string, variables = {}): (options?: string) => Promise<string> {
  const section = textOf('docs/runbooks.md').split(`\n## ${title}\n`)[1]!.split('\n## ')[0]!;
  steps = Array.from(section.matchAll(/```sh\n(.*?)```/gs), ([, commands]) => commands!);
  const env = { NODE: process.execPath, MAIN, REDIS_URL: fleet.server.url, ...variables };
  return async (OPTIONS = '') =>
    (await promisify(execFile)('/bin/sh', ['-ec', `${NPX}\n${steps.shift()}`], { env: { ...env, OPTIONS } })).stdout;
}

async function deploy(replica: Replica, redis = fleet.server.url): Promise<void> {
  await replica.close();
  await replica.extend(new URL('../support/replica/shop.mjs', import.meta.url));
  await replica.boot(
    ({ stampede: { Cached }, decorate }, options, load) => {
      class ProductsService {
        find() {
          return load();
        }
      }
      decorate(ProductsService, { find: Cached({ tags: (id) => [`product:${id}`] }) });
      return { ...options, providers: [{ provide: 'products', useClass: ProductsService }] };
    },
    { ...LONG_LIVED, redis, namespace: undefined },
    row,
  );
}

const findEverywhere = async () =>
  [...new Set(await fleet.each((replica) => replica.run(({ app }) => app.get('products').find('42'))))].join();

/** A change that nobody tells the cache of stays unseen. */
async function expectCached(value: string): Promise<void> {
  await until(async () => (await findEverywhere()) === value);
  row.value = 'unseen';
  expect(await findEverywhere()).toBe(value);
}

it('turns the cache off and on', async () => {
  const step = runbook('Turn it off and on');
  await fleet.each((replica) => deploy(replica));
  await expectCached('first');

  expect(await step('--replicas 2')).toContain('Confirmed by 2 replicas.');
  row.value = 'mended';
  expect(await findEverywhere()).toBe('mended');
  await step();
  await step();

  expect(await findEverywhere()).toBe('mended');
  await expectCached('mended');
});

it('G4: moves to another Redis, with writes through both groups of replicas', async () => {
  const { url } = await ownRedis(fleet);
  const step = runbook('Move to another Redis', { OLD_REDIS_URL: fleet.server.url, NEW_REDIS_URL: url });
  const [moved, staying] = fleet.replicas;
  await fleet.each((replica) => deploy(replica));
  await expectCached('first');

  await step();
  await deploy(moved, url);
  for (const writer of [moved, staying]) {
    row.value = `written through ${writer.index}`;
    await writer.cache.set('ProductsService.find("42")', row.value);
    expect(await findEverywhere()).toBe(row.value);
  }
  await deploy(staying, url);
  expect(await step()).toMatch(/^0 replicas/);
  await step();

  expect(await findEverywhere()).toBe('written through 1');
  await expectCached('written through 1');
});

it('fixes a row by hand', async () => {
  const step = runbook('Fix a row by hand');
  await fleet.each((replica) => deploy(replica));
  await expectCached('first');

  expect(await step()).toMatch(/^fresh .* ProductsService\.find\("42"\)$.*^Tag +'product:42': valid$/ms);
  row.value = 'found by its tag';
  await step();
  await expectCached('found by its tag');
  row.value = 'found by its key';
  expect(await step()).toMatch(/^Deleted the key/);

  await expectCached('found by its key');
});
