import { Checker } from './checker.js';
import type { Entry, Invalidation, Load, Read, Value } from './history.js';

const valueOf = (key: string, fields?: Partial<Value>): Value => ({
  key,
  source: 'load',
  process: 3,
  began: 0,
  ended: 10,
  ...fields,
});

const read = (start: number, { key = 'busy:0', ...fields }: Partial<Read> = {}): Read => ({
  ...{ type: 'read', operation: 'getOrSet', process: 1, isLocal: false },
  ...{ key, start, end: start + 1, value: valueOf(key), ...fields },
});

const invalidation = (start: number, fields?: Partial<Invalidation>): Invalidation => ({
  ...{ type: 'invalidation', operation: 'delete', process: 2, keys: ['busy:0', 'stale:0', 'shaky:0', 'calm:0'] },
  ...{ start, end: start + 5, result: 'done', ...fields },
});

const load = (process: number, start: number, end: number, fields?: Partial<Load>): Load => ({
  ...{ type: 'load', key: 'calm:0', failed: false, isForced: false },
  ...{ process, start, end, asked: start - 1, ...fields },
});

const outage = (process: number, start: number, end: number, endedBy: 'recovery' | 'death' = 'recovery'): Entry[] => [
  { type: 'outage', reason: 'silence', process, start, end: start },
  { type: endedBy, process, start: end, end },
];

const fault = (start: number, end: number, process?: number): Entry => ({
  type: 'fault',
  name: 'cut',
  blocks: true,
  liftedAt: end,
  process,
  start,
  end,
});
const pause = (process: number, start: number, end: number): Entry => ({ type: 'pause', process, start, end });

function violationsIn(entries: Entry[], judge = (checker: Checker) => checker.finish(100_000)): string[] {
  const found: string[] = [];
  const checker = new Checker(
    (verdict) => 'problem' in verdict && found.push(`${verdict.guarantee}: ${verdict.problem}`),
  );
  for (const entry of entries) checker.add({ ...entry });
  judge(checker);
  return found;
}

const SERVED = 'G4: a value was served after its invalidation';
const SERVED_OWN = 'G4: a process served a value that it had invalidated itself';
const OVERLAPPED = 'G1: two loads of one key overlapped';
const RELOADED = 'G1: a key was loaded again while its entry was young';

const deleted = invalidation(100);
const queued = invalidation(100, { result: 'queued' });
const markedStale = invalidation(100, { operation: 'markStale' });
const ownValue = { isLocal: true, value: valueOf('busy:0', { process: 1, ended: 900 }) };
const setValue = { value: valueOf('busy:0', { source: 'set', process: 2, began: 50 }) };
const shakyRead = read(2000, { key: 'shaky:0' });
const failedLoad = load(1, 1900, 1950, { key: 'shaky:0', failed: true });
const overlapping = [load(1, 100, 150), load(2, 120, 170)];
const twiceInOne = [load(1, 100, 150), load(1, 120, 170)];
const deafening = { ...fault(0, 400, 1), blocks: false };
const deafOutage = outage(1, 5, 500).map((entry) => ({ ...entry, reason: 'the subscription was closed' }));

// Each row is a history with one planted violation, and the nearest history that the guarantees allow.
// prettier-ignore
const CASES: [name: string, violation: string, planted: Entry[], allowed: Entry[]][] = [
  ['a read after a delete', SERVED, [deleted, read(106)], [deleted, read(104)]],
  ['a load that began before a delete', SERVED,
    [deleted, read(200, { value: valueOf('busy:0', { began: 99, ended: 150 }) })],
    [deleted, read(200, { value: valueOf('busy:0', { began: 101, ended: 150 }) })]],
  ['a local copy past maxLag', SERVED, [deleted, read(1106, { isLocal: true })], [deleted, read(1104, { isLocal: true })]],
  ['a local copy in the deleting process', SERVED_OWN,
    [deleted, read(106, { isLocal: true, process: 2 })], [deleted, read(106, { isLocal: true })]],
  ['a queued delete that its own process ignores', SERVED_OWN,
    [...outage(2, 50, 500), queued, read(200, { process: 2 })], [...outage(2, 50, 500), queued, read(200)]],
  ['a queued delete that is never replayed', SERVED,
    [...outage(2, 50, 500), queued, read(501)], [...outage(2, 50, 500, 'death'), queued, read(501)]],
  ['a value kept too long in an outage', SERVED,
    [...outage(1, 50, 2500), deleted, read(2200, ownValue)], [...outage(1, 50, 2500), deleted, read(1800, ownValue)]],
  ["another process's value kept in an outage", SERVED,
    [...outage(1, 900, 2500), deleted, read(1800, { isLocal: true })], [...outage(1, 900, 2500), deleted, read(1800, ownValue)]],
  ['a set that survives a later delete', SERVED,
    [invalidation(50, { operation: 'set' }), deleted, read(200, setValue)],
    [invalidation(50, { operation: 'set', end: 101 }), deleted, read(200, setValue)]],
  ['a value marked stale but served as fresh', SERVED,
    [markedStale, read(200, { key: 'stale:0', operation: 'get' })], [markedStale, read(200, { key: 'stale:0' })]],
  ['staleIfError with Redis up', SERVED,
    [deleted, failedLoad, shakyRead], [deleted, failedLoad, shakyRead, ...outage(1, 1500, 2500)]],
  ['staleIfError with the origin up', SERVED,
    [deleted, shakyRead, ...outage(1, 1500, 2500)], [deleted, failedLoad, shakyRead, ...outage(1, 1500, 2500)]],
  ["another key's value", "G4: a call got another key's value", [read(100, { value: valueOf('busy:1') })], [read(100)]],
  ['an ancient value', 'G4: a value outlived its ttl', [read(40_000)], [read(4000)]],

  ['loads that overlap', OVERLAPPED, overlapping, [...overlapping, invalidation(110)]],
  ["an overlap during another process's fault", OVERLAPPED,
    [...overlapping, fault(0, 200, 3)], [...overlapping, fault(0, 200, 2)]],
  ['an overlap after a short pause', OVERLAPPED,
    [load(1, 100, 900), load(2, 800, 850), pause(1, 600, 890)], [load(1, 100, 900), load(2, 800, 850), pause(1, 110, 890)]],
  ['an overlap that no failure came before', OVERLAPPED,
    [load(1, 100, 150, { failed: true }), load(2, 120, 170)], [load(3, 60, 95, { failed: true }), ...overlapping]],
  ['a second load of a young entry', RELOADED, [load(1, 100, 150), load(2, 300, 350)], [load(1, 100, 150), load(2, 900, 950)]],
  ['two loads at once in one process', 'G6: a process ran two loads of one key at once',
    [fault(0, 400), ...outage(1, 5, 500), ...twiceInOne], [fault(0, 110), ...outage(1, 5, 500), ...twiceInOne]],
  ['an overlap with only the subscription down', OVERLAPPED,
    [...overlapping, deafening, ...deafOutage], [...overlapping, deafening, ...deafOutage, fault(10, 20)]],

  ['an error of the cache', 'G6: a call failed',
    [read(100, { value: undefined, error: 'Error: closed' })], [read(100, { value: undefined, error: 'origin' })]],
  ['a call without a value', 'G6: a call got nothing',
    [read(100, { value: undefined })], [read(100, { value: undefined, operation: 'get' })]],
  ['a queued delete with no outage', 'G6: an invalidation was queued while its process reported no outage',
    [queued], [queued, ...outage(2, 102, 500)]],
  ['a call that sits out a fault', 'G6: a fault held a call up for much longer than redisTimeout',
    [fault(0, 4000), read(100, { end: 4000 })], [fault(0, 4000), read(100, { end: 4000 }), pause(1, 500, 3900)]],
  ['a late recovery', 'G6: an outage went on after its cause had gone',
    [fault(0, 4000), ...outage(1, 500, 8500)], [fault(0, 4000), fault(5000, 7000), ...outage(1, 500, 8500)]],
];

describe('the checker of a chaos run', () => {
  it.each(CASES)('catches %s, and no more than that', (_name, violation, planted, allowed) => {
    expect(violationsIn(planted)).toEqual([violation]);
    expect(violationsIn(allowed)).toEqual([]);
  });

  it('waits for an invalidation that is reported after the read that breaks it', () => {
    const found = violationsIn([read(200)], (checker) => {
      checker.advance(5000);
      checker.add(deleted);
      checker.advance(30_000);
    });
    expect(found).toEqual([SERVED]);
  });

  it('forgets what can no longer bear on a verdict', () => {
    const checker = new Checker(() => {});
    for (let time = 0; time < 1_200_000; time += 1000) {
      for (const entry of [invalidation(time), load(1, time, time + 1), fault(time, time + 1)]) checker.add(entry);
      checker.advance(time);
    }
    const { invalidations, loads } = checker.history.of('calm:0');
    expect(Math.max(invalidations.length, loads.length, checker.history.faults.length)).toBeLessThan(100);
  });
});
