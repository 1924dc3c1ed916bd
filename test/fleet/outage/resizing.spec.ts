import slotOf from 'cluster-key-slot';
import type { RedisServer } from '../../../scripts/lib/redis-server.mjs';
import { useFleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import { ClusterTopology } from '../../support/topologies.js';
import { contextsOfHeartbeats } from './heartbeats.js';
import { bootAt, expectOneLoad, ownTopology, readEverywhere, REMOTE, untilHealth } from './set-up.js';

const fleet = useFleet(2);

const SLOTS = Array.from({ length: 16_384 }, (_, slot) => slot);
/** Only a message or a new subscription can end a copy, and a busy machine is no outage. */
const OPTIONS = { local: { maxLag: '5m' }, redisTimeout: '2s' };

let cluster: ClusterTopology;
let first: RedisServer;
let second: RedisServer;

beforeEach(async () => {
  cluster = await ownTopology(fleet, Promise.resolve(new ClusterTopology({ args: () => [], client: {} })));
  const settings = ['--cluster-enabled', 'yes', '--cluster-allow-replica-migration', 'no'];
  first = await cluster.addServer(...settings);
  // A node that gets its slots late waits this long before it serves.
  second = await cluster.addServer(...settings, '--cluster-node-timeout', '2000');
});

/** Joins the two nodes. The first gets the slots below `boundary`, and the second the rest. */
async function bootOnBoth(boundary: number) {
  for (const [index, slots] of [SLOTS.slice(0, boundary), SLOTS.slice(boundary)].entries()) {
    await cluster.command(cluster.servers[index]!, 'CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    if (slots.length > 0) await cluster.command(cluster.servers[index]!, 'CLUSTER', 'ADDSLOTS', ...slots);
  }
  await cluster.command(first, 'CLUSTER', 'MEET', second.host, second.port);
  for (const server of cluster.servers) {
    await cluster.until(server, ['CLUSTER', 'NODES'], (nodes) => nodes.match(/master/g).length === 2);
    await cluster.untilServing(server);
  }
  const replicas = await bootAt(fleet, cluster.address, OPTIONS);
  await untilHealth(replicas, 'up');
  return replicas;
}

const idOf = (server: RedisServer) => cluster.command(server, 'CLUSTER', 'MYID');

async function moveEmptySlotToSecond(slot: number) {
  await cluster.command(second, 'CLUSTER', 'SETSLOT', slot, 'IMPORTING', await idOf(first));
  for (const server of [second, first])
    await cluster.command(server, 'CLUSTER', 'SETSLOT', slot, 'NODE', await idOf(second));
}

it('G4: a new master is cleared by a process that has met no redirect, and keeps no hold on a request that has', async () => {
  const [quiet, busy] = await bootOnBoth(SLOTS.length);
  await moveEmptySlotToSecond(slotOf('article'));
  await busy.run(
    ({ cache, storage }, policy) => storage.run('request', () => cache.set('article', 'old', policy)),
    REMOTE,
  );
  expect(await cluster.command(second, 'KEYS', '*:e')).not.toEqual([]);

  expect(await quiet.cache.clear()).toBe('done');

  expect(await readEverywhere(fleet, 'article')).toEqual(['new']);
  expect(await contextsOfHeartbeats(busy, second.port)).toEqual(['none']);
});

it('a delete waits for its migrating slot, and is queued if that takes longer than redisTimeout', async () => {
  const [a] = await bootOnBoth(SLOTS.length);
  const slot = slotOf('article');
  const refusals = async () => {
    const stats = await Promise.all([first, second].map((server) => cluster.command(server, 'INFO', 'errorstats')));
    return [...String(stats).matchAll(/TRYAGAIN:count=(\d+)/g)].reduce((sum, [, count]) => sum + Number(count), 0);
  };
  await a.cache.set('article', 'old', REMOTE);
  await cluster.beginMigration(slot, first, second);

  const deleting = a.cache.delete('article');
  await until(async () => (await refusals()) > 10);
  await cluster.endMigration(slot, first, second);

  expect(await deleting).toBe('done');
  expect(await a.events('outage')).toEqual([]);
  expect(await readEverywhere(fleet, 'article')).toEqual(['new']);

  await cluster.beginMigration(slot, second, first);
  expect(await a.cache.delete('article')).toBe('queued');
  await cluster.endMigration(slot, second, first);
  await untilHealth([a], 'up');
  expect(await a.cache.get('article')).toBeUndefined();
});

describe('when a master leaves its Cluster and goes on running,', () => {
  /** The steps of `redis-cli --cluster del-node`, for a first node that has only slot 0. */
  async function removeFirst() {
    await cluster.command(first, 'FLUSHALL');
    await moveEmptySlotToSecond(0);
    await cluster.command(second, 'CLUSTER', 'FORGET', await idOf(first));
    await cluster.command(first, 'CLUSTER', 'RESET');
  }

  it('G3: idle processes move their subscriptions off it', async () => {
    const [writer, reader] = await bootOnBoth(1);
    const subscribersOn = async (server: RedisServer) =>
      (await cluster.command(server, 'PUBSUB', 'NUMSUB', `${fleet.namespace}:notices`))[1];
    expect(await subscribersOn(first)).toBe(2);

    await removeFirst();
    await until(async () => (await subscribersOn(second)) === 2);
    await untilHealth(fleet.replicas, 'up');

    expect(await readEverywhere(fleet, 'article', {})).toEqual(['new']);
    await writer.cache.set('article', 'changed');
    await until(async () => (await reader.cache.get('article')) === 'changed');
  });

  it('a clear is done at once, whichever node is asked for the map', async () => {
    const [early, late] = await bootOnBoth(1);
    // The nodes are asked in turn, so this puts the two processes on different ones.
    await early.cache.clear();

    await removeFirst();

    expect([await early.cache.clear(), await late.cache.clear()]).toEqual(['done', 'done']);
  });

  it('G6: the startup nodes are asked again, if it was the only master known', async () => {
    await cluster.command(first, 'CLUSTER', 'ADDSLOTS', ...SLOTS);
    await cluster.untilServing(first);
    const replicas = await bootAt(fleet, cluster.address, OPTIONS);
    await untilHealth(replicas, 'up');

    await cluster.command(first, 'FLUSHALL');
    await cluster.command(first, 'CLUSTER', 'RESET');
    await readEverywhere(fleet, 'article');
    await untilHealth(replicas, 'degraded');
    await cluster.command(second, 'CLUSTER', 'ADDSLOTS', ...SLOTS);
    await cluster.untilServing(second);

    await cluster.until(second, ['PUBSUB', 'NUMSUB', `${fleet.namespace}:notices`], ([, count]) => count === 2);
    await untilHealth(replicas, 'up');
    await expectOneLoad(fleet);
  });
});
