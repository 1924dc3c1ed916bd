import { differenceOf } from '../../../lib/values/encoding/difference.js';
import { capture, type Snapshot } from '../../../lib/values/encoding/snapshot.js';
import { registryOf } from './helpers.js';

class User {
  constructor(public name: string) {}
}
class Money {
  constructor(readonly cents: number) {}
}
const classes = registryOf(User, {
  type: Money,
  encode: ({ cents }: Money) => ({ cents }),
  decode: ({ cents }: any) => new Money(cents),
});
const snapshot = (value: unknown) => capture(value, classes, Infinity) as Snapshot;
const between = (one: unknown, other: unknown, ...ignored: string[]) =>
  differenceOf(snapshot(one), snapshot(other), ignored);
const map = (fields: object) => new Map(Object.entries(fields));

function ring(name: string) {
  const order = { at: new Date(0), lines: [] as object[] };
  order.lines.push({ order, name });
  return order;
}

describe('the difference between two values', () => {
  const cases: [path: string, pattern: string, one: unknown, other: unknown][] = [
    ['a.b', 'a.b', { a: { b: 1 } }, { a: { b: '1' } }],
    ['items[1].price', 'items[].price', { items: [{}, { price: 1 }] }, { items: [{}, { price: 2 }] }],
    ['[1]', '[]', [1], [1, 2]],
    ['added', 'added', {}, { added: undefined }],
    ['["first name"]', '["first name"]', { 'first name': 'a' }, { 'first name': 'b' }],
    ['["a\\"].b"]', '["a\\"].b"]', { 'a"].b': 1 }, { 'a"].b': 2 }],
    [`["${'x'.repeat(40)}…"]`, `["${'x'.repeat(40)}…"]`, { ['x'.repeat(99)]: 1 }, { ['x'.repeat(99)]: 2 }],
    ['["*"]', '["*"]', { '*': 1 }, { '*': 2 }],
    ['at', 'at', { at: new Date(1) }, { at: new Date(2) }],
    ['n', 'n', { n: 0 }, { n: -0 }],
    ['file', 'file', { file: Buffer.from('a') }, { file: Buffer.from('b') }],
    ['user.name', 'user.name', { user: new User('a') }, { user: new User('b') }],
    ['user', 'user', { user: new User('a') }, { user: { name: 'a' } }],
    ['total.cents', 'total.cents', { total: new Money(1) }, { total: new Money(2) }],
    ['[1].n', '[].n', map({ a: { n: 1 }, secret: { n: 1 } }), map({ secret: { n: 2 }, a: { n: 1 } })],
    ['keys().id', 'keys().id', new Map([[{ id: 1 }, 0]]), new Map([[{ id: 2 }, 0]])],
    ['roles[0]', 'roles[]', { roles: new Set(['secret']) }, { roles: new Set(['other']) }],
    ['[1]', '[]', ['~ref', 1], ['~ref', 2]],
    ['lines[0].name', 'lines[].name', ring('a'), ring('b')],
  ];

  it.each(cases)('is at %s, which %s excuses', (path, pattern, one, other) => {
    expect(between(one, other)).toEqual({ path, pattern });
    expect(between(one, other, 'elsewhere', 'elsewhere[].n')).toEqual({ path, pattern });
    expect(between(one, other, pattern)).toBeUndefined();
  });

  it('has an empty path at the top', () => {
    for (const other of ['b', null, undefined, [], {}]) expect(between('a', other)).toEqual({ path: '', pattern: '' });
  });

  it('is none for another order of fields or keys, or for an object that only one of them shares', () => {
    const author = new User('a');
    expect(between({ a: 1, b: map({ x: 1, y: 2 }) }, { b: map({ y: 2, x: 1 }), a: 1 })).toBeUndefined();
    expect(between(new Set([1, 2]), new Set([2, 1]))).toBeUndefined();
    const money = new Money(1);
    const shared = [new Date(0), money, new Set([{}]), author, author, money];
    const apart = [new Date(0), money, new Set([{}]), author, new User('a'), new Money(1)];
    expect(between(shared, apart)).toBeUndefined();
  });

  it('is found beside a path that is ignored, in any of its spellings', () => {
    const page = (at: number, price: number) => ({ byId: { k: [{ at, price }] } });
    for (const path of ['byId.k[].at', 'byId.*[*].at', 'byId.k.0.at', 'byId[][0].at']) {
      expect(between(page(1, 1), page(2, 1), path)).toBeUndefined();
      expect(between(page(1, 1), page(2, 2), path)?.path).toBe('byId.k[0].price');
    }
  });
});
