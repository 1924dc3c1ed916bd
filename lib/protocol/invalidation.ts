import { Address, type KeyRange } from '../policy/address.js';
import type { Backend } from './backend.js';

/** What must be ended, as text, so that two of the same are one. A range is given as JSON. */
export type Invalidation = `key ${string}` | `tag ${string}` | `range ${string}` | 'all';

/** The keys of a partial clear; `undefined` for any other invalidation. */
export function rangeOf(invalidation: Invalidation): KeyRange | undefined {
  return invalidation.startsWith('range') ? (JSON.parse(nameIn(invalidation)) as KeyRange) : undefined;
}

/**
 * Any change of a key is replayed as a delete: by then another process may have stored a newer value. A tag's mark is
 * replayed as an invalidation, since its stale windows would start late.
 */
export function replayOn(backend: Backend, invalidation: Invalidation): Promise<void> {
  if (invalidation.startsWith('tag')) return backend.invalidateTag(nameIn(invalidation));
  if (invalidation.startsWith('key')) return backend.change(new Address(nameIn(invalidation), ''), { kind: 'delete' });
  return backend.clear(rangeOf(invalidation));
}

function nameIn(invalidation: Invalidation): string {
  return invalidation.slice(invalidation.indexOf(' ') + 1);
}
