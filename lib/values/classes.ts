import { CacheError } from '../errors.js';
import { quote } from './path.js';
import { hiddenStateOf } from './prototypes.js';

/** Any class: an abstract one, or one with a private constructor, too. */
type AnyClass = CallableFunction | NewableFunction;

/**
 * A class whose instances come back from the cache as instances.
 *
 * A bare class is restored from its prototype and its own fields; its constructor doesn't run. A class that keeps state
 * elsewhere (in `#private` fields, or in a built-in that it extends) needs `encode` and `decode`.
 *
 * @example
 * classes: [User, { type: Decimal, encode: (price: Decimal) => price.toString(), decode: (text: string) => new Decimal(text) }]
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- so that `encode` and `decode` need no annotations
export type CachedClass<Instance = any, Data = any> =
  | AnyClass
  | {
      /** The class itself. Each subclass needs an entry of its own. */
      type: AnyClass;
      /** The name in stored values and default keys. Default: the class's own. Set it where two classes share one. */
      name?: string;
      /** Turns an instance into any value that can be cached. It also keys an argument of this class. */
      encode?: (instance: Instance) => Data;
      /** Makes a new instance from a copy of what `encode` gave. Runs for each caller. */
      decode?: (data: Data) => Instance;
    };

export interface Codec {
  readonly encode: (instance: unknown) => unknown;
  readonly decode: (data: unknown) => unknown;
}

export interface RegisteredClass {
  readonly is: 'registered';
  readonly name: string;
  readonly prototype: object;
  readonly codec?: Codec;
}

/** Finds a class when a value is written, and again when it is read. */
export interface Classes {
  withPrototype(prototype: object): RegisteredClass | undefined;
  withName(name: string): RegisteredClass | undefined;
}

const FIELDS = ['type', 'name', 'encode', 'decode'];

/** The classes of one app. */
export class ClassRegistry implements Classes {
  private readonly byPrototype = new Map<object, RegisteredClass>();
  private readonly byName = new Map<string, RegisteredClass>();

  /** Throws `INVALID_OPTION` for an entry that is malformed, clashes with another or couldn't be restored. */
  add(classes: readonly CachedClass[]): void {
    if (!Array.isArray(classes)) throw invalid('"classes"', 'must be an array of classes.');
    for (const [index, entry] of classes.entries()) {
      const where = `"classes"[${index}]`;
      this.register(parseEntry(entry, where), where);
    }
  }

  withPrototype(prototype: object): RegisteredClass | undefined {
    return this.byPrototype.get(prototype);
  }

  withName(name: string): RegisteredClass | undefined {
    return this.byName.get(name);
  }

  private register(added: RegisteredClass, where: string): void {
    const { name, prototype, codec } = added;
    const earlier = this.byPrototype.get(prototype);
    if (earlier) {
      if (earlier.name === name && !earlier.codec === !codec) return;
      throw invalid(where, `registers ${quote(earlier.name)} again with another "name" or "encode". Keep one entry.`);
    }
    if (this.byName.has(name)) {
      throw invalid(where, `is a second class named ${quote(name)}. Give one of them its own name: { type, name }.`);
    }
    this.byPrototype.set(prototype, added);
    this.byName.set(name, added);
  }
}

function parseEntry(entry: unknown, where: string): RegisteredClass {
  const fields = (typeof entry === 'object' && entry !== null ? entry : { type: entry }) as Record<string, unknown>;
  const unknownField = Object.keys(fields).find((field) => !FIELDS.includes(field));
  if (unknownField !== undefined) {
    throw invalid(where, `has the unknown field ${quote(unknownField)}. Accepted: ${FIELDS.join(', ')}.`);
  }

  const { type } = fields;
  if (type === undefined) throw invalid(where, 'has undefined in place of a class. Is there a circular import?');
  if (typeof type !== 'function' || typeof type.prototype !== 'object' || type.prototype === null) {
    throw invalid(where, 'must be a class, or { type, name?, encode?, decode? } with a class as its "type".');
  }

  const { name = type.name } = fields;
  if (typeof name !== 'string' || name === '') {
    throw invalid(where, 'needs a "name" that is a non-empty string: { type, name }.');
  }

  const prototype = type.prototype as object;
  return { is: 'registered', name, prototype, codec: parseCodec(fields, prototype, `${where} (${quote(name)})`) };
}

function parseCodec({ encode, decode }: Record<string, unknown>, prototype: object, where: string): Codec | undefined {
  if (typeof encode === 'function' && typeof decode === 'function') return { encode, decode } as Codec;
  if (encode !== undefined || decode !== undefined) {
    throw invalid(where, 'needs both "encode" and "decode", as functions, or neither.');
  }
  const hidden = hiddenStateOf(prototype);
  if (hidden) throw invalid(where, `can't be restored from its fields: ${hidden}. Use { type, encode, decode }.`);
  return undefined;
}

function invalid(where: string, problem: string): CacheError {
  return new CacheError('INVALID_OPTION', `The option ${where} ${problem}`);
}
