import { Body, Controller, Get, Param, Post, Put } from '@nestjs/common';
import { CachedResponse } from 'nestjs-stampede/http';
import type { Article, Headline } from './article.js';
import { ArticleParams, ArticleText, Draft, SectionParams } from './news.dto.js';
import { NewsRepository } from './news.repository.js';
import { NewsService } from './news.service.js';
import { renderArticle, renderHomePage, renderSection } from './pages.js';

/** A page is the same for every reader, whatever cookies they send. It ends with the data that it was built from. */
const PAGE = { private: false } as const;

@Controller()
export class NewsController {
  constructor(
    private readonly news: NewsService,
    private readonly repository: NewsRepository,
  ) {}

  @Get()
  @CachedResponse(PAGE)
  async homePage(): Promise<string> {
    return renderHomePage(await this.news.homePage());
  }

  @Get('articles/:id')
  @CachedResponse(PAGE)
  async article(@Param() { id }: ArticleParams): Promise<string> {
    return renderArticle(await this.news.article(id));
  }

  @Get('sections/:section')
  @CachedResponse(PAGE)
  async section(@Param() { section }: SectionParams): Promise<string> {
    return renderSection(section, await this.news.section(section));
  }

  /** Cheap and uncached: it is slow only when other routes have drained the pool. */
  @Get('latest')
  latest(): Promise<Headline[]> {
    return this.repository.latest(1);
  }

  // Anyone may write here. A real site puts a guard on these two routes.

  @Post('articles')
  publish(@Body() draft: Draft): Promise<Article> {
    return this.news.publish(draft);
  }

  @Put('articles/:id')
  correct(@Param() { id }: ArticleParams, @Body() text: ArticleText): Promise<Article> {
    return this.news.correct(id, text);
  }
}
