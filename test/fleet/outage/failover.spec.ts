import type { RedisServer } from '../../../scripts/lib/redis-server.mjs';
import { useFleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import { Origin } from '../../support/origin.js';
import { startCluster, startSentinel, type ClusterTopology } from '../../support/topologies.js';
import { allow, CLUSTER_COMMANDS, leastRules } from './protection.js';
import { bootAt, expectOneLoad, ownTopology, readEverywhere, REMOTE, untilHealth } from './set-up.js';
import { Traffic } from './traffic.js';

const fleet = useFleet(4);

/** A lease and `redisTimeout`, with room for a busy machine. */
const HANG_MS = 5000;
const OPTIONS = { local: { maxLag: '5m' } };
const KEYS = Array.from({ length: 24 }, (_, index) => `key:${index}`);

const entryOf = (key: string) => `${fleet.namespace}:{${key}}:e`;

async function expectUnharmed(traffic: Traffic) {
  const { errors, worst } = await traffic.stop();
  expect(errors).toEqual([]);
  expect(worst).toBeLessThan(HANG_MS);
}

/** With `OPTIONS`, only a message or a new subscription can end the copies. */
async function expectCopiesToFollow(key: string) {
  await readEverywhere(fleet, key, {});
  await fleet.replicas[0].cache.set(key, 'changed');
  await until(async () => (await fleet.each(({ cache }) => cache.get(key))).every((value) => value === 'changed'));
}

async function keysOn(cluster: ClusterTopology, server: RedisServer): Promise<string[]> {
  const masters = await Promise.all(KEYS.map((key) => cluster.masterOf(entryOf(key))));
  return KEYS.filter((_, index) => masters[index] === server);
}

describe('Sentinel', () => {
  it.each(['kill', 'freeze'] as const)(
    'G6: after a %s of the master, the fleet moves to its replica',
    async (fault) => {
      const sentinel = await ownTopology(fleet, startSentinel());
      const [master, replica] = sentinel.servers as [RedisServer, RedisServer];
      const replicas = await bootAt(fleet, await allow(sentinel, leastRules(fleet.namespace)), OPTIONS);
      await replicas[0].cache.set('article', 'old', REMOTE);
      await sentinel.until(replica, ['EXISTS', entryOf('article')], Boolean);
      const traffic = await Traffic.start(fleet);

      await master[fault]();
      await replicas[0].cache.delete('article');
      await sentinel.untilMasterIs(replica);
      await untilHealth(replicas, 'up');

      expect(await readEverywhere(fleet, 'article')).toEqual(['new']);
      await expectOneLoad(fleet);
      await expectCopiesToFollow('copied');
      await expectUnharmed(traffic);
    },
  );

  it('G6: the fleet boots past a sentinel that is frozen', async () => {
    const sentinel = await ownTopology(fleet, startSentinel());
    sentinel.sentinels[0]!.freeze();

    await untilHealth(await bootAt(fleet, sentinel.address), 'up');

    await expectOneLoad(fleet);
  });

  it('G6: after a planned failover, the fleet leaves the old master', async () => {
    const sentinel = await ownTopology(fleet, startSentinel());
    const replica = sentinel.servers[1]!;
    const replicas = await bootAt(fleet, await allow(sentinel, leastRules(fleet.namespace)), OPTIONS);
    const traffic = await Traffic.start(fleet);

    await sentinel.failOver();
    await sentinel.untilMasterIs(replica);
    await sentinel.until(replica, ['PUBSUB', 'NUMSUB', `${fleet.namespace}:notices`], ([, count]) => count === 4);
    await untilHealth(replicas, 'up');

    await expectOneLoad(fleet, 'after');
    expect(await sentinel.command(replica, 'EXISTS', entryOf('after'))).toBe(1);
    await expectCopiesToFollow('copied');
    await expectUnharmed(traffic);
  });
});

describe('Cluster', () => {
  async function start(options?: Parameters<typeof startCluster>[0], moreRules: string[] = []) {
    const cluster = await ownTopology(fleet, startCluster(options));
    const [first, second] = cluster.servers as [RedisServer, RedisServer];
    const [onFirst, onSecond] = [await keysOn(cluster, first), await keysOn(cluster, second)];
    const address = await allow(cluster, [leastRules(fleet.namespace), CLUSTER_COMMANDS, ...moreRules].join(' '));
    const replicas = await bootAt(fleet, address, OPTIONS);
    return { cluster, first, second, onFirst: onFirst as [string, string, string], onSecond, replicas };
  }

  it.each(['kill', 'freeze'] as const)(
    'G1, G6: after a %s of a master, the other masters keep one load',
    async (fault) => {
      const { cluster, first, onFirst, onSecond, replicas } = await start();
      await replicas[0].cache.set(onFirst[0], 'old', REMOTE);
      const traffic = await Traffic.start(fleet);

      // So that a restart keeps the app's user.
      await cluster.command(first, 'CONFIG', 'REWRITE');
      await first[fault]();
      expect(await replicas[0].cache.delete(onFirst[0])).toBe('queued');
      expect(await readEverywhere(fleet, onFirst[1])).toEqual(['new']);
      await untilHealth(replicas, 'degraded');
      for (const key of onSecond) await expectOneLoad(fleet, key);
      expect(await replicas[0].cache.delete(onSecond)).toBe('done');
      await expectCopiesToFollow(onSecond[0]!);

      await (fault === 'kill' ? first.restart() : first.thaw());
      for (const server of cluster.servers) await cluster.untilServing(server);
      await untilHealth(replicas, 'up');
      expect(await readEverywhere(fleet, onFirst[0])).toEqual(['new']);
      await expectOneLoad(fleet, onFirst[2]);
      await expectUnharmed(traffic);
    },
  );

  it.each(['kill', 'freeze'] as const)('G6: after a %s of a master, the fleet moves to its replica', async (fault) => {
    const { cluster, first, onFirst, replicas } = await start({ replicas: true });
    const successor = cluster.servers[3]!;
    await replicas[0].cache.set(onFirst[0], 'old', REMOTE);
    await cluster.until(successor, ['KEYS', entryOf(onFirst[0])], (keys) => keys.length > 0);
    const traffic = await Traffic.start(fleet);

    await first[fault]();
    await replicas[0].cache.delete(onFirst[0]);
    await cluster.until(successor, ['ROLE'], ([role]) => role === 'master');
    await untilHealth(replicas, 'up');

    expect(await readEverywhere(fleet, onFirst[0])).toEqual(['new']);
    await expectOneLoad(fleet, onFirst[1]);
    await expectCopiesToFollow(onFirst[2]);
    expect(await replicas[0].cache.clear()).toBe('done');
    await expectUnharmed(traffic);
  });

  it('G6: a master whose writes are paused, as by a failover that hangs, is out until they resume', async () => {
    // Without INFO a new connection runs a script on the master's own key anyway.
    const { cluster, first, second, onFirst, onSecond, replicas } = await start(undefined, ['+info']);
    const [replica] = replicas;
    const recoveries = async () => (await replica.logs()).filter(({ text }) => text.includes('has recovered')).length;

    for (const [master, key] of [
      [first, onFirst[0]],
      [second, onSecond[0]!],
    ] as const) {
      const before = await recoveries();
      await cluster.command(master, 'CLIENT', 'PAUSE', 60_000, 'WRITE');
      await replica.cache.getOrSet(key, () => 'new', REMOTE);
      const heldUp = new Set<string>();
      // The call's connection, and two that try to take its place.
      await cluster.until(master, ['CLIENT', 'LIST'], (clients: string) => {
        for (const [, id] of clients.matchAll(/^id=(\d+) .* flags=b /gm)) heldUp.add(id!);
        return heldUp.size >= 3;
      });
      expect([(await replica.cache.health()).status, await recoveries()]).toEqual(['degraded', before]);

      await cluster.command(master, 'CLIENT', 'UNPAUSE');
      await untilHealth(replicas, 'up');
    }
  });

  it('G6: the fleet boots while every node is frozen, and shares once they are back', async () => {
    const cluster = await ownTopology(fleet, startCluster());
    for (const server of cluster.servers) server.freeze();
    const replicas = await bootAt(fleet, cluster.address);
    const traffic = await Traffic.start(fleet);
    await untilHealth(replicas, 'degraded');

    for (const server of cluster.servers) server.thaw();
    for (const server of cluster.servers) await cluster.untilServing(server);
    await untilHealth(replicas, 'up');

    await expectOneLoad(fleet);
    await expectUnharmed(traffic);
  });

  it('G1, G4, G6: a slot moves, with a load and its lock in it', async () => {
    const { cluster, first, second, onFirst, replicas } = await start();
    const [loading, stored] = onFirst;
    const traffic = await Traffic.start(fleet, { keys: onFirst.slice(2) });
    await replicas[0].cache.set(stored, 'old', REMOTE);
    const origin = new Origin('moved').hold();
    const burst = fleet.burst(10, loading, origin, REMOTE);
    await origin.started();

    await moveSlot(cluster, entryOf(loading), first, second);
    await moveSlot(cluster, entryOf(stored), first, second, () => replicas[0].cache.delete(stored));
    for (const key of onFirst.slice(2)) await moveSlot(cluster, entryOf(key), first, second, () => traffic.answers(10));
    origin.release();

    expect((await burst).filter(({ value }) => value !== 'moved')).toEqual([]);
    expect(origin.loads).toHaveLength(1);
    await untilHealth(replicas, 'up');
    expect(await readEverywhere(fleet, stored)).toEqual(['new']);
    await expectUnharmed(traffic);
  });
});

/** The steps of `redis-cli --cluster reshard`, with a pause while the slot belongs to both. */
async function moveSlot(
  cluster: ClusterTopology,
  redisKey: string,
  from: RedisServer,
  to: RedisServer,
  halfway = async () => {},
) {
  const slot = await cluster.command(from, 'CLUSTER', 'KEYSLOT', redisKey);
  const [fromId, toId] = await Promise.all([from, to].map((server) => cluster.command(server, 'CLUSTER', 'MYID')));
  await cluster.command(to, 'CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId);
  await cluster.command(from, 'CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId);
  await halfway();
  for (let keys; (keys = await cluster.command(from, 'CLUSTER', 'GETKEYSINSLOT', slot, 100)).length > 0;) {
    await cluster.command(from, 'MIGRATE', to.host, to.port, '', 0, 5000, 'REPLACE', 'KEYS', ...keys);
  }
  for (const server of [to, from]) await cluster.command(server, 'CLUSTER', 'SETSLOT', slot, 'NODE', toId);
}
