import { createHash } from 'node:crypto';
import { IncomingMessage } from 'node:http';
import { Socket } from 'node:net';
import { Readable } from 'node:stream';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { argumentsKey, MAX_KEYED_VALUES, MAX_READABLE_LENGTH } from '../../../lib/values/keys/keys.js';
import { MAX_DEPTH } from '../../../lib/values/path.js';
import { SEED, trees } from './arbitraries.js';
import { bare, Box, classes, holey, nest, portrait, registryOf, snapshotOf, User } from './helpers.js';

const keyOf = (...args: unknown[]) => argumentsKey('Products.find', args, classes);

class Query {
  page = 1;
  filter = { q: 'tea' };
}

describe('default keys, which must never change', () => {
  it.each<[string, unknown[]]>([
    ['', []],
    ['"42"', ['42']],
    ['42', [42]],
    ['-0', [-0]],
    ['"a \\"b\\"\\n🦬\\ud800"', ['a "b"\n🦬\ud800']],
    ['undefined,null,true,NaN,2n,1e+21', [undefined, null, true, NaN, 2n, 1e21, undefined]],
    ['{"10":1,"9":2,B:3,a:undefined,"b c":[4]}', [{ 'b c': [4], a: undefined, B: 3, 9: 2, 10: 1 }]],
    ['(null){a:1},Array(3){"1":2}', [bare({ a: 1 }), holey(3, { 1: 2 })]],
    ['Query{filter:{q:"tea"},page:1}', [new Query()]],
    ['User{name:"Ann"},Box<[1]>', [new User('Ann'), new Box([1])]],
    ['Map("b",1,"a",2),Set(2,1)', [new Map(Object.entries({ b: 1, a: 2 })), new Set([2, 1])]],
    ['Date(5),Date(null),Buffer("AP8=")', [new Date(5), new Date(NaN), Buffer.of(0, 255)]],
    ['RegExp("0/i/a"),URL("https://example.com/")', [/a/i, new URL('https://example.com')]],
  ])('Products.find(%s)', (text, args) => expect(keyOf(...args)).toBe(`Products.find(${text})`));

  it('are hashed past the readable length', () => {
    const longest = 'x'.repeat(MAX_READABLE_LENGTH - 2);
    const digest = createHash('sha256').update(`"${longest}x"`).digest('hex');
    expect(keyOf(longest)).toBe(`Products.find("${longest}")`);
    expect(keyOf(`${longest}x`)).toBe(`Products.find(sha256:${digest})`);
    expect(MAX_READABLE_LENGTH).toBe(200);
  });

  it('use the name that a class is registered under', () => {
    expect(argumentsKey('A.b', [new User(1)], registryOf({ type: User, name: 'a.User' }))).toBe(
      'A.b("a.User"{name:1})',
    );
  });
});

describe('calls that a method can tell apart have different keys', () => {
  const long = 'x'.repeat(300);

  it.each<[unknown[], unknown[]]>([
    [[1], ['1']],
    [[1], [1n]],
    [
      ['a:b', 'c'],
      ['a', 'b:c'],
    ],
    [['a","b'], ['a', 'b']],
    [[new Set([1])], [new Set([2])]],
    [[new Set([1, 2])], [new Set([2, 1])]],
    [[null], [undefined]],
    [[new Date(0)], [new Date(1)]],
    [[{}], [{ a: undefined }]],
    [[[]], [[undefined]]],
    [[[undefined]], [holey(1, {})]],
    [[{ 'a:1,b': 2 }], [{ a: 1, b: 2 }]],
    [[new Query()], [{ ...new Query() }]],
    [[new Box(1)], [new Box(2)]],
    [[Buffer.of(1)], [Uint8Array.of(1)]],
    [[`${long}\ud800`], [`${long}\ud801`]],
  ])('%p and %p', (one, other) => expect(keyOf(...one)).not.toBe(keyOf(...other)));

  it('whatever the arguments', () => {
    /** A portrait with its fields in a Map, whose order `toEqual` ignores. */
    const unordered = (part: any): unknown => {
      if (!Array.isArray(part?.[2])) return part;
      const [type, text, fields, inside] = part;
      return [type, text, new Map(fields.map(([name, field]: any) => [name, unordered(field)])), inside.map(unordered)];
    };
    const calls = new Map<string, unknown>();
    let repeats = 0;
    const property = fc.property(fc.array(trees, { maxLength: 2 }), (args) => {
      const [key, call] = [keyOf(...args, 0), unordered(portrait(args))];
      if (calls.has(key)) repeats++;
      else calls.set(key, call);
      expect(call).toEqual(calls.get(key));
    });
    fc.assert(property, { seed: SEED, numRuns: 3000 });
    expect(Math.min(repeats, calls.size)).toBeGreaterThan(500);
  });
});

describe('calls that mean the same share a key', () => {
  it('whatever the order of properties', () => {
    expect(keyOf({ a: 1, b: { c: 2, d: 3 } })).toBe(keyOf({ b: { d: 3, c: 2 }, a: 1 }));
  });

  it('whether an object is given twice or copied', () => {
    const query = new Query();
    expect(keyOf(query, query)).toBe(keyOf(new Query(), new Query()));
  });

  it('in any realm', () => {
    const foreign = runInNewContext('({ a: [new Date(1), new Set([1])] })');
    expect(keyOf(foreign)).toBe(keyOf({ a: [new Date(1), new Set([1])] }));
  });

  it('for the query objects of Express and Fastify', () => {
    expect(keyOf(Object.assign(Object.create(Object.create(null)), { q: 'a' }))).toBe(keyOf(bare({ q: 'a' })));
  });

  it('for any argument and its copy, with or without a trailing undefined', () => {
    const texts = fc.oneof(fc.string({ unit: 'binary-ascii' }), fc.string({ minLength: 190, maxLength: 205 }));
    const property = fc.property(fc.oneof(trees, texts, fc.double()), (arg) => {
      const key = keyOf(arg);
      expect(keyOf(snapshotOf(arg).copy(), undefined)).toBe(key);
      expect(Buffer.from(key).toString()).toBe(key);
      expect(key.length).toBeLessThanOrEqual('Products.find()'.length + MAX_READABLE_LENGTH);
    });
    fc.assert(property, { seed: SEED, numRuns: 1000 });
  });
});

describe('a registered symbol', () => {
  const [gt, lt] = [Symbol.for('gt'), Symbol.for('lt')];

  it('is keyed as a value and as a field, in any order', () => {
    expect(keyOf(gt, { [lt]: 9, a: 1, [gt]: 5 })).toBe(
      'Products.find(Symbol("gt"),{a:1,[Symbol("gt")]:5,[Symbol("lt")]:9})',
    );
  });

  it('is told from text that looks like it', () => {
    const args = [gt, 'gt', 'Symbol("gt")', { [gt]: 5 }, { gt: 5 }, { '[Symbol("gt")]': 5 }, { [lt]: 5 }, {}, []];
    expect(new Set([...args, Object.assign([], { [gt]: 5 })].map((arg) => keyOf(arg))).size).toBe(args.length + 1);
  });

  it('keeps its place in a sort order', () => {
    const ordersOf = (order: object, orders: string[] = []) => (
      argumentsKey('A.b', [{ order }], classes, orders),
      orders
    );
    expect(ordersOf({ [lt]: 1, [gt]: 1 })).not.toEqual(ordersOf({ [gt]: 1, [lt]: 1 }));
  });

  it('is named in a path, and is hidden state where it is not enumerable', () => {
    expect(() => keyOf({ [gt]: () => 1 })).toThrow('arguments[0][Symbol.for("gt")] is a function');
    expect(() => keyOf(Object.defineProperty({}, gt, { value: 5 }))).toThrow('hidden state');
  });
});

describe('an argument that cannot be keyed is an error that asks for "key"', () => {
  const cycle: any = { list: [] };
  cycle.list.push(cycle);

  it.each<[string, unknown, string]>([
    ['a function', { onRow: () => 1 }, 'arguments[1].onRow is a function'],
    ['a symbol', Symbol(), 'arguments[1] is a symbol'],
    ['a request', new IncomingMessage(new Socket()), 'a request or another event emitter ("IncomingMessage")'],
    ['a stream', [Readable.from([])], 'arguments[1][0] is a stream'],
    ['a signal', new AbortController().signal, 'hidden state'],
    ['a cycle', cycle, 'arguments[1].list[0] closes a cycle'],
    ['#private state', new (class Crate extends Box {})(1), '"Crate" with hidden state'],
    ['a promise', Promise.resolve(), '"Promise" with hidden state'],
    ['search parameters', new URLSearchParams('a=1'), 'hidden state'],
    ['state under a symbol', { [Symbol()]: 1 }, 'hidden state'],
    ['inherited state', Object.create({ page: 1 }), 'other than a named class'],
    ['a proxy that throws', new Proxy({}, { ownKeys: () => JSON.parse('{') }), 'threw when it was read'],
    ['excess depth', nest(MAX_DEPTH + 1, (inner) => [inner]), 'deeper than the limit of 500 levels'],
    [
      'exponential size',
      nest(60, (inner) => [inner, inner, ...Array(50).fill(0)]),
      `limit of ${MAX_KEYED_VALUES} values`,
    ],
  ])('%s', (_name, arg, problem) => {
    const message = expect.stringMatching(/^Products\.find: .* arguments\[1\].* a "key" function/);
    const attempt = () => keyOf('id', arg);
    expect(attempt).toThrow(expect.objectContaining({ code: 'INVALID_KEY', message }));
    expect(attempt).toThrow(problem);
  });

  it('but not one nested to the limit', () => {
    expect(keyOf(nest(MAX_DEPTH, (inner) => new User(inner)))).toMatch(/^Products\.find\(sha256:[0-9a-f]{64}\)$/);
  });
});
