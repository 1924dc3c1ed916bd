import type { RedisServer } from '../../../scripts/lib/redis-server.mjs';
import { useFleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import type { Replica } from '../../support/replica.js';
import {
  type Address,
  type ClusterTopology,
  startCluster,
  startSentinel,
  startStandalone,
  type Topology,
} from '../../support/topologies.js';
import { allow, CLUSTER_COMMANDS, leastRules } from './protection.js';
import { bootAt, ownTopology, problemsLogged, REMOTE, untilHealth } from './set-up.js';

const fleet = useFleet(2);
/** Enough of each kind to reach every master of a Cluster. */
const KEYS = ['key', 'tag', 'prefix', 'set'].flatMap((kind) => Array.from({ length: 8 }, (_, n) => `${kind}:${n}`));

const USERS: [string, (topology: Topology) => Promise<Address>][] = [
  ['any command', async ({ address }) => address],
  [
    'no INFO',
    async (topology) => {
      const address = await allow(topology, `${leastRules(fleet.namespace)} ${CLUSTER_COMMANDS}`);
      await onEach(topology, topology.servers, 'CONFIG', 'REWRITE');
      return address;
    },
  ],
];

function onEach(topology: Topology, servers: RedisServer[], ...command: [string, ...string[]]) {
  return Promise.all(servers.map((server) => topology.command(server, ...command)));
}

/** Loads them, since a `set` would be repeated. */
function fill(replica: Replica) {
  return replica.run(
    ({ cache }, keys, policy) =>
      Promise.all(keys.map((key: string) => cache.getOrSet(key, () => 'old', { ...policy, tags: [key] }))),
    KEYS,
    REMOTE,
  );
}

/** Ends every entry, and leaves nobody who remembers that. */
async function endAllAndLeave(replica: Replica) {
  const of = (kind: string) => KEYS.filter((key) => key.startsWith(kind));
  await replica.cache.delete(of('key'));
  await replica.cache.invalidateTags(of('tag'));
  await replica.cache.clear({ prefix: 'prefix:' });
  for (const key of of('set')) await replica.cache.set(key, 'new');
  await replica.close();
}

/** The keys that gave their old value at any time from now until the replica is up. */
function oldKeys(replica: Replica): Promise<string[]> {
  return replica.run(async ({ cache }, keys) => {
    const old = new Set<string>();
    for (let isLast = false; !isLast; await new Promise((resolve) => setTimeout(resolve, 5))) {
      const wasUp = cache.health().status === 'up';
      const values = await Promise.all(keys.map((key: string) => cache.get(key, { local: false })));
      for (const [index, key] of keys.entries()) if (values[index] === 'old') old.add(key);
      isLast = wasUp && cache.health().status === 'up';
    }
    return [...old].sort();
  }, KEYS);
}

const ALL = KEYS.toSorted();

async function startPatientSentinel() {
  const sentinel = await startSentinel();
  await sentinel.configure('down-after-milliseconds', '60000');
  return sentinel;
}

describe.each(USERS)('for a user with %s,', (_user, addressOf) => {
  it.each<[string, () => Promise<Topology>]>([
    ['one server', startStandalone],
    ['Sentinel', startPatientSentinel],
    ['a Cluster', startCluster],
  ])('G4: a crash of %s brings no value back from its snapshot', async (_name, start) => {
    const topology = await ownTopology(fleet, start());
    const [staying, leaving] = await bootAt(fleet, await addressOf(topology));
    const masters = await topology.masters();
    await fill(leaving);
    await Promise.all(masters.map((master) => topology.save(master)));
    await endAllAndLeave(leaving);

    await Promise.all(masters.map((master) => master.restart()));

    expect(await oldKeys(staying)).toEqual([]);
    expect(await problemsLogged(staying)).toContainEqual(expect.stringContaining('has restarted'));
  });

  it('G4: nor if no process has outlived it; and the next to connect deletes nothing', async () => {
    const redis = await ownTopology(fleet, startStandalone());
    const address = await addressOf(redis);
    const [a, b] = await bootAt(fleet, address);
    await fill(a);
    await onEach(redis, redis.servers, 'SET', 'another:{app}:e', 'kept');
    await onEach(redis, redis.servers, 'SAVE');
    await Promise.all([endAllAndLeave(a), b.close()]);
    await redis.servers[0]!.restart();

    await a.boot({ redis: address });
    expect(await oldKeys(a)).toEqual([]);

    await fill(a);
    await b.boot({ redis: address });
    expect(await oldKeys(b)).toEqual(ALL);
    expect(await onEach(redis, redis.servers, 'GET', 'another:{app}:e')).toEqual(['kept']);
  });

  it('G4: nor if the master had no slot when the processes connected to it', async () => {
    const cluster = await ownTopology(fleet, startCluster());
    const [old, added] = [cluster.servers[0]!, await cluster.addServer('--cluster-enabled', 'yes')];
    await cluster.command(added, 'CLUSTER', 'MEET', old.host, old.port);
    for (const server of cluster.servers)
      await cluster.until(server, ['CLUSTER', 'NODES'], (nodes) => nodes.match(/master/g).length === 4);
    await cluster.untilServing(added);
    const [staying, leaving] = await bootAt(fleet, await addressOf(cluster));
    const entry = `${fleet.namespace}:{key:0}:e`;
    const move = [
      await cluster.command(old, 'CLUSTER', 'KEYSLOT', entry),
      await cluster.masterOf(entry),
      added,
    ] as const;
    await cluster.beginMigration(...move);
    await fleet.each(({ cache }) => cache.get('key:0'));
    await cluster.endMigration(...move);
    await leaving.cache.getOrSet('key:0', () => 'old', REMOTE);
    await cluster.command(added, 'SAVE');
    await endAllAndLeave(leaving);

    await added.restart();

    expect(await oldKeys(staying)).toEqual([]);
  });

  it('a reconnection keeps the entries, also those of a release that records no run', async () => {
    const redis = await ownTopology(fleet, startStandalone());
    const address = await addressOf(redis);
    const [a, b] = await bootAt(fleet, address);
    await fill(a);
    await b.close();
    expect(await onEach(redis, redis.servers, 'DEL', `${fleet.namespace}:run`)).toEqual([1]);

    await b.boot({ redis: address });
    await onEach(redis, redis.servers, 'CLIENT', 'KILL', 'TYPE', 'normal');

    expect([await oldKeys(a), await oldKeys(b)]).toEqual([ALL, ALL]);
  });

  it.each<[string, () => Promise<Topology & { promote(replica: RedisServer): Promise<void> }>]>([
    ['Sentinel', startSentinel],
    ['a Cluster', () => startCluster({ replicas: true })],
  ])('a planned failover of %s keeps the entries', async (_name, start) => {
    const topology = await ownTopology(fleet, start());
    const address = await addressOf(topology);
    const [a] = await bootAt(fleet, address);
    const master = topology.servers[0]!;
    const successor = await topology.syncedReplicaOf(master);
    await fill(a);
    const size = await topology.command(master, 'DBSIZE');
    await topology.until(successor, ['DBSIZE'], (replicated) => replicated === size);

    await topology.promote(successor);
    await until(async () => (await oldKeys(a)).length === KEYS.length);
    await fleet.each((replica) => replica.close());
    await bootAt(fleet, address);

    expect(await oldKeys(a)).toEqual(ALL);
  });
});

it('G4: a process that has outlived the crash deletes a snapshot that names no run, though another came first', async () => {
  const redis = await ownTopology(fleet, startStandalone());
  const [staying, leaving] = await bootAt(fleet, redis.address);
  await fill(leaving);
  await onEach(redis, redis.servers, 'DEL', `${fleet.namespace}:run`);
  await onEach(redis, redis.servers, 'SAVE');
  await endAllAndLeave(leaving);
  staying.freeze();
  await redis.servers[0]!.restart();
  await leaving.boot({ redis: redis.address });

  staying.thaw();

  expect(await oldKeys(staying)).toEqual([]);
});

it('G4: a replica that has copied the snapshot from its restarted master is emptied once promoted', async () => {
  const redis = await ownTopology(fleet, startStandalone());
  const [master, successor] = [redis.servers[0]!, await redis.addServer()];
  await redis.command(successor, 'REPLICAOF', master.host, master.port);
  await redis.untilInSync(successor);
  const [a, b] = await bootAt(fleet, redis.address);
  await fill(a);
  await redis.save(master);
  await Promise.all([endAllAndLeave(a), b.close()]);
  const entry = `${fleet.namespace}:{key:0}:e`;
  await redis.until(successor, ['EXISTS', entry], (count) => count === 0);
  await master.restart();
  await redis.until(successor, ['EXISTS', entry], Boolean);
  await redis.command(successor, 'REPLICAOF', 'NO', 'ONE');

  await a.boot({ redis: successor.url });

  expect(await oldKeys(a)).toEqual([]);
});

it('a process that is slow to delete stops once another has finished', async () => {
  const redis = await ownTopology(fleet, startStandalone());
  const server = redis.servers[0]!;
  const proxy = await fleet.proxy(server.port);
  const [quick, slow] = fleet.replicas;
  await Promise.all([quick.boot({ redis: server.url }), slow.boot({ redis: proxy.url, redisTimeout: '1m' })]);
  await redis.command(server, 'SAVE');
  quick.freeze();
  proxy.refuse();
  await server.restart();
  await proxy.holdCommand('scan');
  quick.thaw();
  await oldKeys(quick);
  await fill(quick);

  proxy.heal();
  await untilHealth([slow], 'up');

  expect(await oldKeys(slow)).toEqual(ALL);
});

describe('once a Cluster has been resharded,', () => {
  /** Slot 1 holds no record of these tests. */
  async function moveSlot(cluster: ClusterTopology, from: RedisServer, to: RedisServer) {
    await cluster.beginMigration(1, from, to);
    await cluster.endMigration(1, from, to);
  }

  it('a boot deletes nothing, though the slots have come back since three failovers', async () => {
    const cluster = await ownTopology(fleet, startCluster({ replicas: true }));
    const [first, other] = cluster.servers as [RedisServer, RedisServer];
    const second = await cluster.syncedReplicaOf(first);
    const [a] = await bootAt(fleet, cluster.address);
    await fill(a);
    await fleet.each((replica) => replica.close());
    await moveSlot(cluster, first, other);
    for (const master of [first, second, first]) {
      await cluster.promote(await cluster.syncedReplicaOf(master));
      await cluster.syncedReplicaOf(master === first ? second : first);
      await bootAt(fleet, cluster.address);
      await oldKeys(a);
      await fleet.each((replica) => replica.close());
    }
    await moveSlot(cluster, other, second);

    await bootAt(fleet, cluster.address);

    expect(await oldKeys(a)).toEqual(ALL);
  });

  it('nor if a slot has brought the record of another master along', async () => {
    const cluster = await ownTopology(fleet, startCluster());
    const [a] = await bootAt(fleet, cluster.address);
    await fill(a);
    await fleet.each((replica) => replica.close());
    const record = `${fleet.namespace}:run:{0}`;
    const from = await cluster.masterOf(record);
    const move = [await cluster.command(from, 'CLUSTER', 'KEYSLOT', record), from, cluster.servers[0]!] as const;
    await cluster.beginMigration(...move);
    await cluster.endMigration(...move);
    expect(await cluster.command(cluster.servers[0]!, 'EXISTS', record)).toBe(1);

    await bootAt(fleet, cluster.address);

    expect(await oldKeys(a)).toEqual(ALL);
  });

  it('G4: a crash that no process has outlived brings no value back', async () => {
    const cluster = await ownTopology(fleet, startCluster());
    const [a, b] = await bootAt(fleet, cluster.address);
    await fill(a);
    await moveSlot(cluster, cluster.servers[0]!, cluster.servers[1]!);
    await Promise.all(cluster.servers.map((master) => cluster.save(master)));
    await Promise.all([endAllAndLeave(a), b.close()]);
    await Promise.all(cluster.servers.map((master) => master.restart()));

    await bootAt(fleet, cluster.address);

    expect(await oldKeys(a)).toEqual([]);
  });
});
