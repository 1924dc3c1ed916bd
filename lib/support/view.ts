import { types } from 'node:util';

/** Told what is done with an object. What `read` gives is what the reader gets. */
export interface Observer {
  /** `key` is that of a property or of a Map's item; or text that stands for a call, or for the list of keys. */
  read(key: unknown, value: unknown): unknown;
  write?(key: unknown, value: unknown): void;
}

/** Stands in for an object, and tells of all that is read from it. Its methods and getters run on the object itself. */
export function viewOf<T extends object>(object: T, observer: Observer): T {
  const has = (key: string | symbol): boolean => (observer.read(key, Reflect.get(object, key)), key in object);
  return new Proxy(object, {
    get(_, key) {
      const value: unknown = Reflect.get(object, key);
      // `await` looks for "then".
      if (key === 'constructor' || (key === 'then' && value === undefined)) return value;
      const { configurable = true, writable = true } = Reflect.getOwnPropertyDescriptor(object, key) ?? {};
      // A proxy must give a frozen property as it is, so what is read under it can't be seen.
      if (!configurable && !writable && Object(value) === value)
        return (observer.read(unique(String(key)), true), value);
      if (typeof value !== 'function') return observer.read(key, value);
      return (...args: unknown[]) => call(object, key, Reflect.apply(value, object, args), args, observer);
    },
    has: (_, key) => has(key),
    getOwnPropertyDescriptor: (_, key) => (has(key), Reflect.getOwnPropertyDescriptor(object, key)),
    ownKeys() {
      const keys = Reflect.ownKeys(object);
      observer.read('(its keys)', keys.map(String).join());
      return keys;
    },
    set: (_, key, value) => (observer.write?.(key, value), Reflect.set(object, key, value)),
  });
}

function call(object: object, method: string | symbol, result: unknown, args: unknown[], observer: Observer): unknown {
  if (types.isMap(object)) {
    const [key] = args;
    if (method === 'get') return observer.read(key, result);
    if (method === 'has') return (observer.read(key, object.get(key)), result);
    if (method === 'set' && observer.write) return (observer.write(key, args[1]), viewOf(object, observer));
  }
  const name = String(method);
  const hasPlainArguments = args.every((arg) => Object(arg) !== arg);
  return observer.read(hasPlainArguments ? `${name}(${args.map(String).join()})` : unique(`${name}()`), result);
}

/** A key that no other read has. */
function unique(description: string): symbol {
  return Symbol(description);
}
