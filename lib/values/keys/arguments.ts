import { fillMap, fillSet } from '../copying/build.js';
import type { ClassRegistry } from '../classes.js';
import { isDense, isObject, isRegistered, itemsOf, kindOf, plainAtom, symbolFieldsOf } from '../kinds.js';
import { MAX_DEPTH } from '../path.js';
import { parentOf } from '../prototypes.js';
import { capture, restore, Snapshot } from '../encoding/snapshot.js';

/** An argument with more items, fields and bytes of binary data than this is passed as it is. */
const MAX_HELD_SIZE = 100_000;
const NOT_DATA = Symbol('not data');

/** What one object holds, and how to make another that holds the same. */
interface Contents {
  /** Its items; its names and fields in turn; or its text, if it holds no objects that can be seen. */
  readonly items: readonly unknown[];
  readonly isNamed?: boolean;
  make(): unknown;
  /** Puts items into what `make` gave. */
  fill?(copy: never, items: readonly unknown[]): void;
}

/** One object in a call's arguments, as it was. */
interface Part {
  readonly contents: Contents;
  /** Where it is, such as `0.filter` or `1.rows.*`. */
  readonly path: string;
  readonly holders: object[];
}

/**
 * Remembers a call's arguments for a load that starts later. The load gets its caller's own objects, for it may tell
 * them by identity. A copy stands in only for an object that has changed, and for those that hold it.
 */
export class HeldArguments {
  private readonly parts = new Map<object, Part>();
  /** What `hold` has put in `parts`, in order, so that a failed attempt can be undone. */
  private readonly added: object[] = [];
  private replaced = new Set<object>();
  private size = 0;

  private constructor(
    private readonly args: readonly unknown[],
    private readonly classes: ClassRegistry,
  ) {
    args.forEach((arg, index) => this.tryToHold(arg, String(index)) || this.holdOptions(arg as object, String(index)));
  }

  /** `undefined` if none of them can change. Never throws. */
  static of(args: readonly unknown[], classes: ClassRegistry): HeldArguments | undefined {
    return args.some(isObject) ? new HeldArguments(args, classes) : undefined;
  }

  /** The arguments as they were. */
  asCalled(): unknown[] {
    return this.withCopiesOf(this.outdated());
  }

  /** The same, for their load. The objects at `editedPaths` are copied in any case, since it will change them. */
  forLoad(editedPaths?: ReadonlySet<string>): unknown[] {
    return this.withCopiesOf((this.replaced = this.outdated(editedPaths)));
  }

  /** What `forLoad` gave, with the caller's objects in it as they are now. What a load does to its copies doesn't show. */
  forKey(): unknown[] {
    return this.withCopiesOf(this.replaced);
  }

  /** The caller's objects that `forLoad` gave as they are. */
  lent(): object[] {
    return [...this.parts.keys()].filter((object) => !this.replaced.has(object));
  }

  /** The paths of the caller's objects that have changed since `forLoad` gave them. */
  edits(): string[] {
    const edited = [...this.parts].filter(([object]) => !this.replaced.has(object) && this.hasChanged(object));
    return edited.map(([, { path }]) => path);
  }

  /** Of one that was `lent`. A change within a part of it doesn't count. */
  hasChanged(object: object): boolean {
    const before = this.parts.get(object)!.contents.items;
    try {
      const { items } = contentsOf(object, this.classes);
      return items.length !== before.length || items.some((item, index) => !Object.is(item, before[index]));
    } catch {
      return true;
    }
  }

  /** Holds a value only if it is data all the way down. A connection, say, is passed as it is. */
  private tryToHold(value: unknown, path: string, holder?: object, depth = 0): boolean {
    const { length } = this.added;
    if (depth === 0) this.size = 0;
    try {
      this.hold(value, path, holder, depth);
      return true;
    } catch {
      for (const object of this.added.splice(length)) this.parts.delete(object);
      return false;
    }
  }

  /** A plain object such as `{ page, signal }` is not all data, yet a later change of its `page` must not reach the load. */
  private holdOptions(value: object, path: string): void {
    try {
      const { is } = kindOf(value, this.classes);
      if (is !== 'Object' && is !== 'NullPrototype') return;
      const contents = fieldsOf(value);
      this.parts.set(value, { contents, path, holders: [] });
      contents.items.forEach((item, at) => isObject(item) && this.tryToHold(item, pathTo(at, contents, path), value));
    } catch {
      // It is passed as it is.
    }
  }

  private hold(value: unknown, path: string, holder: object | undefined, depth: number): void {
    if (typeof value === 'function' || (typeof value === 'symbol' && !isRegistered(value)) || depth > MAX_DEPTH)
      throw NOT_DATA;
    if (!isObject(value)) return;
    let part = this.parts.get(value);
    if (!part) {
      const contents = contentsOf(value, this.classes);
      const { items } = contents;
      if ((this.size += items.length) > MAX_HELD_SIZE) throw NOT_DATA;
      this.parts.set(value, (part = { contents, path, holders: [] }));
      this.added.push(value);
      items.forEach((item, index) => {
        if (typeof item === 'string' || typeof item === 'number') return;
        const itemPath = pathTo(index, contents, path);
        // An instance with a `key` counts as data for what holds it, even where it can't be copied itself.
        if (isObject(item) && this.classes.keyerOf(parentOf(item))) this.tryToHold(item, itemPath, value, depth + 1);
        else this.hold(item, itemPath, value, depth + 1);
      });
    }
    if (holder) part.holders.push(holder);
  }

  /** The objects that have changed or are at `editedPaths`, and those that hold them. */
  private outdated(editedPaths?: ReadonlySet<string>): Set<object> {
    const outdated = new Set<object>();
    for (const [object, { path }] of this.parts)
      if ((editedPaths?.has(path) && !Object.isFrozen(object)) || this.hasChanged(object)) outdated.add(object);
    for (const object of outdated) {
      for (const holder of this.parts.get(object)!.holders) if (this.parts.has(holder)) outdated.add(holder);
    }
    return outdated;
  }

  private withCopiesOf(objects: ReadonlySet<object>): unknown[] {
    const copies = new Map<object, unknown>();
    return this.args.map((arg) => this.standIn(arg, objects, copies));
  }

  private standIn(value: unknown, objects: ReadonlySet<object>, copies: Map<object, unknown>): unknown {
    if (!isObject(value) || !objects.has(value)) return value;
    if (copies.has(value)) return copies.get(value);
    const { contents } = this.parts.get(value)!;
    const copy = contents.make();
    // Before it is filled, so that a cycle finds it.
    copies.set(value, copy);
    const items = contents.items.map((item) => this.standIn(item, objects, copies));
    contents.fill?.(copy as never, items);
    return copy;
  }
}

function pathTo(index: number, { items, isNamed }: Contents, path: string): string {
  return `${path}.${isNamed && index % 2 === 1 ? String(items[index - 1]) : '*'}`;
}

/** Throws if the object is not data. */
function contentsOf(value: object, classes: ClassRegistry): Contents {
  const kind = kindOf(value, classes);
  if (kind.is === 'opaque') throw NOT_DATA;
  if (kind.is === 'registered' && kind.codec) {
    const snapshot = capture(value, classes, MAX_HELD_SIZE);
    if (!(snapshot instanceof Snapshot)) throw NOT_DATA;
    return {
      items: [snapshot.text, ...Object.keys(value)],
      make: () => restore(snapshot.text, classes)?.take() ?? value,
    };
  }
  if (kind.is !== 'atom' && kind.is !== 'Map' && kind.is !== 'Set' && kind.is !== 'Array') return fieldsOf(value);

  const { length, size, byteLength } = value as Partial<Record<string, number>>;
  if ((byteLength ?? size ?? length ?? 0) > MAX_HELD_SIZE) throw NOT_DATA;
  if (kind.is === 'atom') {
    const text = plainAtom(kind, value).write(value);
    return { items: [text], make: () => kind.read(text)() };
  }
  if (kind.is === 'Map') return { items: itemsOf(value, 'Map'), make: () => new Map(), fill: fillMap };
  if (kind.is === 'Set') return { items: itemsOf(value, 'Set'), make: () => new Set(), fill: fillSet };
  if (!isDense(value as unknown[])) return { ...fieldsOf(value), make: () => new Array<unknown>(length ?? 0) };
  return { items: [...(value as unknown[])], make: () => [], fill: Object.assign };
}

function fieldsOf(value: object): Contents {
  const symbols = symbolFieldsOf(value);
  const items: unknown[] = [];
  for (const name of Object.keys(value)) items.push(name, Reflect.get(value, name));
  for (const symbol of symbols) items.push(symbol, Reflect.get(value, symbol));
  return { items, isNamed: true, make: () => Object.create(parentOf(value)) as unknown, fill: defineFields };
}

/** Defined, so that no setter runs, not even `__proto__`. */
function defineFields(copy: object, items: readonly unknown[]): void {
  for (let at = 0; at < items.length; at += 2) {
    const field = { value: items[at + 1], writable: true, enumerable: true, configurable: true };
    Object.defineProperty(copy, items[at] as PropertyKey, field);
  }
}
