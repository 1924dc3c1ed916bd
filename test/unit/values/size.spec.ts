import { jest } from '@jest/globals';
import fc from 'fast-check';
import { createHash } from 'node:crypto';
import { argumentsKey, MAX_KEYED_VALUES } from '../../../lib/values/keys/keys.js';
import { capture, Refusal, Snapshot, TooLarge } from '../../../lib/values/encoding/snapshot.js';
import { graphs, SEED } from './arbitraries.js';
import { Box, classes, holey, snapshotOf, User } from './helpers.js';

const MIB = 2 ** 20;
const PADDING = 'x'.repeat(200_000);
const many = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));

describe('the limit on the size of a value', () => {
  function expectExact(part: unknown) {
    const value = [part];
    const bytes = Buffer.byteLength(snapshotOf(value).text);
    expect(capture(value, classes, bytes)).toBeInstanceOf(Snapshot);
    expect(capture(value, classes, bytes - 1)).toBeInstanceOf(TooLarge);
  }

  it('is exact to the byte, for any value', () => {
    // Many times over, so that one byte too many for any part would add up to more than the count's slack.
    const repeated = fc.oneof(
      graphs,
      fc.double(),
      fc.integer(),
      fc.bigInt(),
      fc.string({ unit: 'binary', size: '+1' }),
    );
    fc.assert(
      fc.property(repeated, (part) => expectExact(many(50, () => part))),
      { seed: SEED, numRuns: 150 },
    );
  });

  it.each<[string, unknown]>([
    ['a small BigInt', many(50, () => 1n)],
    ['numbers at the edges of their notations', many(50, () => [1e21, 1e20, 1e-6, 1e-7, 0.123456789, 999999.1, 10])],
    ['one large object many times', new Array(1000).fill({ PADDING })],
    [
      'an array with an added field',
      Object.assign(
        many(50, () => ({ at: new Date(0) })),
        { total: 50 },
      ),
    ],
    ['billions of holes', holey(2 ** 32 - 1, { 7: 'a' })],
  ])('is exact for %s', (_name, part) => expectExact(part));

  it.each<[string, (rows: object[]) => unknown]>([
    ['an array', (rows) => rows],
    ['an array that starts with a hole', (rows) => holey(1, {}).concat(rows)],
    ['a Set', (rows) => new Set(rows)],
    ['a Map', (rows) => new Map(rows.entries())],
    ['an instance', (rows) => ({ user: new User(rows) })],
    ['what "encode" gives', (rows) => new Box(rows)],
  ])('stops reading the rows of %s once it is passed', (_name, wrap) => {
    let reads = 0;
    const text = 'x'.repeat(1000);
    const field = { text: { enumerable: true, get: () => (reads++, text) } };
    const rows = many(20_000, () => Object.defineProperties({}, field));
    expect(capture(wrap(rows), classes, MIB)).toBeInstanceOf(TooLarge);
    expect(reads).toBeLessThan(1200);
  });

  it.each([10, MIB])('still gives callers who share a value a private copy each, at a limit of %i', (limit) => {
    const value = { texts: new Array(limit === MIB ? 10 : 1).fill(PADDING.slice(0, limit)) };
    const tooLarge = capture(value, classes, limit) as TooLarge;
    const snapshot = tooLarge.snapshot() as Snapshot;
    const copies = [snapshot.take(), snapshot.take()];
    expect(copies).toEqual([value, value]);
    expect(new Set([value, ...copies]).size).toBe(3);
  });

  it('leaves it to that copy to find that the value is unfit', () => {
    expect((capture([PADDING, () => 1], classes, 1000) as TooLarge).snapshot()).toBeInstanceOf(Refusal);
  });

  it('keeps the path of a part that throws in a large value', () => {
    const part = Object.defineProperty({}, 'a', { enumerable: true, get: () => JSON.parse('{') });
    expect((capture([PADDING, { part }], classes, MIB) as Refusal).reason).toContain('value[1].part threw');
  });
});

describe('large arguments', () => {
  const keyOf = (...args: unknown[]) => argumentsKey('A.b', args, classes);
  const hashed = (text: string) => `A.b(sha256:${createHash('sha256').update(text).digest('hex')})`;

  it.each(['', 'a', 'ab'])('are hashed piece by piece as if whole, after %j', (start) => {
    for (const unit of ['😀', '\ud83d', '\ude00', '\ud83d😀', '"\n語']) {
      const text = start + unit.repeat(60_000);
      expect(keyOf(text, 1)).toBe(hashed(`${JSON.stringify(text)},1`));
    }
    const bytes = Buffer.from(start + 'é?'.repeat(60_000));
    expect(keyOf(bytes)).toBe(hashed(`Buffer("${bytes.toString('base64')}")`));
    const numbers = many(30_000, (index) => index);
    expect(keyOf(start, new Set(numbers))).toBe(hashed(`"${start}",Set(${numbers.join()})`));
  });

  it('count no holes', () => {
    expect(keyOf(holey(2 ** 32 - 1, { 7: 1 }))).toBe('A.b(Array(4294967295){"7":1})');
  });

  it('may hold as many values as the limit, and no more', () => {
    const row = new Array(999).fill(0);
    const rows = new Array(MAX_KEYED_VALUES / 1000 - 1).fill(row);
    expect(keyOf(rows, row.slice(1))).toMatch(/sha256/);
    expect(() => keyOf(rows, row)).toThrow(`arguments[1] is past the limit of ${MAX_KEYED_VALUES} values`);
  });

  it.each<[string, () => unknown, string]>([
    ['many arrays', () => new Array(30).fill(new Array(200_000).fill(0)), 'values'],
    ['a Set', () => new Array(30).fill(new Set(many(120_000, Number))), 'values'],
    ['a Map', () => new Array(30).fill(new Map(many(120_000, Number).entries())), 'values'],
    ['a Buffer many times', () => new Array(3000).fill(Buffer.from(PADDING)), 'characters'],
  ])(
    'are refused at the limit, and the rest is not read: %s',
    (_name, make, unit) => {
      const get = jest.fn();
      const last = Object.defineProperty({}, 'a', { enumerable: true, get });
      expect(() => keyOf(make(), last)).toThrow(new RegExp(`arguments\\[0] is past the limit of \\d+ ${unit}`));
      expect(get).not.toHaveBeenCalled();
    },
    30_000,
  );
});
