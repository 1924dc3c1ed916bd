import { randomUUID } from 'node:crypto';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Pool } from 'pg';
import { AppModule } from '../../dist/sample-app/app.module.js';
import { prepareDatabase } from '../../dist/sample-app/database/prepare-database.js';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { startRedis } from '../../scripts/lib/redis-server.mjs';

export interface Query {
  sql: string;
  values?: any[];
}

/** One replica of the built site, in this process, with every query that it sends on record. */
export class SiteReplica {
  readonly queries: Query[] = [];
  /** Awaited with a connection in hand, before each query is sent. */
  beforeQuery: (query: Query) => unknown = () => {};
  readonly pool: Pool;
  private url = '';

  constructor(readonly app: INestApplication) {
    this.pool = app.get(Pool).on('connect', (client: any) => {
      const send = client.query.bind(client);
      client.query = async (sql: string, values: any[], callback: unknown) => {
        this.queries.push({ sql, values });
        await this.beforeQuery({ sql, values });
        send(sql, values, callback);
      };
    });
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

/** A real Redis and a real PostgreSQL for the file. Each test gets a namespace, and its replicas are closed. */
export function useSite() {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let namespace: string;
  const apps: INestApplication[] = [];
  const site = {
    redis: undefined as unknown as Awaited<ReturnType<typeof startRedis>>,
    async boot(): Promise<SiteReplica> {
      const root = AppModule.register({ databaseUrl: postgres.url, redisUrl: site.redis.url, namespace });
      const app = await NestFactory.create(root, { logger: false, abortOnError: false, forceCloseConnections: true });
      apps.push(app);
      return new SiteReplica(app).listen();
    },
  };

  beforeAll(async () => {
    [site.redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
    // Twice at once, as replicas that boot together do.
    await Promise.all([prepareDatabase(postgres.url), prepareDatabase(postgres.url)]);
  });
  beforeEach(() => void (namespace = randomUUID()));
  afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));
  afterAll(() => Promise.all([site.redis.stop(), postgres.stop()]));
  return site;
}
