import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Client } from 'pg';
import { schemaSql } from './schema.js';

export interface Database {
  url: string;
  /** Ends the embedded server, which otherwise ends with this process. Leaves any other server alone. */
  stop(): Promise<void>;
}

/** Gives the site its tables and articles: at `url`, or without one in an embedded PostgreSQL. */
export async function prepareDatabase(url?: string, views = 20_000): Promise<Database> {
  const database = url ? { url, stop: async () => {} } : await startEmbeddedServer();
  const client = new Client({ connectionString: database.url, connectionTimeoutMillis: 30_000 });
  await client.connect();
  await client.query(schemaSql(views)).finally(() => client.end());
  return database;
}

/** PGlite blocks its process while a query runs, so it gets one of its own. */
async function startEmbeddedServer(): Promise<Database> {
  const child = fork(new URL('./embedded-server.js', import.meta.url), { execArgv: [] });
  const exited = once(child, 'exit');
  const [url] = await Promise.race([once(child, 'message'), exited]);
  if (typeof url !== 'string') throw new Error('The embedded PostgreSQL ended before it was ready.');
  return {
    url,
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
