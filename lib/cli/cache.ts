import type { Engine } from '../engine/engine.js';
import type { Address } from '../policy/address.js';
import type { Backend } from '../protocol/backend.js';
import { quoted } from './output.js';

/** A scan for a hint looks at about this many keys of a server, so that it takes moments however many there are. */
export const MAX_SCANNED = 100_000;
const MAX_SUGGESTIONS = 5;

export interface LockState {
  /** Until it ends, unless its owner renews it. */
  readonly leaseLeft: number;
  /** Whether an invalidation of the key has come since its load began. */
  readonly overtaken: boolean;
}

/** What a search has found. Unless it looked at every key, there may be more. */
export interface Sample {
  readonly names: readonly string[];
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
  /** The versions, as they are stored, under which the key has a record. */
  listVersions(address: Address): Promise<Sample>;
  /** Gives a warning if nobody uses it. */
  checkNamespace(): Promise<string[]>;
}

/** With the same writer as a replica's. */
export interface Cache extends Connected {
  readonly engine: Engine;
}

export function emptyNamespace(own: string, where: string, found: Iterable<string>): string {
  const others = [...found].sort().slice(0, MAX_SUGGESTIONS).map(quoted).join(', ');
  const hint = others ? `Is it misspelt? There are entries in ${others}.` : 'Is it the right server and database?';
  return `The namespace ${quoted(own)} has no entries ${where}. ${hint}`;
}
