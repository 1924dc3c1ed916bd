import { PGBOUNCER, startPgBouncer } from '../../scripts/lib/pgbouncer.mjs';
import { ensurePrograms } from '../../scripts/lib/system-packages.mjs';
import { labelOf } from '../contenders.mjs';
import { bytes, count, figure, micros, millis, ratio, table } from '../lib/format.mjs';
import { withPostgres, withServerCpu } from '../lib/postgres.mjs';
import { alternate, median, medianOf, medians, ratioOf } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';
import { onAll, startWorker, startWorkers } from '../lib/workers.mjs';
import { paths } from '../paths.mjs';

const WARM_UP_MS = 1200;
const TURN_MS = 400;
const ROUNDS_PER_PROCESS = 3;
const OURS = 'stampede-postgres-remote';
const PEERS = ['keyv-postgres', 'bentocache-postgres'];

export function postgres(context) {
  return withPostgres(async (server) => {
    const run = (path, ids = [OURS, ...PEERS]) => race({ ...context, ...server }, path, ids);
    const hit = await run({ ...paths.redis, title: 'Store hit, 64 callers' });
    const loneHit = await run({ ...paths.redis, title: 'Store hit, one caller', inFlight: 1 });
    const miss = await run({ ...paths.miss, title: 'Miss, 64 callers' });
    const loneMiss = await run({ ...paths.miss, title: 'Miss, one caller', inFlight: 1 });
    const local = await run(paths.local, ['stampede-postgres', 'stampede']);
    const waking = await measureWaking(server.postgres, context.rounds);
    return {
      blocks: { postgres: [hit, loneHit, miss, loneMiss, local, waking].map(({ rows }) => table(rows)).join('\n\n') },
    };
  });
}

/** Ratios are of rates, since much of the work is the server's. The first of `ids` is ours, and the fastest of the others is the baseline. */
async function race({ url, sql, server: redis, rounds }, { title, task, inFlight }, ids) {
  const samples = Object.fromEntries(ids.map((id) => [id, []]));
  for (let done = 0; done < rounds; done += ROUNDS_PER_PROCESS) {
    await sql('DROP TABLE IF EXISTS stampede_cache, keyv, bentocache');
    const workers = await Promise.all(ids.map((id) => startWorker(id, { url: id === 'stampede' ? redis.url : url })));
    const set = await alternate(title, workers, Math.min(ROUNDS_PER_PROCESS, rounds - done), async (worker, warmUp) => {
      if (task === 'hits') await worker.run('prime');
      // One caller makes too few calls to warm the compiler up.
      if (warmUp) await worker.run(task, { inFlight: 64, ms: WARM_UP_MS });
      return withServerCpu(sql, () => worker.run(task, { inFlight, ms: TURN_MS }));
    });
    await Promise.all(workers.map((worker) => worker.kill()));
    for (const id of ids) samples[id].push(medians(set[id]));
  }
  const typical = (id, field) => medianOf(samples[id], field);
  const [fastest] = ids.slice(1).toSorted((a, b) => typical(b, 'perSecond') - typical(a, 'perSecond'));
  const compare = (id) => ratioOf(samples[id], samples[fastest], 'perSecond');
  const rows = ids.map((id) => [
    labelOf(id),
    figure(typical(id, 'perSecond')),
    id === fastest ? '1×' : ratio(compare(id)),
    micros(typical(id, 'cpuPerCall')),
    typical(id, 'serverCpuPerCall') >= 1 ? micros(typical(id, 'serverCpuPerCall')) : '',
  ]);
  const head = [title, 'Calls a second', 'Ratio', 'Process CPU a call', "PostgreSQL's CPU a call"];
  return { rows: [head, ...rows] };
}

/** Four processes ask for one key, and three of them wait. */
async function measureWaking(server, rounds) {
  ensurePrograms([PGBOUNCER]);
  const pooler = await startPgBouncer(server);
  const [direct, pooled] = [await delaysOfWaiters(server, rounds), await delaysOfWaiters(pooler, rounds)];
  await pooler.stop();
  const row = (label, delays) => [label, millis(median(delays)), millis(Math.max(...delays))];
  return {
    rows: [
      ["From a load's end to a waiter's answer", 'Median', 'Longest'],
      row('Directly', direct),
      row('Through PgBouncer', pooled),
    ],
  };
}

async function delaysOfWaiters({ url, port }, rounds) {
  progress('Waking waiters');
  const workers = await startWorkers(Array(4).fill(OURS), { url });
  for (const worker of workers) await worker.run('fill', { count: 1000 });
  const delays = [];
  for (let round = 0; round < 4 * rounds; round++) {
    const calls = await onAll(workers, 'readSlowKey', { key: `slow:${port}:${round}`, ms: 100 + round });
    const [holder, ...others] = calls.filter(({ loadEndedAt }) => loadEndedAt);
    if (others.length > 0) throw new Error('A key was loaded twice.');
    for (const call of calls) if (call !== holder) delays.push(call.answeredAt - holder.loadEndedAt);
  }
  await Promise.all(workers.map((worker) => worker.kill()));
  return delays;
}

const KEYS = 1_000_000;
const KEYS_PER_SECOND = 2500;
const SECONDS_PER_STEP = 10;
const STEPS_PER_ROW = 5;
const SIZE = `SELECT count(*)::int AS rows, pg_total_relation_size('stampede_cache')::float8 AS size FROM stampede_cache`;

/** Two replicas load a million keys that live for a second. It is paced, for autovacuum comes only once a minute. */
export function churn() {
  return withPostgres(async ({ url, sql }) => {
    const workers = await Promise.all(
      [1, 2].map(() => startWorker(OURS, { url, ttl: 1000, settings: { redisTimeout: '10s' } })),
    );
    const perSecond = KEYS_PER_SECOND / workers.length;
    const steps = [];
    const start = performance.now();
    for (let keys = 0; keys < KEYS;) {
      progress(`Short-lived keys: ${count(keys)} of ${count(KEYS)}`);
      await Promise.all(workers.map((worker) => worker.run('trickle', { perSecond, seconds: SECONDS_PER_STEP })));
      keys += KEYS_PER_SECOND * SECONDS_PER_STEP;
      steps.push({ keys, seconds: (performance.now() - start) / 1000, ...(await sql(SIZE))[0] });
    }
    const rows = steps
      .filter((_, index) => (index + 1) % STEPS_PER_ROW === 0)
      .map(({ keys, seconds, rows, size }) => [count(keys), figure(seconds), count(rows), bytes(size)]);
    return {
      blocks: { churn: table([['Keys so far', 'Seconds', 'Rows', 'Table and indexes'], ...rows]) },
    };
  });
}
