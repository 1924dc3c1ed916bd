import { types } from 'node:util';

/** Told what is done with an object. What `read` gives is what the reader gets. */
export interface Observer {
  /** `key` is that of a property or of a Map's item; or text that stands for a call, the list of keys or the class. */
  read(key: unknown, value: unknown): unknown;
  write?(key: unknown, value: unknown): void;
}

/** Stands in for an object, and tells of all that is read from it. Its class's methods and getters run on the object itself. */
export function viewOf<T extends object>(object: T, observer: Observer): T {
  const prototype = Reflect.getPrototypeOf(object);
  // A proxy must give a frozen property as it is, so it stands before a copy.
  const blank = (): object => (Array.isArray(object) ? [] : (Object.create(prototype) as object));
  const target = Object.isFrozen(object) ? Object.assign(blank(), object) : object;
  const has = (key: string | symbol): boolean => (observer.read(key, Reflect.get(object, key)), key in object);
  const readClass = (): void => {
    const isPlain = prototype === null || Reflect.getPrototypeOf(prototype) === null;
    if (!isPlain) observer.read('(its class)', prototype.constructor);
  };
  return new Proxy(target, {
    get(_, key) {
      const value: unknown = Reflect.get(object, key);
      if (key === 'constructor') return (readClass(), value);
      // `await` looks for it.
      if (key === 'then' && value === undefined) return value;
      const own = Reflect.getOwnPropertyDescriptor(target, key);
      if (own?.configurable === false && own.writable === false && Object(value) === value) {
        return (observer.read(unique(String(key)), true), value);
      }
      // A function that is kept in a field may be a client or a class.
      if (typeof value !== 'function' || own) return observer.read(key, value);
      return (...args: unknown[]) => call(object, key, args, observer);
    },
    has: (_, key) => has(key),
    getOwnPropertyDescriptor: (_, key) => (has(key), Reflect.getOwnPropertyDescriptor(target, key)),
    getPrototypeOf: () => (readClass(), prototype),
    ownKeys() {
      const keys = Reflect.ownKeys(target);
      observer.read('(its keys)', keys.map(String).join());
      return keys;
    },
    set: (_, key, value) => (observer.write?.(key, value), Reflect.set(object, key, value)),
  });
}

function call(object: object, method: string | symbol, args: unknown[], observer: Observer): unknown {
  const name = String(method);
  let result: unknown;
  try {
    result = Reflect.apply(Reflect.get(object, method) as () => unknown, object, args);
  } catch (error) {
    observer.read(unique(`${name}()`), true);
    throw error;
  }
  if (types.isMap(object)) {
    const [key] = args;
    if (method === 'get') return observer.read(key, result);
    if (method === 'has') return (observer.read(key, object.get(key)), result);
    if (method === 'set' && observer.write) return (observer.write(key, args[1]), viewOf(object, observer));
  }
  const hasPlainArguments = args.every((arg) => Object(arg) !== arg);
  return observer.read(hasPlainArguments ? `${name}(${args.map(String).join()})` : unique(`${name}()`), result);
}

/** A key that no other read has. */
function unique(description: string): symbol {
  return Symbol(description);
}
