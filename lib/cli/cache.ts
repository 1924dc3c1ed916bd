import type { Engine } from '../engine/engine.js';
import type { Address } from '../policy/address.js';
import type { Backend } from '../protocol/backend.js';

export interface LockState {
  /** Until it ends, unless its owner renews it. */
  readonly leaseLeft: number;
  /** Whether an invalidation of the key has come since its load began. */
  readonly overtaken: boolean;
}

/** The versions under which a key has an entry. Only a search tells, so there may be more. */
export interface Versions {
  readonly versions: string[];
  readonly isComplete: boolean;
}

/** One namespace of a server: a replica's backend, and what the commands read beyond what a replica does. */
export interface Connected {
  readonly backend: Backend;
  readLock(address: Address): Promise<LockState | undefined>;
  /** A quick look, with no search: whether the key has had a version, or been a part of another entry, since it changed. */
  mayHaveVersions(address: Address): Promise<boolean>;
  /** Pages of the places that may hold an entry, among them all whose keys start with `prefix`. A page may be empty. */
  listAddresses(prefix: string): AsyncIterable<Address[]>;
  /** Turns a time by the clock of the server that holds this tag into one by this process's. */
  localTimeOf(tag: string, serverTime: number): Promise<number>;
  readVersions(address: Address): Promise<Versions>;
  /** Gives a warning if nobody uses it. */
  checkNamespace(): Promise<string[]>;
}

/** With the same writer as a replica's. */
export interface Cache extends Connected {
  readonly engine: Engine;
}
