import { Logger } from '@nestjs/common';
import { checkOption, type Check } from '../policy/checks.js';
import { labelCheck } from '../policy/policy.js';

/** The name of the cache that was given none. */
export const DEFAULT_CACHE = 'default';

/** Also for a cache's name, which is its namespace by default. */
export const namespaceCheck: Check<string> = {
  accepts: `${labelCheck.accepts}, without braces`,
  // Braces would choose the hash slot of every key.
  parse: (value) => (typeof value === 'string' && /[{}]/.test(value) ? undefined : labelCheck.parse(value)),
};

export function checkCacheName(name: unknown, where: string): string {
  return name === undefined ? DEFAULT_CACHE : checkOption(namespaceCheck, name, 'name', where);
}

/** The call that sets up a cache, for messages. */
export function forRootOf(name: string): string {
  return name === DEFAULT_CACHE ? 'forRoot()' : `forRoot({ name: ${JSON.stringify(name)} })`;
}

export function logContextOf(cacheName: string): string {
  return cacheName === DEFAULT_CACHE ? 'Stampede' : `Stampede:${cacheName}`;
}

export function loggerOf(cacheName: string): Logger {
  return new Logger(logContextOf(cacheName));
}
