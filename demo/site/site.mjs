import { randomBytes } from 'node:crypto';
import { Redis } from 'ioredis';
import { Client } from 'pg';
import { prepareDatabase } from '../../dist/sample-app/database/prepare-database.js';
import { findRedisServer, startRedis } from '../../scripts/lib/redis-server.mjs';
import { Replica } from './replica.mjs';

const REPLICA_COUNT = 4;
/** Either database then answers about 100 articles a second: PGlite one at a time, a server on all 40 connections. */
const ARTICLE_SECONDS = { embedded: 0.008, server: 0.4 };

/** The running site behind the demo and the lab: Redis, the database and the replicas. None outlives this process. */
export class Site {
  /** @type {Replica[]} */
  replicas = [];
  /** The Redis server, if it is ours to stop. */
  privateRedis;
  /** How the replicas cache the home page. */
  trial;
  #database;
  #settings;
  #turn = 0;

  /** Starts it all with `trial` as the way to cache the home page, and says what it does. */
  async start(trial) {
    const { DATABASE_URL } = process.env;
    const namespace = `stampede-demo-${randomBytes(4).toString('hex')}`;
    const store = await this.#findStore(namespace);

    console.log(`Starting the database: ${DATABASE_URL ? 'DATABASE_URL' : 'embedded PostgreSQL (PGlite)'}`);
    this.#database = await prepareDatabase(DATABASE_URL);

    this.trial = trial;
    const articleSeconds = ARTICLE_SECONDS[DATABASE_URL ? 'server' : 'embedded'];
    this.#settings = { databaseUrl: this.#database.url, ...store, namespace, articleSeconds };
    this.replicas = Array.from({ length: store ? REPLICA_COUNT : 1 }, () => new Replica());
    console.log(`Starting ${store ? `${REPLICA_COUNT} replicas` : 'one replica'} of the news site`);
    await Promise.all(this.replicas.map((replica) => this.startReplica(replica)));
  }

  startReplica(replica) {
    return replica.start(this.#settings, () => this.trial);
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

  /** The load balancer: live replicas take turns. */
  nextReplica() {
    const live = this.liveReplicas;
    if (live.length === 0) throw new Error('Every replica has ended.');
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
    return this.nextReplica().ask({ type: 'fill' });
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
    console.log('Starting a private redis-server');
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
