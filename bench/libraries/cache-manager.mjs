import { createKeyv } from '@keyv/redis';
import { createCache } from 'cache-manager';
import { Keyv } from 'keyv';
import { LRUCache } from 'lru-cache';
import { LOCAL_ENTRIES } from './settings.mjs';

export function createStores({ url, namespace, local }) {
  const redis = createKeyv(url, { namespace });
  if (!local) return [redis];
  const memory = new Keyv({ store: new LRUCache({ max: LOCAL_ENTRIES }), useKeyPrefix: false });
  // As in cache-manager's own default store: no JSON in memory, so callers share one object.
  memory.serialize = undefined;
  memory.deserialize = undefined;
  return [memory, redis];
}

export async function open({ url, namespace, ttl, load, local, guarded }) {
  const stores = createStores({ url, namespace, local });
  await stores.at(-1).store.getClient();
  const refresh = guarded ? { refreshThreshold: ttl * 0.3, refreshAllStores: true } : {};
  const cache = createCache({ stores, ttl, ...refresh });
  return {
    read: (key) => cache.wrap(key, () => load(key)),
    remove: (key) => cache.del(key),
    clear: () => cache.clear(),
    close: () => cache.disconnect(),
  };
}
