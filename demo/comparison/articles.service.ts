import { Injectable } from '@nestjs/common';
import { Cached, CacheService } from 'nestjs-stampede';
import { Pool } from 'pg';
import type { Headline } from '../../sample-app/news/article.js';
import { ComparisonService } from './comparison.service.js';
import { PlainCache } from './plain-cache.js';
import { SlowQueries } from './slow-queries.js';

/** Those that the site's schema makes. */
export const ARTICLE_COUNT = 5000;

const NAME = 'comparison-articles';
const TTL = 600_000;
const keyOf = (id: number): string => `comparison:article:${id}`;

/** Many keys, where the home page is one. Each of the library's strategies is plain `@Cached` here. */
@Injectable()
export class ArticlesService {
  constructor(
    private readonly comparison: ComparisonService,
    private readonly cache: CacheService,
    private readonly plainCache: PlainCache,
    private readonly pool: Pool,
    private readonly queries: SlowQueries,
  ) {}

  find(id: number): Promise<Headline> {
    return this.isPlain ? this.cacheAside(id) : this.decorated(id);
  }

  /** Caches every article, as a site that has been up for a while has. */
  async fill(): Promise<void> {
    const sql = 'SELECT id, title FROM news_articles WHERE id <= $1';
    const { rows } = await this.pool.query<Headline>(sql, [ARTICLE_COUNT]);
    const store = (row: Headline): Promise<unknown> =>
      this.isPlain
        ? this.plainCache.set(keyOf(row.id), JSON.stringify(row), TTL)
        : this.cache.set(keyOf(row.id), row, { ttl: TTL, local: false });
    while (rows.length > 0) await Promise.all(rows.splice(0, 250).map(store));
  }

  /** How many of these loads the library lets run at once, and how many it keeps waiting. */
  admission(): { limit: number; queued: number } {
    const { limit = 0, queued = 0 } = (!this.isPlain && this.cache.stats().names[NAME]) || {};
    return { limit, queued };
  }

  private get isPlain(): boolean {
    return this.comparison.trial.strategy === 'cache-aside';
  }

  private async cacheAside(id: number): Promise<Headline> {
    const cached = await this.plainCache.get(keyOf(id));
    if (cached !== undefined) return JSON.parse(cached);
    const article = await this.queries.article(id);
    await this.plainCache.set(keyOf(id), JSON.stringify(article), TTL);
    return article;
  }

  @Cached({ name: NAME, key: keyOf, ttl: TTL })
  private decorated(id: number): Promise<Headline> {
    return this.queries.article(id);
  }
}
