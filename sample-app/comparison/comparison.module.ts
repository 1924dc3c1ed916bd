import { type DynamicModule, Module } from '@nestjs/common';
import { AppModule, type AppSettings } from '../app.module.js';
import { NewsModule } from '../news/news.module.js';
import { ComparisonController } from './comparison.controller.js';
import { ComparisonService } from './comparison.service.js';
import { PlainCache, PlainMemoryCache, PlainRedisCache } from './plain-cache.js';

/** The whole site, and beside it the route that the demo and the lab send their traffic to. */
@Module({ imports: [NewsModule], controllers: [ComparisonController], providers: [ComparisonService] })
export class ComparisonModule {
  static register(settings: AppSettings): DynamicModule {
    const { redisUrl, namespace } = settings;
    return {
      module: ComparisonModule,
      imports: [AppModule.register(settings)],
      providers: [
        {
          provide: PlainCache,
          useFactory: () => (redisUrl ? new PlainRedisCache(redisUrl, namespace) : new PlainMemoryCache()),
        },
      ],
    };
  }
}
