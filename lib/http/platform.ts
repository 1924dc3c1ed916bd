import { type IncomingHttpHeaders, IncomingMessage, type OutgoingHttpHeader, ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import { hook } from '../support/hook.js';

/** What the requests of all adapters have in common. */
export interface HttpRequest {
  readonly method: string;
  readonly url: string;
  readonly originalUrl?: string;
  readonly protocol: string;
  readonly hostname?: string;
  readonly headers: IncomingHttpHeaders;
  readonly user?: unknown;
  /** Not Fastify's. */
  readonly route?: { readonly path: unknown };
  /** Fastify's alone, as is `raw`. */
  readonly routeOptions?: { readonly url: string };
  readonly raw?: IncomingMessage & { readonly user?: unknown };
}

/** What their responses have in common. */
export interface HttpResponse {
  statusCode: number;
  getHeader(name: string): OutgoingHttpHeader | undefined;
  getHeaders(): Record<string, OutgoingHttpHeader | undefined>;
  removeHeader(name: string): unknown;
  send(body?: unknown): unknown;
  /** Fastify's alone. */
  readonly raw?: ServerResponse;
}

/** Is given a body as it is about to be sent, and gives the one to send, or `null` for none. */
export type BodyListener = (body: unknown) => unknown;

/** What differs between the adapters. */
export interface Platform {
  /** The classes of Node's own request and response, as the server would make them for this one. */
  classesOf(response: HttpResponse): [typeof IncomingMessage, typeof ServerResponse];
  setHeader(response: HttpResponse, name: string, value: OutgoingHttpHeader): void;
  /** Calls the listener once, after serialization and before compression. It may change the status and the headers. */
  onBody(response: HttpResponse, listener: BodyListener): void;
  /** Sends bytes on from that same point. */
  send(response: HttpResponse, body: Buffer | undefined): void;
}

export const rawRequestOf = (request: HttpRequest): IncomingMessage =>
  request.raw ?? (request as unknown as IncomingMessage);
export const rawResponseOf = (response: HttpResponse): ServerResponse =>
  response.raw ?? (response as unknown as ServerResponse);

/** The path that the request's route was declared with, such as `/v1/items/:id`. */
export const routePathOf = ({ route, routeOptions }: HttpRequest): string => String(routeOptions?.url ?? route?.path);

/** On Fastify, middleware is given Node's own request, and leaves its user there. */
export const hasUser = ({ user, raw }: HttpRequest): boolean => Boolean(user || raw?.user);

/** Whether the client has left. */
export function isClosed(response: HttpResponse): boolean {
  const raw = rawResponseOf(response);
  // A pipelined response is not told.
  return (
    (raw as unknown as Partial<Http2ServerResponse>).stream?.destroyed ?? (raw.destroyed || raw.req.socket?.destroyed)
  );
}

const express: Platform = {
  classesOf: () => [IncomingMessage, ServerResponse],
  setHeader: (response, name, value) => void rawResponseOf(response).setHeader(name, value),

  onBody(response, listener) {
    const raw = rawResponseOf(response);
    const end = raw.end.bind(raw) as (...args: unknown[]) => ServerResponse;
    const release = holdHead(raw);
    let isFirst = true;
    // Not restored afterwards, for others may have wrapped it in turn.
    raw.end = (...args: unknown[]) => {
      if (!isFirst || raw.headersSent) return end(...args);
      isFirst = false;
      release();
      const [chunk, encoding] = args.filter((arg) => typeof arg !== 'function');
      const isEncoded = typeof chunk === 'string' && typeof encoding === 'string';
      const body = listener(isEncoded ? Buffer.from(chunk, encoding as BufferEncoding) : chunk);
      // Node makes no headers for a client that has left, and those who wait for the response need them.
      if (raw.destroyed) raw.writeHead(raw.statusCode);
      return end(
        ...(body === null || body === undefined ? [] : [body]),
        ...args.filter((arg) => typeof arg === 'function'),
      );
    };
  },

  send(response, body) {
    const raw = rawResponseOf(response);
    if (body) raw.setHeader('Content-Length', body.length);
    raw.end(raw.req.method === 'HEAD' ? undefined : body);
  },
};

/** @nestjs/platform-node. */
const node: Platform = {
  ...express,
  classesOf(response) {
    const raw = rawResponseOf(response);
    return [raw.req.constructor as typeof IncomingMessage, raw.constructor as typeof ServerResponse];
  },
};

/**
 * Makes `writeHead` only set the status and the headers, until the body begins or the function that this gives is
 * called. Node sends nothing before then either, and so a body that follows in one piece can be stored.
 */
function holdHead(raw: ServerResponse): () => void {
  const methods = raw as unknown as Record<string, (...args: unknown[]) => unknown>;
  let isHeld = true;
  for (const name of ['write', 'flushHeaders', '_implicitHeader'])
    hook(methods, name, (_raw, _args, call) => ((isHeld = false), call()));
  // Trailers need chunks, which Node chooses for a head that was written before the body.
  hook(methods, 'addTrailers', (_raw, _args, call) => {
    isHeld = false;
    if (!raw.headersSent) raw.writeHead(raw.statusCode);
    return call();
  });
  hook(methods, 'writeHead', (_raw, [status, ...rest], call) => {
    if (!isHeld || raw.headersSent) return call();
    raw.statusCode = status as number;
    if (typeof rest[0] === 'string') raw.statusMessage = rest[0];
    const headers = rest.find((arg) => typeof arg === 'object') ?? {};
    const list = (
      Array.isArray(headers) ? headers.flat(Array.isArray(headers[0]) ? 1 : 0) : Object.entries(headers).flat()
    ) as string[];
    for (let index = 0; index < list.length; index += 2) raw.removeHeader(list[index]!);
    for (let index = 0; index < list.length; index += 2) raw.appendHeader(list[index]!, list[index + 1]!);
    return raw;
  });
  return () => void (isHeld = false);
}

const ON_SEND = Symbol('nestjs-stampede.onSend');
type Reply = HttpResponse & {
  readonly request: HttpRequest;
  header(name: string, value: OutgoingHttpHeader): unknown;
  [ON_SEND]?: ((payload: unknown) => unknown) | undefined;
};
type OnSendHook = (
  request: unknown,
  reply: Reply,
  payload: unknown,
  done: (error: null, payload: unknown) => void,
) => void;
export interface FastifyInstance {
  addHook(name: 'onSend', hook: OnSendHook): unknown;
}

const fastify: Platform = {
  classesOf: () => [IncomingMessage, ServerResponse],
  setHeader: (reply, name, value) => void (reply as Reply).header(name, value),

  onBody(reply: Reply, listener) {
    reply[ON_SEND] = listener;
  },

  send(reply: Reply, body) {
    // What the hooks before ours make of the body is in it already.
    if (body) reply[ON_SEND] = (payload) => (reply.statusCode === 200 ? body : payload);
    else if (reply.request.method === 'HEAD') dropLength(reply);
    // An empty Buffer would be given a type.
    reply.send(body?.length ? body : undefined);
  },
};

/** Fastify's last hook gives a `HEAD` with no body a length of 0, which a 304 must not have (RFC 9110, 8.6). */
function dropLength(reply: Reply): void {
  hook(rawResponseOf(reply), 'writeHead', (_raw, _args, writeHead) => {
    if (reply.statusCode === 304) reply.removeHeader('content-length');
    return writeHead();
  });
}

/** By the type of their adapter. */
export const PLATFORMS: Readonly<Record<string, Platform>> = { express, fastify, node };

const hooked = new WeakSet<FastifyInstance>();

/** Only a hook sees the body that Fastify has serialized. The earlier it is added, the fewer hooks come before it. */
export function addSendHook(instance: FastifyInstance): void {
  if (hooked.has(instance)) return;
  hooked.add(instance);
  instance.addHook('onSend', (_request, reply, payload, done) => {
    const onSend = reply[ON_SEND];
    if (onSend === undefined) return done(null, payload);
    reply[ON_SEND] = undefined;
    done(null, onSend(payload));
  });
}
