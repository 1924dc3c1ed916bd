import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeader, ServerResponse } from 'node:http';

/** What Express's request and Fastify's have in common. */
export interface HttpRequest {
  readonly method: string;
  readonly url: string;
  readonly originalUrl?: string;
  readonly protocol: string;
  readonly hostname?: string;
  readonly headers: IncomingHttpHeaders;
  readonly user?: unknown;
  /** Express's alone. */
  readonly route?: { readonly path: unknown };
  /** Fastify's alone, as is `raw`. */
  readonly routeOptions?: { readonly url: string };
  readonly raw?: IncomingMessage & { readonly user?: unknown };
}

/** What Express's response and Fastify's reply have in common. */
export interface HttpResponse {
  statusCode: number;
  getHeader(name: string): OutgoingHttpHeader | undefined;
  getHeaders(): Record<string, OutgoingHttpHeader | undefined>;
  removeHeader(name: string): unknown;
  send(body?: unknown): unknown;
  /** Fastify's alone. */
  readonly raw?: ServerResponse;
}

/** Is given a body as it is about to be sent, and says whether to send it. */
export type BodyListener = (body: unknown) => boolean;

/** What differs between Express and Fastify. */
export interface Platform {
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

export const express: Platform = {
  setHeader: (response, name, value) => void rawResponseOf(response).setHeader(name, value),

  onBody(response, listener) {
    const raw = rawResponseOf(response);
    const end = raw.end.bind(raw) as (...args: unknown[]) => ServerResponse;
    let isFirst = true;
    // Not restored afterwards, for others may have wrapped it in turn.
    raw.end = (...args: unknown[]) => {
      if (!isFirst || raw.headersSent) return end(...args);
      isFirst = false;
      const [chunk, encoding] = args.filter((arg) => typeof arg !== 'function');
      const isEncoded = typeof chunk === 'string' && typeof encoding === 'string';
      const sendsBody = listener(isEncoded ? Buffer.from(chunk, encoding as BufferEncoding) : chunk);
      // Node makes no headers for a client that has left, and those who wait for the response need them.
      if (raw.destroyed) raw.writeHead(raw.statusCode);
      return sendsBody ? end(...args) : end(args.find((arg) => typeof arg === 'function'));
    };
  },

  send(response, body) {
    const raw = rawResponseOf(response);
    if (body) raw.setHeader('Content-Length', body.length);
    raw.end(raw.req.method === 'HEAD' ? undefined : body);
  },
};

const ON_SEND = Symbol('nestjs-stampede.onSend');
type Reply = HttpResponse & {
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

export const fastify: Platform = {
  setHeader: (reply, name, value) => void (reply as Reply).header(name, value),

  onBody(reply: Reply, listener) {
    reply[ON_SEND] = (payload) => (listener(payload) ? payload : null);
  },

  send(reply: Reply, body) {
    // What the hooks before ours make of the body is in it already.
    if (body) reply[ON_SEND] = (payload) => (reply.statusCode === 200 ? body : payload);
    // An empty Buffer would be given a type.
    reply.send(body?.length ? body : undefined);
  },
};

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
