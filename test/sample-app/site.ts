import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Pool } from 'pg';
import { AppModule } from '../../dist/sample-app/app.module.js';
import { followDatabase } from '../../dist/sample-app/database/follow-database.js';
import { prepareDatabase } from '../../dist/sample-app/database/prepare-database.js';
import { findPostgresServer, startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { startRedis } from '../../scripts/lib/redis-server.mjs';

export interface Query {
  sql: string;
  values?: any[];
}

/** One replica of the built site, in this process, with every query that it sends on record. */
export class SiteReplica {
  readonly queries: Query[] = [];
  readonly pool: Pool;
  private url = '';

  constructor(readonly app: INestApplication) {
    const pool = (this.pool = app.get(Pool));
    pool.query = ((sql: string, values?: any[]) => {
      this.queries.push({ sql, values });
      return Reflect.apply(Pool.prototype.query, pool, [sql, values]);
    }) as any;
  }

  async listen(): Promise<this> {
    this.app.getHttpServer().keepAliveTimeout = 0;
    await this.app.listen(0, '127.0.0.1');
    this.url = await this.app.getUrl();
    return this;
  }

  async request(path: string, method = 'GET', body?: object): Promise<{ status: number; text: string }> {
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    return { status: response.status, text: await response.text() };
  }

  /** The text of a page that must be there. */
  async page(path: string): Promise<string> {
    const { status, text } = await this.request(path);
    expect({ path, status }).toEqual({ path, status: 200 });
    return text;
  }
}

export function psql(url: string, sql: string): void {
  execFileSync(join(dirname(realpathSync(findPostgresServer()!)), 'psql'), [url, '-c', sql]);
}

/** A real Redis and a real PostgreSQL for the file. Each test gets a namespace, and its replicas are closed. */
export function useSite() {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let namespace: string;
  const apps: INestApplication[] = [];
  const site = {
    redis: undefined as unknown as Awaited<ReturnType<typeof startRedis>>,
    /** Runs SQL from outside the app, in a process of its own. */
    psql: (sql: string) => psql(postgres.url, sql),
    async boot(): Promise<SiteReplica> {
      const root = AppModule.register({ databaseUrl: postgres.url, redis: site.redis.url, namespace });
      const app = await NestFactory.create(root, { logger: false, abortOnError: false, forceCloseConnections: true });
      apps.push(app);
      return new SiteReplica(app).listen();
    },
  };

  beforeAll(async () => {
    [site.redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
    // Twice at once, as replicas that boot together do.
    await Promise.all([1, 2].map(() => prepareDatabase(postgres.url).then(({ url }) => followDatabase(url))));
  });
  beforeEach(() => void (namespace = randomUUID()));
  afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));
  afterAll(() => Promise.all([site.redis.stop(), postgres.stop()]));
  return site;
}
