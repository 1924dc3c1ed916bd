import { SET_UP } from '../../bench/blog/traffic.mjs';
import { followSql } from '../../lib/sql/follow/install.js';
import { type PostgresServer, startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { commandOn } from '../cli/command.js';
import { useFleet } from '../support/fleet.js';
import { sql } from '../support/postgres.js';

const UUID = 'abcdef00-0000-4000-8000-000000000001';
const MORE = `CREATE EXTENSION citext;
  CREATE TABLE item (
    id int PRIMARY KEY, uid uuid UNIQUE, mail citext UNIQUE, price numeric UNIQUE, api_key text UNIQUE,
    parent int REFERENCES item, n int, code text UNIQUE
  );
  INSERT INTO item VALUES (7, '${UUID}', 'ann@example.com', 1.5, 'hunter2', NULL, 0, '7'), (8, NULL, NULL, NULL, NULL, 7, 0, '8');
  CREATE VIEW item_view AS SELECT * FROM item;
  CREATE TABLE guarded (id int PRIMARY KEY);
  ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
  CREATE TABLE elder (id int PRIMARY KEY);
  CREATE TABLE heir () INHERITS (elder);
  CREATE FUNCTION total() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT sum(n) FROM item'`;

const fleet = useFleet(1, 'redis');
let server: PostgresServer;
let lastId = 10_000;

beforeAll(async () => {
  server = await startPostgres();
  await sql(server.url, `${SET_UP}; ${MORE}`);
  await sql(server.url, followSql([]));
});
afterAll(() => server.stop());

async function boot(orm = 'drizzle') {
  const [replica] = fleet.replicas;
  await replica.extend(new URL('blog-app.mjs', import.meta.url));
  await replica.boot((scope, ...args) => scope.openBlog(scope, ...args), orm, server.url);
  const call =
    (method: string) =>
    (...args: unknown[]) =>
      replica.run(({ blog }, method, args) => blog[method](...args), method, args);
  const [write, isHit, isQueryHit, tagsOf] = ['write', 'isHit', 'isQueryHit', 'tagsOf'].map(call) as any[];
  return { write, isHit, isQueryHit, tagsOf };
}

const newArticle = (slug: string) => `INSERT INTO article VALUES (${++lastId}, '${slug}', '', '', now(), 1)`;

describe.each([
  ['typeorm', 50],
  ['prisma', 60],
  ['drizzle', 70],
])('a blog on %s', (orm, id) => {
  const slug = `article-${id}`;

  it('keeps an article with its author and comments until one of them changes', async () => {
    const { write, isHit } = await boot(orm);
    const comment = ++lastId;
    const after = async (change: string) => (await write(change), [change, await isHit('article', slug)]);
    expect(await isHit('article', slug)).toBe(false);

    for (const change of [
      `UPDATE article SET title = 'Edited', published_at = published_at - interval '1s' WHERE id = ${id + 1}`,
      `INSERT INTO author VALUES (${++lastId}, 'New', '${lastId}@example.com')`,
      `INSERT INTO comment VALUES (${++lastId}, 'Elsewhere', ${id + 1}, 1)`,
    ]) {
      expect(await after(change)).toEqual([change, true]);
    }
    for (const change of [
      `UPDATE article SET title = 'Edited' WHERE id = ${id}`,
      `UPDATE author SET name = 'Renamed' WHERE id = (SELECT author_id FROM article WHERE id = ${id})`,
      `INSERT INTO comment VALUES (${comment}, 'Here', ${id}, 1)`,
      `UPDATE comment SET article_id = ${id + 1} WHERE id = ${comment}`,
      `DELETE FROM comment WHERE id = (SELECT min(id) FROM comment WHERE article_id = ${id})`,
      `UPDATE article SET slug = '${orm}' WHERE id = ${id}; UPDATE article SET slug = '${slug}' WHERE id = ${id + 2}`,
    ]) {
      expect(await after(change)).toEqual([change, false]);
      expect(await isHit('article', slug)).toBe(true);
    }
  });

  it('keeps the newest articles, page 3 and a count until an article is added, deleted or dated anew', async () => {
    const { write, isHit } = await boot(orm);
    const after = async (change: string) => {
      await write(change);
      return [await isHit('page', 1), await isHit('page', 3), await isHit('articleCount')];
    };
    await after('SELECT');

    expect(await after(`UPDATE article SET body = '${orm}' WHERE id = 200`)).toEqual([true, true, true]);
    expect(await after(`INSERT INTO author VALUES (${++lastId}, 'New', '${lastId}')`)).toEqual([true, true, true]);
    expect(await after(newArticle(`new-${orm}`))).toEqual([false, false, false]);
    expect(await after(`UPDATE article SET body = 'Shown' WHERE id = ${lastId}`)).toEqual([false, true, true]);
    expect(await after(`DELETE FROM article WHERE id = ${lastId}`)).toEqual([false, false, false]);
    expect(await after(`UPDATE article SET published_at = now() WHERE id = ${id + 200}`)).toEqual([false, false, true]);
  });

  it('keeps "no such slug" until that row is inserted', async () => {
    const { write, isHit } = await boot(orm);
    await isHit('article', `absent-${orm}`);

    await write(newArticle(`other-${orm}`));
    expect(await isHit('article', `absent-${orm}`)).toBe(true);
    await write(newArticle(`absent-${orm}`));
    expect(await isHit('article', `absent-${orm}`)).toBe(false);
  });
});

it('is never old, however a query names its row', async () => {
  const { write, isQueryHit } = await boot();
  const queries = [
    ['SELECT n FROM item WHERE id = $1', ['007']],
    ['SELECT n FROM item WHERE uid = $1', [UUID.toUpperCase()]],
    ['SELECT n FROM item WHERE mail = $1', ['ANN@example.com']],
    ['SELECT n FROM item WHERE price = $1', ['1.50']],
    ['SELECT n FROM item WHERE parent IS NOT DISTINCT FROM $1', [null]],
    ['SELECT n FROM item WHERE id = $1 OR parent IS NULL ORDER BY id', [8]],
    ['SELECT up.n FROM item JOIN item up ON up.id = item.parent WHERE item.id = $1', [8]],
    ['SELECT n FROM item WHERE id + 0 = $1 AND code = $1::text', ['007']],
    ['SELECT n FROM item_view WHERE id = $1', [7]],
    ['SELECT total() FROM item WHERE id = $1', [8]],
  ];
  const hits = () => Promise.all(queries.map((query) => isQueryHit(...query)));
  await hits();
  expect(await hits()).not.toContain(false);

  await write('UPDATE item SET n = n + 1 WHERE id = 7');

  expect(await hits()).not.toContain(true);
});

it('gives each table the narrowest tags that a rule allows', async () => {
  const { tagsOf } = await boot();
  const ids = (count: number) => Array.from({ length: count }, (_, index) => index + 1);
  const NEWEST = 'article[delete] article[insert] article[update published_at]';
  // prettier-ignore
  const cases: [query: string, tags: string, values?: unknown[]][] = [
    ['SELECT * FROM item WHERE id IN (-1, 0, NULL) OR id = $1::int8', 'item[id=-1] item[id=0] item[id=9]', [9n]],
    ['SELECT * FROM item WHERE id = $1', '', [null]],
    ['SELECT title FROM article WHERE id = ANY($1)', ids(500).map((id) => `article[id=${id}]`).join(' '), [ids(500)]],
    ['SELECT title FROM article WHERE id = ANY($1)', 'article[delete] article[insert] article[update id] article[update title]', [ids(501)]],
    // As Kysely nests rows.
    [`SELECT id, (SELECT to_json(obj) FROM (SELECT id, name FROM author WHERE author.id = article.author_id) obj) AS author,
        (SELECT coalesce(json_agg(agg), '[]') FROM (SELECT * FROM comment WHERE article_id = article.id) agg) AS comments
      FROM article WHERE id = 5`, 'article[id=5] author[id=6] author[insert] author[delete] author[update id] comment[article_id=5]'],
    // As Prisma counts a relation.
    [`SELECT a.id, coalesce(c.n, 0) AS n FROM article a
      LEFT JOIN (SELECT article_id, count(*) AS n FROM comment GROUP BY article_id) c ON a.id = c.article_id
      ORDER BY published_at LIMIT 1 OFFSET 1`, `${NEWEST} article[id=299] comment[article_id=299]`],
    // As Sequelize joins many to many.
    [`SELECT a.name, b.id FROM author a LEFT JOIN (subscription s JOIN author b ON b.id = s.author_id AND b.id < 10)
      ON a.id = s.reader_id WHERE a.id = 1`, 'author[id=1] subscription[reader_id=1] author[insert] author[delete] author[update id]'],
    ['SELECT count(DISTINCT a.published_at) FROM article a LEFT JOIN comment c ON c.article_id = a.id', NEWEST],
    ['SELECT * FROM item JOIN author USING (id) WHERE id = 7', 'item author'],
    ['SELECT * FROM item WHERE id = 7 FOR SHARE', 'item'],
    ['SELECT * FROM item_view v, item WHERE item.id = 7', 'item'],
    ['SELECT * FROM guarded, elder WHERE guarded.id = 1 AND elder.id = 1', 'guarded elder'],
    [`SELECT FROM item WHERE id = 7 AND ${Array(200).fill('EXISTS (SELECT)').join(' AND ')}`, 'item'],
  ];

  for (const [query, expected, values] of cases) {
    const tags: string[] = await tagsOf(query, values);
    const narrow = tags.flatMap((tag) => /:public\.(?!.*every row)(.*)/.exec(tag)?.[1] ?? []);
    expect([query, narrow.sort()]).toEqual([query, (expected.match(/\w+(\[.*?\])?/g) ?? []).sort()]);
  }
});

it('has `inspect` show the rows that an entry depends on, but for a secret, and which one has ended it', async () => {
  const { write, isHit, isQueryHit } = await boot();
  const { run } = commandOn(fleet);
  await isHit('article', 'article-9');
  await isQueryHit('SELECT n FROM item WHERE api_key = $1', ['hunter2']);
  await write(`UPDATE author SET name = 'Renamed' WHERE id = 10`);

  const { stdout } = await run('inspect', 'article article-9');
  const secret = await run('inspect', 'SELECT n FROM item WHERE api_key = $1 hunter2');

  expect(stdout).toMatch(/public\.article\[id=9\]': valid/);
  expect(stdout).toMatch(/public\.comment\[article_id=9\]': valid/);
  expect(stdout).toMatch(/public\.author\[id=10\]': invalidated/);
  expect(secret.stdout).toMatch(/public\.item\[api_key=sha256:[\da-f]{64}\]': valid/);
});
