import type { Inheritance } from '../scope/dependencies.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { Found } from '../lookup/lookup.js';
import type { LoaderResult } from '../common/new-entry.js';
import type { LockWait } from './lock-wait.js';

/** What a caller can be given. */
export type Result =
  | LoaderResult
  /** The load's value, which is now cached. */
  | { readonly kind: 'stored'; readonly entry: CachedEntry }
  /** Another process has stored it. */
  | { readonly kind: 'entry'; readonly entry: CachedEntry };

/** What a claim may end in without a load. */
export type NoLoad =
  /** There is an entry after all. With no `found`, it takes a read to tell. */
  { readonly kind: 'found'; readonly found?: Found } | { readonly kind: 'busy'; readonly wait: LockWait };

/** What `load` gives, and who may share it. */
export interface Outcome {
  readonly result: Result | NoLoad;
  /** Callers that arrived after this `seq` may not take the result. */
  readonly sharedUntil: number;
  /** What those who joined the load are to do if they may not take it either: join another, or each load for itself. */
  readonly others?: 'retry' | 'loadAlone';
  /** What the load has cached, which for an error is a "not found". */
  readonly entry?: CachedEntry;
  /** What a load that uses the result takes on. */
  readonly inheritance?: Inheritance;
}

/** A `sharedUntil` that lets in every caller who has joined. */
export const EVERYONE = Infinity;
