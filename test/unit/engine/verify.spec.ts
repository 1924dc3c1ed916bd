import { AsyncLocalStorage } from 'node:async_hooks';
import { NO_CONTEXT } from '../../../lib/engine/common/settings.js';
import { GRACE } from '../../../lib/engine/verify/mismatches.js';
import type { Options } from '../support/app.js';
import { app, clock, newApp, newReplica, origin, startRead, store, times } from '../support/rig.js';

let row: unknown;
let loads: number;
beforeEach(() => {
  row = { id: 1, lines: [{ price: 5 }] };
  loads = 0;
});

const CHANGED = { id: 1, lines: [{ price: 987 }] };
const VERIFIED = { verify: 1, tags: ['rows'] };
const load = async () => (loads++, structuredClone(row));
const read = (options: Options = VERIFIED, reader = app, key = 'k') => clock.run(reader.read(key, load, options));
const settle = (of = app) => clock.run(of.engine.idle());
const stats = (of = app, name = 'default') => of.engine.stats().names[name]!;

/** Leaves the wrong entry found, and its invalidation awaited. */
async function findDifference(options: Options = VERIFIED, reader = app) {
  await read(options, reader);
  row = CHANGED;
  await read(options, reader);
  await clock.advance(100);
}

describe('verify', () => {
  it('loads local hits and hits in the store again, and leaves a right entry alone', async () => {
    const other = newReplica();
    await read();
    await read();
    await read(VERIFIED, other);
    await Promise.all([settle(), settle(other)]);
    expect(loads).toBe(3);
    expect(stats()).toMatchObject({ localHits: 1, verified: 1, mismatches: 0, loads: 2, uncacheable: 0 });
    expect(stats(other)).toMatchObject({ storeHits: 1, verified: 1, mismatches: 0 });
    expect(await clock.run(app.get('k'))).toEqual(row);
  });

  it('takes the given fraction of hits, and by default none', async () => {
    let draws = 0;
    const dice = newApp({ random: () => (draws++ % 10) / 10 });
    await read({}, dice);
    for (let hit = 0; hit < 20; hit++) await read({}, dice);
    expect(loads).toBe(1);
    for (let hit = 0; hit < 20; hit++) await read({ verify: 0.3 }, dice);
    await settle(dice);
    expect(stats(dice).verified).toBe(6);
  });

  it('ends a wrong entry at once in every process, and G8: reports it without a value', async () => {
    const other = newReplica();
    await read();
    await read({ tags: ['rows'] }, other);
    await clock.advance(700);
    row = CHANGED;
    await read();
    await clock.advance(100);
    expect(await read({ tags: ['rows'] }, other)).toEqual(CHANGED);
    expect(stats().mismatches).toBe(0);

    await read(VERIFIED, app, 'k3');
    row = 'another';
    await read(VERIFIED, app, 'k3');
    await settle();
    expect(app.events.filter(({ type }) => type === 'mismatch')).toEqual([
      { type: 'mismatch', name: 'default', key: 'k', age: 700, path: 'lines[0].price' },
      { type: 'mismatch', name: 'default', key: 'k3', age: 0, path: '' },
    ]);
    expect(app.warnings).toEqual([expect.stringContaining('write verify: { rate: 1, ignore: ["lines[].price"] }.')]);
    expect(app.warnings[0]).not.toContain('987');
  });

  it('does not suggest ignoring every item of a list', async () => {
    row = [1];
    await read();
    row = [1, 2];
    await read(VERIFIED);
    await settle();
    expect(app.warnings).toEqual([expect.stringMatching(/at \[1\], .* write verify: 0\.$/)]);
  });

  it('excuses the paths in ignore', async () => {
    await findDifference({ verify: { rate: 1, ignore: ['lines[].price'] } });
    await settle();
    expect(stats()).toMatchObject({ verified: 1, mismatches: 0, loads: 2 });
  });

  it('finds a wrong part behind a page that is hit in its place, and ends both', async () => {
    const dice = newApp({ random: () => 0.5 });
    const part = () => dice.read('k', load, { name: 'part', verify: 0.01 });
    const page = () => clock.run(dice.read('page', part, { verify: 1 }));
    await page();
    row = CHANGED;
    await page();
    await settle(dice);
    expect(dice.told('mismatch', 'name')).toEqual(['part']);
    expect(await page()).toEqual(CHANGED);
  });

  it('finds a row that has gone, and one that has come', async () => {
    const options = { verify: 1, notFoundTtl: '1m', isFailure: () => false };
    const find = (key: string, isThere: boolean) =>
      clock.run(app.readMany([key], (keys) => new Map(isThere ? [[keys[0], 1]] : []), options));
    for (const [key, before, after] of [['gone', true, false] as const, ['come', false, true] as const]) {
      await find(key, before);
      await find(key, before);
      await find(key, after);
    }
    await settle();
    expect(app.told('mismatch', 'key')).toEqual(['gone', 'come']);
  });

  it('verifies the hits of a batch in one load', async () => {
    const rows = new Map(Object.entries({ a: 1, b: 2, c: 3 }));
    const asked: string[][] = [];
    const many = () => clock.run(app.readMany([...rows.keys()], (keys) => (asked.push(keys), rows), { verify: 1 }));
    await many();
    rows.set('b', 0);
    expect(await many()).toEqual([1, 2, 3]);
    await settle();
    expect(asked).toEqual(times(2, () => ['a', 'b', 'c']));
    expect(app.told('mismatch', 'key')).toEqual(['b']);
  });

  it('loads in the context of the hit, under aroundRefresh', async () => {
    const tenants = new AsyncLocalStorage<string>();
    const wrapped: unknown[] = [];
    const hook = (run: () => Promise<void>) => (wrapped.push(tenants.getStore()), run());
    const own = newApp({ context: { ...NO_CONTEXT, aroundRefresh: () => hook } });
    const as = (tenant: string) => tenants.run(tenant, () => own.read('k', () => tenants.getStore(), { verify: 1 }));
    await clock.run(as('a'));
    await clock.run(Promise.all([as('a'), as('b'), as('a')]));
    await settle(own);
    expect(wrapped).toEqual(['a', 'b', 'a']);
    expect(stats(own)).toMatchObject({ verified: 3, mismatches: 1 });
  });
});

describe('verify raises no false alarm', () => {
  const invalidations = {
    delete: (by: typeof app) => by.delete('k'),
    set: (by: typeof app) => by.set('k', CHANGED),
    markStale: (by: typeof app) => by.markStale('k'),
    invalidateTags: (by: typeof app) => by.invalidateTags('rows'),
    markTagsStale: (by: typeof app) => by.markTagsStale('rows'),
    clear: (by: typeof app) => by.clear(),
  };
  const deaf = () => {
    const replica = newReplica();
    replica.connection.delays = (leg) => (leg === 'message' ? Infinity : 0);
    return replica;
  };

  it.each(Object.entries(invalidations))('over a %s that is on its way, and whose message is lost', async (_, end) => {
    const reader = deaf();
    await findDifference(VERIFIED, reader);
    await clock.advance(GRACE - 200);
    await clock.run<unknown>(end(app));
    await settle(reader);
    expect(stats(reader)).toMatchObject({ verified: 1, mismatches: 0 });
  });

  it.each(Object.entries(invalidations))('over a local copy that has not heard of a %s', async (_, end) => {
    const reader = deaf();
    await read(VERIFIED, reader);
    row = CHANGED;
    await clock.run<unknown>(end(app));
    await read(VERIFIED, reader);
    await settle(reader);
    expect(stats(reader)).toMatchObject({ localHits: 1, verified: 1, mismatches: 0 });
  });

  it('over an entry whose tag was marked stale, which keeps its stale window', async () => {
    const reader = deaf();
    const options = { ...VERIFIED, staleWhileRevalidate: '1h' };
    await read(options, reader);
    row = CHANGED;
    await clock.run(app.markTagsStale('rows'));
    await read(options, reader);
    await settle(reader);
    expect(await clock.run(app.getEntry('k'))).toMatchObject({ stale: true });
  });

  it('over a page that is built again from a lagging copy of its part', async () => {
    const reader = deaf();
    const page = (by: typeof app, key: string) => clock.run(by.read(key, () => by.read('k', load), { verify: 1 }));
    await page(reader, 'other page');
    row = CHANGED;
    await clock.run(app.delete('k'));
    await page(app, 'page');
    expect(await page(reader, 'page')).toEqual(CHANGED);
    await settle(reader);
    expect(stats(reader)).toMatchObject({ verified: 1, mismatches: 0 });
  });

  it('in an outage, which holds invalidations up', async () => {
    await findDifference();
    store.setOutage('it is down');
    await settle();
    expect(stats()).toMatchObject({ verified: 1, mismatches: 0 });
  });

  it('over a load that fails, or whose result is private', async () => {
    await read();
    const loaders = [() => Promise.reject(new Error('down')), ({ keepPrivate }: any) => (keepPrivate(), 'mine')];
    for (const loader of loaders) await clock.run(app.read('k', loader, VERIFIED));
    await settle();
    expect(stats()).toMatchObject({ loads: 3, verified: 0, mismatches: 0, failures: 0 });
    expect(await clock.run(app.get('k'))).toEqual(row);
  });
});

describe('what verify adds to the origin', () => {
  const keys = times(150, (index) => `k${index}`);
  const fill = (by = app) => clock.run(Promise.all(keys.map((key) => by.set(key, 'v', { ttl: '1h' }))));

  it('is one load at a time for all the caches of a process, from a bounded queue', async () => {
    const second = newApp();
    await fill();
    origin.takes = 10;
    const hits = [app, second].flatMap((by) => keys.map((key) => startRead({ verify: 1, name: key }, by, key)));
    await clock.advance(0);
    expect(hits.every(({ value }) => value === 'v')).toBe(true);
    await Promise.all([settle(), settle(second)]);
    expect([origin.loads, origin.mostAtOnce]).toEqual([200, 1]);
  });

  it('is still one once that load has passed its timeout', async () => {
    await fill();
    origin.takes = 500;
    for (const key of keys.slice(0, 3)) startRead({ verify: 1, timeout: 100 }, app, key);
    await clock.advance(2000);
    expect([origin.loads, origin.mostAtOnce]).toEqual([3, 1]);
  });

  it('is nothing while loads of any name queue', async () => {
    await read();
    origin.takes = 2000;
    times(3, (index) => startRead({ name: 'slow', maxConcurrentLoads: 1 }, app, `cold${index}`));
    await clock.advance(1500);
    expect(app.warnings).toEqual([expect.stringContaining('saturated')]);
    await read();
    await settle();
    expect(loads).toBe(1);
    await read();
    await settle();
    expect(loads).toBe(2);
  });

  it('holds up no other cache once its own has closed', async () => {
    const second = newApp();
    await fill();
    origin.takes = Infinity;
    startRead({ verify: 1 }, second, 'k0');
    await clock.advance(10);
    await clock.run(second.engine.close());
    await read({ verify: 1 }, app, 'k1');
    await clock.advance(10);
    expect(loads).toBe(1);
  });
});
