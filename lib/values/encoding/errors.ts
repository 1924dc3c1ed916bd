import { types } from 'node:util';
import type { Classes } from '../classes.js';
import type { Fields } from '../kinds.js';
import { hasMinifiedName, KEEP_NAMES } from '../minified.js';
import { Refusal } from '../path.js';
import { classNameOf, hiddenStateOf, parentOf } from '../prototypes.js';

/** An error of a further class is not stored. */
const MAX_CLASSES = 1000;

/** An entry was stored by a build whose classes are not this one's. No caller sees this: the entry is a miss. */
export class OtherCodeError extends Error {
  constructor() {
    super('The entry holds classes that have changed since it was stored.');
  }
}

/** An error as it is stored: its class's name, its message, its own fields, and by name those that hold a class. */
type ErrorData = readonly [type: string, message: string, fields: Fields, classFields?: Record<string, string>];

/** Takes errors apart and makes them again. It knows the classes that it is given, and those that it has taken apart. */
export class ErrorCodec {
  /** Of two classes with one name, the first. */
  private readonly prototypes = new Map<string, object>();

  constructor(types: readonly { prototype: object }[]) {
    this.add(types);
  }

  add(types: readonly { prototype: object }[]): void {
    for (const { prototype } of types) this.learn(prototype);
  }

  /** A `cause` is left out, like the stack: it tells of one load, and may hold anything. */
  encode(error: unknown, classes: Classes): ErrorData | Refusal {
    if (!types.isNativeError(error)) return new Refusal('It is no Error.');
    const prototype = parentOf(error)!;
    if (hasMinifiedName(prototype.constructor))
      return new Refusal(`Its build's class names are minified. ${KEEP_NAMES}.`);
    const name = classNameOf(prototype);
    const problem =
      hiddenStateOf(prototype, 'Error') ?? (this.learn(prototype) ? undefined : 'two classes have its name');
    if (problem) return new Refusal(`Its class can't be restored: ${problem}.`);
    const fields = withoutCause(error);
    if (typeof fields.options === 'object' && fields.options) fields.options = withoutCause(fields.options);
    // An ORM's "no such row" may hold the entity's class.
    const classFields = Object.entries(fields).flatMap(([field, value]) => {
      const type =
        typeof value === 'function' && value.prototype ? classes.withPrototype(value.prototype as object) : undefined;
      if (!type || type.prototype.constructor !== value) return [];
      fields[field] = null;
      return [[field, type.name] as const];
    });
    if (classFields.length === 0) return [name, error.message, fields];
    return [name, error.message, fields, Object.fromEntries(classFields)];
  }

  /** `undefined` if the data is damaged, or this process has not met the class. */
  decode(data: unknown, classes: Classes): Error | undefined {
    const [name, message, fields, classFields] = (Array.isArray(data) ? data : []) as unknown as ErrorData;
    const prototype = this.prototypes.get(name);
    if (!prototype || typeof message !== 'string' || typeof fields !== 'object' || fields === null) return undefined;
    for (const [field, type] of Object.entries(classFields ?? {})) {
      if (!Object.hasOwn(fields, field) || !(fields[field] = classes.withName(type)?.prototype.constructor))
        return undefined;
    }
    const error = Object.setPrototypeOf(new Error(message), prototype) as Error;
    return Object.defineProperties(error, Object.getOwnPropertyDescriptors(fields));
  }

  private learn(prototype: object): boolean {
    const name = classNameOf(prototype);
    if (!this.prototypes.has(name) && this.prototypes.size < MAX_CLASSES) this.prototypes.set(name, prototype);
    return this.prototypes.get(name) === prototype;
  }
}

function withoutCause(object: object): Fields {
  return Object.fromEntries(Object.entries(object).filter(([name]) => name !== 'cause' && name !== 'stack'));
}
