import { type IncomingHttpHeaders, request } from 'node:http';
import { connect } from 'node:http2';

export interface Answer {
  trailers?: object;
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
  text: string;
  /** `Cache-Status`, without the cache's name and the ttl. */
  cache: string | undefined;
}

const cacheOf = (headers: IncomingHttpHeaders) =>
  headers['cache-status']?.toString().replace(/^Stampede; |; ttl=.*/g, '');

/** Not `fetch`, which adds headers and rewrites URLs. */
export function send(port: number, path: string, headers: object = {}, options: object = {}): Promise<Answer> {
  const { body: sent, ...rest } = options as { body?: string };
  return new Promise((resolve, reject) => {
    const target = { host: '127.0.0.1', port, path, agent: false, headers: { ...headers }, ...rest };
    request(target, (response) => {
      response.toArray().then((chunks) => {
        const body = Buffer.concat(chunks);
        const cache = cacheOf(response.headers);
        resolve({
          status: response.statusCode!,
          headers: response.headers,
          body,
          text: String(body),
          cache,
          trailers: response.trailers,
        });
      }, reject);
    })
      .on('error', reject)
      .end(sent);
  });
}

/** One request over HTTP/2, on a connection of its own. `ca` is the server's certificate, if it has TLS. */
export async function sendHttp2(port: number, path: string, headers: object = {}, ca?: Buffer): Promise<Answer> {
  const session = connect(`${ca ? 'https' : 'http'}://127.0.0.1:${port}`, { ca });
  try {
    const stream = session.request({ ':path': path, ...headers });
    const head = await new Promise<any>((resolve, reject) => stream.on('response', resolve).on('error', reject));
    const body = Buffer.concat(await stream.toArray());
    return { status: head[':status'], headers: head, body, text: String(body), cache: cacheOf(head) };
  } finally {
    session.close();
  }
}
