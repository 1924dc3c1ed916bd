import { app, clock, newReplica, origin, read, startRead, watch } from '../support/rig.js';

const stale = { staleWhileRevalidate: '1h' };

describe('idle()', () => {
  beforeEach(() => (origin.takes = 100));
  const idleAt = () => clock.run(app.engine.idle()).then(() => clock.now());

  it('resolves at once when nothing is under way', async () => expect(await idleAt()).toBe(0));

  it('waits for a load', async () => {
    startRead();
    await clock.advance();
    expect(await idleAt()).toBe(100);
  });

  it('waits for a refresh that is still to start', async () => {
    await Promise.all([app.set('k', 'old', stale), app.markStale('k')]);
    await app.read('k', origin.load, stale);
    expect(await idleAt()).toBe(100);
    expect(await app.get('k')).toBe('v1');
  });

  it('waits for a load that softTimeout left behind', async () => {
    await Promise.all([app.set('k', 'old', { staleIfError: '1h' }), app.markStale('k')]);
    expect(await read({ softTimeout: 10 })).toBe('old');
    expect(await idleAt()).toBe(100);
  });
});

describe('G7: close()', () => {
  let closing: ReturnType<typeof newReplica>;
  beforeEach(() => (closing = newReplica()));
  const close = () => clock.run(closing.engine.close());

  it('hands a lock over at once, and the running load still answers its caller', async () => {
    origin.takes = 1000;
    const caller = startRead({}, closing);
    await clock.advance();
    startRead();
    await clock.advance(100);
    await close();
    await clock.advance(900);
    expect(origin.starts).toEqual([0, 100]);
    expect(caller).toEqual({ value: 'v1', at: 1000 });
  });

  it.each([0, 5, 15, 25, 35, 45, 55, 65, 75, 85])('leaves no lock, %d ms into a call with tags', async (elapsed) => {
    closing.connection.delays = () => 10;
    const caller = startRead({ tags: ['t'] }, closing);
    await clock.advance(elapsed);
    await close();
    expect(closing.connection.locks.size).toBe(0);
    await clock.advance(100);
    expect(caller.value).toBe('v1');
  });

  it('takes no new lock while it waits for the old ones to be freed', async () => {
    origin.takes = 1000;
    startRead({}, closing, 'running');
    await clock.advance();
    closing.connection.delays = (_leg, subject) => (subject === 'release' ? 50 : 10);
    startRead({}, closing);
    await close();
    expect([origin.loads, closing.connection.locks.size]).toEqual([2, 0]);
  });

  it('leaves no timer that would keep the process alive', async () => {
    void app.read('busy', () => new Promise(() => {}), { timeout: 500 }).catch(() => {});
    origin.takes = Infinity;
    for (const key of ['busy', 'running', 'queued']) startRead({ maxConcurrentLoads: 1 }, closing, key);
    await clock.advance(100);
    expect(clock.keepsAlive).toBe(true);
    await clock.run(Promise.all([app.engine.close(), closing.engine.close()]));
    await clock.advance();
    expect([clock.keepsAlive, clock.timers > 0]).toEqual([false, true]);
  });

  it('drops the refreshes that have not started', async () => {
    await Promise.all([app.set('k', 'old', stale), app.markStale('k')]);
    await app.read('k', origin.load, stale);
    await app.engine.close();
    await clock.run(app.engine.idle());
    await clock.advance(1000);
    expect(origin.loads).toBe(0);
  });

  it('lets an invalidation that is on its way finish', async () => {
    await app.set('k', 'old');
    closing.connection.delays = () => 10;
    const deleting = watch(closing.delete('k'));
    await close();
    expect([deleting.value, await app.get('k')]).toEqual(['done', undefined]);
  });

  it('warns of invalidations that die with the process', async () => {
    closing.connection.fail();
    await closing.delete('k');
    await close();
    expect(closing.warnings.at(-1)).toContain('invalidations that the store never took');
    expect([clock.now(), clock.timers]).toEqual([5000, 0]);
  });

  it('G4: waits for a brief outage to end, and no longer', async () => {
    await app.set('k', 'old');
    closing.connection.fail();
    await closing.delete('k');
    clock.after(4000, () => closing.connection.mend());
    await close();
    expect([clock.now() <= 4100, await app.get('k')]).toEqual([true, undefined]);
    expect(closing.warnings.join()).not.toMatch(/never took|lost/);
  });

  it('does not wait in an outage if nothing is queued', async () => {
    closing.connection.fail();
    await close();
    expect(clock.now()).toBe(0);
  });

  it('warns once of invalidations that come after it', async () => {
    await close();
    await Promise.all([closing.delete('k'), closing.invalidateTags('tag')]);
    expect([closing.warnings, clock.timers]).toEqual([[expect.stringContaining('after shutdown')], 0]);
  });

  it('completes events$, reports no outage, and can be called again', async () => {
    const completed = watch(closing.engine.telemetry.events$.forEach(() => {}));
    await close();
    await close();
    expect(completed).toHaveProperty('at');
    expect(closing.warnings).toEqual([]);
  });
});
