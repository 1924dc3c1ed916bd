import { type DynamicModule, Module } from '@nestjs/common';
import { postgresStore } from 'nestjs-stampede/postgres';
import { AppModule, type AppSettings } from '../../sample-app/app.module.js';
import { NewsRepository } from '../../sample-app/news/news.repository.js';
import { ARTICLE_SECONDS, ArticlesService } from './articles.service.js';
import { ComparisonController } from './comparison.controller.js';
import { ComparisonService } from './comparison.service.js';
import { PlainCache, PlainMemoryCache, PlainPostgresCache, PlainRedisCache } from './plain-cache.js';

export interface ComparisonSettings extends Omit<AppSettings, 'store'> {
  /** Keeps both sides' caches in this PostgreSQL, in place of Redis. */
  postgresUrl?: string;
  /** How long the database takes over an article. */
  articleSeconds: number;
}

/** The whole site, and beside it a route with the home page's SQL and renderer but none of the site's caching. */
@Module({ controllers: [ComparisonController], providers: [ArticlesService, ComparisonService, NewsRepository] })
export class ComparisonModule {
  static register(settings: ComparisonSettings): DynamicModule {
    const store = settings.postgresUrl ? postgresStore(settings.postgresUrl, { table: 'stampede_demo' }) : undefined;
    return {
      module: ComparisonModule,
      imports: [AppModule.register({ ...settings, store })],
      providers: [
        { provide: PlainCache, useFactory: () => plainCacheOf(settings) },
        { provide: ARTICLE_SECONDS, useValue: settings.articleSeconds },
      ],
    };
  }
}

function plainCacheOf({ redisUrl, postgresUrl, namespace }: ComparisonSettings): PlainCache {
  if (redisUrl) return new PlainRedisCache(redisUrl, namespace);
  return postgresUrl ? new PlainPostgresCache(postgresUrl, namespace) : new PlainMemoryCache();
}
