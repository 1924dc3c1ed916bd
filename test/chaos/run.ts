import { setTimeout as sleep } from 'node:timers/promises';
import { FaultProxy } from '../support/fault-proxy.js';
import { until } from '../support/gate.js';
import { startStandalone, type Topology } from '../support/topologies.js';
import { Checker } from './checker.js';
import { schedule, type PlannedFault, type Target } from './faults.js';
import type { Entry, Fault } from './history.js';
import { Member, type Recorder } from './member.js';
import { Report } from './report.js';
import { LEASE, now } from './workload.mjs';

const MEMBERS = 4;
const JUDGE_EVERY_MS = 250;
/** Time between two turns of the checker that shows a stall long enough to matter to `redisTimeout`. */
const STALL_MS = 500;
const PROGRESS_EVERY_MS = 10_000;
/** A restart then brings back every acknowledged write, as G4 needs, and is quick however long the run. */
const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'no', '--auto-aof-rewrite-min-size', '4mb'];

export interface ChaosSettings {
  duration: number;
  seed: number;
  print: (line: string) => void;
}

/** Runs a fleet under traffic and faults for `duration` milliseconds, and checks all that it did. */
export async function runChaos({ duration, seed, print }: ChaosSettings): Promise<Report> {
  print(`Chaos for ${duration / 1000} s with seed ${seed}: ${MEMBERS} processes, the last without a local tier`);
  const redis = await startStandalone({ args: () => DURABLE, client: {} });
  const run = new Run(redis, new Report(seed, print));
  const timers = [
    setInterval(() => run.judge(), JUDGE_EVERY_MS),
    setInterval(() => print(run.report.progress()), PROGRESS_EVERY_MS),
  ];
  try {
    await run.start(seed);
    const end = now() + duration;
    for (const { calm, faults } of schedule(seed, MEMBERS)) {
      await sleep(calm);
      if (now() > end) break;
      await Promise.all(faults.map((fault) => run.inflict(fault)));
    }
    await run.finish();
    return run.report;
  } finally {
    timers.forEach(clearInterval);
    await run.stop();
  }
}

class Run implements Recorder {
  readonly checker: Checker = new Checker((verdict) => this.report.note(verdict, this.checker.history));
  private members: Member[] = [];
  private deadEnd!: FaultProxy;
  private judgedAt = now();

  constructor(
    private readonly redis: Topology,
    readonly report: Report,
  ) {}

  add(entry: Entry): void {
    this.report.count(entry);
    this.checker.add(entry);
  }

  unbounded(problem: string): void {
    this.report.note({ guarantee: 'G7', problem, evidence: [] }, this.checker.history);
  }

  heap(bytes: number): void {
    this.report.largestHeap = Math.max(this.report.largestHeap, bytes);
  }

  /** The proxies run in this process. While it stalls no member can reach Redis, which is a fault like any other. */
  judge(): void {
    const span = { start: this.judgedAt, end: (this.judgedAt = now()) };
    if (span.end - span.start > STALL_MS) {
      this.add({ type: 'fault', name: 'network stalls, unplanned', blocks: true, ...span, liftedAt: span.start });
    }
    this.checker.advance(span.end);
  }

  async start(seed: number): Promise<void> {
    const { port } = this.redis.servers[0]!;
    this.deadEnd = await FaultProxy.start(port);
    this.deadEnd.refuse();
    const start = (index: number) => Member.start(port, { seed, hasLocalTier: index < MEMBERS - 1 }, this);
    this.members = await Promise.all(Array.from({ length: MEMBERS }, (_, index) => start(index)));
  }

  async inflict({ kind, member: index, delay, duration }: PlannedFault): Promise<void> {
    const member = this.members[index]!;
    const target: Target = { server: this.redis.servers[0]!, deadEnd: this.deadEnd, member, command: this.command };
    await sleep(delay);
    if (member.replica.crash) await member.kill().then(() => member.boot());
    const process = kind.on === 'member' ? member.replica.index : undefined;
    const fault: Fault = { type: 'fault', name: kind.name, process, blocks: kind.blocks, start: now(), end: Infinity };
    this.add(fault);
    await kind.begin(target);
    if (kind.end) await sleep(duration);
    fault.liftedAt = now();
    await kind.end?.(target);
    fault.end = now();
  }

  /** With every fault over, each process must recover and shut down, and leave in Redis only what will expire. */
  async finish(): Promise<void> {
    const { history } = this.checker;
    // An outage that goes on is for the checker to report.
    await until(() => history.outages.every(({ end }) => end < Infinity), 6000).catch(() => {});
    // The locks of killed processes.
    await sleep(LEASE);
    await Promise.all(this.members.map((member) => member.shutDown()));
    this.checker.finish(now());
    for (const key of await this.command('KEYS', '*')) {
      if (key.endsWith(':l')) this.unbounded(`a lock outlived its app\n${key}`);
      if ((await this.command('PTTL', key)) === -1) this.unbounded(`a record in Redis has no expiry\n${key}`);
    }
  }

  async stop(): Promise<void> {
    await Promise.all(this.members.map((member) => member.kill().then(() => member.proxy.stop())));
    await Promise.all([this.deadEnd?.stop(), this.redis.stop()]);
  }

  private readonly command = (...words: [string, ...string[]]) => this.redis.command(this.redis.servers[0]!, ...words);
}
