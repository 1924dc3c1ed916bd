import type { Commit, Death, Effect, Entry, Fault, Invalidation, Load, Outage, Span, Stall } from './entries.js';
import { gapsIn, lengthOf, meet, Timeline } from './spans.js';
import { REDIS_TIMEOUT } from './workload.mjs';

/** What "at once" and "a few round trips" may take, not counting stalls. It is well short of a lease and of `maxLag`. */
export const PROMPT_MS = 400;
/** A silent connection is noticed after a heartbeat and `redisTimeout`. */
export const NOTICE_MS = 500 + REDIS_TIMEOUT + PROMPT_MS;

/** Past this, an outage is no longer put down to a fault that has ended. */
const LONGEST_REACH_MS = 15_000;

/** The effects for which a process may report an outage. */
export const CAUSES: Effect[] = ['disconnects', 'refuses', 'deafens'];

interface CutOff extends Span {
  cause: string;
}

type Past = { invalidations: Invalidation[]; loads: Load[]; commits: Commit[] };

/** The recent past of a run, and the questions that the checks ask of it. */
export class History {
  outages: Outage[] = [];
  faults: Fault[] = [];
  deaths: Death[] = [];
  /** By process. Those of the proxies and the servers are under `undefined`. */
  private readonly stalls = new Map<number | undefined, Timeline>();
  private readonly byKey = new Map<string, Past>();

  add(entry: Entry): void {
    if (entry.type === 'invalidation' && entry.result !== 'declined') {
      for (const key of entry.keys) this.of(key).invalidations.push(entry);
    } else if (entry.type === 'load') this.of(entry.key).loads.push(entry);
    else if (entry.type === 'commit') this.of(entry.key).commits.push(entry);
    else if (entry.type === 'fault') this.faults.push(entry);
    else if (entry.type === 'stall') this.timelineOf(entry.process).add(entry);
    else if (entry.type === 'outage') this.outages.push(Object.assign(entry, { end: Infinity }));
    else if (entry.type === 'death') this.deaths.push(entry);

    if (entry.type !== 'death' && entry.type !== 'recovery') return;
    for (const outage of this.outagesOf(entry.process, { start: Infinity, end: Infinity })) {
      Object.assign(outage, { end: entry.end, hasRecovered: entry.type === 'recovery' });
    }
  }

  forget(before: number): void {
    const isKept = ({ end }: Span) => end >= before;
    this.outages = this.outages.filter(isKept);
    // A long outage is judged by what came just before it.
    const causesSince = Math.min(before, ...this.outages.map(({ start }) => start - LONGEST_REACH_MS));
    this.faults = this.faults.filter(({ end }) => end >= causesSince);
    this.deaths = this.deaths.filter(isKept);
    for (const timeline of this.stalls.values()) timeline.forget(causesSince);
    for (const past of this.byKey.values()) {
      past.invalidations = past.invalidations.filter((each) => isKept(this.outageThatQueued(each) ?? each));
      past.loads = past.loads.filter(isKept);
      past.commits = past.commits.filter(isKept);
    }
  }

  of(key: string): Past {
    if (!this.byKey.has(key)) this.byKey.set(key, { invalidations: [], loads: [], commits: [] });
    return this.byKey.get(key)!;
  }

  /** The stalls of these processes, of the proxies and of the servers. */
  stallsOf(processes: number[], span: Span): Stall[] {
    return [undefined, ...new Set(processes)].flatMap((process) =>
      this.timelineOf(process)
        .within(span)
        .map(({ start, end }) => ({ type: 'stall' as const, process, start, end })),
    );
  }

  private timelineOf(process: number | undefined): Timeline {
    if (!this.stalls.has(process)) this.stalls.set(process, new Timeline());
    return this.stalls.get(process)!;
  }

  /** For how much of `span` these processes, the proxies and the servers were all running. */
  runningTime(processes: number[], span: Span): number {
    return gapsIn(span, this.stallsOf(processes, span)).reduce((sum, gap) => sum + lengthOf(gap), 0);
  }

  stalledTime(processes: number[], span: Span): number {
    return lengthOf(span) - this.runningTime(processes, span);
  }

  /** The moment at which they had all run for `duration` since `start`. */
  after(start: number, duration: number, processes: number[]): number {
    if (start === Infinity) return start;
    for (let reach = 2 * duration; ; reach *= 2) {
      const ahead = { start, end: start + reach };
      let left = duration;
      for (const gap of gapsIn(ahead, this.stallsOf(processes, ahead))) {
        if (lengthOf(gap) >= left) return gap.start + left;
        left -= lengthOf(gap);
      }
    }
  }

  /** From a load's call until its commit has surely been answered. */
  lifeOf(load: Load): Span {
    return { start: load.asked, end: this.after(load.end, PROMPT_MS, [load.process]) };
  }

  outagesOf(process: number, span: Span): Outage[] {
    return this.outages.filter((outage) => outage.process === process && meet(outage, span));
  }

  /** The faults on a process that have one of these effects; with `key`, only those that touch it. */
  faultsOn(process: number, effects: Effect[], key?: string): Fault[] {
    return this.faults.filter(
      (fault) =>
        (fault.process ?? process) === process &&
        fault.effects.some((effect) => effects.includes(effect)) &&
        (key === undefined || (fault.keys?.includes(key) ?? true)),
    );
  }

  /** A fault, with the rest of the outage that it caused in a process. */
  reachOf(fault: Fault, process: number): Span {
    const noticed = { start: fault.start, end: this.after(fault.end, PROMPT_MS / 4, [process]) };
    return {
      start: fault.start,
      end: Math.max(noticed.end, ...this.outagesOf(process, noticed).map(({ end }) => end)),
    };
  }

  /** Whether an outage began during a planned fault on its process, or while that could still be noticed. */
  isPlanned({ process, start }: Outage): boolean {
    return this.faultsOn(process, CAUSES).some(
      (fault) =>
        fault.start <= start &&
        start < fault.end + LONGEST_REACH_MS &&
        start <= this.after(fault.end, NOTICE_MS, [process]),
    );
  }

  /** Whether the stalls before an outage were long enough to pass for the silence of a server. */
  isFromStalls({ process, start }: Outage): boolean {
    return this.stalledTime([process], { start: start - 2 * REDIS_TIMEOUT, end: start }) >= REDIS_TIMEOUT / 2;
  }

  /** A process reports nothing when one outage hides another, so then it takes a stall of nearly `redisTimeout`. */
  private mayBeStalledOut(outage: Outage, span: Span): boolean {
    if (!this.isPlanned(outage)) return this.isFromStalls(outage);
    const lately = {
      start: Math.max(outage.start - REDIS_TIMEOUT, span.start - NOTICE_MS),
      end: Math.min(outage.end, span.end),
    };
    return this.stallsOf([], lately).some((stall) => lengthOf(stall) >= 0.7 * REDIS_TIMEOUT);
  }

  /**
   * The times, of those that meet `span`, at which a process could not use Redis for a key. Its own word that it is
   * degraded is not enough: a fault on that key, a stall or an invalidation that it still has to replay must be the cause.
   */
  cutOffs(process: number, key: string, span: Span): CutOff[] {
    const faults = (effect: Effect) =>
      this.faultsOn(process, [effect], key).filter(
        ({ start, end }) => start <= span.end && span.start < end + LONGEST_REACH_MS,
      );
    const lost = faults('disconnects').map((fault) => ({ ...this.reachOf(fault, process), cause: fault.name }));
    const refused = faults('refuses').map(({ start, end, name }) => ({ start, end, cause: name }));
    const replays = this.of(key).invalidations.flatMap((each) => {
      const outage = each.process === process && this.outageThatQueued(each);
      return outage ? { start: each.start, end: outage.end, cause: 'an invalidation was queued' } : [];
    });
    const others = this.outagesOf(process, span).flatMap((outage) => {
      if (this.isRepeating(outage)) return { ...outage, cause: 'invalidations were being repeated' };
      return this.mayBeStalledOut(outage, span) ? { ...outage, cause: 'stalls' } : [];
    });
    return [...lost, ...refused, ...replays, ...others].filter((each) => meet(each, span));
  }

  isCutOff(process: number, key: string, span: Span): boolean {
    return this.cutOffs(process, key, span).length > 0;
  }

  /** Whether a process may have missed a message in `span`. */
  isDeaf(process: number, span: Span): boolean {
    return (
      this.faultsOn(process, ['deafens']).some(
        (fault) => fault.start <= span.end && meet(this.reachOf(fault, process), span),
      ) || this.outagesOf(process, span).some((outage) => this.mayBeStalledOut(outage, span))
    );
  }

  outageThatQueued(invalidation: Invalidation): Outage | undefined {
    return invalidation.result === 'queued' ? this.outagesOf(invalidation.process, invalidation).at(-1) : undefined;
  }

  /** When Redis had it for sure. A queued one is replayed before the recovery, or as its app closes. */
  doneAt(invalidation: Invalidation): number {
    if (invalidation.result === 'done') return invalidation.end;
    const outage = this.outageThatQueued(invalidation);
    if (outage?.hasRecovered) return Math.max(outage.end, invalidation.end);
    const death = this.deathAfter(invalidation);
    return outage && death?.isOrderly ? death.end : Infinity;
  }

  /** The end of the process that made it. */
  deathAfter({ process, start }: Invalidation): Death | undefined {
    return this.deaths.find((each) => each.process === process && each.end >= start);
  }

  /** Whether the server lost its records in `span`. */
  wasEmptied(span: Span): boolean {
    return this.faults.some((fault) => fault.effects.includes('empties') && meet(fault, span));
  }

  /** Whether an invalidation of the key was under way in `span`. */
  isInvalidated(key: string, span: Span): boolean {
    return this.of(key).invalidations.some((each) => meet(each, span));
  }

  /** Whether an earlier one may have reached Redis in `span`: late, replayed, or repeated on a new primary. */
  mayBeReplayed(key: string, span: Span): boolean {
    const earlier = this.of(key).invalidations.filter(({ start }) => start <= span.end);
    const isLate = earlier.some((each) => {
      if (each.result === 'done') return false;
      const { process, start } = each;
      const blocks = this.faultsOn(process, ['disconnects'], key).filter((fault) => meet(fault, each));
      const end =
        this.outageThatQueued(each)?.end ?? Math.max(each.end, ...blocks.map((fault) => fault.end)) + PROMPT_MS;
      // Nothing of a process gets through its own broken network.
      const shut = blocks.flatMap((fault) =>
        fault.process === undefined ? [] : { start, end: fault.liftedAt ?? fault.end },
      );
      return gapsIn({ start, end }, shut).some((gap) => meet(gap, span));
    });
    return isLate || this.outages.some((outage) => meet(outage, span) && this.isRepeating(outage));
  }

  /** Whether it is the outage in which a process learned of a new primary. */
  private isRepeating({ process, start, end }: Outage): boolean {
    const promotions = this.faultsOn(process, ['replaces']).filter((fault) => fault.start <= end);
    return promotions.some(
      (fault) => start < fault.end + LONGEST_REACH_MS && start <= this.after(fault.end, NOTICE_MS, [process]),
    );
  }
}
