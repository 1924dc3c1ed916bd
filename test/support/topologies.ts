import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectionOptions } from 'node:tls';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { startRedis, type RedisServer } from '../../scripts/lib/redis-server.mjs';

/** How a topology's servers are protected: arguments for each, and the options that then let a client in. */
export interface Protection {
  args(port: number): string[];
  client: { password?: string; tls?: ConnectionOptions };
}

/** Where a topology is, as plain data that can be sent to another process. */
export type Address = RedisOptions | { clusterNodes: { host: string; port: number }[]; redisOptions: RedisOptions };

const OPEN: Protection = { args: () => [], client: {} };
const SLOTS = 16_384;
const MASTER_NAME = 'main';
const FAILOVER_AFTER_MS = 1000;
const SETTLE_WITHIN_MS = 45_000;
const ASK_AGAIN_MS = 12_000;

/** What the module's `redis` option takes for an address. A `Cluster` connects only if it is used directly. */
export function redisOption(address: Address): RedisOptions | Cluster {
  if (!('clusterNodes' in address)) return address;
  return new Cluster(address.clusterNodes, { lazyConnect: true, redisOptions: address.redisOptions });
}

/** One server. The other topologies add to it. */
export class Topology {
  /** The servers that hold data, masters first as they were started. */
  readonly servers: RedisServer[] = [];

  constructor(protected readonly protection: Protection) {}

  get address(): Address {
    return { ...this.protection.client, ...hostAndPort(this.servers[0]!) };
  }

  get redis(): RedisOptions | Cluster {
    return redisOption(this.address);
  }

  /** Runs a command as an operator would, on a connection of its own. */
  async command(server: RedisServer, name: string, ...args: (string | number)[]): Promise<any> {
    const options = { ...this.protection.client, ...hostAndPort(server) };
    const client = new Redis({ ...options, enableReadyCheck: false, retryStrategy: () => null });
    // The command's rejection reports it.
    client.on('error', () => {});
    return client.call(name, ...args).finally(() => client.disconnect());
  }

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
  }

  async addServer(...args: string[]): Promise<RedisServer> {
    const quickSync = ['--repl-diskless-sync-delay', '0'];
    const server = await startRedis({ args: (port) => [...quickSync, ...args, ...this.protection.args(port)] });
    this.servers.push(server);
    return server;
  }

  /** Resolves once a server's reply to a command passes `check`. Redis announces none of these states. */
  async until(server: RedisServer, command: [string, ...string[]], check: (reply: any) => boolean): Promise<void> {
    const deadline = performance.now() + SETTLE_WITHIN_MS;
    for (let reply; !check((reply = await this.command(server, ...command))); await sleep(50)) {
      if (performance.now() > deadline) throw new Error(`${command.join(' ')} still gives ${JSON.stringify(reply)}`);
    }
  }

  /** Resolves once a cluster-enabled server sees a working master for every slot. */
  untilServing(server: RedisServer): Promise<void> {
    return this.until(server, ['CLUSTER', 'INFO'], (info) => /cluster_state:ok.*slots_ok:16384/s.test(info));
  }

  untilInSync(replica: RedisServer): Promise<void> {
    return this.until(replica, ['INFO', 'replication'], (info) => info.includes('master_link_status:up'));
  }

  /** Takes a snapshot. A master refuses that until it has reaped the process that made one for its replica. */
  async save(server: RedisServer): Promise<void> {
    await this.until(server, ['INFO', 'persistence'], (info) => info.includes('rdb_bgsave_in_progress:0'));
    await this.command(server, 'SAVE');
  }

  /** The servers that take writes now. All must be running. */
  async masters(): Promise<RedisServer[]> {
    const roles = await Promise.all(this.servers.map((server) => this.command(server, 'ROLE')));
    return this.servers.filter((_, index) => roles[index][0] === 'master');
  }

  /** Resolves to a replica of `master`, once there is one that has caught up. */
  async syncedReplicaOf(master: RedisServer): Promise<RedisServer> {
    let port: string | undefined;
    await this.until(master, ['INFO', 'replication'], (info) => !!(port = /port=(\d+),state=online/.exec(info)?.[1]));
    const replica = this.servers.find((server) => server.port === Number(port))!;
    await this.untilInSync(replica);
    return replica;
  }
}

/** A master, its replica and three sentinels. */
export class SentinelTopology extends Topology {
  readonly sentinels: RedisServer[] = [];

  override get address(): RedisOptions {
    const { tls, password } = this.protection.client;
    const sentinelAccess = { sentinelTLS: tls, enableTLSForSentinelMode: Boolean(tls), sentinelPassword: password };
    return {
      ...this.protection.client,
      ...sentinelAccess,
      name: MASTER_NAME,
      sentinels: this.sentinels.map(hostAndPort),
    };
  }

  /** Resolves once every sentinel names `server` as the master. */
  async untilMasterIs(server: RedisServer): Promise<void> {
    for (const sentinel of this.sentinels) {
      await this.until(sentinel, ['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', MASTER_NAME], ([, at]) => +at === server.port);
    }
  }

  /** Asks for a failover while the master is well, as before maintenance. */
  async failOver(): Promise<void> {
    await this.command(this.sentinels[0]!, 'SENTINEL', 'FAILOVER', MASTER_NAME);
  }

  /** A planned failover, which is over when every sentinel names `replica`. */
  async promote(replica: RedisServer): Promise<void> {
    await this.failOver();
    await this.untilMasterIs(replica);
  }

  /** A former master says that it is one for some seconds more, so the sentinels are asked. */
  override async masters(): Promise<RedisServer[]> {
    const [, port] = await this.command(this.sentinels[0]!, 'SENTINEL', 'GET-MASTER-ADDR-BY-NAME', MASTER_NAME);
    return this.servers.filter((server) => server.port === Number(port));
  }

  /** A sentinel promotes only a replica that it has lately seen in sync. */
  override async syncedReplicaOf(master: RedisServer): Promise<RedisServer> {
    const replica = await super.syncedReplicaOf(master);
    await this.until(this.sentinels[0]!, ['SENTINEL', 'REPLICAS', MASTER_NAME], (replicas) =>
      /flags,slave,.*master-link-status,ok/.test(String(replicas)),
    );
    return replica;
  }

  /** `SENTINEL SET`, on every sentinel. */
  async configure(...namesAndValues: string[]): Promise<void> {
    for (const each of this.sentinels) await this.command(each, 'SENTINEL', 'SET', MASTER_NAME, ...namesAndValues);
  }

  override async stop(): Promise<void> {
    await Promise.all([super.stop(), ...this.sentinels.map((sentinel) => sentinel.stop())]);
  }
}

/** Three masters, each with a replica or none. */
export class ClusterTopology extends Topology {
  override get address(): Address {
    return { clusterNodes: this.servers.map(hostAndPort), redisOptions: this.protection.client };
  }

  /** The master of a Redis key's slot, in the view of `witness`. */
  async masterOf(redisKey: string, witness = this.servers[0]!): Promise<RedisServer> {
    const slot = await this.command(witness, 'CLUSTER', 'KEYSLOT', redisKey);
    const ranges: [number, number, [string, number]][] = await this.command(witness, 'CLUSTER', 'SLOTS');
    const [, , [, port]] = ranges.find(([first, last]) => first <= slot && slot <= last)!;
    return this.servers.find((server) => server.port === port)!;
  }

  async slotRangesOf(master: RedisServer): Promise<[first: number, last: number][]> {
    const ranges: [number, number, [string, number]][] = await this.command(master, 'CLUSTER', 'SLOTS');
    return ranges.filter(([, , [, port]]) => port === master.port).map(([first, last]) => [first, last]);
  }

  /** A planned failover, which is over when every node knows of it. */
  async promote(replica: RedisServer): Promise<void> {
    const isMaster = new RegExp(`:${replica.port}@\\S+ (myself,)?master`);
    const ask = () => this.command(replica, 'CLUSTER', 'FAILOVER');
    await ask();
    // Redis gives a failover up after five seconds, and an operator would then ask again.
    const asking = setInterval(() => ask().catch(() => {}), ASK_AGAIN_MS);
    try {
      for (const server of this.servers)
        await this.until(server, ['CLUSTER', 'NODES'], (nodes) => isMaster.test(nodes));
    } finally {
      clearInterval(asking);
    }
  }

  /** With `endMigration`, the steps of `redis-cli --cluster reshard` for one slot. */
  async beginMigration(slot: number, from: RedisServer, to: RedisServer): Promise<void> {
    await this.command(to, 'CLUSTER', 'SETSLOT', slot, 'IMPORTING', await this.command(from, 'CLUSTER', 'MYID'));
    await this.command(from, 'CLUSTER', 'SETSLOT', slot, 'MIGRATING', await this.command(to, 'CLUSTER', 'MYID'));
  }

  async endMigration(slot: number, from: RedisServer, to: RedisServer): Promise<void> {
    const { password } = this.protection.client;
    const options = [SETTLE_WITHIN_MS, ...(password ? ['AUTH', password] : [])];
    for (let keys; (keys = await this.command(from, 'CLUSTER', 'GETKEYSINSLOT', slot, 100)).length > 0;) {
      await this.command(from, 'MIGRATE', to.host, to.port, '', 0, ...options, 'KEYS', ...keys);
    }
    const id = await this.command(to, 'CLUSTER', 'MYID');
    for (const master of new Set([to, from, ...(await this.masters())])) {
      await this.command(master, 'CLUSTER', 'SETSLOT', slot, 'NODE', id);
    }
  }
}

export async function startStandalone(protection = OPEN): Promise<Topology> {
  const topology = new Topology(protection);
  await topology.addServer();
  return topology;
}

export async function startSentinel(protection = OPEN): Promise<SentinelTopology> {
  const topology = new SentinelTopology(protection);
  const master = await topology.addServer();
  const replica = await topology.addServer();
  // Not as an argument, which would make it a replica again if it were promoted and then restarted.
  await topology.command(replica, 'REPLICAOF', master.host, master.port);
  await topology.command(replica, 'CONFIG', 'REWRITE');
  await topology.untilInSync(replica);

  const { password } = protection.client;
  const config = [
    `sentinel monitor ${MASTER_NAME} ${master.host} ${master.port} 2`,
    `sentinel down-after-milliseconds ${MASTER_NAME} ${FAILOVER_AFTER_MS}`,
    `sentinel failover-timeout ${MASTER_NAME} ${3 * FAILOVER_AFTER_MS}`,
    password ? `sentinel auth-pass ${MASTER_NAME} ${password}` : '',
  ].join('\n');
  const start = () => startRedis({ config, args: (port) => [...protection.args(port), '--sentinel'] });
  topology.sentinels.push(...(await Promise.all([start(), start(), start()])));
  for (const sentinel of topology.sentinels) {
    await topology.until(sentinel, ['INFO', 'sentinel'], (info) => /status=ok.*slaves=1,sentinels=3/.test(info));
  }
  return topology;
}

/** With replicas, `servers[i + 3]` follows `servers[i]`. A lost master leaves the other masters serving. */
export async function startCluster({ replicas = false, protection = OPEN } = {}): Promise<ClusterTopology> {
  const topology = new ClusterTopology(protection);
  await formCluster(topology, 3, replicas ? 3 : 0);
  return topology;
}

/** One cluster-enabled server with every slot, reached by a plain client, as some hosted Redis is. */
export async function startOneNodeCluster(): Promise<Topology> {
  const topology = new Topology(OPEN);
  await formCluster(topology, 1, 0);
  return topology;
}

async function formCluster(topology: Topology, masters: number, replicas: number): Promise<void> {
  const settings = ['--cluster-enabled', 'yes', '--cluster-require-full-coverage', 'no'];
  // A replica with nothing replicated yet is missing from CLUSTER SLOTS and can't be elected, so masters ping often.
  const quickFailover = ['--cluster-node-timeout', String(2 * FAILOVER_AFTER_MS), '--repl-ping-replica-period', '1'];
  await Promise.all(
    Array.from({ length: masters + replicas }, () => topology.addServer(...settings, ...quickFailover)),
  );
  const { servers } = topology;

  for (const [index, server] of servers.entries()) {
    await topology.command(server, 'CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    const slots = Array.from({ length: SLOTS }, (_, slot) => slot).filter(
      (slot) => Math.floor((slot * masters) / SLOTS) === index,
    );
    if (index < masters) await topology.command(server, 'CLUSTER', 'ADDSLOTS', ...slots);
    for (const other of servers.slice(0, index))
      await topology.command(server, 'CLUSTER', 'MEET', other.host, other.port);
  }
  for (const [index, replica] of servers.slice(masters).entries()) {
    const masterId = await topology.command(servers[index]!, 'CLUSTER', 'MYID');
    await topology.until(replica, ['CLUSTER', 'NODES'], (nodes) => nodes.includes(masterId));
    await topology.command(replica, 'CLUSTER', 'REPLICATE', masterId);
  }
  for (const replica of servers.slice(masters)) await topology.untilInSync(replica);
  for (const server of servers) {
    await topology.untilServing(server);
    await topology.until(server, ['CLUSTER', 'NODES'], (nodes) => (nodes.match(/slave/g) ?? []).length === replicas);
  }
}

const hostAndPort = ({ host, port }: RedisServer) => ({ host, port });
