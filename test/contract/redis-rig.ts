import { Redis } from 'ioredis';
import { type RedisServer, startRedis } from '../../scripts/lib/redis-server.mjs';
import { Client, redisBackend } from './fixtures.js';

// A file that imports these gets a server of its own, which is empty before each test.
export let server: RedisServer;
/** An operator's connection. */
export let redis: Redis;
/** In the namespace "app". */
export let client: Client;
let clients: Client[];

export async function connect(
  namespace = 'app',
  options: object = {},
  quorum?: unknown[],
  more?: object,
): Promise<Client> {
  const opened = new Client(
    redisBackend({ host: server.host, port: server.port, ...options }, namespace, quorum, more),
  );
  clients.push(opened);
  return opened.open();
}

/** The time left to each key but the record of the server's run, to the nearest 100 s; -1 if it has no expiry. */
export async function expiries(on = redis): Promise<Record<string, number>> {
  const rounded = (left: number) => (left < 0 ? left : Math.round(left / 100_000) * 100_000);
  const keys = (await on.keys('*')).filter((key) => !key.endsWith(':run'));
  return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, rounded(await on.pttl(key))])));
}

beforeAll(async () => {
  server = await startRedis();
  redis = new Redis(server.url);
});

beforeEach(async () => {
  await redis.flushall();
  clients = [];
  client = await connect();
});

afterEach(() => Promise.all(clients.map(({ store }) => store.close())));

afterAll(async () => {
  redis.disconnect();
  await server.stop();
});
