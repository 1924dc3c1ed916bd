import { type DynamicModule, Global, Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { CACHE_MAKER, rootsOf, StampedeModule } from '../nest/stampede.module.js';
import type { StampedeOptions } from '../nest/stampede.options.js';
import { invalidOption } from '../policy/checks.js';
import { CacheOutage } from './cache-outage.js';
import { TestCacheMaker } from './test-cache-maker.js';

/** One for each app, though it may import this module once for each of its caches. */
const makers = new WeakMap<ModulesContainer, TestCacheMaker>();

function makerOf(modules: ModulesContainer): TestCacheMaker {
  if (!makers.has(modules)) makers.set(modules, new TestCacheMaker());
  return makers.get(modules)!;
}

/**
 * The real cache for tests: in this process, with jitter and XFetch off, on a clock that fake timers control.
 * Under any `verify` above 0, each hit is compared with the origin, and a mismatch rejects the call.
 * Its warnings go to the console, unless the test has set a logger.
 *
 * Import it beside a module that has `StampedeModule.forRoot`, whose options it keeps but for `redis` and `store`. Where
 * there is none, import `StampedeTestingModule.forRoot()`.
 *
 * @example
 * Test.createTestingModule({ imports: [AppModule, StampedeTestingModule] })
 */
@Global()
@Module({
  providers: [
    { provide: CACHE_MAKER, inject: [ModulesContainer], useFactory: makerOf },
    {
      provide: CacheOutage,
      inject: [CACHE_MAKER, ModulesContainer],
      // Checked here and not in a hook, since unit tests seldom call `init()`.
      useFactory(maker: TestCacheMaker, modules: ModulesContainer): CacheOutage {
        if (rootsOf(modules).length > 0) return new CacheOutage(maker.made);
        throw invalidOption(
          'StampedeTestingModule',
          'found no StampedeModule. Import StampedeTestingModule.forRoot().',
        );
      },
    },
  ],
  exports: [CACHE_MAKER, CacheOutage],
})
export class StampedeTestingModule {
  /**
   * Stands in for `StampedeModule.forRoot`, with the same options.
   *
   * @example
   * Test.createTestingModule({ imports: [StampedeTestingModule.forRoot()], providers: [ProductsService] })
   */
  static forRoot(options?: StampedeOptions): DynamicModule {
    return { module: StampedeTestingModule, imports: [StampedeModule.forRoot(options)], exports: [StampedeModule] };
  }
}
