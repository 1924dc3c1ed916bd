import { AsyncResource } from 'node:async_hooks';
import { isObject } from '../../values/kinds.js';
import { viewOf } from '../../support/view.js';

/** Where an app keeps its async context. */
export interface ContextSource {
  /** What `ignore` calls its store as a whole. */
  readonly name: string;
  /** Whether a store that a load opens may begin as a copy of its caller's. */
  readonly isCopied: boolean;
  /** Gives the store itself, unobserved. */
  readonly getStore: () => unknown;
  /** Whether a read that is under way can have no bearing on a result. */
  isHarmless(name: string, value: unknown): boolean;
}

interface ContextRules {
  readonly ignore: readonly string[];
  /** Each works out the load's key or scope again, and says whether that is still the same. */
  readonly locators: readonly (() => boolean)[];
  /** Told of a read that none of those accounts for. */
  onUnaccounted(name: string): void;
}

/** What was read at one place in the context, and under it. */
interface Read {
  readonly value: unknown;
  readonly parts: Map<unknown, Read>;
}

/** By source, what the key or scope function that is running has read; or `'paused'`. */
let recording: Map<unknown, Read> | 'paused' | undefined;

/** The store for such a function, if one is running. */
export function recorded(source: ContextSource, store: unknown): { store: unknown } | undefined {
  return recording && { store: recording === 'paused' ? store : record(recording, source, store) };
}

/** For a hook that the cache calls for its own sake: what that reads is no input of the load at hand. */
export function unobserved<Args extends unknown[], T>(hook: (...args: Args) => T): (...args: Args) => T {
  return (...args) => {
    const outer = recording;
    recording = 'paused';
    try {
      return hook(...args);
    } finally {
      recording = outer;
    }
  };
}

const nameOf = (key: unknown): string => (typeof key === 'symbol' ? (key.description ?? '') : String(key));

function record(reads: Map<unknown, Read>, key: unknown, value: unknown): unknown {
  const read = reads.get(key) ?? { value, parts: new Map() };
  reads.set(key, read);
  return isObject(value) ? viewOf(value, { read: (name, part) => record(read.parts, name, part) }) : value;
}

/**
 * Holds what a load reads of its caller's async context against what its key and scope were made from. That is judged
 * down to the field: a scope that reads `user.tenant` doesn't account for `user.id`.
 */
export class ContextReads {
  private readonly caller = new AsyncResource('StampedeLoad');
  private accounted: Map<unknown, Read>[] | undefined;
  /** What the load has put into a store itself. */
  private readonly written = new Map<unknown, unknown>();

  /** The objects that it was given a view of, by path, and whether it has read from them. */
  private readonly viewed = new Map<string, boolean>();

  constructor(private readonly rules: ContextRules) {}

  /** Whether its result may hold a view, which is read only as that is copied. */
  get hasViews(): boolean {
    return this.accounted !== undefined;
  }

  /** An object of which no field was read has been used whole, as for the key of a Map. */
  end(): void {
    for (const [path, isRead] of this.viewed) if (!isRead) this.rules.onUnaccounted(path);
  }

  /** The store as the load is to have it. */
  observe(source: ContextSource, store: unknown): unknown {
    const callers = this.caller.runInAsyncScope(source.getStore);
    if (store !== callers && !source.isCopied) return store;
    const accounted = this.accountedAt(source);
    if (!isObject(store)) return this.check(source, [], source.name, store, accounted);
    return viewOf(store, {
      read: (key, value) => {
        const isWritten = this.written.has(key) && Object.is(this.written.get(key), value);
        const isOwn =
          isWritten || (store !== callers && !Object.is(Reflect.get(Object(callers) as object, key as string), value));
        return isOwn ? value : this.checkPart(source, [], key, value, accounted);
      },
      write: (key, value) => this.written.set(key, value),
    });
  }

  /** Counts a read that was made earlier: of a key of a store, or without one of a store that is no object. */
  count(source: ContextSource, key: unknown, value: unknown): void {
    const name = key === undefined ? source.name : nameOf(key);
    const reads = this.accountedAt(source).flatMap((read) => (key === undefined ? read : (read.parts.get(key) ?? [])));
    // Which of its fields were used is not known.
    const isAccounted = reads.some((read) => Object.is(read.value, value) && read.parts.size === 0);
    if (!isAccounted && !this.rules.ignore.includes(name)) this.rules.onUnaccounted(name);
  }

  private checkPart(source: ContextSource, path: string[], key: unknown, value: unknown, reads: Read[]): unknown {
    const parts = reads.flatMap(({ parts }) => parts.get(key) ?? []);
    return this.check(source, path, nameOf(key), value, parts);
  }

  private check(source: ContextSource, above: string[], name: string, value: unknown, reads: Read[]): unknown {
    const { ignore } = this.rules;
    const path = [...above, name];
    const text = path.join('.');
    if (ignore.includes(text) || ignore.includes(name)) return value;
    if (isObject(value) && (reads.length > 0 || ignore.some((ignored) => ignored.startsWith(`${text}.`)))) {
      if (!this.viewed.get(text)) this.viewed.set(text, source.isHarmless(name, value));
      const read = (key: unknown, part: unknown): unknown => {
        this.viewed.set(text, true);
        return this.checkPart(source, path, key, part, reads);
      };
      return viewOf(value, { read });
    }
    // The value too, for a job may move on to the next tenant and back while the load runs.
    const isAccounted = reads.some((read) => Object.is(read.value, value));
    if (!isAccounted && !source.isHarmless(name, value)) this.rules.onUnaccounted(text);
    return value;
  }

  /** Worked out at the first read, so that a load which reads nothing pays nothing. */
  private accountedAt(source: ContextSource): Read[] {
    this.accounted ??= this.rules.locators.flatMap((locate) => {
      const reads = (recording = new Map());
      try {
        return this.caller.runInAsyncScope(locate) ? [reads] : [];
      } catch {
        return [];
      } finally {
        recording = undefined;
      }
    });
    return this.accounted.flatMap((reads) => reads.get(source) ?? []);
  }
}
