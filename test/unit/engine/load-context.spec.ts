import type { LoadContext } from '../../../lib/index.js';
import type { Options } from '../support/app.js';
import { app, clock, newApp, newReplica, origin, read, times, watch } from '../support/rig.js';

describe('addTags', () => {
  const tagged = (context: LoadContext) => (context.addTags('a', 'b'), origin.load(context));

  it('G4: ends the entry with any of them, and overtakes its load', async () => {
    origin.takes = 100;
    const overtaken = watch(app.readEntry('k', tagged));
    await clock.advance(50);
    await clock.run(newReplica().invalidateTags('a'));
    await clock.advance(50);
    expect(overtaken.value).toMatchObject({ stored: false, tags: ['a', 'b'] });

    await clock.run(app.read('k', tagged));
    expect(await read()).toBe('v2');
    await app.invalidateTags('b');
    expect(await read()).toBe('v3');
  });

  it('stores nothing after a load that was longer than invalidations are remembered', async () => {
    origin.takes = 700_000;
    const loading = watch(app.readEntry('k', tagged, { timeout: '1h' }));
    await clock.advance(50);
    await app.invalidateTags('a');
    await clock.advance(700_000);
    expect(loading.value).toMatchObject({ stored: false });
  });

  it('refuses what is no tag, naming the call', async () => {
    const reading = app.read('k', ({ addTags }) => addTags(['a'] as any), { name: 'Feed.top' });
    await expect(reading).rejects.toThrow(/^Feed\.top, in addTags: A tag must be a string/);
  });
});

describe('setTtl', () => {
  it.each([
    ['5 min', { stored: true, freshFor: 300_000 }],
    [0, { stored: false }],
  ])("takes the place of the policy's with %j", async (ttl, entry) => {
    expect(await app.readEntry('k', ({ setTtl }) => setTtl(ttl), { ttl: () => '1s' })).toMatchObject(entry);
  });

  it.each(['soon', -1, undefined])('refuses %j, and nothing is stored', async (ttl) => {
    await expect(app.read('k', ({ setTtl }) => setTtl(ttl!))).rejects.toThrow(/in setTtl: "ttl" must be a duration/);
    expect(await app.getEntry('k')).toBeUndefined();
  });
});

describe('keepPrivate', () => {
  const own = (context: LoadContext) => (context.keepPrivate(), origin.load(context));

  it('has each caller load for itself, side by side, and stores nothing', async () => {
    origin.takes = 100;
    expect(await clock.run(Promise.all(times(3, () => app.read('k', own))))).toEqual(['v1', 'v2', 'v3']);
    expect([clock.now(), await app.getEntry('k')]).toEqual([200, undefined]);
  });

  it('keeps an error from other callers too, errorTtl or not', async () => {
    origin.error = new Error('yours alone');
    const callers = [own, () => 'mine'].map((loader) => watch(app.read('k', loader, { errorTtl: '1h' })));
    await clock.advance();
    expect(callers).toMatchObject([{ error: origin.error }, { value: 'mine' }]);
    expect(await app.read('k', () => 'later', { errorTtl: '1h' })).toBe('later');
  });

  it('reaches the loads that use the result', async () => {
    const tracked = newApp();
    await clock.run(tracked.read('outer', () => tracked.read('inner', own)));
    expect(await tracked.getEntry('outer')).toBeUndefined();
  });
});

describe('previous', () => {
  const STALE: Options = { ttl: '1s', staleIfError: '1h', resultTags: () => ['t'] };
  const wrap = ({ previous }: LoadContext) => [previous];
  beforeEach(() => app.set('k', 'old', STALE).then(() => clock.advance(1000)));

  it('is the value being replaced, in a miss, a refresh and the background', async () => {
    const options = { ttl: '1s', staleWhileRevalidate: '1h' };
    expect(await app.read('k', wrap, options)).toEqual(['old']);
    expect(await app.refresh('k', wrap, options)).toEqual([['old']]);
    await app.markStale('k');
    await app.read('k', wrap, options);
    await clock.advance();
    expect(await app.get('k')).toEqual([[['old']]]);
  });

  it('outlasts markTagsStale', async () => {
    await app.engine.writer.markTagsStale(['t']);
    expect(await app.read('k', wrap, STALE)).toEqual(['old']);
  });

  it('is a Map by id in a batch', async () => {
    let given;
    await app.readMany(['k', 'new'], (_ids, { previous }) => ((given = previous), new Map()));
    expect(given).toEqual(new Map([['k', 'old']]));
  });

  it.each([
    ['delete', 'k'],
    ['invalidateTags', 't'],
  ] as const)('G4: is missing after a %s, unheard, between the lookup and the claim', async (invalidate, name) => {
    const replica = newReplica();
    // With a copy to confirm, the lookup is a read of its own.
    await clock.run(replica.get('k'));
    replica.connection.delays = (leg, subject) => (leg === 'message' ? Infinity : subject === 'claim' ? 10 : 0);
    const reading = replica.read('k', wrap, STALE);
    await clock.advance(5);
    await app[invalidate](name);
    expect(await clock.run(reading)).toEqual([undefined]);
  });

  it('G4: keeps its tags when it is given again', async () => {
    expect(await app.readEntry('k', ({ previous }) => previous)).toMatchObject({
      value: 'old',
      tags: ['t'],
      stale: false,
    });
  });

  it('G5: is a copy of its own', async () => {
    await app.set('list', [1], STALE);
    await clock.advance(1000);
    expect(await app.read('list', ({ previous }) => JSON.parse(`${previous.push(2)},`), STALE)).toEqual([1]);
  });
});

it('the context of a load that has ended changes nothing', async () => {
  const tracked = newApp();
  let late!: LoadContext;
  const entry = await tracked.readEntry('outer', async () => {
    await tracked.read('k', (context) => void (late = context));
    late.keepPrivate();
  });
  expect(entry).toMatchObject({ stored: true });
});
