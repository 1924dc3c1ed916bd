import {
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
  type OnModuleInit,
  RequestMethod,
  type Type,
} from '@nestjs/common';
import { INTERCEPTORS_METADATA, METHOD_METADATA, SSE_METADATA } from '@nestjs/common/constants.js';
import { type ApplicationConfig, type HttpAdapterHost, MetadataScanner, type ModulesContainer } from '@nestjs/core';
import { Observable } from 'rxjs';
import type { CacheService } from '../index.js';
import { perRequestParts } from '../reads/scoped-providers.js';
import { invalidOption } from '../policy/checks.js';
import { messagesOf, quietly, readsAround, watchInterceptorsAround } from './around.js';
import { runIfReplay } from './background-load.js';
import { Chain, handleNoting } from './chain.js';
import type { Declaration, Handler } from './declaration.js';
import { filterEmptyStreams } from './end-without-value.js';
import { Exchange } from './exchange.js';
import type { CachedResponseOptions } from './options.js';
import { addSendHook, type HttpRequest, type HttpResponse, PLATFORMS } from './platform.js';
import { Route } from './route.js';

/** Our `CacheInterceptor` knows a cached route by this too. */
const DECLARED_HANDLER = Symbol.for('nestjs-stampede.cachedResponse');
const READS: readonly unknown[] = [RequestMethod.GET, RequestMethod.ALL];

/** Looks a request up, after the guards. Each use of the decorator has a subclass, which holds its options. */
export abstract class ResponseInterceptor implements NestInterceptor, OnModuleInit {
  protected abstract readonly options: CachedResponseOptions<HttpRequest, unknown>;
  private readonly handlers: Omit<Declaration, 'isOutermost'>[] = [];
  private readonly controllerNames: string[] = [];
  /** A handler may be inherited by several controllers. */
  private readonly routes = new Map<unknown, Map<unknown, Route>>();

  constructor(
    private readonly cache: CacheService,
    private readonly config: ApplicationConfig,
    private readonly adapterHost: HttpAdapterHost,
    private readonly modules: ModulesContainer,
  ) {
    for (const module of modules.values()) {
      for (const { metatype } of module.controllers.values()) this.findHandlers(metatype as Type);
    }
    this.hookIntoFastify();
    watchInterceptorsAround((interceptor) => interceptor instanceof ResponseInterceptor);
  }

  /** By now the app has its global interceptors and its versioning; and a testing module, its adapter. */
  onModuleInit(): void {
    const adapter = this.adapterHost.httpAdapter as HttpAdapterHost['httpAdapter'] | undefined;
    // An app that serves no HTTP has no adapter, and none of its routes is ever asked for.
    const type = adapter?.getType() ?? 'express';
    const platform = PLATFORMS[type];
    if (!platform) {
      const known = 'Express, Fastify and @nestjs/platform-node';
      throw invalidOption(
        '@CachedResponse',
        `it works on ${known}, but this app's adapter is "${type}". Use @Cached on the method behind the route.`,
      );
    }
    this.hookIntoFastify();
    const { cache, config, controllerNames } = this;
    const perRequest = perRequestParts(this.modules);
    const app = { cache, config, controllerNames, perRequest, platform, server: adapter?.getHttpServer() as unknown };
    for (const declared of this.handlers) {
      const { controller, handler } = declared;
      const route = new Route(app, { ...declared, isOutermost: this.isOutermost(controller, handler) }, this.options);
      this.routes.set(handler, (this.routes.get(handler) ?? new Map<unknown, Route>()).set(controller, route));
    }
  }

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    const route = context.getType() === 'http' && this.routesOf(context.getHandler())?.get(context.getClass());
    if (!route) return next.handle();
    const [request, response] = messagesOf<[HttpRequest, HttpResponse]>(context);
    if (request.method !== 'GET' && request.method !== 'HEAD') return handleNoting(next);
    return new Observable((subscriber) => {
      const call = { route, request, response, chain: new Chain(next, subscriber), around: readsAround(request) };
      quietly(call, () => runIfReplay(call) || new Exchange(call).start());
    });
  }

  /** Under Nest's `instrument` option a route runs a wrapper of its handler, which has a copy of the metadata. */
  private routesOf(handler: object): Map<unknown, Route> | undefined {
    return this.routes.get(handler) ?? this.routes.get(Reflect.getMetadata(DECLARED_HANDLER, handler));
  }

  private findHandlers(controller: Type): void {
    this.controllerNames.push(controller.name);
    const prototype = controller.prototype as Record<string, Handler>;
    for (const name of new MetadataScanner().getAllMethodNames(prototype)) {
      const handler = prototype[name]!;
      // A handler's own decorator takes the place of its controller's, and a subclass's that of its parent's.
      const own = decoratorsOn(handler);
      if ([...decoratorsOn(controller), ...own].at(-1) !== this.constructor) continue;
      const method: unknown = Reflect.getMetadata(METHOD_METADATA, handler);
      if (own.length > 0 && !READS.includes(method))
        throw invalidOption(
          `@CachedResponse on ${controller.name}.${name}`,
          'it fits @Get() and @All() handlers only.',
        );
      if (!READS.includes(method) || Reflect.getMetadata(SSE_METADATA, handler)) continue;
      filterEmptyStreams(handler);
      Reflect.defineMetadata(DECLARED_HANDLER, handler, handler);
      const all = [...interceptorsOn(controller), ...interceptorsOn(handler)];
      const inside = all.slice(all.lastIndexOf(this.constructor) + 1);
      this.handlers.push({ controller, handler, property: name, inside, isOnController: own.length === 0 });
    }
  }

  private isOutermost(controller: Type, handler: Handler): boolean {
    const globals = [...this.config.getGlobalInterceptors(), ...this.config.getGlobalRequestInterceptors()];
    const all = [...globals, ...interceptorsOn(controller), ...interceptorsOn(handler)];
    return all.slice(0, all.indexOf(this.constructor)).every(isOurs);
  }

  private hookIntoFastify(): void {
    const adapter = this.adapterHost.httpAdapter as HttpAdapterHost['httpAdapter'] | undefined;
    if (adapter?.getType() === 'fastify') addSendHook(adapter.getInstance());
  }
}

/** The interceptors that `@CachedResponse` has put on a handler or a controller. */
export function decoratorsOn(target: object): unknown[] {
  return interceptorsOn(target).filter(isOurs);
}

function interceptorsOn(target: object): unknown[] {
  return (Reflect.getMetadata(INTERCEPTORS_METADATA, target) ?? []) as unknown[];
}

function isOurs(interceptor: unknown): boolean {
  return (interceptor as Partial<Type>).prototype instanceof ResponseInterceptor;
}
