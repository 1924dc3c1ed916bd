import { PrismaPg } from '@prisma/adapter-pg';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { generateClient } from '../../test/integrations/prisma/database.mjs';
import { PAGE_SIZE } from './traffic.mjs';

export const label = 'Prisma';

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

export async function open(url) {
  const { prismaIntegration } = await import('../../dist/esm/integrations/prisma/index.js');
  const output = pathOf('../../.cache/prisma-blog');
  generateClient(pathOf('schema.prisma'), output);
  const { PrismaClient } = createRequire(import.meta.url)(output);
  const db = new PrismaClient({ adapter: new PrismaPg({ connectionString: url }) });
  const newest = { orderBy: { publishedAt: 'desc' }, take: PAGE_SIZE };
  return {
    integration: (options) => prismaIntegration(db, options),

    article: (slug) =>
      db.article.findUnique({ where: { slug }, include: { author: true, comments: { orderBy: { id: 'asc' } } } }),
    page: (page) => db.article.findMany({ ...newest, include: { author: true }, skip: (page - 1) * PAGE_SIZE }),
    articlesOf: (authorId) => db.article.findMany({ ...newest, where: { authorId } }),
    feed: (readerId) =>
      db.article.findMany({
        ...newest,
        where: { author: { subscribers: { some: { readerId } } } },
        include: { author: true },
      }),
    articleCount: () => db.article.count(),
    commentCount: (articleId) => db.comment.count({ where: { articleId } }),

    addComment: (data) => db.comment.create({ data }),
    deleteComment: ({ id }) => db.comment.delete({ where: { id } }),
    editArticle: ({ id, ...data }) => db.article.update({ where: { id }, data }),
    publish: (article) => db.article.create({ data: { ...article, publishedAt: new Date(article.publishedAt) } }),
    signUp: (data) => db.author.create({ data }),
    rename: ({ id, ...data }) => db.author.update({ where: { id }, data }),
    subscribe: (data) => db.subscription.create({ data }),
  };
}
