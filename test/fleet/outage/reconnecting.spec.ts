import { Redis } from 'ioredis';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { pipeline, Transform } from 'node:stream';
import type { RedisServer } from '../../../scripts/lib/redis-server.mjs';
import { useFleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import { startOneNodeCluster } from '../../support/topologies.js';
import { contextsOfHeartbeats } from './heartbeats.js';
import { expectOneLoad, ownRedis, ownTopology, problemsLogged, untilHealth } from './set-up.js';

const fleet = useFleet(1);

describe('after a request finds that its server has become a replica,', () => {
  let server: RedisServer;
  let operator: Redis;

  beforeEach(async () => {
    server = await ownRedis(fleet);
    operator = new Redis(server.url);
    fleet.afterTest(() => operator.disconnect());
    const [replica] = await fleet.boot({ redis: server.url, redisTimeout: '2s' });
    await untilHealth([replica], 'up');

    // Heartbeats write nothing, so only the request can meet this outage.
    await operator.replicaof(fleet.server.host, fleet.server.port);
    await replica.run(({ cache, storage }) => storage.run('request', () => cache.getOrSet('article', () => 1)));
    await untilHealth([replica], 'degraded');
  });

  async function promote() {
    await operator.replicaof('NO', 'ONE');
    await untilHealth(fleet.replicas, 'up');
  }

  it("the next connection's heartbeats are no part of that request", async () => {
    await promote();

    expect(await contextsOfHeartbeats(fleet.replicas[0], server.port)).toEqual(['none']);
  });

  it('G6: the pauses between connections grow, although each one opens', async () => {
    const connections = async () => Number(/connections_received:(\d+)/.exec(await operator.info('stats'))![1]);
    const start = performance.now();
    const before = await connections();

    await until(async () => (await connections()) >= before + 11);

    // Ten pauses make 2600 ms or more if they grow, and 500 ms if they don't. A busy machine only adds to that.
    expect(performance.now() - start).toBeGreaterThan(2000);
    await promote();
    await expectOneLoad(fleet);
  });
});

it('G6: connects although each DNS lookup outlasts the first attempt', async () => {
  const [replica] = fleet.replicas;
  await replica.run(() => {
    const dns: any = process.getBuiltinModule('node:dns');
    const { lookup } = dns;
    dns.lookup = (_host: string, ...rest: unknown[]) => setTimeout(lookup, 3000, '127.0.0.1', ...rest);
  });
  await replica.boot({ redis: { host: 'localhost', port: fleet.server.port } });
  await untilHealth([replica], 'degraded');

  await untilHealth([replica], 'up');

  await expectOneLoad(fleet);
  // Its DNS would stay slow for the next test.
  await replica.kill();
});

/** A real server's port, with its CROSSSLOT errors worded as Redis Enterprise words them. */
async function withErrBeforeCrossSlot(server: RedisServer) {
  const relay = { port: 0, reworded: 0 };
  const listener = createServer((client) => {
    const reword = new Transform({
      transform(chunk: Buffer, _encoding, done) {
        const parts = chunk.toString('latin1').split('-CROSSSLOT');
        relay.reworded += parts.length - 1;
        done(null, Buffer.from(parts.join('-ERR CROSSSLOT'), 'latin1'));
      },
    });
    pipeline(client, connect(server.port, server.host), reword, client, () => {});
  });
  await once(listener.listen(0, server.host), 'listening');
  fleet.afterTest(() => listener.close());
  relay.port = (listener.address() as AddressInfo).port;
  return relay;
}

it('splits a batch by slot after "ERR CROSSSLOT", which is no outage', async () => {
  const server = (await ownTopology(fleet, startOneNodeCluster())).servers[0]!;
  const relay = await withErrBeforeCrossSlot(server);
  const [replica] = await fleet.boot({ redis: { host: server.host, port: relay.port }, redisTimeout: '2s' });

  expect(await replica.cache.delete(['one', 'two'])).toBe('done');

  expect(relay.reworded).toBeGreaterThan(0);
  expect(await problemsLogged(replica)).toEqual([]);
});
