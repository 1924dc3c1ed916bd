// One replica of the demo or the lab. Its parent commands it, and hears from it, over the IPC channel.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CacheService } from 'nestjs-stampede';
import { Pool } from 'pg';
import { POOL_SIZE } from '../../sample-app/database/database.module.js';
import { ARTICLE_SQL } from '../../sample-app/news/news.repository.js';
import { ArticlesService } from './articles.service.js';
import { ComparisonModule, type ComparisonSettings } from './comparison.module.js';
import { ComparisonService } from './comparison.service.js';
import { SLOW_SQL } from './slow-queries.js';
import type { Trial } from './strategy.js';

const POOL_POLL_MS = 20;
const COUNTED_SQL = [...SLOW_SQL, ARTICLE_SQL];

type Command = { id: number } & (
  | { type: 'start'; settings: ComparisonSettings }
  | { type: 'configure'; trial: Trial }
  | { type: 'expire' | 'fill' | 'settle' | 'stats' | 'ping' }
);

let app: INestApplication;

process.on('message', async (command: Command) =>
  report({ type: 'reply', id: command.id, result: await run(command) }),
);

async function run(command: Command): Promise<unknown> {
  switch (command.type) {
    case 'start':
      return start(command.settings);
    case 'configure':
      return (app.get(ComparisonService).trial = command.trial);
    case 'expire':
      return app.get(ComparisonService).expire();
    case 'fill':
      return app.get(ArticlesService).fill();
    case 'settle':
      return app.get(CacheService).idle();
    case 'stats':
      return app.get(CacheService).stats();
    case 'ping':
      return true;
  }
}

/** Resolves to the URL that it listens on. */
async function start(settings: ComparisonSettings): Promise<string> {
  // A stampede logs thousands of time-outs, and the parent counts them as errors anyway.
  app = await NestFactory.create(ComparisonModule.register(settings), { logger: false, abortOnError: false });
  // Before the queries are counted, or the count would bypass the integration's hook on `pg`.
  await app.init();
  const pool = app.get(Pool);
  reportQueries(pool);
  // A replica that has been up for a while has its connections open. If the database is swamped, they open on demand.
  await Promise.allSettled(Array.from({ length: POOL_SIZE }, () => pool.query('SELECT 1')));
  void reportPoolUse(pool);
  // Closing an idle connection would race with the client's next request on it, and count as an error.
  app.getHttpServer().keepAliveTimeout = 0;
  await app.listen(0, '127.0.0.1');
  return app.getUrl();
}

/** Counts beneath every cache, as the SQL of the home page or of an article is handed to an open connection. */
function reportQueries(pool: Pool): void {
  pool.on('connect', (client) => {
    client.query = new Proxy(client.query, {
      apply(query, self, args) {
        if (COUNTED_SQL.includes(args[0])) report({ type: 'query' });
        return Reflect.apply(query, self, args);
      },
    });
  });
}

async function reportPoolUse(pool: Pool): Promise<never> {
  const articles = app.get(ArticlesService);
  for (let last = {}; ; await sleep(POOL_POLL_MS)) {
    const use = { busy: pool.totalCount - pool.idleCount, waiting: pool.waitingCount, ...articles.admission() };
    if (!isDeepStrictEqual(use, last)) report({ type: 'pool', use });
    last = use;
  }
}

function report(message: object): void {
  process.send?.(message);
}
