import { ConsoleLogger, type Logger } from '@nestjs/common';
import { asapScheduler, asyncScheduler } from 'rxjs';
import { systemClock } from '../support/clock.js';
import { AppCache } from '../nest/app-cache.js';
import { logContextOf, loggerOf } from '../nest/cache-name.js';
import type { Settings } from '../nest/settings.js';
import { CacheMaker } from '../nest/stampede.module.js';
import { InProcessBackend } from '../backends/generic/in-process-backend.js';
import { MemoryStore } from '../backends/generic/memory-store.js';
import type { ClassRegistry } from '../values/classes.js';

/** Nest's testing logger drops warnings, and a test is where a value that isn't cached should be noticed. */
function testLoggerOf(cacheName: string): Pick<Logger, 'log' | 'warn'> {
  const logger = loggerOf(cacheName);
  const consoleLogger = new ConsoleLogger(logContextOf(cacheName));
  return {
    log: (message: string): void => logger.log(message),
    warn(message: string): void {
      // Known by its name, for Nest doesn't export it. A logger that the test has set is left in charge.
      const isDropped = logger.localInstance?.constructor.name === 'TestingLogger';
      (isDropped ? consoleLogger : logger).warn(message);
    },
  };
}

/** Keeps an app's options, but for those that would make its tests slow or uncertain. */
export class TestCacheMaker extends CacheMaker {
  readonly made: { store: InProcessBackend; cache: AppCache }[] = [];

  override make(settings: Settings, classes: ClassRegistry): AppCache {
    const { refresh } = settings.engine;
    const engine: Settings['engine'] = {
      ...settings.engine,
      // At 0, jitter shortens nothing and XFetch never fires, whatever a policy says.
      random: () => 0,
      // A limit that goes by time would hold loads back for good under fake timers.
      hasAutoLimits: false,
      verifiesInCall: true,
      // It needs no timer, so `idle()` resolves under fake ones.
      refresh: refresh.scheduler === asyncScheduler ? { ...refresh, scheduler: asapScheduler } : refresh,
    };
    const store = new InProcessBackend(new MemoryStore(systemClock, settings.sizes), systemClock);
    const cache = new AppCache(
      { ...settings, redis: undefined, store: undefined, engine },
      classes,
      () => store,
      testLoggerOf(settings.name),
    );
    this.made.push({ store, cache });
    return cache;
  }
}
