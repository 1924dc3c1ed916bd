import { CacheError } from '../index.js';
import { digest } from '../reads/inputs.js';
import { describe } from '../policy/checks.js';
import { MAX_KEY_LENGTH } from './options.js';
import { hasUser, type HttpRequest, routePathOf } from './platform.js';
import { normalEscapes, normalQuery } from './query.js';
import type { RequestKey, Route } from './route.js';

/** Why a request is not looked up, as `Cache-Status` names it. */
export type Bypass = 'credentials' | 'no-user' | 'request-body' | 'precondition' | 'url' | 'too-long';

/** No host and path may spell the key of another host and path. */
const ORIGIN = /^https?:\/\/[\w.:[\]-]*$/;
/** Replicas on one machine differ by their ports alone. */
const LOOPBACK_PORT = /(?<=\/\/(?:localhost|127\.0\.0\.1|\[::1\])):\d+$/;
const DEFAULT_PORT = /(?<=^http:.*):(?:80)?$|(?<=^https:.*):(?:443)?$/;

export function keyOf(route: Route, request: HttpRequest): RequestKey | Bypass {
  const { headers } = request;
  if ((headers['content-length'] ?? '0') !== '0' || headers['transfer-encoding']) return 'request-body';
  // Only the handler can answer these: RFC 9111, 4.3.2.
  if (headers.range ?? headers['if-match'] ?? headers['if-unmodified-since']) return 'precondition';

  // The server goes by the one, and a proxy may have gone by the other: RFC 9113, 8.3.1.
  const { ':authority': authority, host } = headers;
  if (authority !== undefined && host !== undefined && authority !== host) return 'url';

  const { key: ownKey, private: userOf } = route.options;
  const variant: unknown[] = [];
  if (userOf) {
    const user = userOf(request);
    if (user === undefined || user === null || user === '' || Number.isNaN(user)) return 'no-user';
    if (!['string', 'number', 'bigint'].includes(typeof user)) throw notText(route, 'private', "the user's id", user);
    variant.push(['user', String(user)]);
  } else if (
    userOf === undefined &&
    (headers.authorization !== undefined || headers.cookie !== undefined || hasUser(request))
  ) {
    return 'credentials';
  }

  let key = typeof ownKey === 'function' ? ownKey(request) : ownKey;
  if (ownKey === undefined) {
    const { url, originalUrl = url } = request;
    const origin = originOf(route, request);
    const target = targetOf(route, originalUrl);
    const rewritten = url === originalUrl ? target : targetOf(route, url);
    if (origin === undefined || target === undefined || rewritten === undefined) return 'url';
    const normal = normalEscapes(target);
    key = origin + normal;
    // A router may tell the spellings apart, but `delete` of the URL is to reach them all.
    if (normal !== target) variant.push(['spelling', target]);
    if (rewritten !== target) variant.push(['rewritten', rewritten]);
    // An app that trusts its proxy takes its host from here.
    if (headers['x-forwarded-host'] !== undefined) variant.push(['host', headers['x-forwarded-host']]);
  } else {
    if (route.isAmbiguous) variant.push(['route', routePathOf(request)]);
    if (route.hasManyHosts) variant.push(['host', request.hostname]);
  }
  if (typeof key !== 'string') throw notText(route, 'key', 'a string', key);
  if (key.length > MAX_KEY_LENGTH) return 'too-long';

  if (route.apiVersionOf) variant.push(['version', route.apiVersionOf(request)]);
  if (route.keyedHeaders.length > 0) variant.push(valuesOf(request, route.keyedHeaders));
  return { key, version: variant.length === 0 ? route.version : digest([route.version, variant]) };
}

function valuesOf({ headers }: HttpRequest, names: readonly string[]): unknown[] {
  return names.map((name) => [name, Object.hasOwn(headers, name) ? headers[name] : null]);
}

/** The last one is remembered, since most requests have the same. */
function originOf({ lastOrigin: last }: Route, { protocol, headers }: HttpRequest): string | undefined {
  const host = String(headers[':authority'] ?? headers.host ?? '');
  if (host !== last.host || protocol !== last.protocol) {
    const origin = `${protocol}://${host}`.toLowerCase().replace(DEFAULT_PORT, '');
    Object.assign(last, {
      protocol,
      host,
      origin: ORIGIN.test(origin) ? origin.replace(LOOPBACK_PORT, '') : undefined,
    });
  }
  return last.origin;
}

function targetOf(route: Route, url: string): string | undefined {
  if (url[0] !== '/' || url.includes('#')) return undefined;
  const mark = url.indexOf('?');
  if (mark === -1) return url;
  const query = normalQuery(url.slice(mark + 1), route.query);
  if (query === undefined) return undefined;
  return query === '' ? url.slice(0, mark) : url.slice(0, mark + 1) + query;
}

function notText({ where }: Route, option: string, wanted: string, given: unknown): CacheError {
  return new CacheError('INVALID_KEY', `${where}: "${option}" must give ${wanted}. It gave ${describe(given)}.`);
}
