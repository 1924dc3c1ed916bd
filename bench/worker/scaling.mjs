import { checkEnds, productOf } from './product.mjs';
import { newKey, subject } from './subject.mjs';

const TAGGED_ENTRIES = 50;
const ttl = '10m';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function readChecked(cache, key, loader, policy) {
  const value = await cache.getOrSet(key, loader, policy);
  checkEnds(value, key);
  return value;
}

/**
 * The work at size `n`, from cold; it resolves to all that its callers got. Each loader awaits `pause(loaders)`, where
 * `loaders` says how many of them run together.
 */
const workloads = {
  callers(cache, n, pause) {
    const key = newKey();
    const loader = () => pause(1).then(() => productOf(key));
    return Promise.all(times(n, () => readChecked(cache, key, loader, { ttl })));
  },

  keys(cache, n, pause) {
    const read = (key) => readChecked(cache, key, () => pause(n).then(() => productOf(key)), { ttl });
    return Promise.all(times(n, newKey).map(read));
  },

  tags(cache, n, pause) {
    async function missHitInvalidate(key) {
      const tags = times(n, (index) => `${key}:${index}`);
      const loader = () => pause(TAGGED_ENTRIES).then(() => productOf(key));
      await readChecked(cache, key, loader, { ttl, tags });
      const value = await readChecked(cache, key, loader, { ttl, tags, local: false });
      await cache.invalidateTags(tags);
      return value;
    }
    return Promise.all(times(TAGGED_ENTRIES, newKey).map(missHitInvalidate));
  },

  async batch(cache, n, pause) {
    const ids = times(n, newKey);
    const loader = (missing) => pause(1).then(() => new Map(missing.map((id) => [id, productOf(id)])));
    const values = await cache.getOrSetMany(ids, loader, { key: (id) => id, ttl });
    for (const id of ids) checkEnds(values.get(id), id);
    return values;
  },

  async bytes(cache, n, pause) {
    const key = newKey();
    const loader = () => pause(1).then(() => productOf(key, n));
    return [
      await readChecked(cache, key, loader, { ttl }),
      await readChecked(cache, key, loader, { ttl, local: false }),
    ];
  },
};

/** The mean time of `repeats` runs. Their results are held, so that ten small runs keep as much alive as a large one. */
export async function scalingTime({ workload, n, repeats }) {
  const cache = await emptyCache();
  const results = [];
  const start = performance.now();
  while (results.length < repeats) results.push(await workloads[workload](cache, n, async () => {}));
  return (performance.now() - start) / results.length;
}

/** The growth of live memory, at the higher of two moments: with every loader running, and with every answer held. */
export async function scalingMemory({ workload, n }) {
  const cache = await emptyCache();
  const before = liveBytes();
  let whileLoading;
  let arrived = 0;
  let release;
  const gate = new Promise((resolve) => (release = resolve));
  function pause(loaders) {
    if (++arrived === loaders) {
      whileLoading = liveBytes();
      release();
    }
    return gate;
  }
  subject.held = await workloads[workload](cache, n, pause);
  return Math.max(whileLoading, liveBytes()) - before;
}

async function emptyCache() {
  const { cache } = subject.cache;
  subject.held = undefined;
  await cache.clear();
  globalThis.gc();
  return cache;
}

function liveBytes() {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}
