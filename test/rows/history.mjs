// One seed's history: a schema, and then reads and writes, with every hit compared with the database's own answer.
import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { CacheService, StampedeModule } from 'nestjs-stampede';
import { postgresIntegration } from 'nestjs-stampede/postgres';
import pg from 'pg';
import utils from 'pg/lib/utils.js';
import { followSql } from '../../dist/esm/sql/follow/install.js';
import { diceOf } from './dice.mjs';
import { randomNearMiss } from './near-misses.mjs';
import { randomQuery } from './queries.mjs';
import { quote, randomSchema } from './schemas.mjs';
import { randomWrite } from './writes.mjs';

/** How many queries are in use at once. All are read after each write that changes a row, and one is replaced. */
const QUERIES = 24;
const MAX_TRIES = 10_000;

/** Taken before any cache watches it, so what is sent through it is as unseen as another service's SQL. */
const { query: unseenQuery } = pg.Client.prototype;

/** A connection that no cache knows of. */
export async function outsider(url) {
  const client = new pg.Client(url);
  await client.connect();
  return { query: (...args) => unseenQuery.apply(client, args), end: () => client.end() };
}

/** Uses only queries that match `like`. Adds to `counts`, and gives the first old answer, if any. The database must be empty. */
export async function runHistory(url, { seed, operations, like }, counts) {
  const dice = diceOf(seed);
  const schema = randomSchema(dice);
  const outside = await outsider(url);
  await outside.query(`${schema.sql}; CREATE TABLE beat AS SELECT 0 AS n; SET plan_cache_mode = force_generic_plan`);
  await outside.query(followSql([...schema.followed, 'beat']));
  const integrations = [postgresIntegration(url, { autoInvalidate: true })];
  const module = StampedeModule.forRoot({ integrations, defaults: { ttl: '1h', beta: 0 } });
  const app = await NestFactory.createApplicationContext(module, { logger: ['error', 'warn'], abortOnError: false });
  const pool = new pg.Pool({ connectionString: url, max: 1 });
  const history = new History({ dice, schema, like, counts, outside, pool, cache: app.get(CacheService) });
  try {
    return await history.run(counts.operations + operations);
  } finally {
    await app.close();
    await Promise.all([pool.end(), outside.end()]);
  }
}

class History {
  queries = [];

  constructor(parts) {
    Object.assign(this, parts);
  }

  async run(end) {
    const { dice, counts, queries } = this;
    while (queries.length < QUERIES) queries.push(this.newQuery());
    for (let write = { tables: [] }; counts.operations < end; write = await this.write()) {
      if (!write) continue;
      const answers = await Promise.all(queries.map((query) => this.read(query)));
      const hits = answers.filter((answer) => answer?.isHit);
      counts.hits += hits.length;
      counts.hitsByRow += hits.filter(({ query }) => write.tables.some((table) => query.tables.has(table))).length;
      const old = await this.firstOld(hits);
      if (old) return { ...old, after: write.statements, schema: this.schema.sql.replace(/^INSERT.*\n/gm, '') };
      queries[dice.upTo(QUERIES) - 1] = this.newQuery();
    }
  }

  newQuery() {
    const { dice, schema, like } = this;
    const rowMode = dice.chance(0.5) ? 'array' : undefined;
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const query = (dice.chance(0.3) ? randomNearMiss : randomQuery)(schema, dice);
      if (like.test(query.text)) return { ...query, rowMode, key: `q${this.counts.queries++}` };
    }
    throw new Error(`None of ${MAX_TRIES} random queries matches ${like}.`);
  }

  async read(query) {
    const { key, text, values, rowMode } = query;
    if (query.isRefused) return;
    this.counts.operations++;
    this.counts.reads++;
    let isHit = true;
    const load = async () => {
      isHit = false;
      return JSON.stringify((await this.pool.query({ text, values, rowMode })).rows);
    };
    try {
      const cached = await this.cache.getOrSet(key, load);
      return { query, cached, isHit };
    } catch (error) {
      // PostgreSQL can't plan every full join.
      if (error.code !== '0A000') throw new Error(`${error.message}: ${text}`, { cause: error });
      query.isRefused = true;
    }
  }

  /** Asks for all in one round trip, and plans each query only once, since that is where the time goes. */
  async firstOld(hits) {
    const statements = hits.flatMap(({ query }) => {
      const values = query.values.map((value) => quote(utils.prepareValue(value)));
      const prepare = query.isPrepared ? [] : [`PREPARE ${query.key} AS ${query.text}`];
      query.isPrepared = true;
      return [...prepare, `EXECUTE ${query.key}${values.length > 0 ? `(${values})` : ''}`];
    });
    const results = await this.outside.query({ text: statements.join(';'), rowMode: 'array' });
    const answers = [results].flat().filter(({ command }) => command === 'SELECT');
    for (const [index, { query, cached }] of hits.entries()) {
      const { fields, rows: arrays } = answers[index];
      const objectOf = (row) => Object.fromEntries(fields.map(({ name }, at) => [name, row[at]]));
      const rows = query.rowMode ? arrays : arrays.map(objectOf);
      const actual = JSON.stringify(rows);
      if (actual === cached || canonical(rows, query) === canonical(JSON.parse(cached), query)) continue;
      return { text: query.text, values: query.values, cached, actual };
    }
  }

  /** Gives nothing if no row changed. */
  async write() {
    const { dice, schema, counts } = this;
    const statements = randomWrite(schema, dice);
    const tablesIn = (sql) => schema.tables.map(({ name }) => name).filter((name) => sql.includes(` ${name}`));
    // An outsider's cascade could reach a table that is not followed.
    const isOutside = schema.followed.length === schema.tables.length - 1 && dice.chance(0.4);
    const client = isOutside ? this.outside : await this.pool.connect();
    const tables = [];
    try {
      for (const sql of statements) {
        const { rowCount, command } = await client.query(sql);
        if (rowCount > 0 || command === 'TRUNCATE') tables.push(...tablesIn(sql));
      }
    } catch (error) {
      if (!/^2[13]/.test(error.code)) throw new Error(`${error.message}: ${statements}`, { cause: error });
      if (statements.length > 1) await client.query('ROLLBACK');
      tables.length = 0;
    } finally {
      client.release?.();
    }
    counts.operations++;
    if (tables.length === 0) return;
    counts[isOutside ? 'outsideWrites' : 'appWrites']++;
    // The app's own write brings in all that was committed before it, so there is no need to wait for its next look.
    if (isOutside) await this.pool.query('UPDATE beat SET n = n + 1');
    // What was undone is no evidence of a hit by row.
    return { statements, tables: statements.some((sql) => sql.startsWith('ROLLBACK')) ? [] : tables };
  }
}

/** Alike for all right answers: rows that tie may come in any order, and a page may cut through them. */
function canonical(rows, { sortKeys = 0, isCut }) {
  const keys = rows.map((row) => JSON.stringify(Object.values(row).slice(0, sortKeys)));
  const whole = rows.filter((_, index) => !isCut || (keys[index] !== keys[0] && keys[index] !== keys.at(-1)));
  return JSON.stringify([keys, whole.map((row) => JSON.stringify(row)).sort()]);
}
