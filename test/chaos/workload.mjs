// What the processes and the checks agree on. Durations are in milliseconds.
import { createHash } from 'node:crypto';

export const LEASE = 1000;
export const MAX_LAG = 1000;
export const REDIS_TIMEOUT = 500;
/** How long a `@CachePut` method may take before its write, and again after it. */
export const PUT_PAUSE_MS = 40;
export const NAMESPACE = 'chaos';
export const NESTED_NAMESPACE = 'chaos-nested';
export const VERIFIED_NAMESPACE = 'chaos-verified';
export const PASSWORD = 'password-of-the-servers';
export const TENANTS = ['acme', 'globex', 'initech'];

export { now } from '../../scripts/lib/clock.mjs';

/**
 * @typedef {object} Family Keys that share a policy.
 * @property {number} keys How many there are, for each tenant if it is scoped.
 * @property {{ ttl: number, local?: boolean, staleWhileRevalidate?: number, staleIfError?: number, name?: string, maxFleetLoads?: number }} policy
 * @property {[number, number]} loadTime The shortest and the longest.
 * @property {number} [failureRate]
 * @property {'tags' | 'resultTags'} [tagOption] How its entries get their tag. Without one only `clear` invalidates them.
 * @property {boolean} [hasVersions] Odd and even members of the fleet use different versions.
 * @property {boolean} [isScoped]
 * @property {'changed' | 'unchanged'} [code] Its keys are those of a decorated method, whose class differs between the builds or not.
 * @property {boolean} [isByKey] A nested family in which nothing has a tag.
 * @property {string} [builtFrom] The family of the cached calls that its loads make.
 */

const QUICK = [0, 80];

/** @type {Record<string, Family>} */
export const FAMILIES = {
  // Every process asks for the same one of these at the same moment, long after it has expired.
  cold: { keys: 40, loadTime: QUICK, policy: { ttl: 1000 } },
  calm: { keys: 4, loadTime: QUICK, policy: { ttl: 1500 } },
  calmRemote: { keys: 4, loadTime: QUICK, policy: { ttl: 1500, local: false } },
  slow: { keys: 1, loadTime: [LEASE / 2, 1.5 * LEASE], policy: { ttl: 4000 } },
  // Its loads are long enough to show a caller who waits for one.
  warm: { keys: 2, loadTime: [700, 800], policy: { ttl: 1000, staleWhileRevalidate: 6000 } },
  busy: { keys: 8, loadTime: QUICK, tagOption: 'tags', policy: { ttl: 8000 } },
  busyRemote: { keys: 6, loadTime: QUICK, tagOption: 'tags', policy: { ttl: 8000, local: false } },
  capped: { keys: 6, loadTime: QUICK, tagOption: 'tags', policy: { ttl: 8000, name: 'capped', maxFleetLoads: 3 } },
  lateTags: { keys: 4, loadTime: QUICK, tagOption: 'resultTags', policy: { ttl: 8000, local: false } },
  versioned: { keys: 4, loadTime: QUICK, tagOption: 'tags', hasVersions: true, policy: { ttl: 8000, local: false } },
  stale: { keys: 4, loadTime: QUICK, tagOption: 'tags', policy: { ttl: 500, staleWhileRevalidate: 6000 } },
  // No copy can explain an old value of these, so one that a mark has revived shows.
  staleRemote: {
    keys: 4,
    loadTime: QUICK,
    tagOption: 'tags',
    policy: { ttl: 8000, staleWhileRevalidate: 6000, local: false },
  },
  shaky: { keys: 4, loadTime: QUICK, tagOption: 'tags', failureRate: 0.3, policy: { ttl: 500, staleIfError: 6000 } },
  orders: {
    keys: 2,
    loadTime: QUICK,
    tagOption: 'tags',
    isScoped: true,
    policy: { ttl: 300, staleWhileRevalidate: 2000 },
  },
  price: { keys: 2, loadTime: QUICK, tagOption: 'tags', code: 'changed', policy: { ttl: 1500 } },
  priceRemote: { keys: 1, loadTime: QUICK, tagOption: 'tags', code: 'changed', policy: { ttl: 8000, local: false } },
  priceWarm: {
    keys: 1,
    loadTime: QUICK,
    tagOption: 'tags',
    code: 'changed',
    policy: { ttl: 1000, staleWhileRevalidate: 2000 },
  },
  country: { keys: 2, loadTime: QUICK, tagOption: 'tags', code: 'unchanged', policy: { ttl: 4000 } },
};

/**
 * Pages of sections of rows. They have an app of their own, which sets no option for them. Only rows have tags, and a
 * page, which has no copies, is built from copies.
 *
 * @type {Record<string, Family>}
 */
const NESTED_FAMILIES = {
  page: { keys: 3, loadTime: [0, 30], builtFrom: 'section', policy: { ttl: 8000, local: false } },
  section: { keys: 4, loadTime: [0, 30], builtFrom: 'row', policy: { ttl: 2000, staleWhileRevalidate: 2000 } },
  row: { keys: 5, loadTime: [0, 60], policy: { ttl: 4000 } },
  // The same with no tags: only its key ties an item to the lists and the menus that hold it.
  menu: { keys: 2, loadTime: [0, 30], isByKey: true, builtFrom: 'list', policy: { ttl: 8000, local: false } },
  list: { keys: 3, loadTime: [0, 30], isByKey: true, builtFrom: 'item', policy: { ttl: 8000 } },
  item: { keys: 4, loadTime: [0, 60], isByKey: true, policy: { ttl: 6000, staleWhileRevalidate: 2000 } },
};

/** The keys of the app that verifies its hits. Each shelf is a page of two stocks. */
export const STOCKS = Array.from({ length: 30 }, (_, index) => `stock:${index}`);
export const STOCK_TTL = 10_000;
/** How long the cache waits for an invalidation before it reports a mismatch. */
export const GRACE = 5000;

/** @type {(key: string) => string[]} */
export function stocksIn(key) {
  const index = Number(key.split(':')[1]);
  return key.startsWith('shelf') ? [STOCKS[index], STOCKS[(index + 1) % STOCKS.length]] : [key];
}

/** The history names a scoped key with its tenant, as in `acme/orders:0`. */
const keysOf = (families) =>
  Object.entries(families).flatMap(([name, { keys, isScoped }]) => {
    const names = Array.from({ length: keys }, (_, index) => `${name}:${index}`);
    return isScoped ? TENANTS.flatMap((tenant) => names.map((key) => inScope(tenant, key))) : names;
  });

export const FLAT_KEYS = keysOf(FAMILIES);
export const NESTED_KEYS = keysOf(NESTED_FAMILIES);
export const KEYS = [...FLAT_KEYS, ...NESTED_KEYS];

/** @type {(tenant: string | undefined, key: string) => string} */
export function inScope(tenant, key) {
  return tenant ? `${tenant}/${key}` : key;
}

/** @type {(key: string) => string | undefined} */
export const tenantOf = (key) => (key.includes('/') ? key.split('/')[0] : undefined);

/** @type {(key: string) => string} */
export const unscoped = (key) => key.slice(key.indexOf('/') + 1);

/** @type {(key: string) => string} */
export const familyNameOf = (key) => unscoped(key).split(':')[0];

const FAMILY_OF_KEY = new Map(KEYS.map((key) => [key, { ...FAMILIES, ...NESTED_FAMILIES }[familyNameOf(key)]]));

/** @type {(key: string) => Family} */
export const familyOf = (key) => FAMILY_OF_KEY.get(key);

/** A family's even keys share one tag, and its odd keys another, whatever their tenant. */
export const tagOf = (key) => unscoped(key).replace(/\d+$/, (index) => (index % 2 ? 'odd' : 'even'));

/** @type {(row: string) => string} */
export const tagOfRow = (row) => `tag-of-${row}`;

/**
 * The keys that a load of `key` reads. Neighbours have one in common.
 *
 * @type {(key: string) => string[]}
 */
export function partsOf(key) {
  const { builtFrom } = familyOf(key);
  const index = Number(key.split(':')[1]);
  return builtFrom ? [`${builtFrom}:${index}`, `${builtFrom}:${index + 1}`] : [];
}

/**
 * The parts of record names that pick the Cluster slots on which a key depends: its own, its tag's, and its parts'.
 *
 * @type {(key: string) => string[]}
 */
export function hashTagsOf(key) {
  if (familyOf(key).builtFrom) return [key, ...partsOf(key).flatMap(hashTagsOf)];
  if (NESTED_KEYS.includes(key)) return familyOf(key).isByKey ? [key] : [key, tagOfRow(key)];
  const own = tenantOf(key) ? `@${tenantOf(key)}:${unscoped(key)}` : key;
  return familyOf(key).tagOption ? [own, tagOf(key)] : [own];
}

/** Draws that depend on `seed` alone. */
export function seeded(seed) {
  let state = createHash('sha256').update(String(seed)).digest().readUInt32BE() || 1;
  // A 32-bit xorshift, since a hash for each draw took a tenth of a process's time.
  const fraction = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  return {
    chance: (probability) => fraction() < probability,
    between: (low, high) => Math.floor(low + fraction() * (high - low)),
    /** @type {<T>(items: readonly T[]) => T} */
    pick: (items) => items[Math.floor(fraction() * items.length)],
  };
}
