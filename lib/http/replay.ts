import { type EventEmitter, once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { type HttpRequest, type Platform, rawRequestOf } from './platform.js';

/** What tells an app who asks, and how. */
const CONNECTION = [
  'remoteAddress',
  'remoteFamily',
  'remotePort',
  'localAddress',
  'localPort',
  'encrypted',
  'authorized',
  'server',
];
const NOT_COPIED = ['if-none-match', 'if-modified-since'];

/** By HTTP/2 session, and by each of its requests, whose own socket forgets all once the response has been sent. */
const connections = new WeakMap<object, Record<string, unknown>>();

/** Call it while the request is open: by the time of a refresh, a closed socket knows its peer only if it was asked. */
export function rememberConnection(request: HttpRequest): void {
  const raw = rawRequestOf(request);
  const session = (raw as unknown as Partial<Http2ServerRequest>).stream?.session;
  if (!session) return void raw.socket?.remoteAddress;
  const connection = connections.get(session) ?? connectionOf(raw.socket);
  connections.set(session, connection).set(raw, connection);
}

function connectionOf(socket: object | null): Record<string, unknown> {
  return Object.fromEntries(CONNECTION.map((name) => [name, socket && (Reflect.get(socket, name) as unknown)]));
}

/** A socket that drops what is written to it. */
class Sink extends Duplex {
  override _read(): void {}
  override _write(_chunk: unknown, _encoding: unknown, done: () => void): void {
    done();
  }
  setTimeout(): this {
    return this;
  }
  setNoDelay(): this {
    return this;
  }
  setKeepAlive(): this {
    return this;
  }
}

/**
 * A request once more, as a `GET` that no client waits for. It goes through the whole app, since an interceptor can't run
 * those around it again. light-my-request would do this too, but it changes the prototypes of every Express app.
 */
export class Replay {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  private readonly server: EventEmitter;

  constructor(original: HttpRequest, appServer: unknown, [Request, Response]: ReturnType<Platform['classesOf']>) {
    const raw = rawRequestOf(original);
    const connection = connections.get(raw) ?? connectionOf(raw.socket);
    // An app may be mounted in another.
    this.server = (connection.server ?? appServer) as EventEmitter;
    const socket = Object.assign(new Sink(), connection) as unknown as Socket;
    socket.on('error', () => {});

    const headers = { ...raw.headers, ...(raw.headers[':method'] && { ':method': 'GET' }) };
    const copied = Object.entries(headers).filter(([name]) => !NOT_COPIED.includes(name));
    this.request = Object.assign(new Request(socket), {
      method: 'GET',
      url: original.originalUrl ?? original.url,
      headers: Object.fromEntries(copied),
      rawHeaders: copied.flatMap(([name, value]) => [name, String(value)]),
      // Fastify 4 refuses a version that its server doesn't speak. Node goes by the two numbers.
      httpVersion: raw.httpVersion,
      httpVersionMajor: 1,
      httpVersionMinor: 1,
      complete: true,
    });
    this.request.push(null);
    this.response = new Response(this.request);
    this.response.assignSocket(socket);
    this.response.once('finish', () => this.close());
  }

  /** Resolves once the app has answered, or the replay is closed. */
  async run(): Promise<void> {
    const closed = once(this.response, 'close');
    this.server.emit('request', this.request, this.response);
    await closed;
  }

  close(): void {
    this.request.socket.destroy();
  }
}
