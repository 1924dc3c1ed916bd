import { HttpException } from '@nestjs/common';
import { STATUS_CODES } from 'node:http';
import type { Observable, Subscriber, Subscription } from 'rxjs';
import type { LoadContext } from '../index.js';
import { addOwnHeaders, answersNotModified, describe, markPrivate } from './cache-headers.js';
import { type HttpRequest, type HttpResponse, rawRequestOf, rawResponseOf } from './platform.js';
import { keyOf, variantOf } from './request-key.js';
import type { RequestKey, Route } from './route.js';
import {
  copyOf,
  type Headers,
  type StoredResponse,
  storedResponseOf,
  type Uncacheable,
  type Variant,
  varyOf,
} from './stored-response.js';
import { watch } from './watch.js';

/** A request that has reached the interceptor. */
export interface Call {
  readonly route: Route;
  readonly request: HttpRequest;
  readonly response: HttpResponse;
  /** The interceptors inside, the pipes and the handler. */
  readonly handle: () => Observable<unknown>;
  /** The interceptors around it, and then Nest. */
  readonly subscriber: Subscriber<unknown>;
}

/** What a run of the handler came to. It is `lost` if its client left and Nest sent nothing. */
export type Outcome =
  | { readonly kind: 'response'; readonly response: StoredResponse }
  | { readonly kind: 'uncacheable'; readonly reason: Uncacheable }
  | { readonly kind: 'error'; readonly error: unknown }
  | { readonly kind: 'lost' };

const CONDITIONS = ['if-none-match', 'if-modified-since'] as const;

/**
 * Runs the handler for a load, and records the response on its way to the client. An error is held back, for an old
 * response may be sent in its place.
 */
export class HandlerRun {
  readonly outcome: Promise<Outcome>;
  /** Whether the request has been answered, or is in Nest's hands to be. */
  hasAnswered = false;
  private end!: (outcome: Outcome) => void;
  private readonly before: Headers = {};
  private readonly conditions: Record<string, string> = {};
  private expressRoute: unknown;
  private subscription: Subscription | undefined;
  private isAbandoned = false;
  private hasValue = false;
  private value: unknown;
  private recorded: Outcome = { kind: 'lost' };

  constructor(
    private readonly call: Call,
    private readonly key: RequestKey,
    private readonly load: LoadContext,
  ) {
    this.outcome = new Promise((resolve) => (this.end = resolve));
  }

  start(): void {
    const { route, request, response, handle, subscriber } = this.call;
    for (const [name, value] of Object.entries(response.getHeaders())) this.before[name] = copyOf(value);
    this.expressRoute = request.route;
    // Others wait for the body, even if this client has it.
    for (const name of CONDITIONS) {
      if (request.headers[name] !== undefined) this.conditions[name] = request.headers[name];
      delete rawRequestOf(request).headers[name];
    }
    watch(route.app.platform, response, {
      onResponse: (uncacheable, body) => this.isAbandoned || this.onResponse(uncacheable, body),
      onHeaders: (uncacheable, lateVary) =>
        this.end(uncacheable ? this.uncacheable(uncacheable) : this.varying(lateVary)),
    });

    this.subscription = handle().subscribe({
      next: (value) => {
        this.hasValue = true;
        this.value = value;
        subscriber.next(value);
      },
      complete: () => {
        this.hasAnswered = true;
        subscriber.complete();
      },
      error: (error) => this.end({ kind: 'error', error }),
    });
    subscriber.add(this.subscription);
    // Once its client has left, Nest may drop an Observable. A promise's result is still sent, and so recorded.
    const endIfLost = (): void => {
      if (subscriber.closed && rawRequestOf(request).socket?.destroyed) setImmediate(this.end, { kind: 'lost' });
    };
    subscriber.add(endIfLost);
    rawResponseOf(response).once('close', endIfLost);
  }

  /** Fails the load now, if an interceptor has given up on this run. Others need not wait for its retry. */
  makeWayForRetry(): void {
    if (this.hasAnswered || !this.call.subscriber.closed) return;
    this.end(givenUp());
    this.abandon(false);
  }

  /** Leaves the request to be answered otherwise. With `undo`, without the headers that the handler has set. */
  abandon(undo: boolean): void {
    const { route, response } = this.call;
    this.isAbandoned = true;
    this.subscription?.unsubscribe();
    this.restoreConditions();
    this.end({ kind: 'lost' });
    if (!undo) return;
    for (const name of Object.keys(response.getHeaders())) if (!(name in this.before)) response.removeHeader(name);
    for (const [name, value] of Object.entries(this.before)) {
      response.removeHeader(name);
      route.app.platform.setHeader(response, name, value!);
    }
  }

  private onResponse(uncacheable: Uncacheable | undefined, body: unknown): boolean {
    const { route, request, response } = this.call;
    this.hasAnswered = true;
    this.restoreConditions();
    try {
      this.recorded = uncacheable ? this.uncacheable(uncacheable) : this.record(body);
    } catch (error) {
      route.warnOnce(
        'a response was not stored, for one of its options threw. The error is in a "failure" event on events$.',
      );
      this.recorded = { kind: 'error', error };
    }
    const { recorded } = this;
    addOwnHeaders(
      route,
      response,
      recorded.kind === 'uncacheable' ? `fwd=miss; detail=${recorded.reason}` : 'fwd=miss',
    );
    if (recorded.kind === 'response') {
      const { etag, maxAge } = recorded.response;
      route.app.platform.setHeader(response, 'Age', '0');
      return describe(route, request, response, etag, maxAge, this.load.preview().tags);
    }
    if (route.options.private) markPrivate(route, response);
    // Express would have done so, had it seen the conditions.
    const isWhole = uncacheable !== 'status' && uncacheable !== 'stream' && response.getHeader('etag') !== undefined;
    return !(isWhole && !response.raw && answersNotModified(request, response));
  }

  private record(body: unknown): Outcome {
    const { route, request, response, subscriber } = this.call;
    if (subscriber.closed && !this.hasValue) return givenUp();
    // An interceptor may have found out who asks only after the lookup.
    const now = keyOf(route, request);
    const hasKey = typeof now === 'object' && now.key === this.key.key && now.version === this.key.version;
    // After `next()` the response is another route's, whose guards a hit would skip.
    if (!hasKey || request.route !== this.expressRoute) return this.uncacheable('request-changed');

    const { ttl, resultTags } = route.options;
    if (typeof ttl === 'function') this.load.setTtl(ttl(this.value, request));
    if (resultTags) this.load.addTags(...resultTags(this.value, request));
    const headers = response.getHeaders();
    const { freshFor } = this.load.preview();
    return {
      kind: 'response',
      response: {
        ...storedResponseOf(this.before, headers, body),
        variant: this.variantFor(varyOf(headers)),
        maxAge: freshFor === Infinity ? 0 : Math.floor(freshFor / 1000),
      },
    };
  }

  /** What was recorded, with the names that were added to `Vary` afterwards. */
  private varying(lateVary: readonly string[]): Outcome {
    if (this.recorded.kind !== 'response' || lateVary.length === 0) return this.recorded;
    const { response } = this.recorded;
    const variant = this.variantFor([...(response.variant?.names ?? []), ...lateVary]);
    return { kind: 'response', response: { ...response, variant, vary: [...response.vary, ...lateVary] } };
  }

  private variantFor(vary: readonly string[]): Variant | null {
    const { route, request } = this.call;
    const varies = new Set(vary.map((name) => name.toLowerCase()));
    for (const name of route.keyedHeaders) varies.delete(name);
    const names = [...varies].sort();
    return names.length === 0 ? null : { names, digest: variantOf(request, names) };
  }

  private uncacheable(reason: Uncacheable): Outcome {
    return outcomeOfStatus(this.call.route, rawResponseOf(this.call.response).statusCode, reason);
  }

  private restoreConditions(): void {
    Object.assign(rawRequestOf(this.call.request).headers, this.conditions);
  }
}

function givenUp(): Outcome {
  return { kind: 'error', error: new Error('An interceptor gave up on the handler.') };
}

/** A status that tells of a failure counts as one, so that an old response is kept for `staleIfError`. */
export function outcomeOfStatus(route: Route, status: number, reason: Uncacheable): Outcome {
  const error = status >= 400 && new HttpException(STATUS_CODES[status] ?? 'Error', status);
  return error && route.isFailure(error) ? { kind: 'error', error } : { kind: 'uncacheable', reason };
}
