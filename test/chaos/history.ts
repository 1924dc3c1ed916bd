/** Times are those of `now()` in workload.mjs. A span that is still open ends at `Infinity`. */
export interface Span {
  start: number;
  end: number;
}

/** A process's number is never given to another. */
export interface ProcessSpan extends Span {
  process: number;
}

/** What is cached: it tells where it came from. For a `set`, `began` is the start of that call. */
export interface Value {
  key: string;
  source: 'load' | 'set';
  process: number;
  began: number;
  ended: number;
}

/** One key of a call. `error` is `'origin'` for a loader's own failure. */
export interface Read extends ProcessSpan {
  type: 'read';
  operation: 'getOrSet' | 'getOrSetMany' | 'get' | 'refresh';
  key: string;
  isLocal: boolean;
  value?: Value;
  error?: string;
}

export interface Invalidation extends ProcessSpan {
  type: 'invalidation';
  operation: 'delete' | 'set' | 'markStale' | 'invalidateTags' | 'clear';
  keys: string[];
  result?: 'done' | 'queued';
  error?: string;
}

/** One key of a loader's run. `asked` is the start of the call that caused it, so its claim came after that. */
export interface Load extends ProcessSpan {
  type: 'load';
  key: string;
  version?: string;
  asked: number;
  failed: boolean;
  isForced: boolean;
}

/** The time for which a process reported `degraded`. It ends with a recovery, or with the process. */
export interface Outage extends ProcessSpan {
  type: 'outage';
  reason: string;
  hasRecovered?: boolean;
}

/** Without a `process` it affects them all. It `blocks` if it can keep commands from Redis, or have them refused. */
export interface Fault extends Span {
  type: 'fault';
  name: string;
  process?: number;
  blocks: boolean;
  /** When its undoing began: a restart takes a while, and accepts connections before it ends. */
  liftedAt?: number;
}

/** `pause`: its event loop didn't run. `death`: from its last report to its end, so what it did then is unknown. */
export interface Notice extends ProcessSpan {
  type: 'pause' | 'recovery' | 'death';
}

export type Entry = Read | Invalidation | Load | Outage | Fault | Notice;

export const overlap = (a: Span, b: Span): number => Math.min(a.end, b.end) - Math.max(a.start, b.start);
export const meet = (a: Span, b: Span): boolean => a.start <= b.end && b.start <= a.end;

/** The recent past of a run, and the questions that the checks ask of it. */
export class History {
  outages: Outage[] = [];
  faults: Fault[] = [];
  private notices: Notice[] = [];
  private readonly byKey = new Map<string, { invalidations: Invalidation[]; loads: Load[] }>();

  add(entry: Entry): void {
    if (entry.type === 'invalidation') for (const key of entry.keys) this.of(key).invalidations.push(entry);
    else if (entry.type === 'load') this.of(entry.key).loads.push(entry);
    else if (entry.type === 'fault') this.faults.push(entry);
    else if (entry.type === 'outage') this.outages.push(Object.assign(entry, { end: Infinity }));
    else if (entry.type !== 'read') this.addNotice(entry);
  }

  forget(before: number): void {
    const isKept = ({ end }: Span) => end >= before;
    this.outages = this.outages.filter(isKept);
    this.faults = this.faults.filter(isKept);
    this.notices = this.notices.filter(isKept);
    for (const past of this.byKey.values()) {
      past.invalidations = past.invalidations.filter((each) => isKept(this.outageThatQueued(each) ?? each));
      past.loads = past.loads.filter(isKept);
    }
  }

  of(key: string): { invalidations: Invalidation[]; loads: Load[] } {
    if (!this.byKey.has(key)) this.byKey.set(key, { invalidations: [], loads: [] });
    return this.byKey.get(key)!;
  }

  outagesOf(process: number, span: Span): Outage[] {
    return this.outages.filter((outage) => outage.process === process && meet(outage, span));
  }

  /** An outage of the subscription alone doesn't count: no guarantee rests on messages. */
  isCutOff(process: number, span: Span): boolean {
    return this.outagesOf(process, span).some((outage) => {
      const faults = this.faultsOn(process, outage);
      return !outage.reason.includes('subscription') || faults.length === 0 || faults.some(({ blocks }) => blocks);
    });
  }

  faultsOn(process: number, span: Span): Fault[] {
    return this.faults.filter((fault) => (fault.process ?? process) === process && meet(fault, span));
  }

  blockingFaults(process: number, span: Span): Fault[] {
    return this.faultsOn(process, span).filter(({ blocks }) => blocks);
  }

  pausesOf(process: number, span: Span): Notice[] {
    return this.notices.filter((each) => each.type === 'pause' && each.process === process && meet(each, span));
  }

  /** How much of `span` the process was running for. */
  runningTime(process: number, span: Span): number {
    return this.pausesOf(process, span).reduce((left, pause) => left - overlap(pause, span), span.end - span.start);
  }

  hasDeath(span: Span): boolean {
    return this.notices.some((each) => each.type === 'death' && meet(each, span));
  }

  outageThatQueued(invalidation: Invalidation): Outage | undefined {
    return invalidation.result === 'queued' ? this.outagesOf(invalidation.process, invalidation).at(-1) : undefined;
  }

  /** When Redis had it for sure. A queued one is replayed before the recovery, and dies with its process. */
  doneAt(invalidation: Invalidation): number {
    if (invalidation.result === 'done') return invalidation.end;
    const outage = this.outageThatQueued(invalidation);
    return outage?.hasRecovered ? Math.max(outage.end, invalidation.end) : Infinity;
  }

  private addNotice(notice: Notice): void {
    this.notices.push(notice);
    if (notice.type === 'pause') return;
    for (const outage of this.outagesOf(notice.process, { start: Infinity, end: Infinity })) {
      Object.assign(outage, { end: notice.end, hasRecovered: notice.type === 'recovery' });
    }
  }
}
