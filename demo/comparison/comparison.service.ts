import { Injectable } from '@nestjs/common';
import { Cached, CacheService } from 'nestjs-stampede';
import type { HomePage } from '../../sample-app/news/article.js';
import { PlainCache } from './plain-cache.js';
import { SlowQueries } from './slow-queries.js';
import { policyOf, type Trial } from './strategy.js';

const KEY = 'comparison:home';

/** The site's home page, cached in whichever way is on trial. Every way runs the same query on the same pool. */
@Injectable()
export class ComparisonService {
  trial: Trial = { strategy: 'decorator', ttl: 60_000 };

  constructor(
    private readonly queries: SlowQueries,
    private readonly cache: CacheService,
    private readonly plainCache: PlainCache,
  ) {}

  homePage(): Promise<HomePage> {
    switch (this.trial.strategy) {
      case 'no-cache':
        return this.queries.homePage();
      case 'cache-aside':
        return this.cacheAside(this.trial.ttl);
      case 'decorator':
        return this.decorated();
      default:
        return this.cache.getOrSet(KEY, () => this.queries.homePage(), policyOf(this.trial));
    }
  }

  /** Does now what the end of the ttl would do. */
  async expire(): Promise<void> {
    await Promise.all([this.plainCache.delete(KEY), this.cache.markStale(KEY)]);
  }

  private async cacheAside(ttl: number): Promise<HomePage> {
    const cached = await this.plainCache.get(KEY);
    if (cached !== undefined) return JSON.parse(cached);
    const page = await this.queries.homePage();
    await this.plainCache.set(KEY, JSON.stringify(page), ttl);
    return page;
  }

  @Cached({
    key: KEY,
    ttl(this: ComparisonService): number {
      return this.trial.ttl;
    },
  })
  private decorated(): Promise<HomePage> {
    return this.queries.homePage();
  }
}
