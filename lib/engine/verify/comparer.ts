import { CacheError } from '../../errors.js';
import { capture, Snapshot } from '../../values/encoding/snapshot.js';
import { type Difference, differenceOf } from '../../values/encoding/difference.js';
import type { Timers } from '../../support/timers.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { CacheRequest } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import type { Telemetry } from '../common/telemetry.js';
import type { OwnLoad } from '../load/load.js';
import type { Mismatches } from './mismatches.js';

const WHOLE_VALUE: Difference = { path: '', pattern: '' };

/** Compares an entry with what the origin has given since, for `verify` and for shadow mode. */
export class Comparer {
  constructor(
    private readonly mismatches: Mismatches,
    private readonly telemetry: Telemetry,
    private readonly timers: Timers,
    private readonly settings: Pick<EngineSettings, 'classes' | 'maxValueBytes' | 'verifiesInCall'>,
  ) {}

  /** Reads the loaded value at once. What follows from a difference takes time, and rejects only with `verifiesInCall`. */
  async compare(request: CacheRequest, entry: CachedEntry, load: OwnLoad): Promise<void> {
    const { result, loaded } = load;
    const isPartsMismatch = result.kind === 'error' && (result.error as CacheError | undefined)?.code === 'MISMATCH';
    if (isPartsMismatch && this.settings.verifiesInCall) throw result.error;
    const verdict = this.verdictOn(request, entry, load);
    if (verdict === 'unknown') return;
    this.telemetry.verified(request);
    if (verdict === 'same') return;
    const message = await this.mismatches.judge(request, entry, verdict, loaded!.dependencies);
    if (message && this.settings.verifiesInCall) throw new CacheError('MISMATCH', message);
  }

  private verdictOn(request: CacheRequest, entry: CachedEntry, load: OwnLoad): Difference | 'same' | 'unknown' {
    const { result, loaded } = load;
    const isOfNoUse = result.kind === 'error' && (result.isFailure || loaded?.isAboutOthers);
    if (!loaded || isOfNoUse) return 'unknown';
    const { dependencies, compareBy } = loaded;
    try {
      const now = result.kind === 'uncacheable' ? this.snapshotOf(result.value, compareBy) : null;
      const before = entry.isNotFound
        ? null
        : compareBy
          ? this.snapshotOf(entry.snapshot.copy(), compareBy)
          : entry.snapshot;
      // What is for one caller, or is built from a stale part, is not what the origin has for this key.
      const isOfTheKey = !dependencies.isPrivate && dependencies.freshUntil > this.timers.now();
      if (!isOfTheKey || now === undefined || before === undefined) return 'unknown';
      if (now === null || before === null) return now === before ? 'same' : WHOLE_VALUE;
      return differenceOf(before, now, request.policy.verify.ignore) ?? 'same';
    } catch {
      // The app's `compareBy` or `decode` has thrown, which is no reason to fail a call.
      return 'unknown';
    }
  }

  private snapshotOf(value: unknown, compareBy: ((value: unknown) => unknown) | undefined): Snapshot | undefined {
    const compared = compareBy ? compareBy(value) : value;
    if (compareBy && compared === undefined) return undefined;
    const snapshot = capture(compared, this.settings.classes, this.settings.maxValueBytes);
    return snapshot instanceof Snapshot ? snapshot : undefined;
  }
}
