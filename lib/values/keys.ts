/*
 * The default key of a call. A released key must never change: replicas of two releases have to meet on it.
 *
 * It is `Class.method(arguments)`, or `Class.method(sha256:hex)` with the digest of the arguments' text as UTF-8 where
 * that is longer than MAX_READABLE_LENGTH. Arguments are joined by commas, without the trailing `undefined` ones:
 *
 *   "text"  1.5  -0  NaN  2n  true  null  undefined    strings as in JSON
 *   [1,2]   Array(3){"1":2}                            the second has holes or added fields
 *   {a:1,"b c":2}   (null){a:1}                        fields in code unit order; the second has no prototype
 *   Query{page:1}   Decimal<"1.5">                     an instance by its fields, or by what its `encode` gave
 *   Map("a",1)   Set(1,2)                              in their own order, which a method can see
 *   Date(0)   Buffer("AP8=")                           and the other atoms, with the data of their stored form
 */
import { createHash } from 'node:crypto';
import { CacheError } from '../errors.js';
import type { ClassRegistry } from './classes.js';
import { type Fields, isDense, itemsOf, kindOf, refuseHiddenFields, writeAtom } from './kinds.js';
import { ENCODE_STEP, isIdentifier, mapStep, Path, type Step, Unfit, UNREADABLE } from './path.js';

/** The longest text of arguments that a key holds as it is. */
export const MAX_READABLE_LENGTH = 200;
/** The most values in one call's arguments. A shared object counts wherever it appears, which can be exponential. */
export const MAX_KEYED_VALUES = 1_000_000;

/** Text that JSON writes as it is, between quotes. */
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

/** The whole default key for a call of `method`, which is `Class.method`. Throws `INVALID_KEY` if there can be none. */
export function argumentsKey(method: string, args: readonly unknown[], classes: ClassRegistry): string {
  const only = args.length === 1 ? args[0] : undefined;
  if (typeof only === 'number') return `${method}(${writeNumber(only)})`;
  if (typeof only === 'string' && only.length <= MAX_READABLE_LENGTH - 2 && NEEDS_NO_ESCAPE.test(only)) {
    return `${method}("${only}")`;
  }

  const text = writeArguments(method, args, classes);
  if (text.length <= MAX_READABLE_LENGTH) return `${method}(${text})`;
  return `${method}(sha256:${createHash('sha256').update(text).digest('hex')})`;
}

function writeArguments(method: string, args: readonly unknown[], classes: ClassRegistry): string {
  const writer = new KeyWriter(classes);
  try {
    return writer.writeItems(args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1));
  } catch (thrown) {
    const { problem } = thrown instanceof Unfit ? thrown : UNREADABLE;
    throw new CacheError(
      'INVALID_KEY',
      `${method}: no key can be made from the arguments, since ${writer.path.describe('arguments')} ${problem}. ` +
        `Give @Cached a "key" function that picks what identifies the call.`,
    );
  }
}

class KeyWriter {
  readonly path = new Path();
  private written = 0;

  constructor(private readonly classes: ClassRegistry) {}

  writeItems(items: readonly unknown[], ofMap = false): string {
    let text = '';
    for (let index = 0; index < items.length; index++) {
      text += (index === 0 ? '' : ',') + this.writeAt(ofMap ? mapStep(items, index) : index, items[index]);
    }
    return text;
  }

  private writeAt(step: Step, value: unknown): string {
    this.path.steps.push(step);
    if (++this.written > MAX_KEYED_VALUES) throw new Unfit(`is past the limit of ${MAX_KEYED_VALUES} values`);
    const text = typeof value === 'object' && value !== null ? this.writeHolder(value) : writePrimitive(value);
    this.path.steps.pop();
    return text;
  }

  private writeHolder(value: object): string {
    if (this.path.holders.includes(value)) throw new Unfit('closes a cycle');
    this.path.enter(value);
    const text = this.writeObject(value);
    this.path.leave();
    return text;
  }

  private writeObject(value: object): string {
    const kind = kindOf(value, this.classes);
    switch (kind.is) {
      case 'Object':
        return this.writeFields(value);
      case 'NullPrototype':
        return `(null)${this.writeFields(value)}`;
      case 'Array': {
        const array = value as unknown[];
        return isDense(array) ? `[${this.writeItems(array)}]` : `Array(${array.length})${this.writeFields(array)}`;
      }
      case 'Map':
      case 'Set':
        return `${kind.is}(${this.writeItems(itemsOf(value, kind.is), kind.is === 'Map')})`;
      case 'atom':
        return `${kind.name}(${JSON.stringify(writeAtom(kind, value))})`;
      case 'registered':
      case 'unregistered': {
        const encode = kind.is === 'registered' ? kind.codec?.encode : undefined;
        return (
          writeName(kind.name) + (encode ? `<${this.writeAt(ENCODE_STEP, encode(value))}>` : this.writeFields(value))
        );
      }
      case 'opaque':
        throw kind.unfit;
    }
  }

  private writeFields(value: object): string {
    refuseHiddenFields(value);
    const names = Object.keys(value).sort();
    return `{${names.map((name) => `${writeName(name)}:${this.writeAt(name, (value as Fields)[name])}`).join(',')}}`;
  }
}

function writePrimitive(value: unknown): string {
  switch (typeof value) {
    case 'string':
      return JSON.stringify(value);
    case 'number':
      return writeNumber(value);
    case 'bigint':
      return `${value}n`;
    case 'function':
    case 'symbol':
      throw new Unfit(`is a ${typeof value}`);
    default:
      return String(value);
  }
}

function writeNumber(value: number): string {
  return Object.is(value, -0) ? '-0' : String(value);
}

function writeName(name: string): string {
  return isIdentifier(name) ? name : JSON.stringify(name);
}
