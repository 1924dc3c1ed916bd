import { Injectable, NotFoundException } from '@nestjs/common';
import { Cached } from 'nestjs-stampede';
import type { Article, HomePage, RankedHeadline, Section } from './article.js';
import type { ArticleText, Draft } from './news.dto.js';
import { NewsRepository } from './news.repository.js';

const LATEST_COUNT = 5;

/** Nothing here names a key or a tag. The cache sees which rows each method reads, and ends its entry when they change. */
@Injectable()
export class NewsService {
  constructor(private readonly repository: NewsRepository) {}

  /** It ends whenever one of its cached parts does. */
  @Cached()
  async homePage(): Promise<HomePage> {
    const [latest, mostRead] = await Promise.all([this.repository.latest(LATEST_COUNT), this.mostRead()]);
    const [newest] = latest;
    return { lead: newest && (await this.article(newest.id)), latest, mostRead };
  }

  /** The expensive query. A correction runs it again only if the article is in this list. */
  @Cached()
  mostRead(): Promise<RankedHeadline[]> {
    return this.repository.mostRead();
  }

  @Cached()
  async article(id: number): Promise<Article> {
    return (await this.repository.find(id)) ?? notFound(id);
  }

  @Cached()
  section(section: Section): Promise<Article[]> {
    return this.repository.inSection(section);
  }

  publish(draft: Draft): Promise<Article> {
    return this.repository.insert(draft);
  }

  async correct(id: number, text: ArticleText): Promise<Article> {
    return (await this.repository.update(id, text)) ?? notFound(id);
  }
}

function notFound(id: number): never {
  throw new NotFoundException(`There is no article ${id}.`);
}
