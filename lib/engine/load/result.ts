import type { CacheError } from '../../errors.js';
import type { NewEntry } from '../../protocol/entry.js';
import type { Snapshot } from '../../values/snapshot.js';
import type { CachedEntry } from '../local/cached-entry.js';
import type { Inheritance } from './dependencies.js';

/** What is to be stored for a value, or with `notFoundTtl` for its absence. */
export interface Storable {
  readonly newEntry: NewEntry;
  readonly snapshot: Snapshot;
}

interface Loaded {
  readonly storable?: Storable;
  /** The value is too large, or can't be kept faithfully. */
  readonly isRefused?: boolean;
  /** Set by the commit: the entry if it was kept, and in any case what a load that uses the result takes on. */
  kept?: CachedEntry;
  inheritance?: Inheritance;
}

/** What a miss ends in. */
export type LoadResult =
  /** Another process has stored it. */
  { readonly kind: 'entry'; readonly entry: CachedEntry } | LoaderResult;

export type LoaderResult = Loaded &
  (
    | { readonly kind: 'value'; readonly snapshot: Snapshot }
    /** No copy of it was made, so it is for one caller. `error` is what `onUncacheable: 'throw'` makes of that. */
    | { readonly kind: 'uncacheable'; readonly value: unknown; readonly error?: CacheError }
    | { readonly kind: 'absent' }
    | { readonly kind: 'error'; readonly error: unknown; readonly isFailure: boolean }
  );
