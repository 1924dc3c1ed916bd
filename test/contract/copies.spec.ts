import { systemClock } from '../../lib/support/clock.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { Gate, until } from '../support/gate.js';
import { App, MAX_LAG, type Options } from '../unit/support/app.js';
import { redisBackend } from './fixtures.js';
import { redis, server } from './redis-rig.js';

// Engines on a real Redis. Time passes when a test says so.

const POLICY: Options = { ttl: '1h', tags: ['t'] };

let skipped: number;
let apps: App[];
let proxy: FaultProxy;
let reader: App;
let writer: App;

async function open(options: object = {}): Promise<App> {
  const store = redisBackend({ host: server.host, port: server.port, ...options }, 'app');
  const app = new App(store, { ...systemClock, now: () => systemClock.now() + skipped });
  apps.push(app);
  await app.engine.opened();
  return app;
}

const read = (key = 'k', policy = POLICY) => reader.read(key, () => 'loaded', policy);

/** By then the reader has the answers to what it has sent, and the messages that were published earlier. */
async function roundTrips(): Promise<void> {
  for (let trip = 0; trip < 6; trip++) await reader.store.readTag('round trip');
}

/** Lets `times` halves of maxLag pass. In each the reader reads the keys, and gets the answers to what that sent. */
async function beat(times = 1, keys = ['k'], policy = POLICY): Promise<void> {
  for (let time = 0; time < times; time++) {
    skipped += MAX_LAG / 2;
    await Promise.all(keys.map((key) => read(key, policy)));
    await roundTrips();
  }
}

/** Leaves the reader with copies that have been confirmed. */
async function warm(keys = ['k'], policy = POLICY): Promise<void> {
  await Promise.all(keys.map((key) => writer.set(key, 'old', policy)));
  await beat(4, keys, policy);
}

/** How many of the reader's reads in the next two maxLags were local hits. */
async function localHits(): Promise<number> {
  reader.events.length = 0;
  await beat(4);
  return reader.told('hit', 'tier').filter((tier) => tier === 'local').length;
}

async function whileFull(act: () => Promise<unknown>): Promise<void> {
  await redis.config('SET', 'maxmemory', 1);
  await act().finally(() => redis.config('SET', 'maxmemory', 0));
}

beforeEach(async () => {
  [skipped, apps] = [0, []];
  proxy = await FaultProxy.start(server.port);
  [reader, writer] = await Promise.all([open({ port: proxy.port }), open()]);
});

afterEach(async () => {
  proxy.heal();
  await Promise.all(apps.map(({ engine }) => engine.close()));
  await proxy.stop();
});

describe.each([
  ['in the background', 1],
  ['that have lapsed', 2],
])('copies %s', (_name, halves) => {
  const keys = Array.from({ length: 64 }, (_, index) => `k${index}`);
  const value = 'x'.repeat(5000);

  it.each<Options>([{}, { version: '1' }, { tags: ['t'] }])(
    'are confirmed in batches, without their values, with %j',
    async (options) => {
      const policy = { ttl: '1h', ...options };
      const readAll = () => Promise.all(keys.map((key) => reader.read(key, () => value, policy)));
      await readAll();
      await redis.config('RESETSTAT');

      skipped += (halves * MAX_LAG) / 2;
      await readAll();
      await roundTrips();

      const stats = await redis.info('stats', 'commandstats');
      const sumOf = (pattern: RegExp) => stats.match(pattern)!.reduce((sum, count) => sum + Number(count), 0);
      expect(sumOf(/(?<=total_net_output_bytes:)\d+/g)).toBeLessThan(value.length);
      expect(sumOf(/(?<=cmdstat_eval(sha)?:calls=)\d+/g)).toBeLessThanOrEqual(4);
      reader.events.length = 0;
      skipped += MAX_LAG / 2;
      await readAll();
      expect(reader.told('hit', 'tier')).toEqual(keys.map(() => 'local'));
    },
  );
});

describe('G4: with every message lost, a copy ends within maxLag of', () => {
  it.each<[string, () => Promise<unknown>, string]>([
    ['delete', () => writer.delete('k'), 'loaded'],
    ['set', () => writer.set('k', 'new', POLICY), 'new'],
    ['markStale', () => writer.markStale('k'), 'loaded'],
    ['invalidateTags', () => writer.invalidateTags('t'), 'loaded'],
    ['markTagsStale', () => writer.markTagsStale('t'), 'loaded'],
    ['clear', () => writer.engine.writer.clear(), 'loaded'],
    ['refresh', async () => writer.refresh('k', () => 'new', POLICY), 'new'],
    ['add', () => redis.del('app:{k}:e').then(() => writer.add('k', 'new', POLICY)), 'new'],
    ['a load that drops the entry', () => writer.refresh('k', () => 'new', { ttl: () => 0 }), 'loaded'],
    ['FLUSHALL', () => redis.flushall(), 'loaded'],
    ['a DEL by hand', () => redis.del('app:{k}:e'), 'loaded'],
    ['a delete on a full server', () => whileFull(() => writer.delete('k')), 'loaded'],
  ])('%s', async (_name, change, value) => {
    await warm();
    proxy.drop('subscribers');

    await change();
    await beat(1);
    skipped += MAX_LAG / 2;

    expect(await read()).toBe(value);
    await roundTrips();
    expect(await localHits()).toBe(4);
  });
});

it('G4: markStale does not open again a window that the mark of a tag began', async () => {
  const policy = { ...POLICY, staleWhileRevalidate: 2 * MAX_LAG };
  await writer.set('k', 'old', policy);
  await writer.markTagsStale('t');
  const markedBy = performance.now();
  await until(() => performance.now() > markedBy + 200);
  await writer.markStale('k');

  skipped += 2 * MAX_LAG - 100;
  expect(await read('k', policy)).toBe('loaded');
});

it('G4: a copy is confirmed as of when Redis was asked, however late its reply', async () => {
  await warm();
  proxy.hold('replies');
  skipped += MAX_LAG / 2;
  await read();
  await until(() => proxy.held().length > 0);
  await redis.del('app:{k}:e');
  skipped += MAX_LAG;
  proxy.heal();
  await roundTrips();

  expect(await read()).toBe('loaded');
});

it('a copy follows an early refresh on another replica, which tells nobody, within maxLag', async () => {
  await warm();
  await writer.read('k', () => 'new', { ...POLICY, ttl: '2h', refreshAhead: '90m' });
  await writer.engine.idle();
  await roundTrips();
  expect(await read()).toBe('old');

  await beat();

  expect(await read()).toBe('new');
});

it('refresh() ends the copies of other replicas at once, even if it takes the result of an early refresh', async () => {
  await warm();
  const gate = new Gate();
  let loads = 0;
  const load = () => (loads++, gate.passed.then(() => 'new'));
  await writer.read('k', load, { ...POLICY, ttl: '2h', refreshAhead: '90m' });
  await until(() => loads === 1);
  const refreshing = writer.refresh('k', load, POLICY);
  await roundTrips();

  gate.open();
  await refreshing;
  await roundTrips();

  expect([await read(), loads]).toEqual(['new', 1]);
});

it('G6: a copy that was loaded in an outage is not confirmed', async () => {
  await whileFull(async () => {
    await reader.read('first', () => 1, POLICY);
    await roundTrips();
    expect(await reader.read('k', () => 'mine', POLICY)).toBe('mine');
    for (let time = 0; time < 3; time++) {
      skipped += MAX_LAG / 2;
      await reader.get('k', POLICY);
      await roundTrips();
    }

    expect(await reader.get('k', POLICY)).toBeUndefined();
  });
});
