// The benchmark's section `cold`, scaled down and judged by counts.
import { zipf } from '../../scripts/lib/zipf.mjs';
import { startPostgres, type PostgresServer } from '../../scripts/lib/postgres-server.mjs';
import { useFleet } from '../support/fleet.js';

const KEYS = 5000;
const CALLS_EACH = 1600;

const fleet = useFleet(4, 'redis');
let database: PostgresServer;
beforeAll(async () => void (database = await startPostgres()));
afterAll(() => database?.stop());

async function openPool({ state, pg }: any, url: string) {
  state.pool = new pg.Pool({ connectionString: url, max: 10 });
  await Promise.all(Array.from({ length: 10 }, () => state.pool.query('SELECT 1')));
}

/** Asks for all the ids at once. Notes each query, and how many others it found waiting for a connection. */
async function readAll({ cache, assert, state: { pool } }: any, ids: number[]) {
  const queries: { id: number; behind: number }[] = [];
  const load = async (id: number) => {
    queries.push({ id, behind: pool.waitingCount });
    return (await pool.query('SELECT $1::int AS id, pg_sleep(0.15)', [id])).rows[0].id;
  };
  const values = await Promise.all(ids.map((id) => cache.getOrSet(`row:${id}`, () => load(id), { name: 'rows' })));
  assert.deepEqual(values, ids);
  return queries;
}

it('G11: after a flush, four pools of 10 keep short queues, and every query warms the cache', async () => {
  // A busy machine is no outage, and costs no lease. Copies would outlast the flush by a few seconds.
  await fleet.boot({ redisTimeout: '30s', lock: { lease: '30s' }, local: false, defaults: { ttl: '10m' } });
  await fleet.each((replica) => replica.extend(new URL('../support/replica/pg.mjs', import.meta.url)));
  const calls = fleet.replicas.map(({ index }) => Array.from({ length: CALLS_EACH }, zipf(KEYS, index + 1)));
  const distinct = [...new Set(calls.flat())];
  await fleet.each(async (replica) => {
    await replica.run(openPool, database.url);
    // As a fleet that has been up for a while, it has seen what a query takes while the database has room.
    for (let round = 0; round < 6; round++) {
      await replica.run(
        readAll,
        [1, 2, 3, 4].map((id) => 100 * replica.index + 4 * round + id),
      );
    }
  });

  await fleet.redis.flushall();
  const queries = (await fleet.each((one) => one.run(readAll, calls[one.index]))).flat();

  expect(queries).toHaveLength(distinct.length);
  expect(await fleet.replicas[0].run(readAll, distinct)).toEqual([]);
  // With no limit, a replica's 400 or so queries all queue at once, so the median finds about 200 before it.
  expect(Float64Array.from(queries, ({ behind }) => behind).sort()[queries.length >> 1]).toBeLessThan(125);
  for (const { names } of await fleet.each((replica) => replica.cache.stats())) {
    expect(names.rows).toMatchObject({ queued: 0, failures: 0 });
  }
  await fleet.each((replica) => replica.run(({ state }) => state.pool.end()));
});
