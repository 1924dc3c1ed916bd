import type { LoadContext } from '../engine/scope/load-context.js';
import type { ChangeFeed } from '../engine/write/cursor.js';
import type { CachedClass, RestoreListener } from '../values/classes.js';

/** Teaches the cache about a data library. Pass it in the module's `integrations`. */
export interface CacheIntegration {
  /** Names it in errors. */
  readonly name: string;
  /** The data source, client or connection that it is for. The module then sets up no other integration for that. */
  readonly source?: object;
  /** What the library returns, and takes as arguments. The app's own `classes` win over these. */
  readonly classes?: readonly CachedClass[];
  /** The library's errors for "no such row": answers like a 404, which `notFoundTtl` stores. */
  isNotFound?(error: unknown): boolean;
  /** The classes of those errors, so that any process can rethrow a stored one. */
  readonly errors?: readonly { readonly prototype: Error }[];
  /**
   * For one that tags loads by itself. Tags that start with `prefix` are always inherited and never scoped, and an entry
   * that was written without this prefix and `version` is a miss.
   */
  readonly autoTags?: { readonly prefix: string; readonly version?: string };
  /**
   * Adds its hooks, as the module's options are read. If it throws, the boot fails. `classes` and `errors` are read
   * after it, so it may import the library that they come from.
   */
  setUp?(host: IntegrationHost): void | Promise<void>;
  /** Takes them away, at shutdown. */
  tearDown?(): void | Promise<void>;
}

/** What an integration's hooks may do. */
export interface IntegrationHost {
  /** Stands for the app, as a key. All its caches have the same one, since they share their classes. */
  readonly app: object;
  /** The load that the code at hand runs under, if any. */
  currentLoad(): LoadContext | undefined;
  /**
   * Says that the load at hand depends on something that may stand for a tenant, such as a setting of its connection. It is
   * kept private, with a warning, unless it has a scope, or its policy has `scope: false` or this name in `ignore`.
   */
  readsSetting(name: string): void;
  /** For a write that is committed: in every scope, and just once even under a transaction. Never rejects. */
  invalidateTags(tags: readonly string[]): Promise<void>;
  /**
   * Gives a function that reads the feed, and invalidates what has changed since its last call, or since the fleet last
   * read it. So no change is lost with a process, or in an outage. It rejects if the feed can't be read.
   */
  follow(feed: ChangeFeed): () => Promise<void>;
  /**
   * Runs `work`, which opens and ends a transaction. Cached calls under it skip the cache, and its invalidations run
   * again once it has ended, before this settles.
   */
  transaction<Result>(work: (transaction: OpenTransaction) => PromiseLike<Result>): Promise<Result>;
  /**
   * The same for a transaction that its caller ends by hand: it covers the rest of the async context at hand, until the
   * function that it gives is called. Call it before the first `await` of the method that opens the transaction.
   */
  enterTransaction(): EnteredTransaction;
  /** Calls `listener` with each instance of this class that a reader is given, whoever listed the class. */
  onRestore(type: NewableFunction, listener: RestoreListener): void;
  /** Logs a message the first time that it is given. */
  warn(message: string): void;
}

/** A transaction that the cache follows. */
export interface OpenTransaction {
  /** Has it cover the rest of the async context at hand too: that of a caller who was handed its connection. */
  join(): void;
  /** Says that all it has done so far is certain to be undone, so values that wait for its commit are dropped. */
  rolledBack(): void;
  /**
   * Sends one of its queries. The load at hand is kept private, unless it began the transaction and outlasts it, and no
   * write was undone. A rollback `undoes`, to a savepoint too, and so does any query that fails.
   */
  query<Result>(send: () => Result, effect: { writes?: boolean; undoes?: boolean }): Promise<Awaited<Result>>;
}

/** A transaction that its caller ends by hand. */
export interface EnteredTransaction extends OpenTransaction {
  /** Ends it. Unless it is known to be committed, the keys of values that wait for its commit are deleted. */
  (isCommitted?: boolean): Promise<void>;
}
