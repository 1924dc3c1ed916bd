import { CacheService } from 'nestjs-stampede';
import { NewsRepository } from '../../dist/sample-app/news/news.repository.js';
import { NewsService } from '../../dist/sample-app/news/news.service.js';
import { Gate, until } from '../support/gate.js';
import { type SiteReplica, useSite } from './site.js';

const IDS = Array.from({ length: 5000 }, (_, index) => index + 1);

const site = useSite();
let replica: SiteReplica;
let slowDatabase: Gate;
let mostAtOnce: number;

// Article queries keep their connections until the gate opens, as they would on a slow database.
beforeEach(async () => {
  replica = await site.boot();
  slowDatabase = new Gate();
  mostAtOnce = 0;
  replica.beforeQuery = ({ sql }) => {
    mostAtOnce = Math.max(mostAtOnce, connectionsInUse());
    return sql.includes('ANY') && slowDatabase.passed;
  };
});
afterEach(() => slowDatabase.open());

const connectionsInUse = () => replica.pool.totalCount - replica.pool.idleCount;

it('keeps the cheap route answering through 5,000 cold keys at once, with maxConcurrentLoads: 5 and a pool of 10', async () => {
  const news = replica.app.get(NewsService);
  const misses = () => replica.app.get(CacheService).stats().names.articles?.misses;

  const articles = Promise.all(IDS.map((id) => news.article(id)));
  await until(() => misses() === IDS.length && replica.queries.length >= 5);

  await replica.page('/latest');
  expect([connectionsInUse(), replica.pool.waitingCount]).toEqual([5, 0]);
  slowDatabase.open();
  for (let sent = 0; sent < IDS.length; sent += 250) {
    await until(() => replica.queries.length >= sent);
    await replica.page('/latest');
  }

  expect((await articles).map(({ id }) => id)).toEqual(IDS);
  // The five loads, and the cheap route.
  expect(mostAtOnce).toBe(6);
}, 120_000);

it('loses the cheap route to the same queries without that limit', async () => {
  const repository = replica.app.get(NewsRepository);

  const articles = Promise.allSettled(IDS.map((id) => repository.findByIds([id])));
  await until(() => replica.queries.length >= 10);

  expect((await replica.request('/latest')).status).toBe(500);
  slowDatabase.open();
  await articles;
});
