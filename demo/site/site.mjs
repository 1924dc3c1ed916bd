import { randomBytes } from 'node:crypto';
import { Redis } from 'ioredis';
import { Client } from 'pg';
import { POOL_SIZE } from '../../dist/sample-app/database/database.module.js';
import { prepareDatabase } from '../../dist/sample-app/database/prepare-database.js';
import { findRedisServer, startRedis } from '../../scripts/lib/redis-server.mjs';
import { Replica } from './replica.mjs';

/**
 * Either database takes about 0.2 s over the home page, and answers about 100 articles a second.
 *
 * PGlite runs one query at a time, so its home page is mostly a sleep. Real work of that length takes several times as long
 * on a busy machine, and then even one query from each replica holds up the cheap route until its pool runs out.
 */
const EMBEDDED = { views: 20_000, sleeps: () => ({ homePage: 0.15, article: 0.008 }) };
const SERVER = { views: 200_000, sleeps: (connections) => ({ homePage: 0, article: connections / 100 }) };

/** The running site behind the demo and the lab: Redis, the database and the replicas. None outlives this process. */
export class Site {
  /** @type {Replica[]} */
  replicas = [];
  /** The Redis server, if it is ours to stop. */
  privateRedis;
  /** How the replicas cache the home page. */
  trial;
  /** What `start` is doing. */
  step = 'Starting';
  #replicaCount;
  #database;
  #settings;
  #turn = 0;

  /** Without a store that they can share, there is one replica whatever the count. */
  constructor(replicaCount = 4) {
    this.#replicaCount = replicaCount;
  }

  /** Starts it all with `trial` as the way to cache the home page, and says what it does. */
  async start(trial) {
    const namespace = `stampede-demo-${randomBytes(4).toString('hex')}`;
    const store = await this.#findStore(namespace);
    this.trial = trial;
    this.replicas = Array.from({ length: store ? this.#replicaCount : 1 }, () => new Replica());

    const database = process.env.DATABASE_URL ? 'the database at DATABASE_URL' : 'an embedded PostgreSQL (PGlite)';
    this.#say(`Starting ${store ? `${this.#replicaCount} replicas` : 'one replica'} of the news site, on ${database}`);
    const settings = this.#prepareDatabase({ ...store, namespace });
    const starting = [settings, ...this.replicas.map((replica) => replica.start(settings, () => this.trial))];
    // After a failure, `stop` must find all that was started.
    await Promise.allSettled(starting);
    await Promise.all(starting);
  }

  startReplica(replica) {
    return replica.start(this.#settings, () => this.trial);
  }

  /** Replaces every replica with one that has these settings changed. */
  async deploy(changes) {
    await Promise.all(this.replicas.map((replica) => replica.kill()));
    this.#settings = { ...this.#settings, ...changes };
    await Promise.all(this.replicas.map((replica) => this.startReplica(replica)));
  }

  get databaseUrl() {
    return this.#database.url;
  }

  get storeName() {
    const { redisUrl, postgresUrl } = this.#settings;
    return redisUrl ? 'Redis' : postgresUrl ? 'PostgreSQL store' : 'In-process store';
  }

  get liveReplicas() {
    return this.replicas.filter((replica) => replica.url);
  }

  /** How many queries for the home page or an article have reached the database. */
  get queries() {
    return this.replicas.reduce((sum, replica) => sum + replica.queries, 0);
  }

  /** Resolves to one of the library's counters, summed over all names and replicas. */
  async counter(counter) {
    const names = (await this.#askAll({ type: 'stats' })).flatMap((stats) => Object.values(stats?.names ?? {}));
    return names.reduce((sum, counters) => sum + counters[counter], 0);
  }

  /** The load balancer: live replicas take turns. `undefined` while there is none. */
  nextReplica() {
    const live = this.liveReplicas;
    return live[this.#turn++ % live.length];
  }

  /** Changes how the home page is cached from its next load on. */
  async configure(trial) {
    this.trial = trial;
    await this.#askAll({ type: 'configure', trial });
  }

  /** On every replica, since in an outage none hears of another's. Under traffic, one would overtake another's load. */
  expire() {
    return this.#askAll({ type: 'expire' });
  }

  /** Puts every article in the cache that is on trial. */
  fill() {
    return this.nextReplica()?.ask({ type: 'fill' });
  }

  /** `FLUSHALL`, which is why it takes a Redis of our own. If that has just been stopped, it is empty anyway. */
  async flushRedis() {
    const redis = new Redis(this.privateRedis.url, { retryStrategy: null }).on('error', () => {});
    await redis.flushall().catch(() => {});
    redis.disconnect();
  }

  /** Resolves once background refreshes have ended, and every query has been counted. */
  settle() {
    return this.#askAll({ type: 'settle' });
  }

  async stop() {
    await Promise.all(this.replicas.map((replica) => replica.kill()));
    await Promise.all([this.#database?.stop(), this.privateRedis?.stop()]);
  }

  #say(step) {
    console.log((this.step = step));
  }

  /** Resolves to the replicas' settings. */
  async #prepareDatabase(cacheSettings) {
    const { DATABASE_URL } = process.env;
    const { views, sleeps } = DATABASE_URL ? SERVER : EMBEDDED;
    this.#database = await prepareDatabase(DATABASE_URL, views);
    const connections = this.replicas.length * POOL_SIZE;
    return (this.#settings = { ...cacheSettings, databaseUrl: this.#database.url, sleeps: sleeps(connections) });
  }

  #askAll(command) {
    return Promise.all(this.liveReplicas.map((replica) => replica.ask(command)));
  }

  /** The settings of the cache's server; `undefined` if there is none. */
  async #findStore(namespace) {
    const { REDIS_URL, POSTGRES_URL } = process.env;
    if (REDIS_URL) {
      console.log(`Using REDIS_URL, under the namespace ${namespace}`);
      await checkRedis(REDIS_URL);
      return { redisUrl: REDIS_URL };
    }
    if (POSTGRES_URL) {
      console.log(`Keeping the cache at POSTGRES_URL, under the namespace ${namespace}`);
      await checkPostgres(POSTGRES_URL);
      return { postgresUrl: POSTGRES_URL };
    }
    if (!findRedisServer()) {
      console.log('Found neither REDIS_URL nor a redis-server, so one replica runs on the in-process store');
      return undefined;
    }
    this.#say('Starting a private redis-server');
    this.privateRedis = await startRedis();
    return { redisUrl: this.privateRedis.url };
  }
}

/** The site would carry on without its store, and the figures would then be those of an outage. */
async function checkRedis(url) {
  const redis = new Redis(url, { retryStrategy: null, commandTimeout: 5000 });
  let cause;
  redis.on('error', (error) => (cause ??= error));
  const failure = await redis.ping().then(
    () => undefined,
    (error) => cause ?? error,
  );
  redis.disconnect();
  if (failure) throw new Error(`The Redis at REDIS_URL does not answer: ${failure.message || failure.code}`);
}

async function checkPostgres(url) {
  const client = new Client({ connectionString: url, connectionTimeoutMillis: 5000 });
  await client.connect().catch((failure) => {
    throw new Error(`The PostgreSQL at POSTGRES_URL does not answer: ${failure.message || failure.code}`);
  });
  await client.end();
}
