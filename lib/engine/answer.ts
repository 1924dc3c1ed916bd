import type { Snapshot } from '../values/snapshot.js';
import type { Call } from './call.js';
import type { Sighting } from './copy.js';
import type { Wait } from './waits.js';

/** What a loader gave. */
export type Loaded =
  | { readonly kind: 'value'; readonly snapshot: Snapshot }
  /** A value that can't be copied: it is for the call whose load made it, and no other. */
  | { readonly kind: 'own'; readonly value: unknown }
  | { readonly kind: 'absent' }
  | { readonly kind: 'error'; readonly error: unknown; readonly isFailure: boolean };

/** How one attempt at a key ended. */
export type Result =
  Loaded | { readonly kind: 'found'; readonly sighting: Sighting } | { readonly kind: 'busy'; readonly wait: Wait };

/** A result, and who may take it: the callers that arrived before the order `askedAt`. */
export interface Answer {
  readonly result: Result;
  readonly askedAt: number;
  readonly leader: Call;
}

/** An `askedAt` that lets in every caller who has joined. */
export const EVERYONE = Infinity;
