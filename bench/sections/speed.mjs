import { contenders, labelOf } from '../contenders.mjs';
import { count, figure, micros, ratio, table } from '../lib/format.mjs';
import { roundTripsPerHit, roundTripsPerMiss } from '../lib/round-trips.mjs';
import { alternate, medianOf, medians, ratioOf } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';
import { startWorkers } from '../lib/workers.mjs';
import { paths } from '../paths.mjs';
import { values } from '../worker/values.mjs';

const WARM_UP_MS = 1200;
const TURN_MS = 400;
const ROUNDS_PER_PROCESS = 3;

export async function local(context) {
  const everyValue = ['stampede', 'stampede-immutable', 'cache-manager', 'bentocache'];
  const races = await raceValues(context, paths.local, everyValue, [
    'stampede-decorator',
    'bentocache-shared',
    'lru-floor',
  ]);
  const gets = (id) => (contenders[id].shared ? 'a shared object' : 'its own copy');
  return reportOf('local', races, 'cache-manager', { 'A caller gets': gets });
}

export async function redis(context) {
  const peers = ['cache-manager-redis', 'bentocache-redis', 'dedupe'];
  const races = await raceValues(context, paths.redis, ['stampede-first', 'stampede-redis', 'redis-floor'], peers);
  return reportOf('redis', races, 'redis-floor');
}

export async function miss(context) {
  const everyValue = ['stampede', 'stampede-redis', 'dedupe', 'dedupe-plain'];
  const races = await raceValues(context, paths.miss, everyValue, [
    'cache-manager',
    'cache-manager-redis',
    'bentocache',
    'redis-floor',
  ]);
  const trips = await countTrips(context, roundTripsPerMiss, races[0].ids);
  return reportOf('miss', races, 'dedupe', { 'Round trips': (id) => count(trips[id]) });
}

export async function tags(context) {
  const localHits = await race(context, paths.local, ['stampede', 'stampede-tagged', 'bentocache-tagged']);
  const tagged = ['stampede-redis-tagged', 'bentocache-redis-tagged', 'dedupe-tagged'];
  const redisHits = await race(context, paths.redis, ['stampede-redis', ...tagged]);
  const hitTrips = await countTrips(context, roundTripsPerHit, tagged);
  const missTrips = await countTrips(context, roundTripsPerMiss, tagged);
  const trips = { 'Round trips, hit': hitTrips, 'Round trips, miss': missTrips };
  const columns = Object.fromEntries(
    Object.entries(trips).map(([head, byId]) => [head, (id) => String(byId[id] ?? '')]),
  );
  return {
    blocks: { tags: [localHits.rows('stampede'), redisHits.rows('stampede-redis', columns)].map(table).join('\n\n') },
  };
}

/**
 * One process can be faster or slower than its like for as long as it lives, so each runs only a few rounds. A sample
 * is the median of those.
 */
async function sampleRounds({ server, admin, rounds }, { title, task, inFlight }, ids, value) {
  const samples = Object.fromEntries(ids.map((id) => [id, []]));
  for (let done = 0; done < rounds; done += ROUNDS_PER_PROCESS) {
    await admin.flushall();
    const workers = await startWorkers(ids, { url: server.url, value });
    const label = `${title}, set ${done / ROUNDS_PER_PROCESS + 1} of ${Math.ceil(rounds / ROUNDS_PER_PROCESS)}`;
    const turns = Math.min(ROUNDS_PER_PROCESS, rounds - done);
    const set = await alternate(label, workers, turns, async (worker, warmUp) => {
      // Every turn of misses starts on an empty Redis, rather than on what the turns before it left.
      await (task === 'misses' ? admin.flushall() : worker.run('prime'));
      return worker.run(task, { inFlight, ms: warmUp ? WARM_UP_MS : TURN_MS });
    });
    await Promise.all(workers.map((worker) => worker.kill()));
    for (const id of ids) samples[id].push(medians(set[id]));
  }
  return samples;
}

/** Ratios are by CPU time, which a busy machine disturbs less than it does a rate. More is faster. */
async function race(context, path, ids, valueName = 'product') {
  const value = values[valueName];
  const samples = await sampleRounds(context, path, ids, valueName);
  const compare = (id, other) => ratioOf(samples[other], samples[id], 'cpuPerCall');
  const cpu = (id) => medianOf(samples[id], 'cpuPerCall');
  const rate = (id) => medianOf(samples[id], 'perSecond');
  const rows = (baseline, moreColumns = {}) => [
    [
      `${path.title}: ${value.title}`,
      'CPU a call',
      `Against ${labelOf(baseline)}`,
      'Calls a second',
      ...Object.keys(moreColumns),
    ],
    ...ids.map((id) => [
      labelOf(id),
      micros(cpu(id)),
      id === baseline ? '1×' : ratio(compare(id, baseline)),
      figure(rate(id)),
      ...Object.values(moreColumns).map((cell) => cell(id)),
    ]),
  ];
  return { ids, path, value, cpu, rows };
}

/** A race for each value. The first has `more` contenders. */
async function raceValues(context, path, ids, more) {
  const all = Object.keys(contenders).filter((id) => ids.includes(id) || more.includes(id));
  const races = [];
  for (const name of Object.keys(values)) races.push(await race(context, path, races.length === 0 ? all : ids, name));
  return races;
}

/** The block `name` has one CPU time for each contender and value. The details add rates, ratios and their ranges. */
function reportOf(name, races, baseline, moreColumns) {
  const [first, ...others] = races;
  const details = [first.rows(baseline, moreColumns), ...others.map(({ rows }) => rows(baseline))];
  const summary = [
    [`${first.path.title}, CPU µs a call`, ...races.map(({ value }) => value.title)],
    ...first.ids.map((id) => [labelOf(id), ...races.map(({ ids, cpu }) => (ids.includes(id) ? figure(cpu(id)) : ''))]),
  ];
  return { blocks: { [`${name}-details`]: details.map(table).join('\n\n'), [name]: table(summary) } };
}

async function countTrips({ server }, roundTrips, ids) {
  progress('Counting round trips');
  const trips = {};
  for (const id of ids) trips[id] = await roundTrips(id, server);
  return trips;
}
