import { WaitTimeoutError } from '../../../lib/errors.js';
import { LEASE } from '../support/app.js';
import { app, clock, newReplica, origin, read, startRead, times } from '../support/rig.js';

describe("waiting for another process's load", () => {
  let waiter: ReturnType<typeof newReplica>;
  beforeEach(() => {
    waiter = newReplica();
    origin.takes = 1000;
  });

  it('G1, G3: lasts through any number of leases, and ends with the commit', async () => {
    origin.takes = 7000;
    startRead();
    const callers = times(50, () => startRead({}, waiter));
    await clock.advance(7000);
    expect(callers).toEqual(times(50, () => ({ value: 'v1', at: 7000 })));
    expect(origin.loads).toBe(1);
    expect(waiter.connection.count('claim')).toBeLessThanOrEqual(7);
  });

  it('G3: ends with a message that overtook the reply saying "busy"', async () => {
    waiter.connection.delays = (leg, subject) => (leg === 'reply' && subject === 'claim' ? 20 : 0);
    origin.takes = 10;
    startRead();
    expect(await read({}, waiter)).toBe('v1');
    expect(clock.now()).toBe(40);
  });

  it('G3: ends with the lease when the message is lost', async () => {
    waiter.connection.delays = (leg) => (leg === 'message' ? Infinity : 0);
    startRead();
    expect(await read({}, waiter)).toBe('v1');
    expect(clock.now()).toBe(LEASE);
  });

  it('G3: has exactly one waiter take over from a holder that is gone', async () => {
    const holder = newReplica();
    startRead({}, holder);
    await clock.advance();
    holder.connection.cut();
    const callers = [waiter, newReplica(), app].map((reader) => startRead({}, reader));
    await clock.advance(LEASE + 1000);
    expect(origin.starts).toEqual([0, LEASE]);
    expect(callers.map(({ value }) => value)).toEqual(['v2', 'v2', 'v2']);
    holder.connection.fail();
    holder.connection.mend();
  });

  it.each([0, 300])('G7: throws when a wait of %d ms runs out', async (wait) => {
    startRead();
    await expect(read({ wait, name: 'Feed.top' }, waiter)).rejects.toEqual(new WaitTimeoutError('Feed.top', wait));
    expect(clock.now()).toBe(wait);
  });

  it("loads without the lock then, with onWaitTimeout: 'load'", async () => {
    startRead();
    expect(await read({ wait: 100, onWaitTimeout: 'load' }, waiter)).toBe('v2');
    expect(origin.starts).toEqual([0, 100]);
  });

  it("is each caller's own, though they share the claims", async () => {
    startRead();
    const callers = [100, 5000].map((wait) => startRead({ wait }, waiter));
    await clock.advance(1000);
    expect(callers).toEqual([
      { error: expect.any(WaitTimeoutError), at: 100 },
      { value: 'v1', at: 1000 },
    ]);
  });

  it('lasts by default for twice the timeout and the lease', async () => {
    origin.takes = 20_000;
    startRead();
    await expect(read({ timeout: '1s' }, waiter)).rejects.toThrow(WaitTimeoutError);
    expect(clock.now()).toBeCloseTo(2 * (1000 + LEASE));
  });

  it('G1: puts nobody in a queue behind the whole fleet when loads keep failing', async () => {
    origin.error = new Error('down');
    const callers = times(8, () => startRead({}, newReplica()));
    await clock.advance(3000);
    expect(callers.map(({ error }) => error)).toEqual(times(8, () => origin.error));
    expect(origin.starts.filter((start) => start < 2000)).toEqual([0, 1000]);
  });

  it.each([2, 5])('G1: makes one more load for each of a burst of %d deletes, on 12 processes', async (deletes) => {
    const callers = times(12, () => startRead({}, newReplica()));
    for (let count = 0; count < deletes; count++) {
      await clock.advance(100);
      await app.delete('k');
    }
    await clock.advance(1000);
    expect([origin.loads, callers.filter(({ value }) => value).length]).toEqual([deletes + 1, 12]);
  });

  it('G7: keeps nobody waiting for long when the deletes never stop', async () => {
    const callers = times(30, () => startRead({}, newReplica()));
    for (; clock.now() < 2000; await clock.advance(100)) await app.delete('k');
    expect(callers.filter(({ value }) => !value)).toEqual([]);
  });

  it('G1: puts nobody in a queue behind the whole fleet when the value is not stored', async () => {
    const callers = times(8, () => startRead({ ttl: () => 0 }, newReplica()));
    await clock.advance(2000);
    expect(callers.filter(({ value }) => !value)).toEqual([]);
  });
});

describe('maxConcurrentLoads', () => {
  const options = { maxConcurrentLoads: 2, name: 'pool' };
  const fill = () => times(2, (index) => startRead(options, app, `slow ${index}`));
  beforeEach(() => (origin.takes = 100));

  it('queues the loads of one name, the newest first, and no other name', async () => {
    const callers = times(5, (index) => startRead(options, app, `k${index}`));
    const other = startRead({ ...options, name: 'other' });
    await clock.advance(300);
    expect([...callers, other].map(({ at }) => at)).toEqual([100, 100, 300, 200, 200, 100]);
  });

  it('holds no lock for a load in the queue, and runs none whose value has come meanwhile', async () => {
    fill();
    const queued = startRead(options);
    await clock.advance(10);
    origin.takes = 10;
    expect(await read({ wait: 0 }, newReplica())).toBe('v3');
    await clock.advance(80);
    expect([queued.value, origin.loads]).toEqual(['v3', 3]);
  });

  it('G2: delays no hit', async () => {
    await app.set('k', 'stored');
    fill();
    expect(await read({ ...options, local: false })).toBe('stored');
    expect(clock.now()).toBe(0);
  });

  it('G3: delays no waiter whose value another process has stored', async () => {
    startRead({}, newReplica());
    await clock.advance();
    const waiter = startRead(options);
    await clock.advance(10);
    origin.takes = 5000;
    fill();
    await clock.advance(90);
    expect(waiter).toEqual({ value: 'v1', at: 100 });
  });

  it('G7: keeps nobody in the queue past its timeout', async () => {
    fill();
    const [hasty, patient] = [50, 500].map((timeout) => startRead({ ...options, timeout }, app, `k${timeout}`));
    await clock.advance(200);
    expect(hasty).toMatchObject({ error: { code: 'LOAD_TIMEOUT' }, at: 50 });
    expect(patient).toEqual({ value: 'v3', at: 200 });
  });

  it.each([
    ['fails', { error: new Error('down') }, 100],
    ['hangs, twenty timeouts after its own', { takes: Infinity }, 21_000],
  ])('frees the slot of a load that %s', async (_how, trouble, endsAt) => {
    Object.assign(origin, trouble);
    times(2, (index) => startRead({ ...options, timeout: '1s' }, app, `slow ${index}`));
    await clock.advance(1);
    Object.assign(origin, { error: undefined, takes: 0 });
    expect(await read(options)).toBe('v3');
    expect(clock.now()).toBe(endsAt);
  });

  it('counts a batch as one load', async () => {
    const reading = app.readMany(['a', 'b', 'c'], origin.loadMany, { maxConcurrentLoads: 1 });
    expect(await clock.run(reading)).toEqual(['a:v1', 'b:v1', 'c:v1']);
  });
});
