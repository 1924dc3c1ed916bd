import { setImmediate as ownTurn } from 'node:timers/promises';
import type { CacheEntry, CachePolicy, LoadContext } from '../index.js';
import { digest, idOf, isOfTheUrl } from '../reads/inputs.js';
import { noteNeed, quietly } from './around.js';
import { loadByReplay } from './background-load.js';
import { addOwnHeaders, fillFromEntry, markPrivate } from './cache-headers.js';
import { CHOICE } from './declaration.js';
import { endWithoutValue } from './end-without-value.js';
import { type Call, HandlerRun, type Outcome, outcomeOfStatus } from './handler-run.js';
import { turnToStore } from './intake.js';
import { MAX_KEY_LENGTH } from './options.js';
import { type HttpRequest, isClosed, rawResponseOf } from './platform.js';
import { rememberConnection } from './replay.js';
import { type Bypass, keyOf } from './request-key.js';
import type { RequestKey } from './route.js';
import { keptPrivate, keptUnique, personalProviderOf } from './sharing.js';
import { comparedPartOf, type StoredResponse, storedResponseOf, type Uncacheable } from './stored-response.js';
import { digestFor, inputsOf, matches, type Variant } from './variant.js';
import { watch, type Watcher } from './watch.js';

/** What a load gives its waiters. In place of a response that is not theirs to have, they are told why. */
type Loaded = StoredResponse | Uncacheable | 'lost';

/** How often a request follows a variant to another entry. It is once, unless what the route reads itself varies. */
const MAX_VARIANT_STEPS = 7;
/** For access logs, as nginx has it. */
const CLIENT_HAS_LEFT = 499;

/** Differs from any body, since JSON has no such value. */
const NO_BODY = NaN;

/** The exchange that has run each request's handler. An interceptor that retries starts another. */
const attempts = new WeakMap<HttpRequest, Exchange>();

/** One request's way through the cache: it is answered from an entry, carries a load, or passes by. */
export class Exchange {
  private key!: RequestKey;
  private tags: readonly string[] | undefined;
  private steps = 0;
  private isAnswered = false;
  private run: HandlerRun | undefined;
  /** What this request's own run of the handler threw. */
  private thrown: { error: unknown } | undefined;

  constructor(private readonly call: Call) {}

  start(): void {
    const { route, request } = this.call;
    const key = keyOf(route, request);
    if (typeof key === 'string') return this.bypass(key);
    const provider = route.providers.length > 0 && personalProviderOf(route, this.call);
    if (provider) return this.passBy(keptPrivate(route, provider));
    const earlier = attempts.get(request);
    if (earlier?.call.route === route) {
      // It would wait for its own load, or take the headers of the attempt before for those of middleware.
      earlier.run?.makeWayForRetry();
      return this.pass('fwd=miss; detail=retry');
    }
    const { tags } = route.options;
    if (typeof tags === 'function') {
      this.tags = tags(request);
      if (Array.isArray(this.tags) && this.tags.some(isTooLong)) return this.bypass('too-long');
    }
    rememberConnection(request);
    this.lookUp((this.key = key));
  }

  private lookUp(key: RequestKey): void {
    const { route } = this.call;
    const hint = route.hintFor(key);
    if (typeof hint === 'string') return this.passUntilCacheable(key, hint);
    // Another variant's entry is left alone, so that this request's refresh never replaces it.
    if (hint && !matches(this.call, hint)) return this.lookUpVariant(key, hint);

    let policy: CachePolicy = route.policy;
    if (key.version !== route.version) policy = { ...policy, version: key.version };
    if (this.tags) policy = { ...policy, tags: this.tags };
    route.app.cache
      .getOrSetEntry<Loaded>(key.key, (load) => this.load(key, load), policy, route.builtBy)
      .then(
        (entry) => this.guarded(() => this.onEntry(key, entry)),
        (error) => this.guarded(() => this.onError(error)),
      );
  }

  private lookUpVariant({ key, version, inputs = [] }: RequestKey, variant: Variant): void {
    const { route } = this.call;
    if (++this.steps > MAX_VARIANT_STEPS) return this.pass('fwd=vary-miss');
    const unique = route.novelty.uniqueIn(this.call, inputsOf(variant));
    if (unique) return this.passBy(keptUnique(route, unique));
    this.lookUp({
      key,
      version: digest([version, digestFor(this.call, variant)]),
      inputs: [...inputs, ...inputsOf(variant)],
    });
  }

  private onEntry(key: RequestKey, entry: CacheEntry<Loaded>): void {
    const { route, request, response, around } = this.call;
    const { value } = entry;
    if (this.isOver()) return;
    if (typeof value === 'string')
      return this.thrown ? this.fail(this.thrown.error) : this.passIfWanted(`fwd=miss; detail=${value}`);
    this.run?.abandon(true);
    if (value.variant && !matches(this.call, value.variant)) {
      route.hintWriter(key)(value.variant);
      return this.lookUpVariant(key, value.variant);
    }
    this.isAnswered = true;
    if (around && value.needsWayIn !== undefined) noteNeed(around, value.needsWayIn);
    endWithoutValue(this.call, fillFromEntry(route, request, response, entry as CacheEntry<StoredResponse>));
  }

  private onError(error: unknown): void {
    if (this.isOver()) return;
    const { route } = this.call;
    // The error may be this request's own, and not that of another's load.
    if (!this.run) route.scopeOrThrow();
    if (this.run || route.sharesError(error)) this.fail(error);
    else this.passIfWanted('fwd=miss; detail=status');
  }

  /** Whether the request has had its answer from the handler, or from an interceptor that gave up on it. */
  private isOver(): boolean {
    const { chain, response } = this.call;
    const isOver = Boolean(this.run?.hasAnswered) || chain.closed || rawResponseOf(response).headersSent;
    // A handler may throw after it has answered.
    if (isOver && this.thrown) chain.error(this.thrown.error);
    return isOver;
  }

  private async load(key: RequestKey, load: LoadContext): Promise<Loaded> {
    load.keyedBy(() => quietly(this.call, () => this.call.route.readKey(this.call.request)));
    const { route } = this.call;
    const setHint = route.hintWriter(key);
    if (load.purpose) load.compareBy((value: Loaded) => quietly(this.call, () => this.compared(value, setHint)));
    // One reply of the store may begin many loads. In one turn, all their bodies would be on the heap before any is sent.
    await ownTurn();
    let outcome = this.canCarry(load) ? await this.runHandler(load) : undefined;
    if (!outcome || (outcome.kind === 'lost' && !load.signal.aborted))
      outcome = await loadByReplay(this.call, this.key, load);

    if (outcome.kind === 'response') {
      const { variant, body } = outcome.response;
      // Requests of one key seldom differ in their URL, and a hit is quicker with no hint to look at.
      setHint(variant && !inputsOf(variant).every(isOfTheUrl) ? variant : undefined);
      const isStored = load.preview().freshFor > 0 && (load.purpose ?? 'fill') === 'fill';
      if (isStored && !(await turnToStore(route.app.cache, load, key.key, body.length))) load.setTtl(0);
      return storedResponseOf(outcome.response);
    }
    // What came of this request says nothing about one that differs in what was read. From now on they are kept apart.
    const { variant, isPersonal } = (outcome.kind !== 'lost' && outcome.unkeyed) || {};
    const unkeyed = variant && !covers(key, variant);
    if (unkeyed) setHint({ ...variant, digest: '' });
    if (outcome.kind === 'error' && (route.isFailure(outcome.error) || route.sharesError(outcome.error))) {
      if ((unkeyed || isPersonal) && route.sharesError(outcome.error)) load.keepPrivate();
      throw outcome.error;
    }
    load.setTtl(0);
    if (outcome.kind === 'lost') return 'lost';
    const reason = outcome.kind === 'error' ? 'status' : outcome.reason;
    if (!unkeyed) setHint(reason);
    return reason;
  }

  /** Of what can't be stored, only another status says that the entry is out of date. */
  private compared(value: Loaded, setHint: (variant: Variant) => void): unknown {
    if (typeof value === 'string') return value === 'status' ? NO_BODY : undefined;
    if (!value.variant || matches(this.call, value.variant)) return comparedPartOf(value);
    // This request would never have been given it, and the next one like it is to look for its own.
    return void setHint(value.variant);
  }

  /** Whether the handler may run on this very request: its body is wanted, and nothing else will be sent meanwhile. */
  private canCarry(load: LoadContext): boolean {
    const { route, request, chain } = this.call;
    if (load.purpose === 'verify') return false;
    if (this.isAnswered || this.run || chain.closed || request.method !== 'GET') return false;
    return route.resolved.softTimeout === undefined || load.previous === undefined;
  }

  private async runHandler(load: LoadContext): Promise<Outcome> {
    attempts.set(this.call.request, this);
    const run = (this.run = new HandlerRun(this.call, this.key, load));
    run.start();
    const outcome = await run.outcome;
    if (outcome.kind === 'error' && !run.hasAnswered) this.thrown = outcome;
    return outcome;
  }

  private bypass(reason: Bypass): void {
    if (reason === 'credentials')
      this.call.route.warnOnce(`requests with Authorization, Cookie or request.user are not cached. ${CHOICE}`);
    this.passBy(reason);
  }

  private passBy(reason: string): void {
    const { app, policy } = this.call.route;
    app.cache.countUncacheable(policy.name!, 'request');
    this.pass(`fwd=bypass; detail=${reason}`);
  }

  /** The key's last response could not be stored, so its requests don't wait for each other until one can be shared. */
  private passUntilCacheable(key: RequestKey, reason: Uncacheable): void {
    const { route, response } = this.call;
    route.app.cache.countUncacheable(route.policy.name!, 'response');
    // Only a load sees what is read, so one looks again when the hint runs out.
    if (reason.startsWith('read:')) return this.pass(`fwd=miss; detail=${reason}`);
    const setHint = route.hintWriter(key);
    this.pass(`fwd=miss; detail=${reason}`, (now) => {
      const { statusCode } = response;
      const outcome = this.thrown ?? (now && outcomeOfStatus(route, statusCode, now));
      // `errorTtl` and `notFoundTtl` start only with a load.
      const isShared = outcome && 'error' in outcome && route.sharesError(outcome.error);
      setHint(isShared || statusCode === 304 ? undefined : now);
    });
  }

  private pass(status: string, onHeaders?: Watcher['onHeaders']): void {
    const { request, chain } = this.call;
    attempts.set(request, this);
    this.answerWith(status, onHeaders);
    chain.forward((error) => (this.thrown = { error }));
  }

  /** For a request that has waited in vain. Many may have, so each has a turn, and those that have left run nothing. */
  private passIfWanted(status: string): void {
    this.isAnswered = true;
    const pass = (): void => {
      if (this.isOver()) return;
      if (!isClosed(this.call.response)) return this.pass(status);
      this.call.response.statusCode = CLIENT_HAS_LEFT;
      endWithoutValue(this.call, undefined);
    };
    void ownTurn().then(() => this.guarded(pass));
  }

  private fail(error: unknown): void {
    this.run?.abandon(false);
    this.answerWith(`fwd=miss; detail=${this.run ? 'status' : 'error'}`);
    this.call.chain.error(error);
  }

  /** The cache's headers are added last, so that the handler's neither replace them nor are replaced. */
  private answerWith(status: string, onHeaders?: Watcher['onHeaders']): void {
    const { route, request, response } = this.call;
    this.isAnswered = true;
    this.call.around?.stop();
    const onResponse: Watcher['onResponse'] = (_uncacheable, body) => {
      if ((attempts.get(request) ?? this) !== this) return body;
      addOwnHeaders(route, response, status);
      if (route.options.private) markPrivate(route, response);
      return body;
    };
    watch(route, response, { onResponse, onHeaders });
  }

  private guarded(step: () => void): void {
    try {
      quietly(this.call, step);
    } catch (error) {
      this.call.chain.error(error);
    }
  }
}

function covers({ inputs = [] }: RequestKey, variant: Variant): boolean {
  const ids = inputs.map(idOf);
  return inputsOf(variant).every((input) => ids.includes(idOf(input)));
}

function isTooLong(tag: unknown): boolean {
  return typeof tag === 'string' && tag.length > MAX_KEY_LENGTH;
}
