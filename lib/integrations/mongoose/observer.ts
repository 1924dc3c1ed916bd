import type { Connection, mongo } from 'mongoose';
import type { EnteredTransaction, IntegrationHost, LoadContext, OpenTransaction } from '../../index.js';
import type { CollectionTags } from './collection-tags.js';
import type { Operation } from './commands.js';

interface Transaction {
  /** Those of the collections that it has written. */
  readonly tags: Set<string>;
  /** As the cache knows it. All attempts of a `withTransaction` have one. */
  readonly followed?: OpenTransaction;
  /** Tells the cache that it is over. */
  readonly end?: EnteredTransaction;
}

/**
 * Turns one connection's reads into tags, and its committed writes into invalidations. Each `run` calls the driver's own
 * method, and its result is to be passed on.
 */
export class ConnectionObserver {
  /** A transaction belongs to its session, in whichever async context that is used. */
  private readonly transactions = new WeakMap<mongo.ClientSession, Transaction>();
  private readonly inWithTransaction = new WeakMap<mongo.ClientSession, OpenTransaction>();

  constructor(
    private readonly connection: Connection,
    private readonly host: IntegrationHost,
    /** Missing without `autoInvalidate`. */
    private readonly tags: CollectionTags | undefined,
  ) {}

  owns(client: mongo.MongoClient): boolean {
    return client === this.connection.getClient();
  }

  operation(operation: Operation, run: () => unknown): unknown {
    const { session } = operation;
    if (session) this.uses(session);
    const written = this.tags?.writtenBy(operation) ?? [];
    const write = written.length === 0 ? run : () => this.write(written, session, run);
    const followed = session?.inTransaction() ? this.transactions.get(session)?.followed : undefined;
    // In a transaction, a pipeline can't write.
    const writes = !('find' in operation.command || 'aggregate' in operation.command);
    const send = followed ? () => followed.query(write, { writes }) : write;
    const load = this.host.currentLoad();
    if (!load) return send();
    // Both read from a snapshot that may be older than the load, and a transaction sees its own writes.
    if ((session?.inTransaction() && !followed) || session?.snapshotEnabled) load.keepPrivate();
    else if (this.tags) return this.read(load, this.tags.readBy(operation), send);
    return send();
  }

  /**
   * The code at hand is giving this session to Mongoose, and has not awaited anything since. A function that starts a
   * transaction and returns the session can't change its caller's async context.
   */
  uses(session: mongo.ClientSession): void {
    this.transactions.get(session)?.followed?.join();
  }

  /** Mongoose holds an operation back. It will run in the context that opens the connection, where its load is not known. */
  buffered(): void {
    if (this.tags) this.host.currentLoad()?.keepPrivate();
  }

  async withTransaction(session: mongo.ClientSession, run: () => unknown): Promise<unknown> {
    try {
      return await this.host.transaction((followed) => {
        this.inWithTransaction.set(session, followed);
        return run() as Promise<unknown>;
      });
    } finally {
      this.inWithTransaction.delete(session);
    }
  }

  startTransaction(session: mongo.ClientSession, run: () => unknown): void {
    run();
    const attempted = this.inWithTransaction.get(session);
    // Another attempt is made only if the last is known to have failed.
    attempted?.rolledBack();
    const end = attempted ? undefined : this.host.enterTransaction();
    this.transactions.set(session, { tags: new Set(), followed: attempted ?? end, end });
  }

  /** Also after an error, since a commit whose reply was lost has happened. The tags stay, for it may be tried again. */
  async commitTransaction(session: mongo.ClientSession, run: () => unknown): Promise<unknown> {
    const transaction = this.transactions.get(session);
    let isCommitted = false;
    try {
      const result = await run();
      isCommitted = true;
      return result;
    } finally {
      if (transaction) await Promise.all([this.invalidate([...transaction.tags]), transaction.end?.(isCommitted)]);
    }
  }

  async abortTransaction(session: mongo.ClientSession, run: () => unknown): Promise<unknown> {
    const transaction = this.transactions.get(session);
    // The driver refuses to abort after an attempt to commit.
    if (session.inTransaction()) transaction?.followed?.rolledBack();
    try {
      return await run();
    } finally {
      await transaction?.end?.();
    }
  }

  /** The query is not held up. A load's added tags are judged from its start, so they may come after the rows. */
  private async read(load: LoadContext, tags: Promise<string[] | undefined>, send: () => unknown): Promise<unknown> {
    try {
      return await send();
    } finally {
      const known = await tags;
      if (known) load.addTags(...known);
      else load.keepPrivate();
    }
  }

  /** Also after an error: `insertMany` may have failed halfway, and any reply may have been lost. */
  private async write(tags: string[], session: Operation['session'], run: () => unknown): Promise<unknown> {
    const transaction = session?.inTransaction() ? this.transactionOf(session) : undefined;
    for (const tag of tags) transaction?.tags.add(tag);
    try {
      return await run();
    } finally {
      // 1. A write is called, and not awaited. 2. Its transaction ends. 3. The driver sends it, outside of one.
      if (!transaction || !session?.inTransaction()) await this.invalidate(tags);
    }
  }

  /** It may have started before the cache did. */
  private transactionOf(session: mongo.ClientSession): Transaction {
    const transaction = this.transactions.get(session) ?? { tags: new Set<string>() };
    this.transactions.set(session, transaction);
    return transaction;
  }

  private async invalidate(tags: string[]): Promise<void> {
    if (tags.length > 0) await this.host.invalidateTags(tags);
  }
}
