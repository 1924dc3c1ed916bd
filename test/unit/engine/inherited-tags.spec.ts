import type { LoadContext } from '../../../lib/index.js';
import { BUILT_IN_POLICY } from '../../../lib/policy/policy.js';
import { type App, MAX_LAG, type Options } from '../support/app.js';
import { app as plain, clock, newReplica, origin, times, watch } from '../support/rig.js';

const inheriting = () => newReplica();
const PRODUCT: Options = { tags: ['product'], ttl: '1h' };
let app: ReturnType<typeof inheriting>;
let pages: number;

beforeEach(() => {
  app = inheriting();
  pages = 0;
});

const product = (reader: App = app, options = PRODUCT) => reader.read('product', origin.load, options);
const page = (part: () => unknown = product, options: Options = { ttl: '1h' }) =>
  app.readEntry('page', async () => (pages++, part()), options);
const show = async (...args: Parameters<typeof page>) => (await clock.run(page(...args))).value;
const invalidate = (tag = 'product') => clock.run(app.invalidateTags(tag));

describe('G4: a page ends with the tags of its product', () => {
  it.each<[string, () => unknown]>([
    ['a miss', () => {}],
    ['a local hit', () => clock.run(product())],
    ['a hit in the store', () => clock.run(product(inheriting()))],
    ['a load that it joins', () => (watch(product()), clock.advance(10))],
    ["another process's load", () => (watch(product(inheriting())), clock.advance(10))],
  ])('when that is %s', async (_how, prepare) => {
    origin.takes = 100;
    await prepare();
    expect([await show(), await show()]).toEqual(['v1', 'v1']);
    await invalidate();
    expect([await show(), pages]).toEqual(['v2', 2]);
  });

  it.each<[string, () => unknown]>([
    ['three levels down', () => app.read('section', () => app.read('box', () => product()))],
    ['in a batch', () => app.readMany(['a', 'b'], origin.loadMany, PRODUCT)],
    ['left out of a batch', () => app.readMany(['a'], () => new Map(), PRODUCT).then(() => 'none')],
    ['read by get', () => app.set('part', 1, PRODUCT).then(() => app.get('part'))],
    ['from resultTags', () => product(app, { resultTags: () => ['product'] })],
    ['from addTags', () => app.read('part', ({ addTags }) => addTags('product'))],
    ['of a call that throws', () => app.read('part', () => JSON.parse(''), PRODUCT).catch(() => 'none')],
    [
      'added by a load that throws',
      () => app.read('part', ({ addTags }) => JSON.parse(addTags('product')!)).catch(() => 0),
    ],
  ])('and with one that is %s', async (_how, part) => {
    await show(part);
    expect(await clock.run(page(part))).toMatchObject({ source: 'local', tags: ['product'] });
    await invalidate();
    await show(part);
    expect(pages).toBe(2);
  });

  it('also when they are invalidated while the page is loading', async () => {
    await show(() => product().then((value) => plain.invalidateTags('product').then(() => value)));
    expect(await show()).toBe('v2');
  });

  it.each(['addTags', 'resultTags'])(
    'also when its own row, tagged by %s, changes before it reads the product',
    async (by) => {
      const loader = async ({ addTags }: LoadContext) => {
        if (by === 'addTags') addTags('product');
        await clock.sleep(10);
        await app.invalidateTags('product');
        return product();
      };
      const options: Options = { resultTags: () => (by === 'resultTags' ? ['product'] : []) };
      expect(await clock.run(app.readEntry('page', loader, options))).toMatchObject({ stored: false });
    },
  );

  it('also when it read the product both before and after that', async () => {
    const twice = async () => [await product(), await app.invalidateTags('product'), await product()];
    expect(await clock.run(page(twice))).toMatchObject({ value: ['v1', 'done', 'v2'], stored: false });
  });

  it("and is old for no longer than maxLag when this process's copy of the product lags", async () => {
    await clock.run(app.read('other page', () => product()));
    app.connection.delays = (leg) => (leg === 'message' ? Infinity : 0);
    await plain.invalidateTags('product');
    expect(await clock.run(page())).toMatchObject({ value: 'v1', stored: false });
    await clock.advance(MAX_LAG);
    expect(await show()).toBe('v2');
  });

  it('but not with inheritTags: false, though it is as private as its parts', async () => {
    const report = (part: () => unknown) => clock.run(page(part, { ttl: '1d', inheritTags: false, jitter: 0 }));
    expect(await report(() => app.read('own', ({ keepPrivate }) => keepPrivate()))).toMatchObject({ stored: false });
    await report(product);
    await invalidate();
    await clock.run(app.delete('product'));
    expect(await report(product)).toMatchObject({ source: 'local', value: 'v1', tags: [], freshFor: 86_400_000 });
  });
});

describe('a page', () => {
  const BRIEF: Options = { ...PRODUCT, ttl: '10s', staleWhileRevalidate: '1h' };

  it('is fresh no longer than its product', async () => {
    await clock.run(product(app, BRIEF));
    await clock.advance(4000);
    expect(await clock.run(page())).toMatchObject({ freshFor: 6000 });
  });

  it.each([
    [{}, { stored: false }],
    [{ staleWhileRevalidate: '1h' }, { stored: true, stale: true }],
  ])('of a stale product is not stored as fresh (%j)', async (options, entry) => {
    await clock.run(product(app, BRIEF));
    await clock.advance(10_000);
    expect(await clock.run(page(product, options))).toMatchObject({ value: 'v1', freshFor: 0, ...entry });
  });

  it.each<[string, () => unknown]>([
    ['has a ttl of 0', () => product(app, { ttl: () => 0 })],
    ['is private', () => app.read('part', ({ keepPrivate }) => keepPrivate())],
    ['skips the cache', () => void app.engine.tracker.bypass(BUILT_IN_POLICY, {})],
  ])('is not stored if a part %s', async (_why, part) => {
    expect(await clock.run(page(part, { staleWhileRevalidate: '1h' }))).toMatchObject({ stored: false });
  });

  it.each([
    ["can't be kept", () => () => {}],
    ['is too large', () => 'x'.repeat(2 ** 21)],
  ])("is stored, with the part's tags, if a part's value %s", async (_why, make) => {
    origin.takes = 10;
    const part = () => app.read('part', (context) => origin.load(context).then(make as () => unknown), PRODUCT);
    const entries = await clock.run(
      Promise.all(['a', 'b'].map((key) => app.readEntry(key, () => part().then(() => 1)))),
    );
    expect(entries).toMatchObject(times(2, () => ({ stored: true, tags: ['product'] })));
  });

  it('says once that a part has cut its ttl by more than half', async () => {
    await clock.run(page(() => product(app, { ttl: '40m' })));
    expect(app.logs).toEqual([]);
    for (const key of ['a', 'b'])
      await clock.run(app.read(key, () => app.read('brief', () => 1, BRIEF), { ttl: '1h' }));
    expect(app.logs).toEqual([expect.stringContaining('inheritTags: false')]);
  });

  it('G2: is renewed early along with the parts that expire with it, so that nobody waits', async () => {
    origin.takes = 100;
    const section = () => app.read('section', () => product(app, { ttl: '10s' }), { ttl: '1h' });
    const hot = () => page(section, { ttl: '1h', refreshAhead: 0.2 });
    await clock.run(hot());
    const sources = new Set();
    for (; clock.now() < 30_000; await clock.advance(200)) sources.add((await clock.run(hot())).source);
    expect([[...sources].filter((source) => source === 'load' || source === 'shared'), origin.loads, pages]).toEqual([
      [],
      4,
      4,
    ]);
  });

  it("takes on nothing from a refresh that its product's hit sets off", async () => {
    const due = { ...PRODUCT, refreshAhead: 0.99 };
    await clock.run(product(app, due));
    await clock.advance(60_000);
    const loader = () => app.read('other', () => 1, { tags: ['other'] });
    const entry = await clock.run(page(() => app.read('product', loader, due).then(() => clock.sleep(100))));
    expect([entry.tags, await clock.run(app.get('other'))]).toEqual([['product'], 1]);
  });

  it('backs off, in every process, while a part of it is failing', async () => {
    const other = inheriting();
    const failing = (reader: App) =>
      reader.read('page', () => (pages++, product(reader, { ttl: '1s', staleIfError: '1h' })), BRIEF);
    await clock.run(failing(app));
    origin.error = new Error('down');
    const served = new Set();
    for (; clock.now() < 5000; await clock.advance(50))
      for (const reader of [app, other]) served.add(await clock.run(failing(reader)));
    expect([...served]).toEqual(['v1']);
    expect(pages).toBeLessThanOrEqual(7);
  });

  it('G1: is loaded once for many callers', async () => {
    origin.takes = 100;
    await clock.run(Promise.all(times(50, () => page())));
    expect([pages, origin.loads]).toEqual([1, 1]);
  });
});
