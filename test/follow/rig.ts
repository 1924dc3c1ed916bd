import { execFile } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { followSql } from '../../lib/sql/follow/install.js';
import { findPostgresServer } from '../../scripts/lib/postgres-server.mjs';
import { type Fleet, useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { type Postgres, type Route, usePostgres } from '../support/postgres.js';
import type { Replica } from '../support/replica.js';

const SHOP = `
  CREATE TABLE product (id int PRIMARY KEY, sku text UNIQUE, name text, extra json);
  INSERT INTO product VALUES (1, 'a', 'Anvil'), (2, 'b', 'Bucket');
  CREATE TABLE event (id int, year int, name text, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
  CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
  INSERT INTO event VALUES (1, 1, 'Opening');
  CREATE TABLE tick (id int);`;

export const product = (id: number) => `SELECT id, name FROM product WHERE id = ${id}`;
export const rename = (id: number) => `UPDATE product SET name = name || '+' WHERE id = ${id}`;

/** A database for each test, in which a shop's tables are followed, and two replicas that have not booted. */
export class Rig {
  database = '';
  private readonly clients: pg.Client[] = [];
  private count = 0;

  constructor(
    readonly fleet: Fleet,
    readonly postgres: Postgres,
  ) {}

  url(route: Route = 'postgres', role?: string): string {
    const { host, port } = this.postgres.at(route);
    return `postgres://${role ? `${role}:secret` : 'postgres'}@${host}:${port}/${this.database}`;
  }

  /** Gives the rows of the last statement. No replica sees it pass. */
  async sql(text: string, client = this.clients[0]!): Promise<any[]> {
    return [await client.query(text)].flat().at(-1)!.rows;
  }

  /** Another connection, for this test. */
  async connect(role?: string): Promise<pg.Client> {
    const client = new pg.Client(this.url('postgres', role)).on('error', () => {});
    this.clients.push(client);
    await client.connect();
    return client;
  }

  /** Gives its name. */
  async newRole(): Promise<string> {
    const role = `role${++this.count}`;
    await this.sql(`SET LOCAL password_encryption = 'scram-sha-256'; CREATE ROLE ${role} LOGIN PASSWORD 'secret'`);
    return role;
  }

  /** Runs one of PostgreSQL's own programs on the database. */
  async program(name: string, args: string[], input = ''): Promise<string> {
    const path = join(dirname(realpathSync(findPostgresServer()!)), name);
    const running = promisify(execFile)(path, [...args, '--dbname', this.url()]);
    running.child.stdin!.on('error', () => {}).end(input);
    return (await running).stdout;
  }

  psql(input: string): Promise<string> {
    return this.program('psql', ['--no-psqlrc', '--set', 'ON_ERROR_STOP=1'], input);
  }

  async boot(index = 0, options = {}, url = this.url()): Promise<App> {
    const replica = this.fleet.replicas[index]!;
    await replica.extend(new URL('app.mjs', import.meta.url));
    await replica.boot(({ optionsFor }, url, options) => optionsFor(url, options), url, options);
    return new App(replica, this);
  }

  async begin(): Promise<void> {
    if (this.count === 0) {
      await this.create('shop', 'template1');
      await this.sql(`${SHOP} ${followSql([])}`);
      await this.end();
    }
    await this.create(`shop${++this.count}`, 'shop');
  }

  async end(): Promise<void> {
    await Promise.all(this.clients.splice(0).map((client) => client.end()));
  }

  private async create(database: string, template: string): Promise<void> {
    await this.postgres.sql(`CREATE DATABASE ${(this.database = database)} TEMPLATE ${template}`);
    await this.connect();
  }
}

/** A replica that has booted. */
export class App {
  constructor(
    readonly replica: Replica,
    private readonly rig: Rig,
  ) {}

  query(text: string): Promise<any[]> {
    return this.replica.run(({ query }, text) => query(text), text);
  }

  read(text: string): Promise<{ rows: any[]; isHit: boolean }> {
    return this.replica.run(({ read, cache }, text) => read(cache, text), text);
  }

  /** A write of its own has it read all that was committed before. */
  async catchUp(): Promise<void> {
    await this.query('INSERT INTO tick VALUES (1)');
  }

  /** Leaves the query's present result in the cache, and gives it. */
  async store(text: string): Promise<any[]> {
    await this.catchUp();
    await until(async () => (await this.read(text)).isHit);
    return (await this.read(text)).rows;
  }

  /** The write changes the query's result, and the replica comes to give the new one with no prompting. */
  async expectToSee(text: string, write: () => unknown): Promise<void> {
    const old = await this.store(text);
    await write();
    const rows = await this.rig.sql(text);
    expect(rows).not.toEqual(old);
    await until(async () => JSON.stringify((await this.read(text)).rows) === JSON.stringify(rows), 10_000);
  }

  /** All that it has invalidated since its boot. */
  async invalidated(): Promise<string[]> {
    return (await this.replica.events('invalidate')).flatMap(({ tags = [] }) => tags);
  }

  async warnings(): Promise<string> {
    return (await this.replica.logs()).flatMap(({ level, text }) => (level === 'warn' ? text : [])).join('\n');
  }
}

export function useRig(replicas = 2): Rig {
  const rig = new Rig(useFleet(replicas, 'redis'), usePostgres());
  beforeEach(() => rig.begin());
  afterEach(() => rig.end());
  return rig;
}
