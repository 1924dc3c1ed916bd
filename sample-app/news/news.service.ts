import { Injectable, NotFoundException } from '@nestjs/common';
import { Cached, CacheEvict, CacheService } from 'nestjs-stampede';
import type { Article, HomePage, Section } from './article.js';
import type { ArticleText, Draft } from './news.dto.js';
import { NewsRepository } from './news.repository.js';

const NEWEST_TAG = 'newest';
const articleTag = (id: number): string => `article:${id}`;
const sectionTag = (section: Section): string => `section:${section}`;

/** One policy for a single article and for a batch, so that the two share entries and loads. */
const ARTICLE_POLICY = {
  name: 'articles',
  key: (id: number) => `article:${id}`,
  tags: (id: number) => [articleTag(id)],
  ttl: '10m',
  // A crawler that asks for every article at once gets half of the pool, and the other routes keep the rest.
  maxConcurrentLoads: 5,
  // The time that a load spends in that queue counts towards its timeout.
  timeout: '90s',
} as const;

@Injectable()
export class NewsService {
  constructor(
    private readonly repository: NewsRepository,
    private readonly cache: CacheService,
  ) {}

  /** It names no tag: it has those of its parts, and is fresh no longer than they are. */
  @Cached({ ttl: '10m', staleIfError: '10m' })
  async homePage(): Promise<HomePage> {
    const headlines = await this.headlines();
    const [newest] = headlines.latest;
    return { ...headlines, lead: newest && (await this.article(newest.id)) };
  }

  /** The expensive query. A correction runs it again only if the article is in one of its lists. */
  @Cached({
    ttl: '60s',
    staleIfError: '10m',
    tags: [NEWEST_TAG],
    resultTags: ({ latest, mostRead }) => [...latest, ...mostRead].map(({ id }) => articleTag(id)),
  })
  headlines(): Promise<HomePage> {
    return this.repository.homePage();
  }

  @Cached(ARTICLE_POLICY)
  async article(id: number): Promise<Article> {
    const [article] = await this.repository.findByIds([id]);
    return article ?? notFound(id);
  }

  /** The list is cached as ids, so a correction to one article reloads that article alone. */
  async section(section: Section): Promise<Article[]> {
    const articles = await this.cache.getOrSetMany(
      await this.newestIds(section),
      async (missingIds) => new Map((await this.repository.findByIds(missingIds)).map((found) => [found.id, found])),
      ARTICLE_POLICY,
    );
    return [...articles.values()];
  }

  @Cached({ ttl: '10m', tags: (section) => [sectionTag(section)] })
  newestIds(section: Section): Promise<number[]> {
    return this.repository.newestIds(section);
  }

  @CacheEvict({ tags: (draft) => [NEWEST_TAG, sectionTag(draft.section)] })
  publish(draft: Draft): Promise<Article> {
    return this.repository.insert(draft);
  }

  @CacheEvict({ tags: (id) => [articleTag(id)] })
  async correct(id: number, text: ArticleText): Promise<Article> {
    return (await this.repository.update(id, text)) ?? notFound(id);
  }
}

function notFound(id: number): never {
  throw new NotFoundException(`There is no article ${id}.`);
}
