import { CacheUnavailableError } from '../errors.js';
import { Activity } from './activity.js';
import { History } from './history.js';
import { Failures } from './failures.js';
import { LocalTier } from './local-tier.js';
import { Notices } from './notices.js';
import { ReplayingStore } from './replaying-store.js';
import type { EngineSettings } from './settings.js';
import { type CacheStore, type Notice, outdatesEntry } from './store.js';
import { Telemetry } from './telemetry.js';
import { Timers } from './timers.js';

/** The state that the steps of one engine have in common, kept up to date with what the store tells. */
export class Parts {
  readonly activity = new Activity();
  readonly notices = new Notices();
  readonly timers: Timers;
  readonly telemetry: Telemetry;
  readonly store: CacheStore;
  readonly history: History;
  readonly local: LocalTier;
  readonly failures: Failures;
  isClosed = false;
  private isInOutage = false;

  constructor(
    store: CacheStore,
    readonly settings: EngineSettings,
  ) {
    this.timers = new Timers(settings.clock);
    this.telemetry = new Telemetry(settings.logger);
    this.store = new ReplayingStore(store, settings);
    this.history = new History(settings.clock);
    this.local = new LocalTier(settings.local, this.history);
    this.failures = new Failures(settings, this.history);
    this.store.listen((notice) => this.hear(notice));
  }

  /** Takes in news, whether from the store or of this process's own doing. */
  hear(notice: Notice): void {
    if (notice.kind === 'health' && !this.isClosed) {
      this.checkHealth();
    } else if (notice.kind === 'ended' && notice.ending === 'failed') {
      this.failures.count(notice.id);
    } else if (notice.kind === 'ended' && (notice.ending === 'stored' || outdatesEntry(notice.ending))) {
      this.failures.forget(notice.id);
      this.local.drop(notice.id);
    } else if (notice.kind === 'key') {
      this.failures.forget(notice.key);
    }
    this.history.note(notice);
    this.notices.tell(notice);
  }

  /** Returns if the error is an outage and calls are to carry on through it; else throws it. */
  carryOn(error: unknown): void {
    const isTolerated = this.settings.onUnavailable === 'continue' || this.isClosed;
    if (!(isTolerated && error instanceof CacheUnavailableError)) throw error;
  }

  private checkHealth(): void {
    const { trouble } = this.store;
    if (this.isInOutage === (trouble !== undefined)) return;
    this.isInOutage = trouble !== undefined;
    if (trouble !== undefined) return this.telemetry.outage(trouble);
    // What was loaded in an outage was never shared, and is not to outlive it.
    this.history.note({ kind: 'all' });
    this.telemetry.recovery();
  }
}
