import { Injectable } from '@nestjs/common';
import { Pool } from 'pg';
import { Article, type Headline, type RankedHeadline, type Section } from './article.js';
import type { ArticleText, Draft } from './news.dto.js';

const ARTICLE_COLUMNS = 'id, section, title, body, published_at AS "publishedAt"';

/** Expensive: it ranks every article by its distinct readers, over every view. */
export const MOST_READ_SQL = `
  SELECT id, title, readers
  FROM news_articles
  JOIN (
    SELECT article_id, count(DISTINCT reader_id)::integer AS readers, sum(seconds_read) AS seconds_read
    FROM news_views GROUP BY article_id
  ) AS audience ON article_id = id
  ORDER BY readers DESC, seconds_read DESC, id LIMIT 10`;

export const ARTICLE_SQL = `SELECT ${ARTICLE_COLUMNS} FROM news_articles WHERE id = $1`;

/** The site's SQL. It knows nothing of the cache. */
@Injectable()
export class NewsRepository {
  constructor(private readonly pool: Pool) {}

  async mostRead(): Promise<RankedHeadline[]> {
    return (await this.pool.query<RankedHeadline>(MOST_READ_SQL)).rows;
  }

  async latest(count: number): Promise<Headline[]> {
    const sql = 'SELECT id, title FROM news_articles ORDER BY id DESC LIMIT $1';
    return (await this.pool.query<Headline>(sql, [count])).rows;
  }

  inSection(section: Section): Promise<Article[]> {
    const sql = `SELECT ${ARTICLE_COLUMNS} FROM news_articles WHERE section = $1 ORDER BY id DESC LIMIT 20`;
    return this.queryArticles(sql, [section]);
  }

  async find(id: number): Promise<Article | undefined> {
    const [article] = await this.queryArticles(ARTICLE_SQL, [id]);
    return article;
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
