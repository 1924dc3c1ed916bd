import { textOf } from '../support/off-heap.js';
import type { Entry } from './entry.js';

/** A smaller text takes no more heap than the request that waits for it. */
export const PARKED_FROM = 8 * 1024;

/**
 * The entry with these bytes for its text, which is made each time that it is read. A burst of reads brings all its
 * entries before the versions of their tags, and they may not fit on the heap together.
 */
export function park<Parked extends Entry>(entry: Parked, bytes: Buffer): Parked {
  return {
    ...entry,
    parkedBytes: bytes.length,
    get text() {
      return textOf(bytes);
    },
  };
}
