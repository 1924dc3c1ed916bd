import { Redis } from 'ioredis';
import { startRedis, type RedisServer } from '../../scripts/lib/redis-server.mjs';
import { LEASE_LEFT, Postgres, ROUTES, type Route } from './postgres.js';

export type StoreName = 'redis' | Route;

/** What the fleets of this run share, unless a file names its own. */
export const FLEET_STORE = (process.env.FLEET_STORE || 'redis') as StoreName;
if (!['redis', ...ROUTES].includes(FLEET_STORE)) throw new Error(`FLEET_STORE must be redis, ${ROUTES.join(' or ')}.`);

const where = (applies: boolean) => (applies ? { it, describe } : { it: it.skip, describe: describe.skip });

/** For tests of Redis itself: its commands or its records. */
export const onRedis = where(FLEET_STORE === 'redis');
/** For tests of what only a message can do in time. None comes through PgBouncer. */
export const withMessages = where(FLEET_STORE !== 'pgbouncer');

/** A fleet's server, and what an operator would see or do there. */
export interface FleetStore {
  readonly url: string;
  readonly port: number;
  readonly server: Pick<RedisServer, 'kill' | 'restart' | 'freeze' | 'thaw'>;
  readonly onRedis?: { server: RedisServer; redis: Redis };
  readonly postgres?: Postgres;
  /** The names of the locks that are held. */
  locks(namespace: string): Promise<string[]>;
  leaseLeft(lock: string): Promise<number>;
  /** As they are stored. */
  entries(namespace: string): Promise<unknown[]>;
  /** Gives how many records it removed. */
  evictTag(namespace: string, tag: string): Promise<number>;
  empty(): Promise<unknown>;
  stop(): Promise<void>;
}

export const startStore = (name: StoreName): Promise<FleetStore> =>
  name === 'redis' ? startOnRedis() : startOnPostgres(name);

async function startOnRedis(): Promise<FleetStore> {
  const server = await startRedis();
  const redis = new Redis(server.url);
  return {
    url: server.url,
    port: server.port,
    server,
    onRedis: { server, redis },
    locks: (namespace) => redis.keys(`${namespace}:*:l`),
    leaseLeft: (lock) => redis.pttl(lock),
    entries: async (namespace) => redis.mget((await redis.keys(`${namespace}:*:e`)).sort()),
    evictTag: (namespace, tag) => redis.del(`${namespace}:{${tag}}:t`),
    empty: () => redis.flushall(),
    stop: () => (redis.disconnect(), server.stop()),
  };
}

async function startOnPostgres(route: Route): Promise<FleetStore> {
  const postgres = await new Postgres().start();
  const column = async (text: string, ...values: string[]) =>
    (await postgres.sql(text, values)).flatMap((row) => Object.values<any>(row));
  const ofKeys = `FROM stampede_cache WHERE starts_with(key, $1 || ':k:')`;
  return {
    url: postgres.at(route).url,
    port: postgres.at(route).port,
    server: postgres.server,
    postgres,
    locks: (namespace) => column(`SELECT key ${ofKeys} AND ${LEASE_LEFT} > 0`, namespace),
    leaseLeft: async (lock) => (await column(`SELECT ${LEASE_LEFT} FROM stampede_cache WHERE key = $1`, lock))[0],
    entries: (namespace) => column(`SELECT version || value ${ofKeys} AND value ~ '\\n' ORDER BY key`, namespace),
    evictTag: async (namespace, tag) =>
      (await column('DELETE FROM stampede_cache WHERE key = $1 RETURNING key', `${namespace}:t:${tag}`)).length,
    empty: () => postgres.sql('TRUNCATE stampede_cache'),
    stop: () => postgres.stop(),
  };
}
