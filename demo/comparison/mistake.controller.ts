import { Controller, Get, Param, ParseIntPipe } from '@nestjs/common';
import { Cached } from 'nestjs-stampede';
import type { Headline } from '../../sample-app/news/article.js';
import { NewsRepository } from '../../sample-app/news/news.repository.js';

/** For the walkthrough: one mistake, with and without `verify`. The key leaves out the argument. */
@Controller('mistake')
export class MistakeController {
  constructor(private readonly repository: NewsRepository) {}

  @Get('unverified/:count')
  @Cached({ key: () => 'unverified-latest' })
  unverified(@Param('count', ParseIntPipe) count: number): Promise<Headline[]> {
    return this.repository.latest(count);
  }

  @Get('verified/:count')
  @Cached({ key: () => 'latest', verify: 1 })
  latest(@Param('count', ParseIntPipe) count: number): Promise<Headline[]> {
    return this.repository.latest(count);
  }
}
