import { Redis } from 'ioredis';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';

// A fault that did nothing would let every test that relies on it pass.
const fleet = useFleet(1);

describe('the fault proxy', () => {
  async function connect() {
    const proxy = await fleet.proxy();
    const [client, subscriber] = [0, 1].map(
      () => new Redis(proxy.url, { retryStrategy: null, disconnectTimeout: 0 }),
    ) as [Redis, Redis];
    for (const redis of [client, subscriber]) fleet.afterTest(() => redis.disconnect());
    const heard: string[] = [];
    subscriber.on('message', (_, message) => heard.push(message));
    await Promise.all([client.ping(), subscriber.subscribe(fleet.namespace)]);
    return { proxy, client, subscriber, heard };
  }

  it('holds replies, and delivers them when released', async () => {
    const { proxy, client } = await connect();
    proxy.hold('replies');
    const reply = client.echo('late');
    await until(() => proxy.held().includes('late'));
    proxy.release();
    expect(await reply).toBe('late');
  });

  it('holds requests, so that Redis runs them late', async () => {
    const { proxy, client } = await connect();
    proxy.hold('requests');
    const reply = client.incr(fleet.namespace);
    await until(() => proxy.held().includes('incr'));
    await fleet.redis.set(fleet.namespace, 10);
    proxy.heal();
    expect(await reply).toBe(11);
  });

  it("drops a subscriber's bytes without closing it, and spares other connections", async () => {
    const { proxy, client, subscriber, heard } = await connect();
    proxy.drop('subscribers');
    expect(await client.publish(fleet.namespace, 'lost')).toBe(1);
    await client.ping();
    expect(subscriber.status).toBe('ready');
    proxy.heal();
    await until(() => subscriber.status === 'end');
    expect(heard).toEqual([]);
  });

  it('cuts only the connections asked for', async () => {
    const { proxy, client, subscriber } = await connect();
    proxy.cut('commands');
    await until(() => client.status === 'end');
    expect(await subscriber.subscribe('another')).toBe(2);
  });
});

describe('a replica', () => {
  it("hands an origin's error to the loader's caller, as an HttpException if it has a status", async () => {
    const origin = new Origin(Object.assign(new Error('no row'), { status: 404 }));
    const caught = fleet.replicas[0].run((_, load) => load().catch((error) => error.getStatus()), origin);
    expect(await caught).toBe(404);
    expect(origin.loads).toHaveLength(1);
  });

  it('can have its clock set an hour off', async () => {
    const now = await fleet.replicas[0].run(({ skewClock }) => {
      skewClock(-3_600_000);
      return [Date.now(), new Date().getTime(), performance.timeOrigin + performance.now()];
    });
    expect(now.map((time) => Math.round((time - Date.now()) / 60_000))).toEqual([-60, -60, -60]);
  });
});
