import { useFleet } from '../../support/fleet.js';
import { Origin } from '../../support/origin.js';
import { expectOneLoad, ownRedis, problemsLogged, REMOTE, untilHealth } from './set-up.js';
import { Traffic } from './traffic.js';

const fleet = useFleet(4);

const startServers = () => Promise.all([ownRedis(fleet), ownRedis(fleet), ownRedis(fleet)]);
const lockOn = (servers: { url: string }[]) => ({ lock: { lease: '1s', quorum: servers.map(({ url }) => url) } });

/** Starts a load, has the main Redis lose its lock, and lets the other processes try for two leases. */
async function loseLockDuringLoad() {
  const [holder, ...others] = fleet.replicas;
  const origin = new Origin('value').hold();
  const held = holder.cache.getOrSet('key', origin, REMOTE);
  await origin.started();
  await fleet.redis.flushall();

  const rival = new Origin('rival');
  const tries = await Promise.all(others.map((replica) => replica.burst(1, 'key', rival, { ...REMOTE, wait: '2s' })));
  origin.release();
  expect(await held).toBe('value');
  return { overlaps: rival.loads.length, errors: tries.flat().map(({ error }) => error?.code) };
}

describe('when the main Redis loses its locks during a load', () => {
  it('another load overlaps it, without a quorum', async () => {
    await fleet.boot();

    expect((await loseLockDuringLoad()).overlaps).toBe(1);
  });

  it.each(['kill', 'freeze'] as const)(
    'G1: none does with a quorum, even after a %s of one of its three',
    async (fault) => {
      const servers = await startServers();
      await fleet.boot(lockOn(servers));
      const traffic = await Traffic.start(fleet);
      await servers[0][fault]();

      expect(await loseLockDuringLoad()).toEqual({ overlaps: 0, errors: Array(3).fill('WAIT_TIMEOUT') });

      await expectOneLoad(fleet, 'key');
      expect((await traffic.stop()).errors).toEqual([]);
      expect(await fleet.each(({ cache }) => cache.health())).toEqual(Array(4).fill({ status: 'up' }));
    },
  );
});

describe('lock.quorum', () => {
  it.each(['kill', 'freeze'] as const)(
    'G6: after a %s of its majority, is degraded and keeps the ordinary lock',
    async (fault) => {
      const servers = await startServers();
      const replicas = await fleet.boot(lockOn(servers));
      const traffic = await Traffic.start(fleet);
      const majority = servers.slice(1);

      await Promise.all(majority.map((server) => server[fault]()));
      await untilHealth(replicas, 'degraded');
      await expectOneLoad(fleet);
      expect((await replicas[0].cache.health()).reason).toMatch(/quorum/);
      expect(await replicas[0].cache.delete('key')).toBe('done');
      await Promise.all(majority.map((server) => (fault === 'kill' ? server.restart() : server.thaw())));
      await untilHealth(replicas, 'up');

      expect((await loseLockDuringLoad()).overlaps).toBe(0);
      expect((await traffic.stop()).errors).toEqual([]);
      for (const replica of replicas) expect(await problemsLogged(replica)).toEqual([expect.stringMatching(/quorum/)]);
    },
  );

  it('G3: passes to one waiter when its holder is killed', async () => {
    const [holder, ...others] = await fleet.boot(lockOn(await startServers()));
    const origin = new Origin('lost').hold();
    holder.cache.getOrSet('key', origin);
    await origin.started();
    const successor = new Origin('value', 50);
    const waiters = Promise.all(others.map(({ cache }) => cache.getOrSet('key', successor)));

    await holder.kill();

    expect(await waiters).toEqual(['value', 'value', 'value']);
    expect(successor.loads).toHaveLength(1);
  });

  it('G7: is freed by a load that fails, and keeps no process alive', async () => {
    const [a, b] = await fleet.boot({ lock: { ...lockOn(await startServers()).lock, lease: '5m' } });

    await expect(a.cache.getOrSet('key', new Origin(new Error('down')))).rejects.toThrow('down');

    expect(await b.cache.getOrSet('key', () => 'value', { wait: '5s' })).toBe('value');
    await a.close();
    expect(await a.letExit()).toBe(0);
  });
});
