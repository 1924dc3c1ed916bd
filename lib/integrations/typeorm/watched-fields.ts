/*
 * Only a setter sees an assignment of the value that a field has already. A Proxy would too, but `structuredClone`
 * refuses one. So each field of a cached entity becomes an enumerable accessor, which reads like any field.
 */
import { inspect } from 'node:util';

type Fields = Record<string, unknown>;

/** Shows the object's values in a log. It also holds the state, as the one hidden property that the cache lets pass. */
interface Watch {
  (this: object): object;
  readonly values: Fields;
  assigned?: Set<string>;
  shown?: object;
}

interface Watched {
  readonly [inspect.custom]: Watch;
}

/** Entities with one field share its accessors. The names are those of the app's code and queries. */
const accessors = new Map<string, PropertyDescriptor>();

/** Has an object note which of these fields are assigned from now on. */
export function watchFields(object: object, names: ReadonlySet<string>): void {
  if (watchOf(object) || !Object.isExtensible(object)) return;
  const values: Fields = {};
  const watch = function (this: object): object {
    // The same object each time, or a cycle would not be seen as one.
    const shown = Object.setPrototypeOf((watch.shown ??= {}), null) as object;
    for (const name of Object.keys(shown)) Reflect.deleteProperty(shown, name);
    return Object.setPrototypeOf(Object.assign(shown, this), Object.getPrototypeOf(this) as object) as object;
  } as Watch;
  Object.defineProperty(object, inspect.custom, { value: Object.assign(watch, { values }), configurable: true });
  for (const name of Object.keys(object)) {
    if (!names.has(name)) continue;
    values[name] = (object as Fields)[name];
    Object.defineProperty(object, name, accessorOf(name));
  }
}

/** A field that was deleted and added again has lost its accessor, and counts as assigned. */
export function isAssigned(object: object, name: string): boolean {
  const watch = watchOf(object);
  if (!watch || !Object.hasOwn(watch.values, name)) return false;
  return watch.assigned?.has(name) === true || !Object.getOwnPropertyDescriptor(object, name)?.get;
}

/** For an assignment that was not the caller's. */
export function forgetAssignment(object: object, name: string): void {
  watchOf(object)?.assigned?.delete(name);
}

function watchOf(object: object): Watch | undefined {
  const watch = (object as Partial<Watched>)[inspect.custom];
  return watch?.values ? watch : undefined;
}

function accessorOf(name: string): PropertyDescriptor {
  let accessor = accessors.get(name);
  if (accessor) return accessor;
  accessor = {
    get(this: Watched): unknown {
      return this[inspect.custom].values[name];
    },
    set(this: Watched, value: unknown): void {
      if (Object.isFrozen(this))
        throw new TypeError(`Cannot assign to read only property '${name}' of a frozen entity`);
      const watch = this[inspect.custom];
      watch.values[name] = value;
      (watch.assigned ??= new Set()).add(name);
    },
  };
  accessors.set(name, accessor);
  return accessor;
}
