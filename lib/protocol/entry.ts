/** A tag, and the version that it had before an entry's load. The entry is valid while the tag keeps that version. */
export type TagVersion = readonly [tag: string, version: string];

/** The first letter of the text of an entry that says there is no value. */
export const NOT_FOUND = 'n';

/** A value to be stored. Its lifetimes count from the moment that it is, in milliseconds. */
export interface NewEntry {
  /** Letters and digits, unique to this write. It ends with its marks: see marks.ts. */
  readonly id: string;
  readonly text: string;
  readonly ttl: number;
  readonly staleWhileRevalidate: number;
  readonly staleIfError: number;
  /** How long its load took. */
  readonly delta: number;
  readonly tagVersions: readonly TagVersion[];
}

export interface Entry extends NewEntry {
  /** By this process's clock. */
  readonly storedAt: number;
  /** The size of a text that is still outside the heap: see parked.ts. */
  readonly parkedBytes?: number;
}

export interface Sizes {
  readonly maxEntries: number;
  readonly maxBytes: number;
}

/** Written out, since on Node 20 a spread with an added field gives each object a shape of its own, and slows every hit. */
export function entryOf(newEntry: NewEntry, storedAt: number): Entry {
  const { id, text, ttl, staleWhileRevalidate, staleIfError, delta, tagVersions } = newEntry;
  return { id, text, ttl, staleWhileRevalidate, staleIfError, delta, tagVersions, storedAt };
}

/** `markStale` may move `storedAt`, and then puts "Z" and by how much into the id. */
function movedBy({ id }: Entry): number {
  return Number(/Z(\d+)/.exec(id)?.[1] ?? 0);
}

/** When its load ended. */
export function loadedAtOf(entry: Entry): number {
  return entry.storedAt - movedBy(entry);
}

/** The entry as if its ttl had ended by `time`, or else with its load. Before a moved `storedAt`, the ttl is negative. */
export function expiredBy(entry: Entry, time: number): Entry {
  // Up to a millisecond short, so that no rounding of `storedAt + ttl` leaves it fresh.
  const lived = Math.ceil(time - entry.storedAt) - 1;
  const ttl = lived < 0 ? Math.max(lived, 0 - movedBy(entry)) : lived;
  return ttl < entry.ttl ? entryOf({ ...entry, ttl }, entry.storedAt) : entry;
}

/** How long an entry is of any use. */
export function lifetimeOf({ ttl, staleWhileRevalidate, staleIfError }: Omit<NewEntry, 'id' | 'tagVersions'>): number {
  return ttl + Math.max(staleWhileRevalidate, staleIfError);
}
