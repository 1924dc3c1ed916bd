import { spec } from './checks.mjs';

const test = (file, title) => spec(`test/http/${file}.spec.ts`, title);
const COOKIES = test('users', 'with a cookie');
const PASSING = test('keys', 'pass by');
const COPIES = test('loads', 'G10');
const SPOILT = test('responses', 'is not shared');

/** @type {import('./guards.mjs').Guard[]} */
export const HTTP_GUARDS = [
  ['credentials', 'request-key', "return 'credentials';", '', test('users', 'with one warning')],
  ['user', 'request-key', "variant.push(['user', String(user)]);", '', test('users', 'for each user')],
  ['raw-user', 'platform', 'user || raw?.user', 'user', test('users', 'middleware has found')],
  ['late-user', 'handler-run', "return this.uncacheable('request-changed');", ';', test('users', 'after the lookup')],
  ['guard', 'route', 'this.isGuarded && options', 'false && options', test('loads', 'for a guard')],
  ['late-cookie', 'watch', "['set-cookie', ", '[', COOKIES],
  ['late-no-store', 'watch', "'cache-control', ", '', test('late-headers', 'forbids that')],
  ['late-vary', 'handler-run', 'lateVary.length === 0', 'true', test('late-headers', 'variants apart')],
  ['status', 'stored-response', "if (status !== 200) return 'status';", '', SPOILT],
  ['no-store', 'stored-response', "return 'cache-control';", ';', SPOILT],
  ['side-by-side', 'exchange', 'setHint(reason);', '', SPOILT],
  ['vary', 'exchange', 'value.variant && !this.matches(value.variant)', 'false', test('keys', 'own Vary')],
  ['variant-refresh', 'exchange', 'hint && !this.matches(hint)', 'false', test('keys', 'own Vary')],
  ['vary-cookie', 'handler-run', 'of route.keyedHeaders', "of ['cookie']", test('keys', 'apart by a cookie')],
  ['ambiguous', 'request-key', 'route.isAmbiguous', 'false', test('keys', 'controllers of one name')],
  ['many-hosts', 'request-key', 'route.hasManyHosts', 'false', test('hosts', 'each host')],
  ['next-route', 'handler-run', 'request.route !== this.expressRoute', 'false', test('neighbours', 'another route')],
  ['retry', 'exchange', 'earlier?.call.route === route', 'false', test('errors', 'stores no retry')],
  ['retry-waiters', 'exchange', 'earlier.run?.makeWayForRetry();', '', test('errors', 'holds up no other')],
  ['passing-errors', 'exchange', 'isShared || ', '', test('errors', 'could not be stored')],
  ['no-scope', 'exchange', 'route.scopeOrThrow();', ';', test('errors', 'context.scope')],
  ['host', 'request-key', 'ORIGIN.test(origin)', 'true', PASSING],
  ['parameters', 'query', 'pairs.length > MAX_PARAMETERS', 'false', PASSING],
  [
    'own-headers',
    'stored-response',
    '!isDeepStrictEqual(before[name], after[name])',
    'true',
    test('responses', 'own origin'),
  ],
  ['conditions', 'handler-run', 'delete rawRequestOf(request).headers[name];', '', test('responses', 'stored whole')],
  ['undo', 'exchange', 'abandon(true)', 'abandon(false)', test('loads', 'the old response, whole')],
  ['stand-in', 'handler-run', 'subscriber.closed && !this.hasValue', 'false', test('loads', 'gives up')],
  ['copy-scope', 'background-load', 'route.currentScope() === scope', 'true', COPIES],
  ['copy-refused', 'background-load', '!route.sharesError(refusal.error)', 'true', test('loads', 'rate limit')],
  ['copy-context', 'background-load', 'cache.currentLoad() === runningLoad', 'true', test('loads', 'inherits tags')],
  [
    'surrogate-key',
    'cache-headers',
    '.replace(UNSAFE_IN_KEY, encodeURIComponent)',
    '',
    test('responses', 'tells a CDN'),
  ],
].map(([name, file, replace, replacement, check]) => ({
  name: `http-${name}`,
  file: `lib/http/${file}.ts`,
  replace,
  with: replacement,
  checks: [check],
}));
