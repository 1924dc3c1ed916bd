import type { ServerResponse } from 'node:http';
import { type HttpResponse, rawResponseOf } from './platform.js';
import type { Route } from './route.js';
import { CACHE_CONTROLS, type Headers, type Uncacheable, varyOf, whyUncacheable } from './stored-response.js';

/** The headers that say who else may be given a response. */
const SHARING = ['set-cookie', ...CACHE_CONTROLS, 'vary', 'trailer'];

export interface Watcher {
  /** What is read of the response from now on is read by the cache. */
  beforeResponse?(): void;
  /**
   * The response is about to be sent, and its headers may still be changed. Gives the body to send, or `null` for none.
   * `body` is `undefined` if there is none or it comes in parts.
   */
  onResponse(uncacheable: Uncacheable | undefined, body: unknown): unknown;
  /** The headers are final: sessions and hooks add theirs only now. `lateVary` is what those added to `Vary`. */
  readonly onHeaders: ((uncacheable: Uncacheable | undefined, lateVary: readonly string[]) => void) | undefined;
}

/** Tells the watcher, once each and in this order, of a response and of its final headers. */
export function watch({ app: { platform }, options }: Route, response: HttpResponse, watcher: Watcher): void {
  const raw = rawResponseOf(response);
  const isPerUser = Boolean(options.private);
  let verdict: Uncacheable | undefined;
  /** The headers as the watcher left them. Its own `private` is no reason not to store. */
  let seen: Headers | undefined;
  const see = (uncacheable: Uncacheable | undefined, body?: unknown): unknown => {
    const sent = watcher.onResponse((verdict = uncacheable), body);
    seen = Object.fromEntries(SHARING.map((name) => [name, response.getHeader(name)?.toString()]));
    return sent;
  };

  const writeHead = raw.writeHead.bind(raw) as (...args: unknown[]) => ServerResponse;
  raw.writeHead = (...args: unknown[]) => {
    if (raw.headersSent) return writeHead(...args);
    if (!seen) {
      if (typeof args[0] === 'number') raw.statusCode = args[0];
      see(raw.statusCode === 200 ? 'stream' : 'status');
    }
    writeHead(...args);
    const late = changedSince(seen!, response);
    // The body was seen before compression.
    const known = [...varyOf(seen!), 'accept-encoding'].map((name) => name.toLowerCase());
    watcher.onHeaders?.(
      verdict ?? whyUncacheable(raw.statusCode >= 400 ? raw.statusCode : 200, late, undefined, isPerUser),
      varyOf(late).filter((name) => !known.includes(name.toLowerCase())),
    );
    return raw;
  };

  platform.onBody(response, (body) => {
    if (seen) return body;
    watcher.beforeResponse?.();
    return see(whyUncacheable(response.statusCode, response.getHeaders(), body, isPerUser), body);
  });
}

/** Fastify's reply keeps headers apart from those of Node's response, and either may have the last word. */
function changedSince(seen: Headers, response: HttpResponse): Headers {
  const changed: Headers = {};
  for (const name of SHARING) {
    const values = [response, rawResponseOf(response)].map((holder) => holder.getHeader(name)?.toString());
    const others = values.filter((value) => value !== undefined && value !== seen[name]);
    if (others.length > 0) changed[name] = others.join();
  }
  return changed;
}
