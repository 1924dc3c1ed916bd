import { CacheUnavailableError } from '../errors.js';
import { Activity } from './activity.js';
import { Changes } from './changes.js';
import { Failures } from './failures.js';
import { LocalTier } from './local-tier.js';
import { Notices } from './notices.js';
import { ReplayingStore } from './replaying-store.js';
import type { EngineSettings } from './settings.js';
import type { CacheStore, Notice } from './store.js';
import { Telemetry } from './telemetry.js';
import { Timers } from './timers.js';

/** The state that the steps of one engine have in common, kept up to date with what the store tells. */
export class Parts {
  readonly activity = new Activity();
  readonly notices = new Notices();
  readonly timers: Timers;
  readonly telemetry: Telemetry;
  readonly store: CacheStore;
  readonly changes: Changes;
  readonly local: LocalTier;
  readonly failures: Failures;
  isClosed = false;

  constructor(
    store: CacheStore,
    readonly settings: EngineSettings,
  ) {
    this.timers = new Timers(settings.clock);
    this.telemetry = new Telemetry(settings.logger);
    this.store = new ReplayingStore(store, settings);
    this.changes = new Changes(settings.clock);
    this.local = new LocalTier(settings.local, this.changes);
    this.failures = new Failures(settings, this.changes);
    this.store.listen((notice) => this.hear(notice));
  }

  /** Takes in news, whether from the store or of this process's own doing. */
  hear(notice: Notice): void {
    if (notice.kind === 'health' && !this.isClosed) {
      // What was loaded in an outage was never shared, and is not to outlive it.
      if (this.telemetry.report(this.store.trouble) === 'recovery') this.changes.note({ kind: 'all' });
    } else if (notice.kind === 'ended' && notice.ending === 'failed') {
      this.failures.count(notice.id);
    } else if (notice.kind === 'ended' && notice.ending !== 'overtaken') {
      this.failures.forget(notice.id);
      this.local.drop(notice.id);
    } else if (notice.kind === 'key') {
      this.failures.forget(notice.key);
    }
    this.changes.note(notice);
    this.notices.tell(notice);
  }

  /** Returns if the error is an outage and calls are to carry on through it; else throws it. */
  carryOn(error: unknown): void {
    const isTolerated = this.settings.onUnavailable === 'continue' || this.isClosed;
    if (!(isTolerated && error instanceof CacheUnavailableError)) throw error;
  }
}
