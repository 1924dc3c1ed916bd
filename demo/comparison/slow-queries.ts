import type { Pool } from 'pg';
import type { Headline, HomePage, RankedHeadline } from '../../sample-app/news/article.js';
import { MOST_READ_SQL } from '../../sample-app/news/news.repository.js';

/** How long each query sleeps in the database, in seconds. Unlike work, that takes as long on any machine. */
export interface Sleeps {
  homePage: number;
  article: number;
}

const HOME_PAGE = `SELECT ranked.* FROM (${MOST_READ_SQL}) AS ranked, pg_sleep($1) ORDER BY readers DESC`;
const ARTICLE = 'SELECT id, title FROM news_articles, pg_sleep($2) WHERE id = $1';

/** The SQL of the two queries, by which they are counted. */
export const SLOW_SQL: readonly unknown[] = [HOME_PAGE, ARTICLE];

/** The two queries that every strategy caches. */
export class SlowQueries {
  constructor(
    private readonly pool: Pool,
    private readonly sleeps: Sleeps,
  ) {}

  /** Only its expensive part, so that a load is one query. */
  async homePage(): Promise<HomePage> {
    const { rows } = await this.pool.query<RankedHeadline>(HOME_PAGE, [this.sleeps.homePage]);
    return { latest: [], mostRead: rows };
  }

  async article(id: number): Promise<Headline> {
    return (await this.pool.query<Headline>(ARTICLE, [id, this.sleeps.article])).rows[0]!;
  }
}
