import { setImmediate as nextTurn } from 'node:timers/promises';
import { checkEnds, checkWhole, productOf } from './product.mjs';
import { expectLoads, newKey, subject } from './subject.mjs';

/** Reads `count` new keys three times over, one call at a time. Gives mean times and longest stalls. */
export async function largeValues({ bytes, count }) {
  const values = new Map(Array.from({ length: count }, newKey).map((key) => [key, productOf(key, bytes)]));
  const keys = [...values.keys()];
  subject.origin = (key) => values.get(key);
  const run = () => timeReads(keys);
  const miss = await expectLoads(run, () => count);
  const firstHit = await expectLoads(run, () => 0);
  const hit = await expectLoads(run, () => 0);
  checkWhole(await subject.cache.read(keys[0]), keys[0], bytes);
  await Promise.all(keys.map((key) => subject.cache.remove(key)));
  return {
    miss: miss.ms,
    missStall: miss.stall,
    firstHit: firstHit.ms,
    hit: hit.ms,
    hitStall: Math.max(firstHit.stall, hit.stall),
  };
}

async function timeReads(keys) {
  globalThis.gc();
  const longestStall = watchEventLoop();
  let total = 0;
  for (const key of keys) {
    const start = performance.now();
    checkEnds(await subject.cache.read(key), key);
    total += performance.now() - start;
    await nextTurn();
  }
  return { ms: total / keys.length, stall: longestStall() };
}

/** Notes each turn of the event loop. The function that it returns stops that, and gives the longest gap. */
export function watchEventLoop() {
  let longest = 0;
  let last = performance.now();
  let immediate = setImmediate(function turn() {
    const now = performance.now();
    longest = Math.max(longest, now - last);
    last = now;
    immediate = setImmediate(turn);
  });
  return () => {
    clearImmediate(immediate);
    return longest;
  };
}
