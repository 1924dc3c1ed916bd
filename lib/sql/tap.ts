// Gives every way of querying with `pg` one shape: promises, callbacks, named statements, cursors and streams.
import { AsyncResource } from 'node:async_hooks';
import type { Client, Pool, QueryResult } from 'pg';
import { loadedCopiesOfPg } from '../integrations/shared/peers.cjs';
import { Deferred } from '../support/deferred.js';
import { hook, type Unhook, unhookAll } from '../support/hook.js';

/** The `fallback_application_name` of the cache's own connections, by which they are never tapped. */
export const OWN_APPLICATION_NAME = 'nestjs-stampede';

/** Starts the SQL that the cache sends on one of the app's connections, by which that is not tapped either. */
export const OWN_COMMENT = `/* ${OWN_APPLICATION_NAME} */ `;

/** What is hooked of one copy of `pg`. */
export interface PgLibrary {
  readonly Client: typeof Client;
  readonly Pool: typeof Pool;
}

/** With the fields that `pg`'s types leave out. */
export type TappedClient = Client & {
  readonly connectionParameters: { readonly fallback_application_name?: string };
  readonly connection: { readonly parsedStatements: Readonly<Record<string, string | undefined>> };
};

/** A list for a text of several statements, and nothing for a cursor or a stream. */
export type TappedResult = QueryResult | QueryResult[] | undefined;

/** One call of `client.query`. */
export interface TappedQuery {
  readonly client: TappedClient;
  /** Missing if the query is an object that doesn't show its SQL. */
  readonly text: string | undefined;
  readonly values: readonly unknown[];
  /** Its caller gets rows before `send` settles, and may go on without the rest. */
  readonly isStreamed: boolean;
  /** Call it once, and before any `await`, or a later query of the connection would go first. */
  readonly send: () => Promise<TappedResult>;
}

/** Runs in the async context of the query's caller, who resumes when it settles. */
export type Tap = (query: TappedQuery) => Promise<TappedResult>;

type Callback = (error: unknown, result?: TappedResult) => void;
type Method = (...args: unknown[]) => unknown;

interface Statement {
  readonly text?: string;
  readonly name?: string;
  readonly values?: readonly unknown[] | null;
  readonly callback?: Callback;
  readonly submit?: unknown;
  /** Where pg-query-stream keeps its statement. */
  readonly cursor?: Statement;
}

/** By which a client hands a cursor or a stream its rows. */
const ROW_HANDLERS = ['handleDataRow', 'handlePortalSuspended', 'handleCommandComplete'];

/** Puts `tap` around each query of the clients that `isTapped` picks: of this copy of `pg`, and of any other that is loaded. */
export function tapClients(pg: PgLibrary, isTapped: (client: TappedClient) => boolean, tap: Tap): Unhook {
  // A pool may have been given a subclass, whose queries would be seen twice.
  const isOther = ({ Client }: PgLibrary): boolean => Client !== pg.Client && !(pg.Client.prototype instanceof Client);
  const unhooks = [pg, ...loadedCopiesOfPg().filter(isOther)].flatMap((copy) => tapCopy(copy, isTapped, tap));
  return () => unhookAll(unhooks);
}

function tapCopy(pg: PgLibrary, isTapped: (client: TappedClient) => boolean, tap: Tap): Unhook[] {
  const clients = pg.Client.prototype as unknown as Record<'query', Method>;
  // Of pg-pool, which `pg` extends.
  const pools = Object.getPrototypeOf(pg.Pool.prototype) as Record<'connect', Method>;
  return [
    hook(clients, 'query', (client: TappedClient, args, proceed) => {
      const isOwn =
        client.connectionParameters.fallback_application_name === OWN_APPLICATION_NAME ||
        (args[0] as Statement | undefined)?.text?.startsWith?.(OWN_COMMENT);
      return isOwn || !args[0] || !isTapped(client) ? proceed() : tapQuery(client, args, proceed, tap);
    }),
    // 1. `pool.query` waits for a connection; 2. another caller releases one; 3. the query is sent in that one's context.
    hook(pools, 'connect', (_pool, args, proceed) => {
      if (typeof args[0] === 'function') args[0] = AsyncResource.bind(args[0] as Method);
      return proceed();
    }),
  ];
}

function tapQuery(client: TappedClient, args: unknown[], proceed: () => unknown, tap: Tap): unknown {
  const given = (typeof args[0] === 'string' ? { text: args[0] } : args[0]) as Statement;
  const { text, name = '', values } = given.cursor ?? given;
  const isStreamed = typeof given.submit === 'function';
  const run = (send: TappedQuery['send']): Promise<TappedResult> =>
    tap({
      client,
      // A statement that has been prepared may be run by its name alone.
      text: text ?? client.connection.parsedStatements[name],
      values: Array.isArray(args[1]) && !isStreamed ? (args[1] as unknown[]) : (values ?? []),
      isStreamed,
      send,
    });
  if (isStreamed) return tapStream(given as Record<string, Method>, proceed, run);

  const at = args.findLastIndex((argument) => typeof argument === 'function');
  const callback = at > 0 ? (args[at] as Callback) : given.callback;
  if (!callback) return run(proceed as TappedQuery['send']);
  const send: TappedQuery['send'] = () =>
    new Promise((resolve, reject) => {
      const settle: Callback = (error, result) => (error ? reject(error) : resolve(result));
      if (at > 0) args[at] = settle;
      else args[0] = { ...given, callback: settle };
      proceed();
    });
  run(send).then(
    (result) => callBack(() => callback(null, result)),
    (error) => callBack(() => callback(error)),
  );
  return undefined;
}

/** Its listeners would run in the async context of whoever opened the connection, and query for that one's load. */
function tapStream(
  stream: Record<string, Method>,
  proceed: () => unknown,
  run: (send: TappedQuery['send']) => Promise<TappedResult>,
): unknown {
  const caller = new AsyncResource('StampedeStream');
  const ended = new Deferred<undefined>();
  for (const name of ROW_HANDLERS) {
    if (stream[name]) hook(stream, name, (_stream, _args, handle) => caller.runInAsyncScope(handle));
  }
  hook(stream, 'handleError', (_stream, [error], handle) => {
    ended.reject(error);
    // At once, since the connection is stuck until a cursor has answered it.
    return caller.runInAsyncScope(handle);
  });
  hook(stream, 'handleReadyForQuery', (_stream, _args, handle) => {
    ended.resolve(undefined);
    void tapped.then(() => callBack(() => caller.runInAsyncScope(handle)));
  });
  // The stream reports its own error.
  const tapped = run(() => (proceed(), ended.promise)).catch(() => {});
  return stream;
}

/** As in `pg`, what a callback throws is an uncaught exception. */
function callBack(call: () => unknown): void {
  try {
    call();
  } catch (error) {
    process.nextTick(() => {
      throw error;
    });
  }
}
