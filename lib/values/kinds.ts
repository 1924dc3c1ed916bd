import { Buffer } from 'node:buffer';
import { EventEmitter } from 'node:events';
import { URL } from 'node:url';
import { type Atom, ATOMS, DATE } from './atoms.js';
import type { Classes, RegisteredClass } from './classes.js';
import { quote, Unfit } from './path.js';
import { classNameOf, hiddenStateOf, isBuiltIn, parentOf } from './prototypes.js';

export type Fields = Record<string, unknown>;

/** What an object is, as far as keeping, copying and keying it go. */
export type Kind =
  | { readonly is: 'Object' | 'NullPrototype' | 'Array' | 'Map' | 'Set' }
  | Atom
  | RegisteredClass
  /** An instance of a class that is not registered, but whose own fields are all its state: a DTO, say. */
  | { readonly is: 'unregistered'; readonly name: string }
  | { readonly is: 'opaque'; readonly unfit: Unfit };

const NEEDS_CODEC = 'Return plain data in its place or, for a class, add { type, encode, decode } to "classes".';
const SYMBOL_KEY = new Unfit('has hidden state: a property whose key is a symbol', NEEDS_CODEC);

/** How an object is logged, which is no part of its state. Prisma puts one on each row that has a computed field. */
export const INSPECTOR: unique symbol = Symbol.for('nodejs.util.inspect.custom');

const OBJECT: Kind = { is: 'Object' };
const ARRAY: Kind = { is: 'Array' };
const NULL_PROTOTYPE: Kind = { is: 'NullPrototype' };
const kindsByPrototype = new WeakMap<object, Kind>();

export function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

export function kindOf(value: object, classes: Classes): Kind {
  const prototype = parentOf(value);
  if (prototype === Object.prototype) return OBJECT;
  if (prototype === Array.prototype) return ARRAY;
  if (prototype === null) return NULL_PROTOTYPE;
  return classes.withPrototype(prototype) ?? kindOfInstances(prototype);
}

/** The kind of a prototype's instances where their class is not registered. */
export function kindOfInstances(prototype: object): Kind {
  let kind = kindsByPrototype.get(prototype);
  if (!kind) kindsByPrototype.set(prototype, (kind = inspect(prototype)));
  return kind;
}

/** Built-ins are known by name, since each realm (jest makes one) has prototypes of its own. */
function inspect(prototype: object): Kind {
  // Fake timers put a subclass in the place of the global `Date`.
  if (prototype === Date.prototype) return DATE;
  const name = classNameOf(prototype);
  if (isBuiltIn(prototype) || prototype === Buffer.prototype || prototype === URL.prototype) {
    if (name === 'Object' || name === 'Array' || name === 'Map' || name === 'Set') return { is: name };
    const atom = ATOMS.get(name);
    if (atom) return atom;
  }
  // Fastify's `query` and `params` inherit from an empty object that has no prototype.
  if (parentOf(prototype) === null && Reflect.ownKeys(prototype).length === 0) return NULL_PROTOTYPE;
  if (prototype === EventEmitter.prototype || prototype instanceof EventEmitter) {
    return { is: 'opaque', unfit: new Unfit(`is a stream, a request or another event emitter (${quote(name)})`) };
  }
  if (name === '') {
    return { is: 'opaque', unfit: new Unfit('inherits from something other than a named class', NEEDS_CODEC) };
  }
  const hidden = hiddenStateOf(prototype);
  if (!hidden) return { is: 'unregistered', name };
  return {
    is: 'opaque',
    unfit: new Unfit(`is an instance of ${quote(name)} with hidden state: ${hidden}`, NEEDS_CODEC),
  };
}

/** Throws if an object has own properties that a copy of its fields would lose. */
export function refuseHiddenFields(value: object, omit?: RegisteredClass['omit']): void {
  if (symbolFieldsOf(value, omit).length > 0) throw SYMBOL_KEY;
}

/** An object's fields under registered symbols, which an argument may have. Throws if it has other hidden properties. */
export function symbolFieldsOf(value: object, omit?: RegisteredClass['omit']): symbol[] {
  const names = Object.getOwnPropertyNames(value);
  // An array's `length` is expected, and is listed before any property that was added.
  if (names.length > Object.keys(value).length + (Array.isArray(value) ? 1 : 0)) {
    const name = names.findLast((own) => !isEnumerable(value, own) && !omit?.(own));
    if (name !== undefined)
      throw new Unfit(`has hidden state: the non-enumerable property ${quote(name)}`, NEEDS_CODEC);
  }
  const all = Object.getOwnPropertySymbols(value);
  if (all.length === 0) return all;
  const symbols = all.filter((symbol) => symbol !== INSPECTOR);
  for (const symbol of symbols) if (!isRegistered(symbol) || !isEnumerable(value, symbol)) throw SYMBOL_KEY;
  return symbols;
}

/** Only a symbol from `Symbol.for` is the same in every process. */
export function isRegistered(symbol: symbol): boolean {
  return Symbol.keyFor(symbol) !== undefined;
}

function isEnumerable(value: object, name: string | symbol): boolean {
  return Object.prototype.propertyIsEnumerable.call(value, name);
}

/** Unlike `isDense` it lists no keys, which take many times the memory of a long array. */
export function hasHoles(array: readonly unknown[]): boolean {
  for (let index = 0; index < array.length; index++) if (!Object.hasOwn(array, index)) return true;
  return false;
}

/** True for an array with no holes and no properties but its items. */
export function isDense(array: readonly unknown[]): boolean {
  if (!Array.isArray(array)) throw new Unfit('inherits from Array without being one');
  // Indexes are listed first, then `length`, then whatever was added.
  const keys = Reflect.ownKeys(array);
  return keys.length === array.length + 1 && keys[array.length] === 'length';
}

/** A Set's members, or a Map's keys and values in turn. */
export function itemsOf(collection: object, is: 'Map' | 'Set'): unknown[] {
  if (Reflect.ownKeys(collection).length > 0) throw withExtras(is);
  if (is === 'Set') return [...(collection as Set<unknown>)];
  const items: unknown[] = [];
  for (const [key, value] of collection as Map<unknown, unknown>) items.push(key, value);
  return items;
}

/** Gives the atom back, or throws if it can't write all of this value. */
export function plainAtom(atom: Atom, value: object): Atom {
  if (!atom.isPlain(value)) throw withExtras(atom.name);
  return atom;
}

function withExtras(name: string): Unfit {
  return new Unfit(`has more state than a plain ${name}, such as an added property`);
}
