import { type ArgumentsHost, Catch } from '@nestjs/common';
import { EXCEPTION_FILTERS_METADATA } from '@nestjs/common/constants.js';
import { isEmptyStream } from './chain.js';
import type { Call } from './handler-run.js';
import { type HttpResponse, rawResponseOf } from './platform.js';
import { logger } from './route.js';

const answered = new WeakSet<object>();

/**
 * Sends a stored body, for which there is no handler's value. The interceptors around see their stream complete without
 * one, so they neither transform the body again nor stumble over a stand-in.
 */
export function endWithoutValue({ route, response, chain, around }: Call, body: Buffer | undefined): void {
  around?.stop();
  // Nest's error for an empty stream takes longer to make than the rest of a hit, so it is spared where it can be.
  if (route.needsValue) answered.add(response);
  else chain.next(undefined);
  chain.complete();
  route.app.platform.send(response, body);
  response.send = sendUnlessEmpty;
}

/** Nest is about to send the `undefined` that it was given. An error of one of Fastify's hooks must still get through. */
function sendUnlessEmpty(this: HttpResponse, body: unknown): unknown {
  return body === undefined ? this : (Object.getPrototypeOf(this) as HttpResponse).send.call(this, body);
}

class EmptyStream {
  static [Symbol.hasInstance](error: unknown): boolean {
    return isEmptyStream(error);
  }
}

@Catch(EmptyStream)
class EmptyStreamFilter {
  catch(error: unknown, host: ArgumentsHost): void {
    const response = host.getArgByIndex<HttpResponse>(1);
    if (answered.has(response)) return;
    // The handler gave no value either. A filter can't hand an error on to the next, so this is Nest's own answer.
    logger.error(error);
    if (rawResponseOf(response).headersSent) return;
    response.statusCode = 500;
    response.send({ statusCode: 500, message: 'Internal server error' });
  }
}

const filter = new EmptyStreamFilter();

/** Keeps Nest from reporting a hit's empty stream. Call it before routes are made: the last filter is asked first. */
export function filterEmptyStreams(handler: object): void {
  const filters = (Reflect.getMetadata(EXCEPTION_FILTERS_METADATA, handler) ?? []) as unknown[];
  if (!filters.includes(filter)) Reflect.defineMetadata(EXCEPTION_FILTERS_METADATA, [...filters, filter], handler);
}
