import { types } from 'node:util';
import { ClassRegistry, type CachedClass } from '../../../lib/values/classes.js';
import { capture, Refusal, restore, type Snapshot } from '../../../lib/values/encoding/snapshot.js';

export class User {
  constructor(public name: unknown) {}

  greet() {
    return `Hello, ${this.name}`;
  }
}

/** Keeps its state where only `encode` can get at it. */
export class Box {
  readonly #content: unknown;

  constructor(content: unknown) {
    this.#content = content;
  }

  open(): any {
    return this.#content;
  }
}

export function registryOf(...entries: CachedClass[]) {
  const registry = new ClassRegistry();
  registry.add(entries);
  return registry;
}

export const classes = registryOf(User, { type: Box, encode: (box) => box.open(), decode: (data) => new Box(data) });

export function snapshotOf(value: unknown, registry = classes): Snapshot {
  const snapshot = capture(value, registry, Infinity) as Snapshot | Refusal;
  if (snapshot instanceof Refusal) throw new Error(snapshot.reason);
  return snapshot;
}

export function reasonFor(value: unknown, registry = classes): string {
  const refusal = capture(value, registry, Infinity) as Snapshot | Refusal;
  if (!(refusal instanceof Refusal)) throw new Error(`Captured as ${refusal.text}`);
  return refusal.reason;
}

/** What each kind of reader gets: in the process that loaded the value, and in one that read its bytes from Redis. */
export function readingsOf(value: unknown, registry = classes): any[] {
  const loaded = snapshotOf(value, registry);
  const stored = restore(Buffer.from(loaded.text).toString(), registry)!;
  return [
    loaded.take(),
    loaded.take(),
    loaded.frozen(),
    loaded.frozen(),
    stored.copy(),
    stored.take(),
    stored.frozen(),
  ];
}

export function nest(depth: number, wrap: (inner: unknown) => unknown, innermost: unknown = 1): any {
  let value = innermost;
  for (let level = 0; level < depth; level++) value = wrap(value);
  return value;
}

export const bare = (fields: object) => Object.setPrototypeOf({ ...fields }, null);

export const holey = (length: number, fields: object) => Object.assign(new Array(length), fields);

/**
 * All that can be observed of a value, in any realm: classes, the order of fields, holes, bytes and which parts are one
 * object. `met` gathers its objects.
 */
export function portrait(value: any, met: object[] = []): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (met.includes(value)) return { sameAs: met.indexOf(value) };
  met.push(value);
  const type = Object.getPrototypeOf(value)?.constructor.name;
  if (ArrayBuffer.isView(value)) return [type, [...new Uint8Array(value.buffer, value.byteOffset, value.byteLength)]];
  if (types.isArrayBuffer(value)) return [type, [...new Uint8Array(value)]];
  if (types.isDate(value)) return [type, value.getTime()];
  const inside = value instanceof Box ? [value.open()] : types.isMap(value) || types.isSet(value) ? [...value] : [];
  const text = types.isRegExp(value) || value instanceof URL ? String(value) : '';
  const fields = Reflect.ownKeys(value).map((key) => [key, portrait(value[key], met)]);
  return [type, text, fields, inside.map((item) => portrait(item, met))];
}

export function objectsOf(value: unknown): object[] {
  const met: object[] = [];
  portrait(value, met);
  return met;
}

/** Changes all that can be changed, everywhere in a value. */
export function vandalise(value: unknown): void {
  for (const object of objectsOf(value)) {
    if (types.isDate(object)) object.setTime(12345);
    else if (types.isMap(object) || types.isSet(object)) object.clear();
    else if (types.isArrayBuffer(object)) new Uint8Array(object).fill(7);
    else if (ArrayBuffer.isView(object)) new Uint8Array(object.buffer, object.byteOffset, object.byteLength).fill(7);
    else for (const key of [...Object.keys(object), 'added']) Reflect.set(object, key, 'changed');
  }
}
