import { AsyncLocalStorage } from 'node:async_hooks';
import { queueScheduler, type SchedulerLike, VirtualTimeScheduler } from 'rxjs';
import { type AroundRefresh, type EngineSettings, NO_CONTEXT } from '../../../lib/engine/common/settings.js';
import { clock, newApp, newReplica, origin, read, startRead, times } from '../support/rig.js';
import { schedulerOn } from '../support/virtual-clock.js';

const options = { staleWhileRevalidate: '1h' };
const keys = times(6, (index) => `k${index}`);

/** An app in which each of `keys` is stale, with the value 'old'. */
async function staleApp(refresh: Partial<EngineSettings['refresh']>, settings?: Partial<EngineSettings>) {
  const app = newApp({
    refresh: { scheduler: schedulerOn(clock), concurrency: 16, maxQueued: 99, ...refresh },
    ...settings,
  });
  for (const key of keys) await Promise.all([app.set(key, 'old', options), app.markStale(key)]);
  return app;
}

describe('the scheduler of refreshes', () => {
  let scheduler: SchedulerLike & { flush(): void };
  beforeEach(() => (scheduler = new VirtualTimeScheduler()));

  it('decides when a job starts, and a key has one job however often it is read', async () => {
    const app = await staleApp({ scheduler });
    for (let count = 0; count < 5; count++) await read(options, app, 'k0');
    await clock.advance(1000);
    expect(origin.loads).toBe(0);
    scheduler.flush();
    await clock.advance();
    expect(origin.loads).toBe(1);
  });

  it('G1: holds no lock for a queued job, which adopts what another process has stored since', async () => {
    const app = await staleApp({ scheduler });
    await read(options, app, 'k0');
    await clock.run(newReplica().refresh('k0', origin.load, { wait: 0 }));
    scheduler.flush();
    await clock.advance();
    expect(await read(options, app, 'k0')).toBe('v1');
    expect(origin.loads).toBe(1);
  });

  it('keeps no caller waiting who has nothing to serve', async () => {
    const app = await staleApp({ scheduler });
    await read(options, app, 'k0');
    await app.delete('k0');
    expect(await read(options, app, 'k0')).toBe('v1');
    scheduler.flush();
    await clock.advance();
    expect(origin.loads).toBe(1);
  });

  it('G2: runs no loader inside the read, even if it is synchronous', async () => {
    const app = await staleApp({ scheduler: queueScheduler });
    await app.get('k0');
    const caller = startRead(options, app, 'k0');
    expect(origin.loads).toBe(0);
    await clock.advance();
    expect([caller.value, origin.loads]).toEqual(['old', 1]);
  });
});

describe('the queue of refreshes', () => {
  beforeEach(() => (origin.takes = 100));

  it('runs at most `concurrency` at once', async () => {
    const app = await staleApp({ concurrency: 2 });
    for (const key of keys) startRead(options, app, key);
    await clock.advance(300);
    expect(origin.starts).toEqual([0, 0, 100, 100, 200, 200]);
  });

  it('G7: takes no job past maxQueued, and a later read asks again', async () => {
    const app = await staleApp({ concurrency: 1, maxQueued: 3 });
    for (const loads of [3, 6]) {
      const callers = keys.map((key) => startRead(options, app, key));
      await clock.advance();
      expect(callers.filter(({ value }) => !value)).toEqual([]);
      await clock.advance(1000);
      expect(origin.loads).toBe(loads);
    }
  });

  it('G8: runs each refresh in the async context of its own read', async () => {
    const app = await staleApp({ concurrency: 1 });
    const context = new AsyncLocalStorage<string>();
    const loader = () => clock.sleep(10).then(() => context.getStore());
    for (const key of keys) void context.run(key, () => app.read(key, loader, options));
    await clock.advance(100);
    expect(await Promise.all(keys.map((key) => app.get(key)))).toEqual(keys);
    context.disable();
  });

  const around = (hook: AroundRefresh) => ({ context: { ...NO_CONTEXT, aroundRefresh: () => hook } });

  it.each<[string, AroundRefresh]>([
    ['before it calls run', () => new Promise(() => {})],
    ['after run has ended', (run) => run().then(() => new Promise(() => {}))],
  ])('G7: ends an aroundRefresh that hangs %s at the timeout', async (_when, hang) => {
    let hangs = true;
    const app = await staleApp(
      { concurrency: 1 },
      around((run, refresh) => (hangs ? hang(run, refresh) : run())),
    );
    await read({ ...options, timeout: '1s' }, app, 'k0');
    await clock.advance(10);
    hangs = false;
    await app.read('k1', () => 'renewed', options);
    await clock.advance(980);
    expect(await app.get('k1')).toBeUndefined();
    await clock.advance(20);
    expect(await app.get('k1')).toBe('renewed');
  });

  it('starts no load for an aroundRefresh that calls run only after its timeout', async () => {
    const app = await staleApp(
      {},
      around((run) => clock.sleep(2000).then(run)),
    );
    await read({ ...options, timeout: '1s' }, app, 'k0');
    await clock.advance(3000);
    expect(origin.loads).toBe(0);
  });

  it('runs each inside aroundRefresh, and no load that a caller waits for', async () => {
    const spans: number[][] = [];
    const aroundRefresh = async (run: () => Promise<void>) =>
      spans.push([clock.now(), await run().then(() => clock.now())]);
    const app = await staleApp({}, around(aroundRefresh));
    await read(options, app, 'missing');
    await read(options, app, 'k0');
    await clock.advance(100);
    expect(spans).toEqual([[100, 200]]);
  });

  it('G7: outlives an aroundRefresh that throws, and backs off from it', async () => {
    const error = new Error('no tenant');
    let isBroken = true;
    const app = await staleApp(
      {},
      around((run) => (isBroken ? Promise.reject(error) : run())),
    );
    for (; clock.now() < 250; await clock.advance(50)) await read(options, app, 'k0');
    expect(app.told('failure', 'error')).toEqual([error]);
    isBroken = false;
    await read(options, app, 'k0');
    await clock.advance(100);
    expect(await app.get('k0')).toBe('v1');
  });

  it('asks the store nothing more while another process is refreshing the key', async () => {
    await read(options, await staleApp({}), 'k0');
    const other = newReplica();
    for (; clock.now() < 90; await clock.advance(10)) await read(options, other, 'k0');
    expect(other.connection.sent).toEqual(['claim', 'claim']);
  });
});
