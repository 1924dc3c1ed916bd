import { asapScheduler, asyncScheduler } from 'rxjs';
import { systemClock } from '../engine/settings.js';
import { AppCache } from '../nest/app-cache.js';
import type { Settings } from '../nest/settings.js';
import { CacheMaker } from '../nest/stampede.module.js';
import { MemoryStore } from '../stores/memory/memory-store.js';
import type { ClassRegistry } from '../values/classes.js';

/** Keeps an app's options, but for those that would make its tests slow or uncertain. */
export class TestCacheMaker extends CacheMaker {
  readonly made: { store: MemoryStore; cache: AppCache }[] = [];

  override make(settings: Settings, classes: ClassRegistry): AppCache {
    const { refresh } = settings.engine;
    const engine: Settings['engine'] = {
      ...settings.engine,
      // At 0, jitter shortens nothing and XFetch never fires, whatever a policy says.
      random: () => 0,
      // It needs no timer, so `idle()` resolves under fake ones.
      refresh: refresh.scheduler === asyncScheduler ? { ...refresh, scheduler: asapScheduler } : refresh,
    };
    const store = new MemoryStore(systemClock, settings.sizes);
    const cache = new AppCache({ ...settings, redis: undefined, engine }, classes, () => store);
    this.made.push({ store, cache });
    return cache;
  }
}
