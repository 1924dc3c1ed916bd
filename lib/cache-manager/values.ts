import { LRUCache } from 'lru-cache';
import { CacheError } from '../index.js';

/** The deepest value that the core stores. */
const MAX_DEPTH = 500;
/** As in the core. */
const DEFAULT_MAX_ENTRIES = 10_000;

/** How a caller's values become what the core stores, with no class to register. */
export interface Values {
  /** Whether a hit gives a value as JSON would, without its classes. */
  readonly isJson: boolean;
  /** Call it as a load or a `set` begins. It gives the function that encodes the value. */
  begin(key: string): (value: unknown) => unknown;
  /** `undefined` is a miss. */
  decode(key: string, stored: unknown): unknown;
  /** Keeps the value that was just encoded for its whole ttl, if no store does. What is `set` can't be loaded again. */
  pin(key: string, ttl: number): void;
  /** What is kept so, with the milliseconds that it has left. */
  pinned(key: string): { stored: unknown; ttl: number; remaining: number } | undefined;
  /** Frees what is kept for these keys, or for all. */
  forget(keys?: readonly string[]): void;
}

/** As Keyv does for a store. They are stored as they are, so that `@Cached` and `CacheService` can read them. */
export const jsonValues: Values = {
  isJson: true,
  begin: () => toJson,
  decode: (_, stored) => stored,
  pin() {},
  pinned: () => undefined,
  forget() {},
};

/** What a value is after a trip through JSON, but that a Buffer stays one. */
export function toJson(value: unknown, depth = 0): unknown {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return value;
  if (depth > MAX_DEPTH) {
    throw new CacheError('UNCACHEABLE_VALUE', `A value refers to itself, or is nested over ${MAX_DEPTH} levels deep.`);
  }
  const own = value as { toJSON?: () => unknown } | null | undefined;
  const data = typeof own?.toJSON === 'function' ? own.toJSON() : value;
  if (Array.isArray(data)) return Array.from(data, (item) => toJson(item, depth + 1) ?? null);
  if (typeof data === 'object' && data !== null) {
    const fields = Object.entries(data).map(([name, field]) => [name, toJson(field, depth + 1)]);
    return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
  }
  const text = JSON.stringify(data) as string | undefined;
  return text && JSON.parse(text);
}

/**
 * Without a store, cache-manager gives back the very object, and apps rely on its class: for its methods, and for
 * `@Exclude()`. So the objects stay here, and the core stores a number, which says that the key has a value.
 */
export class References implements Values {
  readonly isJson = false;
  private readonly held: LRUCache<string, Held>;
  /** They outlast the core's entries, of which the least recently used go. */
  private readonly pins = new Map<string, Held & { readonly ttl: number; readonly until: number }>();
  private sweepAt = DEFAULT_MAX_ENTRIES;
  private seq = 0;

  /** With a `max`, the app has asked for entries to go, and so none is pinned. */
  constructor(private readonly max: number | undefined) {
    this.held = new LRUCache({ max: max ?? DEFAULT_MAX_ENTRIES });
  }

  /** The last to begin wins: 1. a load begins; 2. a `set` overtakes it; 3. the load ends, with the older value. */
  begin(key: string): (value: unknown) => unknown {
    const seq = ++this.seq;
    return (value) => {
      if (seq > ((this.pins.get(key) ?? this.held.peek(key))?.seq ?? 0)) {
        this.pins.delete(key);
        this.held.set(key, { seq, value });
      }
      return value === undefined ? undefined : seq;
    };
  }

  decode(key: string, stored: unknown): unknown {
    const held = this.held.get(key) ?? this.pins.get(key);
    return held && held.seq >= (stored as number) ? held.value : undefined;
  }

  pin(key: string, ttl: number): void {
    if (this.max !== undefined) return;
    const now = performance.now();
    this.pins.set(key, { ...this.held.peek(key)!, ttl, until: now + ttl });
    if (this.pins.size < this.sweepAt) return;
    for (const [name, { until }] of this.pins) if (until <= now) this.pins.delete(name);
    this.sweepAt = Math.max(2 * this.pins.size, DEFAULT_MAX_ENTRIES);
  }

  pinned(key: string): ReturnType<Values['pinned']> {
    const pin = this.pins.get(key);
    const remaining = pin ? Math.floor(pin.until - performance.now()) : 0;
    return pin && remaining > 0 ? { stored: pin.seq, ttl: pin.ttl, remaining } : undefined;
  }

  forget(keys?: readonly string[]): void {
    for (const kept of [this.held, this.pins]) {
      if (keys) for (const key of keys) kept.delete(key);
      else kept.clear();
    }
  }
}

interface Held {
  readonly seq: number;
  readonly value: unknown;
}
