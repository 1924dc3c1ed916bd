import { setTimeout as sleep } from 'node:timers/promises';
import { useFleet } from '../../support/fleet.js';
import { startStandalone, type Topology } from '../../support/topologies.js';
import { expectOneLoad, ownTopology, problemsLogged, readEverywhere, REMOTE, untilHealth } from './set-up.js';
import { Traffic } from './traffic.js';

const fleet = useFleet(4);

const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'no'];
const RELOADABLE = ['--enable-debug-command', 'local', '--loading-process-events-interval-bytes', '1024'];
/** Far above `redisTimeout` and a load, and far below a call that waits for a 5 s fault to end. */
const HELD_UP_MS = 3000;
const HEARTBEAT_MS = 500;

const start = () => ownTopology(fleet, startStandalone({ args: () => [...DURABLE, ...RELOADABLE], client: {} }));
const command = (redis: Topology, line: string) => redis.command(redis.servers[0]!, ...(line.split(' ') as [string]));

interface Fault {
  name: string;
  /** How many calls each process answers once it has noticed: 450 take the fault past 5 s. */
  calls: number;
  reason: RegExp;
  takesDeletes?: boolean;
  begin(redis: Topology): unknown;
  end(redis: Topology): unknown;
}

const FAULTS: Fault[] = [
  {
    name: 'killed',
    calls: 450,
    reason: /closed|ECONNREFUSED|ECONNRESET|EPIPE/,
    begin: ({ servers }) => servers[0]!.kill(),
    end: ({ servers }) => servers[0]!.restart(),
  },
  {
    name: 'frozen with its sockets open',
    calls: 450,
    reason: /redisTimeout|500 ?ms/,
    begin: ({ servers }) => servers[0]!.freeze(),
    end: ({ servers }) => servers[0]!.thaw(),
  },
  {
    name: 'full',
    calls: 100,
    reason: /OOM/,
    takesDeletes: true,
    begin: (redis) => command(redis, 'CONFIG SET maxmemory 1'),
    end: (redis) => command(redis, 'CONFIG SET maxmemory 0'),
  },
  {
    name: 'read-only',
    calls: 100,
    reason: /READONLY/,
    async begin(redis) {
      const deadEnd = await fleet.proxy();
      deadEnd.refuse();
      await command(redis, `REPLICAOF ${deadEnd.host} ${deadEnd.port}`);
    },
    end: (redis) => command(redis, 'REPLICAOF NO ONE'),
  },
  {
    name: 'short of replicas',
    calls: 100,
    reason: /NOREPLICAS/,
    begin: (redis) => command(redis, 'CONFIG SET min-replicas-to-write 1'),
    end: (redis) => command(redis, 'CONFIG SET min-replicas-to-write 0'),
  },
  {
    name: 'loading its data',
    calls: 100,
    reason: /LOADING/,
    async begin(redis) {
      await command(redis, 'CONFIG SET key-load-delay 10000 rdbcompression no');
      await command(redis, 'DEBUG POPULATE 3000 filler 1024');
      // It is answered when the load ends, which the processes' recovery shows.
      command(redis, 'DEBUG RELOAD').catch(() => {});
    },
    end: (redis) => command(redis, 'CONFIG SET key-load-delay 0'),
  },
];

describe('under steady traffic', () => {
  it.each(FAULTS)('G6: with Redis $name, calls succeed, no invalidation is lost and sharing resumes', async (fault) => {
    const redis = await start();
    const replicas = await fleet.boot({ redis: redis.address });
    const { cache } = replicas[0];
    await Promise.all([cache.set('deleted', 'old', REMOTE), cache.set('replaced', 'old', REMOTE)]);
    const traffic = await Traffic.start(fleet);
    const linesAtBoot = (await replicas[0].logs()).length;

    await fault.begin(redis);
    await untilHealth(replicas, 'degraded');
    const { reason } = await cache.health();
    const results = [await cache.delete('deleted'), await cache.set('replaced', 'new', REMOTE)];
    await traffic.answers(fault.calls);
    await fault.end(redis);
    await untilHealth(replicas, 'up');

    expect(reason).toMatch(fault.reason);
    expect(results).toEqual([fault.takesDeletes ? 'done' : 'queued', 'queued']);
    for (const key of ['deleted', 'replaced']) expect(await readEverywhere(fleet, key)).toEqual(['new']);
    await expectOneLoad(fleet);
    const { errors, worst } = await traffic.stop();
    expect(errors).toEqual([]);
    expect(worst).toBeLessThan(HELD_UP_MS);
    for (const replica of replicas) {
      const lines = (await replica.logs()).slice(linesAtBoot);
      // Whichever process comes first after a restart says what it has deleted.
      expect(lines.filter(({ text }) => !text.includes('has restarted'))).toEqual([
        { level: expect.stringMatching(/warn|error/), text: expect.stringMatching(fault.reason) },
        { level: 'log', text: expect.any(String) },
      ]);
      expect(await replica.events('outage')).toHaveLength(1);
      expect(await replica.events('recovery')).toHaveLength(1);
      expect(await replica.cache.stats()).toMatchObject({ outages: 1 });
      expect(await replica.cache.health()).toEqual({ status: 'up' });
    }
  });

  it('G6: a full Redis whose entries keep expiring is one outage, not one for each bit of room', async () => {
    const redis = await start();
    const [a] = await fleet.boot({ redis: redis.address });

    for (let round = 0; round < 3; round++) {
      await command(redis, 'CONFIG SET maxmemory 1');
      await a.cache.getOrSet(`refused:${round}`, () => 'value');
      await command(redis, 'CONFIG SET maxmemory 0');
      await sleep(HEARTBEAT_MS);
    }
    await untilHealth([a], 'up');

    expect(await problemsLogged(a)).toEqual([expect.stringMatching(/OOM/)]);
  });

  it('G6: flushed scripts are no outage, and cost no invalidation', async () => {
    const [a] = await fleet.boot();
    const traffic = await Traffic.start(fleet);

    for (let round = 0; round < 5; round++) {
      await a.cache.set('article', 'old', REMOTE);
      await fleet.redis.script('FLUSH');
      expect(await a.cache.delete('article')).toBe('done');
      await fleet.redis.script('FLUSH');
      expect(await readEverywhere(fleet, 'article')).toEqual(['new']);
      await fleet.redis.script('FLUSH');
      await expectOneLoad(fleet);
    }

    expect((await traffic.stop()).errors).toEqual([]);
    expect((await fleet.each(problemsLogged)).flat()).toEqual([]);
  });

  it('G4: writes to a key keep their order when the script of one has been flushed', async () => {
    const [a] = await fleet.boot();
    await a.cache.set('article', 'first', REMOTE);
    await fleet.redis.script('FLUSH');
    await a.cache.delete('other');

    await a.run(
      ({ cache }, policy) => Promise.all([cache.set('article', 'old', policy), cache.delete('article')]),
      REMOTE,
    );

    expect(await readEverywhere(fleet, 'article')).toEqual(['new']);
  });
});

describe('at boot', () => {
  it.each(FAULTS.slice(0, 4))('G6: with Redis $name, the app starts, and shares once Redis is back', async (fault) => {
    const redis = await start();
    await fault.begin(redis);
    const replicas = await fleet.boot({ redis: redis.address });
    const traffic = await Traffic.start(fleet);
    await untilHealth(replicas, 'degraded');

    await fault.end(redis);
    await untilHealth(replicas, 'up');

    await expectOneLoad(fleet);
    expect((await traffic.stop()).errors).toEqual([]);
    for (const replica of replicas)
      expect(await problemsLogged(replica)).toEqual([expect.stringMatching(fault.reason)]);
  });
});
