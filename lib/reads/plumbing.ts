// The properties that Node and the servers read for their own ends, and that say nothing about who asks.
import { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

const request = new IncomingMessage(null as unknown as Socket);
const response = new ServerResponse(request);

/** Node's, and yet about the client. */
const OF_THE_CLIENT = new Set(['url', 'headers', 'headersDistinct', 'rawHeaders', 'socket', 'connection', 'client']);
const OF_REQUESTS = new Set([
  ...['res', 'next', 'app', 'route', 'fresh', 'stale', '_parsedUrl', '_parsedOriginalUrl', 'then', 'toJSON'],
  ...['raw', 'server', 'routeOptions', 'routeConfig', 'routeSchema', 'routerPath', 'routerMethod', 'context', 'is404'],
  ...['signal', 'additionalHeaders', 'stream', 'scheme', 'authority'],
]);
const OF_RESPONSES = new Set(['raw', 'request', 'statusCode', 'statusMessage', 'maxRequestsOnConnectionReached']);
/** Those of Fastify, of Nest and its adapter, and of Node's HTTP/2. */
const SYMBOL =
  /^(?:fastify\.|nestjs\.|nodejs\.|Symbol\.|k[A-Z]|(?:REQUEST_CONTEXT_ID|query|state|stream|headers|trailers|raw(?:Headers|Trailers)|aborted|proxySocket)$)/;

/** Whether a property of a request is the server's own. */
export function isRequestPlumbing(key: string | symbol): boolean {
  if (typeof key === 'symbol') return key in request || SYMBOL.test(key.description ?? '');
  return OF_REQUESTS.has(key) || (key in request && !OF_THE_CLIENT.has(key));
}

/** Whether a property of a response is the server's own. */
export function isResponsePlumbing(key: string | symbol): boolean {
  return typeof key === 'symbol' || key.startsWith('_') || OF_RESPONSES.has(key) || key in response;
}

/** The properties of a request that hold its socket. */
export const SOCKETS: ReadonlySet<string> = new Set(['socket', 'connection', 'client']);

/** What a socket knows of the client. */
export const OF_THE_PEER = /^(?:remote|getPeer|authoriz|_peername)/;

/** Response headers that a server reads in order to send a body, or to add to them. */
export const OF_SENDING = /^(?:content-(?:type|length|encoding)|etag|vary|set-cookie|cache-control|last-modified)$/;
