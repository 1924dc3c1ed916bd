import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../../../scripts/lib/redis-server.mjs';
import { useFleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import { startCluster, startSentinel, startStandalone, type Topology } from '../../support/topologies.js';
import { bootAt, ownTopology, readEverywhere, REMOTE, untilHealth } from './set-up.js';

const fleet = useFleet(2);
const CHECK_INTERVAL_MS = 500;
const entryOf = (key: string) => `${fleet.namespace}:{${key}}:e`;

/** It keeps its data, and can't sign in to its master again. */
async function cutOff(topology: Topology, replica: RedisServer) {
  await topology.command(replica, 'CONFIG', 'SET', 'masterauth', 'wrong');
  await topology.command(replica, 'CLIENT', 'KILL', 'TYPE', 'master');
}

it('G4: a planned Sentinel failover loses no invalidation, though the old master goes on taking them', async () => {
  const sentinel = await ownTopology(fleet, startSentinel());
  const successor = sentinel.servers[1]!;
  const [a, b] = await bootAt(fleet, sentinel.address);
  const keys = Array.from({ length: 1000 }, (_, id) => `key:${id}`);
  // They are loaded, for a set would be repeated too.
  await b.run(
    ({ cache }, keys) => Promise.all(keys.map((key) => cache.getOrSet(key, () => 'old', { ttl: '10m', tags: [key] }))),
    keys,
  );
  await sentinel.until(successor, ['DBSIZE'], (size) => size > 2 * keys.length);

  await sentinel.failOver();
  let isOver = false;
  const failover = sentinel.untilMasterIs(successor).then(() => (isOver = true));
  const invalidated: string[] = [];
  for (const [index, key] of keys.entries()) {
    if (isOver) break;
    await [() => a.cache.delete(key), () => a.cache.set(key, 'new'), () => a.cache.invalidateTags([key])][index % 3]!();
    invalidated.push(key);
    await sleep(10);
  }
  await failover;
  await sentinel.until(successor, ['PUBSUB', 'NUMSUB', `${fleet.namespace}:notices`], ([, count]) => count === 2);
  await untilHealth([a, b], 'up');

  const values = await b.run(
    ({ cache }, keys) => Promise.all(keys.map((key) => cache.get(key, { local: false }))),
    keys,
  );
  expect(keys.filter((_, index) => values[index] === 'old')).toEqual(keys.slice(invalidated.length));
});

it('G4: nor does it lose those of a process that closes between the promotion and its announcement', async () => {
  const sentinel = await ownTopology(fleet, startSentinel());
  const successor = sentinel.servers[1]!;
  const [a, b] = await bootAt(fleet, sentinel.address);
  for (const key of ['by key', 'by tag', 'kept']) await b.cache.getOrSet(key, () => 'old', { ...REMOTE, tags: [key] });
  await sentinel.until(successor, ['EXISTS', entryOf('kept')], Boolean);

  await sentinel.failOver();
  await sentinel.until(successor, ['ROLE'], ([role]) => role === 'master');
  await a.run(({ cache, close }) =>
    Promise.all([cache.delete('by key'), cache.invalidateTags(['by tag'])]).then(close),
  );
  await sentinel.untilMasterIs(successor);
  await b.close();
  await b.boot({ redis: sentinel.address });

  const values = await Promise.all(['by key', 'by tag', 'kept'].map((key) => b.cache.get(key)));
  expect(values).toEqual([undefined, undefined, 'old']);
});

it.each([
  ['goes on after a crash of the master', true],
  ['closes before it has noticed the demotion', false],
])('G4: a failover behind a proxy loses no invalidation of a process that %s', async (_name, isCrash) => {
  const redis = await ownTopology(fleet, startStandalone());
  const [master, successor] = [redis.servers[0]!, await redis.addServer()];
  await redis.command(successor, 'REPLICAOF', master.host, master.port);
  await redis.untilInSync(successor);
  const proxy = await fleet.proxy(master.port);
  const [a, b] = fleet.replicas;
  await a.boot({ redis: proxy.url });
  for (const key of ['article', 'kept']) await a.cache.getOrSet(key, () => 'old', REMOTE);
  await redis.until(successor, ['EXISTS', entryOf('kept')], Boolean);
  await redis.command(successor, 'REPLICAOF', 'NO', 'ONE');
  await a.cache.delete('article');

  a.freeze();
  proxy.redisPort = successor.port;
  await (isCrash ? master.kill() : redis.command(master, 'REPLICAOF', successor.host, successor.port));
  const ending = isCrash ? undefined : a.close();
  a.thaw();
  await ending;

  await redis.until(successor, ['EXISTS', entryOf('article')], (count) => count === 0);
  await b.boot({ redis: proxy.url });
  expect(await b.cache.get('kept')).toBe('old');
});

it('G4: a Cluster failover to a replica that lags loses no invalidation', async () => {
  const cluster = await ownTopology(fleet, startCluster({ replicas: true }));
  const [a] = await bootAt(fleet, cluster.address);
  const master = await cluster.masterOf(entryOf('article'));
  const successor = cluster.servers[cluster.servers.indexOf(master) + 3]!;
  await a.cache.getOrSet('article', () => 'old', REMOTE);
  await cluster.until(successor, ['KEYS', entryOf('article')], (keys) => keys.length > 0);
  await cutOff(cluster, successor);
  expect(await a.cache.delete('article')).toBe('done');

  await cluster.command(successor, 'CLUSTER', 'FAILOVER', 'TAKEOVER');
  await cluster.until(master, ['ROLE'], ([role]) => role === 'slave');

  expect(await a.cache.getOrSet('article', () => 'new', REMOTE)).toBe('new');
  await untilHealth([a], 'up');
  expect(await readEverywhere(fleet, 'article')).toEqual(['new']);
});

describe('G4: nothing is read from a replica that is cut off from its master,', () => {
  async function serverWithOldEntry(start = startStandalone) {
    const redis = await ownTopology(fleet, start());
    const [a] = await bootAt(fleet, redis.address);
    await a.cache.getOrSet('article', () => 'old', REMOTE);
    const deadEnd = await fleet.proxy();
    deadEnd.refuse();
    return { redis, a, demote: () => redis.command(redis.servers[0]!, 'REPLICAOF', deadEnd.host, deadEnd.port) };
  }

  it('if the URL names it at boot', async () => {
    const { redis, a, demote } = await serverWithOldEntry();
    await a.close();
    await demote();

    await a.boot({ redis: redis.address });

    expect(await a.cache.get('article')).toBeUndefined();
    expect(await a.cache.health()).toEqual({ status: 'degraded', reason: expect.stringContaining('READONLY') });
  });

  it('if the URL names it at boot, and it takes writes', async () => {
    const { redis, a, demote } = await serverWithOldEntry();
    await a.close();
    await redis.command(redis.servers[0]!, 'CONFIG', 'SET', 'replica-read-only', 'no');
    await demote();

    await a.boot({ redis: redis.address });

    expect(await a.cache.get('article')).toBeUndefined();
    expect(await a.cache.health()).toEqual({ status: 'degraded', reason: expect.stringContaining('is a replica') });
  });

  it('if a Sentinel names it at boot', async () => {
    const { redis, a, demote } = await serverWithOldEntry(startSentinel);
    await a.close();
    await demote();

    await a.boot({ redis: redis.address });

    expect(await a.cache.get('article')).toBeUndefined();
    expect(await a.cache.health()).toMatchObject({ status: 'degraded' });
  });

  it('if it becomes one under an idle process', async () => {
    const { a, demote } = await serverWithOldEntry();
    await demote();
    await sleep(CHECK_INTERVAL_MS);

    const read = ({ cache }: any) =>
      Promise.all(Array.from({ length: 100 }, () => cache.get('article', { local: false })));
    expect([...new Set(await a.run(read))]).toEqual([undefined]);
  });

  it('and a process that went idle after an invalidation notices by itself', async () => {
    const { a, demote } = await serverWithOldEntry();
    await a.cache.delete('other');

    await demote();

    await until(async () => (await a.cache.health()).status === 'degraded', 5000);
  });

  it('if it becomes one under a process that only reads', async () => {
    const { a, demote } = await serverWithOldEntry();

    await demote();

    await until(async () => (await a.cache.get('article', { local: false })) === undefined, 5000);
    expect(await a.cache.health()).toEqual({ status: 'degraded', reason: expect.stringContaining('READONLY') });
  });
});
