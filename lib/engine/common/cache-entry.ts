/** A value, with where it came from and how it stands. Times are in milliseconds. */
export interface CacheEntry<Value = unknown> {
  /** What `getOrSet` would give. */
  readonly value: Value;
  /** A copy in this process, the store, another caller's load, this call's own load, or a call that skipped the cache. */
  readonly source: 'local' | 'store' | 'shared' | 'load' | 'bypass';
  /** Whether it is past its ttl or marked stale, or was built from a value that was. */
  readonly stale: boolean;
  /** Whether the store holds it. */
  readonly stored: boolean;
  /** How long ago its load ended. */
  readonly age: number;
  /** How much longer it is fresh; 0 if it is stale, or was not kept. */
  readonly freshFor: number;
  /** Its own, and those that it was given or has inherited during its load. */
  readonly tags: readonly string[];
}

/** The entry of a value that nothing keeps. */
export function unstoredEntry<Value>(
  value: Value,
  source: CacheEntry['source'],
  tags: readonly string[] = [],
): CacheEntry<Value> {
  return { value, source, stale: false, stored: false, age: 0, freshFor: 0, tags };
}
