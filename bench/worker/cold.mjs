// One replica's part in sections/cold.mjs. Times are by the clock that all processes share.
import assert from 'node:assert';
import pg from 'pg';
import { now } from '../../scripts/lib/clock.mjs';
import { zipf } from '../../scripts/lib/zipf.mjs';
import { subject } from './subject.mjs';

const TICK_MS = 20;
const IN_FLIGHT = 32;

/** Each is `{ at }`, and gains `took` when it ends. A call may have `failed`, and a query has its `rank`. */
const seen = { calls: [], queries: [], uncached: [] };
let readKey;
let version = 1;

const rankOf = (key) => Number(key.slice(key.lastIndexOf(':') + 1));

async function read(rank) {
  const value = await readKey(rank);
  // A wrong value is no failed call, but the end of the benchmark.
  if (value?.rank !== rank) process.nextTick(assert.fail, `The key ${rank} gave ${JSON.stringify(value)}.`);
}

/** The peers have no `version`, so theirs is a part of the key. */
export function arrangeCold({ names = 1, isNested, policy, tagged }) {
  const { cache, read } = subject.cache;
  const ours = (name, rank, load) =>
    cache.getOrSet(`${name}:${rank}`, load, {
      name,
      ttl: '10m',
      version: String(version),
      ...(tagged && { tags: ['products'] }),
      ...policy,
    });
  const row = (rank) => ours(`rows${rank % names}`, rank, () => subject.origin(`:${rank}`));
  if (!cache) readKey = (rank) => read(`v${version}:${rank}`);
  else readKey = isNested ? (rank) => ours('pages', rank, () => row(rank)) : row;
}

/** Reads these keys from an origin that answers at once, and gives how many of them were not in the cache. */
export async function readAll({ ranks }) {
  let loads = 0;
  subject.origin = async (key) => (loads++, { rank: rankOf(key) });
  const left = ranks.values();
  const caller = async () => {
    for (const rank of left) await read(rank);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, caller));
  return loads;
}

/** Resolves at once. The calls go on at their rate, however slow the answers, until the process ends. */
export async function beginColdTraffic({ databaseUrl, poolSize, queryMs, keys, perSecond, uncachedEveryMs, seed }) {
  const pool = new pg.Pool({ connectionString: databaseUrl, max: poolSize, idleTimeoutMillis: 0 });
  await Promise.all(Array.from({ length: poolSize }, () => pool.query('SELECT 1')));
  const query = () => pool.query(`SELECT pg_sleep(${queryMs / 1000})`);
  subject.origin = async (key) => {
    const rank = rankOf(key);
    await timed(seen.queries, { at: now(), rank }, query());
    return { rank };
  };

  const draw = zipf(keys, seed);
  let due = now();
  setInterval(() => {
    // A call's time runs from when it was due, so a stall of this process counts against it.
    for (const time = now(); due <= time; due += 1000 / perSecond) {
      const call = { at: due };
      timed(seen.calls, call, read(draw())).catch(() => (call.failed = true));
    }
  }, TICK_MS);
  setInterval(() => timed(seen.uncached, { at: now() }, query()), uncachedEveryMs);
}

function timed(list, item, work) {
  list.push(item);
  return work.then(() => (item.took = now() - item.at));
}

export const coldTrafficSoFar = () => seen;
export const clearAll = async () => void (await subject.cache.clear());
export const invalidateAll = async () => void (await subject.cache.invalidateTag('products'));
export const nextVersion = () => void version++;
