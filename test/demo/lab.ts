import { once } from 'node:events';
import { request } from 'node:http';
import { Client } from 'pg';
import { prepareDatabase } from '../../dist/sample-app/database/prepare-database.js';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { until } from '../support/gate.js';
import { Program } from '../support/program.js';

export const PATIENCE_MS = 90_000;
/** Long enough that the page expires only when a test says so. */
export const TRIAL = { strategy: 'lock', ttl: 30_000, beta: 1, jitter: 0 };

/** A PostgreSQL for the file, on which the home page's query is quick until `hold` stops it at a table lock. */
export function useDatabase() {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let client: Client;
  const database = {
    url: '',
    query: async (sql: string) => (await client.query(sql)).rows,
    hold: (table = 'news_views') => client.query(`BEGIN; LOCK TABLE ${table}`),
    release: () => client.query('ROLLBACK'),
    heldQueries: async () => (await database.query('SELECT FROM pg_locks WHERE NOT granted')).length,
  };
  beforeAll(async () => {
    server = await startPostgres();
    database.url = server.url;
    await prepareDatabase(server.url, 1);
    await (client = new Client(server.url)).connect();
  });
  afterEach(() => database.release());
  afterAll(async () => {
    await client?.end();
    await server?.stop();
  });
  return database;
}

/** What `npm run lab` runs once it has built, and the HTTP interface that its page uses. */
export class Lab extends Program {
  url = '';

  /** With `--short` it has two replicas, and so 20 connections, and a burst has 500 requests. */
  constructor(env: Record<string, string>, script = 'demo/lab/main.mjs', args = ['--short']) {
    super([script, ...args], env);
  }

  /** Its page is served from now on. */
  async listening(): Promise<void> {
    this.url = await this.printed(/http:\/\/\S+(?=\n)/);
  }

  async ready(): Promise<void> {
    await this.listening();
    await this.printed(/The lab is ready/);
  }

  replicaPids(): number[] {
    return this.descendants().flatMap(({ command, pid }) => (command.endsWith('replica.js') ? pid : []));
  }

  async state(since = 0): Promise<any> {
    return (await fetch(`${this.url}/state?since=${since}`)).json();
  }

  async stateWhere(matches: (state: any) => unknown): Promise<any> {
    let state: any;
    await until(async () => matches((state = await this.state())), PATIENCE_MS, 100);
    return state;
  }

  /** Resolves to the status. */
  async post(path: string, body: object = {}, headers: Record<string, string> = {}): Promise<number> {
    const options = { method: 'POST', agent: false, headers: { 'content-type': 'application/json', ...headers } };
    const [response] = await once(request(this.url + path, options).end(JSON.stringify(body)), 'response');
    return response.resume().statusCode;
  }

  async configure(changes: object): Promise<void> {
    expect(await this.post('/trial', { ...TRIAL, ...changes })).toBe(202);
    await this.stateWhere(({ traffic }) => traffic === 'steady');
  }

  /** Resolves to the figures of the newest burst, once it has them. */
  async burstResult(): Promise<any> {
    return (await this.stateWhere(({ bursts }) => bursts.at(-1).result)).bursts.at(-1).result;
  }
}
