import type { CacheMode } from '../../../lib/policy/cache-policy.js';
import type { App, Options } from '../support/app.js';
import { Dice } from '../support/dice.js';
import { app, clock, newReplica, origin, read, startRead, times } from '../support/rig.js';

const stats = (of = app, name = 'default') => of.engine.stats().names[name]!;
const settle = (of = app) => clock.run(of.engine.idle());

describe.each(['off', 'shadow'] as const)('with the mode %s', (mode) => {
  it('each caller gets what its own loader gave, with no wait for another', async () => {
    const other = newReplica();
    await clock.run(app.set('cached', 'old'));
    origin.takes = 50;
    const calls = ['k', 'cached'].flatMap((key) => [app, app, other].map((by) => startRead({ mode }, by, key)));
    await clock.advance(50);
    expect(calls.map(({ value }) => value).sort()).toEqual(['v1', 'v2', 'v3', 'v4', 'v5', 'v6']);
  });

  it('a caller gets no old value in place of an error, and no old error', async () => {
    const options = { ttl: '1s', staleIfError: '1h', staleWhileRevalidate: '1h', errorTtl: '1h' };
    await read(options);
    await clock.advance(2000);
    origin.error = new Error('down');
    await expect(read({ ...options, mode })).rejects.toThrow('down');
    origin.error = undefined;
    expect(await read({ ...options, mode })).toBe('v3');
  });

  it('a batch is one load of all its ids', async () => {
    await clock.run(app.set('a', 'old'));
    const values = await clock.run(app.readMany(['a', 'b', 'c'], origin.loadMany, { mode }));
    expect(values).toEqual(['a:v1', 'b:v1', 'c:v1']);
  });

  it.each<[string, (by: App) => Promise<unknown>]>([
    ['key', (by) => by.delete('part')],
    ['tags', (by) => by.invalidateTags('declared')],
    ['resultTags', (by) => by.invalidateTags('of the result')],
  ])("a page is still cached, and ends with its part's %s", async (_, end) => {
    const options = { tags: ['declared'], resultTags: () => ['of the result'] };
    await clock.run(app.read('part', () => 'the row', options));
    let loads = 0;
    const part = () => app.read('part', () => (loads++, 'the row'), { ...options, mode });
    const page = () => clock.run(app.read('page', part));
    await page();
    await page();
    expect(loads).toBe(1);
    await clock.run(end(app));
    await page();
    expect([loads, app.warnings]).toEqual([2, []]);
  });

  it.each<[string, Options, (context: any) => unknown]>([
    ['ttl', { ttl: '1s' }, () => 1],
    ['ttl function', { ttl: () => '1s' }, () => 1],
    ['setTtl', {}, ({ setTtl }) => setTtl('1s')],
    ['notFoundTtl', { notFoundTtl: '1s', isFailure: () => false }, () => Promise.reject(new Error('none'))],
  ])("a page is fresh for no longer than its part's %s", async (_, policy, load) => {
    let loads = 0;
    const part = (loader: typeof load) => app.read('part', loader, { ttl: '1h', ...policy, mode }).catch(() => {});
    const page = () => clock.run(app.read('page', () => (loads++, part(load)), { ttl: '1h' }));
    // In shadow, this load is the one that fills the cache.
    void part(() => clock.sleep(500));
    await clock.advance(10);
    await page();
    await page();
    expect(loads).toBe(1);
    await clock.advance(1001);
    await page();
    expect(loads).toBe(2);
  });

  it('a page is not stored if its part says not to store it', async () => {
    await clock.run(app.set('part', 'the row'));
    const part = () => app.read('part', ({ setTtl }) => (setTtl(0), 'the row'), { mode });
    await clock.run(app.read('page', part, { staleWhileRevalidate: '1h' }));
    expect(await clock.run(app.getEntry('page'))).toBeUndefined();
  });
});

describe('the mode in force', () => {
  it('off stores nothing, and the invalidations made meanwhile hold', async () => {
    await read();
    expect([await read({ mode: 'off' }), await read({ mode: 'off' }, app, 'new')]).toEqual(['v2', 'v3']);
    expect(await clock.run(app.get('new'))).toBeUndefined();
    await clock.run(app.delete('k', { mode: 'off' }));
    expect(await read()).toBe('v4');
    expect(stats().bypassed).toBe(2);
  });

  it("is an override's for a name, else that for all, else the policy's", async () => {
    const byName = new Map<string, CacheMode | null>(Object.entries({ kept: 'on', lifted: null }));
    app.engine.modes.override({ all: 'off', byName });
    const sourceOf = async (name: string, mode: CacheMode) =>
      (await clock.run(app.readEntry(name, origin.load, { name, mode }))).source;
    const sources = [await sourceOf('kept', 'off'), await sourceOf('lifted', 'on'), await sourceOf('other', 'on')];
    expect(sources).toEqual(['load', 'load', 'bypass']);
    app.engine.modes.override({ all: null, byName: new Map() });
    expect(await sourceOf('other', 'on')).toBe('load');
  });
});

describe('shadow', () => {
  const SHADOW = { mode: 'shadow' } as const;

  it('fills the cache, and counts what it would have saved', async () => {
    const load = () => clock.sleep(40).then(() => 'same');
    for (let call = 0; call < 3; call++) await clock.run(app.read('k', load, SHADOW));
    expect(stats()).toMatchObject({ shadow: { hits: 2, misses: 1, timeSaved: 80 }, verified: 2, loads: 3 });
    expect(stats()).toMatchObject({ localHits: 0, misses: 0, timeSaved: 0, uncacheable: 0, loadTime: 120 });
    expect(await read()).toBe('same');
  });

  it('reports what it would have got wrong, and leaves no such entry to be served', async () => {
    expect([await read(SHADOW), await read(SHADOW)]).toEqual(['v1', 'v2']);
    await settle();
    expect(app.told('mismatch', 'key')).toEqual(['k']);
    expect(await read()).toBe('v3');
  });

  /** A minute of pages, parts and batches on three replicas, with writes. Gives each name's hit rate. */
  async function hitRates(mode: CacheMode, policy: Options) {
    const replicas = times(3, () => newReplica());
    const dice = new Dice(7);
    const rows = times(200, () => 0);
    const skewed = () => Math.floor(rows.length * dice.random() ** 3);
    const select = (id: number) => clock.sleep(20).then(() => rows[id]);
    const options = (name: string) => ({ ...policy, mode, name });
    const row = (by: App, id: number) => by.read(`${mode} ${id}`, () => select(id), options('rows'));
    const many = async (keys: string[]) =>
      new Map(await Promise.all(keys.map(async (key) => [key, await select(Number(key.split(' ')[1]))] as const)));
    for (let call = 0; call < 1000; call++) {
      const [by, id, kind] = [replicas[call % 3]!, skewed(), dice.random()];
      if (kind < 0.04) void (rows[id]!++, by.delete(`${mode} ${id}`));
      else if (kind < 0.5) void row(by, id);
      else if (kind < 0.8) void by.read(`${mode} page ${id}`, () => row(by, id), options('pages'));
      else void by.readMany([`${mode} ${id}`, `${mode} ${(id + 1) % 200}`], many, options('lists'));
      await clock.advance(60);
    }
    await Promise.all(replicas.map((replica) => settle(replica)));
    return ['rows', 'pages', 'lists'].map((name) => {
      const all = replicas.map((replica) => stats(replica, name));
      const sum = (count: (of: (typeof all)[0]) => number) => all.reduce((total, one) => total + count(one), 0);
      expect(sum(({ mismatches }) => mismatches)).toBe(0);
      const hits = sum((one) => one.shadow.hits + one.localHits + one.storeHits + one.staleServes);
      return (100 * hits) / (hits + sum((one) => one.shadow.misses + one.misses));
    });
  }

  it.each<Options>([{ ttl: '10s' }, { ttl: '5s', staleWhileRevalidate: '10s', refreshAhead: 0.3 }])(
    'predicts the hit rate that "on" then gets on the same traffic to within five points, with %j',
    async (policy) => {
      const predicted = await hitRates('shadow', policy);
      const got = await hitRates('on', policy);
      for (const [index, rate] of got.entries()) {
        expect(rate).toBeGreaterThan(20);
        expect(rate).toBeLessThan(90);
        expect(Math.abs(predicted[index]! - rate)).toBeLessThan(5);
      }
    },
  );
});

describe('stats', () => {
  it('add up the time that loads took, and that hits saved; a batch saves one load', async () => {
    origin.takes = 40;
    const options = { ttl: '1s', staleWhileRevalidate: '1h' };
    for (const pause of [0, 0, 2000]) await clock.advance(pause).then(() => read(options));
    for (let call = 0; call < 2; call++) await clock.run(app.readMany(['a', 'b'], origin.loadMany, { name: 'many' }));
    await settle();
    expect(stats()).toMatchObject({ loads: 2, loadTime: 80, timeSaved: 80 });
    expect(stats(app, 'many')).toMatchObject({ loads: 2, loadTime: 80, timeSaved: 40 });
  });

  it.each<[string, (context: any) => unknown]>([
    ['value', () => () => {}],
    ['size', () => 'x'.repeat(2 ** 21)],
    ['private', ({ keepPrivate }) => keepPrivate()],
    ['ttl', ({ setTtl }) => setTtl(0)],
    ['dependency', () => app.read('part', ({ setTtl }) => setTtl(0), { name: 'part' })],
  ])('count a result that is not cached for its %s', async (reason, loader) => {
    await clock.run(app.read('k', loader));
    const { uncacheable, whyUncacheable } = stats();
    expect([uncacheable, Object.entries(whyUncacheable).filter(([, count]) => count)]).toEqual([1, [[reason, 1]]]);
  });

  it('count each of the callers who then load for themselves', async () => {
    await clock.run(Promise.all(times(3, () => app.read('k', ({ keepPrivate }) => keepPrivate()))));
    expect(stats().whyUncacheable.private).toBe(3);
  });
});
