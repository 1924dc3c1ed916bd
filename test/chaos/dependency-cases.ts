// The rows of checker.spec.ts for pages that depend on keys, and for two builds side by side.
import type { Entry, Invalidation, Read, Value } from './entries.js';
import { death, invalidation, load, read, valueOf } from './planted.js';

const SERVED = 'G4: a value was served after its invalidation';
const OVERLAPPED = 'G1: two loads of one key overlapped';
const RELOADED = 'G1: a key was loaded again while its entry was young';
const WAITED = 'G2: a call waited though there was a value to serve';

const overlapping = [load(1, 100, 150), load(2, 120, 170)];
const itemChanged = (operation: Invalidation['operation'], fields?: Partial<Invalidation>) =>
  invalidation(100, { operation, keys: ['item:1'], isNested: true, ...fields });
const menuRead = (item?: Partial<Value>, fields?: Partial<Read>) => {
  const list = valueOf('list:0', { began: 150, ended: 160, parts: [valueOf('item:0'), valueOf('item:1', item)] });
  const value = valueOf('menu:0', { began: 150, ended: 170, parts: [list] });
  return read(200, { key: 'menu:0', isNested: true, value, ...fields });
};
const priceRead = (start: number, shape = 'v0', fields?: Partial<Read>) =>
  read(start, { key: 'price:0', build: 'v0', value: valueOf('price:0', { shape }), ...fields });
const priceDeleted = invalidation(100, { keys: ['price:0'], build: 'v1' });
const inBuilds = (key: string, builds: string[], loads = overlapping) =>
  loads.map((each, index) => ({ ...each, key, build: builds[index] }));
const inTurn = [load(1, 100, 150), load(2, 300, 350)];
const waitAfterLoadBy = (build: string, key = 'priceRemote:0') => [
  ...inBuilds(key, [build, 'v0'], [load(3, 1, 20), load(1, 5001, 5700)]),
  priceRead(5000, 'v0', { key, end: 5701, value: valueOf(key, { shape: 'v0' }) }),
];

// prettier-ignore
export const DEPENDENCY_CASES: [name: string, violation: string, planted: Entry[], allowed: Entry[]][] = [
  ['a menu with an item that was deleted', `${SERVED} (nested, by key)`,
    [itemChanged('delete'), menuRead()], [itemChanged('delete', { keys: ['item:2'] }), menuRead()]],
  ['a menu with an item that a set replaced', `${SERVED} (nested, by key)`,
    [itemChanged('set'), menuRead()], [itemChanged('set'), menuRead({ source: 'set', process: 2, began: 100 })]],
  ['a menu with an item whose prefix was cleared', `${SERVED} (nested, by key)`,
    [itemChanged('clear'), menuRead({ began: 99 })], [itemChanged('clear'), menuRead({ began: 101 })]],
  ['a fresh menu with an item that was marked stale', `${SERVED} (nested, by key)`,
    [itemChanged('markStale'), menuRead({}, { isFresh: true })], [itemChanged('markStale'), menuRead({}, { isFresh: false })]],
  ['a menu with a marked list, which has no stale window', `${SERVED} (nested, by key)`,
    [itemChanged('markStale', { keys: ['list:0'], start: 160, end: 165 }), menuRead()], [itemChanged('markStale', { keys: ['list:0'] }), menuRead()]],
  ["a value of the other build's shape", "G10: a call got a value of the other build's shape",
    [priceRead(100, 'v1')], [priceRead(100), read(100, { key: 'country:0', build: 'v0', value: valueOf('country:0', { build: 'v1' }) })]],
  ['a delete that does not reach the other build', `${SERVED} (from the other build)`,
    [priceDeleted, priceRead(106)], [priceDeleted, priceRead(104)]],
  ["loads of one build that overlap", `${OVERLAPPED} (changed class)`, inBuilds('price:0', ['v1', 'v1']), inBuilds('price:0', ['v0', 'v1'])],
  ["a build's second load of its young entry", `${RELOADED} (changed class)`,
    inBuilds('price:0', ['v1', 'v1'], inTurn), inBuilds('price:0', ['v0', 'v1'], inTurn)],
  ['an unchanged class that is cold in the other build', `${RELOADED} (unchanged class)`,
    inBuilds('country:0', ['v0', 'v1'], inTurn), inBuilds('country:0', ['v0', 'v1'], [inTurn[0]!, load(2, 2000, 2050)])],
  ["a wait though its own build's entry was there", WAITED, waitAfterLoadBy('v0'), waitAfterLoadBy('v1')],
];

const copy = { isLocal: true };

/** By the excuse that it is counted under, a history that a stated limit allows. */
export const DEPENDENCY_EXCUSES: Record<string, Entry[]> = {
  'G4: its message was on the way (nested, by key)': [itemChanged('delete'), menuRead({}, copy)],
  'G4: its message was on the way (from the other build)': [priceDeleted, priceRead(200, 'v0', copy)],
  'the process of the load before it ended (changed class)': [...inBuilds('price:0', ['v0', 'v0']), death(1, 110)],
  'the process of the load before it ended (unchanged class)': [...inBuilds('country:0', ['v0', 'v1']), death(1, 110)],
};
