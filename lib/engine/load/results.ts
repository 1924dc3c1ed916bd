import { CacheError } from '../../errors.js';
import { keyInTag } from '../../policy/address.js';
import type { LoadOutcome, LockOutcome } from '../../protocol/message.js';
import { BYTES_PER_STEP, type Pacer } from '../../support/pacer.js';
import type { Timestamp } from '../common/invalidation-log.js';
import {
  type EntryFactory,
  finished,
  type LoaderResult,
  type PendingResult,
  type Storable,
} from '../common/new-entry.js';
import { ABSENT, type CacheRequest } from '../common/request.js';
import type { Telemetry } from '../common/telemetry.js';
import type { BackOff } from './back-off.js';
import type { Churn } from '../common/churn.js';
import { Dependencies } from '../scope/dependencies.js';
import type { Lease, Target } from './lock.js';
import { EVERYONE, type Outcome } from './outcome.js';
import type { Previous } from './previous.js';
import type { Loaded } from './run.js';

const LARGE_VALUE = 100_000;

/** What a loader gave, ready for its commit. */
export interface Draft {
  readonly result: LoaderResult;
  readonly dependencies: Dependencies;
  /** Missing if it is not to be stored. */
  readonly storable: Storable | undefined;
  /** What those who wait for the lock are then to be told. */
  readonly ending: LockOutcome;
}

/** Turns what a loader gave into what is stored, and a load's end into its outcome. */
export class Results {
  constructor(
    private readonly entries: EntryFactory,
    private readonly backOff: BackOff,
    private readonly churn: Churn,
    private readonly telemetry: Telemetry,
    private readonly pacer: Pacer,
  ) {}

  /** The value is copied at once, since the app may go on to change it. */
  of(
    loaded: Loaded,
    plan: Target & { readonly isRefresh: boolean },
    lease: Lease | undefined,
    previous: Previous | undefined,
  ): Draft | Promise<Draft> {
    const dependencies = dependenciesOf(loaded, plan.tags, lease, previous);
    const pending = this.begin(loaded, dependencies);
    const finish = (): Draft => {
      const result = pending.finish();
      // A refresh waits for its parts, so one that is still stale is failing. Stored as stale, this would run again at once.
      const isFutile = plan.isRefresh && result.storable?.newEntry.ttl === 0;
      // A load for another key says nothing about this one.
      const ending = loaded.isMismatched ? 'abandoned' : isFutile ? 'failed' : outcomeOf(result);
      return { result, dependencies, storable: isFutile ? undefined : result.storable, ending };
    };
    if (pending.bytes <= LARGE_VALUE) return this.pacer.turn()?.then(finish) ?? finish();
    // Copying a large value, writing it as text and sending it each get a turn of the event loop.
    const turn = async (): Promise<void> => this.pacer.turn(pending.bytes / BYTES_PER_STEP);
    return turn().then(finish).finally(turn);
  }

  /** Counts the load, and says who may share it. */
  conclude(
    loaded: Loaded,
    plan: Target,
    { result, dependencies, storable }: Draft,
    { ending, entry, sharedUntil }: Pick<Outcome, 'entry' | 'sharedUntil'> & { readonly ending: LockOutcome },
    begun: Timestamp,
  ): Outcome {
    const { request, isMismatched, isAboutOthers } = loaded;
    const isFailure = result.kind === 'error' && result.isFailure;
    if (isFailure) this.fail(request, plan, result.error, begun.seq, dependencies.isPrivate);
    else if (ending === 'failed') this.backOff.count(plan.address.id, plan.tags);
    else if (ending !== 'overtaken' && !isMismatched) this.backOff.forget(plan.address.id);
    this.churn.note(plan.address.id, ending, loaded.duration);
    this.count(loaded, !storable ? outcomeOf(result) : ending === 'abandoned' ? 'unstored' : ending);
    this.countIfUncacheable(loaded, dependencies.isPrivate && !isFailure ? 'private' : result.why);

    const isForOneCaller = dependencies.isPrivate || (result.kind === 'uncacheable' && !result.error);
    const isAnswerToOthers = isAboutOthers && result.kind === 'error' && !isFailure;
    return {
      result: entry && result.kind === 'value' ? { kind: 'stored', entry } : result,
      entry,
      sharedUntil: isFailure ? EVERYONE : sharedUntil,
      others: isMismatched ? 'retry' : isForOneCaller ? 'loadAlone' : isAnswerToOthers ? 'retry' : undefined,
      inheritance: entry ?? passedOn(result, dependencies, ending === 'overtaken' ? begun.time : undefined),
    };
  }

  forgetFailures({ address }: Target): void {
    this.backOff.forget(address.id);
  }

  /** For a load that is its caller's alone. */
  discard(loaded: Loaded, isRefused?: boolean): { result: LoaderResult; inheritance: Dependencies } {
    const result = { ...this.plain(loaded), isRefused };
    this.count(loaded, 'unstored');
    if (!loaded.request.purpose && (isRefused || loaded.dependencies.isPrivate))
      this.countIfUncacheable(loaded, isRefused ? 'value' : 'private');
    return { result, inheritance: passedOn(result, new Dependencies().inherit(loaded.dependencies)) };
  }

  /** Of a load that began at `seq`. With `errorTtl`, a private error would reach other callers. */
  fail(request: CacheRequest, target: Target, error: unknown, seq: number, isPrivate = false): void {
    if (!isPrivate) this.backOff.record(request, target, error, seq);
    this.telemetry.record(request, { type: 'failure', error });
  }

  private begin(loaded: Loaded, dependencies: Dependencies): PendingResult {
    const { request, duration: delta, ttl, isShared } = loaded;
    const plain = this.plain(loaded);
    if (dependencies.isPrivate) return finished(plain);
    const options = {
      tags: [...dependencies.tagVersions.keys()],
      delta,
      ttl,
      freshUntil: dependencies.freshUntil,
      isShared,
    };
    try {
      if (plain.kind === 'uncacheable') {
        const pending = this.entries.begin(request, plain.value, options);
        // A value may hold an object of the context, which is read only as it is copied.
        dependencies.isPrivate = loaded.dependencies.isPrivate;
        return dependencies.isPrivate ? finished(plain) : pending;
      }
      if (plain.kind === 'error' && (plain.isFailure || loaded.isAboutOthers)) return finished(plain);
      const thrown = plain.kind === 'error' ? plain : undefined;
      return finished({ ...plain, storable: this.entries.createNotFound(request, options, thrown) });
    } catch (error) {
      return finished({ kind: 'error', error, isFailure: true });
    }
  }

  private plain({ request: { policy, self }, settled }: Loaded): LoaderResult {
    if (settled.status === 'fulfilled') {
      return settled.value === ABSENT ? { kind: 'absent' } : { kind: 'uncacheable', value: settled.value };
    }
    const error: unknown = settled.reason;
    // A time-out says nothing about the data, whatever a policy written for the origin's errors makes of it.
    let isFailure = true;
    try {
      if (!(error instanceof CacheError)) isFailure = Boolean(policy.isFailure.call(self, error));
    } catch {
      this.telemetry.warnOnce(`${policy.name}: "isFailure" threw, so the load's error counts as a failure.`);
    }
    return { kind: 'error', error, isFailure };
  }

  private countIfUncacheable({ request, duration }: Loaded, why: LoaderResult['why']): void {
    if (why && duration !== undefined) this.telemetry.uncacheable(request.policy.name, why);
  }

  private count({ request, duration }: Loaded, outcome: LoadOutcome): void {
    if (duration !== undefined) this.telemetry.record(request, { type: 'load', outcome, duration });
  }
}

/** An entry's own tags, and what its load has taken on. */
function dependenciesOf(
  { settled, dependencies: takenOn }: Loaded,
  tags: readonly string[],
  lease: Lease | undefined,
  previous: Previous | undefined,
): Dependencies {
  const dependencies = new Dependencies();
  for (const tag of tags) dependencies.add(tag);
  for (const [tag, version] of lease?.tagVersions ?? []) dependencies.add(tag, version);
  // A loader that gives the previous value again has not named the tags that it was built with.
  if (settled.status === 'fulfilled' && previous?.is(settled.value)) {
    for (const [tag, version] of previous.entry.tagVersions) {
      dependencies.add(tag, keyInTag(tag) === undefined ? undefined : version);
    }
  }
  return dependencies.inherit(takenOn);
}

/**
 * A value that was not kept is not to be kept in another either. But if it was only overtaken, that may be stale; and if
 * it was only refused, its load counts as that other's own code.
 */
function passedOn(result: LoaderResult, dependencies: Dependencies, overtakenAt?: number): Dependencies {
  const { kind, storable, isRefused } = result;
  const hasValue = (kind === 'value' || kind === 'uncacheable') && !isRefused;
  const tagVersions = storable?.newEntry.tagVersions.map(([tag]) => [tag, undefined] as const) ?? [];
  return dependencies.inherit({ tagVersions, freshUntil: overtakenAt ?? (hasValue ? -Infinity : Infinity) });
}

/** Of a result that is not to be stored. */
function outcomeOf(result: LoaderResult): LoadOutcome {
  if (result.kind === 'error') return result.isFailure ? 'failed' : 'answered';
  return result.kind === 'absent' ? 'answered' : 'unstored';
}
