import { getHeapStatistics } from 'node:v8';
import type { Atom } from '../atoms.js';
import type { Classes, Codec, RegisteredClass } from '../classes.js';
import { type Fields, hasHoles, INSPECTOR, isDense, itemsOf, kindOf, plainAtom, refuseHiddenFields } from '../kinds.js';
import { ENCODE_STEP, mapStep, PastLimit, Path, type Step, Unfit, Unregistered } from '../path.js';

/** An object may take three bytes as text, and takes hundreds of bytes of heap on its way into the cache. */
const MAX_OBJECTS = Math.floor(getHeapStatistics().heap_size_limit / 1024);
const TOO_MANY_OBJECTS = new Unfit(
  `is past the limit of ${MAX_OBJECTS} objects in one value, which is one for each KiB of this process's heap`,
  'Cache it in parts.',
);

/** True for an array that the stored format reads as a tagged form. */
export function isTagged(array: readonly unknown[]): array is [string, ...unknown[]] {
  const first = array[0];
  return typeof first === 'string' && first.startsWith('~');
}

/** One walk that turns a value into a new JSON tree, in the format that snapshot.ts describes. */
export class Encoder {
  /** False while the tree is the value itself, copied. */
  usedTags = false;
  /** Of the tree's text so far. It may count too few, but never too many. */
  bytes = 0;
  readonly path = new Path();
  /** The objects that it has met, each with the number by which the text refers to it. */
  readonly numbers = new Map<object, number>();
  /** How many of the path's holders are outside the innermost `encode`. */
  private outsideEncode = 0;

  constructor(
    private readonly classes: Classes,
    private readonly maxBytes: number,
  ) {}

  /** Throws an `Unfit`, which is a `PastLimit` once `maxBytes` are counted, or whatever the user's code threw. */
  encode(value: unknown): unknown {
    if (isJsonPrimitive(value)) {
      this.count(typeof value === 'string' ? value.length + '""'.length : String(value).length);
      return value;
    }
    switch (typeof value) {
      case 'object':
        return this.encodeOnce(value);
      case 'undefined':
        return this.tagged('undefined');
      case 'number':
        return this.tagged('Number', value === 0 ? '-0' : String(value));
      case 'bigint':
        return this.tagged('BigInt', String(value));
      default:
        throw new Unfit(`is a ${typeof value}`);
    }
  }

  private encodeOnce(value: object): unknown {
    const number = this.numbers.get(value);
    if (number !== undefined) {
      if (this.outsideEncode > 0 && this.path.holders.lastIndexOf(value, this.outsideEncode - 1) >= 0) {
        throw new Unfit('closes a cycle through "encode", so "decode" would get unfinished data', 'Leave it out.');
      }
      return this.tagged('ref', number);
    }
    if (this.numbers.size === MAX_OBJECTS) throw TOO_MANY_OBJECTS;
    this.numbers.set(value, this.numbers.size);
    this.path.enter(value);
    const json = this.encodeObject(value);
    this.path.leave();
    return json;
  }

  private encodeObject(value: object): unknown {
    const kind = kindOf(value, this.classes);
    switch (kind.is) {
      case 'Object':
        return this.encodeFields(value);
      case 'Array':
        return this.encodeArray(value as unknown[]);
      case 'NullPrototype':
        return this.tagged(kind.is, this.encodeFields(value));
      case 'Map':
      case 'Set':
        return this.tagged(kind.is, this.encodeItems(itemsOf(value, kind.is), kind.is === 'Map'));
      case 'atom':
        return this.tagged(kind.name, this.encodeAtom(kind, value));
      case 'registered':
        return kind.codec
          ? this.tagged('Encoded', kind.name, this.encodeWith(kind.codec, value))
          : this.tagged('Instance', kind.name, this.encodeFields(value, kind.omit));
      case 'unregistered':
        throw new Unregistered(kind.name, value);
      case 'opaque':
        throw kind.unfit;
    }
  }

  private encodeAtom(atom: Atom, value: object): unknown {
    if (!atom.bytesOf) return this.encode(plainAtom(atom, value).write(value));
    // Before its base64 is made.
    this.count(Math.floor(((value as ArrayBuffer).byteLength * 4) / 3));
    return plainAtom(atom, value).write(value);
  }

  /** The items come first, so that an array that is past a limit never has its keys listed. */
  private encodeArray(array: unknown[]): unknown {
    const items = hasHoles(array) ? [] : this.encodeItems([...array], false);
    if (isDense(array) && !isTagged(items)) return items;
    return this.tagged('Array', array.length, this.encodeFields(array, undefined, items));
  }

  /** `items` are those of an array's fields that are encoded already. */
  private encodeFields(value: object, omit?: RegisteredClass['omit'], items?: unknown[]): Fields {
    refuseHiddenFields(value, omit);
    // A spread defines its fields, so an own `__proto__` stays a field, here and when it is assigned below.
    const fields: Fields = { ...value };
    if (INSPECTOR in fields) delete fields[INSPECTOR];
    for (const name in fields) {
      if (!Object.prototype.hasOwnProperty.call(fields, name)) continue;
      this.count(name.length + '"":'.length);
      const field = fields[name];
      const json = items && Object.hasOwn(items, name) ? items[Number(name)] : this.encodeAt(name, field);
      if (json !== field) fields[name] = json;
    }
    return fields;
  }

  private encodeItems(items: unknown[], ofMap: boolean): unknown[] {
    for (let index = 0; index < items.length; index++) {
      items[index] = this.encodeAt(ofMap ? mapStep(items, index) : index, items[index]);
    }
    return items;
  }

  private encodeWith({ encode }: Codec, instance: object): unknown {
    const { outsideEncode } = this;
    this.outsideEncode = this.path.holders.length;
    const json = this.encodeAt(ENCODE_STEP, encode(instance));
    this.outsideEncode = outsideEncode;
    return json;
  }

  private encodeAt(step: Step, value: unknown): unknown {
    this.count(','.length);
    this.path.steps.push(step);
    const json = this.encode(value);
    this.path.steps.pop();
    return json;
  }

  private tagged(tag: string, ...data: unknown[]): unknown[] {
    this.usedTags = true;
    this.count(tag.length + '["~"]'.length);
    return [`~${tag}`, ...data];
  }

  private count(bytes: number): void {
    if ((this.bytes += bytes) > this.maxBytes) throw new PastLimit('is too large');
  }
}

function isJsonPrimitive(value: unknown): value is string | number | boolean | null {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  return typeof value === 'string' || typeof value === 'boolean' || value === null;
}
