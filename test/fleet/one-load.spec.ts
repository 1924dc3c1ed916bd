import { catchUp, countLoadTimes, tally } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { withMessages } from '../support/fleet-store.js';
import { Origin } from '../support/origin.js';

const fleet = useFleet();

describe.each([{ local: undefined }, { local: false }])('with %p', (options) => {
  it('G1: 10,000 calls at once on a missing key cause one load, and all get its value', async () => {
    await fleet.boot(options);
    const origin = new Origin('v1').hold();

    const calls = fleet.burst(2500, 'k', origin);
    await origin.started();
    await catchUp(...fleet.replicas);
    origin.release();

    expect(tally(await calls)).toEqual({ v1: 10_000 });
    expect(origin.loads).toHaveLength(1);
    expect(await fleet.locks()).toEqual([]);
  });

  it('G1: instant loads, which end while others are between read and claim, happen once per key', async () => {
    await fleet.boot(options);
    const origin = new Origin('v1');

    for (let key = 0; key < 100; key++) await fleet.burst(3, `k${key}`, origin, { tags: [`t${key}`] });

    expect(origin.loads).toHaveLength(100);
  });
});

it('G1: replicas that read while their connections are still opening cause one load', async () => {
  const origin = new Origin('v1', 100);
  // A provider's factory runs before any lifecycle hook could wait for a connection.
  await fleet.boot(
    ({ stampede, state }, load) => ({
      providers: [
        {
          provide: 'early reader',
          inject: [stampede.CacheService],
          useFactory: (cache) => ({ call: (state.call = cache.getOrSet('k', load)) }),
        },
      ],
    }),
    origin,
  );

  expect(await fleet.each((replica) => replica.run(({ state }) => state.call))).toEqual(['v1', 'v1', 'v1', 'v1']);
  expect(origin.loads).toHaveLength(1);
  expect((await fleet.each((replica) => replica.events('outage'))).flat()).toEqual([]);
});

it('G1: a load of 7 s keeps its 2 s lease, and is the only one', async () => {
  await fleet.boot({ lock: { lease: '2s' } });
  const origin = new Origin('v1', 7000);

  expect(tally(await fleet.burst(25, 'k', origin))).toEqual({ v1: 100 });
  expect(origin.loads).toHaveLength(1);
});

it('G1: @Cached makes the same key in every process, so a method runs once for the fleet', async () => {
  const origin = new Origin('v1', 50);
  await fleet.boot(({ stampede, state }, load) => {
    state.Products = class Products {
      find(query) {
        return load(query);
      }
    };
    const { prototype } = state.Products;
    const descriptor = Object.getOwnPropertyDescriptor(prototype, 'find');
    Object.defineProperty(prototype, 'find', stampede.Cached('1m')(prototype, 'find', descriptor) ?? descriptor);
    return { providers: [state.Products] };
  }, origin);

  const values = await fleet.each((replica) =>
    replica.run(({ app, state }) => app.get(state.Products).find({ page: 1, text: 'x'.repeat(500) })),
  );

  expect(values).toEqual(['v1', 'v1', 'v1', 'v1']);
  expect(origin.loads).toHaveLength(1);
});

it('G1: add stores for exactly one of many callers across the fleet', async () => {
  await fleet.boot();

  for (let round = 0; round < 20; round++) {
    const attempts = await fleet.each((replica) =>
      replica.run(
        ({ cache }, key, ids) => Promise.all(ids.map(async (id) => ({ id, isStored: await cache.add(key, id) }))),
        `k${round}`,
        ['x', 'y', 'z'].map((caller) => caller + replica.index),
      ),
    );
    const winners = attempts.flat().flatMap(({ id, isStored }) => (isStored ? [id] : []));

    expect(winners).toHaveLength(1);
    expect(await fleet.each(({ cache }) => cache.get(`k${round}`))).toEqual(Array(4).fill(winners[0]));
  }
});

withMessages.describe('G1: nobody queues behind the whole fleet', () => {
  const notFound = Object.assign(new Error('no row'), { status: 404 });

  it.each([
    ['always fails', new Error('origin down'), {}, 'origin down'],
    ['answers 404', notFound, {}, 'no row'],
    ['gives a value whose ttl is 0', 'v1', { ttl: () => 0 }, 'v1'],
    ['gives a value over maxValueBytes', 'v'.repeat(2000), {}, 'v'.repeat(2000)],
  ])('when the loader %s, all are answered in three load times', async (_, value, policy, answer) => {
    const replicas = await fleet.boot({ maxValueBytes: 1000 });
    const origin = new Origin(value).hold();

    const calls = fleet.burst(25, 'k', origin, policy);

    expect(await countLoadTimes(origin, replicas, calls)).toBeLessThanOrEqual(3);
    expect(tally(await calls)).toEqual({ [answer]: 100 });
    for (const { index } of replicas) {
      expect(origin.overlapping(({ replica }) => replica === index)).toEqual([]);
    }
    expect(await fleet.locks()).toEqual([]);
  });

  it.each([
    { processes: 1, loadTimes: 2 },
    { processes: 4, loadTimes: 3 },
  ])(
    'when the value is an unregistered entity, 100 callers on $processes processes get their own in $loadTimes load times',
    async ({ processes, loadTimes }) => {
      const replicas = (await fleet.boot()).slice(0, processes);
      const origin = new Origin('Ada').hold();
      const countOwnUsers = async ({ cache }, load, length) => {
        class User {}
        const user = async () => Object.assign(new User(), { name: await load() });
        // It is the lock that is on trial here, and not the limit on loads.
        const find = () => cache.getOrSet('k', user, { maxConcurrentLoads: false });
        const users = await Promise.all(Array.from({ length }, find));
        return new Set(users.filter((user) => user instanceof User)).size;
      };

      const calls = Promise.all(replicas.map((replica) => replica.run(countOwnUsers, origin, 100 / processes)));

      expect(await countLoadTimes(origin, replicas, calls)).toBeLessThanOrEqual(loadTimes);
      expect(await calls).toEqual(Array(processes).fill(100 / processes));
      expect(await fleet.replicas[0].cache.get('k')).toBeUndefined();
    },
  );
});
