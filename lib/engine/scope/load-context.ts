import { checkTags } from '../../policy/address.js';
import type { Duration } from '../../policy/cache-policy.js';
import { checkOption, functionCheck } from '../../policy/checks.js';
import { lifetimeCheck } from '../../policy/policy.js';

/** What is known of an entry while it is being loaded. */
interface EntryPreview {
  /** The tags that it has so far. */
  readonly tags: readonly string[];
  /** For how many milliseconds it will be fresh. */
  readonly freshFor: number;
}

/**
 * Why a load runs, where that is not for a miss or a refresh: to `verify` a hit that has had its answer; or in shadow
 * mode, for a caller whose result is to `fill` the cache, or only to `compare` with the entry if there is one.
 */
export type LoadPurpose = 'verify' | 'fill' | 'compare';

/** What a loader is given. Its functions may be taken from it, and do nothing once the load has ended. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the value's type is inferred from what the loader gives
export interface LoadContext<Value = any> {
  /** Aborts when the load's `timeout` runs out. Pass it on to the query or request. */
  readonly signal: AbortSignal;
  /**
   * The value that is being replaced, if no invalidation has ended it: for a conditional request to the origin. In a
   * batch it is a `Map` by id.
   */
  readonly previous: Value | undefined;
  /** Adds tags to the entry, as `resultTags` does. In a batch, to each entry. */
  readonly addTags: (...tags: string[]) => void;
  /** Takes the place of the policy's `ttl`. With 0 the value is not stored. */
  readonly setTtl: (duration: Duration) => void;
  /** The result is for this load's own caller: it is neither stored nor shared, nor is a known load that uses it. */
  readonly keepPrivate: () => void;
  /**
   * The tags that the load has so far, inherited ones too, and the longest that its result could be fresh: 0 if it is
   * not to be stored, and `Infinity` if only a `ttl` function can tell. For headers that are sent before a load ends.
   */
  readonly preview: () => EntryPreview;
  /**
   * For a key that was made from the async context. The load may read what `readKey` does, and stays cached. Call it
   * first, and again in any context that is opened for the load's caller, as by a request's middleware.
   */
  readonly keyedBy: (readKey: () => unknown) => void;
  /** `undefined` for an ordinary load. */
  readonly purpose: LoadPurpose | undefined;
  /**
   * If this load is compared with an entry, each of the two values goes through `select` first. Where that gives
   * `undefined`, they are not compared.
   */
  readonly compareBy: (select: (value: Value) => unknown) => void;
}

const readKeyCheck = functionCheck<() => unknown>('() => key');
const selectCheck = functionCheck<(value: unknown) => unknown>('(value) => part');

/** What a context acts on. */
export interface LoadControls {
  signal(): AbortSignal;
  previous(): unknown;
  addTags(tags: readonly string[]): void;
  setTtl(ttl: number): void;
  keepPrivate(): void;
  preview(): EntryPreview;
  keyedBy(readKey: () => unknown): void;
  readonly purpose?: LoadPurpose;
  compareBy(select: (value: unknown) => unknown): void;
}

/** Only `signal` is its own property, so that a context can be spread into a request's options. */
export class Context implements LoadContext<unknown> {
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: Context) {
      return this.#controls.signal();
    },
  };

  declare readonly signal: AbortSignal;
  readonly #name: string;
  readonly #controls: LoadControls;

  constructor(name: string, controls: LoadControls) {
    this.#name = name;
    this.#controls = controls;
    Object.defineProperty(this, 'signal', Context.#signal);
  }

  get previous(): unknown {
    return this.#controls.previous();
  }

  get addTags(): LoadContext['addTags'] {
    return (...tags) => this.#controls.addTags(checkTags(tags, `${this.#name}, in addTags`));
  }

  get setTtl(): LoadContext['setTtl'] {
    return (duration) => this.#controls.setTtl(checkOption(lifetimeCheck, duration, 'ttl', `${this.#name}, in setTtl`));
  }

  get keepPrivate(): LoadContext['keepPrivate'] {
    return () => this.#controls.keepPrivate();
  }

  get preview(): LoadContext['preview'] {
    return () => this.#controls.preview();
  }

  get keyedBy(): LoadContext['keyedBy'] {
    return (readKey) =>
      this.#controls.keyedBy(checkOption(readKeyCheck, readKey, 'readKey', `${this.#name}, in keyedBy`));
  }

  get purpose(): LoadContext['purpose'] {
    return this.#controls.purpose;
  }

  get compareBy(): LoadContext['compareBy'] {
    return (select) =>
      this.#controls.compareBy(checkOption(selectCheck, select, 'select', `${this.#name}, in compareBy`));
  }
}

/** For a loader that is called straight through, with no deadline. It has its own signal, since listeners stay on it. */
export function uncachedContext(
  name: string,
  keepPrivate = (): void => {},
  addTags: LoadControls['addTags'] = () => {},
  setTtl: LoadControls['setTtl'] = () => {},
): LoadContext {
  let signal: AbortSignal | undefined;
  return new Context(name, {
    signal: () => (signal ??= new AbortController().signal),
    previous() {},
    addTags,
    setTtl,
    keyedBy() {},
    compareBy() {},
    keepPrivate,
    preview: () => ({ tags: [], freshFor: 0 }),
  });
}
