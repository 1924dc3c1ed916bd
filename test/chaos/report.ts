import type { Verdict, Violation } from './checks/verdict.js';
import { meet, type Entry, type History } from './history.js';
import { now } from './workload.mjs';

const DETAILED_PER_PROBLEM = 3;
const CONTEXT_MS = 1000;
const MAX_CONTEXT_LINES = 30;
const TIMES = new Set(['start', 'end', 'asked', 'began', 'ended']);

type Counts = Record<string, number>;
const total = (counts: Counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);
const increment = (counts: Counts, name: string) => (counts[name] = (counts[name] ?? 0) + 1);

/** Counts what a run did and found, and puts it in words. Times are shown in seconds since the run began. */
export class Report {
  readonly operations: Counts = {};
  readonly faults: Counts = {};
  readonly effects: Counts = {};
  readonly allowed: Counts = {};
  readonly violations: Counts = {};
  /** The first few violations of each kind, with what happened around them. */
  readonly details: string[] = [];
  largestHeap = 0;
  private readonly startedAt = now();

  constructor(
    private readonly seed: number,
    private readonly print: (line: string) => void,
  ) {}

  get violationCount(): number {
    return total(this.violations);
  }

  count(entry: Entry): void {
    if (entry.type === 'read' || entry.type === 'invalidation') increment(this.operations, entry.operation);
    if (entry.type === 'invalidation' && entry.result === 'queued') increment(this.effects, 'queued invalidations');
    if (entry.type === 'load' || entry.type === 'outage') increment(this.effects, `${entry.type}s`);
    if (entry.type === 'fault') increment(this.faults, entry.name);
  }

  note(verdict: NonNullable<Verdict>, history: History): void {
    if ('allowedBy' in verdict) return void increment(this.allowed, verdict.allowedBy);
    const title = `${verdict.guarantee}: ${verdict.problem}`;
    if (increment(this.violations, title.split('\n')[0]!) > DETAILED_PER_PROBLEM) return;
    const lines = (entries: Entry[]) => entries.map((entry) => `    ${this.describe(entry)}`);
    const context = lines(surroundings(verdict, history));
    this.details.push([`VIOLATION ${title}`, ...lines(verdict.evidence), '  around it:', ...context].join('\n'));
    this.print(this.details.at(-1)!);
  }

  progress(): string {
    const counts = `${total(this.operations)} operations, ${total(this.faults)} faults, ${this.violationCount} violations`;
    return `${((now() - this.startedAt) / 1000).toFixed(0).padStart(5)} s  ${counts}`;
  }

  summary(): string {
    const section = (title: string, counts: Counts) => [
      title,
      ...Object.keys(counts)
        .sort()
        .map((name) => `${String(counts[name]).padStart(10)}  ${name}`),
    ];
    const mib = (bytes: number) => `${Math.round(bytes / 2 ** 20)} MiB`;
    return [
      ...section('\nOperations (a batch counts once per key)', this.operations),
      ...section('Faults', this.faults),
      ...section('Effects', this.effects),
      ...section('Allowed by a stated limit', this.allowed),
      ...section(`Violations: ${this.violationCount}`, this.violations),
      `Largest heap of a process: ${mib(this.largestHeap)}. Of the checker, now: ${mib(process.memoryUsage().heapUsed)}.`,
      `--seed ${this.seed} repeats the schedule of faults, though not the timing of calls.`,
    ].join('\n');
  }

  private describe(entry: Entry): string {
    const { type, start, end, ...fields } = entry;
    const seconds = (time: number) => ((time - this.startedAt) / 1000).toFixed(4);
    const text = JSON.stringify(fields, (name, field) => {
      if (name === 'keys') return field.slice(0, 4);
      return TIMES.has(name) ? Number(seconds(field)) : field;
    });
    return `${seconds(start)} to ${seconds(end)} ${type} ${text.replaceAll('"', '')}`;
  }
}

function surroundings({ evidence }: Violation, history: History): Entry[] {
  const times = evidence.flatMap((entry) => [
    entry.start,
    entry.end,
    (entry.type === 'read' && entry.value?.began) || entry.start,
  ]);
  const span = { start: Math.min(...times) - CONTEXT_MS, end: Math.max(...times) };
  const near = (entries: Entry[]) => entries.filter((entry) => meet(entry, span)).slice(0, MAX_CONTEXT_LINES);
  const processes = new Set(evidence.flatMap(({ process }) => process ?? []));
  const keys = new Set(evidence.flatMap((entry) => ('key' in entry ? entry.key : [])));
  return [
    ...near(history.faults),
    ...near(history.outages),
    ...near([...processes].flatMap((process) => history.pausesOf(process, span))),
    ...[...keys].flatMap((key) => Object.values(history.of(key)).flatMap(near)),
  ].sort((a, b) => a.start - b.start);
}
