import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { linesOf, totalsOf } from '../../lib/cli/totals.js';
import { spawnOwned } from '../../scripts/lib/child.mjs';
import { useFleet } from '../support/fleet.js';
import { commandOn, LONG_LIVED, MAIN, stampede, store } from './command.js';

const fleet = useFleet(2);
const { run, json } = commandOn(fleet);
/** On a busy machine a replica may take more than a second to answer. */
const BOTH = ['--replicas', '2'];

it('stats sums the running replicas by name, and --watch repeats it until nobody reads', async () => {
  const [first, second] = await fleet.boot(LONG_LIVED);
  await store(first, ['a', 'b'], { name: 'pages', maxConcurrentLoads: 5 });
  await store(second, ['a', 'b', 'c'], { name: 'pages', maxConcurrentLoads: 5 });
  await store(second, ['a'], { name: '__proto__' });
  await first.cache.setMode('shadow', { name: 'pages' });
  const args = [
    MAIN,
    'stats',
    '--watch',
    '--json',
    ...BOTH,
    '--namespace',
    fleet.namespace,
    '--redis',
    fleet.server.url,
  ];
  const watching = spawnOwned(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const lines = createInterface(watching.stdout!)[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);

  const [{ stdout }, before] = await Promise.all([run('stats', ...BOTH), next()]);
  await store(second, ['d'], { name: 'later' });
  let after = before;
  while (!after.names.later) after = await next();
  watching.stdout!.destroy();

  expect(stdout.split('\n')).toEqual([
    '2 replicas, with 0 outages since they started.',
    'The mode of "pages" is set to "shadow".',
    '',
    expect.stringMatching(/^NAME +CALLS +HITS +LOAD +SAVED +MISMATCHES +LIMIT +NOT CACHED$/),
    expect.stringMatching(/^pages +5 +40\.0% +[\d.]+ms +[\d.]+ms +- +10 +-$/),
    expect.stringMatching(/^__proto__ +1 +100\.0% /),
    '',
  ]);
  expect(before).toMatchObject({
    replicas: 2,
    modes: [{ name: 'pages', mode: 'shadow' }],
    names: { pages: { calls: 5, hitRate: 0.4, loads: 3, storeHits: 2, limit: 10 } },
    warnings: [],
  });
  expect(after).toMatchObject({ replicas: 2, names: { pages: { calls: 5 }, later: { calls: 1 } } });
  expect(await once(watching, 'exit')).toEqual([0, null]);
});

it('the table of stats has what shadow mode predicts, mismatches, queues, and why calls were not cached', async () => {
  const [replica] = await fleet.boot();
  await store(replica, ['a']);
  const { default: blank } = (await replica.cache.stats()).names;
  const counters = {
    ...blank,
    ...{ misses: 6, loads: 4, loadTime: 100, bypassed: 4, verified: 10, mismatches: 1, limit: 4, queued: 3 },
    whyUncacheable: { ...blank.whyUncacheable, arguments: 1, private: 5 },
    shadow: { hits: 30, misses: 10, timeSaved: 45_000 },
  };

  const [, ...lines] = linesOf(totalsOf(Array(2).fill({ names: { find: counters }, outages: 0 })));

  const [heads, cells] = lines.map((line) => line.split(/ {2,}/));
  expect(Object.fromEntries(heads!.map((head, index) => [head, cells![index]]))).toEqual({
    NAME: 'find',
    CALLS: '100',
    HITS: '0.0%',
    LOAD: '25ms',
    SAVED: '0ms',
    'WOULD HIT': '75.0%',
    'WOULD SAVE': '1m 30s',
    MISMATCHES: '2 of 20',
    LIMIT: '8, 6 queued',
    'NOT CACHED': 'private 10, bypassed 6, arguments 2',
  });
});

it('mode warns of a name that no replica knows and of a namespace that none uses, but not of a method yet to be called', async () => {
  const [replica, other] = fleet.replicas;
  await replica.extend(new URL('../support/replica/shop.mjs', import.meta.url));
  await replica.boot(({ shop }) => ({ providers: shop('old') }));
  await other.boot();

  const [known, misspelt, elsewhere] = await Promise.all([
    json('mode', 'off', '--name', 'Prices.find', ...BOTH),
    run('mode', 'shadow', '--name', 'Price.find', ...BOTH),
    stampede(['mode', 'off', '--namespace', 'tset', '--redis', fleet.server.url]),
  ]);

  expect(known).toEqual({ result: 'done', name: 'Prices.find', mode: 'off', replicas: 2, warnings: [] });
  expect(misspelt).toEqual({
    code: 0,
    stdout: 'The mode of "Price.find" is set to "shadow".\nConfirmed by 2 replicas.\n',
    stderr: "Warning: No replica knows the name 'Price.find'. Did you mean 'Prices.find'?\n",
  });
  expect(elsewhere.stderr).toMatch(/^Warning: No replica answered.*\nWarning: The namespace 'tset' has no entries/);
});

it('list shows each entry with its state, age and size, takes a prefix as text, and says when there are more', async () => {
  const [replica] = await fleet.boot(LONG_LIVED);
  await store(replica, ['a*1', 'ab', 'ba*']);
  await store(replica, ['a*}:e:2'], { scope: 'acme', version: 'v/2', tags: ['ended'] });
  await store(replica, ['a*3'], { version: 'deleted' });
  await replica.cache.invalidateTags(['ended']);
  await replica.cache.delete('a*3');

  const [plain, scoped, limited] = await Promise.all([
    run('list', '--prefix', 'a*'),
    json('list', '--scope', 'acme'),
    json('list', '--limit', '3'),
  ]);

  expect(plain.stdout.split('\n').map((line) => line.split(/ {2,}/).toSpliced(1, 1))).toEqual([
    ['STATE', 'BYTES', 'SCOPE', 'KEY', 'VERSION'],
    ['invalidated', '10', 'acme', 'a*}:e:2', 'v/2'],
    ['fresh', '6', '-', 'a*1', '-'],
    [''],
  ]);
  expect(scoped).toEqual({
    entries: [
      { key: 'a*}:e:2', scope: 'acme', version: 'v/2', state: 'invalidated', age: expect.any(Number), bytes: 10 },
    ],
    isComplete: true,
    warnings: [],
  });
  expect(limited).toMatchObject({ isComplete: false, warnings: [expect.stringContaining('more than 3 entries')] });
  expect(limited.entries).toHaveLength(3);
});
