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
import { ApplicationConfig, HttpAdapterHost, ModulesContainer, Reflector } from '@nestjs/core';
import { Observable } from 'rxjs';
import type { Messages } from '../reads/inputs.js';
import { type Audience, Audiences } from './audience.js';
import type { Cache } from './cache.js';
import { CacheManager } from './cache-manager.js';
import { CACHE_KEY_METADATA, CACHE_MANAGER, CACHE_TTL_METADATA } from './constants.js';
import type { CacheKeyFactory, CacheTTLFactory } from './decorators.js';
import { HandlerCall } from './handler-call.js';
import { survivesSerializer } from './serializer-check.js';

/** Symbols, so that they take no name from a subclass. */
const CONFIG = Symbol('ApplicationConfig');
const MODULES = Symbol('ModulesContainer');
const AUDIENCE = Symbol('audienceOf');

/** On a handler that `@CachedResponse` covers, whose users, variants and tags a second cache would know nothing of. */
const CACHED_RESPONSE = Symbol.for('nestjs-stampede.cachedResponse');

/** The keys that each call is being cached under. */
const keysOfCalls = new WeakMap<ExecutionContext, string[]>();
/** By cache, and then by controller and handler. */
const audiences = new WeakMap<object, Map<unknown, Map<string, Audiences>>>();

/**
 * Stands in for the `CacheInterceptor` of @nestjs/cache-manager. Calls that miss one key at once, on any replica, share
 * one run of the handler. Under the default `trackBy`, requests that differ in their credentials, or in anything else
 * that the handler reads of them, share nothing.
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

  @Optional()
  @Inject(ModulesContainer)
  private readonly [MODULES]?: ModulesContainer;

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
    const audience = this[AUDIENCE](context);
    // An app's own wrapper of the cache has no versions.
    const canBeApart = audience !== 'nobody' && (!audience?.version || this.cacheManager instanceof CacheManager);
    if (!canBeApart || sendsOwnResponse(context)) {
      this.setHeadersWhenHttp(context, undefined);
      return next.handle();
    }
    const route = {
      key,
      next,
      audience,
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

  /** A key that the app works out by itself is its whole answer. */
  private [AUDIENCE](context: ExecutionContext): Audience | 'nobody' | undefined {
    const [controller, handler] = [context.getClass(), context.getHandler()];
    const hasOwnKey = typeof this.reflector.get(CACHE_KEY_METADATA, handler) === 'function';
    if (context.getType() !== 'http' || hasOwnKey || this.trackBy !== CacheInterceptor.prototype.trackBy) return;
    const ofCache = audiences.get(this.cacheManager as object) ?? new Map<unknown, Map<string, Audiences>>();
    const ofController = ofCache.get(controller) ?? new Map<string, Audiences>();
    const modules = this[MODULES] instanceof ModulesContainer ? this[MODULES] : undefined;
    const ofRoute = ofController.get(handler.name) ?? new Audiences(context, modules);
    audiences.set(this.cacheManager as object, ofCache.set(controller, ofController.set(handler.name, ofRoute)));
    const [request, response] = context.getArgs<[Messages['request'], Messages['response']]>();
    return ofRoute.of({ request, response }) ?? 'nobody';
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
