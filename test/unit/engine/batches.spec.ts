import { ABSENT } from '../../../lib/engine/common/request.js';
import type { Options } from '../support/app.js';
import { app, clock, newReplica, origin, read, startRead, times, watch } from '../support/rig.js';

const readMany = (keys: string[], options?: Options, reader = app) => reader.readMany(keys, origin.loadMany, options);

describe('a batch', () => {
  it('has one loader call for what is in neither tier, and answers in the order asked', async () => {
    await read({}, app, 'local');
    await app.set('stored', 'set');
    expect(await clock.run(readMany(['b', 'stored', 'a', 'local']))).toEqual(['b:v2', 'set', 'a:v2', 'v1']);
    expect(origin.batches).toEqual([['b', 'a']]);
    expect(await read({}, app, 'a')).toBe('a:v2');
  });

  it('has one loader call however its replies straggle, in as many round trips as one key', async () => {
    const replica = newReplica();
    let turn = 0;
    replica.connection.delays = (leg) => (leg === 'reply' ? 10 - (turn++ % 7) : 0);
    await clock.run(readMany(times(300, String), {}, replica));
    expect(origin.batches.map(({ length }) => length)).toEqual([300]);
    expect(clock.now()).toBeLessThanOrEqual(30);
  });

  it('stores nothing for an id that the loader leaves out, but stores undefined', async () => {
    expect(await app.readMany(['a', 'b'], () => new Map([['a', undefined]]))).toEqual([undefined, ABSENT]);
    expect(await clock.run(readMany(['a', 'b']))).toEqual([undefined, 'b:v1']);
  });

  it('G1: shares loads with single calls, both ways', async () => {
    origin.takes = 100;
    startRead({}, app, 'a');
    await clock.advance(10);
    const batch = watch(readMany(['a', 'b']));
    await clock.advance(10);
    expect(await read({}, app, 'b')).toBe('b:v2');
    expect(batch.value).toEqual(['v1', 'b:v2']);
    expect(origin.batches).toEqual([['b']]);
  });

  it('leaves a single call to load for itself an id that the batch left out', async () => {
    watch(app.readMany(['k'], () => clock.sleep(100).then(() => new Map())));
    await clock.advance();
    expect(await read()).toBe('v1');
  });

  it.each([
    ['an answer', () => false],
    ['a failure', () => true],
  ])(
    "takes its own loader's word on an id whose single load throws %s, and the other way round",
    async (_kind, isFailure) => {
      const error = new Error('no row');
      const fail = () => Promise.reject(error);
      const single = watch(app.read('1', fail, { isFailure }));
      expect(await app.readMany(['1', '2'], () => new Map([['2', 'row']]), { isFailure })).toEqual([ABSENT, 'row']);

      const batch = watch(app.readMany(['3', '4'], () => clock.sleep(10).then(fail), { isFailure }));
      await clock.advance();
      expect(await read({ isFailure }, app, '4')).toBe('v1');
      expect([single.error, batch.error]).toEqual([error, error]);
    },
  );

  it("takes no answer from another batch, which may be about an id that it didn't ask for", async () => {
    const options = { isFailure: () => false };
    watch(app.readMany(['gone', 'a'], () => Promise.reject(new Error('no row')), options));
    expect(await clock.run(readMany(['a', 'b'], options))).toEqual([expect.stringMatching(/^a:/), 'b:v1']);
  });

  it('G1: does not deadlock with one in the opposite order, when each process wins one lock', async () => {
    const batches = [
      ['1', '2'],
      ['2', '1'],
    ].map((keys) => {
      const replica = newReplica();
      let claims = 0;
      replica.connection.delays = (leg, subject) => (leg === 'command' && subject === 'claim' ? claims++ : 0);
      return readMany(keys, {}, replica);
    });
    origin.takes = 100;
    expect(await clock.run(Promise.all(batches))).toEqual([
      ['1:v1', '2:v2'],
      ['2:v2', '1:v1'],
    ]);
    expect(origin.batches).toEqual([['1'], ['2']]);
    expect(clock.now()).toBeLessThan(110);
  });

  it('G2: refreshes its stale ids in one call behind, apart from the ids that it waits for', async () => {
    const options = { ttl: '1s', staleWhileRevalidate: '1h' };
    await clock.run(readMany(['a', 'b'], options));
    await clock.advance(1000);
    origin.takes = 100;
    expect(await clock.run(readMany(['a', 'new', 'b'], options))).toEqual(['a:v1', 'new:v2', 'b:v1']);
    expect(origin.batches.slice(1)).toEqual([['new'], ['a', 'b']]);
  });

  it('G4: gives each id its own tags, and loses only the overtaken id', async () => {
    const options: Options = { tags: (id) => [`item:${id}`] };
    origin.takes = 100;
    watch(readMany(['a', 'b', 'c'], options));
    await clock.advance(50);
    await app.invalidateTags('item:a');
    await clock.advance(50);
    await app.invalidateTags('item:c');
    expect(await clock.run(readMany(['a', 'b', 'c'], options))).toEqual(['a:v2', 'b:v1', 'c:v2']);
  });

  it.each<[string, () => unknown, string]>([
    ['rejects', () => Promise.reject(new Error('down')), 'down'],
    ['gives an array', () => ['a', 'b'], 'must return a Map'],
    ['never settles', () => new Promise(() => {}), '"timeout"'],
  ])('rejects, and frees every lock, when its loader %s', async (_how, loader, message) => {
    await expect(clock.run(app.readMany(['a', 'b'], loader))).rejects.toThrow(message);
    expect(await clock.run(readMany(['a', 'b'], { wait: 0 }, newReplica()))).toEqual(['a:v1', 'b:v1']);
  });

  it('is served its old values under staleIfError when its loader fails', async () => {
    const options = { ttl: '1s', staleIfError: '1h' };
    await clock.run(readMany(['a', 'b'], options));
    await clock.advance(1000);
    origin.error = new Error('down');
    expect(await clock.run(readMany(['a', 'b'], options))).toEqual(['a:v1', 'b:v1']);
  });

  it('G5: of refused values is loaded again for a second caller, as one batch', async () => {
    const asked: string[][] = [];
    const loader = (keys: string[]) => asked.push(keys) && new Map(keys.map((key) => [key, () => key]));
    const [first, second] = await Promise.all(times(2, () => app.readMany(['a', 'b'], loader)));
    expect(first![0]).not.toBe(second![0]);
    expect(asked).toEqual(times(2, () => ['a', 'b']));
  });
});
