import { type DynamicModule, Module, type OnModuleInit } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { MeterProvider, TracerProvider } from '@opentelemetry/api';
import { APP_CACHE, type AppCache } from '../nest/app-cache.js';
import { DEFAULT_CACHE } from '../nest/cache-name.js';
import { checkOptions, invalidOption, methodCheck, missingPackage } from '../policy/checks.js';
import { observeCounters } from './counters.js';
import { traceWith } from './spans.js';

/** The options of `StampedeTelemetryModule.forRoot`. */
export interface StampedeTelemetryOptions {
  /** Default: the global one, which must be registered before the app is initialised. */
  meterProvider?: MeterProvider;
  /** Default: the global one. */
  tracerProvider?: TracerProvider;
}

const MODULE = 'StampedeTelemetryModule';
const LIBRARY = 'nestjs-stampede';

/** Reports the cache's metrics, and spans for its loads and waits. They are labelled by `name`, never by key. */
@Module({})
export class StampedeTelemetryModule {
  /** Import it once, beside `StampedeModule.forRoot`. */
  static forRoot(options: StampedeTelemetryOptions = {}): DynamicModule {
    const providers = checkOptions<StampedeTelemetryOptions>(
      {
        meterProvider: methodCheck<MeterProvider>('an OpenTelemetry MeterProvider', 'getMeter'),
        tracerProvider: methodCheck<TracerProvider>('an OpenTelemetry TracerProvider', 'getTracer'),
      },
      options,
      MODULE,
    );
    const useFactory = (modules: ModulesContainer): Instrumentation => new Instrumentation(modules, providers);
    return {
      module: StampedeTelemetryModule,
      providers: [{ provide: Instrumentation, inject: [ModulesContainer], useFactory }],
    };
  }
}

class Instrumentation implements OnModuleInit {
  constructor(
    private readonly modules: ModulesContainer,
    private readonly providers: StampedeTelemetryOptions,
  ) {}

  async onModuleInit(): Promise<void> {
    const caches = [...this.modules.values()].flatMap(
      ({ providers }) => (providers.get(APP_CACHE)?.instance as AppCache | undefined) ?? [],
    );
    if (caches.length === 0) throw invalidOption(MODULE, 'the app imports no StampedeModule.forRoot().');

    const { metrics, trace, SpanStatusCode, ValueType } = await import('@opentelemetry/api').catch((cause: unknown) => {
      throw missingPackage(MODULE, '@opentelemetry/api', cause);
    });
    const { meterProvider = metrics.getMeterProvider(), tracerProvider = trace.getTracerProvider() } = this.providers;
    const meter = meterProvider.getMeter(LIBRARY);
    for (const { engine, settings } of caches) {
      const common = {
        'cache.namespace': settings.namespace,
        ...(settings.name !== DEFAULT_CACHE && { 'cache.name': settings.name }),
      };
      engine.telemetry.trace = traceWith(tracerProvider.getTracer(LIBRARY), meter, common, SpanStatusCode.ERROR);
      observeCounters(meter, engine, common, ValueType.INT);
    }
  }
}
