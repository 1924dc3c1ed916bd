import fresh from 'fresh';
import vary from 'vary';
import type { CacheEntry } from '../index.js';
import { isOfTheUrl } from '../reads/inputs.js';
import { hasUser, type HttpRequest, type HttpResponse } from './platform.js';
import type { Route } from './route.js';
import { bodyOf, copyOf, listOf, type StoredResponse } from './stored-response.js';

/** What CDNs commonly take, and with the other headers still under the 16 KiB that Node's clients do. */
const MAX_SURROGATE_KEYS_LENGTH = 8000;
/** All but visible ASCII; and the comma, by which a header's lines are joined, and the escape itself. */
const UNSAFE_IN_KEY = /[^!-$&-+\--~]/gu;
const FOR_SHARED_CACHES = /^\s*(?:public|s-maxage)\b/i;
const OF_THE_BODY = ['Content-Type', 'Content-Length', 'Content-Encoding', 'Content-Language', 'Transfer-Encoding'];

/** Adds the route's `Vary` and a `Cache-Status` (RFC 9211). A load does so last, to tell its handler's `Vary` apart. */
export function addOwnHeaders(route: Route, response: HttpResponse, status: string): void {
  addVary(route, response, route.vary);
  // After those of the caches that are nearer to the origin.
  append(route, response, 'Cache-Status', `Stampede; ${status}`);
}

function append({ app }: Route, response: HttpResponse, name: string, items: string): void {
  const before = response.getHeader(name);
  app.platform.setHeader(response, name, before === undefined ? items : `${listOf(before)}, ${items}`);
}

/** Adds names to `Vary`, unless it has them. */
export function addVary({ app }: Route, response: HttpResponse, names: readonly string[]): void {
  if (names.length > 0)
    app.platform.setHeader(response, 'Vary', vary.append(String(response.getHeader('vary') ?? ''), [...names]));
}

/** Gives a response the status and headers of an entry, and returns the body to send. */
export function fillFromEntry(
  route: Route,
  request: HttpRequest,
  response: HttpResponse,
  entry: CacheEntry<StoredResponse>,
): Buffer | undefined {
  const { platform } = route.app;
  const { value: stored, stale, source } = entry;
  response.statusCode = 200;
  for (const [name, value] of stored.headers) {
    if (value === null) response.removeHeader(name);
    else platform.setHeader(response, name, copyOf(value));
  }
  if (stored.appended) for (const [name, items] of stored.appended) append(route, response, name, items);
  addVary(route, response, stored.vary);
  const age = Math.floor(entry.age / 1000);
  // One that was marked stale must not look fresh to the next cache.
  const maxAge = stale ? Math.min(stored.maxAge, age) : stored.maxAge;
  const ttl = stale ? Math.min(maxAge - age, -1) : Math.floor(entry.freshFor / 1000);
  addOwnHeaders(route, response, source === 'local' || source === 'store' ? `hit; ttl=${ttl}` : 'fwd=miss; collapsed');
  platform.setHeader(response, 'Age', String(age + (stored.age ?? 0)));
  const sendsBody = describe(route, request, response, stored, maxAge, entry.tags);
  return sendsBody ? bodyOf(stored) : undefined;
}

/** Sets the headers that a miss and a hit have alike. Says whether the body is to be sent. */
export function describe(
  route: Route,
  request: HttpRequest,
  response: HttpResponse,
  stored: Omit<StoredResponse, 'body'>,
  maxAge: number,
  tags: readonly string[],
): boolean {
  const { options, app } = route;
  app.platform.setHeader(response, 'ETag', stored.etag);
  const mayBePurged = !options.surrogateKeys || setSurrogateKeys(route, response, tags);
  if (options.cacheControl && response.getHeader('cache-control') === undefined)
    app.platform.setHeader(response, 'Cache-Control', cacheControlOf(route, request, stored, maxAge));
  const hasOwnCookie = options.cacheControl && response.getHeader('set-cookie') !== undefined;
  if (options.private || !mayBePurged || hasOwnCookie) markPrivate(route, response);
  return !answersNotModified(request, response);
}

/** Makes the response a 304 if the client has it. A client's `no-cache` is for caches, and this is the origin. */
export function answersNotModified({ headers }: HttpRequest, response: HttpResponse): boolean {
  const { 'if-none-match': noneMatch, 'if-modified-since': modifiedSince } = headers;
  if (noneMatch === undefined && modifiedSince === undefined) return false;
  const validators = { etag: response.getHeader('etag'), 'last-modified': response.getHeader('last-modified') };
  if (!fresh({ 'if-none-match': noneMatch, 'if-modified-since': modifiedSince }, validators)) return false;
  response.statusCode = 304;
  for (const name of OF_THE_BODY) response.removeHeader(name);
  return true;
}

export function markPrivate({ app }: Route, response: HttpResponse): void {
  const directives = String(response.getHeader('cache-control') ?? '').split(',');
  const kept = directives
    .map((text) => text.trim())
    .filter((text) => text && text !== 'private' && !FOR_SHARED_CACHES.test(text));
  app.platform.setHeader(response, 'Cache-Control', ['private', ...kept].join(', '));
}

function cacheControlOf(
  { isGuarded, resolved }: Route,
  request: HttpRequest,
  { variant }: Pick<StoredResponse, 'variant'>,
  maxAge: number,
): string {
  // A CDN runs no guard, and keeps responses apart only by their URL and `Vary`.
  const isForSome = isGuarded || variant?.others?.some((input) => !isOfTheUrl(input) && input[0] !== 'names');
  const audience = isForSome || hasUser(request) || request.headers.authorization !== undefined ? 'private' : 'public';
  if (maxAge === 0) return 'private, no-cache';
  const window = (name: string, duration: number): string =>
    duration >= 1000 ? `, ${name}=${Math.floor(duration / 1000)}` : '';
  const { staleWhileRevalidate, staleIfError } = resolved;
  return `${audience}, max-age=${maxAge}${window('stale-while-revalidate', staleWhileRevalidate)}${window('stale-if-error', staleIfError)}`;
}

/** Says whether all the tags fit: a CDN must not keep a response that a purge would miss. */
function setSurrogateKeys(route: Route, response: HttpResponse, tags: readonly string[]): boolean {
  if (tags.length === 0) return true;
  const own = response.getHeader('surrogate-key') ?? [];
  const keys = [own, tags.map((tag) => tag.toWellFormed().replace(UNSAFE_IN_KEY, encodeURIComponent))].flat().join(' ');
  const fits = keys.length <= MAX_SURROGATE_KEYS_LENGTH;
  if (fits) route.app.platform.setHeader(response, 'Surrogate-Key', keys);
  else
    route.warnOnce(
      `a response's tags take over ${MAX_SURROGATE_KEYS_LENGTH} characters, so it was sent as private, with no Surrogate-Key.`,
    );
  return fits;
}
