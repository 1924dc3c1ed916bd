import type { Snapshot } from '../values/snapshot.js';
import type { Call } from './call.js';
import type { Copy, Sighting } from './copy.js';
import type { Wait } from './waits.js';

/** What a loader gave. */
export type LoadResult =
  | { readonly kind: 'value'; readonly snapshot: Snapshot }
  /** A value that can't be copied: it is for the call whose load made it, and no other. */
  | { readonly kind: 'own'; readonly value: unknown }
  | { readonly kind: 'absent' }
  | { readonly kind: 'error'; readonly error: unknown; readonly isFailure: boolean };

/** What a miss ends in: a load's result, or an entry that another process stored. */
export type MissResult = LoadResult | { readonly kind: 'copy'; readonly copy: Copy };

/** How a flight ended, and who may take its result: the callers that arrived before `askedOrder`. */
export interface Landing {
  readonly result:
    | LoadResult
    | { readonly kind: 'found'; readonly sighting: Sighting }
    | { readonly kind: 'busy'; readonly wait: Wait };
  readonly askedOrder: number;
  readonly leader: Call;
}

/** An `askedOrder` that lets in every caller who has joined. */
export const EVERYONE = Infinity;
