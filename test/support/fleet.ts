import type { Redis } from 'ioredis';
import type { RedisServer } from '../../scripts/lib/redis-server.mjs';
import { FaultProxy } from './fault-proxy.js';
import { FLEET_STORE, type FleetStore, startStore, type StoreName } from './fleet-store.js';
import { Replica, type AppOptions, type Outcome, type Release } from './replica.js';

/** Typed as four, the most that tests take apart; a fleet has one for each of its `releases`. */
type Replicas = [Replica, Replica, Replica, Replica];

/** Processes and a server that the tests of a file share. Each test boots new apps, in a namespace of its own. */
export class Fleet {
  replicas = [] as unknown as Replicas;
  store!: FleetStore;
  /** This and `redis` are for the tests that run on Redis alone. */
  server!: RedisServer;
  /** The test's own connection, for what an operator would see or do. */
  redis!: Redis;
  namespace = '';
  private testCount = 0;
  private readonly cleanUps: (() => unknown)[] = [];

  constructor(
    private readonly releases: Release[],
    private readonly storeName: StoreName = 'redis',
  ) {}

  /** Boots the same app on every replica at once. */
  async boot(options?: AppOptions, ...args: unknown[]): Promise<Replicas> {
    await this.each((replica) => replica.boot(options, ...args));
    return this.replicas;
  }

  each<T>(action: (replica: Replica) => Promise<T>): Promise<T[]> {
    return Promise.all(this.replicas.filter(({ isAlive }) => isAlive).map(action));
  }

  /** Makes `count` calls of `getOrSet` at once on each replica. */
  async burst(...args: Parameters<Replica['burst']>): Promise<Outcome[]> {
    return (await this.each((replica) => replica.burst(...args))).flat();
  }

  /** A proxy that lasts for this test, to give to a replica as its `redis`. */
  async proxy(port: number = this.store.port): Promise<FaultProxy> {
    const proxy = await FaultProxy.start(port, this.store.url);
    this.afterTest(() => proxy.stop());
    return proxy;
  }

  /** The locks held in this test's namespace. */
  locks(): Promise<string[]> {
    return this.store.locks(this.namespace);
  }

  /** Runs `cleanUp` once this test's apps have closed. */
  afterTest(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  async start(): Promise<void> {
    this.store = await startStore(this.storeName);
    Object.assign(this, this.store.onRedis);
  }

  /** Replaces the processes that an earlier test ended. */
  async beginTest(): Promise<void> {
    this.namespace = `test${++this.testCount}`;
    const starting = this.releases.map((release, i) =>
      this.replicas[i]?.isAlive ? this.replicas[i] : Replica.start(i, { release }),
    );
    this.replicas = (await Promise.all(starting)) as Replicas;
    // No message ends a copy behind PgBouncer, so there only the tests that ask for copies have them.
    const copies = this.storeName === 'pgbouncer' && { local: false };
    for (const replica of this.replicas)
      replica.defaults = { redis: this.store.url, namespace: this.namespace, ...copies };
  }

  /** Fails the test if a replica crashed. */
  async endTest(): Promise<void> {
    try {
      await Promise.all(this.replicas.map((replica) => (replica.isAlive ? reset(replica) : replica.kill())));
    } finally {
      for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
    }
    for (const { crash } of this.replicas) if (crash) throw crash;
  }

  async stop(): Promise<void> {
    await Promise.all(this.replicas.map((replica) => replica.kill()));
    await this.store.stop();
  }
}

function reset(replica: Replica): Promise<void> {
  replica.thaw();
  return replica.run(async (scope) => {
    await scope.close();
    scope.state = {};
  });
}

/** Gives the tests of this file, or of this `describe`, a fleet: so many processes, or one of each release listed. */
export function useFleet(replicas: number | Release[] = 4, store = FLEET_STORE): Fleet {
  const releases = Array.isArray(replicas) ? replicas : Array<Release>(replicas).fill('current');
  const fleet = new Fleet(releases, store);
  beforeAll(() => fleet.start());
  beforeEach(() => fleet.beginTest());
  afterEach(() => fleet.endTest());
  afterAll(() => fleet.stop());
  return fleet;
}
