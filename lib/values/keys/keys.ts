/*
 * The default key of a call. A released key must never change: replicas of two releases have to meet on it.
 *
 * It is `Class.method(arguments)`, or `Class.method(sha256:hex)` with the digest of the arguments' text as UTF-8 where
 * that is longer than MAX_READABLE_LENGTH or holds a secret. Arguments are joined by commas, without the trailing
 * `undefined` ones:
 *
 *   "text"  1.5  -0  NaN  2n  true  null  undefined    strings as in JSON
 *   [1,2]   Array(3){"1":2}                            the second has holes or added fields
 *   {a:1,"b c":2}   (null){a:1}                        fields in code unit order; the second has no prototype
 *   Query{page:1}   Decimal<"1.5">                     an instance by its fields, or by what its `key` or `encode` gave
 *   Map("a",1)   Set(1,2)                              in their own order, which a method can see
 *   Symbol("gt")   {a:1,[Symbol("gt")]:5}              a registered symbol; as fields they come last, in order too
 *   Date(0)   Buffer("AP8=")                           and the other atoms, with the data of their stored form
 */
import { createHash, type Hash } from 'node:crypto';
import { CacheError } from '../../errors.js';
import { isSecretName } from '../../support/secret-names.js';
import type { ClassRegistry, RegisteredClass } from '../classes.js';
import { fieldListOf, isSorted, writeName } from './field-lists.js';
import { type Fields, hasHoles, isDense, isRegistered, itemsOf, kindOf, plainAtom, symbolFieldsOf } from '../kinds.js';
import { ENCODE_STEP, mapStep, MAX_DEPTH, PastLimit, Path, quote, type Step, Unfit, UNREADABLE } from '../path.js';
import { parentOf } from '../prototypes.js';
import { canBeSecret } from './secrets.js';

/** The longest text of arguments that a key holds as it is. */
export const MAX_READABLE_LENGTH = 200;
/** The most values in one call's arguments. A shared object counts wherever it appears, which can be exponential. */
export const MAX_KEYED_VALUES = 1_000_000;
const MAX_KEYED_CHARACTERS = 2 ** 29;
const TOO_MANY_VALUES = new PastLimit(`is past the limit of ${MAX_KEYED_VALUES} values`);
const TOO_MANY_CHARACTERS = new PastLimit(`is past the limit of ${MAX_KEYED_CHARACTERS} characters`);
/** Longer text goes into the hash piece by piece. A multiple of 3, so that pieces of base64 join without padding. */
const PIECE = 3 * 2 ** 14;

/** Text that JSON writes as it is, between quotes. */
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

/** No key tells this call from others. A read runs uncached in place of throwing it. */
export class NoKey extends CacheError {
  override name = 'CacheError';

  constructor(message: string) {
    super('INVALID_KEY', message);
  }
}

/**
 * The whole default key for a call of `method`, which is `Class.method`. Throws `INVALID_KEY` if there can be none:
 * a `NoKey`, unless the arguments are past a limit.
 *
 * A method can see the order of any object's fields, as in a sort order, but the key leaves it out. So it is added to
 * `sortOrders`: an item for each object that had to be reordered. `isSecret` says that an argument is a secret.
 */
export function argumentsKey(
  method: string,
  args: readonly unknown[],
  classes: ClassRegistry,
  sortOrders?: string[],
  isSecret = false,
): string {
  const only = args.length === 1 && !isSecret ? args[0] : undefined;
  if (typeof only === 'number') return `${method}(${writeNumber(only)})`;
  if (typeof only === 'string' && only.length <= MAX_READABLE_LENGTH - 2 && NEEDS_NO_ESCAPE.test(only)) {
    return `${method}("${only}")`;
  }

  const keyed = args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1);
  const writer = new KeyWriter(classes, sortOrders, isSecret);
  try {
    writer.writeItems(keyed);
    return `${method}(${writer.end()})`;
  } catch (thrown) {
    throw keyError(method, thrown, writer.path);
  }
}

function keyError(method: string, thrown: unknown, path: Path): CacheError {
  const { problem } = thrown instanceof Unfit ? thrown : UNREADABLE;
  const part = path.describe('arguments', thrown instanceof PastLimit ? 1 : undefined);
  const message =
    `${method}: no key can be made from the arguments, since ${part} ${problem}. ` +
    `Give @Cached a "key" function that picks what identifies the call or, for a class, add { type, key } to "classes".`;
  const isPastLimit = thrown instanceof PastLimit || path.holders.length > MAX_DEPTH;
  return isPastLimit ? new CacheError('INVALID_KEY', message) : new NoKey(message);
}

class KeyWriter {
  readonly path = new Path();
  private values = 0;
  /** What has not gone into the hash. */
  private text = '';
  private hash: Hash | undefined;
  private hashedLength = 0;

  constructor(
    private readonly classes: ClassRegistry,
    private readonly sortOrders: string[] | undefined,
    private hasSecret: boolean,
  ) {}

  writeItems(items: readonly unknown[], ofMap = false): void {
    for (let index = 0; index < items.length; index++) {
      if (index > 0) this.text += ',';
      if (ofMap && index % 2 === 1) this.hasSecret ||= isSecretEntry(items[index - 1], items[index]);
      this.writeAt(ofMap ? mapStep(items, index) : index, items[index]);
    }
  }

  end(): string {
    if (!this.hash && !this.hasSecret && this.text.length <= MAX_READABLE_LENGTH) return this.text;
    return `sha256:${this.flush().digest('hex')}`;
  }

  private flush(): Hash {
    const { text } = this;
    this.text = '';
    if ((this.hashedLength += text.length) > MAX_KEYED_CHARACTERS) throw TOO_MANY_CHARACTERS;
    return (this.hash ??= createHash('sha256')).update(text);
  }

  private writeAt(step: Step, value: unknown): void {
    this.path.steps.push(step);
    if (++this.values > MAX_KEYED_VALUES) throw TOO_MANY_VALUES;
    if (typeof value === 'object' && value !== null) this.writeHolder(value);
    else if (typeof value === 'string') this.writeString(value);
    else this.text += writePrimitive(value);
    if (this.text.length > PIECE) this.flush();
    this.path.steps.pop();
  }

  private writeString(value: string): void {
    if (value.length <= PIECE) return void (this.text += JSON.stringify(value));
    this.writePieces(value.length, (start, end) => {
      // JSON would escape each half of a surrogate pair that was cut in two.
      const cut = (index: number): number => ((value.codePointAt(index - 1) ?? 0) > 0xffff ? index + 1 : index);
      return JSON.stringify(value.slice(cut(start), cut(end))).slice(1, -1);
    });
  }

  /** Writes text between quotes, and never holds all of it. */
  private writePieces(length: number, pieceOf: (start: number, end: number) => string): void {
    this.text += '"';
    for (let start = 0; start < length; start += PIECE) {
      if (start > 0) this.flush();
      this.text += pieceOf(start, start + PIECE);
    }
    this.text += '"';
  }

  private writeHolder(value: object): void {
    if (this.path.holders.includes(value)) throw new Unfit('closes a cycle');
    this.path.enter(value);
    const closing = this.writeObject(value);
    this.text += closing;
    this.path.leave();
  }

  /** Writes all but the mark that closes the object, and gives that. */
  private writeObject(value: object): string {
    const kind = kindOf(value, this.classes);
    const keyer = kind.is === 'Object' || kind.is === 'Array' ? undefined : this.classes.keyerOf(parentOf(value));
    if (keyer?.key) return this.writeEncoded(keyer.name, keyer.key(value));
    switch (kind.is) {
      case 'Object':
        return this.writeFields('', value);
      case 'NullPrototype':
        return this.writeFields('(null)', value);
      case 'Array': {
        const array = value as unknown[];
        if (array.length > MAX_KEYED_VALUES && !hasHoles(array)) throw TOO_MANY_VALUES;
        if (!isDense(array)) return this.writeFields(`Array(${array.length})`, array);
        this.text += '[';
        this.writeItems(array);
        return ']';
      }
      case 'Map':
      case 'Set':
        this.text += `${kind.is}(`;
        this.writeItems(itemsOf(value, kind.is), kind.is === 'Map');
        return ')';
      case 'atom': {
        const bytes = plainAtom(kind, value).bytesOf?.(value);
        this.text += `${kind.name}(`;
        if (bytes) this.writePieces(bytes.length, (start, end) => bytes.toString('base64', start, end));
        else this.text += JSON.stringify(kind.write(value));
        return ')';
      }
      case 'registered':
      case 'unregistered': {
        const { codec, omit } = kind as Partial<RegisteredClass>;
        if (codec) return this.writeEncoded(kind.name, codec.encode(value));
        return this.writeFields(writeName(kind.name), value, omit);
      }
      case 'opaque':
        throw kind.unfit;
    }
  }

  private writeEncoded(name: string, data: unknown): string {
    this.text += `${writeName(name)}<`;
    this.writeAt(ENCODE_STEP, data);
    return '>';
  }

  private writeFields(type: string, value: object, omit?: RegisteredClass['omit']): string {
    const symbols = symbolFieldsOf(value, omit).map((symbol) => symbol.description!);
    const { names, fields, order } = fieldListOf(Object.keys(value));
    if (order !== undefined || !isSorted(symbols)) {
      // Calls with one key count their values alike, so the count tells which of their objects this is.
      this.sortOrders?.push(this.values + (symbols.length > 0 ? JSON.stringify([names, symbols]) : order!));
      if (symbols.length > 1) symbols.sort();
    }
    this.text += `${type}{`;
    for (const { name, label, isSecret } of fields) {
      const field = (value as Fields)[name];
      this.text += label;
      this.hasSecret ||= isSecret && canBeSecret(field);
      this.writeAt(name, field);
    }
    symbols.forEach((name, index) => {
      const symbol = Symbol.for(name);
      this.text += `${index + names.length === 0 ? '' : ','}[${writeSymbol(symbol)}]:`;
      this.writeAt(() => `[Symbol.for(${quote(name)})]`, Reflect.get(value, symbol));
    });
    return '}';
  }
}

function isSecretEntry(name: unknown, value: unknown): boolean {
  return typeof name === 'string' && name.length <= MAX_READABLE_LENGTH && canBeSecret(value) && isSecretName(name);
}

function writePrimitive(value: unknown): string {
  switch (typeof value) {
    case 'number':
      return writeNumber(value);
    case 'bigint':
      return `${value}n`;
    case 'symbol':
      return writeSymbol(value);
    case 'function':
      throw new Unfit('is a function');
    default:
      return String(value);
  }
}

function writeSymbol(symbol: symbol): string {
  if (!isRegistered(symbol)) throw new Unfit('is a symbol that is not from Symbol.for()');
  return `Symbol(${JSON.stringify(symbol.description)})`;
}

function writeNumber(value: number): string {
  return Object.is(value, -0) ? '-0' : String(value);
}
