import { Controller, Get, Param, ParseIntPipe } from '@nestjs/common';
import type { Headline } from '../../sample-app/news/article.js';
import { renderHomePage } from '../../sample-app/news/pages.js';
import { ArticlesService } from './articles.service.js';
import { ComparisonService } from './comparison.service.js';

@Controller('comparison')
export class ComparisonController {
  constructor(
    private readonly comparison: ComparisonService,
    private readonly articles: ArticlesService,
  ) {}

  @Get()
  async homePage(): Promise<string> {
    return renderHomePage(await this.comparison.homePage());
  }

  @Get('articles/:id')
  article(@Param('id', ParseIntPipe) id: number): Promise<Headline> {
    return this.articles.find(id);
  }
}
