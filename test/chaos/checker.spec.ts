import { Checker } from './checker.js';
import { DEPENDENCY_CASES, DEPENDENCY_EXCUSES } from './dependency-cases.js';
import type { Entry, Fault, Invalidation, Read, Value } from './entries.js';
import {
  commit,
  death,
  degraded,
  fault,
  invalidation,
  load,
  nested,
  outage,
  pageOf,
  read,
  stall,
  valueOf,
} from './planted.js';
import { Report } from './report.js';
import { PASSWORD } from './workload.mjs';

function reportOn(entries: Entry[], judge = (checker: Checker) => checker.finish(100_000)): Report {
  const report = new Report(() => {});
  const checker = new Checker((...judged) => report.note(...judged));
  for (const entry of entries) checker.add({ ...entry });
  judge(checker);
  return report;
}

const violationsIn = (...args: Parameters<typeof reportOn>): string[] =>
  Object.entries(reportOn(...args).violations).flatMap(([title, count]) => Array(count).fill(title));

const SERVED = 'G4: a value was served after its invalidation';
const SERVED_OWN = 'G4: a process served a value that it had invalidated itself';
const OVERLAPPED = 'G1: two loads of one key overlapped';
const RELOADED = 'G1: a key was loaded again while its entry was young';
const WAITED = 'G2: a call waited though there was a value to serve';
const ASLEEP = 'G3: a waiter was not woken';
const MISPLACED = 'G10: a call got the value of another key, tenant or version';

const deleted = invalidation(100);
const queued = invalidation(100, { result: 'queued' });
const markedStale = invalidation(100, { operation: 'markStale' });
const added = (start: number, fields?: Partial<Invalidation>) => invalidation(start, { operation: 'add', ...fields });
const ownValue = { isLocal: true, value: valueOf('busy:0', { process: 1, ended: 900 }) };
const setValue = { value: valueOf('busy:0', { source: 'set', process: 2, began: 50 }) };
const versioned = read(200, { version: 'v0', value: valueOf('busy:0', { version: 'v0' }) });
const shakyRead = read(2000, { key: 'shaky:0' });
const failedLoad = load(1, 1900, 1950, { key: 'shaky:0', outcome: 'failed' });
const failedRead = (start: number) => read(start, { key: 'shaky:0', value: undefined, error: 'origin' });
const shakyLoad = load(3, 1, 10, { key: 'shaky:0' });
const overlapping = [load(1, 100, 150), load(2, 120, 170)];
const lateOverlap = [load(1, 400, 450), load(2, 420, 470)];
const moved = (start: number) => load(1, start, start + 20, { outcome: 'moved' });
const failure = load(3, 60, 95, { outcome: 'failed' });
const wokenAt = (woken: number) => [load(1, 100, 150), commit(1, 155), load(2, 160, 200, { asked: 70, woken })];
const twiceInOne = [load(1, 100, 150), load(1, 120, 170)];
const churnThenOverlap = (at: number) => [
  ...[100, 700].flatMap((start) => [load(3, start, start + 50), invalidation(start + 10)]),
  invalidation(at - 100),
  load(1, at, at + 50),
  load(2, at + 20, at + 70),
];
const deaf = (start: number, end: number) => fault(start, end, 1, { effects: ['deafens'] });
const unsubscribed = (start: number, end: number) => degraded(1, start, end, 'the subscription was closed');
const failover = fault(50, 500, undefined, { effects: ['disconnects', 'deafens', 'replaces', 'splits'] });
const inGoodOrder = (entry: any) => (entry.type === 'death' ? { ...entry, isOrderly: true } : entry);
const crash = (at: number) => fault(at, at + 10, undefined, { effects: ['disconnects', 'deafens', 'empties'] });
const onKeys = (keys: string[], fields?: Partial<Fault>) => fault(0, 200, undefined, { keys, ...fields });
const moving = (key: string) => onKeys([key], { effects: ['refuses', 'moves'] });
const cleared = invalidation(100, { operation: 'clear' });
const warmLoads = [load(3, 1, 700, { key: 'warm:0' }), load(1, 2001, 2700, { key: 'warm:0' })];
const warmRead = (end: number) => read(2000, { key: 'warm:0', end });
const waiter = (end: number): Read[] => [read(100, { end })];
const awaited = load(2, 90, 150, { key: 'busy:0' });
const holderDied = (key: string) => death(2, 150, { locks: [key] });
const sample = (fields: object): Entry => ({
  type: 'sample',
  process: 1,
  start: 30_000,
  end: 30_000,
  heapUsed: 1e8,
  ...fields,
});
const leftover = (name: string, ttl: number): Entry => ({ type: 'leftover', name, ttl, start: 0, end: 0 });
const rowChanged = invalidation(100, { operation: 'invalidateTags', keys: ['row:1'], isNested: true });
const pageRead = (start: number, fields?: Partial<Read>) =>
  read(start, { key: 'page:0', isNested: true, value: pageOf(), ...fields });
const ownPage = (ended: number) => ({ value: pageOf({ process: 1, began: ended - 10, ended }) });
const put = (start: number, wrote: number, end: number, process = 2) =>
  invalidation(start, { operation: 'put', wrote, end, process });
const racingPuts = [put(100, 120, 190, 3), put(105, 130, 150)];
const readOf = (source: Value['source'], began: number) =>
  read(200, { value: valueOf('busy:0', { source, began, ended: began + 10 }) });
const tagsMarked = invalidation(110, { operation: 'markTagsStale' });
const staleRead = (fields?: Partial<Read>) => read(200, { key: 'stale:0', ...fields });

// Each row is a history with one planted violation, and the nearest history that the guarantees allow.
// prettier-ignore
const CASES: [name: string, violation: string, planted: Entry[], allowed: Entry[]][] = [
  ['loads that overlap', OVERLAPPED, overlapping, [...overlapping, invalidation(110)]],
  ["an overlap during another process's fault", OVERLAPPED,
    [...overlapping, fault(0, 200, 3)], [...overlapping, fault(0, 200, 2)]],
  ["an overlap during a fault on another key's server", OVERLAPPED,
    [...overlapping, onKeys(['calm:1']), ...degraded(2, 5, 200)], [...overlapping, onKeys(['calm:0']), ...degraded(2, 5, 200)]],
  ['an overlap after a full server has room again', OVERLAPPED,
    [...overlapping, fault(0, 50, undefined, { effects: ['refuses'] }), ...degraded(2, 5, 2000)],
    [...overlapping, fault(0, 50), ...degraded(2, 5, 2000)]],
  ["an overlap during another process's death", OVERLAPPED, [...overlapping, death(3, 110)], [...overlapping, death(1, 110)]],
  ['an overlap while a queued delete could not get out', OVERLAPPED,
    [...overlapping, ...outage(3, 0, 300), invalidation(50, { process: 3, result: 'queued' })],
    [...overlapping, fault(0, 90, 3), ...degraded(3, 0, 300), invalidation(50, { process: 3, result: 'queued' })]],
  ['an overlap after a short pause', OVERLAPPED,
    [load(1, 100, 900), load(2, 800, 850), stall(1, 600, 890)], [load(1, 100, 900), load(2, 800, 850), stall(1, 110, 890)]],
  ["an overlap after another process's stall", OVERLAPPED,
    [load(1, 100, 900), load(2, 800, 850), stall(3, 110, 790)], [load(1, 100, 900), load(2, 800, 850), stall(undefined, 110, 790)]],
  ['an overlap that no failure came before', OVERLAPPED,
    [load(1, 100, 150, { outcome: 'failed' }), load(2, 120, 170)], [load(3, 60, 95, { outcome: 'failed' }), ...overlapping]],
  ['an overlap with only the subscription down', OVERLAPPED,
    [...overlapping, deaf(0, 400), ...unsubscribed(5, 500)], [...overlapping, deaf(0, 400), ...unsubscribed(5, 500), fault(10, 20)]],
  ['a second load of a young entry', RELOADED, [load(1, 100, 150), load(2, 300, 350)], [load(1, 100, 150), load(2, 900, 950)]],
  ['a second load by a caller that was woken after the commit', RELOADED, [failure, ...wokenAt(156)], [failure, ...wokenAt(96)]],
  ['a claim before a commit that no failure came before', RELOADED, wokenAt(96), [failure, ...wokenAt(96)]],
  ['a second load after an add that did nothing', RELOADED,
    [load(1, 100, 150), added(200, { result: 'declined' }), load(2, 300, 350)], [load(1, 100, 150), invalidation(200), load(2, 300, 350)]],
  ['a second load after one flight whose tenant moved on', RELOADED,
    [moved(40), load(1, 100, 150, { asked: 0 }), load(2, 200, 250)], [moved(10), moved(40), load(1, 100, 150, { asked: 0 }), load(2, 200, 250)]],
  ['a second load after a restart that kept the records', RELOADED,
    [load(1, 0, 20), fault(450, 460), load(2, 600, 610)], [load(1, 0, 20), crash(450), load(2, 600, 610)]],
  ['an add over an entry that a crash came before', 'G1: two adds both stored',
    [crash(50), added(100), added(300)], [added(100), crash(200), added(300)]],
  ['a wait for an entry that a crash came after', WAITED,
    [...warmLoads, warmRead(2701), crash(4000)], [...warmLoads, warmRead(2701), crash(1500)]],
  ['an add over a fresh entry', 'G1: two adds both stored', [added(100), added(300)], [added(100), invalidation(200), added(300)]],

  ['a call that waits for a refresh', WAITED, [...warmLoads, warmRead(2701)], [...warmLoads, warmRead(2010)]],
  ['a wait that no stall explains', WAITED,
    [...warmLoads, warmRead(2701), stall(2, 2000, 2600)], [...warmLoads, warmRead(2701), stall(1, 2000, 2600)]],

  ['a waiter that sits out the lease', ASLEEP, [awaited, ...waiter(1100)], [awaited, ...waiter(160)]],
  ['a waiter whose holder never stalled', ASLEEP,
    [awaited, ...waiter(1100), stall(3, 150, 1000)], [awaited, ...waiter(1100), stall(2, 150, 1000)]],
  ['a waiter that knows that it is deaf, and does not poll', ASLEEP,
    [awaited, ...waiter(1100), deaf(0, 2000), ...unsubscribed(5, 2000)], [awaited, ...waiter(1100), deaf(0, 2000), ...unsubscribed(1000, 2000)]],
  ["a waiter asleep after the death of another key's holder", ASLEEP,
    [...waiter(1100), holderDied('busy:1')], [...waiter(1100), holderDied('busy:0')]],
  ['a lock that outlasts its dead holder', 'G3: nobody took over when a lease ended',
    [...waiter(1700), holderDied('busy:0')], [...waiter(1200), holderDied('busy:0')]],

  ['a read after a delete', SERVED, [deleted, read(106)], [deleted, read(104)]],
  ['a load that began before a delete', SERVED,
    [deleted, read(200, { value: valueOf('busy:0', { began: 99, ended: 150 }) })],
    [deleted, read(200, { value: valueOf('busy:0', { began: 101, ended: 150 }) })]],
  ['a local copy past maxLag', SERVED,
    [deaf(0, 2000), deleted, read(1106, { isLocal: true })], [deaf(0, 2000), deleted, read(1104, { isLocal: true })]],
  ['a local copy that no message ends', 'G4: a local copy outlived the message of its invalidation',
    [deleted, read(600, { isLocal: true })], [deleted, read(600, { isLocal: true }), stall(undefined, 110, 400)]],
  ['a local copy in the deleting process', SERVED_OWN,
    [deleted, read(106, { isLocal: true, process: 2 })], [deleted, read(106, { isLocal: true })]],
  ['a queued delete that its own process ignores', SERVED_OWN,
    [...outage(2, 50, 500), queued, read(200, { process: 2 })], [...outage(2, 50, 500), queued, read(200)]],
  ['a queued delete that an app loses as it closes', SERVED,
    [...outage(2, 50, 500, 'death').map(inGoodOrder), queued, read(900)], [...outage(2, 50, 500, 'death'), queued, read(900)]],
  ['a queued delete that is never replayed', SERVED,
    [...outage(2, 50, 500), queued, read(501)], [...outage(2, 50, 500, 'death'), queued, read(501)]],
  ['a value kept too long in an outage', SERVED,
    [...outage(1, 50, 2500), deleted, read(2400, ownValue)], [...outage(1, 50, 2500), deleted, read(1800, ownValue)]],
  ["another process's value kept in an outage", SERVED,
    [...outage(1, 900, 2500), deleted, read(1800, { isLocal: true })], [...outage(1, 900, 2500), deleted, read(1800, ownValue)]],
  ['a set that survives a later delete', SERVED,
    [invalidation(50, { operation: 'set' }), deleted, read(200, setValue)],
    [invalidation(50, { operation: 'set', end: 101 }), deleted, read(200, setValue)]],
  ['a late set that is stored', SERVED,
    [invalidation(50, { operation: 'set', end: 1100 }), invalidation(1000, { process: 3 }), read(1200, setValue)],
    [invalidation(50, { operation: 'set', end: 1100 }), invalidation(100, { process: 3 }), read(1200, setValue)]],
  ['a load that outlives an add', SERVED,
    [added(100, { version: 'v0' }), versioned], [added(100, { version: 'v1' }), versioned]],
  ['a copy that outlives an add by more than maxLag', SERVED,
    [added(100), read(1106, { isLocal: true })], [added(100), read(1104, { isLocal: true })]],
  ['a value marked stale but served as fresh', SERVED,
    [markedStale, read(200, { key: 'stale:0', operation: 'get' })], [markedStale, read(200, { key: 'stale:0' })]],
  ['a delete that a failover loses for good', SERVED, [failover, deleted, read(700)], [failover, deleted, read(400)]],
  ["a closing process's delete that a failover loses", SERVED,
    [failover, deleted, read(700), inGoodOrder(death(2, 400))], [failover, deleted, read(700), death(2, 400)]],
  ["a living process's delete that a failover loses", SERVED,
    [failover, deleted, read(700), death(2, 650)], [failover, deleted, read(700), death(2, 400)]],
  ['a clear that misses a key whose slot stays', SERVED, [moving('busy:1'), cleared, read(300)], [moving('busy:0'), cleared, read(300)]],
  ['staleIfError with Redis up', SERVED,
    [deleted, failedLoad, shakyRead], [deleted, failedLoad, shakyRead, ...outage(1, 1500, 2500)]],
  ['staleIfError with the origin up', SERVED,
    [deleted, read(800, { key: 'shaky:0' }), ...outage(1, 500, 2500)], [deleted, failedLoad, shakyRead, ...outage(1, 1500, 2500)]],

  ['a new page with an old row', `${SERVED} (nested)`, [rowChanged, pageRead(200)], [{ ...rowChanged, keys: ['row:3'] }, pageRead(200)]],
  ['a page built from copies past maxLag', `${SERVED} (nested)`,
    [deaf(0, 2000), rowChanged, pageRead(1106, { isLocal: true })], [deaf(0, 2000), rowChanged, pageRead(1104, { isLocal: true })]],
  ['a page kept too long in an outage', `${SERVED} (nested)`,
    [...nested(outage(1, 50, 2500)), rowChanged, pageRead(2400, ownPage(900))], [...nested(outage(1, 50, 2500)), rowChanged, pageRead(2400, ownPage(2000))]],
  ["an overlap in the nested app's outage", OVERLAPPED,
    [...lateOverlap, fault(0, 10), ...nested(degraded(2, 5, 2000))],
    [...lateOverlap, fault(0, 10), ...degraded(2, 5, 2000)]],
  ['the older value of two racing puts', `${SERVED} (two puts)`, [...racingPuts, readOf('put', 120)], [...racingPuts, readOf('put', 130)]],
  ["a load from before a put's write", SERVED, [put(100, 120, 150), readOf('load', 110)], [put(100, 120, 150), readOf('load', 125)]],
  ['a put that survives a delete after its write', SERVED,
    [put(50, 90, 150), deleted, readOf('put', 90)], [put(50, 110, 150), deleted, readOf('put', 110)]],
  ['a value that a mark has revived', SERVED, [deleted, tagsMarked, staleRead()], [tagsMarked, staleRead()]],
  ['a value whose tag is marked, served as fresh', `${SERVED} (markTagsStale)`,
    [tagsMarked, staleRead({ isFresh: true })], [tagsMarked, staleRead({ isFresh: false })]],
  ['a value whose tag is marked, and that has no stale window', `${SERVED} (markTagsStale)`, [tagsMarked, read(200)], [tagsMarked, read(112)]],

  ['an error that an old value should hide', 'staleIfError: a call failed though an old value could stand in',
    [shakyLoad, failedRead(2000)], [shakyLoad, failedRead(7000), deleted, failedRead(2000)]],
  ['an old value with no failure', 'staleIfError: an old value was served though no load had failed', [shakyRead], [failedLoad, shakyRead]],
  ['an old value past its window', 'G9: a value outlived its ttl',
    [failedLoad, read(7000, { key: 'shaky:0' })], [failedLoad, read(6500, { key: 'shaky:0' })]],

  ["another caller's changes", 'G5: a caller got other contents than were cached', [read(100, { damage: '{}' })], [read(100)]],

  ['two loads at once in one process', 'G6: a process ran two loads of one key at once',
    [fault(0, 400), ...degraded(1, 5, 500), ...twiceInOne], [fault(0, 110), ...degraded(1, 5, 500), ...twiceInOne]],
  ['an error of the cache', 'G6: a call failed',
    [read(100, { value: undefined, error: 'Error: closed' })], [read(100, { value: undefined, error: 'origin' })]],
  ['an add that fails with Redis up', 'G6: a call failed',
    [added(100, { result: undefined, error: 'unavailable' })], [added(100, { result: undefined, error: 'unavailable' }), fault(0, 200)]],
  ['a call without a value', 'G6: a call got nothing',
    [read(100, { value: undefined })], [read(100, { value: undefined, operation: 'get' })]],
  ['a queued delete with no outage', 'G6: an invalidation was queued while its process reported no outage',
    [queued], [queued, ...outage(2, 102, 500)]],
  ['a call that sits out a fault', 'G6: a fault held a call up for much longer than redisTimeout',
    [fault(0, 4000), read(100, { end: 4000 })], [fault(0, 4000), read(100, { end: 4000 }), stall(1, 500, 3900)]],
  ['an outage out of nowhere', 'G6: a process reported an outage that nothing had caused',
    degraded(1, 1000, 1200), [...degraded(1, 1000, 1200), stall(undefined, 400, 1100)]],
  ['a late recovery', 'G6: an outage went on after its cause had gone',
    [fault(0, 4000), ...degraded(1, 500, 8500)], [fault(0, 4000), fault(5000, 7000), ...degraded(1, 500, 8500)]],

  ['a call that never ends', 'G7: a call hangs', [sample({ oldest: { start: 0 } })], [sample({ oldest: { start: 25_000 } })]],
  ['a slot that is left', 'G11: loads stayed in the queue',
    [sample({ queuedSince: 24_000 })], [sample({ queuedSince: 24_000 }), stall(1, 25_000, 27_000)]],
  ['a starved caller', 'G11: a caller was starved',
    [pageRead(200, { end: 16_000 })], [pageRead(200, { end: 16_000 }), stall(1, 200, 2000)]],
  ['loads side by side, long after their key was invalidated faster than it loads', OVERLAPPED,
    churnThenOverlap(3000), churnThenOverlap(1500)],
  ['a leak of memory', 'G7: a heap grew past its bound', [sample({ heapUsed: 1e9 })], [sample({})]],
  ['a crash', 'G7: a process crashed', [death(1, 0, { problem: { kind: 'crashed', detail: '' } })], [death(1, 0)]],
  ['a process that stays', 'G7: a process did not shut down', [death(1, 0, { problem: { kind: 'did not shut down', detail: '' } })], [death(1, 0)]],
  ["a version's lock that is left", 'G7: a lock outlived its app', [leftover('chaos:{a}:l:v0', 500)], [leftover('chaos:{a}:e:v0', 500)]],
  ['a record that stays', 'G7: a record in Redis has no expiry', [leftover('chaos:{a}:t', -1)], [leftover('chaos:{a}:t', 500)]],

  ['a lost context', "G8: a load ran outside its caller's context", [load(1, 0, 5, { hasCallersContext: false })], [load(1, 0, 5)]],
  ['a secret in a log', 'G8: a log line, error or event held a secret', [{ type: 'leak', text: PASSWORD, process: 1, start: 0, end: 0 }], []],

  ['an ancient value', 'G9: a value outlived its ttl', [read(40_000)], [read(4000)]],
  ['a value just past its ttl', 'G9: a value outlived its ttl', [read(8500)], [read(8500), stall(3, 10, 600)]],

  ["another key's value", MISPLACED, [read(100, { value: valueOf('busy:1') })], [read(100)]],
  ["another tenant's value", MISPLACED,
    [read(100, { key: 'acme/orders:0', value: valueOf('globex/orders:0') })], [read(100, { key: 'acme/orders:0' })]],
  ["another version's value", MISPLACED, [{ ...versioned, version: 'v1' }], [versioned]],
];

describe('the checker of a chaos run', () => {
  it.each([...CASES, ...DEPENDENCY_CASES])('catches %s, and no more', (_name, violation, planted, allowed) => {
    expect(violationsIn(planted)).toEqual([violation]);
    expect(violationsIn(allowed)).toEqual([]);
  });

  it('fails a run that judged under three quarters of its loads, and says why it excused the rest', () => {
    const loads = [0, 2000, 4000, 6000].map((start) => load(1, start, start + 50));
    const report = reportOn([...loads, fault(3000, 7000)]);

    expect(report.failures).toEqual(['only 50.0% of the loads were judged, and a run needs 75.0%']);
    expect(report.summary()).toContain('2  50.0%  it could not use Redis: cut');
    expect(reportOn([...loads, fault(5000, 7000)]).failures).toEqual([]);
    expect(reportOn([]).failures).toHaveLength(1);
  });

  it('counts what it excuses of nested calls, puts and marks apart', () => {
    const copy = { isLocal: true };
    const histories = [
      [rowChanged, pageRead(200, copy)],
      [...racingPuts, { ...readOf('put', 120), ...copy }],
      [tagsMarked, read(200, copy)],
    ];
    expect(histories.map((entries) => reportOn(entries).excusedCalls)).toEqual(
      ['nested', 'two puts', 'markTagsStale'].map((kind) => ({ [`G4: its message was on the way (${kind})`]: 1 })),
    );
  });

  it.each(Object.entries(DEPENDENCY_EXCUSES))('counts apart that %s', (excuse, entries) => {
    const { excusedCalls, excusedLoads } = reportOn(entries);
    expect({ ...excusedCalls, ...excusedLoads }).toEqual({ [excuse]: 1 });
  });

  it('waits for an invalidation that is reported after the read that breaks it', () => {
    const found = violationsIn([read(200)], (checker) => {
      checker.advance(5000);
      checker.add(deleted);
      checker.advance(30_000);
    });
    expect(found).toEqual([SERVED]);
  });

  it('remembers the cause of an outage that outlasts its memory', () => {
    const [began, recovered] = degraded(1, 1000, 90_000);
    const found = violationsIn([stall(undefined, 400, 1100), began!], (checker) => {
      checker.advance(80_000);
      for (const entry of [stall(undefined, 1200, 50_000), stall(undefined, 40_000, 89_000), recovered!])
        checker.add(entry);
      checker.finish(100_000);
    });
    expect(found).toEqual([]);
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
