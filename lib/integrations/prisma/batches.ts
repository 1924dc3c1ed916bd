import { AsyncResource } from 'node:async_hooks';
import { sendFor } from '../../sql/callers.js';
import { hook, type Unhook } from '../../support/hook.js';
import type { Client, Query } from './client.js';

/**
 * Prisma gathers the calls of one tick, and sends them all in the async context of the first. This sends each for those
 * who made it, so that whoever watches the SQL puts it down to the right loads.
 */
export function sendForCallers(client: Client): Unhook[] {
  const callers = new WeakMap<Query, AsyncResource>();
  const callersOf = (queries: Query[]): AsyncResource[] => queries.flatMap((query) => callers.get(query) ?? []);
  return [
    hook(client._requestHandler, 'request', (_, [{ protocolQuery }], request) => {
      callers.set(protocolQuery, new AsyncResource('StampedeQuery'));
      return request();
    }),
    hook(client._engine, 'request', (_, [query], send) => sendFor(callersOf([query]), send)),
    hook(client._engine, 'requestBatch', (_, [queries], send) => sendFor(callersOf(queries), send)),
  ];
}
