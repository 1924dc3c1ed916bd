import type { Verdict, Violation } from './checks/verdict.js';
import type { Entry } from './entries.js';
import type { History } from './history.js';
import { lengthOf, meet } from './spans.js';
import { familyNameOf, familyOf, now } from './workload.mjs';

/** A run that had to excuse more of its loads than this leaves has shown too little. */
const LEAST_SHARE_JUDGED = 0.75;
const LEAST_VERIFIED = 100;
const DETAILED_PER_PROBLEM = 3;
const CONTEXT_MS = 1000;
const MAX_CONTEXT_LINES = 30;
const NOTABLE_STALL_MS = 100;
const TIMES = new Set(['start', 'end', 'asked', 'woken', 'began', 'ended', 'wrote', 'liftedAt']);

type Counts = Record<string, number>;
const total = (counts: Counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);
const increment = (counts: Counts, name: string) => (counts[name] = (counts[name] ?? 0) + 1);
const percent = (share: number) => `${(100 * share).toFixed(1)}%`;

/** Counts what a run did and found, and puts it in words. Times are shown in seconds since the run began. */
export class Report {
  readonly operations: Counts = {};
  readonly faults: Counts = {};
  readonly effects: Counts = {};
  readonly excusedLoads: Counts = {};
  readonly excusedCalls: Counts = {};
  readonly violations: Counts = {};
  /** The first few violations of each kind, with what happened around them. */
  readonly details: string[] = [];
  private loads = 0;
  private verified = 0;
  private differences = 0;
  private largestHeap = 0;
  private readonly startedAt = now();

  constructor(
    private readonly print: (line: string) => void,
    private readonly verifies = false,
  ) {}

  get shareJudged(): number {
    return this.loads === 0 ? 0 : 1 - total(this.excusedLoads) / this.loads;
  }

  /** Why the run fails, if it does. */
  get failures(): string[] {
    const tooFew = `only ${percent(this.shareJudged)} of the loads were judged, and a run needs ${percent(LEAST_SHARE_JUDGED)}`;
    const isUnverified = this.verifies && (this.verified < LEAST_VERIFIED || this.differences === 0);
    return [
      ...Object.keys(this.violations),
      ...(this.shareJudged < LEAST_SHARE_JUDGED ? [tooFew] : []),
      ...(isUnverified ? [`${this.verifications}, and a run needs ${LEAST_VERIFIED} and 1`] : []),
    ];
  }

  private get verifications(): string {
    return `${this.verified} hits were verified, and at least ${this.differences} of them differed from the origin`;
  }

  count(entry: Entry): void {
    if (entry.type === 'read' || entry.type === 'invalidation') increment(this.operations, entry.operation);
    if (entry.type === 'verified') this.verified += entry.count;
    if (entry.type === 'difference') this.differences++;
    if (entry.type === 'fault') increment(this.faults, entry.name);
    if (entry.type === 'sample') this.largestHeap = Math.max(this.largestHeap, entry.heapUsed);
    const effect = effectOf(entry);
    if (effect) increment(this.effects, effect);
  }

  note(entry: Entry, verdicts: NonNullable<Verdict>[], history: History): void {
    if (entry.type === 'load') this.loads++;
    for (const verdict of verdicts) {
      if ('problem' in verdict) this.noteViolation(verdict, history);
      else increment(entry.type === 'load' ? this.excusedLoads : this.excusedCalls, verdict.excuse);
    }
  }

  progress(): string {
    const judged = this.loads > 0 ? `${percent(this.shareJudged)} of ${this.loads} loads judged, ` : '';
    const counts = `${total(this.operations)} operations, ${total(this.faults)} faults, ${judged}`;
    return `${((now() - this.startedAt) / 1000).toFixed(0).padStart(5)} s  ${counts}${total(this.violations)} violations`;
  }

  summary(): string {
    const section = (title: string, counts: Counts, outOf?: number) => [
      title,
      ...Object.entries(counts)
        .sort(([a], [b]) => a.localeCompare(b))
        .map(
          ([name, count]) =>
            `${String(count).padStart(10)}  ${outOf ? `${percent(count / outOf).padStart(5)}  ` : ''}${name}`,
        ),
    ];
    const mib = (bytes: number) => `${Math.round(bytes / 2 ** 20)} MiB`;
    return [
      ...section('\nOperations (a batch counts once per key)', this.operations),
      ...section('Faults', this.faults),
      ...section('Effects', this.effects),
      ...section('Loads excused from G1', this.excusedLoads, this.loads),
      ...section('Calls excused by a stated limit', this.excusedCalls, total(this.operations)),
      ...section('Violations', this.violations),
      ...(this.verifies ? [`${this.verifications}.`] : []),
      `Largest heap of a process: ${mib(this.largestHeap)}. Of the checker, now: ${mib(process.memoryUsage().heapUsed)}.`,
      this.progress(),
      ...(this.failures.length > 0 ? this.failures.map((failure) => `FAILED ${failure}`) : ['PASSED']),
    ].join('\n');
  }

  private noteViolation(violation: Violation, history: History): void {
    const title = `${violation.guarantee}: ${violation.problem}`;
    if (increment(this.violations, title) > DETAILED_PER_PROBLEM) return;
    const lines = (entries: Entry[]) => entries.map((entry) => `    ${this.describe(entry)}`);
    const context = lines(surroundings(violation, history));
    this.details.push([`VIOLATION ${title}`, ...lines(violation.evidence), '  around it:', ...context].join('\n'));
    this.print(this.details.at(-1)!);
  }

  private describe(entry: Entry): string {
    const { type, start, end, ...fields } = entry;
    const seconds = (time: number) => ((time - this.startedAt) / 1000).toFixed(4);
    const text = JSON.stringify(fields, (name, field) => {
      if (name === 'keys') return field?.slice(0, 4);
      return TIMES.has(name) ? Number(seconds(field)) : field;
    });
    return `${seconds(start)} to ${seconds(end)} ${type} ${text.replaceAll('"', '')}`;
  }
}

/** What shows that the run met the situations that its checks are about. */
function effectOf(entry: Entry): string | undefined {
  switch (entry.type) {
    case 'invalidation':
      if (entry.isNested && familyOf(entry.keys[0]!).isByKey) return `nested parts changed by ${entry.operation}`;
      if (entry.operation === 'add' && entry.result === 'done') return 'adds that stored';
      return entry.result === 'queued' ? 'queued invalidations' : undefined;
    case 'read': {
      const { value, process, start, served, key, operation } = entry;
      if (served) return `nested ${familyNameOf(key)}s: ${served}${operation === 'getOrSetMany' ? ', in a batch' : ''}`;
      if (value?.build !== entry.build && value) return "reads of what the other build's process had loaded";
      if (value?.shape) return `reads of a changed class in build ${value.shape}`;
      if (value?.source === 'put') return "reads of a put's value";
      if (entry.isFresh === false) return 'entries that said they were stale';
      return value && value.process !== process && value.ended > start ? "waits for another process's load" : undefined;
    }
    case 'load':
      return {
        loaded: 'loads',
        unknown: 'loads cut short',
        failed: 'loads that failed',
        moved: 'loads whose tenant moved on',
      }[entry.outcome];
    case 'outage':
      return 'outages';
    case 'stall':
      if (lengthOf(entry) < NOTABLE_STALL_MS) return undefined;
      return `stalls of ${NOTABLE_STALL_MS} ms or more, of ${entry.process === undefined ? 'the proxies or a server' : 'a process'}`;
    default:
      return undefined;
  }
}

function surroundings({ evidence }: Violation, history: History): Entry[] {
  const times = evidence.flatMap((entry) => [
    entry.start,
    entry.end,
    (entry.type === 'read' && entry.value?.began) || entry.start,
  ]);
  const span = { start: Math.min(...times) - CONTEXT_MS, end: Math.max(...times) };
  const near = (entries: Entry[]) => entries.filter((entry) => meet(entry, span)).slice(-MAX_CONTEXT_LINES);
  const processes = evidence.flatMap((entry) => ('process' in entry ? (entry.process ?? []) : []));
  const keys = new Set(
    evidence.flatMap((entry) => ('key' in entry ? entry.key : entry.type === 'invalidation' ? entry.keys[0]! : [])),
  );
  return [
    ...[history.faults, history.outages, history.deaths].flatMap(near),
    ...near(history.stallsOf(processes, span).filter((stall) => lengthOf(stall) >= NOTABLE_STALL_MS)),
    ...[...keys].flatMap((key) => Object.values(history.of(key)).flatMap(near)),
  ].sort((a, b) => a.start - b.start);
}
