import { type Input, isLogger, type Messages, OF_THE_URL } from './inputs.js';
import { isPlumbing, OF_LOGGING, OF_SENDING, OF_THE_PEER, SOCKETS } from './plumbing.js';

type Key = string | symbol;
type Holder = 'request' | 'response';

/** Is told what is done with a request. */
export interface Listener {
  /** Called before anything that was read can be changed. */
  onRead(input: Input): void;
  onWrite(input: Input): void;
  /** Whether the fields of this property of the request are to be told apart. */
  watchesFieldsOf(name: string): boolean;
}

const ALL_HEADERS: Input = ['request', 'headers'];

/**
 * Reports what is read of a request and its response. Nest hands the real objects to decorators, providers and
 * handlers, and apps key maps by them, so they are watched in place: each own property becomes an accessor, and a proxy
 * before the prototype sees the rest, absent ones too.
 */
export class Observer {
  private isQuiet = false;
  private isStopped = true;
  private readonly watched = new Map<object, Map<Key, PropertyDescriptor>>();
  private readonly undo: (() => void)[] = [];
  private readonly proxies = new Map<object, object>();

  constructor(
    private readonly messages: Messages,
    private readonly listener: Listener,
  ) {}

  start(): this {
    if (!this.isStopped) return this;
    this.isStopped = false;
    this.watchLocals(this.messages.response);
    for (const [holder, kind] of this.holders()) this.watchInherited(holder, kind);
    this.watchOwn();
    return this;
  }

  /** Takes in the own properties that are new. Gives those of the request whose reads can't be seen. */
  watchOwn(): Input[] {
    const fixed: Input[] = [];
    for (const [holder, kind] of this.holders()) {
      for (const key of Reflect.ownKeys(holder)) {
        const isMethod = typeof Object.getOwnPropertyDescriptor(holder, key)!.value === 'function';
        if (isPlumbing(kind, key, isMethod) || this.watchProperty(holder, kind, key)) continue;
        if (kind === 'request' && typeof key === 'string') fixed.push(inputOf(kind, key));
      }
    }
    return fixed;
  }

  /** Runs `work` with its reads reported, or not. */
  with<T>(reads: 'quiet' | 'reported', work: () => T): T {
    const { isQuiet } = this;
    this.isQuiet = reads === 'quiet';
    try {
      return work();
    } finally {
      this.isQuiet = isQuiet;
    }
  }

  stop(): void {
    this.isStopped = true;
    for (const undo of this.undo.splice(0)) undo();
  }

  private get isListening(): boolean {
    return !this.isQuiet && !this.isStopped;
  }

  private report(input: Input): void {
    if (this.isListening) this.with('quiet', () => this.listener.onRead(input));
  }

  private holders(): (readonly [object, Holder])[] {
    return (['request', 'response'] as const).flatMap((kind) => {
      const holder = this.messages[kind];
      return (holder.raw ? [holder, holder.raw] : [holder]).map((one) => [one, kind] as const);
    });
  }

  private watchInherited(holder: object, kind: Holder): void {
    const prototype = Object.getPrototypeOf(holder) as object;
    const proxy = new Proxy(Object.create(prototype) as object, {
      get: (_, key, receiver) => {
        const get = (): unknown => Reflect.get(prototype, key, receiver);
        // Express works `xhr` out from a header.
        if (!this.isListening || key === 'xhr') return get();
        const value = this.with('quiet', get);
        if (key === 'getHeader' || key === 'hasHeader') return this.ofSentHeader(holder, value);
        if (key === 'getHeaders' || key === 'getHeaderNames') this.report([kind, key]);
        // A method reports what it reads itself.
        if (typeof value === 'function' || isPlumbing(kind, key, key in prototype)) return value;
        return this.read(kind, key, value);
      },
      has: (_, key) => {
        if (!(key in prototype) && !isPlumbing(kind, key, false)) this.report(inputOf(kind, key));
        return key in prototype;
      },
      set: (_, key, value, receiver) => {
        if (isPlumbing(kind, key, typeof value === 'function') || receiver !== holder)
          return Reflect.set(prototype, key, value, receiver);
        this.write(kind, key);
        const isSet = this.with('quiet', () => Reflect.set(prototype, key, value, receiver));
        if (!this.isStopped && Object.hasOwn(holder, key)) this.watchProperty(holder, kind, key);
        return isSet;
      },
    });
    Object.setPrototypeOf(holder, proxy);
    this.undo.push(() => Object.getPrototypeOf(holder) === proxy && void Object.setPrototypeOf(holder, prototype));
  }

  private watchProperty(holder: object, kind: Holder, key: Key): boolean {
    const known = this.watched.get(holder) ?? new Map<Key, PropertyDescriptor>();
    this.watched.set(holder, known);
    const own = Object.getOwnPropertyDescriptor(holder, key)!;
    const isWatched = (now?: PropertyDescriptor): boolean => now?.get !== undefined && now.get === known.get(key)?.get;
    if (isWatched(own)) return true;
    if (!own.configurable) return false;
    const accessor: PropertyDescriptor = {
      get: () => {
        const value: unknown = own.get ? this.with('quiet', () => own.get!.call(holder) as unknown) : own.value;
        return this.isListening ? this.read(kind, key, value) : value;
      },
      set: (value: unknown) => {
        this.write(kind, key);
        if (own.writable) own.value = value;
        else this.with('quiet', () => own.set?.call(holder, value));
      },
    };
    known.set(key, accessor);
    Object.defineProperty(holder, key, accessor);
    this.undo.push(
      () => isWatched(Object.getOwnPropertyDescriptor(holder, key)) && void Object.defineProperty(holder, key, own),
    );
    return true;
  }

  /** @nestjs/platform-node makes `locals` when it is first asked for. */
  private watchLocals(response: object): void {
    if ('locals' in response && !Object.hasOwn(response, 'locals')) {
      const value: unknown = response.locals;
      Object.defineProperty(response, 'locals', { value, writable: true, configurable: true });
    }
  }

  private ofSentHeader(holder: object, method: unknown): unknown {
    if (typeof method !== 'function') return method;
    return (name: string): unknown => {
      if (!OF_SENDING.test(name.toLowerCase())) this.report(['sent', name.toLowerCase()]);
      return method.call(holder, name);
    };
  }

  /** Reports a property, or else gives a stand-in that reports its fields. */
  private read(kind: Holder, key: Key, value: unknown): unknown {
    const name = String(key);
    // A response has no socket while it waits behind another, nor once it is sent.
    if (value === null && kind === 'response' && name === 'socket') return value;
    if (typeof value === 'object' && value !== null) {
      if (kind === 'response' && name === 'locals')
        return this.fieldsOf(value, (field) => ['locals', field], ['names', name]);
      if (kind === 'request' && name === 'headers')
        return this.fieldsOf(value, (field) => ['header', field], ALL_HEADERS);
      if (SOCKETS.has(name) && 'remoteAddress' in value)
        return this.viewOf(value, ['request', 'socket'], (key) => OF_THE_PEER.test(key));
      if (kind === 'request' && this.listener.watchesFieldsOf(name)) {
        if (isData(value)) return this.fieldsOf(value, (field) => ['value', name, field], ['value', name]);
        this.report(['value', name]);
        return value;
      }
    }
    // Nest's own cookie decorators parse the header once for each request, perhaps before the route began.
    if (name === 'cookies' || name === 'signedCookies') this.report(['header', 'cookie']);
    return this.reportUnlessLogging(inputOf(kind, key), value);
  }

  /** A logger counts only once something else is read of it, for it may be a context that can also log. */
  private reportUnlessLogging(input: Input, value: unknown): unknown {
    // A proxy must give a frozen object's methods as they are.
    if (!isLogger(input[1], value) || Object.isFrozen(value)) return (this.report(input), value);
    return this.viewOf(value as object, input, (key) => !OF_LOGGING.test(key));
  }

  private write(kind: Holder, key: Key): void {
    if (!this.isListening) return;
    const input = inputOf(kind, key);
    if (input[0] === 'value') this.report(input);
    else this.listener.onWrite(input);
  }

  private fieldsOf(fields: object, inputOf: (field: string) => Input, whole: Input): object {
    const report = (key: Key): void => {
      const isInherited = !Object.hasOwn(fields, key) && (key in fields || key === 'then' || key === 'toJSON');
      if (typeof key === 'string' && !isInherited) this.report(inputOf(key));
    };
    const write = (key: Key): void => {
      const input = inputOf(String(key));
      if (input[0] !== 'locals') report(key);
      else if (this.isListening) this.listener.onWrite(input);
    };
    return this.proxyOf(fields, {
      get: (_, key, receiver) => {
        const value: unknown = Reflect.get(fields, key, receiver);
        const mayLog = whole[0] === 'names' && this.isListening && Object.hasOwn(fields, key);
        return mayLog ? this.reportUnlessLogging(inputOf(String(key)), value) : (report(key), value);
      },
      has: (_, key) => (report(key), key in fields),
      getOwnPropertyDescriptor: (_, key) => (report(key), Reflect.getOwnPropertyDescriptor(fields, key)),
      ownKeys: () => (this.report(whole), Reflect.ownKeys(fields)),
      set: (_, key, value) => (write(key), Reflect.set(fields, key, value)),
      deleteProperty: (_, key) => (write(key), Reflect.deleteProperty(fields, key)),
    });
  }

  /** For what is in use all along, as a socket is: it is reported only for the keys that `count`. */
  private viewOf(object: object, input: Input, counts: (key: string) => boolean): object {
    return this.proxyOf(object, {
      get: (_, key) => {
        if (counts(String(key))) this.report(input);
        const value: unknown = Reflect.get(object, key);
        return typeof value === 'function' && key !== 'constructor' ? (value.bind(object) as unknown) : value;
      },
      set: (_, key, value) => Reflect.set(object, key, value),
    });
  }

  private proxyOf(target: object, traps: ProxyHandler<object>): object {
    let proxy = this.proxies.get(target);
    if (!proxy) this.proxies.set(target, (proxy = new Proxy(target, traps))).set(proxy, proxy);
    return proxy;
  }
}

function inputOf(kind: Holder, key: Key): Input {
  const name = String(key);
  return [kind === 'request' && OF_THE_URL.has(name) ? 'value' : kind, name];
}

/** An object with no methods or getters of a class, which might not work on a proxy. */
function isData(value: object): boolean {
  for (let kind: unknown = value; (kind = Object.getPrototypeOf(kind)) && Object.getPrototypeOf(kind);)
    if (Reflect.ownKeys(kind).some((key) => key !== 'constructor')) return false;
  return true;
}
