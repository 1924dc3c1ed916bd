import { AsyncLocalStorage } from 'node:async_hooks';
import type { LoadScope } from '../engine/scope/load-scope.js';
import { enterIfResumed } from '../support/resume.js';
import type { EnteredTransaction, OpenTransaction } from './cache-integration.js';
import type { CacheContext } from './stampede.options.js';

/** A write to the cache that is left for a transaction's end. It never rejects. */
type Repeat = () => Promise<void>;

/** A `set` that waits for the commit. */
export interface PendingSet {
  /** Of its address. */
  readonly id: string;
  /** Gives a copy of the value as it was when it was set. */
  readonly value: () => unknown;
  readonly store: Repeat;
  /** Takes the place of `store` where it can't be told whether the value's rows were committed. */
  readonly remove: Repeat;
}

type Step = Repeat | PendingSet;

interface Transaction {
  readonly owner: object;
  /** Whether the module found its ORM by itself. */
  readonly isFound: boolean;
  /** Missing once it has ended. */
  steps: Step[] | undefined;
  /** The load that began it. */
  readonly load: LoadScope | undefined;
  /** Whether that load has queried it. */
  isQueried?: boolean;
  hasWritten?: boolean;
}

/** The transactions that cover an async context, from the innermost. */
interface Link {
  readonly transaction: Transaction;
  readonly outer: Link | undefined;
}

/** One for all apps, since each one that is used slows every promise. */
const storage = new AsyncLocalStorage<Link | undefined>();

const isRepeat = (step: Step): step is Repeat => typeof step === 'function';
const inDoubt = (step: Step): Repeat => (isRepeat(step) ? step : step.remove);

/** Knows whether the call at hand is in a transaction, by the app's `context` or by an integration's word. */
export class Transactions {
  private isUsed = false;

  constructor(
    private readonly context: CacheContext,
    private readonly currentLoad: () => LoadScope | undefined,
  ) {}

  /**
   * For before an integration can begin one. Until a storage is first used, Node 20 gives all promises one async
   * context, so the first transaction would also cover the calls that were waiting beside it.
   */
  prepare(): void {
    storage.enterWith(storage.getStore());
  }

  get isOpen(): boolean {
    return this.current() !== undefined || Boolean(this.context.bypass?.());
  }

  /**
   * Whether `get` gives nothing and `set` deletes. An app that has set up no transactions may keep values in the cache
   * alone, so one that was found for it does neither.
   */
  get hidesValues(): boolean {
    return this.current()?.isFound === false || Boolean(this.context.bypass?.());
  }

  /** Says whether there is a transaction after which `repeat` will run. */
  afterCommit(repeat: Repeat): boolean {
    const { bypass, afterCommit } = this.context;
    const isDeferred = this.current()?.steps?.push(repeat) !== undefined;
    if (!afterCommit || !bypass?.()) return isDeferred;
    afterCommit(repeat);
    return true;
  }

  /** For a call in a transaction that doesn't hide values. */
  setAfterCommit(set: PendingSet): void {
    this.current()?.steps?.push(set);
  }

  /** What the transactions at hand have set at an address. An invalidation that came later may have been meant for it. */
  pendingAt(id: string): { value: unknown } | undefined {
    let isInvalidated = false;
    for (let link = this.isUsed ? storage.getStore() : undefined; link; link = link.outer) {
      for (const step of this.isOwnAndOpen(link) ? link.transaction.steps!.toReversed() : []) {
        if (isRepeat(step)) isInvalidated = true;
        else if (step.id === id) return { value: isInvalidated ? undefined : step.value() };
      }
    }
    return undefined;
  }

  async run<Result>(work: (transaction: OpenTransaction) => PromiseLike<Result>, isFound: boolean): Promise<Result> {
    const link = this.begin(isFound);
    let isCommitted = false;
    try {
      // A lazy query starts when its `then` is called, which must be under the transaction too.
      const result = await storage.run(link, async () => work(this.handleOf(link)));
      isCommitted = true;
      return result;
    } finally {
      await this.end(link, isCommitted);
    }
  }

  enter(isFound: boolean): EnteredTransaction {
    const link = this.begin(isFound);
    storage.enterWith(link);
    return Object.assign((isCommitted?: boolean) => this.end(link, isCommitted === true), this.handleOf(link));
  }

  private begin(isFound: boolean): Link {
    this.isUsed = true;
    return linkTo({ owner: this, isFound, steps: [], load: this.currentLoad() });
  }

  private handleOf({ transaction, outer }: Link): OpenTransaction {
    return {
      join(): void {
        let link = storage.getStore();
        while (link && link.transaction !== transaction) link = link.outer;
        if (!link && transaction.steps) storage.enterWith(linkTo(transaction));
      },
      query: async <Result>(send: () => Result, { writes = false, undoes = false }): Promise<Awaited<Result>> => {
        const load = this.currentLoad();
        if (load && (load !== transaction.load || !transaction.steps)) load.dependencies.isPrivate = true;
        else if (load && !transaction.isQueried) {
          transaction.isQueried = true;
          load.openTransactions++;
        }
        transaction.hasWritten ||= writes;
        if (undoes) undoWrites(transaction);
        try {
          return await send();
        } catch (error) {
          // PostgreSQL will answer the commit by rolling back, with no error.
          undoWrites(transaction);
          throw error;
        }
      },
      rolledBack: (): void => {
        undoWrites(transaction);
        // A value may stand for rows of the outer transaction, which can still commit.
        const hasOuter = this.innermostOf(outer) !== undefined;
        transaction.steps &&= hasOuter ? transaction.steps.map(inDoubt) : transaction.steps.filter(isRepeat);
      },
    };
  }

  /**
   * Also after an error, since a commit whose reply was lost has still happened. An inner transaction may have been
   * its own or a savepoint, so its invalidations run both now and after the outer one, and its values wait for that.
   */
  private async end({ transaction, outer }: Link, isCommitted: boolean): Promise<void> {
    if (!isCommitted) undoWrites(transaction);
    if (transaction.isQueried && transaction.steps) transaction.load!.openTransactions--;
    const left = transaction.steps ?? [];
    transaction.steps = undefined;
    const steps = isCommitted ? left : left.map(inDoubt);
    const around = this.innermostOf(outer);
    if (around) for (const step of steps) around.steps!.push(step);

    // Invalidations go together, but none may pass a `set`, nor be passed by one.
    let running: Promise<void>[] = [];
    for (const step of around ? steps.map(inDoubt) : steps) {
      if (isRepeat(step)) running.push(step());
      else {
        await Promise.all(running);
        running = [];
        await step.store();
      }
    }
    await Promise.all(running);
  }

  private current(): Transaction | undefined {
    if (!this.isUsed) return undefined;
    enterIfResumed();
    return this.innermostOf(storage.getStore());
  }

  private innermostOf(link: Link | undefined): Transaction | undefined {
    while (link && !this.isOwnAndOpen(link)) link = link.outer;
    return link?.transaction;
  }

  private isOwnAndOpen({ transaction }: Link): boolean {
    return transaction.steps !== undefined && transaction.owner === this;
  }
}

/** The load may hold rows that were never committed. */
function undoWrites({ load, hasWritten, isQueried, steps }: Transaction): void {
  if (steps && hasWritten && isQueried && load?.isRunning) load.dependencies.isPrivate = true;
}

function linkTo(transaction: Transaction): Link {
  let outer = storage.getStore();
  while (outer && !outer.transaction.steps) outer = outer.outer;
  return { transaction, outer };
}
