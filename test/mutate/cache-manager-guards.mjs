import { spec } from './checks.mjs';

const ours = (title) => spec('test/cache-manager/differences.spec.ts', title);
const apps = spec('test/cache-manager/apps.spec.ts', 'in memory and on Fastify');
const guard = (name, file, replace, text, check) => ({
  name: `cache-manager-${name}`,
  file: `lib/cache-manager/${file}.ts`,
  replace,
  with: text,
  checks: [check],
});

/** @type {import('./guards.mjs').Guard[]} */
export const CACHE_MANAGER_GUARDS = [
  guard('order', 'values', 'seq > (this.held.peek(key)?.seq ?? 0)', 'true', ours('does not undo a set')),
  guard('evicted', 'entries', '(!entry.stored && entry.value === undefined)', 'true', ours('objects are evicted')),
  guard('stream', 'handler-call', 'value instanceof StreamableFile', 'false', apps),
  guard('exempt', 'handler-call', 'Number(ttl) < 0', 'false', ours('a negative ttl')),
  guard('left', 'handler-call', 'queueMicrotask(() => end(false))', 'undefined', ours('one that has left')),
  guard('outside', 'handler-call', 'isMock && this.set', 'this.set', ours('has given up on the load')),
  guard('serializer', 'serializer-check', 'if (!outer) return true;', 'return true;', ours('the class serializer')),
  guard('twice', 'cache.interceptor', 'outerKeys.includes(key)', 'false', apps),
  guard(
    'cached-response',
    'cache.interceptor',
    'Reflect.hasOwnMetadata(CACHED_RESPONSE, handler)',
    'false',
    spec('test/http/neighbours.spec.ts', 'a CacheInterceptor'),
  ),
  guard('own-key', 'cache-manager', 'this.handlerLoads.has(key)', 'false', apps),
];
