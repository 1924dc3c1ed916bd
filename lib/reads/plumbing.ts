// The properties that Node and the servers read for their own ends, and that say nothing about who asks.
import { IncomingMessage, ServerResponse } from 'node:http';
import { Http2ServerRequest, Http2ServerResponse, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';

const request = new IncomingMessage(null as unknown as Socket);
const stream = new Duplex() as ServerHttp2Stream;
/** They tell Node's names and symbols, whatever its version. */
const SAMPLES = {
  request: [request, new Http2ServerRequest(stream, {}, {}, [])],
  response: [new ServerResponse(request), new Http2ServerResponse(stream)],
};

/** Node's, and yet about the client. */
const OF_THE_CLIENT = /^(?:url|headers|headersDistinct|rawHeaders)$/;
/** What a server assigns to each request or response, or looks for on it. */
const ASSIGNED = {
  request: /^(?:raw|then|toJSON|_eventsCount|res|next|route|_parsedUrl|_parsedOriginalUrl|additionalHeaders)$/,
  response: /^(?:raw|then|toJSON|_eventsCount|request|statusCode|statusMessage)$/,
};
/** What a server's classes have, beside Node's. */
const INHERITED =
  /^(?:app|fresh|stale|server|route(?:Options|Config|Schema|rPath|rMethod)|is404|signal|sent|send|jsonp?|render|status)$/;
const SYMBOL = /^(?:fastify\.|nestjs(?:-stampede)?[.:]|nodejs\.|Symbol\.|REQUEST_CONTEXT_ID$)/;

/**
 * Whether a property is the server's own. A name that only its classes have, such as `app` or a stream's `filter`, is
 * the app's once it holds anything else: `isOfClass` says that it is inherited, or is a method that wraps what is.
 */
export function isPlumbing(kind: 'request' | 'response', key: string | symbol, isOfClass: boolean): boolean {
  if (typeof key === 'symbol') return SYMBOL.test(key.description ?? '') || SAMPLES[kind].some((one) => key in one);
  if (SOCKETS.has(key) || (kind === 'request' && OF_THE_CLIENT.test(key))) return false;
  if (ASSIGNED[kind].test(key) || (isOfClass && INHERITED.test(key))) return true;
  return SAMPLES[kind].some((one) => (isOfClass ? key in one : Object.hasOwn(one, key)));
}

/** What is read of a logger in order to log. */
export const OF_LOGGING =
  /^(?:log|info|warn|error|debug|verbose|trace|fatal|child|level|is\w+Enabled|setContext|then|Symbol\(fastify\..*)$/;

/** The properties of a request or a response that hold its socket. */
export const SOCKETS: ReadonlySet<string> = new Set(['socket', 'connection', 'client']);

/** What a socket knows of the client. */
export const OF_THE_PEER = /^(?:remote|getPeer|authoriz|_peername)/;

/** Response headers that a server reads in order to send a body, or to add to them. */
export const OF_SENDING =
  /^(?:content-(?:type|length|encoding)|transfer-encoding|trailer|etag|vary|set-cookie|cache-control|last-modified)$/;
