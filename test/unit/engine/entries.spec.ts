import { ABSENT } from '../../../lib/engine/common/request.js';
import type { Options } from '../support/app.js';
import { app, clock, newReplica, origin, read, store, times, watch } from '../support/rig.js';

describe('an entry', () => {
  const options: Options = { ttl: '10s', staleWhileRevalidate: '1h', tags: ['t', '@t'] };
  const entry = (reader = app, more?: Options) => reader.readEntry('k', origin.load, { ...options, ...more });

  it('says where its value came from', async () => {
    origin.takes = 100;
    const [own, joined, waited] = await clock.run(Promise.all([entry(), entry(), entry(newReplica())]));
    await clock.advance(3000);
    const [local, stored] = [await entry(), await entry(app, { local: false })];

    expect([own, joined, waited, local, stored].map(({ source }) => source)).toEqual([
      'load',
      'shared',
      'shared',
      'local',
      'store',
    ]);
    expect(own).toEqual({
      value: 'v1',
      source: 'load',
      stale: false,
      stored: true,
      age: 0,
      freshFor: 10_000,
      tags: ['t', '@t'],
    });
    expect(stored).toMatchObject({ age: 3000, freshFor: 7000 });
  });

  it('counts its age from the load, after markStale too', async () => {
    await read(options);
    await clock.advance(3000);
    await app.markStale('k');
    await clock.advance(500);
    expect(await app.getEntry('k')).toMatchObject({ value: 'v1', stale: true, age: 3500, freshFor: 0 });
  });

  it('is looked at with no load, no refresh and no count', async () => {
    expect(await app.getEntry('k')).toBeUndefined();
    await app.set('k', 'old', options);
    await clock.advance(10_000);
    await app.getEntry('k');
    await clock.advance();
    expect(app.events.filter((event) => 'key' in event)).toEqual([]);
  });

  it('is not stored in an outage, on a later hit either', async () => {
    store.setOutage('a drill');
    const entries = [await clock.run(entry()), await entry()];
    expect(entries).toMatchObject([
      { source: 'load', stored: false },
      { source: 'local', stored: false },
    ]);
  });
});

describe('notFoundTtl', () => {
  class Missing extends Error {
    status = 404;
    details = { id: 7, at: new Date(0) };
  }
  const options: Options = {
    notFoundTtl: '5s',
    staleIfError: '1h',
    tags: ['t'],
    isFailure: (error) => !(error instanceof Missing),
  };
  const errorOf = (reader = app) => read(options, reader).catch((error) => error);
  beforeEach(() => (origin.error = new Missing('no row', { cause: () => {} })));

  it('rethrows a copy of the error for that long, and has no stale window', async () => {
    await errorOf();
    await clock.advance(4999);
    const [first, second] = [await errorOf(), await errorOf()];
    expect(first).toBeInstanceOf(Missing);
    expect([{ ...first }, first.message, first.details === second.details]).toEqual([
      { ...new Missing() },
      'no row',
      false,
    ]);
    expect(origin.loads).toBe(1);

    await clock.advance(1);
    origin.error = new Error('down');
    expect(await errorOf()).toBe(origin.error);
  });

  it.each([
    ['delete', 'k'],
    ['invalidateTags', 't'],
  ] as const)('G4: ends with %s, which also overtakes its load', async (invalidate, name) => {
    origin.takes = 100;
    watch(app.read('k', origin.load, options));
    await clock.advance(50);
    await app[invalidate](name);
    await clock.advance(50);
    await errorOf();
    await app[invalidate](name);
    origin.error = undefined;
    expect(await read(options)).toBe('v3');
  });

  it('is a miss, once, for a process that has not met the class', async () => {
    const other = newReplica();
    await errorOf();
    for (let call = 0; call < 3; call++) expect(await errorOf(other)).toBeInstanceOf(Missing);
    expect(origin.loads).toBe(2);
  });

  it('is no value to get, add or a batch', async () => {
    await errorOf();
    expect([await app.get('k'), await app.getEntry('k')]).toEqual([undefined, undefined]);
    expect(await app.readMany(['k'], origin.loadMany)).toEqual([ABSENT]);
    expect([await app.add('k', 1), origin.loads]).toEqual([true, 1]);
  });

  it('keeps the ids that a batch leaves out, but has a single call ask its own loader', async () => {
    const batch = () => app.readMany(['k'], () => new Map(times(Number(asked++ > 0), () => ['k', 1])), options);
    let asked = 0;
    expect([await batch(), await batch(), asked]).toEqual([[ABSENT], [ABSENT], 1]);
    expect([await errorOf(), origin.loads]).toEqual([origin.error, 1]);
  });

  it.each<[string, () => unknown, number]>([
    ['is a failure', () => Object.assign(new Error(), { status: 404 }), 0],
    ['is another answer', () => Object.assign(new Missing(), { status: 403 }), 0],
    ['holds what is no data', () => Object.assign(new Missing(), { retry() {} }), 1],
    [
      'has #private fields',
      () =>
        new (class Hidden extends Missing {
          #id = 1;
          id() {
            return this.#id;
          }
        })(),
      1,
    ],
  ])('stores no error that %s', async (_why, make, warnings) => {
    origin.error = make();
    expect([await errorOf(), await errorOf(), origin.loads]).toEqual([origin.error, origin.error, 2]);
    expect(app.warnings).toEqual(times(warnings, () => expect.stringContaining('"notFoundTtl"')));
  });

  it('stores no error of a second class with the same name', async () => {
    await read(options, app, 'first').catch(() => {});
    const Other = Object.defineProperty(class extends Missing {}, 'name', { value: 'Missing' });
    origin.error = new Other();
    await app.delete('k');
    expect([await errorOf(), await errorOf()].map((error) => error instanceof Other)).toEqual([true, true]);
    await expect(read(options, app, 'first')).rejects.toBeInstanceOf(Missing);
  });
});
