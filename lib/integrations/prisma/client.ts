/*
 * The parts of Prisma 7's client that are hooked. Its public hook, `$extends`, makes a new client and leaves the
 * injected one as it was, and it says nothing of batches. These parts are shared by a client, every client extended
 * from it and every `tx`, and they see a query as the app's own extensions have left it.
 */
import type { Pool } from 'pg';
import { invalidOption } from '../../policy/checks.js';

export type Fields = Readonly<Record<string, unknown>>;

/** A query in Prisma's JSON protocol. A raw one has its SQL in `arguments.query`. */
export interface Query {
  readonly action: string;
  readonly query: { readonly arguments?: Fields };
}

interface Model {
  readonly dbName: string | null;
  readonly fields: readonly { readonly relationName?: string }[];
}

interface TransactionId {
  readonly id: string;
}

/** Talks to the database, after batching, so not in the async context of a query's caller. */
interface Engine {
  request(query: Query): Promise<unknown>;
  requestBatch(queries: Query[]): Promise<unknown[]>;
}

interface Adapter {
  readonly adapterName: string;
  /** The app's own pool, if it gave one. */
  readonly externalPool?: Pool | null;
  connect(): Promise<{ underlyingDriver(): Pool }>;
}

interface Request {
  readonly protocolQuery: Query;
  readonly transaction?: ({ kind: 'itx' } & TransactionId) | { kind: 'batch' };
}

export interface Client {
  readonly _activeProvider: string;
  readonly _runtimeDataModel: { readonly models: Readonly<Record<string, Model>> };
  readonly _engine: Engine;
  readonly _engineConfig?: { readonly adapter?: Adapter };
  /** Both are called for each query, in its caller's async context. Queries with one `batchBy` are sent together. */
  readonly _requestHandler: {
    request(params: Request): Promise<unknown>;
    readonly dataloader: { readonly options: { batchBy(params: Request): string | undefined } };
  };
  _transactionWithCallback(params: {
    callback: (client: Client) => unknown;
    options?: { isolationLevel?: string };
  }): Promise<unknown>;
  /** That of a `tx` gives its transaction to `run`. */
  _createPrismaPromise(run: (transaction: TransactionId) => Promise<string>): PromiseLike<string>;
}

export const WHERE = 'prismaIntegration';
export const invalid = invalidOption.bind(undefined, WHERE);

/** The client that `given` is, or was extended from. Throws unless it has every part that is hooked. */
export function originalClient(given: unknown): Client {
  const client = (given as { _originalClient?: Partial<Client> & { _clientVersion?: string } } | null)?._originalClient;
  if (!client) {
    throw invalid(
      'it needs a PrismaClient, such as your PrismaService. Use StampedeModule.forRootAsync({ inject: [PrismaService], ' +
        'useFactory: (prisma) => ({ integrations: [prismaIntegration(prisma)] }) }).',
    );
  }
  const isMethod = (owner: object | undefined, name: string): boolean =>
    typeof (owner as Fields | undefined)?.[name] === 'function';
  const hasAllParts =
    client._runtimeDataModel?.models &&
    isMethod(client, '_transactionWithCallback') &&
    isMethod(client, '_createPrismaPromise') &&
    isMethod(client._requestHandler, 'request') &&
    isMethod(client._requestHandler?.dataloader?.options, 'batchBy') &&
    ['request', 'requestBatch'].every((name) => isMethod(client._engine, name));
  if (!hasAllParts || !client._clientVersion?.startsWith('7.')) {
    throw invalid(
      `it can't hook a client of Prisma ${client._clientVersion}. Use Prisma 7, and run "prisma generate".`,
    );
  }
  return client as Client;
}
