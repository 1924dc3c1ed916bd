import type { Address } from '../policy/address.js';
import type { Policy } from '../policy/policy.js';
import { HeldArguments } from '../values/arguments.js';
import type { ClassRegistry } from '../values/classes.js';
import type { Snapshot } from '../values/snapshot.js';
import type { Dependent } from './load/dependencies.js';
import type { LoadContext } from './load/load-context.js';
import type { RunningLoad } from './load/running-load.js';
import type { CachedEntry, KeyVersion } from './local/cached-entry.js';

/** Where a value comes from, and how its key is made. The calls of one method, or of one batch, share one. */
export interface Source {
  /** A batch's loader is given the missing ids as `args`, and gives a `Map` by id. */
  readonly isBatch: boolean;
  /** The mark of the code that makes its values. A plain key has none. */
  readonly code?: string;
  load(request: CacheRequest, context: LoadContext, args: readonly unknown[]): unknown;
  /** The address that a call with these arguments would have now. */
  addressOf(request: CacheRequest, args: readonly unknown[]): Address;
}

/**
 * One caller's request for one key. Not an object literal: once a cold start's misses have kept a literal's objects
 * alive, V8 makes them all in its old generation, and every later hit takes twice as long.
 */
export class CacheRequest {
  /** The record that it reads and loads: its `home`, unless other code has that. */
  address: Address;
  /** The load of this cache that made the call. */
  parent: RunningLoad | undefined = undefined;
  /** What takes on the dependencies of its value, for the load that made the call. */
  dependent: Dependent | undefined = undefined;
  /** What that load knows its key by. */
  keyVersion: KeyVersion | undefined = undefined;
  /** Those of an entry that lacked one of its own. Its load keeps them, so that the two readers don't take turns. */
  othersTags: readonly string[] | undefined = undefined;
  /** An entry that is fresh no longer than this is renewed first, for the refresh that makes the call would gain nothing. */
  mustOutlast: number | undefined = undefined;
  /** Whether its caller is given a `CacheEntry` in place of the value. */
  wantsEntry = false;
  /** False for a `get`. */
  mayLoad = true;
  /** Whether another caller's load has answered it. */
  isShared = false;
  /** The entry that its load replaces. */
  previous: CachedEntry | undefined = undefined;
  /** When it arrived, in the invalidation log. A local hit needs none. */
  seq = 0;
  held: HeldArguments | undefined = undefined;

  constructor(
    /** As the user wrote it: for events. */
    readonly key: string,
    readonly home: Address,
    readonly policy: Policy,
    readonly source: Source,
    /** `this` for the loader and the policy's functions. */
    readonly self: unknown,
    /** What those functions are given: a method's arguments, or the id in a batch. */
    public args: readonly unknown[],
    /** What `getOrSet` was given. */
    readonly loader?: (context: LoadContext) => unknown,
  ) {
    this.address = home;
  }

  /** Notes how its arguments are, for a load that starts later. A batch's ids keep their identity. */
  hold(classes: ClassRegistry): void {
    if (!this.source.isBatch) this.held ??= HeldArguments.of(this.args, classes);
  }

  /** The value for its caller, which no other caller can change. */
  take(snapshot: Snapshot): unknown {
    return this.policy.immutable ? snapshot.frozen() : snapshot.take();
  }

  /** The same request, made by no load. */
  detached(): CacheRequest {
    const { key, home, policy, source, self, args, loader } = this;
    const request = new CacheRequest(key, home, policy, source, self, args, loader);
    request.address = this.address;
    request.held = this.held;
    return request;
  }

  /** Whether its scope is the one that `context.scope()` gave. */
  get isScopedByContext(): boolean {
    return this.policy.scope === undefined && this.address.scope !== undefined;
  }
}

/** What a request in a batch gets when the loader leaves its id out. */
export const ABSENT = Symbol('absent');
