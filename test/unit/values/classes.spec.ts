import { runInNewContext } from 'node:vm';
import { restore } from '../../../lib/values/encoding/snapshot.js';
import { Box, readingsOf, registryOf, snapshotOf, User } from './helpers.js';

const codec = { encode: () => 1, decode: () => new Box(1) };
const another = () => class User {};

function expectInvalid(entries: any[], cause: string) {
  const error = expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(cause) });
  expect(() => registryOf(...entries)).toThrow(error);
}

describe('registering classes', () => {
  it.each<[any[], string]>([
    [[User, undefined], '"classes"[1] has undefined in place of a class. Is there a circular import?'],
    [[{ type: undefined }], 'circular import'],
    [[null], 'must be a class'],
    [['User'], 'must be a class'],
    [[() => User], 'must be a class'],
    [
      [{ type: User, encoder: String }],
      'unknown field "encoder". Accepted: type, name, encode, decode, key, subclasses, omit, version, schema.',
    ],
    [[{ type: User, encode: String }], '("User") needs both "encode" and "decode"'],
    [[{ type: User, encode: String, decode: true }], 'needs both "encode" and "decode"'],
    [[{ type: User, name: '' }], 'needs a "name"'],
    [[class {}], 'needs a "name"'],
    [[User, another()], 'is a second class named "User"'],
    [[User, { type: User, name: 'Person' }], 'registers "User" again'],
    [[User, { type: User, ...codec }], 'registers "User" again'],
    [[Box], '"Box" has #private members. Use { type, encode, decode }.'],
    [[class Crate extends Box {}], '("Crate") can\'t be restored from its fields: "Box" has #private members'],
    [[class Index extends Map {}], 'the built-in "Map" has internal state'],
    [[class Failure extends Error {}], 'the built-in "Error" has internal state'],
  ])('refuses a bad entry by its cause (%#)', expectInvalid);

  it('refuses what is not a list', () => {
    expect(() => registryOf().add(User as any)).toThrow('"classes" must be an array');
  });

  it.each([
    'class A { #a = 1 }',
    'class A{#é}',
    'class A { static #count = 0; #a() {} }',
    'class A { url = "http://a"; #a }',
    'class A { quote = /`/; #a; text() { return `${this.#a}` } }',
    'class A { constructor() { _A_a.set(this, void 0); } }',
    'class A { constructor() { _A_instances.add(this); } }',
    'class A { get a() { return __classPrivateFieldGet(this, _A_a, "f"); } }',
    'class A { constructor() { _class_private_field_init(this, _a, {}); } }',
    'class A { constructor() { __privateAdd(this, _a); } }',
    'class A { constructor(pin) { secrets.set(this, pin); } }',
  ])('finds the hidden state in %s', (source) => expectInvalid([runInNewContext(`(${source})`)], '#private'));

  it.each([
    'class A { colour = " #fff"; other = \' #abc\'; id = ` #main` }',
    'class A { /* see #anchor */ a = 1 // and #other\n }',
    'class A { static #count = 0; static next() { return this.#count++ } }',
    'class A { isColour(text) { return /^#fff$/.test(text) } }',
    'class A { put(name, value) { Reflect.set(this, name, value); _.set(this, name, value) } }',
    'class A extends Object {}',
    'function A() { this.a = 1 }',
  ])('finds none in %s', (source) => {
    const type = runInNewContext(`(${source})`);
    expect(readingsOf(new type(), registryOf(type))[0]).toBeInstanceOf(type);
  });

  it('takes the same class twice, an abstract one, and one with a private constructor', () => {
    abstract class Shape {}
    class Dot extends Shape {
      static readonly origin = new Dot();
      private constructor() {
        super();
      }
    }
    expect(readingsOf(Dot.origin, registryOf(Shape, Dot, { type: Dot }))[0]).toBeInstanceOf(Dot);
  });

  it('keeps two classes of one name apart by "name", which is what another process looks up', () => {
    const [Old, New] = [another(), another()];
    const { text } = snapshotOf([new User('Ann'), new Old()], registryOf(User, { type: Old, name: 'billing.User' }));
    const [user, renamed] = restore(text, registryOf(User, { type: New, name: 'billing.User' }))!.take() as any[];
    expect(user.greet()).toBe('Hello, Ann');
    expect(renamed).toBeInstanceOf(New);
  });

  it('lets "encode" keep a built-in that would be refused', () => {
    const registry = registryOf({ type: URLSearchParams, encode: String, decode: (text) => new URLSearchParams(text) });
    for (const query of readingsOf(new URLSearchParams('a=1'), registry)) expect(query.get('a')).toBe('1');
  });
});
