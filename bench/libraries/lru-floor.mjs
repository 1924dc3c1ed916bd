import { LRUCache } from 'lru-cache';
import { LOCAL_ENTRIES } from './settings.mjs';

/** The least that a local hit can cost: a `get`, which the caller awaits. No expiry, no copy. */
export function open({ load }) {
  const cache = new LRUCache({ max: LOCAL_ENTRIES });
  async function fill(key) {
    const value = await load(key);
    cache.set(key, value);
    return value;
  }
  return { read: (key) => cache.get(key) ?? fill(key), close: () => cache.clear() };
}
