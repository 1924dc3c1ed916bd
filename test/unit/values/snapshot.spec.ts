import { runInNewContext } from 'node:vm';
import { jest } from '@jest/globals';
import fc from 'fast-check';
import { MAX_DEPTH } from '../../../lib/values/path.js';
import { restore } from '../../../lib/values/encoding/snapshot.js';
import { graphs, SEED, trees } from './arbitraries.js';
import {
  bare,
  Box,
  classes,
  holey,
  nest,
  portrait,
  readingsOf,
  registryOf,
  snapshotOf,
  User,
  vandalise,
} from './helpers.js';

function expectFaithful(value: unknown) {
  for (const reading of readingsOf(value)) expect(portrait(reading)).toEqual(portrait(value));
}

describe('G5: a hit equals a miss', () => {
  const primitives = [0, '', false, null, undefined, NaN, Infinity, -Infinity, -0, 2n ** 64n, -1n, 5e-324];

  it.each(primitives.map((value) => [value]))('for %p, alone and inside others', (value) => {
    for (const reading of readingsOf(value)) expect(reading).toBe(value);
    expectFaithful({ value, list: [value], map: new Map([[value, value]]) });
  });

  it.each<[string, unknown]>([
    ['a row', { at: new Date(), id: 2n ** 64n, data: Buffer.from([0, 255]) }],
    ['a string that looks like a date', { at: '2026-01-01T00:00:00.000Z' }],
    ['an invalid date', new Date(NaN)],
    ['lone surrogates', { '\udc00': '\ud800', emoji: '🦬', nul: '\0' }],
    ['holes', holey(4, { 1: undefined })],
    ['an array with fields', holey(1, { 0: 'a', total: 7 })],
    ['an array with as many fields as holes', holey(2, { 0: 'a', total: 7 })],
    ['objects as keys and members', new Map([[{ a: 1 }, new Set([[1], [1]])]])],
    ['typed arrays', [Int8Array.of(-1), Uint8ClampedArray.of(9), Float32Array.of(-0, NaN), BigInt64Array.of(-5n)]],
    ['a view into a larger buffer', Uint16Array.of(1, 2, 3, 4).subarray(1, 3)],
    ['an ArrayBuffer', Uint8Array.of(1, 2).buffer],
    ['a RegExp in use', Object.assign(/a\/[/]b/giu, { lastIndex: 3 })],
    ['a URL', new URL('https://example.com/a?b=c#d')],
    ['an object without a prototype', bare({ a: bare({}) })],
    ['an own __proto__', JSON.parse('{"__proto__":{"admin":true},"constructor":{"prototype":1}}')],
    ['an own __proto__ on an instance', Object.setPrototypeOf(JSON.parse('{"__proto__":[1]}'), User.prototype)],
    ['data that looks like tags', [['~Date', 0], ['~ref', 0], ['~'], { '~Map': [] }, new Set(['~undefined'])]],
    ['registered classes', [new User(new Date(0)), new Box(new Map([[1, new Box(undefined)]]))]],
  ])('for %s', (_name, value) => expectFaithful(value));

  it('for cycles and shared objects', () => {
    const [user, date, box, map, set] = [new User('Ann'), new Date(0), new Box([1]), new Map(), new Set()];
    map.set(map, user);
    set.add(set);
    expectFaithful(Object.assign(user, { user, map, set, twice: [date, date, box, box, box.open()] }));
  });

  it('for values of another realm, which come back as values of this one', () => {
    const value = runInNewContext('({ list: [new Date(5), /a/, new Map([[1, new Set([{}])]]), Uint8Array.of(1)] })');
    expectFaithful(value);
    expect(readingsOf(value)[0].list[0]).toBeInstanceOf(Date);
  });

  it('for dates made before and under fake timers', () => {
    const before = new Date(1);
    jest.useFakeTimers({ now: 2 });
    try {
      for (const dates of readingsOf([before, new Date()])) expect(dates.map(Number)).toEqual([1, 2]);
    } finally {
      jest.useRealTimers();
    }
  });

  it.each<[string, (inner: unknown) => unknown, (outer: any) => unknown]>([
    ['arrays', (inner) => [inner], (outer) => outer[0]],
    ['instances', (inner) => new User(inner), (outer) => outer.name],
    ['maps', (inner) => new Map([[1, inner]]), (outer) => outer.get(1)],
    ['encoded instances', (inner) => new Box(inner), (outer) => outer.open()],
  ])('for %s nested to the limit', (_name, wrap, unwrap) => {
    for (const reading of readingsOf(nest(MAX_DEPTH, wrap, 1n))) expect(nest(MAX_DEPTH, unwrap, reading)).toBe(1n);
  });

  it('for any graph', () => {
    fc.assert(fc.property(fc.oneof(trees, graphs), expectFaithful), { seed: SEED, numRuns: 300 });
  });

  it('for any JSON, which is stored as it is', () => {
    const json = fc.json().filter((text) => !text.includes('["~'));
    const property = fc.property(json, (text) => {
      expect(snapshotOf(JSON.parse(text)).text).toBe(`j${text}`);
      expectFaithful(JSON.parse(text));
    });
    fc.assert(property, { seed: SEED });
  });

  it('without running a constructor, a setter or toJSON', () => {
    const ran: string[] = [];
    class Account {
      constructor() {
        ran.push('constructor');
        Object.defineProperty(this, 'owner', { value: { id: 1 }, enumerable: true });
      }
      set owner(_owner: unknown) {
        ran.push('setter');
      }
      toJSON() {
        ran.push('toJSON');
      }
    }
    for (const account of readingsOf(new Account(), registryOf(Account))) {
      expect(account).toBeInstanceOf(Account);
      expect(account.owner).toEqual({ id: 1 });
    }
    expect(ran).toEqual(['constructor']);
  });

  it('when a getter gives something new each time', () => {
    let reads = 0;
    const value = Object.defineProperty({}, 'count', { get: () => ++reads, enumerable: true });
    for (const reading of readingsOf(value)) expect(reading).toEqual({ count: 1 });
  });
});

describe('G5: no caller can change what another sees', () => {
  it('by sorting the array that it was given', () => {
    const snapshot = snapshotOf([3, 1, 2]);
    (snapshot.take() as number[]).sort();
    (snapshot.copy() as number[]).sort();
    expect([snapshot.take(), snapshot.copy(), snapshot.frozen()]).toEqual(Array(3).fill([3, 1, 2]));
  });

  it('by changing a fraction in place, once copying is hot', () => {
    const snapshot = snapshotOf({ price: 1.5 });
    for (let round = 0; round < 50_000; round++) (snapshot.copy() as { price: number }).price += 0.25;
    expect(snapshot.copy()).toEqual({ price: 1.5 });
  });

  it('by changing the original or any reading, in any order', () => {
    const reads = fc.array(fc.constantFrom('take', 'copy', 'frozen'), { minLength: 2, maxLength: 5 });
    const values = fc.oneof(
      graphs,
      fc.json().map((text) => JSON.parse(text)),
    );
    const property = fc.property(values, reads, fc.boolean(), (value, order, isRestored) => {
      const expected = portrait(value);
      const loaded = snapshotOf(value);
      const snapshot = isRestored ? restore(loaded.text, classes)! : loaded;
      vandalise(value);
      for (const read of order) {
        const reading = snapshot[read]();
        expect(portrait(reading)).toEqual(expected);
        vandalise(reading);
      }
    });
    fc.assert(property, { seed: SEED, numRuns: 500 });
  });
});

describe('the size of a snapshot', () => {
  it('counts a shared object once', () => {
    const snapshot = snapshotOf(nest(100, (inner) => [inner, inner], [new Date(0)]));
    expect(snapshot.text.length).toBeLessThan(2000);
    for (const [left, right] of [snapshot.copy(), snapshot.frozen()] as unknown[][]) expect(left === right).toBe(true);
  });

  it('counts no holes', () => {
    const [reading] = readingsOf(Object.assign([], { 4_000_000_000: 'far' }));
    expect([reading.length, Object.entries(reading)]).toEqual([4_000_000_001, [['4000000000', 'far']]]);
  });

  it('holds no bytes from around a Buffer', () => {
    expect(snapshotOf(Buffer.from('secret, mine').subarray(8)).text).toBe(`t["~Buffer","${btoa('mine')}"]`);
  });
});
