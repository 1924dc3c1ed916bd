// What following a database by row costs. The app runs in this process, on bare `pg`.
import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { filter, firstValueFrom } from 'rxjs';
import { CacheService, StampedeModule } from '../../dist/esm/index.js';
import { postgresIntegration } from '../../dist/esm/postgres/index.js';
import { followSql } from '../../dist/esm/sql/follow/install.js';
import { bytes, count, figure, micros, millis, table } from '../lib/format.mjs';
import { withPostgres, withServerCpu } from '../lib/postgres.mjs';
import { redisInfo, usagePerCall } from '../lib/redis-usage.mjs';
import { roundTripsOf, startCountingProxy } from '../lib/round-trips.mjs';
import { alternate, median, medianOf } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';

const MAX_ROUNDS = 5;
const CALLS = 480;
const WRITERS = 8;
const ROWS = 10_000;
const BULK_ROWS = 1_000_000;
const MOST_MICROS = 250;
const MOST_TRIPS = 3;
const MOST_LAG = 250;
const LAGS = 100;
const MINUTES = 10;
const WRITES_PER_SECOND = 1000;
const SIZE = `SELECT pg_total_relation_size('nestjs_stampede.changes')::float8 AS size`;

/** Ten columns, three of them keys. */
const articles = (name, rows) => `
  CREATE TABLE ${name} AS SELECT id, 'article-' || id AS slug, id % 1000 AS author_id, 'Title ' || id AS title,
    repeat('Text ', 40) AS body, 0 AS views, true AS is_public, '{news}'::text[] AS topics, now() AS created_at, now() AS updated_at
  FROM generate_series(1, ${rows}) id;
  ALTER TABLE ${name} ADD PRIMARY KEY (id), ADD UNIQUE (slug), ADD FOREIGN KEY (author_id) REFERENCES author;
  ANALYZE ${name};`;
const AUTHORS = 'CREATE TABLE author AS SELECT generate_series(0, 999) AS id; ALTER TABLE author ADD PRIMARY KEY (id);';

export function follow({ server, admin, rounds: asked }) {
  const rounds = Math.min(asked, MAX_ROUNDS);
  return withPostgres(async ({ postgres, url, sql }) => {
    await sql(`${AUTHORS} ${articles('plain', ROWS)} ${articles('article', ROWS)} ${followSql(['article'])}`);
    const writes = await measureWrites(url, server.url, sql, rounds);
    const lags = await measureLags(url, server.url);
    const trips = await measureTrips(postgres, server);
    const [oneTable, byRow] = await measureReads(url, server.url, admin, rounds);
    const [bulkPlain, bulkFollowed] = await measureBulk(sql);
    const rows = [
      ['', 'Not followed', 'Followed'],
      ['Database CPU for a one-row update from outside', micros(writes.plain), micros(writes.plain + writes.trigger)],
      ['The same from the app, which then reads its changes', micros(writes.plain), micros(writes.plain + writes.both)],
      [`The same, ${WRITERS} at a time`, '', micros(writes.plain + writes.shared)],
      [
        'Until a write from outside is invalidated: median, longest',
        'Never',
        [median(lags), Math.max(...lags)].map(millis).join(', '),
      ],
      ['Round trips for the write, with no cache and with one', '1', count(trips)],
      [
        `One statement that updates ${count(BULK_ROWS)} rows`,
        `${figure(bulkPlain / 1e6)} s`,
        `${figure(bulkFollowed / 1e6)} s`,
      ],
      ['Redis CPU for a hit on a list of 100 rows', micros(oneTable.redis), micros(byRow.redis)],
      ["The app's CPU for that hit", micros(oneTable.app), micros(byRow.app)],
      ['The table of changes when full, with no replica running', '', bytes(await measureFullSize(sql))],
    ];
    const faults = [
      writes.both > MOST_MICROS &&
        `A write costs the database ${micros(writes.both)} more, which is over ${MOST_MICROS}.`,
      Math.max(...lags) > MOST_LAG && `A write from outside took over ${MOST_LAG} ms to be seen.`,
      trips - 1 > MOST_TRIPS && `A write takes ${trips - 1} more round trips, which is over ${MOST_TRIPS}.`,
    ];
    return { blocks: { follow: table(rows) }, faults: faults.filter(Boolean) };
  });
}

/** No row is written twice, so each write has new tags. The server makes them by itself, which takes the least CPU. */
export function steady({ server, admin }) {
  const total = MINUTES * 60 * WRITES_PER_SECOND;
  return withPostgres(async ({ url, sql }) => {
    await sql(`${AUTHORS} ${articles('article', total)} ${followSql(['article'])}`);
    const app = await openApp(url, server.url);
    const memory = async () => Number((await redisInfo(admin)).used_memory);
    const before = await memory();
    const rows = [['After', 'Writes', 'Redis has grown by', 'Keys in Redis', 'The table of changes']];
    const sample = async (after) => {
      const [{ size }] = await sql(SIZE);
      const [{ writes }] = await sql('SELECT sum(views)::int AS writes FROM article');
      rows.push([after, count(writes), bytes((await memory()) - before), count(await admin.dbsize()), bytes(size)]);
      progress(rows.at(-1).join(', '));
    };
    const writer = new pg.Client(url);
    await writer.connect();
    const writing = writer.query(`DO $$ DECLARE begun timestamptz := clock_timestamp(); BEGIN
      FOR written IN 1..${total} LOOP
        UPDATE article SET views = 1 WHERE id = written;
        COMMIT;
        IF written % 50 = 0 THEN PERFORM pg_sleep_until(begun + written * interval '1 s' / ${WRITES_PER_SECOND}); END IF;
      END LOOP; END $$`);
    await sleep(60_000);
    await sample('1 minute');
    await writing;
    await sample(`${MINUTES} minutes`);
    await sleep(40_000);
    await sample('40 s more, with no write');
    await Promise.all([writer.end(), app.close()]);
    return { blocks: { steady: table(rows) } };
  });
}

async function openApp(url, redis) {
  const integrations = [postgresIntegration(url, { autoInvalidate: true })];
  const imports = [StampedeModule.forRoot({ redis, integrations, local: false, defaults: { ttl: '1h' } })];
  const app = await NestFactory.createApplicationContext(
    { module: class App {}, imports },
    { logger: ['warn', 'error'] },
  );
  const pool = new pg.Pool({ connectionString: url, max: 1, idleTimeoutMillis: 0 });
  return { pool, cache: app.get(CacheService), close: () => Promise.all([pool.end(), app.close()]) };
}

const update = (pool, name) =>
  pool.query(`UPDATE ${name} SET views = views + 1 WHERE id = $1`, [1 + Math.floor(Math.random() * ROWS)]);

/** Writes that are made at once share a read of the changes. The app has a database to itself. */
async function measureWrites(url, redis, sql, rounds) {
  await sql('CREATE DATABASE shop TEMPLATE postgres');
  const outside = new pg.Pool({ connectionString: url, max: 1, idleTimeoutMillis: 0 });
  const app = await openApp(url.replace(/postgres$/, 'shop'), redis);
  const crowd = new pg.Pool({ ...app.pool.options, max: WRITERS });
  const subjects = [
    { id: 'plain', name: 'plain', pool: outside },
    { id: 'trigger', name: 'article', pool: outside },
    { id: 'both', name: 'article', pool: app.pool },
    { id: 'shared', name: 'article', pool: crowd, writers: WRITERS },
  ];
  const samples = await alternate('A write', subjects, rounds, ({ name, pool, writers = 1 }) =>
    withServerCpu(sql, async () => {
      const write = async () => {
        for (let call = 0; call < CALLS / writers; call++) await update(pool, name);
      };
      await Promise.all(Array.from({ length: writers }, write));
      return { calls: CALLS };
    }),
  );
  await Promise.all([outside.end(), crowd.end(), app.close()]);
  const over = (id) =>
    median(samples[id].map((one, round) => one.serverCpuPerCall - samples.plain[round].serverCpuPerCall));
  return {
    plain: medianOf(samples.plain, 'serverCpuPerCall'),
    trigger: over('trigger'),
    both: over('both'),
    shared: over('shared'),
  };
}

/** The app doesn't watch a connection that has the name of its own. */
async function measureLags(url, redis) {
  progress('Writes from outside');
  const { cache, close } = await openApp(url, redis);
  const outside = new pg.Pool({ connectionString: url, fallback_application_name: 'nestjs-stampede' });
  const lags = [];
  while (lags.length < LAGS) {
    await sleep(Math.random() * 100);
    const invalidated = firstValueFrom(cache.events$.pipe(filter(({ type }) => type === 'invalidate')));
    await update(outside, 'article');
    const writtenAt = performance.now();
    await invalidated;
    lags.push(performance.now() - writtenAt);
  }
  await Promise.all([outside.end(), close()]);
  return lags;
}

async function measureTrips(postgres, redis) {
  const proxies = await Promise.all([postgres, redis].map(startCountingProxy));
  const app = await openApp(`${proxies[0].url.replace('redis://', 'postgres://postgres@')}/postgres`, proxies[1].url);
  const both = {
    get trips() {
      return proxies[0].trips + proxies[1].trips;
    },
  };
  const trips = await roundTripsOf(both, () => update(app.pool, 'article'));
  await app.close();
  for (const proxy of proxies) proxy.close();
  return trips;
}

async function measureReads(url, redis, admin, rounds) {
  const { pool, cache, close } = await openApp(url, redis);
  const subjects = [{ id: 'plain' }, { id: 'article' }];
  const samples = await alternate('A hit', subjects, rounds, async ({ id }) => {
    const load = async () => (await pool.query(`SELECT id, title FROM ${id} ORDER BY id LIMIT 100`)).rows;
    await cache.getOrSet(id, load);
    const { tags } = await cache.getEntry(id);
    if (tags.length > 100 !== (id === 'article')) throw new Error(`The list of ${id} has ${tags.length} tags.`);
    const before = process.cpuUsage();
    const { cpu } = await usagePerCall(admin, async () => {
      for (let call = 0; call < CALLS; call++) await cache.getOrSet(id, load);
      return { calls: CALLS };
    });
    const { user, system } = process.cpuUsage(before);
    return { redis: cpu, app: (user + system) / CALLS };
  });
  await close();
  return subjects.map(({ id }) => ({ redis: medianOf(samples[id], 'redis'), app: medianOf(samples[id], 'app') }));
}

async function measureBulk(sql) {
  const used = [];
  for (const isFollowed of [false, true]) {
    progress('A bulk write');
    await sql(
      `CREATE TABLE stock AS SELECT generate_series(1, ${BULK_ROWS}) AS id, 0 AS count; ALTER TABLE stock ADD PRIMARY KEY (id)`,
    );
    if (isFollowed) await sql(`SELECT nestjs_stampede.follow('stock')`);
    const sample = await withServerCpu(sql, async () => (await sql('UPDATE stock SET count = 1'), { calls: 1 }));
    used.push(sample.serverCpuPerCall);
    await sql('DROP TABLE stock');
  }
  return used;
}

/** The largest of several sizes of change: one that just fits a block, one that fills a page badly, and one that is stored apart. */
async function measureFullSize(sql) {
  const sizes = [];
  for (const length of [155, 1690, 2200]) {
    progress('Filling the table of changes');
    await sql('TRUNCATE nestjs_stampede.changes, nestjs_stampede.state; SELECT nestjs_stampede.trim_changes()');
    await sql(`DO $$ DECLARE before bigint := pg_sequence_last_value('nestjs_stampede.dropped'); BEGIN
      WHILE pg_sequence_last_value('nestjs_stampede.dropped') IS NOT DISTINCT FROM before LOOP
        PERFORM nestjs_stampede.note(1, '${randomBytes(length).toString('base64').slice(0, length)}') FROM generate_series(1, 100);
        COMMIT;
      END LOOP; END $$`);
    sizes.push((await sql(SIZE))[0].size);
  }
  return Math.max(...sizes);
}
