import { type CallHandler, Logger, StreamableFile } from '@nestjs/common';
import type { Subscriber } from 'rxjs';
import type { CachePolicy, LoadContext } from '../index.js';
import type { Audience } from './audience.js';
import type { Cache } from './cache.js';
import { CacheManager } from './cache-manager.js';
import type { Keep, Loader } from './entries.js';

/** What the interceptor knows of one call. */
export interface Route {
  readonly key: string;
  readonly next: CallHandler;
  /** Absent where the key is the app's whole answer. */
  readonly audience: Audience | undefined;
  ttl(): Promise<number | undefined>;
  setHeaders(hit: unknown): void;
  /** Whether the response would be the same if the value came back as JSON. */
  mayBeJson(value: unknown): boolean;
}

/** A handler that hangs holds up the other calls of its key for no longer. Its own call has no deadline. */
const POLICY: CachePolicy = { timeout: '1m', name: 'CacheInterceptor' };
/** A key that the app works out by itself is its whole answer, whatever the handler reads of the async context. */
const OWN_KEY_POLICY: CachePolicy = { ...POLICY, ignore: ['*'] };

const logger = new Logger('CacheInterceptor');
const isNil = (value: unknown): boolean => value === undefined || value === null;

/**
 * One intercepted call. What its own handler gives goes straight to its subscriber, and never by way of the cache. So
 * whatever befalls the load, the handler runs at most once, and the call is answered.
 */
export class HandlerCall {
  private hasRun = false;
  /** Its handler's value, if that was handed to the cache. */
  private kept: { value: unknown } | undefined;

  constructor(
    private readonly cache: Cache,
    private readonly route: Route,
    private readonly subscriber: Subscriber<unknown>,
  ) {}

  start(): void {
    this.answer().catch((error) => this.subscriber.error(error));
  }

  private async answer(): Promise<void> {
    // As in @nestjs/cache-manager, trouble with the cache is a miss.
    const value = await this.lookUp().catch(() => undefined);
    if (this.hasRun || this.subscriber.closed) return;
    // Outside a load, nothing would keep a `set` from undoing a `del`. A mock has no loads.
    const isMock = !(this.cache instanceof CacheManager);
    if (isNil(value)) return this.run((result, ttl) => void (isMock && this.set(result, ttl)));
    this.route.setHeaders(value);
    this.subscriber.next(value);
    this.subscriber.complete();
  }

  private async lookUp(): Promise<unknown> {
    const { cache } = this;
    const { key, audience } = this.route;
    // A test's mock, or the app's own wrapper.
    if (!(cache instanceof CacheManager)) return cache.get(key);
    const loader: Loader = (keep, context) => cache.loadingInHandler(key, () => this.load(keep, context));
    const { value } = await cache.entries.getOrLoad(
      key,
      loader,
      isNil,
      audience ? POLICY : OWN_KEY_POLICY,
      audience?.version,
    );
    if (this.kept) cache.emitSet(key, this.kept.value);
    else if (!this.hasRun && !isNil(value)) cache.emitHit(key, value);
    return value;
  }

  /**
   * Only a handler that gives one value and ends is shared. For an error, which may be about its caller, a stream, or
   * a caller that has left, those who wait run their own. The values of a stream are each stored by `set`.
   */
  private load(keep: Keep, context: LoadContext): Promise<unknown> {
    return new Promise((resolve) => {
      let state: 'waiting' | 'has one' | 'ended' = 'waiting';
      let first: { value: unknown; ttl: number | undefined; stored: unknown } | undefined;
      const end = (isShared: boolean): void => {
        if (state === 'ended') return;
        state = 'ended';
        if (isShared && first?.stored !== undefined) this.kept = first;
        else context.keepPrivate();
        resolve(this.kept && first?.stored);
      };
      const endAsStream = (): void => {
        if (state !== 'has one') return;
        end(false);
        if (first) void this.set(first.value, first.ttl);
      };
      // An entry that `@Cached` wrote with a stale window has its refresh come here, once the call is answered.
      if (this.hasRun || this.subscriber.closed) return end(false);
      this.subscriber.add(() => queueMicrotask(() => end(false)));

      const onValue = (value: unknown, ttl: number | undefined): void => {
        endAsStream();
        if (state === 'ended' || context.signal.aborted) return void this.set(value, ttl);
        state = 'has one';
        // A ttl of 1, or a negative one, is how apps exempt a handler from a global interceptor, as for a user's own data.
        const isExempt = Number(ttl) < 0 || Number(ttl) === 1;
        try {
          // At once, for the outer interceptors may change the value.
          if (!isExempt && this.isCacheable(value)) first = { value, ttl, stored: keep(value, ttl) };
        } catch (error) {
          logNotStored(error);
        }
        // A source of one value completes in the same turn.
        queueMicrotask(endAsStream);
      };
      this.run(onValue, end).catch((error) => this.subscriber.error(error));
    });
  }

  private async run(
    onValue: (value: unknown, ttl: number | undefined) => void,
    onEnd?: (isComplete: boolean) => void,
  ): Promise<void> {
    const { route, subscriber } = this;
    this.hasRun = true;
    route.setHeaders(undefined);
    // If the ttl's function throws, the handler runs and nothing is stored.
    const lifetime = await route.ttl().then((ttl) => ({ ttl }), logNotStored);
    if (subscriber.closed) return;
    route.audience?.watch();
    subscriber.add(() => route.audience?.stop());
    const running = route.next.handle().subscribe({
      next(value) {
        if (lifetime) onValue(value, lifetime.ttl);
        subscriber.next(value);
      },
      error(error) {
        onEnd?.(false);
        subscriber.error(error);
      },
      complete() {
        onEnd?.(true);
        subscriber.complete();
      },
    });
    subscriber.add(running);
  }

  private async set(value: unknown, ttl: number | undefined): Promise<void> {
    try {
      // A `set` would end the key's other versions.
      if (this.isCacheable(value) && !this.route.audience?.version)
        await this.cache.set(this.route.key, value, ...(ttl === undefined ? [] : [ttl]));
    } catch (error) {
      logNotStored(error);
    }
  }

  private isCacheable(value: unknown): boolean {
    if (value instanceof StreamableFile || Symbol.asyncIterator in Object(value)) return false;
    if (Object.prototype.toString.call(value) === '[object Response]') return false;
    if (this.route.audience?.mayHave(value) === false) return false;
    return !(this.cache instanceof CacheManager && this.cache.entries.values.isJson) || this.route.mayBeJson(value);
  }
}

/** Without the key, for a URL may hold a secret. */
function logNotStored(error: unknown): undefined {
  return void logger.error(`A handler's result was not stored. ${String(error)}`);
}
