// What each cached value carries besides its origin, so that a process can tell whether it arrived as it left.
import { inspect, isDeepStrictEqual } from 'node:util';
import { PASSWORD } from './workload.mjs';

const SECRET = 'text-of-a-cached-value';

const contentsOf = ({ began }) => ({
  // Long enough to get shorter under `compression`.
  text: SECRET.repeat(8),
  at: new Date(Math.floor(began)),
  prices: new Map([['net', BigInt(Math.floor(began))]]),
  readers: [],
});

export const pack = (value) => ({ value, contents: contentsOf(value) });

/** Says what is wrong with what a caller got, if anything. Then changes it, which no other caller may see. */
export function unpack(cached) {
  if (cached === undefined) return {};
  const { value, contents, isFresh } = cached;
  const damage = value && isDeepStrictEqual(contents, contentsOf(value)) ? undefined : inspect(cached);
  contents?.readers?.push('a caller');
  return { value, damage, isFresh };
}

/** Whether a log line, an error or an event gives away a cached value or the password. */
export const hasSecret = (text) => text.includes(SECRET) || text.includes(PASSWORD);
