import type { Address, KeyRange } from '../policy/address.js';
import type { Board } from './board.js';
import type { Entry, NewEntry } from './entry.js';
import type { LockOutcome, Message } from './message.js';
import type { PermitGrant, PermitRequest } from './permits.js';

/** Stands for every entry's id in `replaces`. */
export const ANY_ENTRY = '*';
/** Stands for the id of an entry that is not there. */
export const NO_ENTRY = '';
/** Two renewals in a row may come late before a lock or a permit is lost. */
export const RENEWALS_PER_LEASE = 3;

export interface ClaimRequest {
  /** Letters and digits that name the lock's owner, unique to this claim. */
  readonly token: string;
  /** The id of the entry that the caller has seen and wants replaced, or `NO_ENTRY`. */
  readonly replaces: string;
  readonly lease: number;
  /** The fence must last this long. */
  readonly keepFor: number;
  /** Grant the load even if the lock is busy. */
  readonly force: boolean;
}

export type Claim =
  | { readonly kind: 'entry'; readonly entry: Entry }
  | { readonly kind: 'busy'; readonly retryIn: number }
  /** It `isReplacing` if the entry that the claim named was still there. */
  | { readonly kind: 'granted'; readonly fence: string; readonly isReplacing?: true };

export interface TagState {
  readonly version: string;
  /** By this process's clock, erring late; `-Infinity` if the store remembers no invalidation. */
  readonly invalidatedAt: number;
}

/** What every change does to a key's entry. Each also ends its other versions, its loads' fences and its `keyTagOf`. */
export type Change =
  | { readonly kind: 'delete' }
  /** With a `fence` from `rotateFence`, it is a delete unless the key still has that one. */
  | { readonly kind: 'set'; readonly newEntry: NewEntry; readonly fence?: string }
  /** The aged entry's id starts with `newId`, and ends with the marks of its old one. */
  | { readonly kind: 'markStale'; readonly newId: string };

/** Told, after each step of a `clear`, how many entries it has removed so far. */
export type ClearProgress = (removed: number) => void;

/**
 * What a fleet shares. Each method is atomic, but for `clear`. One that can't be carried out rejects with a
 * `CacheUnavailableError` and may still take effect later.
 */
export interface Backend {
  /** Why the store, or a part of it, is not working now. */
  readonly outageReason: string | undefined;
  /** How long the store may take to answer; `Infinity` for one in this process. */
  readonly timeout: number;
  /** Missing where no other process shares the store. */
  readonly board?: Board;

  onMessage(listener: (message: Message) => void): void;
  /**
   * For a backend with replicas. The listener is called before a new primary is used, which may lack the last writes of
   * the old one. That one last answered at `lastSeenAt`, by this process's clock.
   */
  onFailover?(listener: (lastSeenAt: number) => void): void;
  /** With `onFailover`. Looks for one that has not been noticed yet, and gives `false` while one is under way. */
  confirmPrimary?(): Promise<boolean>;

  /** For a backend that may tell only a load's waiters of its end. Tells everybody that the entry was replaced. */
  announceReplaced?(address: Address): Promise<void>;

  /**
   * While the store holds the entry that is `known`, that very object is given, and its value does not travel. An entry
   * that is damaged but has an id is given as long expired, so that a claim can name it.
   */
  read(address: Address, known?: Entry): Promise<Entry | undefined>;
  /** Whether a load holds the record's lock. */
  isLocked(address: Address): Promise<boolean>;
  readTag(tag: string): Promise<string | undefined>;
  /** `timeOfMark` for the tag's present version, by this process's clock, erring early. */
  markedAt(tag: string, held: string): Promise<number | undefined>;
  /** Gives a tag a version if it has none, and keeps it for at least `keepFor`. */
  keepTag(tag: string, keepFor: number): Promise<TagState>;

  /** Gives the entry, unless the caller wants that one replaced; else takes the lock, unless a live load holds it. */
  claim(address: Address, request: ClaimRequest): Promise<Claim>;
  /** Extends the lock, if `token` still holds it. */
  renew(address: Address, token: string, lease: number): Promise<void>;
  /** Stores the new entry unless a change or another entry has overtaken the load, and says whether it did. Frees its lock. */
  commit(address: Address, token: string, fence: string, newEntry: NewEntry): Promise<boolean>;
  /** Frees the caller's own lock, and drops an entry that the outcome outdates, unless the load was overtaken. */
  release(address: Address, token: string, fence: string, outcome: LockOutcome): Promise<void>;

  /** Renews, frees and takes permits of a name, in turn with other processes. `clear` leaves them alone. */
  holdPermits(name: string, request: PermitRequest): Promise<PermitGrant>;

  /** Stores the new entry if there is no entry but the one that it `replaces`, and says whether it did. */
  add(address: Address, replaces: string, newEntry: NewEntry): Promise<boolean>;
  /** A `set` that is held up on its way may take effect as a delete. */
  change(address: Address, change: Change): Promise<void>;
  /** Gives the key a new plain fence, whatever its version, for at least `keepFor`. Every change removes that fence. */
  rotateFence(address: Address, keepFor: number): Promise<string>;
  /** The store remembers when that was for at least `memory`, which is `TAG_MEMORY` by default. */
  invalidateTag(tag: string, memory?: number): Promise<void>;
  /** Gives the tag a soft version, for no less time than its last had left. One that has no version gets a hard one. */
  markTagStale(tag: string): Promise<void>;
  /** Ends the entries and overtakes the loads of a range of keys; with no range, those of all keys, and the tags too. */
  clear(range?: KeyRange, onProgress?: ClearProgress): Promise<void>;

  /** Resolves once the first connections are open or have failed. */
  opened(): Promise<void>;
  /** Lets what was asked finish, then frees every handle. */
  close(): Promise<void>;
}
