import { tagsOf } from '../policy/address.js';
import type { AppCache } from './app-cache.js';
import type { CacheIntegration, IntegrationHost } from './cache-integration.js';

/** Sets up those that the module's options list. */
export async function setUpIntegrations(cache: AppCache): Promise<void> {
  const host = hostOf(cache, false);
  for (const integration of cache.settings.integrations) {
    await integration.setUp?.(host);
    cache.classes.addDefaults(integration.classes ?? [], integration.name);
    cache.settings.engine.notFound.codec.add(integration.errors ?? []);
  }
}

/** Sets up one that the app didn't ask for, so a class that can't be taken is left out, and its values are refused. */
export async function addFoundIntegration(cache: AppCache, integration: CacheIntegration): Promise<void> {
  await integration.setUp?.(hostOf(cache, true));
  cache.settings.integrations.push(integration);
  cache.settings.engine.notFound.codec.add(integration.errors ?? []);
  for (const type of integration.classes ?? []) {
    try {
      cache.classes.addDefaults([type], integration.name);
    } catch (error) {
      cache.warnOnce(`Some values of ${integration.name} won't be cached. ${(error as Error).message}`);
    }
  }
}

function hostOf(cache: AppCache, isFound: boolean): IntegrationHost {
  cache.transactions.prepare();
  return {
    app: cache.classes,
    currentLoad: () => cache.currentLoad(),
    readsSetting: (name) => cache.currentLoad() && cache.engine.tracker.noteSetting(name),
    async invalidateTags(tags) {
      try {
        if (cache.settings.enabled) await cache.engine.writer.invalidateTags(tagsOf(tags));
      } catch (error) {
        // The write has succeeded whatever happens here, and what an outage refuses is replayed.
        cache.warnOnce(`After a write: ${String(error)}`);
      }
    },
    follow(feed) {
      const cursor = cache.settings.enabled ? cache.engine.cursors.follow(feed) : undefined;
      return async () => cursor?.catchUp();
    },
    transaction: (work) => cache.transactions.run(work, isFound),
    enterTransaction: () => cache.transactions.enter(isFound),
    onRestore: (type, listener) => void cache.classes.restoreListeners.set(type.prototype as object, listener),
    warn: cache.warnOnce,
  };
}
