import { CacheService } from 'nestjs-stampede';
import { ARTICLE_SQL, MOST_READ_SQL } from '../../dist/sample-app/news/news.repository.js';
import { until } from '../support/gate.js';
import { type SiteReplica, useSite } from './site.js';

const site = useSite();
let a: SiteReplica;
let b: SiteReplica;

beforeEach(async () => {
  [a, b] = await Promise.all([site.boot(), site.boot()]);
});

const takeQueries = () => [a, b].flatMap((replica) => replica.queries.splice(0));
const takeLoadedIds = () => takeQueries().flatMap(({ sql, values }) => (sql === ARTICLE_SQL ? [values![0]] : []));
const linkedIds = (page: string) => [...page.matchAll(/href="\/articles\/(\d+)"/g)].map(([, id]) => Number(id));

async function publish(draft: object): Promise<number> {
  const { status, text } = await a.request('/articles', 'POST', { section: 'world', body: 'Text', ...draft });
  expect(status).toBe(201);
  // A write makes b catch up. Left to its polling, it might repeat the invalidation in the middle of a test's counting.
  await b.pool.query('UPDATE news_articles SET title = title WHERE id = 2500');
  return JSON.parse(text).id;
}

describe('reading', () => {
  it('G1: runs the home page query once for 40 requests on two replicas', async () => {
    const pages = await Promise.all(Array.from({ length: 40 }, (_, index) => (index % 2 ? a : b).page('/')));

    expect(new Set(pages).size).toBe(1);
    expect(linkedIds(pages[0]!)).toHaveLength(15);
    expect(takeQueries().map(({ sql }) => sql)).toEqual([
      expect.stringContaining('LIMIT $1'),
      MOST_READ_SQL,
      ARTICLE_SQL,
    ]);
  });

  it.each(['/', '/articles/7', '/sections/science'])('sends %s whole from the cache, on any replica', async (path) => {
    const page = await a.page(path);

    expect(await b.page(path)).toBe(page);
    const [name, ...others] = Object.keys(b.app.get(CacheService).stats().names);
    expect([name, others]).toEqual([expect.stringMatching(/^NewsController\./), []]);
  });

  it('never caches the cheap route', async () => {
    await a.page('/latest');
    await a.page('/latest');

    expect(takeQueries()).toHaveLength(2);
  });
});

describe('writing', () => {
  it('G4: shows a new article on the home page and in its section, and leaves other articles cached', async () => {
    for (const path of ['/', '/sections/world', '/articles/7']) await Promise.all([a.page(path), b.page(path)]);

    await publish({ title: 'Bridge reopens' });
    takeQueries();

    await a.page('/articles/7');
    expect(takeQueries()).toEqual([]);
    for (const path of ['/', '/sections/world']) {
      expect(await a.page(path)).toContain('Bridge reopens');
      await until(async () => (await b.page(path)).includes('Bridge reopens'));
    }
  });

  it('G4: shows a correction everywhere, and does not run the expensive query again', async () => {
    const id = await publish({ title: 'Brige closes' });
    const paths = ['/', '/sections/world', `/articles/${id}`];
    for (const path of paths) expect(await a.page(path)).toContain('Brige closes');
    takeQueries();

    await a.request(`/articles/${id}`, 'PUT', { title: 'Bridge closes', body: 'Text' });

    for (const path of paths) expect(await a.page(path)).toContain('Bridge closes');
    expect(takeQueries().map(({ sql }) => sql)).not.toContain(MOST_READ_SQL);
  });

  it('G4: shows a change that was made in psql on every replica, and reloads no other article', async () => {
    for (const id of [11, 12]) await Promise.all([a.page(`/articles/${id}`), b.page(`/articles/${id}`)]);
    takeQueries();

    site.psql(`UPDATE news_articles SET title = 'By hand' WHERE id = 11`);

    for (const replica of [a, b]) await until(async () => (await replica.page('/articles/11')).includes('By hand'));
    await a.page('/articles/12');
    expect(new Set(takeLoadedIds())).toEqual(new Set([11]));
  });

  it('keeps the home page through a correction of an article that is not on it', async () => {
    const shown = linkedIds(await a.page('/'));
    const id = [1, 2, 3].find((other) => !shown.includes(other));

    expect((await a.request(`/articles/${id}`, 'PUT', { title: 'Old news', body: 'Text' })).status).toBe(200);
    takeQueries();

    await a.page('/');
    expect(takeQueries()).toEqual([]);
  });

  it('finds an article that was a 404 a moment ago', async () => {
    const next = (await publish({ title: 'One' })) + 1;
    expect((await b.request(`/articles/${next}`)).status).toBe(404);

    await publish({ title: 'Two' });

    expect(await b.page(`/articles/${next}`)).toContain('Two');
  });

  it("keeps an author's text as text", async () => {
    const text = `<i>'); DROP TABLE news_articles; --`;
    const id = await publish({ title: text, body: text });

    for (const path of ['/', '/sections/world', `/articles/${id}`]) {
      const page = await a.page(path);
      expect(page).toContain('&#60;i&#62;&#39;); DROP TABLE');
      expect(page).not.toContain('<i>');
    }
  });
});

it.each([
  ['GET', '/articles/abc', undefined, 'id'],
  ['GET', '/articles/99999999999', undefined, 'id'],
  ['GET', '/sections/gossip', undefined, 'section'],
  ['POST', '/articles', undefined, 'title'],
  ['POST', '/articles', { section: 'world', title: 7, body: 'Text' }, 'title'],
  ['POST', '/articles', { section: 'world', title: 'a\0b', body: 'Text' }, 'title'],
  ['PUT', '/articles/1', { title: 'Empty', body: '' }, 'body'],
])('refuses %s %s %j by the name of the field', async (method, path, body, field) => {
  const { status, text } = await a.request(path, method, body);

  expect(status).toBe(400);
  expect(text).toContain(`${field} must`);
  expect(takeQueries()).toEqual([]);
});

describe('monitoring', () => {
  it("serves the cache's metrics to Prometheus, by name and never by key", async () => {
    for (const id of [4242, 4242, 4243]) await a.page(`/articles/${id}`);

    const metrics = await a.page('/metrics');

    expect(metrics).toMatch(/^stampede_misses_total\{[^}]*name="NewsService\.article"[^}]*\} 2$/m);
    expect(metrics).not.toMatch(/\{[^}]*4242/);
  });

  it('G6: stays in service without Redis, and reports the cache as degraded until it is back', async () => {
    const health = async () => JSON.parse(await a.page('/health'));
    await a.page('/articles/1');
    expect(await health()).toMatchObject({
      status: 'ok',
      info: { cache: { status: 'up' }, database: { status: 'up' } },
    });

    await site.redis.kill();
    await a.page('/articles/2');
    expect((await health()).info.cache).toEqual({ status: 'degraded', reason: expect.any(String) });

    await site.redis.restart();
    await until(async () => (await health()).status === 'ok');
  });
});
