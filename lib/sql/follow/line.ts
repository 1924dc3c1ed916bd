import type { Client, QueryConfig } from 'pg';
import { ask } from '../connection.js';
import { AS_TEXT, claimSessionSql, PLAN_ONCE } from '../own-session.js';

/** A connection that has died in silence is given up after this long. */
const DEADLINE = 5000;
/** Whatever the role's defaults. A serializable reader could make a writer fail. */
const PLAINLY = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED READ WRITE; ';
/** For the prepared statements, of which none writes. */
const SETTINGS = [['default_transaction_isolation', 'read committed'], ...PLAN_ONCE] as const;
/** Those would slow the queries of the catalog. */
const PLAN_AS_USUAL = PLAN_ONCE.map(([name]) => `SET LOCAL ${name} TO DEFAULT; `).join('');

type Socket = { ref(): void; unref(): void };

interface Open {
  readonly client: Client;
  readonly ready: Promise<unknown>;
  /** Whether a session of the server is its own for good. Missing until that matters. */
  isDirect?: boolean;
}

/** One connection of the cache's own, made when it is needed. Through a pooler it keeps no state in its session. */
export class Line {
  private open: Open | undefined;
  private isClosed = false;

  constructor(private readonly newClient: () => Client) {}

  /** Gives the first value of the last statement. */
  ask(sql: string): Promise<string> {
    return this.use(({ client, isDirect }) => ask(client, PLAINLY + (isDirect ? PLAN_AS_USUAL : '') + sql));
  }

  /** Gives the row of a read that has a name, as text. Through a pooler it is not run, and gives none. */
  askPrepared<Row extends object>(statement: QueryConfig): Promise<Row | undefined> {
    return this.use(async (open) => {
      open.isDirect ??= (await ask(open.client, PLAINLY + claimSessionSql(open.client, SETTINGS))) === 't';
      if (!open.isDirect) return undefined;
      return (await open.client.query<Row>({ ...statement, types: AS_TEXT })).rows[0];
    });
  }

  close(): void {
    this.isClosed = true;
    if (this.open) this.drop(this.open.client);
  }

  /** One may run at a time. The process stays alive for it, and for nothing else here. */
  private async use<T>(work: (open: Open) => Promise<T>): Promise<T> {
    if (this.isClosed) throw new Error('The cache is closed.');
    const open = (this.open ??= this.connect());
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`No answer within ${DEADLINE} ms.`)), DEADLINE);
    });
    try {
      return await Promise.race([open.ready.then(() => work(open)), late]);
    } catch (error) {
      if ((error as { severity?: unknown }).severity !== 'ERROR') this.drop(open.client);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private connect(): Open {
    const client = this.newClient();
    client.on('error', () => this.drop(client));
    // pg never settles an attempt that was called off.
    const ended = new Promise((_, reject) => client.once('end', () => reject(new Error('Connection terminated'))));
    const connected = client.connect().then(() => (client as Client & Partial<Socket>).unref?.());
    return { client, ready: Promise.race([connected, ended]) };
  }

  /** Says goodbye, and waits for no answer. */
  private drop(client: Client): void {
    if (this.open?.client !== client) return;
    this.open = undefined;
    client.end().catch(() => {});
    client.connection?.stream.destroy();
  }
}
