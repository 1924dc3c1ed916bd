// Runs in each process: calls the cache at a steady rate, and records what history.ts describes.
import { setTimeout as sleep } from 'node:timers/promises';
import { familyOf, KEYS, now, seeded, tagOf } from './workload.mjs';

const TICK_MS = 10;
const CALLS_PER_TICK = 3;
const SHORTEST_PAUSE_MS = 100;
const ORIGIN_FAILURE = new Error('The origin failed.');

export class Traffic {
  #cache;
  #process;
  #hasLocalTier;
  #random;
  #ticker;
  #records = [];
  #openCalls = new Set();

  constructor(cache, { process, seed, hasLocalTier }) {
    this.#cache = cache;
    this.#process = process;
    this.#hasLocalTier = hasLocalTier;
    this.#random = seeded(`${seed}/${process}`);

    const { status, reason } = cache.health();
    if (status === 'degraded') this.#record({ type: 'outage', reason });
    cache.events$.subscribe((event) => ['outage', 'recovery'].includes(event.type) && this.#record(event));
    let lastTick = now();
    this.#ticker = setInterval(() => {
      if (now() - lastTick > SHORTEST_PAUSE_MS) this.#record({ type: 'pause', start: lastTick });
      lastTick = now();
      for (let i = 0; i < CALLS_PER_TICK; i++) this.#call(this.#random.pick(KEYS));
    }, TICK_MS);
  }

  /** Hands over what was recorded since the last time. */
  drain() {
    const [oldestOpenCall] = this.#openCalls;
    return { records: this.#records.splice(0), at: now(), oldestOpenCall, heapUsed: process.memoryUsage().heapUsed };
  }

  stop() {
    clearInterval(this.#ticker);
  }

  #call(key) {
    const cache = this.#cache;
    const { chance, pick } = this.#random;
    const policy = this.#policyOf(key);
    const { version, tags, resultTags } = policy;
    const siblings = KEYS.filter((other) => familyOf(other) === familyOf(key));
    const several = [...new Set([key, pick(siblings), pick(siblings)])];

    if (chance(0.0001)) return this.#invalidate('clear', KEYS, () => cache.clear());
    if ((tags || resultTags) && chance(0.05)) {
      const tagged = siblings.filter((other) => tagOf(other) === tagOf(key));
      const valueAt = (began) => ({ key, source: 'set', process: this.#process, began, ended: began });
      return this.#invalidate(
        ...pick([
          ['delete', [key], () => cache.delete(key)],
          ['delete', several, () => cache.delete(several)],
          ['set', [key], (start) => cache.set(key, valueAt(start), policy)],
          ['markStale', [key], () => cache.markStale(key, { version })],
          ['invalidateTags', tagged, () => cache.invalidateTags([tagOf(key)])],
        ]),
      );
    }

    const one = async (value) => new Map([[key, await value]]);
    const loadOne = (load) => async () => (await load([key])).get(key);
    if (chance(0.05)) return this.#read('get', [key], () => one(cache.get(key, { version })));
    if (tags && chance(0.005))
      return this.#read('refresh', [key], (load) => one(cache.refresh(key, loadOne(load), policy)));
    if (chance(0.1)) {
      const batchPolicy = { ...policy, key: (id) => id, tags: tags && ((id) => [tagOf(id)]) };
      return this.#read('getOrSetMany', several, (load) => cache.getOrSetMany(several, load, batchPolicy));
    }
    return this.#read('getOrSet', [key], (load) => one(cache.getOrSet(key, loadOne(load), policy)));
  }

  #policyOf(key) {
    const { policy, tagOption, hasVersions } = familyOf(key);
    return {
      ...policy,
      tags: tagOption === 'tags' ? [tagOf(key)] : undefined,
      resultTags: tagOption === 'resultTags' ? (value) => [tagOf(value.key)] : undefined,
      version: hasVersions ? `v${this.#process % 2}` : undefined,
    };
  }

  async #invalidate(operation, keys, run) {
    this.#record({ type: 'invalidation', keys, ...(await this.#attempt(operation, keys, run)) });
  }

  async #read(operation, keys, run) {
    const loader = (asked) => (ids) => this.#load(ids, { asked, isForced: operation === 'refresh' });
    const { result, ...call } = await this.#attempt(operation, keys, (start) => run(loader(start)));
    // `get` takes no policy, so it may use the local tier for any key.
    const isLocal = this.#hasLocalTier && (operation === 'get' || familyOf(keys[0]).policy.local !== false);
    for (const key of keys) this.#record({ type: 'read', key, isLocal, value: result?.get(key), ...call });
  }

  async #attempt(operation, keys, run) {
    const start = now();
    const open = { operation, key: keys[0], start };
    this.#openCalls.add(open);
    try {
      return { operation, start, result: await run(start), end: now() };
    } catch (error) {
      return { operation, start, error: error === ORIGIN_FAILURE ? 'origin' : String(error?.stack ?? error) };
    } finally {
      this.#openCalls.delete(open);
    }
  }

  async #load(keys, cause) {
    const began = now();
    const { longestLoad, failureRate = 0 } = familyOf(keys[0]);
    await sleep(this.#random.between(0, longestLoad));
    const failed = this.#random.chance(failureRate);
    const { version } = this.#policyOf(keys[0]);
    for (const key of keys) this.#record({ type: 'load', key, version, start: began, failed, ...cause });
    if (failed) throw ORIGIN_FAILURE;
    return new Map(keys.map((key) => [key, { key, source: 'load', process: this.#process, began, ended: now() }]));
  }

  #record(fields) {
    const at = now();
    this.#records.push({ process: this.#process, start: at, end: at, ...fields });
  }
}
