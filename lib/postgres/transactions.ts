// Follows the transactions of `pg` connections by what the server says of them, so it needs to know no library and no SQL.
import type { EnteredTransaction, IntegrationHost } from '../index.js';
import type { Tap, TappedClient, TappedQuery, TappedResult } from '../sql/tap.js';
import { resumeWith } from '../support/resume.js';

/** Shows rows that are older than the transaction. */
const FOREIGN_VIEW = /\btransaction\s+snapshot\b/i;
/** The status that the server sends after each query, outside a transaction. */
const IDLE = 'I';

/** Of all caches, since only the outermost tap is the one that resumes a caller. */
const openByClient = new WeakMap<TappedClient, Set<EnteredTransaction>>();

/** Tells the cache of each transaction, and of the queries in it, until `stopped` aborts. */
export function followTransactions(host: IntegrationHost, stopped: AbortSignal): Tap {
  const sessions = new WeakMap<TappedClient, Session>();
  return (query) => {
    let session = sessions.get(query.client);
    if (!session) sessions.set(query.client, (session = new Session(query.client, host, stopped)));
    return session.run(query);
  };
}

class Session {
  private transaction: EnteredTransaction | undefined;
  private isIdle = true;
  /** A query was, or may have been, in a transaction if this grows while it is under way. */
  private answersInTransaction = 0;
  private running = 0;

  constructor(
    private readonly client: TappedClient,
    private readonly host: IntegrationHost,
    stopped: AbortSignal,
  ) {
    if (!openByClient.has(client)) openByClient.set(client, new Set());
    const onEnd = (): void => this.note(true);
    const onReady = ({ status }: { status: string }): void => {
      this.note(status === IDLE);
      // A pool may outlast many apps, as in a test suite.
      if (stopped.aborted && !this.transaction) client.connection.off('readyForQuery', onReady).off('end', onEnd);
    };
    client.connection.on('readyForQuery', onReady).once('end', onEnd);
  }

  async run({ text = '', isStreamed, send }: TappedQuery): Promise<TappedResult> {
    const answersBefore = this.answersInTransaction;
    // A stream's loader may return before the stream has ended, and a query ahead of it may begin a transaction.
    if (isStreamed && this.transaction) void this.transaction.query(() => {}, {});
    else if (isStreamed && this.running > 0) this.host.currentLoad()?.keepPrivate();

    this.running++;
    const [outcome] = await Promise.allSettled([(async () => send())()]);
    this.running--;
    if (this.transaction || this.answersInTransaction > answersBefore) {
      await this.account(text, outcome.status === 'fulfilled' ? commandsOf(outcome.value) : undefined);
    }
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  /** For a query of a transaction, which has no `commands` if it failed. */
  private async account(text: string, commands: string[] | undefined): Promise<void> {
    const isBegun = this.transaction ?? commands?.some((command) => command === 'BEGIN' || command === 'START');
    if (!isBegun || FOREIGN_VIEW.test(text)) this.host.currentLoad()?.keepPrivate();
    const open = openByClient.get(this.client)!;
    open.add((this.transaction ??= this.host.enterTransaction()));
    // Any statement may call a function that writes. The commit of a transaction that has failed is answered with ROLLBACK.
    void this.transaction.query(() => {}, { writes: true, undoes: !commands || commands.includes('ROLLBACK') });
    await (this.endIfIdle(commands?.at(-1) === 'COMMIT') ?? resumeUnder(open));
  }

  /** The caller of a query that fails is answered before the server has sent its status. */
  private note(isIdle: boolean): void {
    this.isIdle = isIdle;
    if (!isIdle) this.answersInTransaction++;
    void this.endIfIdle(false);
  }

  private endIfIdle(isCommitted: boolean): Promise<void> | undefined {
    const { transaction } = this;
    if (!transaction || !this.isIdle || this.running > 0) return undefined;
    this.transaction = undefined;
    openByClient.get(this.client)!.delete(transaction);
    return transaction(isCommitted);
  }
}

function commandsOf(result: TappedResult): string[] {
  return [result ?? []].flat().map(({ command }) => command);
}

/** A library sends BEGIN many `await`s below the function that then calls the app's callback. */
function resumeUnder(transactions: ReadonlySet<EnteredTransaction>): Promise<void> {
  return resumeWith(() => transactions.forEach((transaction) => transaction.join()));
}
