import { DataSource, EntitySchema } from 'typeorm';
import { PAGE_SIZE } from './traffic.mjs';

export const label = 'TypeORM';

class Author {}
class Article {}
class Comment {}
class Subscription {}

const id = { type: 'int', primary: true };
const text = { type: 'text' };
const authorId = { type: 'int', name: 'author_id' };
const parent = (target, name) => ({ type: 'many-to-one', target, joinColumn: { name } });
const entity = (target, columns, relations) => new EntitySchema({ name: target.name, target, columns, relations });
const entities = [
  entity(Author, { id, name: text, email: text }),
  entity(
    Article,
    { id, slug: text, title: text, body: text, publishedAt: { type: 'timestamptz', name: 'published_at' }, authorId },
    {
      author: parent('Author', 'author_id'),
      comments: { type: 'one-to-many', target: 'Comment', inverseSide: 'article' },
    },
  ),
  entity(
    Comment,
    { id, body: text, articleId: { type: 'int', name: 'article_id' }, authorId },
    { article: parent('Article', 'article_id') },
  ),
  entity(Subscription, { readerId: { ...id, name: 'reader_id' }, authorId: { ...id, name: 'author_id' } }),
];

export async function open(url) {
  const { typeormIntegration } = await import('../../dist/esm/integrations/typeorm/index.js');
  const dataSource = await new DataSource({ type: 'postgres', url, entities }).initialize();
  const db = dataSource.manager;
  const newest = { order: { publishedAt: 'DESC' }, take: PAGE_SIZE };
  return {
    integration: (options) => typeormIntegration(dataSource, options),

    article: (slug) =>
      db.findOne(Article, {
        where: { slug },
        relations: { author: true, comments: true },
        order: { comments: { id: 'ASC' } },
      }),
    page: (page) => db.find(Article, { ...newest, relations: { author: true }, skip: (page - 1) * PAGE_SIZE }),
    articlesOf: (authorId) => db.find(Article, { ...newest, where: { authorId } }),
    feed: (readerId) =>
      db
        .createQueryBuilder(Article, 'article')
        .innerJoinAndSelect('article.author', 'author')
        .innerJoin(Subscription, 'subscription', 'subscription.authorId = article.authorId')
        .where('subscription.readerId = :readerId', { readerId })
        .orderBy('article.publishedAt', 'DESC')
        .take(PAGE_SIZE)
        .getMany(),
    articleCount: () => db.count(Article),
    commentCount: (articleId) => db.countBy(Comment, { articleId }),

    addComment: (comment) => db.insert(Comment, comment),
    deleteComment: ({ id }) => db.delete(Comment, id),
    editArticle: (article) => db.save(Article, article),
    publish: (article) => db.insert(Article, { ...article, publishedAt: new Date(article.publishedAt) }),
    signUp: (author) => db.insert(Author, author),
    rename: ({ id, name }) => db.update(Author, id, { name }),
    subscribe: (subscription) => db.insert(Subscription, subscription),
  };
}
