import type { App, Options } from '../unit/support/app.js';
import { type Call, Pool, quantile, STEP, World } from './cold-traffic.js';

const LONG: Options = { ttl: '10m' };
let world: World;
afterEach(async () => expect(await world.leftovers()).toEqual([]));

describe('G11: two processes with pools of 10 and queries of 400 ms, under four times the misses that those answer', () => {
  type Read = (app: App, rank: number, query: () => Promise<unknown>) => Promise<unknown>;
  const single: Read = (app, rank, query) => app.read(`k${rank}`, query, LONG);
  const spread: Read = (app, rank, query) => app.read(`k${rank}`, query, { ...LONG, name: `name ${rank % 50}` });
  const nested: Read = (app, rank, query) =>
    app.read(`page ${rank}`, () => spread(app, rank, query), { ...LONG, name: 'page' });

  it.each<[string, Read]>([
    ['under one name', single],
    ['under fifty names', spread],
    ['as the parts of pages', nested],
  ])('warm the cache at full speed %s', async (_how, read) => {
    world = new World(2);
    const pools = world.apps.map(() => new Pool(world.clock, 10));
    const loaded: number[] = [];
    const uncached: Call[] = [];
    const nextRank = world.zipf(20_000);
    const call = () => {
      const [rank, process] = [nextRank(), world.dice.pick([0, 1])];
      world.track(read(world.apps[process]!, rank, () => (loaded.push(rank), pools[process]!.query(400))));
    };

    await world.traffic(20, 300, call, () => world.track(pools[0]!.query(400), uncached));
    const answered = pools[0]!.queries + pools[1]!.queries;
    await world.drain();

    expect(answered).toBeGreaterThan(0.9 * 20 * 50);
    expect(quantile(uncached, 0.5)).toBeLessThanOrEqual(3 * 400);
    expect(new Set(loaded).size).toBe(loaded.length);
    expect(world.apps.map(({ warnings }) => warnings)).toEqual(Array(2).fill([expect.stringContaining('saturated')]));
    // A load may queue for its timeout, and then run for as long.
    expect(quantile(world.calls, 1)).toBeLessThanOrEqual(2 * 30_000);
  });
});

it.each([
  [0, 70],
  [0, 150],
  [40, 55],
  [40, 70],
])(
  'G11: names of %d ms that become slower together, at %d calls a second, keep their pool short',
  async (took, rate) => {
    world = new World();
    const pool = new Pool(world.clock, 10);
    const uncached: Call[] = [];
    const nextRank = world.zipf(20_000);
    const call = (key: string, rank: number, load: () => unknown) =>
      world.track(world.apps[0]!.read(key, load, { ...LONG, name: `name ${rank % 50}` }));
    let warm = 0;
    const cold = (rank = nextRank()) => call(`k${rank}`, rank, () => pool.query(400));

    await world.traffic(4, 100, () => call(`warm ${++warm}`, warm, () => (took ? world.clock.sleep(took) : 'row')));
    await world.traffic(20, rate, cold);
    await world.traffic(15, rate, cold, () => world.track(pool.query(400), uncached));
    await world.drain();

    expect(quantile(uncached, 0.9)).toBeLessThanOrEqual(4 * 400);
  },
);

it('G11: with a timeout of 1 s, and six times the calls that a pool answers, failures end', async () => {
  world = new World();
  const pool = new Pool(world.clock, 10);
  const key = () => `k${Math.floor(world.dice.random() * 500)}`;
  const call = () => world.track(world.apps[0]!.read(key(), () => pool.query(400), { ...LONG, timeout: '1s' }));

  await world.traffic(25, 150, call);
  await world.drain();

  expect(world.failures.filter(({ at }) => at >= 22_000)).toEqual([]);
  expect(pool.queries).toBeLessThanOrEqual(1.1 * 500);
});

describe('G11: a healthy origin is not held back for long', () => {
  let key = 0;
  beforeEach(() => void (world = new World()));
  const call = (load: () => unknown, name?: string, calls?: Call[]) =>
    world.track(world.apps[0]!.read(`k${key++}`, load, { ...LONG, name }), calls);
  const taking = (time: number) => () => world.clock.sleep(time);
  /** From 20 to 600 ms. */
  const varied = () => STEP * Math.round(30 ** world.dice.random());

  it.each<[string, number, () => number, number, number]>([
    ['1,000 keys of 200 ms', 1000, () => 200, Infinity, 200],
    ['1,000 keys whose times vary 30-fold', 1000, varied, Infinity, 600],
    ['200 keys of 20 s', 200, () => 20_000, Infinity, 20_000],
    ['20,000 keys of 10 ms on a pool of 10', 20_000, () => 10, 10, 20_000],
  ])('by %s at once', async (_burst, keys, time, connections, unlimited) => {
    await world.traffic(1, 50, () => call(taking(20), 'other'));
    const pool = new Pool(world.clock, connections);
    for (let count = 0; count < keys; count++) call(() => pool.query(time()));

    expect(await world.drain()).toBeLessThan(unlimited + 3000);
    expect(world.failures).toEqual([]);
  });

  it.each([
    [200, 500],
    [200, 1000],
    [1000, 2000],
  ])('to fail 1,000 keys of %d ms under a short timeout of %d', async (time, timeout) => {
    for (let count = 0; count < 1000; count++) world.track(world.apps[0]!.read(`k${count}`, taking(time), { timeout }));

    expect(await world.drain()).toBeLessThanOrEqual(timeout + 2 * time);
    expect(world.failures).toEqual([]);
  });

  it('when its loads become five times slower for good', async () => {
    await world.traffic(2, 100, () => call(taking(200)));
    await world.traffic(14, 100, () => call(taking(1000)));
    await world.drain();

    expect(world.failures).toEqual([]);
    expect(quantile(world.calls.slice(-400), 1)).toBe(1000);
  });

  it('when the times of 300 loads a second vary 30-fold', async () => {
    await world.traffic(8, 300, () => call(taking(varied())));
    await world.drain();

    expect(quantile(world.calls, 1)).toBeLessThan(3000);
    expect(quantile(world.calls.slice(-1200), 1)).toBeLessThanOrEqual(600);
  });

  it('when 200 loads wait for each other, after quick ones under their name', async () => {
    await world.traffic(1, 50, () => call(taking(20)));
    const started: (() => void)[] = [];
    const together = () => new Promise<void>((end) => started.push(end) === 200 && started.forEach((each) => each()));
    for (let count = 0; count < 200; count++) call(together);

    expect(await world.drain()).toBeLessThan(8000);
    expect(world.failures).toEqual([]);
  });

  it.each([
    ['hangs', 0],
    ['is saturated', 10],
  ])("while another name's origin %s", async (_trouble, connections) => {
    const pool = new Pool(world.clock, connections);
    const healthy: Call[] = [];
    await world.traffic(2, 20, () => call(taking(400), 'ill'));
    await world.traffic(10, 50, () => {
      call(() => pool.query(400), 'ill');
      call(taking(20), 'healthy', healthy);
    });
    await world.drain();

    expect(quantile(healthy, 1)).toBeLessThan(200);
  });
});

it('G11: a key that is invalidated faster than it loads costs a caller about two loads, on four processes', async () => {
  world = new World(4);
  const load = ({ addTags }: { addTags: (tag: string) => void }) => (addTags('table'), world.clock.sleep(2000));

  await world.traffic(20, 20, () => {
    void world.apps[0]!.invalidateTags('table');
    world.track(world.dice.pick(world.apps).read('k', load));
  });
  const calls = world.calls.filter(({ at }) => at > 6000 && at < 16_000);
  await world.drain();

  expect(world.failures).toEqual([]);
  expect(quantile(calls, 1)).toBeLessThanOrEqual(2 * 2000);
  expect(quantile(world.calls, 1)).toBeLessThanOrEqual(3 * 2000);
});
