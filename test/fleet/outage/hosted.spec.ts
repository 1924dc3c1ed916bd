import { catchUp, tally } from '../../support/calls.js';
import { useFleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import {
  allOf,
  hashToLastBrace,
  HostedProxy,
  refuseInScripts,
  refuseKeylessScripts,
  type Rule,
} from '../../support/hosted-proxy.js';
import { Origin } from '../../support/origin.js';
import type { Task } from '../../support/replica.js';
import { startOneNodeCluster, type Topology } from '../../support/topologies.js';
import { expectEveryFeature, STRICT_OPTIONS } from './every-feature.js';
import { expectOneLoad, problemsLogged, REMOTE, untilHealth } from './set-up.js';

const fleet = useFleet(2);

async function hosted(rule?: Rule, port = fleet.server.port): Promise<HostedProxy> {
  const proxy = await HostedProxy.start(port, rule);
  fleet.afterTest(() => proxy.stop());
  return proxy;
}

describe('on a server that refuses keyless scripts and PUBLISH inside one,', () => {
  const serverless = () => hosted(allOf(refuseKeylessScripts, refuseInScripts('PUBLISH')));

  it('every feature works', async () => {
    const proxy = await serverless();
    await fleet.boot({ redis: proxy.url, ...STRICT_OPTIONS });

    await expectEveryFeature(fleet);

    expect(proxy.refusals).toEqual([]);
  });

  it('G3: a waiter is woken', async () => {
    const [a, b] = await fleet.boot({ redis: (await serverless()).url, lock: { lease: '5m' } });
    const origin = new Origin('value').hold();
    const loading = a.burst(1, 'key', origin, REMOTE);
    await origin.started();
    const waiting = b.burst(1, 'key', origin, { ...REMOTE, wait: '5s' });
    await catchUp(b);

    origin.release();

    expect(tally([...(await loading), ...(await waiting)])).toEqual({ value: 2 });
    expect(origin.loads).toHaveLength(1);
    expect((await waiting)[0]!.duration).toBeLessThan(5000);
  });
});

it('G6: a server that refuses TIME inside a script is an outage from the start', async () => {
  const [a] = await fleet.boot({ redis: (await hosted(refuseInScripts('TIME'))).url });

  await untilHealth([a], 'degraded');

  expect((await a.cache.health()).reason).toContain('not allowed from script');
});

it('an idle replica that holds local copies sends only PING', async () => {
  const proxy = await hosted();
  await fleet.boot({ redis: proxy.url, local: { maxLag: '1s' } });
  await fleet.burst(1, 'key', () => 'value', { tags: ['tag'], maxFleetLoads: 1 });
  await fleet.burst(1, 'key', () => 'value');
  await catchUp(...fleet.replicas);

  proxy.seen.length = 0;
  await until(() => proxy.seen.length >= 4 * proxy.connections);

  expect([...new Set(proxy.seen)]).toEqual(['PING']);
});

it('keys with braces are cached and deleted behind a proxy that hashes a key up to its last brace', async () => {
  const proxy = await hosted(hashToLastBrace);
  const [a, b] = await fleet.boot({ redis: proxy.url });
  const keys = Array.from({ length: 40 }, (_, id) => `list({status:"new"},${id})`);
  const readAll = (value: string) => (replica: typeof a) =>
    replica
      .run(
        ({ cache }, keys, value, policy) => Promise.all(keys.map((key) => cache.getOrSet(key, () => value, policy))),
        keys,
        value,
        REMOTE,
      )
      .then((values) => [...new Set(values)]);

  await readAll('old')(a);
  expect(await readAll('new')(b)).toEqual(['old']);
  expect(await b.cache.delete(keys)).toBe('done');

  expect(await readAll('new')(a)).toEqual(['new']);
  expect(proxy.refusals).not.toEqual([]);
  expect((await fleet.each(problemsLogged)).flat()).toEqual([]);
});

/** A connection that has had a heartbeat is one that has lasted. */
async function untilHeartbeats(proxy: HostedProxy): Promise<void> {
  proxy.seen.length = 0;
  await until(() => proxy.seen.filter((name) => name === 'PING').length >= 2 * proxy.connections);
}

it('G6: a maintenance handoff is no outage, and ends with messages heard and the process free to exit', async () => {
  const allowNotices: Rule = (command) => (command[1] === 'MAINT_NOTIFICATIONS' ? ['ECHO', 'OK'] : command);
  const [old, next] = [await hosted(allowNotices), await hosted(allowNotices)];
  const [a, b] = fleet.replicas;
  await Promise.all([a.boot({ redis: old.url, redisTimeout: '2s', ...STRICT_OPTIONS }), b.boot()]);
  await a.cache.set('copied', 'old');
  await untilHeartbeats(old);
  next.openingDelay = 20;
  await a.run(({ cache, state }) => {
    state.results = (async () => {
      const results = new Set();
      while (!state.isOver) results.add(await cache.delete('key'));
      return [...results];
    })();
  });

  old.push('MOVING', '1', '5', `${next.host}:${next.port}`);
  await until(() => next.seen.includes('EVALSHA'));
  old.cut();
  await until(() => old.connections === 1);
  await b.cache.set('copied', 'new');
  await until(async () => (await a.cache.get('copied')) === 'new');

  expect(await a.run(({ state }) => ((state.isOver = true), state.results))).toEqual(['done']);
  expect(await problemsLogged(a)).toEqual([]);
  expect(await a.letExit(5000)).toBe(0);
});

describe('with a Cluster at hand,', () => {
  let cluster: Topology;
  beforeAll(async () => void (cluster = await startOneNodeCluster()));
  afterAll(() => cluster.stop());
  const node = () => ({ host: cluster.servers[0]!.host, port: cluster.servers[0]!.port });
  const admin = (...words: [string, ...string[]]) => cluster.command(cluster.servers[0]!, ...words);
  const setPassword = (password: string) =>
    admin('ACL', 'SETUSER', 'app', 'on', 'resetpass', `>${password}`, '~*', '&*', '+@all');

  it.each<[string, Task]>([
    ['one server', (_, { host, port }) => `redis://app@${host}:${port}`],
    ['a Cluster', ({ Cluster }, node) => new Cluster([node], { lazyConnect: true, redisOptions: { username: 'app' } })],
  ])('G6: redisCredentials signs in to %s again after the password has changed', async (_name, makeRedis) => {
    const tokens = new Origin({ password: 'first' });
    await setPassword('first');
    await fleet.boot(
      (scope, make, node, redisCredentials) => ({ redis: make(scope, node), redisCredentials }),
      makeRedis,
      node(),
      tokens,
    );
    const pings = async () => Number(/cmdstat_ping:calls=(\d+)/.exec(await admin('INFO', 'commandstats'))?.[1] ?? 0);
    const before = await pings();
    await until(async () => (await pings()) >= before + 8);

    tokens.value = { password: 'second' };
    await setPassword('second');
    const closed = await admin('CLIENT', 'KILL', 'USER', 'app');
    await until(async () => (await admin('CLIENT', 'LIST')).split('user=app').length > closed);

    await expectOneLoad(fleet);
    expect(await admin('ACL', 'LOG')).toEqual([]);
    expect((await fleet.each(problemsLogged)).flat()).toEqual([]);
  });

  it.each([
    [new Error('no token'), '"redisCredentials" failed: no token'],
    ['a bare secret', '"redisCredentials" must give { username?, password }'],
  ])('G6: redisCredentials that gives %p is an outage until it recovers', async (value, reason) => {
    const tokens = new Origin(value);
    const [a] = fleet.replicas;
    await setPassword('first');
    await a.boot({ redis: node(), redisCredentials: tokens });
    expect(await a.cache.health()).toEqual({ status: 'degraded', reason: expect.stringContaining(reason) });

    tokens.value = { username: 'app', password: 'first' };

    await untilHealth([a], 'up');
  });

  // Each is given the node, and a port on which nothing answers.
  it.each<[string, Task<[unknown[], object]>]>([
    [
      'useSRVRecords',
      (_, { host, port }, deadPort) => [
        [{ host: 'localhost', port: deadPort }],
        {
          useSRVRecords: true,
          resolveSrv: (_name, done) => done(null, [{ name: host, port, priority: 1, weight: 1 }]),
        },
      ],
    ],
    [
      'dnsLookup',
      (_, { host, port }) => [[{ host: 'not..a.name', port }], { dnsLookup: (_name, done) => done(null, host) }],
    ],
    ['a seed URL that ends in /1', (_, { host, port }) => [[`redis://${host}:${port}/1`], {}]],
    [
      'a seed with password: undefined',
      (_, node) => [[{ ...node, password: undefined }], { redisOptions: { username: 'app', password: 'first' } }],
    ],
  ])('%s works as in ioredis', async (_name, make) => {
    const deadEnd = await fleet.proxy();
    deadEnd.refuse();
    await setPassword('first');
    await fleet.boot(
      (scope, make, ...args) => {
        const [seeds, options] = make(scope, ...args);
        return { redis: new scope.Cluster(seeds, { ...options, lazyConnect: true }) };
      },
      make,
      node(),
      deadEnd.port,
    );

    await expectOneLoad(fleet);

    expect((await fleet.each(problemsLogged)).flat()).toEqual([]);
  });

  it('default keys that share a slot cause one warning, which gives the remedy', async () => {
    const [a] = fleet.replicas;
    await a.boot(({ Cluster, stampede, state }, node) => {
      class Orders {
        async list(query: unknown) {
          return query;
        }
      }
      const descriptor = Object.getOwnPropertyDescriptor(Orders.prototype, 'list')!;
      Object.defineProperty(
        Orders.prototype,
        'list',
        stampede.Cached()(Orders.prototype, 'list', descriptor) ?? descriptor,
      );
      return { redis: new Cluster([node], { lazyConnect: true }), providers: [(state.Orders = Orders)] };
    }, node());
    const listAll = (query: (userId: number) => object) =>
      a.run(
        ({ app, state }, query) =>
          Promise.all(Array.from({ length: 200 }, (_, id) => app.get(state.Orders).list(query(id)))),
        query,
      );

    await listAll((userId) => ({ status: 'new', userId }));
    expect(await problemsLogged(a)).toEqual([]);
    await listAll((userId) => ({ filter: { status: 'new' }, userId }));

    expect(await problemsLogged(a)).toEqual([expect.stringMatching(/^Orders\.list: .*one slot.*"key"/)]);
  });
});
