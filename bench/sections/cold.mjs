import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../scripts/lib/clock.mjs';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { COLD_RUNS, EMPTYINGS } from '../cold-runs.mjs';
import { labelOf } from '../contenders.mjs';
import { count, figure, table } from '../lib/format.mjs';
import { withPostgres } from '../lib/postgres.mjs';
import { Redis } from '../lib/root-ioredis.mjs';
import { progress } from '../lib/terminal.mjs';
import { onAll, startWorker } from '../lib/workers.mjs';
import { LOCAL_ENTRIES } from '../libraries/settings.mjs';

const PROCESSES = 4;
/** Of each process. Forty connections answer 100 such queries a second. */
const TRAFFIC = { keys: 20_000, perSecond: 500, poolSize: 10, queryMs: 400, uncachedEveryMs: 2000 };
const BEFORE_MS = 3000;
const SECONDS = 60;
const LAST_SECONDS = 10;
const QUICK_MS = 2000;
const WARM_SHARE = 0.85;
const WINDOW_SECONDS = 5;
const MAX_SLOWDOWN = 4;

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const seconds = (ms) => (ms === Infinity ? 'No answer' : `${figure(ms / 1000)} s`);
const labelOfRun = ({ id, remark }) => [labelOf(id), remark].filter(Boolean).join(', ');

export function cold({ only, empty, together }) {
  const settings = { max_connections: together * PROCESSES * TRAFFIC.poolSize + 50 };
  return withPostgres(async ({ url }) => {
    const runs = empty.flatMap((way) =>
      only.map((name) => ({ ...COLD_RUNS[name], way })).filter(({ hasNoTags }) => way !== 'tag' || !hasNoTags),
    );
    const results = [];
    for (let first = 0; first < runs.length; first += together) {
      results.push(...(await measureTogether(runs.slice(first, first + together), url)));
    }
    const tables = empty.map((way) => tableOf(way, results));
    return {
      blocks: { cold: tables.join('\n\n') },
      faults: results.filter(({ isOurs }) => isOurs).flatMap(faultsOf),
    };
  }, settings);
}

/** Each has a Redis and processes of its own. They take each step together, so that none's set-up falls in another's minute. */
async function measureTogether(runs, databaseUrl) {
  progress(`Cold cache: ${runs.map((run) => `${labelOfRun(run)} (${run.way})`).join('; ')}`);
  const fleets = await Promise.all(runs.map(startWarm));
  const minutes = await Promise.all(fleets.map((fleet) => sufferMinute(fleet, databaseUrl)));
  return Promise.all(fleets.map((fleet, index) => judge(fleet, minutes[index])));
}

async function startReplica({ id, way, names, isNested, policy }, server) {
  const tagged = way === 'tag';
  const worker = await startWorker(id, { url: server.url, tagged });
  await worker.run('arrangeCold', { names, isNested, policy, tagged });
  return worker;
}

/** Redis gets every key, and each local tier the hottest that it has room for. The `operator` gets no traffic, and so no copies. */
async function startWarm(run) {
  const server = await startRedis();
  const [operator, ...workers] = await Promise.all(
    Array.from({ length: 1 + PROCESSES }, () => startReplica(run, server)),
  );
  const coldestFirst = Array.from({ length: TRAFFIC.keys }, (_, index) => TRAFFIC.keys - index);
  const partOf = (index) => coldestFirst.filter((rank) => rank % PROCESSES === index);
  await Promise.all(workers.map((worker, index) => worker.run('readAll', { ranks: partOf(index) })));
  await onAll(workers, 'readAll', { ranks: coldestFirst.slice(-LOCAL_ENTRIES) });
  return { run, server, operator, workers };
}

/** Gives the calls and queries that began in the minute, with times from its start. */
async function sufferMinute(fleet, databaseUrl) {
  const { workers } = fleet;
  const begin = (worker, index) => worker.run('beginColdTraffic', { ...TRAFFIC, databaseUrl, seed: index + 1 });
  await Promise.all(workers.map(begin));
  await sleep(BEFORE_MS);
  const asked = now();
  await emptyCache(fleet);
  const start = now();
  progress(`Cold cache: ${labelOfRun(fleet.run)} was emptied in ${seconds(start - asked)}`);
  await sleep(SECONDS * 1000 + QUICK_MS);
  const seen = await onAll(workers, 'coldTrafficSoFar');
  await Promise.all(workers.map((worker) => worker.kill()));
  const inMinute = (list) =>
    seen
      .flatMap((lists) => lists[list])
      .map(({ at, took = Infinity, ...rest }) => ({ ...rest, at: at - start, took }))
      .filter(({ at }) => at >= 0 && at < SECONDS * 1000);
  return { calls: inMinute('calls'), queries: inMinute('queries'), uncached: inMinute('uncached') };
}

function emptyCache({ run, server, operator, workers }) {
  const told = run.hasNoBus ? workers : [operator];
  return {
    flush: () => {
      const redis = new Redis(server.url);
      return redis.flushall().finally(() => redis.disconnect());
    },
    restart: () => server.restart(),
    clear: () => onAll(told, 'clearAll'),
    tag: () => onAll(told, 'invalidateAll'),
    version: () => onAll(workers, 'nextVersion'),
  }[run.way]();
}

/** A query is wasted if another fetched the same key, or if the operator doesn't find its result in the cache. */
async function judge({ run, server, operator }, { calls, queries, uncached }) {
  const answered = queries.filter(({ at, took }) => at + took < SECONDS * 1000);
  const ranks = [...new Set(answered.map(({ rank }) => rank))];
  if (run.way === 'version') await operator.run('nextVersion');
  const unstored = await operator.run('readAll', { ranks });
  await operator.kill();
  await server.stop();

  const quickShare = (from, length) => {
    const made = calls.filter(({ at }) => at >= from * 1000 && at < (from + length) * 1000);
    return made.filter(({ took }) => took <= QUICK_MS).length / made.length;
  };
  const windows = Array.from({ length: SECONDS - WINDOW_SECONDS + 1 }, (_, from) => quickShare(from, WINDOW_SECONDS));
  const warmFrom = windows.findLastIndex((share) => share < WARM_SHARE) + 1;
  return {
    ...run,
    quick: quickShare(SECONDS - LAST_SECONDS, LAST_SECONDS),
    warmAfter: warmFrom < windows.length ? `${warmFrom} s` : 'Not in a minute',
    failed: calls.filter(({ failed }) => failed).length,
    queries: answered.length,
    wasted: answered.length - ranks.length + unstored,
    uncached: Float64Array.from(uncached, ({ took }) => took).sort()[uncached.length >> 1],
  };
}

function tableOf(way, results) {
  const rowOf = (result) => [
    labelOfRun(result),
    percent(result.quick),
    result.warmAfter,
    `${count(result.wasted)} of ${count(result.queries)}`,
    count(result.failed),
    seconds(result.uncached),
  ];
  return table([
    [EMPTYINGS[way], 'Quick calls', 'Warm after', 'Queries wasted', 'Failed calls', 'Uncached query'],
    ...results.filter((result) => result.way === way).map(rowOf),
  ]);
}

/** The ways in which a run of this library broke G11. */
function faultsOf(result) {
  const { way, quick, wasted, uncached } = result;
  return [
    quick < WARM_SHARE && `under ${percent(WARM_SHARE)} of the last calls were quick`,
    wasted > 0 && 'queries were wasted',
    uncached > MAX_SLOWDOWN * TRAFFIC.queryMs && `an uncached query took over ${MAX_SLOWDOWN} times its usual time`,
  ]
    .filter(Boolean)
    .map((fault) => `${EMPTYINGS[way]} (${labelOfRun(result)}): ${fault}.`);
}
