import type { RedisServer } from '../../scripts/lib/redis-server.mjs';
import type { FaultProxy } from '../support/fault-proxy.js';
import type { Member } from './member.js';
import { seeded } from './workload.mjs';

/** What a fault can reach. `command` is an operator's. */
export interface Target {
  server: RedisServer;
  /** A port of ours that takes no connection. */
  deadEnd: FaultProxy;
  member: Member;
  command(...words: [string, ...string[]]): Promise<unknown>;
}

/** It strikes Redis or one member, and `blocks` if it can keep commands from Redis, or have them refused. */
export interface FaultKind {
  name: string;
  on: 'redis' | 'member';
  blocks: boolean;
  begin(target: Target): unknown;
  end?(target: Target): unknown;
}

const onRedis = (name: string, begin: FaultKind['begin'], end?: FaultKind['end']): FaultKind => ({
  name: `Redis ${name}`,
  on: 'redis',
  blocks: Boolean(end),
  begin,
  end,
});

const onProcess = (name: string, begin: (member: Member) => unknown, end: typeof begin): FaultKind => ({
  name: `process ${name}`,
  on: 'member',
  blocks: false,
  begin: ({ member }) => begin(member),
  end: ({ member }) => end(member),
});

const onNetwork = (name: string, begin: (proxy: FaultProxy) => void, blocks = true): FaultKind => ({
  name: `network ${name}`,
  on: 'member',
  blocks,
  begin: ({ member }) => begin(member.proxy),
  end: ({ member }) => member.proxy.heal(),
});

const KINDS: FaultKind[] = [
  onRedis(
    'killed',
    ({ server }) => server.kill(),
    ({ server }) => server.restart(),
  ),
  onRedis(
    'frozen',
    ({ server }) => server.freeze(),
    ({ server }) => server.thaw(),
  ),
  onRedis(
    'full',
    (it) => it.command('CONFIG', 'SET', 'maxmemory', '1'),
    (it) => it.command('CONFIG', 'SET', 'maxmemory', '0'),
  ),
  onRedis(
    'read-only',
    (it) => it.command('REPLICAOF', it.deadEnd.host, `${it.deadEnd.port}`),
    (it) => it.command('REPLICAOF', 'NO', 'ONE'),
  ),
  onRedis('scripts flushed', (it) => it.command('SCRIPT', 'FLUSH')),
  onProcess(
    'killed',
    (member) => member.kill(),
    (member) => member.boot(),
  ),
  onProcess(
    'shut down',
    (member) => member.shutDown(),
    (member) => member.boot(),
  ),
  onProcess(
    'frozen',
    ({ replica }) => replica.freeze(),
    ({ replica }) => replica.thaw(),
  ),
  onNetwork('refuses connections', (proxy) => proxy.refuse()),
  onNetwork('drops every byte', (proxy) => proxy.drop()),
  onNetwork('holds requests back', (proxy) => proxy.hold('requests')),
  onNetwork('holds replies back', (proxy) => proxy.hold('replies')),
  onNetwork('refuses the subscription', (proxy) => proxy.refuse('subscribers'), false),
  onNetwork('drops published messages', (proxy) => proxy.drop('subscribers'), false),
];

export interface PlannedFault {
  kind: FaultKind;
  member: number;
  delay: number;
  duration: number;
}

/** Endless rounds: a calm, then one to three faults that may overlap, no two of them on one target. */
export function* schedule(seed: number, members: number): Generator<{ calm: number; faults: PlannedFault[] }> {
  const { between, chance, pick } = seeded(seed);
  for (;;) {
    const planned = Array.from({ length: between(1, 4) }, () => ({
      kind: pick(KINDS),
      member: between(0, members),
      delay: between(0, 1000),
      duration: chance(0.3) ? between(0, 600) : between(600, 4000),
    }));
    const byTarget = new Map(planned.map((fault) => [fault.kind.on === 'redis' ? -1 : fault.member, fault]));
    yield { calm: chance(0.2) ? between(4500, 6000) : between(300, 2000), faults: [...byTarget.values()] };
  }
}
