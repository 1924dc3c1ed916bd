/*
 * The parts of Prisma 7's client that are hooked. Its public hook, `$extends`, makes a new client and leaves the
 * injected one as it was, and it says nothing of commits. These parts are shared by a client, every client extended
 * from it and every `tx`, and they see a query as the app's own extensions have left it.
 */
import { invalidOption } from '../../policy/checks.js';

export type Fields = Readonly<Record<string, unknown>>;

/** A query in Prisma's JSON protocol. A raw one has no model, and its SQL in `arguments.query`. */
export interface Query {
  readonly modelName?: string;
  readonly action: string;
  readonly query: { readonly arguments?: Fields };
}

export interface DataModel {
  readonly models: Readonly<Record<string, { readonly dbName: string | null; readonly fields: readonly Field[] }>>;
}

export interface Field {
  readonly name: string;
  readonly type: string;
  readonly dbName?: string | null;
  readonly relationName?: string;
}

interface TransactionId {
  readonly id: string;
}

/** Talks to the database, after batching, so not in the async context of a query's caller. */
export interface Engine {
  request(query: Query, options: { interactiveTransaction?: TransactionId }): Promise<unknown>;
  /** Resolves to a result or an error for each query, up to the first error. */
  requestBatch(
    queries: Query[],
    options: { transaction?: { kind: 'itx'; options: TransactionId } | { kind: 'batch' } },
  ): Promise<unknown[]>;
  /** A nested transaction, which is a savepoint, has the id of the one around it. */
  transaction(action: 'start' | 'commit' | 'rollback', headers: unknown, subject: TransactionId): Promise<unknown>;
}

export interface Client {
  readonly _activeProvider: string;
  readonly _runtimeDataModel: DataModel;
  readonly _engine: Engine;
  /** Is called for each query, in its caller's async context. */
  readonly _requestHandler: {
    request(params: {
      protocolQuery: Query;
      transaction?: ({ kind: 'itx' } & TransactionId) | { kind: 'batch' };
    }): Promise<unknown>;
  };
  _transactionWithCallback(params: {
    callback: (client: Client) => unknown;
    options?: { isolationLevel?: string };
  }): Promise<unknown>;
  /** That of a `tx` gives its transaction to `run`. */
  _createPrismaPromise(run: (transaction: TransactionId) => Promise<string>): PromiseLike<string>;
  $queryRawUnsafe(sql: string): PromiseLike<unknown>;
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
    ['request', 'requestBatch', 'transaction'].every((name) => isMethod(client._engine, name));
  if (!hasAllParts || !client._clientVersion?.startsWith('7.')) {
    throw invalid(
      `it can't hook a client of Prisma ${client._clientVersion}. Use Prisma 7, and run "prisma generate".`,
    );
  }
  return client as Client;
}
