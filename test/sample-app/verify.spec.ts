import { AsyncLocalStorage } from 'node:async_hooks';
import { Injectable, type INestApplication } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Cached, type CacheEvent, CacheService } from 'nestjs-stampede';
import { AppModule } from '../../dist/sample-app/app.module.js';
import { followDatabase } from '../../dist/sample-app/database/follow-database.js';
import { prepareDatabase } from '../../dist/sample-app/database/prepare-database.js';
import type { Article, Section } from '../../dist/sample-app/news/article.js';
import { NewsRepository } from '../../dist/sample-app/news/news.repository.js';
import { NewsService } from '../../dist/sample-app/news/news.service.js';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { psql, SiteReplica } from './site.js';

@Injectable()
class LeavesOutAnArgument extends NewsService {
  constructor(private readonly rows: NewsRepository) {
    super(rows);
  }

  @Cached({ name: 'newest', key: () => 'newest' })
  override section(section: Section): Promise<Article[]> {
    return this.rows.inSection(section);
  }
}

/** It is no provider, so the cache can't watch it. */
const tenants = new AsyncLocalStorage<string>();

@Injectable()
class ReadsATenant extends NewsRepository {
  override async find(id: number): Promise<Article | undefined> {
    const article = (await super.find(id))!;
    return Object.assign(article, { title: `${tenants.getStore()}: ${article.title}` });
  }
}

let redis: Awaited<ReturnType<typeof startRedis>>;
let postgres: Awaited<ReturnType<typeof startPostgres>>;
const apps: INestApplication[] = [];

beforeAll(async () => {
  [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
  await prepareDatabase(postgres.url);
  await followDatabase(postgres.url);
});
afterAll(async () => {
  await Promise.all(apps.map((app) => app.close()));
  await Promise.all([redis.stop(), postgres.stop()]);
});

/** The site has no `@CacheEvict`, so without its integration nothing ends an entry. */
const UNFOLLOWED = { integrations: [] };

/** The site with `verify: 1`, and with a provider or an option replaced. */
async function plant(namespace: string, { Service = NewsService, Repository = NewsRepository, ...options }: any = {}) {
  const settings = { databaseUrl: postgres.url, redis: redis.url, namespace, defaults: { verify: 1 } };
  const root = AppModule.register({ ...settings, ...options });
  const builder = Test.createTestingModule({ imports: [root] });
  builder.overrideProvider(NewsService).useClass(Service).overrideProvider(NewsRepository).useClass(Repository);
  const app = (await builder.compile()).createNestApplication({ logger: false, forceCloseConnections: true });
  apps.push(app);
  app.use((request: any, _: unknown, next: () => void) => tenants.run(request.query.tenant, next));
  const site = await new SiteReplica(app).listen();
  const cache = app.get(CacheService);
  const events: CacheEvent[] = [];
  cache.events$.subscribe((event) => events.push(event));
  const mismatches = () => cache.idle().then(() => events.filter(({ type }) => type === 'mismatch'));
  return { site, cache, mismatches };
}

const CORRECTION = { title: 'Corrected', body: 'Text' };

// At once, since each waits five seconds for an invalidation.
describe('verification of the sample app', () => {
  it.concurrent('finds a forgotten @CacheEvict', async () => {
    const { site, mismatches } = await plant('forgotten', UNFOLLOWED);
    await site.page('/articles/1');
    await site.request('/articles/1', 'PUT', CORRECTION);
    expect(await site.page('/articles/1')).not.toContain('Corrected');
    expect(await mismatches()).toMatchObject([
      { name: 'NewsService.article', key: expect.stringMatching(/1/), path: 'title' },
    ]);
    expect(await site.page('/articles/1')).toContain('Corrected');
  });

  it.concurrent('finds a key that leaves out an argument', async () => {
    const { site, mismatches } = await plant('argument', { Service: LeavesOutAnArgument });
    await site.page('/sections/sport');
    await site.page('/sections/world');
    expect(await mismatches()).toContainEqual(expect.objectContaining({ name: 'newest', path: '[0].id' }));
  });

  it.concurrent("finds a tenant that is read from a module's own AsyncLocalStorage", async () => {
    const { site, mismatches } = await plant('tenant', { Repository: ReadsATenant });
    await site.page('/articles/2?tenant=acme');
    expect(await site.page('/articles/2?tenant=globex')).toContain('acme');
    expect(await mismatches()).toMatchObject([
      { name: 'NewsService.article', key: expect.stringMatching(/2/), path: 'title' },
    ]);
  });

  it.concurrent('finds a row that was changed in psql', async () => {
    const { site, mismatches } = await plant('psql', UNFOLLOWED);
    await site.page('/articles/3');
    psql(postgres.url, "UPDATE news_articles SET body = 'By hand' WHERE id = 3");
    await site.page('/articles/3');
    expect(await mismatches()).toMatchObject([
      { name: 'NewsService.article', key: expect.stringMatching(/3/), path: 'body' },
    ]);
    expect(await site.page('/articles/3')).toContain('By hand');
  });
});

// By itself, since it follows the others' writes, which would end its entries.
describe('verification of the sample app as it is', () => {
  it('finds nothing', async () => {
    const { site, cache, mismatches } = await plant('sound');
    for (const title of ['First', 'Second']) {
      await site.request('/articles/4', 'PUT', { ...CORRECTION, title });
      for (const path of ['/articles/4', '/articles/4', '/sections/sport', '/sections/sport']) {
        await site.page(path);
        // A miss is answered before it is stored.
        await cache.idle();
      }
    }
    expect(await mismatches()).toEqual([]);
    expect(cache.stats().names['NewsController.article']!.verified).toBeGreaterThan(0);
  });
});
