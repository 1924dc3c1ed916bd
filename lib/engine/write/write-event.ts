import { type Address, type KeyRange, tagNamesOf, unqualify } from '../../policy/address.js';
import type { InvalidateEvent } from '../common/events.js';

/** A write, in the store's names. Its keys, or its tags, are all of one scope. */
export type Write =
  | { readonly operation: 'delete' | 'set' | 'markStale'; readonly addresses: readonly Address[] }
  | { readonly operation: 'invalidateTags' | 'markTagsStale'; readonly tags: readonly string[] }
  | { readonly operation: 'clear'; readonly range: KeyRange | undefined };

export function eventOf(write: Write, result: InvalidateEvent['result']): InvalidateEvent {
  return { type: 'invalidate', operation: write.operation, ...namesOf(write), result };
}

function namesOf(write: Write): Pick<InvalidateEvent, 'keys' | 'tags' | 'prefix' | 'scope'> {
  if ('addresses' in write) {
    const scope = write.addresses[0]?.scope;
    return { keys: write.addresses.map(({ key }) => unqualify(key).name), ...(scope && { scope }) };
  }
  if ('tags' in write) {
    const { scope } = unqualify(write.tags[0] ?? '');
    return { tags: tagNamesOf(write.tags), ...(scope && { scope }) };
  }
  const { range } = write;
  return range ? { ...(range.prefix && { prefix: range.prefix }), scope: range.scope ?? false } : {};
}
