import { HttpException } from '@nestjs/common';
import { AsyncResource } from 'node:async_hooks';
import { STATUS_CODES } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import type { Observer, Subscription } from 'rxjs';
import type { LoadContext } from '../index.js';
import { idOf, type Input, isOfTheUrl, stateOf } from '../reads/inputs.js';
import { type Dependencies, RequestReads } from '../reads/request-reads.js';
import { noteNeed } from './around.js';
import { addOwnHeaders, addVary, answersNotModified, describe, markPrivate } from './cache-headers.js';
import type { Chain } from './chain.js';
import { HEADER_NAME } from './options.js';
import { type HttpRequest, type HttpResponse, isClosed, rawRequestOf, rawResponseOf } from './platform.js';
import { keyOf } from './request-key.js';
import type { RequestKey, Route } from './route.js';
import { allowanceOf, type Declared, declaredBy, dependenciesOf, isInKey, keptPrivate } from './sharing.js';
import {
  bytesOf,
  copyOf,
  type Headers,
  type RecordedResponse,
  recordedResponseOf,
  type Uncacheable,
  varyOf,
} from './stored-response.js';
import { type Variant, variantOf } from './variant.js';
import { watch } from './watch.js';

/** A request that has reached the interceptor. */
export interface Call {
  readonly route: Route;
  readonly request: HttpRequest;
  readonly response: HttpResponse;
  readonly chain: Chain;
  /** What the interceptors around it have read, if there are any. */
  readonly around: RequestReads | undefined;
}

/**
 * What a run of the handler came to. It is `lost` if its client left and Nest sent nothing. `unkeyed` is what the run has
 * read that its key lacks: other requests of the key may have come to something else.
 */
export type Outcome =
  | { readonly kind: 'response'; readonly response: RecordedResponse }
  | { readonly kind: 'uncacheable'; readonly reason: Uncacheable; readonly unkeyed?: Unkeyed }
  | { readonly kind: 'error'; readonly error: unknown; readonly unkeyed?: Unkeyed }
  | { readonly kind: 'lost' };

/** What a run has read beyond its URL. If that is personal, not even the requests of one variant are alike. */
interface Unkeyed {
  readonly variant: Variant | null;
  readonly isPersonal: boolean;
}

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
  private readonly reads: RequestReads;
  /** Nest sends the response outside the load. */
  private readonly countContext = AsyncResource.bind(() => this.reads.countContext());
  private declared!: Declared;
  private read: Dependencies | undefined;

  constructor(
    private readonly call: Call,
    private readonly key: RequestKey,
    private readonly load: LoadContext,
  ) {
    this.outcome = new Promise((resolve) => (this.end = resolve));
    this.reads = call.around ?? new RequestReads(call);
  }

  start(): void {
    const { route, request, response, chain, around } = this.call;
    const { reads } = this;
    for (const [name, value] of Object.entries(reads.quietly(() => response.getHeaders())))
      this.before[name] = copyOf(value);
    this.expressRoute = request.route;
    // Others wait for the body, even if this client has it.
    for (const name of CONDITIONS) {
      if (request.headers[name] !== undefined) this.conditions[name] = request.headers[name];
      delete rawRequestOf(request).headers[name];
    }
    watch(route, response, {
      beforeResponse: () => reads.stop(),
      onResponse: (uncacheable, body) => (this.isAbandoned ? body : this.onResponse(uncacheable, body)),
      onHeaders: (uncacheable, lateVary) =>
        this.end(uncacheable ? this.uncacheable(uncacheable) : this.varying(lateVary)),
    });

    // A replay's middleware has opened an async context of its own.
    this.load.keyedBy(() => reads.quietly(() => route.readKey(request)));
    this.declared = declaredBy(route, request, reads);
    reads.begin(allowanceOf(route, this.declared));
    const observer: Observer<unknown> = {
      next: (value) => {
        this.hasValue = true;
        if (!this.read) this.value = value;
        if (!around) reads.handOver(value);
        chain.next(value);
        // An Observable may go on to read.
        reads.resumeHandler();
      },
      complete: () => {
        this.hasAnswered = true;
        reads.endHandler();
        if (!around) reads.leave();
        chain.complete();
      },
      error: (error) => this.end({ kind: 'error', error, unkeyed: this.unkeyed() }),
    };
    this.subscription = reads.reported(() => chain.handle().subscribe(observer));
    chain.onClose(() => this.unsubscribe());
    // Once its client has left, Nest may drop an Observable. A promise's result is still sent, and so recorded.
    const endIfLost = (): void => {
      if (chain.closed && reads.quietly(() => isClosed(response))) setImmediate(this.end, { kind: 'lost' });
    };
    chain.onClose(endIfLost);
    rawResponseOf(response).once('close', endIfLost);
  }

  /** Fails the load now, if an interceptor has given up on this run. Others need not wait for its retry. */
  makeWayForRetry(): void {
    if (this.hasAnswered || !this.call.chain.closed) return;
    this.end(givenUp());
    this.abandon(false);
  }

  /** Leaves the request to be answered otherwise. With `undo`, without the headers that the handler has set. */
  abandon(undo: boolean): void {
    const { route, response } = this.call;
    this.isAbandoned = true;
    this.reads.stop();
    this.unsubscribe();
    this.restoreConditions();
    this.end({ kind: 'lost' });
    if (!undo) return;
    for (const name of Object.keys(response.getHeaders())) if (!(name in this.before)) response.removeHeader(name);
    for (const [name, value] of Object.entries(this.before)) {
      response.removeHeader(name);
      route.app.platform.setHeader(response, name, value!);
    }
  }

  private onResponse(uncacheable: Uncacheable | undefined, body: unknown): unknown {
    const { route, request, response } = this.call;
    this.hasAnswered = true;
    this.reads.end(body);
    this.countContext();
    this.read = this.dependencies();
    this.restoreConditions();
    const bytes = uncacheable ? undefined : bytesOf(body);
    try {
      this.recorded = bytes ? this.record(bytes, this.read) : this.uncacheable(uncacheable!);
    } catch (error) {
      route.warnOnce(
        'a response was not stored, for one of its options threw. The error is in a "failure" event on events$.',
      );
      this.recorded = { kind: 'error', error };
    }
    const { recorded } = this;
    this.value = undefined;
    addOwnHeaders(
      route,
      response,
      recorded.kind === 'uncacheable' ? `fwd=miss; detail=${recorded.reason}` : 'fwd=miss',
    );
    if (recorded.kind === 'response') {
      const stored = recorded.response;
      route.app.platform.setHeader(response, 'Age', String(stored.age));
      // In shadow mode, no browser or CDN is to serve it again either.
      const maxAge = this.load.purpose ? 0 : stored.maxAge;
      if (!describe(route, request, response, stored, maxAge, this.load.preview().tags)) return null;
      // As a hit does. With a string, Node would write the headers in UTF-8 too.
      return bytes!.length === 0 ? body : bytes;
    }
    if (route.options.private) markPrivate(route, response);
    // Express would have done so, had it seen the conditions.
    const isWhole = uncacheable !== 'status' && uncacheable !== 'stream' && response.getHeader('etag') !== undefined;
    return isWhole && !response.raw && answersNotModified(request, response) ? null : body;
  }

  private record(body: Buffer, { states, personal }: Dependencies): Outcome {
    const { route, request, response, chain, around } = this.call;
    if (chain.closed && !this.hasValue) return givenUp();
    const needsWayIn = this.reads.needsWayIn();
    if (around) noteNeed(around, needsWayIn);
    if (needsWayIn && !this.reads.watchesWayIn) return this.uncacheable('request-changed');
    // An interceptor may have found out who asks only after the lookup.
    const now = keyOf(route, request);
    const hasKey = typeof now === 'object' && now.key === this.key.key && now.version === this.key.version;
    // After `next()` the response is another route's, whose guards a hit would skip.
    if (!hasKey || request.route !== this.expressRoute) return this.uncacheable('request-changed');
    if (personal) return this.uncacheable(keptPrivate(route, personal));

    const { ttl, resultTags } = route.options;
    if (typeof ttl === 'function') this.load.setTtl(ttl(this.value, request));
    if (resultTags) this.load.addTags(...resultTags(this.value, request));
    const named = states.flatMap(([input]) => (input[0] === 'header' && !isOfTheUrl(input) ? [input[1]] : []));
    const variant = this.variantWith(varyOf(response.getHeaders()));
    addVary(
      route,
      response,
      named.filter((name) => HEADER_NAME.test(name)),
    );
    const { freshFor } = this.load.preview();
    return {
      kind: 'response',
      response: {
        ...recordedResponseOf(this.before, response.getHeaders(), body),
        variant,
        needsWayIn,
        maxAge: freshFor === Infinity ? 0 : Math.floor(freshFor / 1000),
      },
    };
  }

  /** What was recorded, with the names that were added to `Vary` afterwards. */
  private varying(lateVary: readonly string[]): Outcome {
    if (this.recorded.kind !== 'response' || lateVary.length === 0) return this.recorded;
    const { response } = this.recorded;
    const variant = this.variantWith([...(response.variant?.names ?? []), ...lateVary]);
    return { kind: 'response', response: { ...response, variant, vary: [...response.vary, ...lateVary] } };
  }

  /** What was read, and the headers that the response's own `Vary` names. */
  private variantWith(vary: readonly string[]): Variant | null {
    const { keyedHeaders } = this.call.route;
    const states = new Map(this.read!.states.map((state) => [idOf(state[0]), state]));
    for (const name of vary) {
      const input: Input = ['header', name.toLowerCase()];
      if (!keyedHeaders.includes(input[1]) && !states.has(idOf(input)))
        states.set(idOf(input), [input, stateOf(this.call, input)]);
    }
    return variantOf([...states.keys()].sort().map((id) => states.get(id)!));
  }

  private dependencies(): Dependencies {
    const { route, response } = this.call;
    const isChanged = (name: string): boolean => !isDeepStrictEqual(this.before[name], response.getHeader(name));
    return this.reads.quietly(() => dependenciesOf(route, this.reads, isChanged));
  }

  private unkeyed(): Unkeyed {
    const { states, personal } = this.read ?? this.dependencies();
    const variant = variantOf(states.filter(([input]) => !isInKey(this.call.route, this.declared, input)));
    return { variant, isPersonal: personal !== undefined };
  }

  private uncacheable(reason: Uncacheable): Outcome {
    const { route, response } = this.call;
    return { ...outcomeOfStatus(route, rawResponseOf(response).statusCode, reason), unkeyed: this.unkeyed() };
  }

  private unsubscribe(): void {
    this.subscription?.unsubscribe();
    this.subscription = undefined;
  }

  private restoreConditions(): void {
    Object.assign(rawRequestOf(this.call.request).headers, this.conditions);
  }
}

function givenUp(): Outcome {
  return { kind: 'error', error: new Error('An interceptor gave up on the handler.') };
}

/** A status that tells of a failure counts as one, so that an old response is kept for `staleIfError`. */
export function outcomeOfStatus(
  route: Route,
  status: number,
  reason: Uncacheable,
): Extract<Outcome, { kind: 'error' | 'uncacheable' }> {
  const error = status >= 400 && new HttpException(STATUS_CODES[status] ?? 'Error', status);
  return error && route.isFailure(error) ? { kind: 'error', error } : { kind: 'uncacheable', reason };
}
