import { addressOf } from '../../../lib/policy/address.js';
import type { App } from '../support/app.js';
import { app, clock, newReplica, origin, read, startRead, times } from '../support/rig.js';

const notFound = new Error('no such row');
const options = { tags: ['t'], local: false, isFailure: (error: unknown) => error !== notFound };

const INVALIDATIONS: [string, (caller: App) => Promise<unknown>][] = [
  ['delete', (caller) => caller.delete('k')],
  ['a delete in another version', (caller) => caller.delete('k', { version: 9 })],
  ['markStale', (caller) => caller.markStale('k')],
  ['invalidateTags', (caller) => caller.invalidateTags('t')],
  ['clear', (caller) => caller.clear()],
];

describe.each(INVALIDATIONS)('G4: %s, by a process whose messages are lost,', (_name, invalidate) => {
  let deaf: App;
  beforeEach(() => {
    const replica = newReplica();
    replica.connection.delays = (leg) => (leg === 'message' ? Infinity : 0);
    deaf = replica;
    origin.takes = 100;
  });

  it.each([undefined, 1])(
    'overtakes a load in version %s, which answers only those who came before it',
    async (version) => {
      const early = startRead({ ...options, version }, deaf);
      await clock.advance(50);
      await invalidate(app);
      expect(await read({ ...options, version }, deaf)).toBe('v2');
      expect(early.value).toBe('v1');
      expect(deaf.told('load', 'outcome')).toEqual(['overtaken', 'stored']);
    },
  );

  it('keeps an earlier "not found" from a later caller', async () => {
    origin.error = notFound;
    const early = startRead(options, deaf);
    await clock.advance(50);
    origin.error = undefined;
    await invalidate(app);
    expect(await read(options, deaf)).toBe('v2');
    expect(early.error).toBe(notFound);
  });
});

describe('G4: a later caller', () => {
  it('does not take the reply to a read that was sent before the invalidation', async () => {
    const slow = newReplica();
    slow.connection.delays = (leg) => (leg === 'command' ? 0 : 100);
    await app.set('k', 'old', options);
    startRead(options, slow);
    await clock.advance(50);
    await app.set('k', 'new', options);
    expect(await read(options, slow)).toBe('new');
  });

  it('does not wait for a load that its process knows to be overtaken', async () => {
    origin.takes = 1000;
    startRead();
    await clock.advance(10);
    await app.delete('k');
    origin.takes = 10;
    expect([await read(), clock.now()]).toEqual(['v2', 20]);
    await clock.advance(1000);
    expect(await read()).toBe('v2');
  });

  it('is answered though the key is invalidated more often than it can be loaded, with two loads at most', async () => {
    origin.takes = 100;
    const callers = [];
    for (; clock.now() < 1000; await clock.advance(10)) {
      await app.delete('k');
      callers.push({ from: clock.now(), outcome: startRead() });
    }
    await clock.advance(200);
    const late = callers.filter(({ from, outcome }) => !(outcome.at! - from <= 200));
    const old = callers.filter(({ from, outcome }) => origin.starts[Number(`${outcome.value}`.slice(1)) - 1]! < from);
    expect({ late, old, mostAtOnce: origin.mostAtOnce }).toEqual({ late: [], old: [], mostAtOnce: 2 });
  });
});

it('G7: a delete of many keys goes in slices, all of them, though the app closes meanwhile', async () => {
  const replica = newReplica();
  replica.connection.delays = () => 10;
  await app.set('2499', 'old');
  const deleting = replica.engine.writer.delete(times(2500, (key) => addressOf(String(key), undefined, undefined)));
  await clock.advance();
  expect(replica.connection.count('change')).toBe(1000);
  await clock.run(replica.engine.close());
  expect([await deleting, await app.get('2499')]).toEqual(['done', undefined]);
});

describe('set and add', () => {
  it('G4: set overtakes a load', async () => {
    origin.takes = 100;
    startRead();
    await clock.advance(50);
    await app.set('k', 'set');
    await clock.advance(50);
    expect(await read()).toBe('set');
  });

  it.each([
    ['is refused', () => {}, {}],
    ['has a ttl of 0', 'new', { ttl: () => 0 }],
  ])('G4: set deletes when its value %s', async (_why, value, policy) => {
    await read();
    expect(await app.set('k', value, policy)).toBe('done');
    expect(await app.get('k')).toBeUndefined();
  });

  it('G4: set deletes, and throws, when its policy does', async () => {
    await read();
    await expect(app.set('k', 'new', { ttl: () => -1 })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    expect(await app.get('k')).toBeUndefined();
  });

  it.each([[[]], [['t']]])('a set with the tags %j and a delete apply in the order of their calls', async (tags) => {
    await Promise.all([app.set('k', 'set', { tags }), app.delete('k')]);
    expect(await app.get('k')).toBeUndefined();
  });

  it('add succeeds for one caller in the fleet, and again once the value is stale or its tag invalidated', async () => {
    const policy = { ttl: '1s', staleWhileRevalidate: '1h', tags: ['t'] };
    const racers = times(3, () => newReplica());
    const winners = async () =>
      (await clock.run(Promise.all(racers.map((each) => each.add('k', 1, policy))))).filter(Boolean);
    expect(await winners()).toHaveLength(1);
    expect(await winners()).toHaveLength(0);
    await clock.advance(1000);
    expect(await winners()).toHaveLength(1);
    await app.invalidateTags('t');
    expect(await winners()).toHaveLength(1);
  });
});
