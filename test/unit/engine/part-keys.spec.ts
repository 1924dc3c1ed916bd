import type { App, Options } from '../support/app.js';
import { clock, newReplica, origin, watch } from '../support/rig.js';

const LONG: Options = { ttl: '1h', staleWhileRevalidate: '1h' };
let app: ReturnType<typeof newReplica>;
let other: typeof app;
let pages: number;

beforeEach(() => {
  [app, other] = [newReplica(), newReplica()];
  pages = 0;
});

const product = (reader: App = app, options = LONG) => reader.read('product:1', origin.load, options);
const show = (part: () => unknown = product, key = 'page') =>
  clock.run(app.readEntry(key, async () => (pages++, part()), LONG));

const INVALIDATIONS: [string, (writer: App) => Promise<unknown>][] = [
  ['deleted', (writer) => writer.delete('product:1')],
  ['set', (writer) => writer.set('product:1', 'set')],
  ['set in another version', (writer) => writer.set('product:1', 'set', { version: 2 })],
  ['marked stale', (writer) => writer.markStale('product:1')],
  ['cleared by prefix', (writer) => writer.engine.writer.clear({ scope: undefined, prefix: 'product:' })],
];

describe.each(INVALIDATIONS)("G4: a page ends when its part's key is %s", (_how, invalidate) => {
  it.each<[string, () => unknown]>([
    ['a miss', () => {}],
    ['a local hit', () => show(product, 'earlier page')],
    ['a hit in the store', () => clock.run(product(other))],
    ["another process's load", () => (watch(product(other)), clock.advance(10))],
  ])('and the part was %s', async (_source, prepare) => {
    origin.takes = 100;
    await prepare();
    await show();
    expect(await show()).toMatchObject({ source: 'local', value: 'v1', tags: [] });
    await clock.run(invalidate(other));
    await clock.advance(0);
    expect(await show()).toMatchObject({ source: 'load' });
  });

  it('two levels down, also for a process that never had a copy', async () => {
    await show(() => app.read('section', () => product(), LONG));
    await clock.run(invalidate(other));
    expect(await clock.run(newReplica().getEntry('page'))).toBeUndefined();
  });

  it('while the page is loading', async () => {
    const loader = () => product().then((value) => invalidate(other).then(() => value));
    expect(await show(loader)).toMatchObject({ value: 'v1', stored: false });
  });

  it.each([true, false])('before the page reads a copy that has not heard of it (used before: %s)', async (isUsed) => {
    await (isUsed ? show(product, 'earlier page') : clock.run(product()));
    app.connection.delays = (leg) => (leg === 'message' ? Infinity : 0);
    await clock.run(invalidate(other));
    const { value, stored, stale } = await show();
    expect(value === 'v1' && stored && !stale).toBe(false);
  });

  it('and the page had caught its error', async () => {
    origin.error = new Error('not there');
    await show(() => product().catch(() => 'none'));
    await clock.run(invalidate(other));
    expect(await clock.run(other.getEntry('page'))).toBeUndefined();
  });

  it('in an outage, by its own process', async () => {
    app.connection.fail();
    await show();
    expect(await show()).toMatchObject({ source: 'local' });
    await clock.run(invalidate(app));
    expect(await show()).toMatchObject({ source: 'load' });
    app.connection.mend();
  });
});

describe('a page', () => {
  it('outlasts the renewal of its part, also during its own load', async () => {
    const renew = () => other.refresh('product:1', origin.load, LONG);
    void clock.sleep(10).then(renew);
    await show(() => product().then((value) => clock.sleep(20).then(() => value)));
    await clock.run(renew());
    expect(origin.loads).toBe(3);
    expect(await clock.run(other.getEntry('page'))).toMatchObject({ value: 'v1', stale: false });
  });

  it('outlasts the invalidation of other keys, and of a tag that is named as its part', async () => {
    await show();
    await clock.run(Promise.all([other.delete('product:2'), other.invalidateTags('product:1')]));
    await clock.run(other.engine.writer.clear({ scope: undefined, prefix: 'product:10' }));
    expect(await clock.run(other.getEntry('page'))).toMatchObject({ value: 'v1' });
  });

  it('ends when a key that it found empty is set', async () => {
    await show(() => app.get('banner'));
    await clock.run(other.set('banner', 'sale'));
    await clock.advance(0);
    expect(await show(() => app.get('banner'))).toMatchObject({ value: 'sale' });
  });

  it('asks the store once about a part that it reads many times, and the next page not at all', async () => {
    await clock.run(product());
    const many = async () => {
      for (let count = 0; count < 50; count++) await product();
    };
    app.connection.sent.length = 0;
    await show(many, 'first');
    await show(many, 'second');
    expect(app.connection.count('read')).toBe(1);
    expect(pages).toBe(2);
  });
});
