import { Readable } from 'node:stream';
import { StreamableFile } from '@nestjs/common';
import { MAX_DEPTH } from '../../../lib/values/path.js';
import { Box, nest, reasonFor, registryOf, User } from './helpers.js';

class Admin extends User {}

function fail(): never {
  throw new Error('hunter2');
}

describe('G5: a value that cannot be kept faithfully is refused', () => {
  it.each<[string, unknown, string]>([
    ['a function', () => 1, 'is a function'],
    ['a symbol', Symbol('hunter2'), 'is a symbol'],
    ['an unregistered subclass', new Admin('hunter2'), '"Admin", a class that is not registered. Add it to "classes"'],
    ['a stream', Readable.from(['hunter2']), 'is a stream'],
    ['a StreamableFile', new StreamableFile(Buffer.from('hunter2')), '"StreamableFile"'],
    ['a promise', Promise.resolve('hunter2'), '"Promise" with hidden state'],
    ['an error', new Error('hunter2'), '"Error" with hidden state'],
    ['a WeakMap', new WeakMap(), '"WeakMap" with hidden state'],
    ['a boxed string', Object('hunter2'), '"String" with hidden state'],
    ['a DataView', new DataView(new ArrayBuffer(1)), '"DataView" with hidden state'],
    ['shared memory', new SharedArrayBuffer(1), '"SharedArrayBuffer" with hidden state'],
    ['a resizable buffer', Reflect.construct(ArrayBuffer, [1, { maxByteLength: 2 }]), 'than a plain ArrayBuffer'],
    ['a subclass of Array', new (class Rows extends Array {})(), '"Rows" with hidden state'],
    ['a subclass of Date', new (class Day extends Date {})(), '"Day" with hidden state'],
    ['a class named like a built-in', new (class Map {})(), '"Map", a class that is not registered'],
    ['inherited fields', Object.create({ password: 'hunter2' }), 'other than a named class'],
    ['a false array', Object.create(Array.prototype), 'without being one'],
    ['a false date', Object.create(Date.prototype), 'threw when it was read'],
    ['a symbol key', { [Symbol('hunter2')]: 1 }, 'whose key is a symbol'],
    ['a registered symbol as a key', { [Symbol.for('hunter2')]: 1 }, 'whose key is a symbol'],
    ['a non-enumerable field', Object.defineProperty({ a: 1 }, 'pin', { value: 'hunter2' }), 'property "pin"'],
    ['one on an array', Object.defineProperty([1], 'meta', { value: 'hunter2' }), 'property "meta"'],
    ['a field on a Date', Object.assign(new Date(), { zone: 'hunter2' }), 'than a plain Date'],
    ['a field on a Map', Object.assign(new Map(), { total: 1 }), 'than a plain Map'],
    ['a field on a Buffer', Object.assign(Buffer.of(1), { type: 'png' }), 'than a plain Buffer'],
    ['a getter that throws', Object.defineProperty({}, 'a', { get: fail, enumerable: true }), 'threw when it was read'],
    ['a proxy that throws', new Proxy({}, { ownKeys: fail }), 'threw when it was read'],
  ])('%s, by its path and without its content', (_name, part, problem) => {
    const reason = reasonFor({ password: 'hunter2', rows: [0, { part }] });
    expect(reason).toMatch(/^value\.rows\[1\]\.part [^\n]+\. [A-Z][^\n]+\.$/);
    expect(reason).toContain(problem);
    expect(reason).not.toContain('hunter2');
  });

  it.each<[unknown, string]>([
    [fail, 'value is'],
    [{ toJSON: fail }, 'value.toJSON is'],
    [new Map([['a b', fail]]), 'value.get("a b") is'],
    [new Map([[{ pin: 1 }, fail]]), 'value.values()[0] is'],
    [new Map([[fail, 1]]), 'value.keys()[0] is'],
    [new Set([1, fail]), 'value[1] is'],
    [new User(new Box([fail])), 'value.name.encode()[0] is'],
    [{ 'a\n"b\u2028\u009b': fail }, 'value["a\\n\\"b\uFFFD\uFFFD"] is'],
    [{ ['k'.repeat(9999)]: fail }, `value["${'k'.repeat(40)}…"] is`],
    [new Map([['k'.repeat(9999), fail]]), `value.get("${'k'.repeat(40)}…") is`],
  ])('with a short path on one line (%#)', (value, start) => {
    expect(reasonFor(value).slice(0, start.length)).toBe(start);
  });

  it.each([MAX_DEPTH + 1, 100_000])('nested %i deep, naming the limit', (depth) => {
    expect(reasonFor(nest(depth, (a) => ({ a })))).toBe(
      'value.a.a.a.a.a.a….a.a.a.a.a.a is nested deeper than the limit of 500 levels. Flatten it.',
    );
  });

  it.each<[string, unknown, string]>([
    ['holds other classes', new Admin([new (class Team {})()]), 'also holds "Team": add those too'],
    [
      'is one of three',
      { a: new Admin(1), b: [new (class Team {})()], c: new User(new (class Role {})()) },
      'also holds "Team", "Role":',
    ],
    ['is beside a function', [new Admin(1), fail], 'or return plain data. Besides, value[1] is a function'],
    ['holds a function', [new Admin({ fail })], 'Listing it would not do, since value[0].name.fail is a function'],
    ['is listed, but holds a function', new User({ fail }), 'Or give "User", which holds it, "encode" and "decode".'],
  ])('with a remedy for an instance that %s', (_name, value, remedy) => expect(reasonFor(value)).toContain(remedy));

  it('with a cycle through "encode"', () => {
    const owner: any = {};
    owner.box = new Box({ owner });
    expect(reasonFor(owner)).toContain('value.box.encode().owner closes a cycle through "encode"');
    expect(reasonFor(owner.box)).toContain('value.encode().owner.box closes a cycle through "encode"');
  });

  it.each<[string, () => unknown, () => unknown, string]>([
    ['"encode" throws', fail, () => new Box(1), 'value[0] threw when it was read'],
    ['"encode" never gets to plain data', () => new Box(1), () => new Box(1), 'nested deeper than the limit'],
    ['"decode" throws', () => 1, fail, '"decode" threw'],
    ['"decode" returns nothing', () => 1, () => undefined, '"Box" whose "decode" gave no instance'],
  ])('when %s', (_name, encode, decode, problem) => {
    const reason = reasonFor([new Box(1)], registryOf({ type: Box, encode, decode }));
    expect(reason).toContain(problem);
    expect(reason).not.toContain('hunter2');
  });
});
