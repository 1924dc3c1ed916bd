import { tap } from 'rxjs';
import type { CacheEntry, CachePolicy, LoadContext } from '../index.js';
import { loadByReplay } from './background-load.js';
import { addOwnHeaders, fillFromEntry, markPrivate } from './cache-headers.js';
import { digest } from './digest.js';
import { endWithoutValue } from './end-without-value.js';
import { type Call, HandlerRun, type Outcome, outcomeOfStatus } from './handler-run.js';
import { MAX_KEY_LENGTH } from './options.js';
import { type HttpRequest, rawRequestOf, rawResponseOf } from './platform.js';
import { type Bypass, keyOf, variantOf } from './request-key.js';
import { CHOICE, type RequestKey } from './route.js';
import type { StoredResponse, Uncacheable, Variant } from './stored-response.js';
import { watch, type Watcher } from './watch.js';

/** What a load gives its waiters. In place of a response that is not theirs to have, they are told why. */
type Loaded = StoredResponse | Uncacheable | 'lost';

/** How often a request follows a `Vary` to another entry. It is once, unless the route's `Vary` itself varies. */
const MAX_VARIANT_STEPS = 3;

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
    // A socket that has closed, as it may have by the time of a refresh, knows its peer only if it was asked before.
    void rawRequestOf(request).socket?.remoteAddress;
    this.lookUp((this.key = key));
  }

  private lookUp(key: RequestKey): void {
    const { route } = this.call;
    const hint = route.hintFor(key);
    if (typeof hint === 'string') return this.passUntilCacheable(key, hint);
    // Another variant's entry is left alone, so that this request's refresh never replaces it.
    if (hint && !this.matches(hint)) return this.lookUpVariant(key, hint);

    let policy: CachePolicy = route.policy;
    if (key.version !== route.version) policy = { ...policy, version: key.version };
    if (this.tags) policy = { ...policy, tags: this.tags };
    route.app.cache
      .getOrSetEntry<Loaded>(key.key, (load) => this.load(key, load), policy)
      .then(
        (entry) => this.guarded(() => this.onEntry(key, entry)),
        (error) => this.guarded(() => this.onError(error)),
      );
  }

  private lookUpVariant({ key, version }: RequestKey, { names }: Variant): void {
    if (++this.steps > MAX_VARIANT_STEPS) return this.pass('fwd=vary-miss');
    this.lookUp({ key, version: digest([version, variantOf(this.call.request, names)]) });
  }

  private onEntry(key: RequestKey, entry: CacheEntry<Loaded>): void {
    const { route, request, response } = this.call;
    const { value } = entry;
    if (this.isOver()) return;
    if (typeof value === 'string')
      return this.thrown ? this.fail(this.thrown.error) : this.pass(`fwd=miss; detail=${value}`);
    this.run?.abandon(true);
    if (value.variant && !this.matches(value.variant)) {
      route.hintWriter(key)(value.variant);
      return this.lookUpVariant(key, value.variant);
    }
    this.isAnswered = true;
    endWithoutValue(this.call, fillFromEntry(route, request, response, entry as CacheEntry<StoredResponse>));
  }

  private onError(error: unknown): void {
    if (this.isOver()) return;
    const { route } = this.call;
    // The error may be this request's own, and not that of another's load.
    if (!this.run) route.scopeOrThrow();
    if (this.run || route.sharesError(error)) this.fail(error);
    else this.pass('fwd=miss; detail=status');
  }

  /** Whether the request has had its answer from the handler, or from an interceptor that gave up on it. */
  private isOver(): boolean {
    const { subscriber, response } = this.call;
    const isOver = Boolean(this.run?.hasAnswered) || subscriber.closed || rawResponseOf(response).headersSent;
    // A handler may throw after it has answered.
    if (isOver && this.thrown) subscriber.error(this.thrown.error);
    return isOver;
  }

  private async load(key: RequestKey, load: LoadContext): Promise<Loaded> {
    const { route } = this.call;
    const setHint = route.hintWriter(key);
    let outcome = this.canCarry(load) ? await this.runHandler(load) : undefined;
    if (!outcome || (outcome.kind === 'lost' && !load.signal.aborted))
      outcome = await loadByReplay(this.call, this.key, load);

    if (outcome.kind === 'response') {
      setHint(outcome.response.variant ?? undefined);
      return outcome.response;
    }
    if (outcome.kind === 'error' && (route.isFailure(outcome.error) || route.sharesError(outcome.error)))
      throw outcome.error;
    load.setTtl(0);
    if (outcome.kind === 'lost') return 'lost';
    const reason = outcome.kind === 'error' ? 'status' : outcome.reason;
    setHint(reason);
    return reason;
  }

  /** Whether the handler may run on this very request: its body is wanted, and nothing else will be sent meanwhile. */
  private canCarry(load: LoadContext): boolean {
    const { route, request, subscriber } = this.call;
    if (this.isAnswered || this.run || subscriber.closed || request.method !== 'GET') return false;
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

  private matches({ names, digest }: Variant): boolean {
    return variantOf(this.call.request, names) === digest;
  }

  private bypass(reason: Bypass): void {
    if (reason === 'credentials')
      this.call.route.warnOnce(`requests with Authorization, Cookie or request.user are not cached. ${CHOICE}`);
    this.pass(`fwd=bypass; detail=${reason}`);
  }

  /** The key's last response could not be stored, so its requests don't wait for each other until one can be shared. */
  private passUntilCacheable(key: RequestKey, reason: Uncacheable): void {
    const { route, response } = this.call;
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
    const { route, request, response, handle, subscriber } = this.call;
    this.isAnswered = true;
    attempts.set(request, this);
    addOwnHeaders(route, response, status);
    if (onHeaders || route.options.private) {
      const onResponse = (): boolean => {
        if (route.options.private) markPrivate(route, response);
        return true;
      };
      watch(route.app.platform, response, { onResponse, onHeaders });
    }
    handle()
      .pipe(tap({ error: (error: unknown) => (this.thrown = { error }) }))
      .subscribe(subscriber);
  }

  private fail(error: unknown): void {
    const { route, response, subscriber } = this.call;
    this.isAnswered = true;
    this.run?.abandon(false);
    addOwnHeaders(route, response, `fwd=miss; detail=${this.run ? 'status' : 'error'}`);
    if (route.options.private) markPrivate(route, response);
    subscriber.error(error);
  }

  private guarded(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.call.subscriber.error(error);
    }
  }
}

function isTooLong(tag: unknown): boolean {
  return typeof tag === 'string' && tag.length > MAX_KEY_LENGTH;
}
