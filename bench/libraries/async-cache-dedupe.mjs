import { createCache } from 'async-cache-dedupe';
import { Redis } from '../lib/root-ioredis.mjs';
import { connected, ioredisOptions, tagsOf } from './settings.mjs';

export async function open({ url, namespace, ttl, load, tagged, guarded, pipelined }) {
  const client = await connected(new Redis(url, ioredisOptions({ guarded, pipelined })));
  const seconds = ttl / 1000;
  const cache = createCache({
    ttl: seconds,
    // A stale window costs every hit a second round trip.
    stale: guarded ? seconds : 0,
    storage: { type: 'redis', options: { client, invalidation: tagged && { referencesTTL: seconds } } },
  });
  cache.define(namespace, { references: tagged && tagsOf }, load);
  return {
    read: cache[namespace],
    remove: (key) => cache.clear(namespace, key),
    clear: () => cache.clear(),
    invalidateTag: (tag) => cache.invalidateAll(tag),
    close: () => client.quit(),
  };
}
