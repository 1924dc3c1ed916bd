import { invalidOption } from '../policy/checks.js';
import { isObject } from '../values/kinds.js';
import type { StampedeOptions } from './stampede.options.js';

/**
 * An option that is written but has no value is an environment variable that was not set. In production each replica
 * would then keep a cache of its own, and miss the others' invalidations.
 */
export function refuseUnsetStore(options: StampedeOptions, where: string): void {
  const unset = process.env.NODE_ENV === 'production' && unsetOption(options);
  if (!unset) return;
  throw invalidOption(
    where,
    `"${unset}" is given, but has no value, and NODE_ENV is "production". Is an environment variable missing? ` +
      'To cache in this process alone, leave "redis" and "store" out.',
  );
}

function unsetOption(options: StampedeOptions): string | undefined {
  const { redis, store } = options;
  if (isUnset(redis) && isUnset(store)) return ['redis', 'store'].find((option) => option in options);
  // ioredis would connect to localhost.
  const places = isObject(redis) ? ['host', 'path', 'sentinels', 'url'].filter((field) => field in redis) : [];
  const isNowhere = places.length > 0 && places.every((field) => isUnset(Reflect.get(redis as object, field)));
  return isNowhere ? `redis.${places[0]}` : undefined;
}

function isUnset(value: unknown): boolean {
  return value === undefined || (typeof value === 'string' && value.trim() === '');
}
