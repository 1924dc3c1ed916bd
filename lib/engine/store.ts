import type { Address } from '../policy/address.js';
import type { LoadOutcome } from './events.js';

/** A tag, and the version that it had before an entry's load. The entry is valid while the tag keeps that version. */
export type Stamp = readonly [tag: string, version: string];

/** A value to be stored. Its lifetimes count from the moment that it is, in milliseconds. */
export interface Draft {
  /** Letters and digits, unique to this write. */
  readonly id: string;
  readonly text: string;
  readonly ttl: number;
  readonly staleWhileRevalidate: number;
  readonly staleIfError: number;
  /** How long its load took. */
  readonly delta: number;
  readonly stamps: readonly Stamp[];
}

export interface Entry extends Draft {
  /** By this process's clock. */
  readonly storedAt: number;
}

/** Stands for every entry's id in `replaces`. */
export const ANY_ENTRY = '*';

export interface ClaimRequest {
  /** Letters and digits that name the lock's owner, unique to this claim. */
  readonly token: string;
  /** The id of the entry that the caller has seen and wants replaced; `''` if it saw none. */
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
  | { readonly kind: 'granted'; readonly fence: string };

/**
 * How the load under a lock ended, or that its process `abandoned` the lock, at shutdown or in an outage. An `unstored`
 * or `answered` one shows that the old entry is out of date.
 */
export type Ending = LoadOutcome | 'abandoned';

export interface TagState {
  readonly version: string;
  /** By this process's clock, erring late; `-Infinity` if the store remembers no invalidation. */
  readonly invalidatedAt: number;
}

/** What every change does to a key's entry. Each also ends the entries of its other versions, and its loads' fences. */
export type Change =
  | { readonly kind: 'delete' }
  | { readonly kind: 'set'; readonly draft: Draft }
  | { readonly kind: 'markStale'; readonly newId: string };

/** News from a store. It may come late or never, so no guarantee rests on it. A process may hear of its own doings. */
export type Notice =
  | { readonly kind: 'ended'; readonly id: string; readonly ending: Ending }
  | { readonly kind: 'key'; readonly key: string }
  | { readonly kind: 'tag'; readonly tag: string }
  /** Anything may have changed: the store was cleared, or notices were missed. */
  | { readonly kind: 'all' }
  /** `trouble` has changed. */
  | { readonly kind: 'health' };

/**
 * What a fleet shares. Each method is atomic, but for `clear`. One that can't be carried out rejects with a
 * `CacheUnavailableError` and may still take effect later.
 */
export interface CacheStore {
  /** Why the store, or a part of it, is not working now. */
  readonly trouble: string | undefined;

  listen(listener: (notice: Notice) => void): void;

  /** An entry that is damaged but has an id is given as long expired, so that a claim can name it. */
  read(address: Address): Promise<Entry | undefined>;
  readTag(tag: string): Promise<string | undefined>;
  /** Gives a tag a version if it has none, and keeps it for at least `keepFor`. */
  stamp(tag: string, keepFor: number): Promise<TagState>;

  /** Gives the entry, unless the caller wants that one replaced; else takes the lock, unless a live load holds it. */
  claim(address: Address, request: ClaimRequest): Promise<Claim>;
  /** Extends the lock, if `token` still holds it. */
  renew(address: Address, token: string, lease: number): Promise<void>;
  /** Stores the draft if the fence is unchanged, and says whether it did. Either way frees the caller's own lock. */
  commit(address: Address, token: string, fence: string, draft: Draft): Promise<boolean>;
  /** Frees the caller's own lock, and drops an entry that the ending outdates if the fence is unchanged. */
  release(address: Address, token: string, fence: string, ending: Ending): Promise<void>;

  /** Stores the draft if there is no entry but the one that it `replaces`, and says whether it did. */
  add(address: Address, replaces: string, draft: Draft): Promise<boolean>;
  change(address: Address, change: Change): Promise<void>;
  invalidateTag(tag: string): Promise<void>;
  clear(): Promise<void>;

  /** Resolves once the first connections are open or have failed. */
  opened(): Promise<void>;
  /** Lets what was asked finish, then frees every handle. */
  close(): Promise<void>;
}

/** Written out, since on Node 20 a spread with an added field gives each object a shape of its own, and slows every hit. */
export function entryOf(draft: Draft, storedAt: number): Entry {
  const { id, text, ttl, staleWhileRevalidate, staleIfError, delta, stamps } = draft;
  return { id, text, ttl, staleWhileRevalidate, staleIfError, delta, stamps, storedAt };
}

/** How long an entry is of any use. */
export function lifetimeOf({ ttl, staleWhileRevalidate, staleIfError }: Omit<Draft, 'id' | 'stamps'>): number {
  return ttl + Math.max(staleWhileRevalidate, staleIfError);
}

export function outdatesEntry(ending: Ending): boolean {
  return ending === 'unstored' || ending === 'answered';
}

/** What an entry counts for against `maxBytes`: about its size as stored. */
export function bytesOf(address: Address, { text, stamps }: Draft): number {
  return stamps.reduce(
    (bytes, [tag, version]) => bytes + tag.length + version.length,
    address.id.length + Buffer.byteLength(text),
  );
}
