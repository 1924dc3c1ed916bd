import { type DynamicModule, Module } from '@nestjs/common';
import { postgresStore } from 'nestjs-stampede/postgres';
import { Pool } from 'pg';
import { AppModule, type AppSettings } from '../../sample-app/app.module.js';
import { ArticlesService } from './articles.service.js';
import { ComparisonController } from './comparison.controller.js';
import { ComparisonService } from './comparison.service.js';
import { PlainCache, PlainMemoryCache, PlainPostgresCache, PlainRedisCache } from './plain-cache.js';
import { type Sleeps, SlowQueries } from './slow-queries.js';

export interface ComparisonSettings extends Omit<AppSettings, 'store'> {
  /** Keeps both sides' caches in this PostgreSQL, in place of Redis. */
  postgresUrl?: string;
  sleeps: Sleeps;
}

/** The whole site, and beside it a route with the home page's SQL and renderer but none of the site's caching. */
@Module({ controllers: [ComparisonController], providers: [ArticlesService, ComparisonService] })
export class ComparisonModule {
  static register(settings: ComparisonSettings): DynamicModule {
    const store = settings.postgresUrl ? postgresStore(settings.postgresUrl, { table: 'stampede_demo' }) : undefined;
    return {
      module: ComparisonModule,
      imports: [AppModule.register({ ...settings, store })],
      providers: [
        { provide: PlainCache, useFactory: () => plainCacheOf(settings) },
        { provide: SlowQueries, inject: [Pool], useFactory: (pool: Pool) => new SlowQueries(pool, settings.sleeps) },
      ],
    };
  }
}

function plainCacheOf({ redisUrl, postgresUrl, namespace }: ComparisonSettings): PlainCache {
  if (redisUrl) return new PlainRedisCache(redisUrl, namespace);
  return postgresUrl ? new PlainPostgresCache(postgresUrl, namespace) : new PlainMemoryCache();
}
