import { useFleet } from '../support/fleet.js';
import { Origin } from '../support/origin.js';

const fleet = useFleet(2);

it.each([0, '', false, null, undefined])('G5: %p is loaded once, and every hit gives it', async (value) => {
  await fleet.boot();
  const origin = new Origin(value, 20);

  const outcomes = [...(await fleet.burst(2, 'k', origin)), ...(await fleet.burst(2, 'k', origin))];

  expect(outcomes).toEqual(Array(8).fill({ value, duration: expect.any(Number) }));
  expect(origin.loads).toHaveLength(1);
});

it('G5: a hit in another process has the types of the miss', async () => {
  const [a, b] = await fleet.boot(({ state }) => {
    class Money {
      cents = 150n;
    }
    state.make = () => {
      const value = {
        at: new Date(1e12),
        id: 2n ** 64n,
        data: Buffer.from([0, 255]),
        text: '2026-01-01T00:00:00.000Z',
        nested: new Map([[NaN, new Set([undefined, new Float32Array([0.5])])]]),
        bare: Object.create(null),
        price: new Money(),
      };
      return Object.assign(value, { self: value });
    };
    return { classes: [Money] };
  });
  await a.run(({ cache, state }) => cache.getOrSet('k', state.make).then(() => {}));

  const comparison = b.run(async ({ cache, state, assert }) => assert.deepEqual(await cache.get('k'), state.make()));

  await expect(comparison).resolves.toBeUndefined();
});

it('G5: an entry of a class that this process lacks is a miss', async () => {
  const [a, b] = fleet.replicas;
  await Promise.all([a.boot(({ state }) => ({ classes: [(state.User = class User {})] })), b.boot()]);
  await a.run(({ cache, state }) => cache.set('k', new state.User()));

  expect(await b.cache.getOrSet('k', () => 'loaded here')).toBe('loaded here');
});

it('G5: a caller who sorts its array in place changes it for nobody else', async () => {
  await fleet.boot();
  const origin = new Origin([3, 1, 2], 20);

  const seen = await fleet.each((replica) =>
    replica.run(async ({ cache }, load) => {
      const readThenSort = async () => {
        const list = await cache.getOrSet('k', load);
        const order = list.join();
        list.sort();
        return order;
      };
      return [...(await Promise.all([readThenSort(), readThenSort()])), await readThenSort(), await readThenSort()];
    }, origin),
  );

  expect(seen.flat()).toEqual(Array(8).fill('3,1,2'));
});
