import type { Options } from '../support/app.js';
import { app, clock, newApp, origin, read, times, watch } from '../support/rig.js';

describe('G7: a load that asks for its own key', () => {
  const OWN_KEY = { code: 'INVALID_KEY', message: expect.stringContaining('would wait for itself') };

  it('fails at once', async () => {
    await read();
    await expect(app.refresh('k', () => app.read('k', origin.load))).rejects.toMatchObject(OWN_KEY);
  });

  it('fails at once at any depth', async () => {
    const tracked = newApp();
    const via = (key: string, next: () => unknown) => () => tracked.read(key, () => clock.sleep(1).then(next));
    await expect(
      clock.run(
        via(
          'a',
          via(
            'b',
            via('a', () => 1),
          ),
        )(),
      ),
    ).rejects.toMatchObject(OWN_KEY);
    expect(clock.now()).toBe(2);
  });

  it('fails at once when two loads ask for each other', async () => {
    const tracked = newApp();
    const ask = (key: string, other: string) =>
      tracked.read(key, () => clock.sleep(1).then(() => tracked.read(other, () => 1)));
    const outcomes = await clock.run(Promise.allSettled([ask('a', 'b'), ask('b', 'a')]));
    expect([outcomes, clock.now()]).toMatchObject([times(2, () => ({ reason: OWN_KEY })), 1]);
  });

  it('may still `get` it, read another version of it, or read it once the load has ended', async () => {
    const tracked = newApp();
    let later!: Promise<unknown>;
    const loader = async () => {
      later = clock.sleep(10).then(() => tracked.read('k', origin.load));
      return [await tracked.get('k'), await tracked.read('k', () => 'old shape', { version: 1 })];
    };
    expect(await tracked.read('k', loader)).toEqual([undefined, 'old shape']);
    expect(await clock.run(later)).toEqual([undefined, 'old shape']);
  });
});

describe('maxConcurrentLoads with nested loads', () => {
  const capped: Options = { name: 'pool', maxConcurrentLoads: 5 };
  const product = (id: unknown) => app.read(`product ${id}`, origin.load, capped);
  const page = (id: number, load: () => unknown, options = capped) =>
    app.read(`page ${id}`, () => clock.sleep(10).then(load), options);
  beforeEach(() => (origin.takes = 100));

  it('answers five pages that each need a product', async () => {
    expect(await clock.run(Promise.all(times(5, (id) => page(id, () => product(id)))))).toHaveLength(5);
    expect([clock.now(), origin.mostAtOnce]).toEqual([110, 5]);
  });

  it.each([1, 5, 8])('never passes the cap when %d pages fan out to 100 products', async (pages) => {
    const fanOut = (id: number) => Promise.all(times(100, (index) => product(`${id} ${index}`)));
    await clock.run(Promise.all(times(pages, (id) => page(id, () => fanOut(id)))));
    expect([origin.loads, origin.mostAtOnce]).toEqual([100 * pages, 5]);
  });

  it('makes room for a load that it joins, which another caller has queued', async () => {
    const pages = times(5, (id) => page(id, () => product('shared')));
    watch(product('shared'));
    expect(await clock.run(Promise.all(pages))).toEqual(times(5, () => 'v1'));
    expect(clock.now()).toBe(110);
  });

  it('does so through a load of another name, also one that it has only joined', async () => {
    const section = () => app.read('section', () => product(1));
    const pages = times(5, (id) => page(id, section));
    watch(section());
    expect(await clock.run(Promise.all(pages))).toEqual(times(5, () => 'v1'));
    expect(clock.now()).toBe(110);
  });

  it('leaves its slot to a nested load that outlives it', async () => {
    const one: Options = { name: 'pool', maxConcurrentLoads: 1 };
    const starts = () => watch(app.read('inner', origin.load, one)) && clock.sleep(10);
    watch(app.read('outer', starts, one));
    await read(one);
    expect(origin.starts).toEqual([0, 100]);
  });

  it('holds no slot while it waits, and takes one again before it goes on', async () => {
    const token = () => app.read('token', () => clock.sleep(1000));
    await clock.run(
      Promise.all(times(20, (id) => app.read(`page ${id}`, (load) => token().then(() => origin.load(load)), capped))),
    );
    expect([origin.starts[0], origin.mostAtOnce]).toEqual([1000, 5]);
  });

  it('ends loads under two capped names that nest both ways round', async () => {
    const under = (name: string, key: string, load: () => unknown) =>
      app.read(key, () => clock.sleep(10).then(load), { name, maxConcurrentLoads: 1 });
    const crossed = [under('a', '1', () => under('b', '2', () => 2)), under('b', '3', () => under('a', '4', () => 4))];
    expect(await clock.run(Promise.all(crossed))).toEqual([2, 4]);
  });
});
