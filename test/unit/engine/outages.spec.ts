import { jest } from '@jest/globals';
import { CacheUnavailableError } from '../../../lib/errors.js';
import { MAX_LAG } from '../support/app.js';
import { app, clock, newApp, newReplica, origin, read, startRead, store, times, watch } from '../support/rig.js';

const REMOTE = { local: false };
let replica: ReturnType<typeof newReplica>;
beforeEach(() => (replica = newReplica()));

async function recover() {
  replica.connection.mend();
  await clock.advance();
}

describe('G6: in an outage', () => {
  beforeEach(() => replica.connection.fail());
  afterEach(recover);

  it('a process loads a key once at a time, and keeps it for maxLag', async () => {
    origin.takes = 100;
    startRead({}, replica);
    await clock.advance(50);
    expect(await read({}, replica)).toBe('v1');
    await clock.advance(MAX_LAG - 1);
    expect(await read({}, replica)).toBe('v1');
    await clock.advance(1);
    expect(await read({}, replica)).toBe('v2');
  });

  it('it keeps nothing with local: false', async () => {
    await read(REMOTE, replica);
    expect(await read(REMOTE, replica)).toBe('v2');
  });

  it('what it loaded ends with the outage', async () => {
    await read({}, replica);
    await app.set('k', 'shared');
    await recover();
    expect(await read({}, replica)).toBe('shared');
  });

  it('G4: its own invalidations apply at once, to copies and to loads', async () => {
    await read({}, replica);
    expect(await replica.delete('k')).toBe('queued');
    origin.takes = 100;
    startRead({}, replica);
    await clock.advance(50);
    expect(await replica.set('k', 'set')).toBe('queued');
    await clock.advance(50);
    expect(await read({}, replica)).toBe('set');
  });

  it('staleIfError serves its last copy if the origin is down too', async () => {
    const options = { ttl: '1s', staleIfError: '1h' };
    await read(options, replica);
    await clock.advance(10 * MAX_LAG);
    origin.error = new Error('down');
    expect(await read(options, replica)).toBe('v1');
  });

  it('add throws', () => expect(replica.add('k', 1)).rejects.toThrow(CacheUnavailableError));
});

it('G4: a value whose commit goes unanswered is kept for maxLag from the end of its load', async () => {
  replica.connection.delays = (_leg, subject) => (subject === 'commit' ? Infinity : 0);
  const reading = startRead({}, replica);
  await clock.advance(500);
  replica.connection.fail();
  await clock.advance(MAX_LAG - 501);
  expect([reading.value, await read({}, replica)]).toEqual(['v1', 'v1']);
  await clock.advance(1);
  expect(await read({}, replica)).toBe('v2');
  await recover();
});

describe('G6: the queue of invalidations', () => {
  beforeEach(async () => {
    await app.set('k', 'old', { tags: ['k'] });
    replica.connection.fail();
  });

  it.each(['delete', 'markStale', 'invalidateTags', 'clear'] as const)(
    'replays %s before this process trusts the store on it',
    async (invalidate) => {
      expect(await replica[invalidate]('k')).toBe('queued');
      const reads = ['read', 'readTag', 'keepTag', 'claim', 'commit', 'release'];
      replica.connection.delays = (_leg, subject) => (reads.includes(subject) ? 0 : 50);
      await recover();
      expect(await read(REMOTE, replica)).not.toBe('old');
      expect(replica.engine.health().status).toBe('degraded');
      await clock.advance(100);
      expect(await app.get('k')).not.toBe('old');
      expect(replica.engine.health()).toEqual({ status: 'up' });
    },
  );

  it('replays a set as a delete, for the value may be old by then', async () => {
    await replica.set('k', 'set in the outage');
    await recover();
    expect(await app.get('k')).toBeUndefined();
  });

  it('holds a key once, and trusts the store on the others meanwhile', async () => {
    await Promise.all(times(50, () => replica.delete('other')));
    replica.connection.delays = (_leg, subject) => (subject === 'change' ? 5 : 0);
    await recover();
    expect(await read(REMOTE, replica)).toBe('old');
    expect(replica.connection.count('change')).toBe(1);
  });

  it('G7: becomes one clear when it is full', async () => {
    await replica.invalidateTags(...times(10_001, String));
    await recover();
    expect(replica.connection.sent).toEqual(['clear']);
    expect(await app.get('k')).toBeUndefined();
  });

  it('outlasts a second outage during the replay', async () => {
    await replica.delete('k');
    replica.connection.delays = () => 10;
    await recover();
    replica.connection.fail();
    await clock.advance(10_000);
    await recover();
    await clock.advance(20);
    expect(await app.get('k')).toBeUndefined();
  });

  it('tries again by itself when a store that looks well refuses', async () => {
    const full = new CacheUnavailableError('full');
    jest.spyOn(store, 'change').mockRejectedValueOnce(full).mockRejectedValueOnce(full);
    expect(await app.delete('k')).toBe('queued');
    await clock.advance(1000);
    expect(await newApp().get('k')).toBeUndefined();
    expect(app.engine.health()).toEqual({ status: 'up' });
  });
});

describe('G6: an outage', () => {
  it('that swallows the reply to a claim leaves no lock behind', async () => {
    replica.connection.delays = (leg, subject) => (leg === 'reply' && subject === 'claim' ? 100 : 0);
    const caller = startRead({}, replica);
    await clock.advance(50);
    replica.connection.fail();
    await clock.advance();
    await recover();
    expect(caller.value).toBe('v1');
    expect(await read({ wait: 0 })).toBe('v2');
  });

  it('that ends during a load keeps its value from callers who come after an unheard delete', async () => {
    origin.takes = 100;
    replica.connection.setFull(true);
    const early = startRead({}, replica);
    await clock.advance(50);
    // Its commands work again, but it hears nothing, not even that.
    Object.assign(replica.connection, { isFull: false, delays: (leg: string) => (leg === 'message' ? Infinity : 0) });
    await app.delete('k');
    expect([await read({}, replica), early.value]).toEqual(['v2', 'v1']);
    replica.connection.setFull(false);
  });

  it('sends a waiter to load for itself at once', async () => {
    origin.takes = 1000;
    startRead();
    startRead({}, replica);
    await clock.advance(100);
    replica.connection.fail();
    await clock.advance();
    expect(origin.starts).toEqual([0, 100]);
  });

  it('is told once as it starts and once as it ends', async () => {
    replica.connection.fail('no route');
    await clock.run(Promise.all([replica.delete('k'), replica.read('k', origin.load), replica.get('k')]));
    await recover();
    expect([replica.warnings, replica.logs]).toEqual([[expect.stringContaining('no route')], [expect.any(String)]]);
    expect(replica.events.filter((event) => !('key' in event) && event.type !== 'invalidate')).toEqual([
      { type: 'outage', reason: 'no route' },
      { type: 'recovery' },
    ]);
    expect(replica.engine.telemetry.stats().outages).toBe(1);
  });

  it("with onUnavailable: 'throw' fails calls without loading, and still replays an invalidation", async () => {
    const strict = newApp({ onUnavailable: 'throw' });
    await app.set('k', 'old');
    store.setOutage('a drill');
    const calls = [startRead({}, strict), watch(strict.get('k')), watch(strict.delete('k'))];
    await clock.advance();
    expect(calls.map(({ error }) => error?.code)).toEqual(times(3, () => 'CACHE_UNAVAILABLE'));
    store.setOutage(undefined);
    await clock.advance();
    expect(await read()).toBe('v1');
  });
});
