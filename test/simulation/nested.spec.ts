import { jest } from '@jest/globals';
import { Dependencies } from '../../lib/engine/scope/dependencies.js';
import { keyInTag } from '../../lib/policy/address.js';
import { InProcessBackend } from '../../lib/backends/generic/in-process-backend.js';
import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { App, type Options, SIZES } from '../unit/support/app.js';
import { Connection } from '../unit/support/connection.js';
import { Dice } from '../unit/support/dice.js';
import { VirtualClock } from '../unit/support/virtual-clock.js';

const SEEDS = Number(process.env.SIMULATION_COUNT ?? 60);
const DURATION = 3000;
const MAX_LAG = 400;
const ROWS = ['0', '1', '2'];

/** The rows that a value was built from, each with its revision and the build that loaded it. */
type Parts = [row: string, revision: number, build: string][];

/**
 * Pages of sections of rows, on three processes of one build or two. A row is invalidated by its tag, key or prefix. A page is read from the store, but may be built
 * from lagging copies, so it is judged if it says that it is stored; and any page is, after `maxLag`.
 */
async function simulate(seed: number) {
  const dice = new Dice(seed);
  const clock = new VirtualClock();
  const store = new MemoryStore(clock, SIZES);
  const loss = dice.pick([0, 1]);
  const apps = [1, 2, 3].map(() => {
    const connection = new Connection(new InProcessBackend(store, clock), clock);
    connection.delays = (leg) => (leg === 'message' && dice.chance(loss) ? Infinity : 20 * dice.random() ** 3);
    return new App(connection.store, clock, {
      random: dice.random,
      local: { ...SIZES, maxLag: MAX_LAG },
    });
  });
  const builds = dice.pick([
    ['old', 'old', 'old'],
    ['old', 'old', 'new'],
    ['old', 'new', 'new'],
  ]);
  const buildOf = (app: App) => builds[apps.indexOf(app)]!;
  // The keys of a batch are plain names, which any build takes.
  const isBatch = () => !builds.includes('new') && dice.chance(0.5);
  const policy = (app: App): Options => ({
    ttl: dice.pick([300, 5000]),
    beta: 1,
    staleWhileRevalidate: dice.pick([0, 1000]),
    code: buildOf(app),
  });
  const revisions = new Map(ROWS.map((row) => [row, 0]));
  const done: { row: string; revision: number; at: number }[] = [];
  const report = { violations: [] as string[], sources: new Set<string>() };

  const query = async (app: App, rows: string[]) => {
    const read = new Map(rows.map((row): [string, Parts] => [row, [[row, revisions.get(row)!, buildOf(app)]]]));
    await clock.sleep(dice.between(0, 60));
    return read;
  };
  const rowsOf = async (app: App, rows: string[]): Promise<Parts> => {
    const tagging = dice.pick<Options>([{ tags: (row) => [row] }, { resultTags: (_value, row) => [row] }]);
    const options = { ...policy(app), ...tagging };
    if (isBatch()) return (await app.readMany(rows, (missing) => query(app, missing), options)).flat();
    return (
      await Promise.all(rows.map((row) => app.read(row, async () => (await query(app, [row])).get(row), options)))
    ).flat();
  };
  const section = (app: App, name: string) => rowsOf(app, name === 'top' ? ['0', '1'] : ['1', '2']);
  const sections = async (app: App, names: string[]): Promise<Parts> => {
    const load = async (missing: string[]) =>
      new Map(await Promise.all(missing.map(async (name) => [name, await section(app, name)] as const)));
    if (isBatch()) return (await app.readMany(names, load, policy(app))).flat();
    const parts = [];
    for (const name of names) parts.push(...(await app.read(name, () => section(app, name), policy(app))));
    return parts;
  };
  const page = async (app: App) => {
    const [askedAt, known] = [clock.now(), [...done]];
    const names = dice.pick([['top'], ['top', 'side']]);
    const entry = await app.readEntry(`page ${names}`, () => sections(app, names), { ...policy(app), local: false });
    report.sources.add(entry.source);
    for (const [row, revision, build] of entry.value as Parts) {
      if (build !== buildOf(app)) report.violations.push(`seed ${seed}: row ${row} of another build, ${askedAt} ms`);
      const outlives = (change: (typeof done)[number]) =>
        change.row === row && change.revision > revision && (entry.stored || change.at + MAX_LAG < askedAt);
      if (known.some(outlives))
        report.violations.push(`seed ${seed}: row ${row} at revision ${revision}, ${askedAt} ms`);
    }
  };
  const write = async (app: App, row = dice.pick(ROWS)) => {
    const revision = revisions.get(row)! + 1;
    revisions.set(row, revision);
    await dice.pick([
      () => app.invalidateTags(row),
      () => app.delete(row),
      () => app.engine.writer.clear({ scope: undefined, prefix: row }),
    ])();
    done.push({ row, revision, at: clock.now() });
  };

  const calls: Promise<unknown>[] = [];
  const scatter = (count: number, act: (app: App) => Promise<unknown>) => {
    while (count-- > 0) calls.push(clock.sleep(dice.between(0, DURATION)).then(() => act(dice.pick(apps))));
  };
  scatter(60, page);
  scatter(20, (app) => (dice.chance(0.5) ? sections(app, ['side']) : rowsOf(app, [dice.pick(ROWS)])));
  scatter(dice.pick([4, 20]), write);
  await clock.run(Promise.all(calls));
  return report;
}

/** Changes what each load takes on. */
function adding(change: (tag: string, version?: string) => [string, string | undefined] | undefined) {
  const { add } = Dependencies.prototype;
  jest.spyOn(Dependencies.prototype, 'add').mockImplementation(function (this: Dependencies, tag, version) {
    const changed = change(tag, version);
    if (changed) add.apply(this, changed);
  });
}

afterEach(() => jest.restoreAllMocks());

it('G4: no page outlives an invalidation of a row, three levels down, or holds one of another build', async () => {
  const reports = [];
  for (let seed = 1; seed <= SEEDS; seed++) reports.push(await simulate(seed));

  expect(reports.flatMap(({ violations }) => violations)).toEqual([]);
  expect(new Set(reports.flatMap(({ sources }) => [...sources]))).toEqual(new Set(['load', 'shared', 'store']));
});

it.each<[string, () => unknown]>([
  ['tags are not inherited', () => jest.spyOn(Dependencies.prototype, 'inherit').mockReturnThis()],
  ['their versions are not', () => adding((tag, version) => (keyInTag(tag) ? [tag, version] : [tag, undefined]))],
  ['keys are not', () => adding((tag, version) => (keyInTag(tag) ? undefined : [tag, version]))],
])('and that is found broken when %s', async (_guard, remove) => {
  remove();
  let seed = 1;
  while (seed <= SEEDS && (await simulate(seed)).violations.length === 0) seed++;
  expect(seed).toBeLessThanOrEqual(SEEDS);
});
