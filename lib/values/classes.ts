import { CacheError } from '../errors.js';
import { type Described, digestOfClasses } from './fingerprints.js';
import { hasMinifiedName, KEEP_NAMES } from './minified.js';
import { quote } from './path.js';
import { hiddenStateOf, parentOf } from './prototypes.js';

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
      /** The class itself. Each subclass needs an entry of its own, or else `subclasses`. */
      type: AnyClass;
      /** The name in stored values and default keys. Default: the class's own. Set it where two classes share one. */
      name?: string;
      /** Turns an instance into any value that can be cached. It also keys an argument of this class. */
      encode?: (instance: Instance) => Data;
      /** Makes a new instance from a copy of what `encode` gave. Runs for each caller. */
      decode?: (data: Data) => Instance;
      /** Keys an argument of this class: gives data that differs whenever two instances do. Alone, it caches no value. */
      key?: (instance: Instance) => unknown;
      /** Whether `encode`, `decode` and `key` are for its subclasses too. Their data must then say which one it is. */
      subclasses?: boolean;
      /** Picks the non-enumerable properties that an instance can do without, such as accessors that its class has too. */
      omit?: (property: string) => boolean;
      /** Takes the place of the class's code in its fingerprint, so that its values outlast a deploy that changes that. */
      version?: string | number;
      /**
       * Adds to the fingerprint what the code doesn't show, such as an ORM's columns. Every replica must give the same
       * text. For a class with `decode` it is also asked of each instance.
       */
      schema?: (instance?: Instance) => string;
    };

/** Is told of an instance once a reader's whole value is made. `copyOriginal` makes another, as it is now. */
export type RestoreListener = (instance: object, copyOriginal: () => object) => void;

export interface Codec {
  readonly encode: (instance: unknown) => unknown;
  readonly decode: (data: unknown) => unknown;
}

export interface RegisteredClass extends Described {
  readonly is: 'registered';
  readonly codec?: Codec;
  readonly omit?: (property: string) => boolean;
}

interface ClassEntry extends RegisteredClass {
  readonly key?: (instance: unknown) => unknown;
  readonly subclasses: boolean;
}

/** Finds a class when a value is written, and again when it is read. */
export interface Classes {
  /** By prototype. */
  readonly restoreListeners?: ReadonlyMap<object | null, RestoreListener>;
  withPrototype(prototype: object): RegisteredClass | undefined;
  withName(name: string): RegisteredClass | undefined;
}

const FIELDS = ['type', 'name', 'encode', 'decode', 'key', 'subclasses', 'omit', 'version', 'schema'];

/** The classes of one app: its own, and below those its integrations'. */
export class ClassRegistry implements Classes {
  readonly restoreListeners = new Map<object | null, RestoreListener>();
  private readonly own: ClassTable;
  private readonly defaults: ClassTable;

  constructor(isMinifiedBuild = false) {
    this.own = new ClassTable(true, isMinifiedBuild);
    this.defaults = new ClassTable(false, isMinifiedBuild);
  }

  /** Throws `INVALID_OPTION` for an entry that is malformed, clashes with another or couldn't be restored. */
  add(classes: readonly CachedClass[]): void {
    this.own.add(classes, '"classes"');
  }

  /** The app didn't list these, so one that clashes or couldn't be restored is left out, and its values are refused. */
  addDefaults(classes: readonly CachedClass[], integration: string): void {
    this.defaults.add(classes, `"classes" of the integration ${quote(integration)}`);
  }

  withPrototype(prototype: object): RegisteredClass | undefined {
    const own = this.own.find(prototype, holdsValues);
    if (own) return own;
    const theirs = this.defaults.find(prototype, holdsValues);
    // A reader would take it for the app's class of that name.
    return theirs && this.withName(theirs.name) === theirs ? theirs : undefined;
  }

  withName(name: string): RegisteredClass | undefined {
    return this.own.byName.get(name) ?? this.defaults.byName.get(name);
  }

  /** One digest of the fingerprints of all the classes that values can hold, as they are now. It is twelve capitals. */
  digest(): string {
    return digestOfClasses([...this.own.byName.values(), ...this.defaults.byName.values()]);
  }

  /** The entry whose `key` is for arguments with this prototype, unless the app's own `encode` is. */
  keyerOf(prototype: object | null): Pick<ClassEntry, 'name' | 'key'> | undefined {
    const hasKey = ({ key }: ClassEntry): boolean => key !== undefined;
    const own = this.own.find(prototype, hasKey);
    return own ?? (this.own.find(prototype, holdsValues)?.codec ? undefined : this.defaults.find(prototype, hasKey));
  }
}

class ClassTable {
  /** Those whose values are cached. */
  readonly byName = new Map<string, ClassEntry>();
  private readonly byPrototype = new Map<object, ClassEntry>();
  private readonly names = new Set<string>();

  constructor(
    private readonly isStrict: boolean,
    private readonly isMinifiedBuild: boolean,
  ) {}

  add(classes: readonly CachedClass[], option: string): void {
    if (!Array.isArray(classes)) throw invalid(option, 'must be an array of classes.');
    for (const [index, entry] of classes.entries()) {
      const where = `${option}[${index}]`;
      const added = parseEntry(entry, where, this.isMinifiedBuild);
      const hidden = !added.codec && !added.key && hiddenStateOf(added.prototype);
      if (!hidden) this.register(added, where);
      else if (this.isStrict) {
        const problem = `can't be restored from its fields: ${hidden}. Use { type, encode, decode }.`;
        throw invalid(`${where} (${quote(added.name)})`, problem);
      }
    }
  }

  find(prototype: object | null, fits: (entry: ClassEntry) => boolean): ClassEntry | undefined {
    if (this.byPrototype.size === 0) return undefined;
    for (let level: object | null = prototype; level !== null; level = parentOf(level)) {
      const entry = this.byPrototype.get(level);
      if (entry && fits(entry) && (level === prototype || entry.subclasses)) return entry;
    }
    return undefined;
  }

  private register(added: ClassEntry, where: string): void {
    const { name, prototype, codec, key } = added;
    const earlier = this.byPrototype.get(prototype);
    if (earlier) {
      if (earlier.name === name && !earlier.codec === !codec && !earlier.key === !key) return;
      throw invalid(where, `registers ${quote(earlier.name)} again with another "name" or "encode". Keep one entry.`);
    }
    if (this.names.has(name)) {
      // Neither is kept, since another replica may have met them in the other order.
      if (!this.isStrict) return void this.byName.delete(name);
      throw invalid(where, `is a second class named ${quote(name)}. Give one of them its own name: { type, name }.`);
    }
    this.names.add(name);
    this.byPrototype.set(prototype, added);
    if (holdsValues(added)) this.byName.set(name, added);
  }
}

function holdsValues({ codec, key }: ClassEntry): boolean {
  return codec !== undefined || key === undefined;
}

function parseEntry(entry: unknown, where: string, isMinifiedBuild: boolean): ClassEntry {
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

  if (isMinifiedBuild && fields.name === undefined && hasMinifiedName(type)) {
    throw invalid(
      where,
      `is stored under its class's name, and this build's class names are minified. ${KEEP_NAMES}, ` +
        'or name each of your own: { type, name }.',
    );
  }
  const { name = type.name } = fields;
  if (typeof name !== 'string' || name === '') {
    throw invalid(where, 'needs a "name" that is a non-empty string: { type, name }.');
  }

  const prototype = type.prototype as object;
  const named = `${where} (${quote(name)})`;
  const { key, omit, schema, version, subclasses = false } = fields;
  for (const [field, given] of Object.entries({ key, omit, schema })) {
    if (given !== undefined && typeof given !== 'function') throw invalid(named, `needs a function as its "${field}".`);
  }
  if (version !== undefined && typeof version !== 'string' && typeof version !== 'number') {
    throw invalid(named, 'needs a "version" that is a string or a number.');
  }
  const codec = parseCodec(fields, named);
  if (typeof subclasses !== 'boolean' || (subclasses && !codec && !key)) {
    throw invalid(named, 'takes "subclasses" as true or false, and only with "key", or "encode" and "decode".');
  }
  const parsed = { is: 'registered', name, prototype, codec, key, omit, subclasses, schema };
  return { ...parsed, version: version?.toString() } as ClassEntry;
}

function parseCodec({ encode, decode }: Record<string, unknown>, where: string): Codec | undefined {
  if (typeof encode === 'function' && typeof decode === 'function') return { encode, decode } as Codec;
  if (encode !== undefined || decode !== undefined) {
    throw invalid(where, 'needs both "encode" and "decode", as functions, or neither.');
  }
  return undefined;
}

function invalid(where: string, problem: string): CacheError {
  return new CacheError('INVALID_OPTION', `The option ${where} ${problem}`);
}
