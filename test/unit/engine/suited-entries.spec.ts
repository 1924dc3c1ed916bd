import { seeded } from '../../chaos/workload.mjs';
import type { App, Options } from '../support/app.js';
import { app, clock, newReplica, origin, read, times, watch } from '../support/rig.js';

describe('an entry answers only its own code', () => {
  const by = (code: string, reader: App, options: Options = {}) =>
    reader.read('k', (context) => origin.load(context).then((value) => `${code}:${value}`), { ...options, code });
  const run = (...args: Parameters<typeof by>) => clock.run(by(...args));

  it.each([true, false])('G1: two builds side by side each load once (local tier: %s)', async (local) => {
    const [old, next] = [times(2, () => newReplica()), times(2, () => newReplica())];
    const answers = new Set();
    for (let round = 0; round < 3; round++) {
      for (const replica of old) answers.add(await run('old', replica, { local }));
      for (const replica of next) answers.add(await run('new', replica, { local }));
    }
    expect([...answers]).toEqual(['old:v1', 'new:v2']);
  });

  it.each([
    ['in one process', () => times(6, () => app)],
    ['in several', () => times(6, () => newReplica())],
  ])('G1: and so they do on a cold key, at once, %s', async (_where, readers) => {
    origin.takes = 100;
    const answers = await clock.run(Promise.all(readers().map((reader, index) => by('ab'[index % 2]!, reader))));
    expect(answers).toEqual(times(3, () => ['a:v1', 'b:v2']).flat());
  });

  // With the last two, a caller is sent back and forth between the two records.
  it.each([...times(30, (index) => index + 1), 272, 1148])(
    'G1: and so they do over slow connections, as their invalidated entries expire (seed %i)',
    async (seed) => {
      const { between, pick } = seeded(seed);
      const replicas = times(4, () => newReplica());
      const load: typeof origin.load = (context) => ((origin.takes = between(0, 80)), origin.load(context));
      const call = (index: number) =>
        replicas[index]!.read('k', load, { ttl: 1500, tags: ['t'], beta: 0, jitter: 0, code: 'ab'[index % 2] });
      for (const index of [0, 1]) await clock.run(call(index)).then(() => clock.advance(between(0, 300)));
      await clock.run(app.invalidateTags('t'));
      await clock.advance(between(1200, 1500) - clock.now());
      for (const { connection } of replicas) {
        const longest = pick([3, 10, 25, 60]);
        connection.delays = () => between(0, longest);
      }

      await clock.run(Promise.all(times(4, (index) => clock.sleep(between(0, 200)).then(() => call(index)))));
      for (const index of [0, 1]) await clock.run(call(index));

      expect(origin.loads).toBe(4);
    },
  );

  it.each([
    ['a tag has ended', () => run('new', app, { tags: ['t'] }).then(() => clock.run(app.invalidateTags('t')))],
    ['lacks a tag', () => run('new', app)],
    ['other code has built', () => run('old', app, { tags: ['t'] })],
  ])('G3: calls that keep coming do not hold up the load for an entry that %s', async (_why, store) => {
    await store();
    const replica = newReplica();
    replica.connection.delays = () => 5;
    const call = () => watch(by('new', replica, { tags: ['t'] }));

    const first = call();
    for (let tick = 0; tick < 100; tick++) await clock.advance(1).then(call);

    expect([first.value, origin.loads]).toEqual(['new:v2', 2]);
  });

  it('shares no error with other code, at once or by errorTtl', async () => {
    const options = { errorTtl: '1m' };
    const failing = () => app.read('k', () => clock.sleep(10).then(() => JSON.parse('')), { ...options, code: 'a' });
    const [, answer] = await clock.run(Promise.all([failing().catch(() => {}), by('b', app, options)]));
    expect(answer).toBe('b:v1');
    await app.delete('k');
    await clock.run(failing().catch(() => {}));
    expect(await run('b', app, options)).toBe('b:v2');
  });

  it.each(['old', 'new'])('G4: an invalidation from the %s build reaches both', async (from) => {
    const builds = { old: newReplica(), new: newReplica() };
    const both = async () => [await run('old', builds.old), await run('new', builds.new)];
    await both();
    await clock.run(builds[from as 'old'].delete('k'));
    await clock.advance(0);
    expect(await both()).toEqual(['old:v3', 'new:v4']);
  });

  it('keeps the entry that has stepped aside when the other one expires', async () => {
    await run('old', app, { ttl: '1s' });
    await run('new', app, { ttl: '1h' });
    await clock.advance(10_000);
    expect(await run('new', newReplica())).toBe('new:v2');
  });

  it("renews it in the key's own record once that is free, and until then beside it", async () => {
    const due = { ttl: '10s', refreshAhead: 0.5 };
    await run('old', app, { ttl: '8s' });
    await run('new', app, due);
    const after = async (delay: number) => {
      await clock.advance(delay);
      await run('new', app, due);
      await clock.advance(10);
      return [await run('new', app, due), await clock.run(newReplica().get('k'))];
    };
    expect(await after(6000)).toEqual(['new:v3', 'old:v1']);
    expect(await after(6000)).toEqual(['new:v4', 'new:v4']);
  });

  describe("G1: a build loads once though the other's entry expires", () => {
    const options = { ttl: '10s', refreshAhead: 0.5 };
    beforeEach(() => run('old', app, { ttl: '1s' }));

    it.each([
      ['whose claim is its read', () => by('new', newReplica())],
      ['that reads first', () => newReplica().refresh('k', origin.load, { code: 'new' })],
    ])('during its load, for a caller %s', async (_how, call) => {
      origin.takes = 500;
      await clock.advance(800);
      const first = by('new', newReplica());
      await clock.advance(300);
      expect([await clock.run(call()), await first, origin.loads]).toEqual(['new:v2', 'new:v2', 2]);
    });

    it('but a caller that may wait no longer loads for itself', async () => {
      await clock.advance(800);
      void newReplica().read('k', () => clock.sleep(5000), { code: 'new' });
      await clock.advance(300);
      const impatient = newReplica();
      impatient.connection.delays = () => 5;
      const since = clock.now();
      expect(await run('new', impatient, { wait: '1s', onWaitTimeout: 'load' })).toBe('new:v2');
      expect(clock.now() - since).toBeLessThan(1200);
    });

    it('while its load queues', async () => {
      const [busy, oneAtATime] = [newReplica(), { maxConcurrentLoads: 1 }];
      void busy.read('other', () => clock.sleep(1500), oneAtATime);
      await clock.advance(10);
      origin.takes = 1000;
      const queued = by('new', busy, oneAtATime);
      await clock.advance(1200);
      expect(await clock.run(Promise.all([queued, by('new', newReplica())]))).toEqual(['new:v2', 'new:v2']);
    });

    it('during its refresh', async () => {
      const due = { ...options, refreshAhead: '9500ms' };
      await run('new', app, due);
      origin.takes = 1000;
      await clock.advance(800);
      await run('new', app, due);
      await clock.advance(300);
      await run('new', newReplica(), due);
      await clock.advance(2000);
      expect(origin.loads).toBe(3);
    });

    it('between the two claims of its refresh', async () => {
      const due = { ...options, refreshAhead: '9500ms' };
      await run('new', app, due);
      origin.takes = 1000;
      const slow = newReplica();
      slow.connection.delays = (leg, subject) => (leg === 'reply' && subject === 'claim' ? 300 : 0);
      await clock.advance(600);
      await run('new', slow, due);
      await clock.advance(1050 - clock.now());
      await run('new', app, due);
      await clock.advance(3000);
      expect(origin.loads).toBe(3);
    });

    it('and its own does during the refresh that follows', async () => {
      const withFallback = { ...options, staleIfError: '1h' };
      await run('new', app, withFallback);
      origin.takes = 2000;
      await clock.advance(9000);
      await run('new', app, withFallback);
      await clock.advance(1500);
      expect([await run('new', newReplica(), withFallback), origin.loads]).toEqual(['new:v3', 3]);
    });

    it('and backs off if that refresh fails', async () => {
      await run('new', app, options);
      await clock.advance(6000);
      origin.error = new Error('down');
      for (let call = 0; call < 3; call++) await run('new', app, options).then(() => clock.advance(1));
      expect(origin.loads).toBe(3);
    });
  });

  it('but one with no mark answers all code, and a plain key takes any', async () => {
    await app.set('k', 'set');
    expect([await run('a', app), await run('b', app)]).toEqual(['set', 'set']);
    await app.delete('k');
    expect([await run('a', app), await read({}, newReplica())]).toEqual(['a:v1', 'a:v1']);
  });

  it('also once it is marked stale', async () => {
    await run('a', app, { staleWhileRevalidate: '1h' });
    await app.markStale('k');
    expect(await run('b', app, { staleWhileRevalidate: '1h' })).toBe('b:v2');
  });
});

describe('an entry that lacks a tag which its reader declares', () => {
  const WINDOWS: Options = { staleWhileRevalidate: '1h', staleIfError: '1h' };

  it.each([
    ['a local copy', () => app],
    ['in the store', () => newReplica()],
  ])('G4: is a miss as %s', async (_where, reader) => {
    await read(WINDOWS);
    await app.invalidateTags('added');
    expect(await read({ ...WINDOWS, tags: () => ['added'] }, reader())).toBe('v2');
  });

  it('G4: is no fallback', async () => {
    await read(WINDOWS);
    origin.error = new Error('down');
    await expect(read({ ...WINDOWS, tags: ['added'] })).rejects.toBe(origin.error);
  });

  it.each([
    ['here', () => app],
    ['in another process', () => newReplica()],
  ])('G4: is not taken from a load %s that began before that tag was invalidated', async (_where, reader) => {
    origin.takes = 100;
    void app.read('k', origin.load);
    await clock.advance(10);
    await app.invalidateTags('added');
    expect(await read({ tags: ['added'] }, reader())).toBe('v2');
  });

  it('is replaced by one with the tags of both, so that two readers settle', async () => {
    const readers = [{ tags: ['a'] }, { tags: ['b'] }];
    for (let round = 0; round < 3; round++) for (const options of readers) await read(options);
    expect(origin.loads).toBe(2);
    await app.invalidateTags('a');
    expect(await read(readers[1])).toBe('v3');
  });

  it('is still there for a get, which declares nothing', async () => {
    await app.set('k', 'set');
    expect(await app.get('k', { tags: ['of the defaults'] })).toBe('set');
  });
});
