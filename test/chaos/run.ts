import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { FaultProxy } from '../support/fault-proxy.js';
import { until } from '../support/gate.js';
import { Checker } from './checker.js';
import type { Entry, Fault, Span } from './entries.js';
import { Member, type MemberSettings } from './member.js';
import { Network } from './network.js';
import { Report } from './report.js';
import { Roll } from './roll.js';
import { schedule, type PlannedFault } from './schedule.js';
import { Servers, type TopologyName } from './servers.js';
import { watchEventLoop } from './stalls.mjs';
import { LEASE, now, seeded } from './workload.mjs';

const JUDGE_EVERY_MS = 250;
const PROGRESS_EVERY_MS = 10_000;
const WARM_UP_MS = 2000;
const HOUR = 3_600_000;

/** `release` is what a member runs in a mixed fleet. Each version then has a member of either release. */
const MEMBERS: Omit<MemberSettings, 'seed'>[] = [
  { release: 'current', version: 'v0', clockSkew: 0, hasLocalTier: true, hasAroundRefresh: true },
  { release: 'previous', version: 'v1', clockSkew: HOUR, hasLocalTier: true, hasAroundRefresh: false },
  { release: 'previous', version: 'v0', clockSkew: -HOUR, hasLocalTier: true, hasAroundRefresh: false },
  { release: 'current', version: 'v1', clockSkew: HOUR, hasLocalTier: false, hasAroundRefresh: false },
];

export interface ChaosSettings {
  duration: number;
  seed: number;
  topology: TopologyName;
  /** All run this release; half run the previous one; or all start on that, are deployed to this and rolled back. */
  releases: 'current' | 'mixed' | 'deploy';
  /** Whether each process has a further app, with `verify: 1`. */
  verify?: boolean;
  print: (line: string) => void;
}

/** Runs a fleet under traffic and faults for `duration` milliseconds, and checks all that it did. */
export async function runChaos(settings: ChaosSettings): Promise<Report> {
  const { duration, seed, topology, releases, print } = settings;
  print(`Chaos for ${duration / 1000} s with --seed ${seed} --topology ${topology} --releases ${releases}`);
  const run = new Run(await Servers.start(topology), new Report(print, settings.verify));
  const timers = [
    setInterval(() => run.checker.advance(now()), JUDGE_EVERY_MS),
    setInterval(() => print(run.report.progress()), PROGRESS_EVERY_MS),
  ];
  // The proxies run in this process, so while it stalls no member can reach Redis.
  const stopWatching = watchEventLoop(run.recordStall);
  try {
    await run.start(settings);
    const end = now() + duration;
    const roll = releases === 'deploy' ? new Roll(run.members, print) : undefined;
    let rounds = 0;
    await sleep(WARM_UP_MS);
    for (const { faults, calm } of schedule(seed, topology, MEMBERS.length)) {
      await Promise.all(faults.map((fault) => run.inflict(fault)));
      await sleep(calm);
      const share = 1 - (end - now()) / duration;
      await roll?.advance(share);
      // However slow the machine, a run gets as far as a fault on Redis.
      if (++rounds >= 2 && share > 1 && (roll?.isOver ?? true)) break;
    }
    await run.finish();
    return run.report;
  } finally {
    stopWatching();
    timers.forEach(clearInterval);
    await run.stop();
  }
}

class Run {
  readonly checker = new Checker((...judged) => this.report.note(...judged));
  readonly members: Member[] = [];
  private deadEnd!: FaultProxy;
  private origin: string | undefined;

  constructor(
    private readonly servers: Servers,
    readonly report: Report,
  ) {}

  readonly record = (entry: Entry): void => {
    this.report.count(entry);
    this.checker.add(entry);
  };

  readonly recordStall = (span: Span): void => this.record({ type: 'stall', ...span });

  async start({ seed, releases, verify }: ChaosSettings): Promise<void> {
    if (verify) this.origin = mkdtempSync(join(tmpdir(), 'chaos-origin-'));
    this.servers.watch(this.recordStall);
    this.deadEnd = await FaultProxy.start(this.servers.all[0]!.port);
    this.deadEnd.refuse();
    for (const member of MEMBERS) {
      const release = ({ current: 'current', mixed: member.release, deploy: 'previous' } as const)[releases];
      const settings = { ...member, seed, release, origin: this.origin };
      this.members.push(new Member(await Network.start(this.servers), settings, this.record));
    }
    await Promise.all(this.members.map((member) => member.boot()));
  }

  async inflict({ kind, member: index, delay, duration, seed }: PlannedFault): Promise<void> {
    const { servers, deadEnd } = this;
    const { topology } = servers;
    const { name, effects } = kind;
    const member = this.members[index]!;
    const isOnMember = kind.on === 'member';
    const random = seeded(seed);
    if (isOnMember && member.replica.crash) await member.kill().then(() => member.boot());
    const server = random.pick(isOnMember ? topology.servers : await topology.masters());
    const steps = await kind.prepare({ topology, server, deadEnd, member, random });
    const touched = isOnMember
      ? { process: member.replica.index }
      : { keys: steps.keys ?? (await servers.keysOn(server)) };
    await sleep(delay);

    const fault: Fault = { type: 'fault', name, effects, ...touched, start: now(), end: Infinity };
    this.record(fault);
    if (!isOnMember && effects.includes('disconnects')) servers.struck = server;
    await steps.begin();
    if (steps.end) await sleep(duration);
    fault.liftedAt = steps.end ? now() : fault.start;
    await steps.end?.();
    fault.end = now();
    if (!isOnMember) servers.struck = undefined;
  }

  /** With every fault over, each process must recover and shut down, and leave in Redis only what will expire. */
  async finish(): Promise<void> {
    const { history, nestedHistory, verifiedHistory } = this.checker;
    // An outage that goes on is for the checker to report.
    const outages = () => [...history.outages, ...nestedHistory.outages, ...verifiedHistory.outages];
    await until(() => outages().every(({ end }) => end < Infinity), 6000).catch(() => {});
    // The locks of killed processes.
    await sleep(Math.max(0, ...history.deaths.map(({ end }) => end + LEASE - now())));
    await Promise.all(this.members.map((member) => member.shutDown()));
    for (const leftover of await this.servers.leftovers()) {
      this.record({ type: 'leftover', ...leftover, start: now(), end: now() });
    }
    this.checker.finish(now());
  }

  async stop(): Promise<void> {
    await Promise.all(this.members.map((member) => member.stop()));
    await Promise.all([this.deadEnd?.stop(), this.servers.stop()]);
    if (this.origin) rmSync(this.origin, { recursive: true });
  }
}
