import {
  type CallHandler,
  type ExecutionContext,
  Inject,
  Injectable,
  type NestInterceptor,
  Optional,
} from '@nestjs/common';
import { RESPONSE_PASSTHROUGH_METADATA, ROUTE_ARGS_METADATA, SSE_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { ApplicationConfig, HttpAdapterHost, Reflector } from '@nestjs/core';
import { Observable } from 'rxjs';
import type { Cache } from './cache.js';
import { CACHE_KEY_METADATA, CACHE_MANAGER, CACHE_TTL_METADATA } from './constants.js';
import type { CacheKeyFactory, CacheTTLFactory } from './decorators.js';
import { HandlerCall } from './handler-call.js';
import { survivesSerializer } from './serializer-check.js';

/** A symbol, so that it takes no name from a subclass. */
const CONFIG = Symbol('ApplicationConfig');

/** On a handler that `@CachedResponse` covers, whose users, variants and tags a second cache would know nothing of. */
const CACHED_RESPONSE = Symbol.for('nestjs-stampede.cachedResponse');

/** The keys that each call is being cached under. */
const keysOfCalls = new WeakMap<ExecutionContext, string[]>();

/**
 * Stands in for the `CacheInterceptor` of @nestjs/cache-manager. Calls that miss one key at once, on any replica, share
 * one run of the handler. The key is the URL alone, so a response that depends on the user needs its own `trackBy`.
 */
@Injectable()
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export class CacheInterceptor<Manager = any> implements NestInterceptor {
  /** For the request's URL and the response's headers. */
  @Optional()
  @Inject(HttpAdapterHost)
  protected readonly httpAdapterHost!: HttpAdapterHost;

  /** The HTTP methods that are cached without a `@CacheKey`. */
  protected allowedMethods = ['GET'];

  @Optional()
  @Inject(ApplicationConfig)
  private readonly [CONFIG]?: ApplicationConfig;

  /** Nest injects both. A subclass with a constructor of its own passes them on. */
  constructor(
    /** The `Cache`, typed loosely as in @nestjs/cache-manager, whose subclasses declare it again. */
    @Inject(CACHE_MANAGER) protected readonly cacheManager: Manager,
    /** For the handler's metadata. */
    @Inject(Reflector) protected readonly reflector: Reflector,
  ) {}

  /** Answers from the cache, or runs the handler and stores what it gives. */
  async intercept(context: ExecutionContext, next: CallHandler): Promise<Observable<unknown>> {
    const handler = context.getHandler();
    if (this.reflector.get(SSE_METADATA, handler) || Reflect.hasOwnMetadata(CACHED_RESPONSE, handler))
      return next.handle();
    const key = await this.trackBy(context);
    const outerKeys = keysOfCalls.get(context) ?? [];
    // Bound to both the app and a controller, the inner one would wait for the outer one's load, which waits for it.
    if (!key || outerKeys.includes(key)) return next.handle();
    keysOfCalls.set(context, [...outerKeys, key]);
    if (sendsOwnResponse(context)) {
      this.setHeadersWhenHttp(context, undefined);
      return next.handle();
    }
    const route = {
      key,
      next,
      ttl: async () => {
        const ttl = [handler, context.getClass()]
          .map((target) => this.reflector.get<number | CacheTTLFactory | undefined>(CACHE_TTL_METADATA, target))
          .reduce((ofHandler, ofClass) => ofHandler ?? ofClass);
        return typeof ttl === 'function' ? ttl(context) : ttl;
      },
      setHeaders: (hit: unknown) => this.setHeadersWhenHttp(context, hit),
      mayBeJson: (value: unknown) => survivesSerializer(value, context, this, this.reflector, this[CONFIG]),
    };
    return new Observable((subscriber) => new HandlerCall(this.cacheManager as Cache, route, subscriber).start());
  }

  /** The key of a call: its `@CacheKey`, or else its URL. Without one, the call is not cached. */
  protected trackBy(context: ExecutionContext): string | undefined | null | Promise<string | undefined | null> {
    const key = this.reflector.get<string | CacheKeyFactory | undefined>(CACHE_KEY_METADATA, context.getHandler());
    if (key) return typeof key === 'function' ? key(context) : key;
    // A message's payload may have a `method` and a `url` too.
    if (context.getType() !== 'http' || !this.isRequestCacheable(context)) return undefined;
    return this.httpAdapterHost.httpAdapter.getRequestUrl(context.switchToHttp().getRequest()) as string;
  }

  /** Whether an HTTP request without a `@CacheKey` is cached. */
  protected isRequestCacheable(context: ExecutionContext): boolean {
    return this.allowedMethods.includes(context.switchToHttp().getRequest<{ method: string }>().method);
  }

  /** Sets `X-Cache`. `value` is the cached one, and `undefined` for a miss. */
  protected setHeadersWhenHttp(context: ExecutionContext, value: unknown): void {
    if (context.getType() !== 'http') return;
    const status = value === undefined || value === null ? 'MISS' : 'HIT';
    this.httpAdapterHost?.httpAdapter?.setHeader(context.switchToHttp().getResponse(), 'X-Cache', status);
  }
}

/** A hit would leave such a handler's request unanswered, and requests have no reason to wait for each other. */
function sendsOwnResponse(context: ExecutionContext): boolean {
  const [type, { name }] = [context.getClass(), context.getHandler()];
  if (context.getType() !== 'http' || Reflect.getMetadata(RESPONSE_PASSTHROUGH_METADATA, type, name)) return false;
  const parameters = Object.keys((Reflect.getMetadata(ROUTE_ARGS_METADATA, type, name) ?? {}) as object);
  const kinds = [RouteParamtypes.RESPONSE, RouteParamtypes.NEXT];
  return parameters.some((parameter) => kinds.some((kind) => parameter.startsWith(`${kind}:`)));
}
