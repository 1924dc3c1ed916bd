import { nonce } from '../../lib/support/nonce.js';
import { FaultProxy } from '../support/fault-proxy.js';
import { until } from '../support/gate.js';
import { startCluster, startSentinel, type Topology } from '../support/topologies.js';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { Client, LONG, OTHER, PLAIN, redisBackend, V1 } from './fixtures.js';
import { client as waiter, connect, redis, server } from './redis-rig.js';

// Closing a backend closes its sockets and frees nothing, as the death of its process does. No lease ends in a test.

const LOCK = 'app:{k}:l';
const isNamed = async () => /^\w+P\w+ /.test((await redis.get(LOCK))!);
const untilFreed = ({ messages }: Client, { id } = PLAIN) =>
  until(() => messages.some((one) => one.kind === 'ended' && one.id === id && one.outcome === 'abandoned'));

/** Gives `client` the time to take the holder of "k" for dead, by having it free the lock of one that is. */
async function expectKept(client = waiter, newClient = () => connect()): Promise<void> {
  expect((await client.claim()).kind).toBe('busy');
  await expectFreedBy(client, await newClient(), OTHER);
  expect((await client.claim()).kind).toBe('busy');
}

async function expectFreedBy(client: Client, holder: Client, address = PLAIN): Promise<void> {
  await holder.lease(address);
  await holder.store.close();
  expect((await client.claim(address)).kind).toBe('busy');
  await untilFreed(client, address);
  expect((await client.claim(address)).kind).toBe('granted');
}

let proxy: FaultProxy;
beforeEach(async () => void (proxy = await FaultProxy.start(server.port)));
afterEach(() => proxy.stop());

it.each([PLAIN, V1])('G3: the lock of $id is freed for a waiter that came after its holder died', async (address) => {
  await expectFreedBy(waiter, await connect(), address);
});

it('G3: a waiter that connected after the last renewal frees the lock of a holder that it saw alive', async () => {
  const holder = await connect();
  await holder.lease();
  await redis.pexpire(LOCK, 50_000);
  const late = await connect();
  await expectKept(late);
  await late.claim();
  await redis.config('RESETSTAT');
  await until(async () => /numsub:calls=[2-9]/.test(await redis.info('commandstats')));

  await holder.store.close();

  await untilFreed(late);
});

describe('G1: a living holder keeps its lock', () => {
  it('when it loses its subscription, and is named again once that is back', async () => {
    await (await connect('app', { port: proxy.port })).lease();
    await waiter.claim();

    proxy.refuse('subscribers');
    await expectKept();

    proxy.heal();
    await until(isNamed);
  });

  it('when one look finds it absent, and the next present', async () => {
    const slow = await connect('app', { port: proxy.port });
    const subscriber = redis.duplicate();
    await redis.mset({ 'app:{k}:f': 'fence' });
    await redis.set(LOCK, 'tokenPs123456789abcdef fence', 'PX', LONG);
    await slow.claim();
    proxy.hold('replies', 'commands');
    await until(() => proxy.held().includes('s123456789abcdef'));

    await subscriber.subscribe('app:notices:s123456789abcdef');
    proxy.heal();

    await expectKept(slow).finally(() => subscriber.disconnect());
  });

  it('when it takes its name out just as a waiter frees the lock', async () => {
    const waiterProxy = await FaultProxy.start(server.port);
    const slow = await connect('app', { port: waiterProxy.port });
    await (await connect()).lease();
    const [, token, fence] = /^(\w+)P\w+ - (\w+)$/.exec((await redis.get(LOCK))!)!;
    await redis.set(LOCK, `${token}P0123456789abcdef ${fence}`, 'KEEPTTL');
    await slow.claim();
    await waiterProxy.holdCommand(LOCK);

    await redis.set(LOCK, `${token} ${fence}`, 'KEEPTTL');
    waiterProxy.heal();

    await expectKept(slow).finally(() => waiterProxy.stop());
  });

  it('when it loses its subscription on a full server', async () => {
    await (await connect('app', { port: proxy.port })).lease();
    await redis.config('SET', 'maxmemory', 1);

    proxy.refuse('subscribers');

    await until(async () => !(await isNamed())).finally(() => redis.config('SET', 'maxmemory', 0));
  });

  it('when it loses its subscription while its claim is on the way', async () => {
    const holder = await connect('app', { port: proxy.port });
    proxy.hold('requests', 'commands');
    const leasing = holder.lease();
    await until(() => proxy.held().includes(LOCK));
    await redis.call('ACL', 'SETUSER', 'default', '-subscribe');
    proxy.cut('subscribers');
    await until(() => holder.messages.some(({ kind }) => kind === 'health'));

    proxy.heal();
    await leasing;

    await until(async () => !(await isNamed())).finally(() => redis.call('ACL', 'SETUSER', 'default', '+subscribe'));
  });

  it('when its subscription has never been up', async () => {
    proxy.refuse('subscribers');
    await (await connect('app', { port: proxy.port })).lease();

    await expectKept();
  });

  it('when it is slower than the waiter to come back after both lost Redis', async () => {
    await (await connect('app', { port: proxy.port })).lease();
    proxy.refuse();
    await redis.pexpire(LOCK, 50_000);
    await redis.client('KILL', 'TYPE', 'pubsub');
    await until(() => waiter.messages.some(({ kind }) => kind === 'all'));

    await expectKept();
  });

  it('when its subscription has stayed with another server', async () => {
    const old = await startRedis();
    const moving = await FaultProxy.start(old.port);
    const holder = await connect('app', { port: moving.port });
    moving.redisPort = server.port;
    moving.cut('commands');
    await until(() => holder.store.outageReason !== undefined);
    await until(() => holder.store.outageReason === undefined);
    await holder.store.opened();
    await holder.lease();

    await expectKept().finally(() => Promise.all([moving.stop(), old.stop()]));
  });

  it('when it holds a quorum', async () => {
    const voters = await Promise.all([startRedis(), startRedis()]);
    const holder = await connect('app', {}, [server.url, ...voters.map(({ url }) => url)]);
    await holder.lease();
    await holder.store.close();

    await expectKept().finally(() => Promise.all(voters.map((voter) => voter.stop())));
  });

  it.each([
    ['PUBSUB', '&* +@all -pubsub'],
    ['its own channel', '&app:notices +@all'],
  ])('when its ACL refuses %s, which is no outage', async (_name, rules) => {
    await redis.call('ACL', 'SETUSER', 'app', 'reset', 'on', '>secret', '~*', ...rules.split(' '));
    const holder = await connect('app', { username: 'app', password: 'secret' });
    await holder.lease();

    await expectKept();
    expect([await isNamed(), holder.store.outageReason]).toEqual([false, undefined]);
  });

  it("when the waiter's ACL refuses PUBSUB, which is no outage", async () => {
    await redis.call('ACL', 'SETUSER', 'app', 'reset', 'on', '>secret', '~*', '&*', '+@all', '-pubsub');
    const refused = await connect('app', { username: 'app', password: 'secret' });
    await (await connect()).lease();
    await refused.claim();

    await expectKept();
    expect([(await refused.claim()).kind, refused.store.outageReason]).toEqual(['busy', undefined]);
  });
});

describe.each<[string, () => Promise<Topology>]>([
  ['Sentinel', startSentinel],
  ['a Cluster', startCluster],
])('with %s', (_name, start) => {
  it('G1, G3: a living holder keeps its lock, wherever it subscribes, and a dead one does not', async () => {
    const topology = await start();
    const namespace = nonce();
    const open = () => new Client(redisBackend(topology.redis, namespace)).open();
    const holder = await open();
    // On a Cluster it comes back on another node than the waiter's.
    for (const master of await topology.masters()) await topology.command(master, 'CLIENT', 'KILL', 'TYPE', 'pubsub');
    await until(() => holder.messages.some(({ kind }) => kind === 'all'));
    await holder.store.opened();
    const other = await open();
    try {
      await holder.lease();
      await expectKept(other, open);

      await holder.store.close();
      await untilFreed(other);
    } finally {
      await Promise.all([holder.store.close(), other.store.close()]);
      await topology.stop();
    }
  });
});
