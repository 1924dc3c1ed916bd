import type { Classes, Codec, RegisteredClass } from './classes.js';
import { type Fields, INSPECTOR, isDense, itemsOf, kindOf, plainAtom, refuseHiddenFields } from './kinds.js';
import { ENCODE_STEP, mapStep, Path, type Step, Unfit, Unregistered } from './path.js';
import type { SizeCheck } from './size.js';

const TYPICAL_FIELD_BYTES = 10;

/** True for an array that the stored format reads as a tagged form. */
export function isTagged(array: readonly unknown[]): array is [string, ...unknown[]] {
  const first = array[0];
  return typeof first === 'string' && first.startsWith('~');
}

/** One walk that turns a value into a new JSON tree, in the format that snapshot.ts describes. */
export class Encoder {
  /** False while the tree is the value itself, copied. */
  usedTags = false;
  private readonly numbers = new Map<object, number>();
  /** How many of the path's holders are outside the innermost `encode`. */
  private outsideEncode = 0;

  constructor(
    private readonly classes: Classes,
    readonly path = new Path(),
    private readonly size?: SizeCheck,
  ) {}

  /** Throws an `Unfit`, or whatever the user's code threw. Each property is read once, and by `size` once more. */
  encode(value: unknown): unknown {
    if (this.isJsonPrimitive(value)) return value;
    switch (typeof value) {
      case 'object':
        return this.encodeOnce(value as object);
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
    this.numbers.set(value, this.numbers.size);
    this.path.enter(value);
    const json = this.encodeObject(value);
    this.path.leave();
    return json;
  }

  private encodeObject(value: object): unknown {
    const kind = kindOf(value, this.classes);
    this.size?.noteObject(value, kind);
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
        return this.tagged(kind.name, plainAtom(kind, value).write(value));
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

  private encodeArray(array: unknown[]): unknown {
    if (isDense(array) && !isTagged(array)) return this.encodeItems([...array], false);
    return this.tagged('Array', array.length, this.encodeFields(array));
  }

  private encodeFields(value: object, omit?: RegisteredClass['omit']): Fields {
    const count = Object.keys(value).length;
    this.size?.note(count * TYPICAL_FIELD_BYTES);
    refuseHiddenFields(value, omit, count);
    // A spread defines its fields, so an own `__proto__` stays a field, here and when it is assigned below.
    const fields: Fields = { ...value };
    if (INSPECTOR in fields) delete fields[INSPECTOR];
    for (const name in fields) {
      if (!Object.prototype.hasOwnProperty.call(fields, name)) continue;
      const field = fields[name];
      if (!this.isJsonPrimitive(field)) fields[name] = this.encodeAt(name, field);
    }
    return fields;
  }

  private encodeItems(items: unknown[], ofMap: boolean): unknown[] {
    for (let index = 0; index < items.length; index++) {
      const item = items[index];
      if (!this.isJsonPrimitive(item)) items[index] = this.encodeAt(ofMap ? mapStep(items, index) : index, item);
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
    this.path.steps.push(step);
    const json = this.encode(value);
    this.path.steps.pop();
    return json;
  }

  private tagged(tag: string, ...data: unknown[]): unknown[] {
    this.usedTags = true;
    return [`~${tag}`, ...data];
  }

  private isJsonPrimitive(value: unknown): boolean {
    if (typeof value === 'string') this.size?.note(value.length);
    if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
    return typeof value === 'string' || typeof value === 'boolean' || value === null;
  }
}
