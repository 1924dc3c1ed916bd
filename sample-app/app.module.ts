import { type DynamicModule, Module, ValidationPipe } from '@nestjs/common';
import { APP_PIPE } from '@nestjs/core';
import { type CacheStore, StampedeModule } from 'nestjs-stampede';
import { DatabaseModule } from './database/database.module.js';
import { MonitoringModule } from './monitoring/monitoring.module.js';
import { Article } from './news/article.js';
import { NewsModule } from './news/news.module.js';

export interface AppSettings {
  databaseUrl: string;
  /** Without it or `store`, the cache lives in this process. */
  redisUrl?: string;
  store?: CacheStore;
  namespace: string;
}

@Module({
  imports: [NewsModule],
  providers: [{ provide: APP_PIPE, useValue: new ValidationPipe({ transform: true, whitelist: true }) }],
})
export class AppModule {
  static register({ databaseUrl, redisUrl, store, namespace }: AppSettings): DynamicModule {
    return {
      module: AppModule,
      imports: [
        StampedeModule.forRoot({ redis: redisUrl, store, namespace, classes: [Article] }),
        DatabaseModule.forRoot(databaseUrl),
        MonitoringModule.forRoot(),
      ],
    };
  }
}
