// What the processes and the checks agree on. Durations are in milliseconds.
import { createHash } from 'node:crypto';

export const LEASE = 1000;
export const MAX_LAG = 1000;
export const REDIS_TIMEOUT = 500;

export { now } from '../../scripts/lib/clock.mjs';

/**
 * @typedef {object} Family Keys that share a policy.
 * @property {number} keys How many there are.
 * @property {{ ttl: number, local?: boolean, staleWhileRevalidate?: number, staleIfError?: number }} policy
 * @property {number} longestLoad
 * @property {number} [failureRate]
 * @property {'tags' | 'resultTags'} [tagOption] How its entries get their tag. Without one only `clear` invalidates
 *   them, so that few of their loads have an excuse under G1.
 * @property {boolean} [hasVersions] Odd and even processes use different versions.
 */

/** @type {Record<string, Family>} */
export const FAMILIES = {
  calm: { keys: 6, longestLoad: 80, policy: { ttl: 1500 } },
  calmRemote: { keys: 6, longestLoad: 80, policy: { ttl: 1500, local: false } },
  slow: { keys: 1, longestLoad: 1.5 * LEASE, policy: { ttl: 4000 } },
  busy: { keys: 8, longestLoad: 80, tagOption: 'tags', policy: { ttl: 8000 } },
  busyRemote: { keys: 8, longestLoad: 80, tagOption: 'tags', policy: { ttl: 8000, local: false } },
  lateTags: { keys: 4, longestLoad: 80, tagOption: 'resultTags', policy: { ttl: 8000, local: false } },
  versioned: { keys: 4, longestLoad: 80, tagOption: 'tags', hasVersions: true, policy: { ttl: 8000, local: false } },
  stale: { keys: 4, longestLoad: 80, tagOption: 'tags', policy: { ttl: 500, staleWhileRevalidate: 6000 } },
  shaky: { keys: 4, longestLoad: 80, tagOption: 'tags', failureRate: 0.3, policy: { ttl: 500, staleIfError: 6000 } },
};

export const KEYS = Object.entries(FAMILIES).flatMap(([name, { keys }]) =>
  Array.from({ length: keys }, (_, index) => `${name}:${index}`),
);

/** @type {(key: string) => Family} */
export const familyOf = (key) => FAMILIES[key.split(':')[0]];

/** A family's even keys share one tag, and its odd keys another. */
export const tagOf = (key) => key.replace(/\d+$/, (index) => (index % 2 ? 'odd' : 'even'));

/** Draws that depend on `seed` alone. */
export function seeded(seed) {
  let draws = 0;
  const fraction = () => createHash('sha256').update(`${seed}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    chance: (probability) => fraction() < probability,
    between: (low, high) => Math.floor(low + fraction() * (high - low)),
    /** @type {<T>(items: readonly T[]) => T} */
    pick: (items) => items[Math.floor(fraction() * items.length)],
  };
}
