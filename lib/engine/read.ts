import { keptAddress, tagNamesOf } from '../policy/address.js';
import type { CacheMode } from '../policy/cache-policy.js';
import type { Policy } from '../policy/policy.js';
import { NO_ENTRY } from '../protocol/backend.js';
import type { Timers } from '../support/timers.js';
import { HeldArguments } from '../values/keys/arguments.js';
import { type CacheEntry, unstoredEntry } from './common/cache-entry.js';
import type { Admission } from './admission/admission.js';
import type { FleetModes } from './fleet/fleet-modes.js';
import type { BackOff } from './load/back-off.js';
import type { Answer, Flights, Look } from './load/flights.js';
import type { LoadTracker } from './load/load-tracker.js';
import type { RefreshQueue } from './load/refresh-queue.js';
import type { CachedEntry } from './common/cached-entry.js';
import type { Finder } from './lookup/finder.js';
import type { InvalidationLog } from './common/invalidation-log.js';
import type { Modes } from './common/modes.js';
import type { Found, Lookups } from './lookup/lookup.js';
import { ABSENT, type CacheRequest } from './common/request.js';
import type { EngineSettings } from './common/settings.js';
import { passOnTags } from './common/tags.js';
import type { Telemetry } from './common/telemetry.js';
import type { Off } from './off.js';
import type { Shadow } from './verify/shadow.js';
import type { Verifier } from './verify/verifier.js';

/** The read path: the local copy; else a look in the store; else a miss, which goes on in load/flights.ts. */
export class Reader {
  constructor(
    private readonly tracker: LoadTracker,
    private readonly finder: Finder,
    private readonly lookups: Lookups,
    private readonly flights: Flights,
    private readonly refreshes: RefreshQueue,
    private readonly backOff: BackOff,
    private readonly admission: Admission,
    private readonly modes: Modes,
    private readonly fleetModes: FleetModes,
    private readonly off: Off,
    private readonly shadow: Shadow,
    private readonly verifier: Verifier,
    private readonly log: InvalidationLog,
    private readonly telemetry: Telemetry,
    private readonly timers: Timers,
    private readonly settings: Pick<EngineSettings, 'classes' | 'notFound' | 'random'>,
  ) {}

  /** Not async, and so it may throw: a further promise would double the cost of a local hit. */
  getOrSet(call: CacheRequest): Promise<unknown> {
    const now = this.timers.now();
    const asking = this.fleetModes.untilKnown(now);
    if (asking === undefined) return this.read(call, now);
    return this.waitForMode(call, asking).then((held) => this.read(held, this.timers.now()));
  }

  private read(call: CacheRequest, now: number): Promise<unknown> {
    if (this.modes.of(call.policy) !== 'on') return this.fromOrigin(call);
    const request = this.tracker.linkToParent(call);
    const copy = this.finder.inProcess(request, now);
    if (copy !== undefined && this.mayServe(request, copy, now)) {
      return copy.promiseOf(this.serve(request, copy, 'local', now));
    }
    return this.lookInStore(request).then(this.serveOrLoad);
  }

  /** The first half of `getOrSet`, for a caller that takes the two apart. */
  async look(call: CacheRequest): Promise<Look> {
    const request = this.tracker.linkToParent(call);
    const now = this.timers.now();
    const entry = this.finder.inProcess(request, now);
    const isEnough = entry && (request.mayLoad ? this.mayServe(request, entry, now) : entry.isFresh(now));
    if (!isEnough) return this.lookInStore(request);
    const found = { address: entry.address, id: entry.stored.id, entry, tier: 'local', seq: entry.seq } as const;
    return { request: this.arrived(request), found };
  }

  /** A nested call arrives anew once its key's version is taken, since its read must come after that. */
  private async lookInStore(call: CacheRequest): Promise<Look> {
    let request = this.arrived(call);
    if (request.dependent?.takesKeys) request = this.arrived(await this.finder.dependOnKey(request));
    // With no copy to confirm, the claim is also the read, which saves a miss one round trip. That starts
    // the key's flight: `found` settles at the claim's reply, and `serveOrLoad` awaits the rest.
    const flight =
      request.mayLoad && this.lookups.knowsNothingOf(request) ? this.flights.claimAtOnce(request) : undefined;
    const claimed = flight && (await flight.found);
    // A claim that was sent before this caller arrived may have come before an invalidation that it knows of.
    if (!claimed || claimed.seq < request.seq) return { request, found: await this.finder.inStore(request) };
    if (claimed.id === NO_ENTRY) return { request, found: claimed, flight };
    const found = this.finder.settle(request, claimed);
    return { request, found: found instanceof Promise ? await found : found };
  }

  /** A fresh or stale entry is served at once, and refreshed behind if that is due. Anything else is a miss. */
  readonly serveOrLoad = (look: Look): unknown => {
    const { request, found } = look;
    const { entry, tier, reason = 'expired' } = found;
    const now = this.timers.now();
    if (entry && this.mayServe(request, entry, now)) return this.serve(request, entry, tier, now);

    this.telemetry.record(request, { type: 'miss', reason });
    // Whatever comes of the miss, and an outer load may catch its error, that load depends on these.
    passOnTags(request);
    const hasFallback = entry !== undefined && !entry.isNotFound && now < entry.fallbackUntil;
    if (!hasFallback) this.backOff.rethrow(request, found.address, now);
    const missing = hasFallback
      ? this.loadOrFallBack(look, entry)
      : this.awaitFlight(look).then((answer) => this.deliver(request, answer));
    return request.parent ? request.parent.waitFor(missing) : missing;
  };

  /** Joins the key's flight. Another caller's entry is taken if it may be served. */
  private awaitFlight({ request, found, flight }: Look, isUnwanted?: (entry: CachedEntry) => boolean): Promise<Answer> {
    const accepts = (entry: CachedEntry): boolean =>
      !isUnwanted?.(entry) && this.mayServe(request, entry, this.timers.now());
    return this.flights.answer(request, found, accepts, flight);
  }

  /** Serves the fallback if the load fails or takes longer than `softTimeout`, and its window is still open then. */
  private async loadOrFallBack(look: Look, fallback: CachedEntry): Promise<unknown> {
    const { request, found } = look;
    const { softTimeout } = request.policy;
    const mayLeave = softTimeout !== undefined && this.refreshes.accepts(request);
    const loading = mayLeave ? this.refreshes.isolate(request, () => this.awaitFlight(look)) : this.awaitFlight(look);
    const answer = await (mayLeave ? this.timers.within(softTimeout, loading) : loading);
    const now = this.timers.now();
    const isFailedOrLate = !answer || (answer.result.kind === 'error' && answer.result.isFailure);
    if (isFailedOrLate && now < fallback.fallbackUntil) return this.serveStale(request, fallback, found.tier, now);
    return this.deliver(request, await loading);
  }

  private deliver(request: CacheRequest, { result, inheritance, isShared }: Answer): unknown {
    const now = this.timers.now();
    const source = isShared ? 'shared' : 'load';
    if (result.kind === 'stored' || (result.kind === 'entry' && result.entry.isFresh(now))) {
      return this.give(request, result.entry, source, now);
    }
    if (result.kind === 'entry') return this.serveStale(request, result.entry, 'store', now);
    if (inheritance) request.dependent?.inherit(inheritance);
    if (result.kind === 'absent') return ABSENT;
    if (result.kind === 'error' || (result.kind === 'uncacheable' && result.error)) throw result.error;
    const value = result.kind === 'value' ? request.take(result.snapshot) : result.value;
    if (!request.wantsEntry) return value;
    return unstoredEntry(value, source, tagNamesOf(Array.from(inheritance?.tagVersions ?? [], ([tag]) => tag)));
  }

  /** For calls that are about to ask `modeOf`: a promise of them if this process has yet to learn the fleet's modes. */
  untilModeIsKnown(calls: readonly CacheRequest[]): Promise<CacheRequest[]> | undefined {
    const asking = this.fleetModes.untilKnown(this.timers.now());
    return asking && Promise.all(calls.map((call) => this.waitForMode(call, asking)));
  }

  /** Its arguments are noted first, since its caller may change them meanwhile. */
  private async waitForMode(call: CacheRequest, asking: Promise<void>): Promise<CacheRequest> {
    const { held } = this.arrived(this.tracker.linkToParent(call));
    await asking;
    return call.with({ held });
  }

  /** The mode for a call. With the cache on, a page that is only being compared would have asked for none of its parts. */
  modeOf(policy: Policy): CacheMode {
    const mode = this.modes.of(policy);
    return mode === 'shadow' && this.tracker.current()?.isCheck ? 'off' : mode;
  }

  /** With the mode off or in shadow, each caller runs its own loader. */
  private async fromOrigin(call: CacheRequest): Promise<unknown> {
    if (this.modeOf(call.policy) === 'shadow')
      return this.loadInShadow(await this.look(call.with({ purpose: 'fill' })));
    const asCalled = call.held ? call.with({ args: call.held.asCalled() }) : call;
    const [value] = await this.off.run([asCalled], async (context) => [await call.source.load(asCalled, context)]);
    return call.wantsEntry ? unstoredEntry(value, 'bypass') : value;
  }

  /** Takes the place of `serveOrLoad` in shadow mode. */
  readonly loadInShadow = (look: Look): Promise<unknown> => {
    const { request, found } = look;
    const wouldServe = found.entry && this.mayServe(request, found.entry, this.timers.now()) ? found.entry : undefined;
    const loading = this.shadow.answer(look, wouldServe).then((answer) => this.deliver(request, answer));
    return request.parent ? request.parent.waitFor(loading) : loading;
  };

  /** Replaces the entry that is there now, or adopts the load that is replacing it. */
  async refresh(call: CacheRequest): Promise<unknown> {
    let request = this.arrived(this.tracker.linkToParent(call));
    if (request.dependent?.takesKeys) request = this.arrived(await this.finder.dependOnKey(request));
    const found = await this.finder.inStore(request);
    const isOld = (entry: CachedEntry): boolean => entry.stored.id === found.id || !entry.isFresh(this.timers.now());
    const loading = this.awaitFlight({ request, found }, isOld);
    const answer = await (request.parent?.waitFor(loading) ?? loading);
    // Also if it took the result of an early refresh, whose end only its waiters hear of.
    if ('entry' in answer.result) await this.lookups.announceReplaced(answer.result.entry.address);
    return this.deliver(request, answer);
  }

  /** What is there now, else `undefined`. One for an entry is only a look: it takes a stale one too, and is not counted. */
  async get(call: CacheRequest): Promise<unknown> {
    const { request, found } = await this.look(call.with({ mayLoad: false }));
    const { entry, tier, reason = 'expired' } = found;
    const now = this.timers.now();
    const until = request.wantsEntry && entry?.isConfirmed ? entry.fallbackUntil : entry?.freshUntil;
    if (entry === undefined || entry.isNotFound || now >= until!) {
      if (request.wantsEntry) return undefined;
      return this.telemetry.record(request, { type: 'miss', reason: entry?.isNotFound ? 'absent' : reason });
    }
    if (!request.wantsEntry) this.telemetry.hit(request, entry, tier);
    return this.give(request, entry, tier, now);
  }

  /** Fresh; stale within `staleWhileRevalidate`; or within `staleIfError` once a load has failed, or while loads queue. */
  private mayServe(request: CacheRequest, entry: CachedEntry, now: number): boolean {
    if (now < entry.freshUntil && (request.mustOutlast ?? now) < entry.freshUntil) {
      // Where a row was only left out, there is no error to throw.
      return !entry.isNotFound || request.source.mayOmit === true || entry.snapshot.take() !== null;
    }
    if (now >= entry.fallbackUntil || entry.isNotFound) return false;
    // What is not to be renewed in the background is a miss, except while its loads are to be left alone.
    if (request.mustOutlast !== undefined || !this.refreshes.accepts(request)) {
      return this.backOff.isBackingOff(entry.address, now);
    }
    return now < entry.staleUntil || this.backOff.hasFailed(entry) || this.admission.isSaturated(request.policy);
  }

  /** An entry that is stale, or due for an early refresh, is replaced in the background. */
  private serve(request: CacheRequest, entry: CachedEntry, tier: Found['tier'], now: number): unknown {
    if (!entry.isFresh(now)) {
      this.telemetry.saved(request, entry);
      return this.serveStale(request, entry, tier, now);
    }
    this.telemetry.hit(request, entry, tier);
    const cause = entry.dueEarly(request.policy, now, this.settings.random);
    if (cause !== undefined) this.refreshes.add(request, entry, cause, now);
    if (request.policy.verify.rate > 0) return this.giveAndVerify(request, entry, tier, now);
    return this.give(request, entry, tier, now);
  }

  /** Only in the testing module does the caller wait for that. */
  private giveAndVerify(request: CacheRequest, entry: CachedEntry, tier: Found['tier'], now: number): unknown {
    const give = (): unknown => this.give(request, entry, tier, now);
    return this.verifier.sample(request, entry)?.then(give) ?? give();
  }

  private serveStale(request: CacheRequest, entry: CachedEntry, tier: Found['tier'], now: number): unknown {
    const isRevalidating = now < entry.staleUntil;
    this.telemetry.record(request, { type: 'stale', reason: isRevalidating ? 'revalidate' : 'error' });
    this.refreshes.add(request, entry, isRevalidating ? 'stale' : 'retry', now);
    return this.give(request, entry, tier, now);
  }

  private give(request: CacheRequest, entry: CachedEntry, source: CacheEntry['source'], now: number): unknown {
    if (request.dependent) this.finder.passOn(request, entry);
    if (entry.isNotFound) {
      if (request.source.mayOmit) return ABSENT;
      throw this.settings.notFound.codec.decode(entry.snapshot.take(), this.settings.classes);
    }
    const value = entry.take(request.policy.immutable);
    return request.wantsEntry ? entry.describe(value, source, now) : value;
  }

  /** Notes how things stand for a request whose answer will take time. */
  private arrived(request: CacheRequest): CacheRequest {
    const held = request.held ?? HeldArguments.of(request.args, this.settings.classes);
    return request.with({ seq: this.log.next(), held, address: keptAddress(request.address) });
  }
}
