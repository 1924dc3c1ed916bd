import { find, lastValueFrom } from 'rxjs';
import type { TestCacheMaker } from './test-cache-maker.js';

/** Makes the store of `StampedeTestingModule` act as a Redis that is down. Get it with `module.get(CacheOutage)`. */
export class CacheOutage {
  /** @internal */
  constructor(private readonly maker: TestCacheMaker) {}

  /** From now on `health()` is `degraded` with this reason, invalidations are queued, and `add` throws. */
  start(reason = 'a simulated outage'): void {
    for (const { store, cache } of this.maker.made) {
      // A module that is never initialised starts its cache at first use, too late to hear of this.
      void cache.open();
      store.setOutage(reason);
    }
  }

  /** Brings the store back with the data it had. Resolves once the queued invalidations have been replayed. */
  async end(): Promise<void> {
    for (const { store, cache } of this.maker.made) {
      store.setOutage(undefined);
      const { engine } = cache;
      if (engine.health().status === 'up') continue;
      await lastValueFrom(engine.telemetry.events$.pipe(find(({ type }) => type === 'recovery')));
    }
  }
}
