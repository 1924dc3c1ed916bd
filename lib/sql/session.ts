import type { TransactionStmt } from 'libpg-query';
import type { Effect, Write } from './effect.js';

/** Settings that can stand for a tenant or a user. One with a dot is the app's own; `set_config` is one of unknown name. */
const DECIDING = /^(search_path|role|session_authorization|set_config)$|\./;
const OUTLASTS_RESET_ALL = ['role', 'session_authorization'];

/** Follows one connection by its SQL: what it has set, and the writes that its transaction has yet to commit. */
export class Session {
  /** The names of the settings that it has changed, and whether each ends with the transaction. */
  readonly settings = new Map<string, boolean>();
  /** The loads that began its transaction, if it is in one. To any other its snapshot may be too old. */
  private owners: readonly object[] | undefined;
  private pending = new Set<Write>();
  private savepoints: { name: string | undefined; size: number }[] = [];

  get isInTransaction(): boolean {
    return this.owners !== undefined;
  }

  isInTransactionOfOther(load: object): boolean {
    return this.owners?.includes(load) === false;
  }

  begin(loads: readonly object[]): void {
    this.owners ??= loads;
  }

  /** Notes what a statement sets, which may bear on its own result. */
  set({ settings, statement: { resets } }: Effect, values: readonly unknown[], hasFailed: boolean): void {
    const valueOf = (given: unknown): string => String(typeof given === 'number' ? values[given - 1] : given);
    for (const setting of settings) {
      const name = valueOf(setting.name).toLowerCase();
      const isLocal = valueOf(setting.isLocal) === 'true' && this.settings.get(name) !== false;
      if (name === 'transaction snapshot') this.owners &&= [];
      // Libraries set a time zone as they connect. One for a single transaction is a user's.
      if (DECIDING.test(name) || (name === 'timezone' && isLocal)) this.settings.set(name, isLocal);
    }
    // A rollback would bring the value back.
    if (resets === undefined || hasFailed || this.isInTransaction) return;
    for (const name of this.settings.keys()) {
      if (name === resets || (resets === 'all' && !OUTLASTS_RESET_ALL.includes(name))) this.settings.delete(name);
    }
  }

  hold(writes: Iterable<Write>): void {
    for (const write of writes) this.pending.add(write);
  }

  /**
   * Gives the writes that a statement has, or may have, committed. It can't be told how far a query got before it failed,
   * and a COMMIT whose reply was lost has still happened. So after a failure any end counts as a commit, and nothing else counts.
   */
  control(statement: TransactionStmt, loads: readonly object[], hasFailed: boolean): Write[] {
    const { kind, chain = false, savepoint_name: name } = statement;
    if (kind === 'TRANS_STMT_COMMIT' || kind === 'TRANS_STMT_ROLLBACK' || kind === 'TRANS_STMT_PREPARE') {
      const writes = this.end();
      if (chain && !hasFailed) this.begin(loads);
      return kind === 'TRANS_STMT_COMMIT' || hasFailed ? writes : [];
    }
    if (hasFailed) return [];
    if (kind === 'TRANS_STMT_BEGIN' || kind === 'TRANS_STMT_START') this.begin(loads);
    else if (kind === 'TRANS_STMT_SAVEPOINT') this.savepoints.push({ name, size: this.pending.size });
    else this.leaveSavepoint(name, kind === 'TRANS_STMT_ROLLBACK_TO');
    return [];
  }

  /** Ends its transaction, or the one that a query outside any makes, and gives that one's writes. */
  end(): Write[] {
    const writes = [...this.pending];
    this.pending.clear();
    this.savepoints = [];
    this.owners = undefined;
    for (const [name, isLocal] of this.settings) if (isLocal) this.settings.delete(name);
    return writes;
  }

  /** A savepoint outlives a rollback to it. */
  private leaveSavepoint(name: string | undefined, isRollback: boolean): void {
    const index = this.savepoints.findLastIndex((savepoint) => savepoint.name === name);
    if (index < 0) return;
    if (isRollback) this.pending = new Set([...this.pending].slice(0, this.savepoints[index]!.size));
    this.savepoints.length = isRollback ? index + 1 : index;
  }
}
