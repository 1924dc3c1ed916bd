// Entries for the histories that checker.spec.ts makes up.
import type { Death, Entry, Fault, Invalidation, Load, Read, Value } from './entries.js';

export const valueOf = (key: string, fields?: Partial<Value>): Value => ({
  ...{ key, source: 'load', process: 3, began: 0, ended: 10 },
  ...fields,
});

/** A page and a section that were loaded at 150, from an old `row:1`. */
export const pageOf = (fields?: Partial<Value>): Value => {
  const section = valueOf('section:0', { began: 150, ended: 160, parts: [valueOf('row:0'), valueOf('row:1')] });
  return valueOf('page:0', { began: 150, ended: 170, parts: [section], ...fields });
};

export const read = (start: number, { key = 'busy:0', ...fields }: Partial<Read> = {}): Read => ({
  ...{ type: 'read', operation: 'getOrSet', process: 1, isLocal: false },
  ...{ key, keys: [key], start, end: start + 1, value: valueOf(key), ...fields },
});

export const invalidation = (start: number, fields?: Partial<Invalidation>): Invalidation => ({
  ...{ type: 'invalidation', operation: 'delete', process: 2, keys: ['busy:0', 'stale:0', 'shaky:0', 'calm:0'] },
  ...{ start, end: start + 5, result: 'done', ...fields },
});

export const load = (process: number, start: number, end: number, fields?: Partial<Load>): Load => ({
  ...{ type: 'load', key: 'calm:0', outcome: 'loaded', isForced: false, hasCallersContext: true },
  ...{ process, start, end, asked: start - 1, ...fields },
});

export const commit = (process: number, at: number): Entry => ({
  type: 'commit',
  key: 'calm:0',
  process,
  start: at,
  end: at,
});

export const fault = (start: number, end: number, process?: number, fields?: Partial<Fault>): Fault => ({
  ...{ type: 'fault', name: 'cut', effects: ['disconnects', 'deafens'], liftedAt: end },
  ...{ process, start, end, ...fields },
});

export const death = (process: number, at: number, fields?: Partial<Death>): Death => ({
  ...{ type: 'death', process, start: at, end: at, locks: [] },
  ...fields,
});

/** What a process reports. */
export const degraded = (process: number, start: number, end: number, reason = 'silence'): Entry[] => [
  { type: 'outage', reason, process, start, end: start },
  { type: 'recovery', process, start: end, end },
];

/** The same, with the fault that causes it. */
export const outage = (
  process: number,
  start: number,
  end: number,
  endedBy: 'recovery' | 'death' = 'recovery',
): Entry[] => [
  fault(start, end, process),
  ...(endedBy === 'death' ? [degraded(process, start, end)[0]!, death(process, end)] : degraded(process, start, end)),
];

/** Moves what a process reports to its nested app. */
export const nested = (entries: Entry[]): Entry[] =>
  entries.map((entry) => (entry.type === 'outage' || entry.type === 'recovery' ? { ...entry, isNested: true } : entry));

export const stall = (process: number | undefined, start: number, end: number): Entry => ({
  type: 'stall',
  process,
  start,
  end,
});
