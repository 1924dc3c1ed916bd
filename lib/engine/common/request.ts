import type { Address } from '../../policy/address.js';
import type { Policy } from '../../policy/policy.js';
import type { HeldArguments } from '../../values/keys/arguments.js';
import type { Snapshot } from '../../values/encoding/snapshot.js';
import type { Dependent } from '../scope/dependencies.js';
import type { LoadContext, LoadPurpose } from '../scope/load-context.js';
import type { LoadScope } from '../scope/load-scope.js';
import type { KeyVersion } from './cached-entry.js';

/** Where a value comes from, and how its key is made. The calls of one method, or of one batch, share one. */
export interface Source {
  /** The mark of the code that makes its values. A plain key has none. */
  readonly code?: string;
  /** Whether it may give `ABSENT`, where any other throws an error for a row that is not there. */
  readonly mayOmit?: boolean;
  /** What part of a load each of its hits saves, where that is less than the whole. */
  readonly share?: number;
  load(request: CacheRequest, context: LoadContext): unknown;
  /** The address that a call with these arguments would have now. */
  addressOf(request: CacheRequest, args: readonly unknown[]): Address;
}

/** What a source that `mayOmit` gives for a row that is not there. */
export const ABSENT = Symbol('absent');

/**
 * One caller's request for one key. Not an object literal: once a cold start's misses have kept a literal's objects
 * alive, V8 makes them all in its old generation, and every later hit takes twice as long.
 */
export class CacheRequest {
  /** Whether its caller is given a `CacheEntry` in place of the value. */
  readonly wantsEntry: boolean = false;
  /** False for a `get`. */
  readonly mayLoad: boolean = true;
  /** The load of this cache that made the call. */
  readonly parent: LoadScope | undefined = undefined;
  /** What takes on the dependencies of its value, for the load that made the call. */
  readonly dependent: Dependent | undefined = undefined;
  /** What that load knows its key by. */
  readonly keyVersion: KeyVersion | undefined = undefined;
  /** An entry that is fresh no longer than this is renewed first, for the refresh that makes the call would gain nothing. */
  readonly mustOutlast: number | undefined = undefined;
  /** When it arrived, in the invalidation log, and how its arguments were then. A local hit needs neither. */
  readonly seq: number = 0;
  readonly held: HeldArguments | undefined = undefined;
  /** Of its load. It has no initial value, so that a hit doesn't pay for it. */
  readonly purpose?: LoadPurpose;

  constructor(
    /** As the user wrote it: for events. */
    readonly key: string,
    readonly address: Address,
    readonly policy: Policy,
    readonly source: Source,
    /** `this` for the loader and the policy's functions. */
    readonly self: unknown,
    /** What those functions are given: a method's arguments, or the id in a batch. */
    readonly args: readonly unknown[],
    /** What `getOrSet` was given. */
    readonly loader?: (context: LoadContext) => unknown,
  ) {}

  with(changes: Partial<CacheRequest>): CacheRequest {
    const { key, address, policy, source, self, args, loader } = this;
    return Object.assign(new CacheRequest(key, address, policy, source, self, args, loader), this, changes);
  }

  /** The value for its caller, which no other caller can change. */
  take(snapshot: Snapshot): unknown {
    return this.policy.immutable ? snapshot.frozen() : snapshot.take();
  }

  /** Whether its scope is the one that `context.scope()` gave. */
  get isScopedByContext(): boolean {
    return this.policy.scope === undefined && this.address.scope !== undefined;
  }
}
