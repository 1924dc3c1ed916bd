// One replica's part in the scenarios of sections/protection.mjs and sections/outage.mjs.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../scripts/lib/clock.mjs';
import { checkEnds, productOf } from './product.mjs';
import { newKey, subject } from './subject.mjs';

let held;

/** Makes every load take `loadMs`. Returns the list that their end times go to. */
function useOrigin(loadMs, revision) {
  const ends = [];
  subject.origin = async (key) => {
    await sleep(loadMs);
    ends.push(now());
    return { ...productOf(key), revision, loadedAt: ends.at(-1) };
  };
  return ends;
}

async function read(key) {
  const value = await subject.cache.read(key);
  checkEnds(value, key);
  return value;
}

/** Makes `callers` calls for each key, all at once. */
export async function burst({ keys, callers = 1, loadMs, revision }) {
  const loadEnds = useOrigin(loadMs, revision);
  const startedAt = now();
  const values = await Promise.all(keys.flatMap((key) => Array.from({ length: callers }, () => read(key))));
  const answeredAt = now();
  return { startedAt, answeredAt, loadEnds, stale: values.filter((value) => value.revision !== revision).length };
}

/** Starts a call every `everyMs`, whether or not the last was answered: for `key`, or else each for a new key. */
export async function steady({ key, everyMs, ms, loadMs }) {
  const loadEnds = useOrigin(loadMs);
  const calls = [];
  const timer = setInterval(() => calls.push(timedRead(key ?? newKey())), everyMs);
  await sleep(ms);
  clearInterval(timer);
  return { loads: loadEnds.length, calls: await Promise.all(calls) };
}

/** `steady`, and when nestjs-stampede last reported the end of an outage. */
export async function steadyThroughOutage(options) {
  let recoveredAt;
  const watch = subject.cache.cache.events$.subscribe(({ type }) => {
    if (type === 'recovery') recoveredAt = now();
  });
  const { calls } = await steady(options);
  watch.unsubscribe();
  return { calls, recoveredAt };
}

async function timedRead(key) {
  const start = now();
  let value;
  try {
    value = await subject.cache.read(key);
  } catch {
    return { failed: true, latency: now() - start };
  }
  checkEnds(value, key);
  return { failed: false, latency: now() - start, age: start - value.loadedAt };
}

/** Calls for each key, and resolves once all their loads are under way. They end with `finishLoads`. */
export function beginLoads({ keys, revision }) {
  return new Promise((resolve, reject) => {
    let begun = 0;
    let release;
    const gate = new Promise((open) => (release = open));
    subject.origin = async (key) => {
      if (++begun === keys.length) resolve();
      await gate;
      return { ...productOf(key), revision };
    };
    held = { release, calls: Promise.all(keys.map(read)) };
    held.calls.catch(reject);
  });
}

/** Lets the held loads end with what they read. Any load from here on reads `revision`. */
export async function finishLoads({ revision }) {
  useOrigin(0, revision);
  held.release();
  await held.calls;
}

export async function remove({ keys }) {
  await Promise.all(keys.map((key) => subject.cache.remove(key)));
}
