import { Inject, Injectable, UseInterceptors } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { type CacheService, type Duration, InjectCache } from '../index.js';
import { invalidOption } from '../policy/checks.js';
import { decoratorsOn, ResponseInterceptor } from './interceptor.js';
import { type CachedResponseOptions, readOptions } from './options.js';

/**
 * Caches the whole response of a `GET` handler, or of each in a controller: `@CachedResponse('1m')`. Requests that come
 * at once, in any process, share one run of the handler. Middleware and guards run for every request.
 *
 * A request with credentials is not cached unless `private` says whose response it is.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the add-on depends on neither server's types
export function CachedResponse<Request = any, Value = any>(
  options: Duration | CachedResponseOptions<Request, Value> = {},
): MethodDecorator & ClassDecorator {
  return (target: object, property?: string | symbol, descriptor?: PropertyDescriptor): void => {
    const owner = typeof target === 'function' ? target : target.constructor;
    const where = `@CachedResponse on ${owner.name}${property === undefined ? '' : `.${String(property)}`}`;
    const checked = readOptions(options, where);
    if (property !== undefined) {
      const handler: unknown = descriptor?.value;
      if (typeof handler !== 'function') throw invalidOption(where, 'it fits handlers and controllers only.');
      if (decoratorsOn(handler).length > 0) throw invalidOption(where, 'a handler takes only one.');
    }

    @Injectable()
    class CachedResponseInterceptor extends ResponseInterceptor {
      protected readonly options = checked;

      constructor(
        @InjectCache(checked.cache) cache: CacheService,
        @Inject(ApplicationConfig) config: ApplicationConfig,
        @Inject(HttpAdapterHost) adapterHost: HttpAdapterHost,
        @Inject(ModulesContainer) modules: ModulesContainer,
      ) {
        super(cache, config, adapterHost, modules);
      }
    }
    UseInterceptors(CachedResponseInterceptor)(target, property!, descriptor!);
  };
}
