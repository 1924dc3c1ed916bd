import { freePort } from '../../scripts/lib/free-port.mjs';
import { allow, APP_USER, CLUSTER_COMMANDS, leastRules, PASSWORD } from '../fleet/outage/protection.js';
import { useFleet } from '../support/fleet.js';
import { startCluster, startSentinel, startStandalone, type Topology } from '../support/topologies.js';
import { failure, LONG_LIVED, stampede, store, untilGone } from './command.js';

const fleet = useFleet(1);
const KEYS = Array.from({ length: 30 }, (_, index) => `key${index}`);

async function started<T extends Topology>(starting: Promise<T>): Promise<T> {
  const topology = await starting;
  fleet.afterTest(() => topology.stop());
  return topology;
}

const urlOf = ({ servers: [server] }: Topology, password = APP_USER.password) =>
  `redis://${APP_USER.username}:${password}@${server!.host}:${server!.port}`;
const run = (redis: string, ...args: string[]) => stampede([...args, '--redis', redis, '--namespace', fleet.namespace]);

async function expectToTurnOff(redis: string): Promise<void> {
  const { stdout, stderr } = await run(redis, 'mode', 'off');
  expect([stdout, stderr]).toEqual([expect.stringContaining('Confirmed by 1 replica.'), '']);
  expect(await fleet.replicas[0].cache.getOrSet('key0', () => 'loaded')).toBe('loaded');
}

it("G4: one node's URL reaches all of a Cluster, with the ACL in the docs", async () => {
  const cluster = await started(startCluster());
  const address = await allow(cluster, `${leastRules(fleet.namespace)} ${CLUSTER_COMMANDS}`);
  const [replica] = await fleet.boot(
    ({ Cluster }, options, { clusterNodes, redisOptions }) => ({
      ...options,
      redis: new Cluster(clusterNodes, { redisOptions, lazyConnect: true }),
    }),
    LONG_LIVED,
    address,
  );
  await store(replica, KEYS, { tags: KEYS });
  const url = urlOf(cluster);

  expect((await run(url, 'inspect', 'key0')).stdout.match(/: valid$/gm)).toHaveLength(KEYS.length);
  expect((await run(url, 'list')).stdout.match(/^fresh /gm)).toHaveLength(KEYS.length);
  await expectToTurnOff(url);
  expect(await run(url, 'delete', ...KEYS.slice(0, 10))).toMatchObject({ code: 0, stderr: '' });
  await untilGone(replica, KEYS.slice(0, 10));
  expect((await run(url, 'clear', '--yes')).stdout).toBe('Cleared all keys: 20 entries.\n');
  await untilGone(replica, KEYS);

  await cluster.servers[2]!.kill();
  expect(await run(url, 'clear', '--yes')).toEqual(failure(1, 'The change was not confirmed'));
});

it("G4: the module's options for Sentinel work as JSON", async () => {
  const { address } = await started(startSentinel(PASSWORD));
  const [replica] = await fleet.boot({ ...LONG_LIVED, redis: address });
  await store(replica, ['page']);

  expect(await run(JSON.stringify(address), 'delete', 'page')).toMatchObject({ code: 0, stderr: '' });

  await untilGone(replica, ['page']);
  await store(replica, ['key0']);
  await expectToTurnOff(JSON.stringify(address));
});

it('G8: a refused password, a refused change and a channel that is not allowed are each told', async () => {
  const server = await started(startStandalone(PASSWORD));
  await server.command(server.servers[0]!, 'SET', `${fleet.namespace}:{other}:f`, 'fence');
  const rules = leastRules(fleet.namespace);

  await allow(server, rules);
  const wrong = await run(urlOf(server, 'wrong-secret'), 'inspect', 'page');
  const allowed = await run(urlOf(server), 'delete', 'page');
  await allow(server, `${rules} -del`);
  const refused = await run(urlOf(server), 'delete', 'page', '--json');
  await allow(server, `${rules} resetchannels -scan`);
  const unheard = await run(urlOf(server), 'delete', 'page');

  expect(wrong).toEqual(failure(1, 'WRONGPASS'));
  expect(allowed).toMatchObject({ code: 0, stderr: '' });
  expect(refused).toEqual(failure(1, 'The change was not confirmed, so run this again'));
  expect(unheard).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Warning: .*keep their copies.*NOPERM/) });
  expect(JSON.stringify([wrong, allowed, refused, unheard])).not.toContain('secret');
});

it('G7: a server that is down or frozen ends the command with one line', async () => {
  const port = await freePort();
  expect(await run(`redis://:secret@127.0.0.1:${port}`, 'inspect', 'page')).toEqual({
    code: 1,
    stdout: '',
    stderr: `Could not connect to Redis at 127.0.0.1:${port}: connect ECONNREFUSED 127.0.0.1:${port}.\n`,
  });

  fleet.server.freeze();
  const frozen = await run(fleet.server.url, 'delete', 'page', '--redis-timeout', '100ms');
  fleet.server.thaw();

  expect(frozen).toEqual(failure(1, 'no answer within'));
});
