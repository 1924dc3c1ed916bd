import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';

const fleet = useFleet(3);
const HOT = { ttl: '1h', staleWhileRevalidate: '1h', tags: ['products'] };

/** Calls a `@CachePut` method of the key "row", whose body is `write`. */
function put(replica: Replica, write: unknown): Promise<unknown> {
  return replica.run(({ cache, stampede }, write) => {
    class Rows {
      save() {
        return write();
      }
    }
    const descriptor = Object.getOwnPropertyDescriptor(Rows.prototype, 'save')!;
    stampede.CachePut({ key: 'row' })(Rows.prototype, 'save', descriptor);
    Object.defineProperty(Rows.prototype, 'save', descriptor);
    return cache.bind(new Rows()).save();
  }, write);
}

const readEverywhere = (key: string, options?: object) => fleet.each((replica) => replica.cache.get(key, options));

describe('markTagsStale', () => {
  it('G1, G2: renews 1,000 hot entries under traffic, each once, with nobody waiting', async () => {
    const readers = fleet.replicas.slice(0, 2);
    const origin = new Origin('old');
    for (const replica of readers) {
      await replica.boot({ refresh: { concurrency: 100 } });
      await replica.run(
        async ({ cache, state, sleep }, load, policy) => {
          const keys = Array.from({ length: 1000 }, (_, index) => `product:${index}`);
          const readAll = () => Promise.all(keys.map((key) => cache.getOrSet(key, () => load([key]), policy)));
          state.rounds = [new Set(await readAll())];
          state.traffic = (async () => {
            for (; !state.isOver; await sleep(50)) state.rounds.push(new Set(await readAll()));
          })();
        },
        origin,
        HOT,
      );
    }
    const counters = () => Promise.all(readers.map(async ({ cache }) => (await cache.stats()).names.default));
    const rounds = () =>
      Promise.all(readers.map((replica) => replica.run(({ state }) => state.rounds as Set<string>[])));
    const before = await counters();

    // No load ends while the origin is held, so a round that had to wait for one would never end.
    origin.hold().value = 'new';
    await readers[0]!.cache.markTagsStale(['products']);
    await until(async () => (await counters()).every(({ staleServes }) => staleServes >= 3000));
    origin.release();
    await until(async () => (await rounds()).every((each) => !each.at(-1)!.has('old')));
    for (const replica of readers) await replica.run(({ state }) => ((state.isOver = true), state.traffic));

    const renewed = origin.loads.slice(1000).map(({ ids }) => ids![0]);
    expect([renewed.length, new Set(renewed).size]).toEqual([1000, 1000]);
    expect((await counters()).map(({ misses }) => misses)).toEqual(before.map(({ misses }) => misses));
  });

  it.each([0, 2])('G4: revives nothing that replica %d has invalidated', async (index) => {
    const [current, other] = await fleet.boot({ local: false });
    await current.cache.set('list', 'old', HOT);
    await current.cache.markTagsStale(['products']);
    await fleet.replicas[index]!.cache.invalidateTags(['products']);
    await current.cache.markTagsStale(['products']);
    expect(await other.cache.getOrSet('list', () => 'new', HOT)).toBe('new');
  });
});

describe('@CachePut', () => {
  it.each([
    ['first', [0, 1]],
    ['last', [1, 0]],
  ])('G4: two writers never leave the older value, when the one that began first ends %s', async (_name, order) => {
    const writers = (await fleet.boot({ local: false })).slice(0, 2);
    const origin = new Origin(({ replica }) => `of ${replica}`).hold();
    const puts = [];
    for (const [index, writer] of writers.entries()) {
      puts.push(put(writer, origin));
      await origin.started(index + 1);
    }
    for (const index of order) {
      origin.loads[index]!.finish();
      await puts[index];
    }
    // Either may have been the last to reach the database.
    expect(await readEverywhere('row')).toEqual([undefined, undefined, undefined]);
  });

  it("G4: overtakes another process's load, replaces its copy, and yields to its delete", async () => {
    const [writer, other] = await fleet.boot();
    await other.cache.getOrSet('row', () => 'old');
    const origin = new Origin('old').hold();
    const loading = other.cache.refresh('row', origin);
    await origin.started();
    await put(writer, () => 'new');
    origin.release();
    await loading;
    await until(async () => (await readEverywhere('row')).every((value) => value === 'new'));

    const putting = put(writer, origin.hold());
    await origin.started(2);
    await other.cache.delete('row');
    origin.release();
    await putting;
    expect(await writer.cache.get('row')).toBeUndefined();
  });
});

it("G4: a partial clear takes a literal star, and reaches another process's copies and loads", async () => {
  const [writer, other] = await fleet.boot();
  for (const key of ['a*1', 'ab']) await other.cache.getOrSet(key, () => 'old', HOT);
  const origin = new Origin('old').hold();
  const loading = other.cache.getOrSet('a*2', origin);
  await origin.started();
  for (const options of [{ scope: undefined }, { prefix: '' }, { prefx: 'a' }]) {
    await expect(writer.cache.clear(options)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  }
  expect(await writer.cache.get('a*1')).toBe('old');

  await writer.cache.clear({ prefix: 'a*' });
  origin.release();
  await loading;

  await until(async () => (await other.cache.get('a*1')) === undefined);
  expect([await writer.cache.get('a*2'), await readEverywhere('ab')]).toEqual([undefined, ['old', 'old', 'old']]);
});

it("scopeTags is turned on by the docs' steps in a running fleet, and then keeps tenants apart", async () => {
  const [one, two, plain] = fleet.replicas;
  const boot = (replica: Replica, scopeTags: boolean) =>
    replica.boot(
      (_, more) => ({ local: false, context: { scope: () => 'a', ...more } }),
      scopeTags ? { scopeTags } : {},
    );
  const list = (replica: Replica, scope: string, value: string) =>
    replica.run(
      ({ cache }, scope, value) => cache.getOrSet('list', () => value, { scope, tags: ['products'] }),
      scope,
      value,
    );
  await Promise.all([boot(one, true), boot(two, true), boot(plain, false)]);

  // 1. Every invalidation is unscoped, and reaches the entries of both kinds of replica.
  await list(plain, 'a', 'v1');
  await one.cache.invalidateTags(['products'], { scope: false });
  expect([await list(plain, 'a', 'v2'), await list(one, 'b', 'v2'), await list(plain, 'b', '-')]).toEqual([
    'v2',
    'v2',
    'v2',
  ]);
  await plain.cache.invalidateTags(['products']);
  expect([await list(plain, 'a', 'v3'), await list(one, 'b', 'v3')]).toEqual(['v3', 'v3']);

  // 2. The replica without it is gone, but has left an entry of tenant a that no scoped tag reaches.
  await plain.close();
  await one.cache.invalidateTags(['products']);
  expect([await list(two, 'a', 'v4'), await list(two, 'b', 'v4')]).toEqual(['v4', 'v3']);
  await one.cache.invalidateTags(['products']);
  expect([await list(two, 'a', 'v5'), await list(two, 'b', 'v5')]).toEqual(['v5', 'v3']);
});
