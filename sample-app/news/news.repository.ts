import { Injectable } from '@nestjs/common';
import { Pool } from 'pg';
import { Article, type Headline, type HomePage, type Section } from './article.js';
import type { ArticleText, Draft } from './news.dto.js';

const ARTICLE_COLUMNS = 'id, section, title, body, published_at AS "publishedAt"';

/** Expensive: it ranks every article by its distinct readers, over every view. */
export const HOME_PAGE_SQL = `
  WITH most_read AS (
    SELECT id, title, readers
    FROM news_articles
    JOIN (
      SELECT article_id AS id, count(DISTINCT reader_id) AS readers, sum(seconds_read) AS seconds_read
      FROM news_views GROUP BY article_id
    ) AS audience USING (id)
    ORDER BY readers DESC, seconds_read DESC LIMIT 10
  ), latest AS (
    SELECT id, title FROM news_articles ORDER BY id DESC LIMIT 5
  )
  SELECT
    (SELECT json_agg(latest ORDER BY id DESC) FROM latest) AS latest,
    (SELECT json_agg(most_read ORDER BY readers DESC) FROM most_read) AS "mostRead"`;

/** The site's SQL. It knows nothing of the cache. */
@Injectable()
export class NewsRepository {
  constructor(private readonly pool: Pool) {}

  async homePage(): Promise<HomePage> {
    const { rows } = await this.pool.query<HomePage>(HOME_PAGE_SQL);
    return rows[0]!;
  }

  async latestHeadline(): Promise<Headline> {
    const { rows } = await this.pool.query<Headline>('SELECT id, title FROM news_articles ORDER BY id DESC LIMIT 1');
    return rows[0]!;
  }

  async newestIds(section: Section): Promise<number[]> {
    const sql = 'SELECT id FROM news_articles WHERE section = $1 ORDER BY id DESC LIMIT 20';
    const { rows } = await this.pool.query<{ id: number }>(sql, [section]);
    return rows.map(({ id }) => id);
  }

  findByIds(ids: readonly number[]): Promise<Article[]> {
    return this.queryArticles(`SELECT ${ARTICLE_COLUMNS} FROM news_articles WHERE id = ANY($1)`, [ids]);
  }

  async insert({ section, title, body }: Draft): Promise<Article> {
    const sql = `INSERT INTO news_articles (section, title, body) VALUES ($1, $2, $3) RETURNING ${ARTICLE_COLUMNS}`;
    const [article] = await this.queryArticles(sql, [section, title, body]);
    return article!;
  }

  async update(id: number, { title, body }: ArticleText): Promise<Article | undefined> {
    const sql = `UPDATE news_articles SET title = $2, body = $3 WHERE id = $1 RETURNING ${ARTICLE_COLUMNS}`;
    const [article] = await this.queryArticles(sql, [id, title, body]);
    return article;
  }

  private async queryArticles(sql: string, values: unknown[]): Promise<Article[]> {
    const { rows } = await this.pool.query(sql, values);
    return rows.map((row) => Object.assign(new Article(), row));
  }
}
