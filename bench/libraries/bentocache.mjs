import { BentoCache, bentostore } from 'bentocache';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis';
import { Redis } from 'ioredis';
import { connected, ioredisOptions, LOCAL_ENTRIES, tagsOf } from './settings.mjs';

export async function open({ url, namespace, ttl, load, local, shared, tagged, guarded }) {
  const connection = await connected(new Redis(url, ioredisOptions({ guarded })));
  const store = bentostore().useL2Layer(redisDriver({ connection }));
  if (local) {
    store.useL1Layer(memoryDriver({ maxItems: LOCAL_ENTRIES, serialize: !shared }));
    store.useBus(redisBusDriver({ connection }));
  }
  // With a grace period and its default `timeout: 0`, an expired value is served while a new one loads.
  const guards = guarded ? { grace: ttl * 2, l2CircuitBreakerDuration: '1s' } : {};
  // The store's name is also that of its bus channel.
  const bento = new BentoCache({
    default: namespace,
    stores: { [namespace]: store },
    prefix: namespace,
    ttl,
    ...guards,
  });
  const cache = bento.use(namespace);
  return {
    read: tagged
      ? (key) => cache.getOrSet({ key, factory: () => load(key), tags: tagsOf(key) })
      : (key) => cache.getOrSet({ key, factory: () => load(key) }),
    remove: (key) => cache.delete({ key }),
    clear: () => cache.clear(),
    invalidateTag: (tag) => cache.deleteByTag({ tags: [tag] }),
    close: () => bento.disconnectAll(),
  };
}
