import { systemClock } from '../../lib/support/clock.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { Gate, until } from '../support/gate.js';
import { startOneNodeCluster } from '../support/topologies.js';
import { App, MAX_LAG, type Options } from '../unit/support/app.js';
import { redisBackend } from './fixtures.js';
import { redis, server } from './redis-rig.js';

// Engines on a real Redis. The reader is on fleetProtocol 2, the writer on 1, and time passes when a test says so.

const LOG = 'app:notices:log';
const POLICY: Options = { ttl: '1h', tags: ['t'] };

let skipped: number;
let apps: App[];
let proxy: FaultProxy;
let reader: App;
let writer: App;
let warnings: string[];

async function open(fleetProtocol: 1 | 2, options: object = {}): Promise<App> {
  const logger = {
    warnOnce: (line: string) => warnings.includes(line) || warnings.push(line),
    error: (line: string) => warnings.push(line),
  };
  const store = redisBackend({ host: server.host, port: server.port, ...options }, 'app', [], {
    fleetProtocol,
    logger,
  });
  const app = new App(store, { ...systemClock, now: () => systemClock.now() + skipped });
  apps.push(app);
  await app.engine.opened();
  return app;
}

const read = (key = 'k', policy = POLICY) => reader.read(key, () => 'loaded', policy);
const calls = async (command: string) =>
  Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(await redis.info('commandstats'))?.[1] ?? 0);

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

/** Leaves the reader with copies that rest on the log alone. */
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

beforeEach(async () => {
  [skipped, apps, warnings] = [0, [], []];
  proxy = await FaultProxy.start(server.port);
  [reader, writer] = await Promise.all([open(2, { port: proxy.port }), open(1)]);
});

afterEach(async () => {
  proxy.heal();
  await Promise.all(apps.map(({ engine }) => engine.close()));
  await proxy.stop();
});

it('one heartbeat confirms every copy, and none is sent while no copy is read', async () => {
  const keys = Array.from({ length: 50 }, (_, index) => `k${index}`);
  await warm(keys);
  // Only a read by key would notice.
  await redis.del(keys.map((key) => `app:{${key}}:e`));
  await redis.config('RESETSTAT');
  reader.events.length = 0;

  await beat(6, keys);
  await beat(3, []);

  expect(reader.told('hit', 'tier')).toEqual(Array(6 * 50).fill('local'));
  expect(await calls('lrange')).toBe(6);
});

it('G7: a fleet on 1 keeps no log; that of a fleet on 2 is bounded, expires, and outlasts a clear', async () => {
  await writer.delete('k');
  expect(await redis.exists(LOG)).toBe(0);
  await warm();
  await redis.lpush(LOG, ...Array<string>(1000).fill('older'));

  await writer.engine.writer.clear();

  expect([await redis.llen(LOG), (await redis.pttl(LOG)) > 0]).toEqual([1000, true]);
});

describe('G4: with every message lost, a copy ends within maxLag of', () => {
  it.each<[string, () => Promise<unknown>, string]>([
    ['delete', () => writer.delete('k'), 'loaded'],
    ['set', () => writer.set('k', 'new', POLICY), 'new'],
    ['markStale', () => writer.markStale('k'), 'loaded'],
    ['invalidateTags', () => writer.invalidateTags('t'), 'loaded'],
    ['markTagsStale', () => writer.markTagsStale('t'), 'loaded'],
    ['clear', () => writer.engine.writer.clear(), 'loaded'],
    ['refresh', async () => (await open(2)).refresh('k', () => 'new', POLICY), 'new'],
    ['add', () => redis.del('app:{k}:e').then(() => writer.add('k', 'new', POLICY)), 'new'],
    ['a load that drops the entry', () => writer.refresh('k', () => 'new', { ttl: () => 0 }), 'loaded'],
    ['FLUSHALL', () => redis.flushall(), 'loaded'],
    ['a delete whose log is evicted', () => writer.delete('k').then(() => redis.del(LOG)), 'loaded'],
    ['a delete that the log has no more room for', () => deleteThen(() => redis.ltrim(LOG, -1, -1)), 'loaded'],
    ['a delete that has the number of one that a failover lost', deleteOnOtherHistory, 'loaded'],
    ['a delete while the log holds foreign text', () => redis.set(LOG, 'x').then(() => writer.delete('k')), 'loaded'],
    ['a delete by a user who may not append', async () => (await open(1, await user('-rpush'))).delete('k'), 'loaded'],
    [
      'a delete by a user who may not read the log',
      async () => (await open(1, await user('-lrange'))).delete('k'),
      'loaded',
    ],
    ['a delete on a full server', () => whileFull(() => writer.delete('k')), 'loaded'],
  ])('%s', async (_name, change, value) => {
    await warm();
    proxy.drop('subscribers');

    await change();
    await beat(1);
    skipped += MAX_LAG / 2;

    expect(await read()).toBe(value);
    expect(await localHits()).toBe(4);
  });

  async function deleteThen(act: () => Promise<unknown>): Promise<void> {
    await writer.delete('k');
    await writer.delete('other');
    await act();
  }

  async function deleteOnOtherHistory(): Promise<void> {
    await writer.delete('other');
    await beat();
    await redis.rpop(LOG);
    await deleteThen(async () => {});
  }

  async function whileFull(act: () => Promise<unknown>): Promise<void> {
    await redis.config('SET', 'maxmemory', 1);
    await act().finally(() => redis.config('SET', 'maxmemory', 0));
  }
});

async function user(...rules: string[]): Promise<object> {
  await redis.call('ACL', 'SETUSER', 'app', 'reset', 'on', '>secret', '~*', '&*', '+@all', ...rules);
  return { username: 'app', password: 'secret' };
}

it('confirms by the log again once it may read it again', async () => {
  reader = await open(2, await user());
  await warm();
  await user('-lrange');
  await beat(2);
  await user();
  await beat(4);
  // Only a read by key would notice.
  await redis.del('app:{k}:e');

  await beat(4);

  expect(await read()).toBe('old');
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

it('G4: a heartbeat confirms as of when it was sent, however late its reply', async () => {
  await warm();
  proxy.hold('replies');
  skipped += MAX_LAG / 2;
  await read();
  await until(() => proxy.held().includes('lines'));
  await redis.del('app:{k}:e');
  skipped += MAX_LAG;
  proxy.heal();
  await reader.store.readTag('round trip');

  expect(await read()).toBe('loaded');
});

it('G4: a message that comes after a lost one does not pass for both', async () => {
  await warm();
  const kinds: string[] = [];
  reader.store.onMessage(({ kind }) => kinds.push(kind));
  await (await open(1, await user('-publish'))).delete('k');
  await writer.invalidateTags('other');
  await until(() => kinds.includes('tag'));
  expect(await read()).toBe('old');

  await beat();

  expect(await read()).toBe('loaded');
});

it('a replica that has heard every message reads no line of the log', async () => {
  await warm();
  await Promise.all([writer.delete('a'), reader.delete('b'), writer.invalidateTags('c')]);
  await writer.delete('k');
  await until(async () => (await reader.get('k')) === undefined);
  await read();
  await redis.config('RESETSTAT');

  await beat();

  // The one is for the last line's position.
  expect(await calls('lrange')).toBe(1);
});

it('G1: an invalidation that comes by the log and then by its message overtakes no load in between', async () => {
  await warm();
  proxy.hold('replies', 'subscribers');
  await writer.delete('slow');
  await writer.delete('k');
  await beat();
  const gate = new Gate();
  let loads = 0;
  const load = () => reader.read('slow', () => (loads++, gate.passed), POLICY);
  const first = load();
  await until(() => loads === 1);
  const kinds: string[] = [];
  reader.store.onMessage(({ kind }) => kinds.push(kind));

  proxy.heal();
  await writer.invalidateTags('last');
  await until(() => kinds.includes('tag'));
  const second = load();
  await beat(1, []);
  gate.open();
  await Promise.all([first, second]);

  expect([kinds, loads]).toEqual([['tag'], 1]);
});

describe('a copy is confirmed by its key', () => {
  it('if it came after the message that its entry was replaced', async () => {
    await warm(['other']);
    await writer.set('k', 'old', POLICY);
    await beat(1, ['other']);
    proxy.hold('replies', 'commands');
    const reading = read();
    await until(() => proxy.held().includes('old'));
    const kinds: string[] = [];
    reader.store.onMessage(({ kind }) => kinds.push(kind));
    await writer.refresh('k', () => 'new', POLICY);
    await until(() => kinds.filter((kind) => kind === 'ended').length === 2);
    proxy.heal();
    expect(await reading).toBe('old');

    await beat(2);

    expect(await read()).toBe('new');
  });

  it('once it is stale, for it may have a successor', async () => {
    const policy = { ttl: 4 * MAX_LAG, staleWhileRevalidate: '1h' };
    await warm(['other']);
    await writer.set('k', 'old', policy);
    await beat(1, []);
    await beat(1, ['k'], policy);
    // As a background refresh on another replica leaves it.
    const entry = (await redis.get('app:{k}:e'))!;
    await redis.set('app:{k}:e', entry.replace(/^1 \w+/, '1 successor').replace('old', 'new'));

    await beat(3, ['other']);

    expect(await read('k', policy)).toBe('new');
  });

  it('G6: if it was loaded in an outage', async () => {
    await warm(['other']);
    await redis.config('SET', 'maxmemory', 1);
    try {
      await reader.read('first', () => 1, POLICY);
      await roundTrips();
      expect(await reader.read('k', () => 'mine', POLICY)).toBe('mine');
      for (let time = 0; time < 3; time++) {
        skipped += MAX_LAG / 2;
        await Promise.all([reader.get('other', POLICY), reader.get('k', POLICY)]);
        await roundTrips();
      }

      expect(await reader.get('k', POLICY)).toBeUndefined();
    } finally {
      await redis.config('SET', 'maxmemory', 0);
    }
  });

  async function expectConfirmedByKey(remove: () => Promise<unknown> = () => redis.del('app:{k}:e')): Promise<void> {
    await warm();
    expect(await localHits()).toBe(4);
    await remove();
    await beat(2);
    expect([await read(), reader.engine.health()]).toEqual(['loaded', { status: 'up' }]);
  }

  it.each(['-lrange', '-rpush', '-ltrim'])('G4: with one warning, under an ACL with %s', async (rule) => {
    reader = await open(2, await user(rule));

    await expectConfirmedByKey();

    expect([warnings, await redis.exists(LOG)]).toEqual([[expect.stringContaining('needs LRANGE')], 0]);
  });

  it('G4: with one error, once a replica of the first release is heard', async () => {
    await warm();
    for (const payload of ['2aa2aa6e10b265cf[]', '2aa2aa6e10b265cf["tag","x"]'])
      await redis.publish('app:notices', payload);
    await until(() => warnings.length > 0);

    await expectConfirmedByKey();

    expect(warnings).toEqual([expect.stringContaining('first release')]);
  });

  it("G4: where a script's keys must share a slot", async () => {
    const topology = await startOneNodeCluster();
    const node = topology.servers[0]!;
    [reader, writer] = await Promise.all([open(2, { port: node.port }), open(1, { port: node.port })]);

    try {
      await expectConfirmedByKey(() => topology.command(node, 'DEL', 'app:{k}:e'));
      expect([warnings, writer.warnings]).toEqual([[], []]);
    } finally {
      await topology.stop();
    }
  });
});
