import type { Options } from '../support/app.js';
import { app, clock, newReplica, origin, read, startRead, times, watch } from '../support/rig.js';

const ONE: Options = { name: 'pool', maxConcurrentLoads: 1 };
const stateOf = (name: string, of = app) => {
  const { limit, queued } = of.engine.stats().names[name]!;
  return { limit, queued };
};

describe('G11: queued loads', () => {
  let order: string[];
  beforeEach(() => (order = []));
  const part = (key: string) => app.read(key, () => (order.push(key), clock.sleep(100)), ONE);

  it('go in order of demand, and among equals the newest first', async () => {
    for (const key of ['running', 'old', 'two', 'three', 'two', 'three', 'three', 'new']) {
      void part(key);
      await clock.advance(1);
    }
    await clock.advance(500);
    expect(order).toEqual(['running', 'three', 'two', 'new', 'old']);
  });

  it('count the callers of the pages that wait for them, however deep and however late those come', async () => {
    const page = () => app.read('page', () => app.read('section', () => part('deep')));
    for (const call of [() => part('running'), page, ...times(3, () => () => part('three')), page, page, page]) {
      void call();
      await clock.advance(1);
    }
    await clock.advance(300);
    expect(order).toEqual(['running', 'deep', 'three']);
  });

  it('of a quick name go before those of a slow one', async () => {
    const call = (key: string, name: string, takes: number) => watch(app.read(key, () => clock.sleep(takes), { name }));
    for (const name of times(40, String)) await clock.run(app.read(name, () => clock.sleep(400), { name }));
    await clock.run(app.read('quick', () => clock.sleep(5), { name: 'quick' }));
    times(32, (index) => call(`first ${index}`, String(index), 100 + 10 * index));
    await clock.advance(1);
    const since = clock.now();
    const quick = call('k', 'quick', 5);
    times(40, (index) => times(3, () => call(`wanted ${index}`, String(index), 400)));
    await clock.advance(2000);
    expect(quick.at! - since).toBe(99 + 5);
  });

  it('that were made while the store was frozen take what it has, once it is back', async () => {
    const replica = newReplica();
    for (let index = 0; index < 500; index++) await app.set(`k${index}`, 'stored', { ttl: '1h' });
    origin.takes = 1000;
    await read({}, replica);
    replica.connection.fail();
    const callers = times(500, (index) => startRead({}, replica, `k${index}`));
    await clock.advance(2000);
    replica.connection.mend();
    const loads = origin.loads;
    await clock.advance(1000);

    expect(callers.filter(({ value }) => !value)).toEqual([]);
    expect(origin.loads).toBe(loads);
    expect(loads).toBeLessThan(400);
  });

  it('do not hold up a hit that comes beside an overtaken load', async () => {
    watch(app.read('k', () => clock.sleep(10_000), ONE));
    await clock.advance(100);
    await clock.run(newReplica().set('k', 'set'));
    await clock.advance(100);
    const caller = watch(app.read('k', () => 'loaded', ONE));
    await clock.advance(100);
    expect(caller.value).toBe('set');
    await clock.advance(10_000);
  });

  it('start in time for the loads that wait for them through a DataLoader', async () => {
    const options = { timeout: '1s' } as const;
    await clock.run(app.read('earlier', () => clock.sleep(20), options));
    const batch = clock.sleep(10).then(() => app.read('row', () => clock.sleep(50).then(() => 'row'), options));
    const pages = times(40, (index) => watch(app.read(`page ${index}`, () => batch, options)));
    await clock.advance(1000);
    expect(pages.map(({ value }) => value)).toEqual(Array(40).fill('row'));
  });

  it('keep no process alive once their callers have gone', async () => {
    const hang = () => new Promise(() => {});
    const options = { ...ONE, timeout: 100 };
    watch(app.read('page', () => app.read('part', () => clock.sleep(50)), options));
    await clock.advance(1);
    watch(app.read('hung', hang, options));
    await clock.advance(1000);
    expect([stateOf('pool').queued, clock.keepsAlive]).toEqual([1, false]);
  });
});

describe('G11: an origin that hangs', () => {
  const hang = () => (started++, new Promise(() => {}));
  let started: number;
  beforeEach(() => (started = 0));
  async function call(seconds: number, options: Options) {
    const callers = [];
    for (let index = 0; index < 20 * seconds; index++, await clock.advance(50)) {
      callers.push(Object.assign(watch(app.read(`k${clock.now()}`, hang, options)), { since: clock.now() }));
    }
    return callers;
  }

  it('is sent no more than maxConcurrentLoads, and every caller is answered', async () => {
    const callers = await call(20, { maxConcurrentLoads: 5, timeout: '1s' });
    await clock.advance(1000);
    expect(started).toBe(5);
    expect(new Set(callers.map(({ error, at, since }) => `${error?.code} ${at! - since}`))).toEqual(
      new Set(['LOAD_TIMEOUT 1000']),
    );
  });

  it('is sent a few loads a second by default, and all that it is asked for once it has been idle', async () => {
    await read();
    await call(20, { timeout: '1s' });
    expect(started).toBeLessThan(20 + 4 * 20);

    await clock.advance(30_000);
    origin.takes = 100;
    times(32, (index) => startRead({}, app, `k${index}`));
    await clock.advance(100);
    expect(origin.mostAtOnce).toBe(32);
  });
});

describe('G11: a saturated origin', () => {
  const options: Options = { ...ONE, ttl: '1s', staleIfError: '1h' };
  const saturate = () => times(4, (index) => startRead(options, app, `other ${index}`));
  beforeEach(async () => {
    await read(options);
    await clock.advance(1000);
    origin.takes = 1000;
  });

  it('has a caller take a value within staleIfError, and a refresh queued', async () => {
    saturate();
    await clock.advance(1500);
    expect([await read(options), clock.now()]).toEqual(['v1', 2500]);
    await clock.advance(1600);
    expect(await app.get('k')).toBe('v4');
  });

  it('is not one with a short queue, nor one whose queue has gone', async () => {
    saturate();
    await clock.advance(500);
    expect(await read(options)).toBe('v3');
    await clock.advance(5000);
    expect(await read(options)).toBe('v7');
  });

  it('shows in stats(), and once in the log', async () => {
    saturate();
    await clock.advance(500);
    expect([stateOf('pool'), app.warnings]).toEqual([{ limit: 1, queued: 3 }, []]);
    await clock.advance(4000);
    expect(stateOf('pool')).toEqual({ limit: 1, queued: 0 });
    expect(app.warnings).toEqual([expect.stringMatching(/saturated.*"pool" has \d waiting, at a limit of 1\./)]);
  });
});

it.each([
  ['auto', 32, 68],
  [false, undefined, 0],
] as const)('G11: maxConcurrentLoads: %j begins with a limit of %j', async (maxConcurrentLoads, limit, queued) => {
  origin.takes = 100;
  times(100, (index) => startRead({ maxConcurrentLoads }, app, `k${index}`));
  await clock.advance(1);
  expect([stateOf('default'), origin.loads]).toEqual([{ limit, queued }, 100 - queued]);
});

it('G1: two overtaken loads leave the lock in force if an entry was stored between them', async () => {
  origin.takes = 100;
  const replica = newReplica();
  const loadInVain = async () => {
    startRead();
    await clock.advance(50);
    await app.delete('k');
    await clock.advance(50);
  };
  await loadInVain();
  startRead({}, replica);
  await clock.advance(500);
  expect(await read()).toBe('v2');
  await app.delete('k');
  await loadInVain();
  startRead({}, replica);
  await clock.advance(10);
  expect([await read(), origin.loads]).toEqual(['v4', 4]);
});

it('G1: two overtaken loads that are far apart leave the lock in force', async () => {
  origin.takes = 100;
  const replica = newReplica();
  for (const pause of [5000, 0]) {
    startRead();
    await clock.advance(50);
    await app.delete('k');
    await clock.advance(50 + pause);
  }
  startRead({}, replica);
  await clock.advance(10);
  expect([await read(), origin.loads]).toEqual(['v3', 3]);
});
