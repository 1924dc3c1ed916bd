import { desc, eq, getTableColumns, relations } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable, text, timestamp } from 'drizzle-orm/pg-core';
import { PAGE_SIZE } from './traffic.mjs';

export const label = 'Drizzle';

const author = pgTable('author', { id: integer().primaryKey(), name: text(), email: text() });
const article = pgTable('article', {
  id: integer().primaryKey(),
  slug: text(),
  title: text(),
  body: text(),
  publishedAt: timestamp({ withTimezone: true }),
  authorId: integer(),
});
const comment = pgTable('comment', {
  id: integer().primaryKey(),
  body: text(),
  articleId: integer(),
  authorId: integer(),
});
const subscription = pgTable('subscription', { readerId: integer(), authorId: integer() });
const ofArticle = relations(article, ({ one, many }) => ({
  author: one(author, { fields: [article.authorId], references: [author.id] }),
  comments: many(comment),
}));
const ofComment = relations(comment, ({ one }) => ({
  article: one(article, { fields: [comment.articleId], references: [article.id] }),
}));

export async function open(url) {
  const { postgresIntegration } = await import('../../dist/esm/postgres/index.js');
  const db = drizzle(url, { casing: 'snake_case', schema: { author, article, comment, ofArticle, ofComment } });
  const newest = { orderBy: desc(article.publishedAt), limit: PAGE_SIZE };
  return {
    integration: (options) => postgresIntegration(url, options),

    article: (slug) =>
      db.query.article.findFirst({
        where: eq(article.slug, slug),
        with: { author: true, comments: { orderBy: comment.id } },
      }),
    page: (page) => db.query.article.findMany({ ...newest, with: { author: true }, offset: (page - 1) * PAGE_SIZE }),
    articlesOf: (authorId) => db.query.article.findMany({ ...newest, where: eq(article.authorId, authorId) }),
    feed: (readerId) =>
      db
        .select({ ...getTableColumns(article), author })
        .from(article)
        .innerJoin(author, eq(author.id, article.authorId))
        .innerJoin(subscription, eq(subscription.authorId, article.authorId))
        .where(eq(subscription.readerId, readerId))
        .orderBy(newest.orderBy)
        .limit(PAGE_SIZE),
    articleCount: () => db.$count(article),
    commentCount: (articleId) => db.$count(comment, eq(comment.articleId, articleId)),

    addComment: (row) => db.insert(comment).values(row),
    deleteComment: ({ id }) => db.delete(comment).where(eq(comment.id, id)),
    editArticle: ({ id, ...fields }) => db.update(article).set(fields).where(eq(article.id, id)),
    publish: (row) => db.insert(article).values({ ...row, publishedAt: new Date(row.publishedAt) }),
    signUp: (row) => db.insert(author).values(row),
    rename: ({ id, ...fields }) => db.update(author).set(fields).where(eq(author.id, id)),
    subscribe: (row) => db.insert(subscription).values(row),
  };
}
