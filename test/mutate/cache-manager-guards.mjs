import { spec } from './checks.mjs';

const ours = (title) => spec('test/cache-manager/differences.spec.ts', title);
const clients = (title) => spec('test/cache-manager/clients.spec.ts', title);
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
  guard(
    'order',
    'values',
    'seq > ((this.pins.get(key) ?? this.held.peek(key))?.seq ?? 0)',
    'true',
    ours('does not undo a set'),
  ),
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
  guard(
    'credentials',
    'audience',
    'CREDENTIALS.filter((input) => valueOf(messages, input))',
    '[]',
    clients('by their'),
  ),
  guard('unseen-read', 'audience', 'return states.length === 0;', 'return true;', clients('by a header')),
  guard('personal', 'audience', 'if (personal) return this.warn(personal);', '', clients('a guard has put')),
  guard('provider', 'audience', 'this.provider ?? ', '', clients('request-scoped')),
  guard('one-millisecond', 'handler-call', ' || Number(ttl) === 1', '', clients('a ttl of 1')),
  guard('pin', 'entries', 'this.values.pin(name, ttl);', '', clients('10,001')),
  guard('own-key', 'cache-manager', 'this.handlerLoads.has(key)', 'false', apps),
];
