import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../../scripts/lib/redis-server.mjs';
import type { FaultProxy } from '../support/fault-proxy.js';
import { ClusterTopology, type SentinelTopology, type Topology } from '../support/topologies.js';
import type { Effect } from './entries.js';
import type { Member } from './member.js';
import { ON_POSTGRES } from './postgres.js';
import { keysInSlots, slotsOf, type TopologyName } from './servers.js';
import { KEYS, seeded } from './workload.mjs';

const SLOTS_PER_RESHARDING = 6;
/** From when every Sentinel names the new primary until no process may still be using the old one. */
const SWITCH_MS = 500;

/** What a fault can reach. */
export interface Target<T extends Topology = any> {
  topology: T;
  /** One of the primaries. */
  server: RedisServer;
  /** A port of ours that takes no connection. */
  deadEnd: FaultProxy;
  member: Member;
  /** Draws that belong to this fault. */
  random: ReturnType<typeof seeded>;
}

/** The steps of one fault. Without `end` it is over when `begin` is. `keys` are those it touches, if not its server's. */
export interface Steps {
  keys?: string[];
  begin(): unknown;
  end?(): unknown;
}

export interface FaultKind {
  name: string;
  /** A fault on the `fleet` has its round to itself. */
  on: 'redis' | 'member' | 'fleet';
  effects: Effect[];
  only?: TopologyName;
  prepare(target: Target): Steps | Promise<Steps>;
}

const CUT: Effect[] = ['disconnects', 'deafens'];

const ON_REDIS: Omit<FaultKind, 'on'>[] = [
  {
    name: 'Redis killed',
    // The cache deletes what the server brings back.
    effects: [...CUT, 'empties', 'replaces'],
    prepare: ({ topology, server }) => ({
      begin: () => server.kill(),
      async end() {
        await server.restart();
        if (topology instanceof ClusterTopology) await topology.untilServing(server);
      },
    }),
  },
  {
    name: 'Redis frozen',
    effects: CUT,
    prepare: ({ server }) => ({ begin: () => server.freeze(), end: () => server.thaw() }),
  },
  {
    name: 'Redis full',
    effects: ['refuses'],
    prepare: ({ topology, server }) => ({
      begin: () => topology.command(server, 'CONFIG', 'SET', 'maxmemory', '1'),
      end: () => topology.command(server, 'CONFIG', 'SET', 'maxmemory', '0'),
    }),
  },
  {
    name: 'Redis read-only',
    only: 'server',
    effects: [...CUT, 'replaces'],
    prepare: ({ topology, server, deadEnd }) => ({
      begin: () => topology.command(server, 'REPLICAOF', deadEnd.host, deadEnd.port),
      end: () => topology.command(server, 'REPLICAOF', 'NO', 'ONE'),
    }),
  },
  {
    name: 'Redis scripts flushed',
    effects: [],
    prepare: ({ topology, server }) => ({ begin: () => topology.command(server, 'SCRIPT', 'FLUSH') }),
  },
  {
    name: 'Cluster failover',
    only: 'cluster',
    effects: [...CUT, 'replaces'],
    async prepare({ topology, server }: Target<ClusterTopology>) {
      const replica = await topology.syncedReplicaOf(server);
      return { begin: () => topology.promote(replica) };
    },
  },
  { name: 'Cluster resharding', only: 'cluster', effects: ['refuses', 'moves'], prepare: reshard },
];

const SENTINEL_FAILOVER: FaultKind = {
  name: 'Sentinel failover',
  on: 'fleet',
  only: 'sentinel',
  effects: [...CUT, 'replaces', 'splits'],
  async prepare({ topology, server }: Target<SentinelTopology>) {
    const replica = await topology.syncedReplicaOf(server);
    return { begin: () => topology.promote(replica).then(() => sleep(SWITCH_MS)) };
  },
};

/** Moves some of a primary's slots that are in use to another. They are half-way for as long as the fault lasts. */
async function reshard({ topology, server, random }: Target<ClusterTopology>): Promise<Steps> {
  const ranges = await topology.slotRangesOf(server);
  const used = KEYS.flatMap(slotsOf).filter((slot) => ranges.some(([first, last]) => first <= slot && slot <= last));
  const slots = [
    ...new Set(Array.from({ length: Math.min(SLOTS_PER_RESHARDING, used.length) }, () => random.pick(used))),
  ];
  const to = random.pick((await topology.masters()).filter((other) => other !== server));
  return {
    keys: keysInSlots((slot) => slots.includes(slot)),
    begin: () => Promise.all(slots.map((slot) => topology.beginMigration(slot, server, to))),
    end: () => Promise.all(slots.map((slot) => topology.endMigration(slot, server, to))),
  };
}

const onProcess = (name: string, begin: (member: Member) => unknown, end: typeof begin): Omit<FaultKind, 'on'> => ({
  name: `process ${name}`,
  // What it does to others is in the history as a death or a stall.
  effects: [],
  prepare: ({ member }) => ({ begin: () => begin(member), end: () => end(member) }),
});

const onNetwork = (name: string, effects: Effect[], begin: (proxy: FaultProxy) => void): Omit<FaultKind, 'on'> => ({
  name: `network ${name}`,
  effects,
  prepare: ({ member: { network } }) => ({
    begin: () => network.proxies.forEach(begin),
    end: () => network.proxies.forEach((proxy) => proxy.heal()),
  }),
});

const boot = (member: Member) => member.boot();

const ON_MEMBER = [
  onProcess('killed', (member) => member.kill(), boot),
  onProcess('shut down', (member) => member.shutDown(), boot),
  onProcess(
    'frozen',
    ({ replica }) => replica.freeze(),
    ({ replica }) => replica.thaw(),
  ),
  onNetwork('refuses connections', CUT, (proxy) => proxy.refuse()),
  onNetwork('drops every byte', CUT, (proxy) => proxy.drop()),
  onNetwork('holds requests back', CUT, (proxy) => proxy.hold('requests')),
  onNetwork('holds replies back', CUT, (proxy) => proxy.hold('replies')),
  onNetwork('refuses the subscription', ['deafens'], (proxy) => proxy.refuse('subscribers')),
  onNetwork('drops published messages', ['deafens'], (proxy) => proxy.drop('subscribers')),
];

export const KINDS: FaultKind[] = [
  ...ON_REDIS.map((kind) => ({ ...kind, on: 'redis' as const })),
  ...ON_MEMBER.map((kind) => ({ ...kind, on: 'member' as const })),
  SENTINEL_FAILOVER,
  ...ON_POSTGRES,
];
