/** Makes the store of `StampedeTestingModule` act as a Redis that is down. Get it with `module.get(CacheOutage)`. */
export class CacheOutage {
  /** Made by `StampedeTestingModule`. */
  constructor(private readonly setOutage: (reason: string | undefined) => void) {}

  /** From now on `health()` is `degraded` with this reason, invalidations are queued, and `add` throws. */
  start(reason = 'a simulated outage'): void {
    this.setOutage(reason);
  }

  /** Brings the store back with the data it had. The cache replays what was queued. */
  end(): void {
    this.setOutage(undefined);
  }
}
