import { type DynamicModule, Module, ValidationPipe } from '@nestjs/common';
import { APP_PIPE } from '@nestjs/core';
import { StampedeModule, type StampedeOptions } from 'nestjs-stampede';
import { postgresIntegration } from 'nestjs-stampede/postgres';
import { DatabaseModule } from './database/database.module.js';
import { FOLLOWED_TABLES } from './database/schema.js';
import { MonitoringModule } from './monitoring/monitoring.module.js';
import { Article } from './news/article.js';
import { NewsModule } from './news/news.module.js';

/** The database, and the cache's options. Without `redis`, the cache lives in this process. */
export interface AppSettings extends StampedeOptions {
  databaseUrl: string;
}

@Module({
  imports: [NewsModule],
  providers: [{ provide: APP_PIPE, useValue: new ValidationPipe({ transform: true, whitelist: true }) }],
})
export class AppModule {
  static register({ databaseUrl, ...cacheOptions }: AppSettings): DynamicModule {
    return {
      module: AppModule,
      imports: [
        StampedeModule.forRoot({
          classes: [Article],
          integrations: [postgresIntegration(databaseUrl, { autoInvalidate: FOLLOWED_TABLES })],
          ...cacheOptions,
        }),
        DatabaseModule.forRoot(databaseUrl),
        MonitoringModule.forRoot(),
      ],
    };
  }
}
