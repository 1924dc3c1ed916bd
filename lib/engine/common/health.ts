import { CacheUnavailableError } from '../../errors.js';
import type { Backend } from '../../protocol/backend.js';
import type { CacheHealth } from './events.js';
import type { InvalidationLog } from './invalidation-log.js';
import type { EngineSettings } from './settings.js';
import type { Telemetry } from './telemetry.js';

/** Whether the cache is up, in an outage or closed, and what that means for a call. */
export class Health {
  isClosed = false;
  private isInOutage = false;

  constructor(
    private readonly backend: Backend,
    private readonly log: InvalidationLog,
    private readonly telemetry: Telemetry,
    private readonly onUnavailable: EngineSettings['onUnavailable'],
  ) {}

  report(): CacheHealth {
    const reason = this.backend.outageReason;
    return reason === undefined ? { status: 'up' } : { status: 'degraded', reason };
  }

  /** Returns only if the error is an outage, and calls are to go on through those. */
  rethrowUnlessOutage(error: unknown): void {
    const isTolerated = this.onUnavailable === 'continue' || this.isClosed;
    if (!(isTolerated && error instanceof CacheUnavailableError)) throw error;
  }

  /** Reports the start or the end of an outage. */
  check(): void {
    const reason = this.backend.outageReason;
    if (this.isClosed || this.isInOutage === (reason !== undefined)) return;
    this.isInOutage = reason !== undefined;
    if (reason !== undefined) return this.telemetry.outage(reason);
    // What was loaded in an outage was never shared, and is not to outlive it.
    this.log.record({ kind: 'all' });
    this.telemetry.recovery();
  }
}
