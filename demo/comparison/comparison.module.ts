import { type DynamicModule, Module } from '@nestjs/common';
import { postgresStore } from 'nestjs-stampede/postgres';
import { Pool } from 'pg';
import { AppModule } from '../../sample-app/app.module.js';
import { NewsRepository } from '../../sample-app/news/news.repository.js';
import { ArticlesService } from './articles.service.js';
import { ComparisonController } from './comparison.controller.js';
import { ComparisonService } from './comparison.service.js';
import { MistakeController } from './mistake.controller.js';
import { PlainCache, PlainMemoryCache, PlainPostgresCache, PlainRedisCache } from './plain-cache.js';
import { type Sleeps, SlowQueries } from './slow-queries.js';

export interface ComparisonSettings {
  databaseUrl: string;
  namespace: string;
  redisUrl?: string;
  /** Keeps both sides' caches in this PostgreSQL, in place of Redis. */
  postgresUrl?: string;
  sleeps: Sleeps;
  /** Whether the site keeps its `autoInvalidate`. Cache-aside has nothing like it, so they are compared without. */
  isFollowed?: boolean;
}

/** The whole site, and beside it a route with the home page's SQL and renderer but none of the site's caching. */
@Module({
  controllers: [ComparisonController, MistakeController],
  providers: [ArticlesService, ComparisonService, NewsRepository],
})
export class ComparisonModule {
  static register(settings: ComparisonSettings): DynamicModule {
    const { databaseUrl, namespace, redisUrl, postgresUrl, isFollowed } = settings;
    const store = postgresUrl ? postgresStore(postgresUrl, { table: 'stampede_demo' }) : undefined;
    const integrations = isFollowed ? {} : { integrations: [] };
    return {
      module: ComparisonModule,
      imports: [AppModule.register({ databaseUrl, namespace, redis: redisUrl, store, ...integrations })],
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
