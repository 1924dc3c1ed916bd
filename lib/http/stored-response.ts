import etag from 'etag';
import { isUtf8 } from 'node:buffer';
import type { OutgoingHttpHeader } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import type { Variant } from './variant.js';

export type Headers = Record<string, OutgoingHttpHeader | undefined>;

/** Why a response is not stored, as `Cache-Status` names it. After `read:` comes what the route has read. */
export type Uncacheable =
  | 'status'
  | 'stream'
  | 'trailer'
  | 'set-cookie'
  | 'cache-control'
  | 'vary'
  | 'too-large'
  | 'request-changed'
  | `read:${string}`;

/** A 200 response, as it is stored. Later releases must read it, or change the route's `FORMAT`. */
export interface StoredResponse {
  /** Those that were set once the handler had been called. `null` is one that was removed. */
  readonly headers: readonly (readonly [name: string, value: OutgoingHttpHeader | null])[];
  /** What was added to the lists of other headers. Release 0.2 stored none. */
  readonly appended?: readonly (readonly [name: string, items: string])[];
  readonly body: string;
  readonly encoding: 'utf8' | 'base64';
  readonly etag: string;
  /** What was added to `Vary`. */
  readonly vary: readonly string[];
  readonly variant: Variant | null;
  /** The seconds for which it could be fresh when it was made. */
  readonly maxAge: number;
  /** The `Age` that the handler gave it. Release 0.2 stored none. */
  readonly age?: number;
  /** Whether an interceptor around the cache both asked for the request and changed the body. Release 0.2 didn't say. */
  readonly needsWayIn?: boolean;
}

/** One that waits to be stored, with its body still outside the heap. */
export type RecordedResponse = Omit<StoredResponse, 'body'> & { readonly body: Buffer };

/** In base64 that is still under the default `maxValueBytes`. */
const MAX_BODY_BYTES = 8 * 1024 * 1024;
/** Base64 from this size on is a string that Node keeps outside the heap, and no byte takes six characters in JSON. */
const BASE64_FROM = 768 * 1024;
/** For browsers and caches in general, for CDNs (RFC 9213), and for surrogates. */
export const CACHE_CONTROLS = ['cache-control', 'cdn-cache-control', 'surrogate-control'];
/** Of one connection or proxy (RFC 9111, 3.1), of one moment, or kept in a field of their own. */
const NOT_STORED = new Set([
  ...['connection', 'keep-alive', 'proxy-connection', 'te', 'trailer', 'transfer-encoding', 'upgrade'],
  ...['proxy-authenticate', 'proxy-authentication-info', 'proxy-authorization'],
  ...['age', 'date'],
  ...['content-length', 'etag', 'vary'],
]);
/** Lists that middleware may begin for some requests and not for others. */
const LISTS = ['server-timing', 'link', 'cache-status'];

/** `body` is whatever the server is about to send. `isPerUser` is for an entry that only its own user is given. */
export function whyUncacheable(
  status: number,
  headers: Headers,
  body: unknown,
  isPerUser: boolean,
): Uncacheable | undefined {
  if (status !== 200) return 'status';
  if (headers['set-cookie'] !== undefined) return 'set-cookie';
  if (CACHE_CONTROLS.some((name) => forbidsReuse(headers[name], isPerUser))) return 'cache-control';
  if (varyOf(headers).includes('*')) return 'vary';
  if (headers.trailer !== undefined) return 'trailer';
  if (body === undefined || body === null) return undefined;
  if (typeof body !== 'string' && !ArrayBuffer.isView(body)) return 'stream';
  return Buffer.byteLength(body as string | Buffer) > MAX_BODY_BYTES ? 'too-large' : undefined;
}

/** RFC 9111, 5.2.2. A `no-cache` or `private` that names fields may be taken as one that doesn't. */
function forbidsReuse(header: OutgoingHttpHeader | undefined, isPerUser: boolean): boolean {
  if (header === undefined) return false;
  const directives = String(header).toLowerCase();
  const has = (name: string): boolean => new RegExp(`(?:^|,)\\s*${name}\\s*(?:[,=;]|$)`).test(directives);
  const secondsOf = (name: string): string | undefined =>
    new RegExp(`(?:^|,)\\s*${name}="?(-?\\d+)`).exec(directives)?.[1];
  const lifetime = (isPerUser ? undefined : secondsOf('s-maxage')) ?? secondsOf('max-age');
  return has('no-store') || has('no-cache') || (has('private') && !isPerUser) || Number(lifetime) <= 0;
}

/** The names in a `Vary`. */
export function varyOf({ vary }: Headers): string[] {
  return namesIn(vary);
}

function namesIn(header: OutgoingHttpHeader | undefined): string[] {
  return String(header ?? '').match(/[^\s,]+/g) ?? [];
}

/** What was set `before` the handler is left out: middleware sets it for each request. */
export function recordedResponseOf(
  before: Headers,
  after: Headers,
  bytes: Buffer,
): Omit<RecordedResponse, 'variant' | 'maxAge'> {
  const encoding = bytes.length < BASE64_FROM && isUtf8(bytes) ? 'utf8' : 'base64';
  const ofThisHop = namesIn(after.connection).map((name) => name.toLowerCase());
  const changes = Object.keys({ ...before, ...after })
    .filter((name) => !NOT_STORED.has(name) && !ofThisHop.includes(name))
    .filter((name) => !isDeepStrictEqual(before[name], after[name]))
    .map((name) => ({ name, added: addedTo(name, before[name], after[name]) }));
  return {
    headers: changes.flatMap(({ name, added }) => (added ? [] : [[name, copyOf(after[name]) ?? null] as const])),
    appended: changes.flatMap(({ name, added }) => (added ? [[name, added] as const] : [])),
    // The server's later hooks are given `bytes`, and may change them.
    body: Buffer.from(bytes),
    encoding,
    // Weak, as Express's own is: compression changes the bytes after this.
    etag: String(after.etag ?? etag(bytes, { weak: true })),
    vary: varyOf(after).filter((name) => !varyOf(before).includes(name)),
    age: Number(/^\d{1,10}/.exec(String(after.age))?.[0] ?? 0),
  };
}

export function storedResponseOf(recorded: RecordedResponse): StoredResponse {
  return { ...recorded, body: recorded.body.toString(recorded.encoding) };
}

/** The items that were put at the end of a header's list, if that is all that happened to it. */
function addedTo(name: string, before: Headers[string], after: Headers[string]): string | undefined {
  if (after === undefined) return undefined;
  if (before === undefined) return LISTS.includes(name) ? listOf(after) : undefined;
  const [start, whole] = [`${listOf(before)},`, listOf(after)];
  return whole.startsWith(start) ? whole.slice(start.length).trim() : undefined;
}

/** A header's lines as one (RFC 9110, 5.3). */
export function listOf(header: OutgoingHttpHeader): string {
  return Array.isArray(header) ? header.join(', ') : String(header);
}

/** Node adds to a header's list in place. */
export function copyOf<Value>(value: Value): Value {
  return Array.isArray(value) ? ([...(value as unknown[])] as Value) : value;
}

/** A copy of a body, which its sender may go on to change. */
export function bytesOf(body: unknown): Buffer {
  if (!ArrayBuffer.isView(body)) return Buffer.from((body ?? '') as string);
  return Buffer.from(new Uint8Array(body.buffer, body.byteOffset, body.byteLength));
}

const bodies = new WeakMap<StoredResponse, Buffer>();

/** Decoded once for each local copy, which is one frozen object. */
export function bodyOf(response: StoredResponse): Buffer {
  let body = bodies.get(response);
  if (!body) bodies.set(response, (body = Buffer.from(response.body, response.encoding)));
  return body;
}

/** What `verify` and shadow mode compare of a response: its body, as JSON if it is that, so that paths can be named. */
export function comparedPartOf(response: StoredResponse): unknown {
  try {
    return JSON.parse(bodyOf(response).toString());
  } catch {
    return response.body;
  }
}
