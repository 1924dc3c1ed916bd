import type { MikroORM } from '@mikro-orm/core';
import type { EnteredTransaction, IntegrationHost } from '../../index.js';
import type { Unhook } from '../../support/hook.js';
import { wrap } from './internals.js';

type Proceed = () => Promise<object>;

/** A transaction or a savepoint. */
interface Level {
  readonly transaction: EnteredTransaction;
  /** A commit whose reply was lost has still happened, whatever rollback follows it. */
  mayBeCommitted?: boolean;
}

/** Tells the cache of an ORM's transactions, which every driver begins and ends on its connection. */
export class Transactions {
  /** By the driver's own object for each, which a manager has as its `transactionContext`. */
  private readonly open = new WeakMap<object, Level>();

  constructor(private readonly host: IntegrationHost) {}

  hookInto(orm: MikroORM): Unhook[] {
    const connection = orm.em.getConnection('write');
    return [
      // Begun in its caller's own async context, a transaction would also cover what the caller does beside it.
      wrap(connection, 'transactional', (_connection, _args, proceed) => Promise.resolve().then(proceed)),
      wrap(connection, 'begin', (_connection, [options], proceed) => this.begin(proceed as Proceed, options)),
      wrap(connection, 'commit', (_connection, [context], proceed) => this.end(proceed, context as object, true)),
      wrap(connection, 'rollback', (_connection, [context], proceed) => this.end(proceed, context as object, false)),
      wrap(connection, 'execute', (_connection, [, , , context], proceed) => this.execute(proceed, context)),
    ];
  }

  isOpen(context: object | undefined): boolean {
    return this.open.has(context!);
  }

  /** A function that begins a transaction can't change its caller's async context. The caller's next use of it can. */
  join(context: object): void {
    this.open.get(context)?.transaction.join();
  }

  private async begin(proceed: Proceed, options: unknown): Promise<object> {
    const { isolationLevel } = (options ?? {}) as { isolationLevel?: string };
    if (isolationLevel === 'read uncommitted') this.host.currentLoad()?.keepPrivate();
    const transaction = this.host.enterTransaction();
    try {
      // Taken for a write, since Knex or MongoDB's driver can be used in it directly.
      const context = await transaction.query(proceed, { writes: true });
      this.open.set(context, { transaction });
      return context;
    } catch (error) {
      await transaction(false);
      throw error;
    }
  }

  private execute(proceed: () => unknown, context: unknown): unknown {
    if (!context) return proceed();
    const level = this.open.get(context);
    if (!level) this.host.currentLoad()?.keepPrivate();
    return level ? level.transaction.query(proceed, {}) : proceed();
  }

  private async end(proceed: () => unknown, context: object, isCommit: boolean): Promise<void> {
    const level = this.open.get(context);
    if (!level) return void (await proceed());
    level.mayBeCommitted ||= isCommit;
    try {
      await proceed();
    } catch (error) {
      // A listener that throws before the commit leaves the transaction open, for a rollback to end.
      if (!isCommit || (context as { isCompleted?(): boolean }).isCompleted?.())
        await this.close(context, level, false);
      throw error;
    }
    if (!level.mayBeCommitted) level.transaction.rolledBack();
    await this.close(context, level, isCommit);
  }

  private close(context: object, { transaction }: Level, isCommitted: boolean): Promise<void> {
    this.open.delete(context);
    return transaction(isCommitted);
  }
}
