import type { App, Options } from '../unit/support/app.js';
import { type Call, Pool, quantile, STEP, World } from './cold-traffic.js';

const LONG: Options = { ttl: '10m' };
const show = (...figures: unknown[]) =>
  process.env.SIMULATION_SHOW &&
  process.stderr.write(`${expect.getState().currentTestName?.slice(-60)}: ${figures.join(' ')}\n`);

describe('G11: four processes with pools of 10, 2,000 calls a second over 20,000 keys, and queries of 400 ms', () => {
  type Read = (app: App, rank: number, query: () => Promise<unknown>) => Promise<unknown>;
  const single: Read = (app, rank, query) => app.read(`k${rank}`, query, LONG);
  const spread: Read = (app, rank, query) => app.read(`k${rank}`, query, { ...LONG, name: `name ${rank % 50}` });
  const nested: Read = (app, rank, query) =>
    app.read(`page ${rank}`, () => app.read(`k${rank}`, query, { ...LONG, name: 'part' }), { ...LONG, name: 'page' });

  it.each<[string, Read, boolean]>([
    ['under one name, after a flush', single, true],
    ['under fifty names, in new processes', spread, false],
    ['nested, in new processes', nested, false],
    ...(process.env.SIMULATION_SHOW
      ? ([
          ['one name, new', single, false],
          ['fifty, flush', spread, true],
          ['nested, flush', nested, true],
        ] as any)
      : []),
  ])(
    'warm the cache at full speed %s',
    async (_how, read, hasRun) => {
      const world = new World(4);
      const pools = world.apps.map(() => new Pool(world.clock, 10));
      const loaded = new Set<number>();
      let queries = 0;
      const call = (rank: number, process = Math.floor(world.dice.random() * 4)) => {
        const query = () => (queries++, loaded.add(rank), pools[process]!.query(400));
        world.track(read(world.apps[process]!, rank, query));
      };
      let other = 20_000;
      if (hasRun) await world.traffic(20, 20, () => call(other++));
      const start = world.clock.now();
      const uncached: Call[] = [];
      const rank = world.zipf(20_000);

      await world.traffic(
        60,
        2000,
        () => call(rank()),
        () => world.track(pools[0]!.query(400), uncached),
      );
      await world.clock.advance(2000);

      const last = world.calls.filter(({ at }) => at >= start + 50_000);
      const quick = last.filter(({ took, error }) => took <= 2000 && !error).length / last.length;
      show(
        quick.toFixed(3),
        quantile(uncached, 0.5),
        quantile(uncached, 0.95),
        queries,
        loaded.size,
        pools[0]!.mostInFlight,
      );
      expect(quick).toBeGreaterThanOrEqual(0.85);
      expect(quantile(uncached, 0.5)).toBeLessThanOrEqual(4 * 400);
      expect(queries).toBe(loaded.size);
      expect(world.apps.map(({ warnings }) => warnings)).toEqual(Array(4).fill([expect.stringContaining('saturated')]));
      await world.drain();
      // A load may queue for its timeout, and then run for as long.
      expect(quantile(world.calls, 1)).toBeLessThanOrEqual(60_000);
      expect(await world.leftovers()).toEqual([]);
    },
    180_000,
  );
});

it.each([
  [100, 3000, 300, 30],
  [400, 500, 100, 25],
])('G11: with a timeout of 1 s and queries of %d ms on a pool of 10, failures end', async (takes, keys, rate, by) => {
  const world = new World();
  const pool = new Pool(world.clock, 10);
  const call = () =>
    world.apps[0]!.read(`k${Math.floor(world.dice.random() * keys)}`, () => pool.query(takes), {
      ...LONG,
      timeout: '1s',
    });

  await world.traffic(by + 10, rate, () => world.track(call()));
  await world.drain();

  show(world.failures.length, world.failures.at(-1)?.at, pool.queries, pool.mostInFlight);
  expect(world.failures.filter(({ at }) => at >= by * 1000)).toEqual([]);
  expect(pool.queries).toBeLessThanOrEqual(1.1 * keys);
});

describe('G11: a healthy origin is not held back for long', () => {
  let world: World;
  let key: number;
  beforeEach(() => {
    world = new World();
    key = 0;
  });
  const call = (load: () => unknown, options?: Options) =>
    world.track(world.apps[0]!.read(`k${key++}`, load, { ...LONG, ...options }));
  const taking = (time: () => number) => () => world.clock.sleep(time());
  /** From 20 to 600 ms. */
  const varied = () => STEP * Math.round(30 ** world.dice.random());

  describe.each([
    ['a new process', false],
    ['one that has run other names', true],
  ])('in %s', (_process, hasRun) => {
    beforeEach(
      () =>
        hasRun &&
        world.traffic(5, 50, () =>
          call(
            taking(() => 20),
            { name: 'other' },
          ),
        ),
    );

    it.each<[string, number, () => number, number, number]>([
      ['1,000 keys of 200 ms', 1000, () => 200, Infinity, 200],
      ['1,000 keys whose times vary 30-fold', 1000, varied, Infinity, 600],
      ['200 keys of 20 s', 200, () => 20_000, Infinity, 20_000],
      ['20,000 keys of 10 ms on a pool of 10', 20_000, () => 10, 10, 20_000],
    ])('by %s at once', async (_burst, keys, time, connections, unlimited) => {
      const pool = new Pool(world.clock, connections);
      for (let count = 0; count < keys; count++) call(() => pool.query(time()));
      const took = await world.drain();

      show(took - unlimited);
      expect(world.failures).toEqual([]);
      expect(took).toBeLessThan(unlimited + 3000);
    });
  });

  it.each([40, 200])('when its loads of %d ms become five times slower for good', async (takes) => {
    await world.traffic(10, 100, () => call(taking(() => takes)));
    await world.traffic(30, 100, () => call(taking(() => 5 * takes)));
    await world.drain();

    show(quantile(world.calls, 0.9), quantile(world.calls, 1), quantile(world.calls.slice(-1000), 1));
    expect(world.failures).toEqual([]);
    expect(quantile(world.calls.slice(-1000), 1)).toBe(5 * takes);
  });

  it.each([50, 500])('when the times of %d loads a second vary 30-fold', async (rate) => {
    await world.traffic(40, rate, () => call(taking(varied)));
    await world.drain();

    show(quantile(world.calls, 0.5), quantile(world.calls, 0.99), quantile(world.calls, 1));
    expect(quantile(world.calls, 0.99)).toBeLessThan(1000);
  });

  it('when quick loads are followed by a burst of slow ones, under one name', async () => {
    await world.traffic(5, 50, () => call(taking(() => 20)));
    for (let count = 0; count < 200; count++) call(taking(() => 20_000));

    show(await world.drain());
    expect(world.failures).toEqual([]);
  });

  it('when loads wait for each other, as under a DataLoader', async () => {
    await world.traffic(5, 50, () => call(taking(() => 20)));
    const started: (() => void)[] = [];
    const together = () => new Promise<void>((end) => started.push(end) === 200 && started.forEach((each) => each()));
    for (let count = 0; count < 200; count++) call(together);

    show(await world.drain());
    expect(world.failures).toEqual([]);
  });

  it.each([
    ['hangs', () => new Promise(() => {})],
    ['is saturated', () => world.clock.sleep(0).then(() => (pool ??= new Pool(world.clock, 10)).query(400))],
  ])("while another name's origin %s", async (_trouble, load) => {
    pool = undefined;
    const healthy: Call[] = [];
    await world.traffic(3, 20, () =>
      call(
        taking(() => 400),
        { name: 'ill' },
      ),
    );
    await world.traffic(40, 100, () => {
      call(load, { name: 'ill' });
      world.track(
        world.apps[0]!.read(
          `k${key++}`,
          taking(() => 20),
          LONG,
        ),
        healthy,
      );
    });
    await world.drain();

    show(quantile(healthy, 0.5), quantile(healthy, 0.9), quantile(healthy, 1), pool?.mostInFlight);
    expect(healthy.filter(({ error }) => error)).toEqual([]);
    expect(quantile(healthy, 0.9)).toBeLessThan(500);
  });
  let pool: Pool | undefined;
});

it('G11: a key that is invalidated faster than it loads costs a caller about two loads, on four processes', async () => {
  const world = new World(4);
  const load = ({ addTags }: { addTags: (tag: string) => void }) => (addTags('table'), world.clock.sleep(2000));

  await world.traffic(40, 20, () => {
    void world.apps[0]!.invalidateTags('table');
    world.track(world.dice.pick(world.apps).read('k', load));
  });
  const calls = world.calls.filter(({ at }) => at > 6000 && at < 34_000);
  await world.drain();

  show(quantile(calls, 0.5), quantile(calls, 1), quantile(world.calls, 1));
  expect(world.failures).toEqual([]);
  expect(quantile(calls, 1)).toBeLessThanOrEqual(2 * 2000);
  expect(quantile(world.calls, 1)).toBeLessThanOrEqual(3 * 2000);
});
