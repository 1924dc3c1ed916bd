import type { Pool } from 'pg';
import type { Headline, HomePage } from '../../sample-app/news/article.js';
import { HOME_PAGE_SQL } from '../../sample-app/news/news.repository.js';

/** How long each query sleeps in the database, in seconds. Unlike work, that takes as long on any machine. */
export interface Sleeps {
  homePage: number;
  article: number;
}

const HOME_PAGE = `SELECT page.* FROM (${HOME_PAGE_SQL}) AS page, pg_sleep($1)`;
const ARTICLE = 'SELECT id, title FROM news_articles, pg_sleep($2) WHERE id = $1';

/** The SQL of the two queries, by which they are counted. */
export const SLOW_SQL: readonly unknown[] = [HOME_PAGE, ARTICLE];

/** The two queries that every strategy caches. */
export class SlowQueries {
  constructor(
    private readonly pool: Pool,
    private readonly sleeps: Sleeps,
  ) {}

  async homePage(): Promise<HomePage> {
    return (await this.pool.query<HomePage>(HOME_PAGE, [this.sleeps.homePage])).rows[0]!;
  }

  async article(id: number): Promise<Headline> {
    return (await this.pool.query<Headline>(ARTICLE, [id, this.sleeps.article])).rows[0]!;
  }
}
