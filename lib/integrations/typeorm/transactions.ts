import type { DataSource, QueryRunner } from 'typeorm';
import type { EnteredTransaction, IntegrationHost } from '../../index.js';
import type { Unhook } from '../../support/hook.js';
import { wrap } from './options.js';

type Proceed = () => Promise<unknown>;

/** A transaction or a savepoint. */
interface Level {
  readonly transaction: EnteredTransaction;
  /** True if it was begun as SQL, of which TypeORM knows nothing. */
  readonly isSql: boolean;
  /** A commit whose reply was lost has still happened, whatever rollback follows it. */
  mayBeCommitted: boolean;
}

/** Not the `BEGIN` of a block, as in T-SQL and PL/SQL. */
const BEGIN =
  /^\s*(start\s+transaction\b|begin\s*(;|$)|begin\s+(work|tran|transaction|isolation|read|deferred|immediate|exclusive)\b)/i;
const END = /(?:^|;)\s*(commit|end|rollback|abort)(?:\s+(?:work|tran|transaction))?[\s;]*$/i;
const UNDO = /\b(rollback|abort)\b/i;
/** All but a transaction's own statements, and one `SELECT` that calls no function other than `count` and `set_config`. */
const MAY_WRITE =
  /^(?!\s*(select|start|begin|set|savepoint|release|commit|rollback)\b)|;|\binto\b|\b(?!(select|from|join|on|where|and|or|not|in|count|set_config)\b)\w+["`\]]?\s*\(/i;
/** Shows rows that are not committed, or that are older than the transaction. */
const FOREIGN_VIEW = /\b(read\s+uncommitted|transaction\s+snapshot)\b/i;

/** Tells the cache of each transaction, from its start on, and of the queries in it. */
export function followTransactions(dataSource: DataSource, host: IntegrationHost): Unhook[] {
  const levelsByRunner = new WeakMap<QueryRunner, Level[]>();

  function join(runner: QueryRunner): void {
    for (const { transaction } of levelsByRunner.get(runner) ?? []) transaction.join();
  }

  function enter(runner: QueryRunner, isSql: boolean): Level[] {
    let levels = levelsByRunner.get(runner);
    if (!levels) {
      levelsByRunner.set(runner, (levels = []));
      // A function that starts a transaction and returns the runner can't change its caller's async context. But every
      // use of the runner reads one of these before its first `await`, and so still in its user's context.
      onRead(runner.manager, 'queryRunner', () => join(runner));
      onRead(runner, 'manager', () => join(runner));
    }
    // It began before these hooks were there.
    if (levels.length === 0 && runner.isTransactionActive) host.currentLoad()?.keepPrivate();
    join(runner);
    levels.push({ transaction: host.enterTransaction(), isSql, mayBeCommitted: false });
    return levels;
  }

  function start(proceed: Proceed, runner: QueryRunner, mode: unknown, isSql = false): Promise<unknown> {
    if (FOREIGN_VIEW.test(String(mode))) host.currentLoad()?.keepPrivate();
    const levels = enter(runner, isSql);
    // No rollback or release need follow a start that failed.
    return proceed().catch((error: unknown) => end(levels.splice(-1), false).then(() => Promise.reject(error)));
  }

  async function finish(proceed: Proceed, runner: QueryRunner, isCommit: boolean): Promise<unknown> {
    const levels = levelsByRunner.get(runner) ?? [];
    const level = levels.at(-1);
    if (!level) return proceed();
    level.mayBeCommitted ||= isCommit;
    const result = await proceed().catch(async (error: unknown) => {
      // Otherwise a rollback or the release is still to come.
      if (!runner.isTransactionActive) await end(levels.splice(0), false);
      throw error;
    });
    if (!level.mayBeCommitted) level.transaction.rolledBack();
    await end(levels.splice(runner.isTransactionActive ? -1 : 0), isCommit);
    return result;
  }

  function release(proceed: Proceed, runner: QueryRunner): Promise<unknown> {
    const levels = levelsByRunner.get(runner);
    if (!levels) return proceed();
    return proceed().finally(async () => {
      // SQLite has one runner for all, whose release does nothing.
      if (runner.isReleased || !runner.isTransactionActive) await end(levels.splice(0), false);
    });
  }

  function query(proceed: Proceed, runner: QueryRunner, sql: unknown): Promise<unknown> {
    const level = levelsByRunner.get(runner)?.at(-1);
    const text = typeof sql === 'string' ? sql : '';
    if (!level && !runner.isTransactionActive) {
      return BEGIN.test(text) && !END.test(text) ? start(proceed, runner, text, true) : proceed();
    }
    if (FOREIGN_VIEW.test(text)) host.currentLoad()?.keepPrivate();
    if (level) join(runner);
    else enter(runner, false);
    // The outermost, since a savepoint commits nothing.
    const { transaction } = levelsByRunner.get(runner)![0]!;
    const send: Proceed = () => transaction.query(proceed, { writes: MAY_WRITE.test(text), undoes: UNDO.test(text) });
    const word = level?.isSql ? END.exec(text)?.[1] : undefined;
    return word ? finish(send, runner, /commit|end/i.test(word)) : send();
  }

  // On the prototype, for the runners that exist already. A runner takes no connection until it is used. A subscriber
  // would not do: it hears of no stream, and only some drivers tell it of queries.
  const prototype = Object.getPrototypeOf(dataSource.createQueryRunner()) as QueryRunner;
  const on = (name: keyof QueryRunner & string, around: typeof query): Unhook =>
    wrap<QueryRunner>(prototype, name, (runner, [sql], proceed) =>
      runner.connection === dataSource ? around(proceed as Proceed, runner, sql) : proceed(),
    );

  return [
    on('startTransaction', start),
    on('commitTransaction', (proceed, runner) => finish(proceed, runner, true)),
    on('rollbackTransaction', (proceed, runner) => finish(proceed, runner, false)),
    on('release', release),
    on('query', query),
    on('stream', query),
    // Begun in its caller's own async context, a transaction would also cover what the caller does beside it.
    wrap(dataSource.manager, 'transaction', (_manager, _args, proceed) => Promise.resolve().then(proceed)),
  ];
}

async function end(levels: Level[], isCommitted: boolean): Promise<void> {
  for (const { transaction } of levels.reverse()) await transaction(isCommitted);
}

/** Another cache's listener may be there already. */
function onRead(owner: object, name: string, listener: () => void): void {
  const before = Object.getOwnPropertyDescriptor(owner, name);
  let value: unknown = before?.value;
  const read = before?.get?.bind(owner) ?? ((): unknown => value);
  Object.defineProperty(owner, name, {
    get: (): unknown => (listener(), read()),
    set: before?.set?.bind(owner) ?? ((next: unknown): void => void (value = next)),
    configurable: true,
  });
}
