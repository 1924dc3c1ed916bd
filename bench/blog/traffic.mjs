// A blog's rows, and the same reads and writes of them for every contender.
import { readFileSync } from 'node:fs';
import { zipf } from '../../scripts/lib/zipf.mjs';

export const PAGE_SIZE = 10;
const AUTHORS = 50;
const ARTICLES = 300;
const COMMENTS = 1200;
const PAGES = 10;
const WRITES = 0.03;
const HOUR = 3_600_000;

/** Article 1 is the newest, and the most read. */
export const SET_UP = `${readFileSync(new URL('schema.sql', import.meta.url), 'utf8')}
  INSERT INTO author SELECT n, 'Author ' || n, n || '@example.com' FROM generate_series(1, ${AUTHORS}) n;
  INSERT INTO article SELECT n, 'article-' || n, 'Title ' || n, repeat(md5(n::text), 10), to_timestamp(-3600 * n),
    1 + n % ${AUTHORS} FROM generate_series(1, ${ARTICLES}) n;
  INSERT INTO comment SELECT n, md5(n::text), 1 + n % ${ARTICLES}, 1 + n % ${AUTHORS} FROM generate_series(1, ${COMMENTS}) n;
  INSERT INTO subscription SELECT n, 1 + (n + 7 * k) % ${AUTHORS} FROM generate_series(1, ${AUTHORS}) n, generate_series(1, 5) k;
  ANALYZE`;

/** Each operation is the name of a function that every file of an ORM has, and its argument. */
export function trafficOf(length) {
  const [article, author, page] = [zipf(ARTICLES, 11), zipf(AUTHORS, 12), zipf(PAGES, 13)];
  const random = seededRandom(14);
  const newAuthors = [];
  const newComments = [];
  // With each one's share in a hundred. `id` is one that no row has yet.
  const reads = [
    [50, 'article', () => `article-${article()}`],
    [15, 'page', page],
    [10, 'articlesOf', author],
    [10, 'feed', author],
    [5, 'articleCount', () => 0],
    [10, 'commentCount', article],
  ];
  const writes = [
    [
      45,
      'addComment',
      (id) => {
        newComments.push({ id, body: `Comment ${id}`, articleId: article(), authorId: author() });
        return newComments.at(-1);
      },
    ],
    [5, 'deleteComment', () => newComments.pop()],
    [20, 'editArticle', (id) => ({ id: article(), title: `Title ${id}`, body: `Body ${id}` })],
    [
      10,
      'publish',
      (id) => ({ id, slug: `article-${id}`, title: 'New', body: 'New', publishedAt: id * HOUR, authorId: author() }),
    ],
    [10, 'signUp', (id) => (newAuthors.push(id), { id, name: `Author ${id}`, email: `${id}@example.com` })],
    [5, 'rename', (id) => ({ id: author(), name: `Author ${id}` })],
    [5, 'subscribe', () => (newAuthors.length > 0 ? { readerId: author(), authorId: newAuthors.pop() } : undefined)],
  ];

  const operations = [];
  while (operations.length < length) {
    const isWrite = random() < WRITES;
    let left = 100 * random();
    const [, name, draw] = (isWrite ? writes : reads).find(([share]) => (left -= share) < 0);
    const argument = draw(COMMENTS + 1 + operations.length);
    if (argument !== undefined) operations.push({ name, argument, isWrite });
  }
  return operations;
}

function seededRandom(state) {
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}
