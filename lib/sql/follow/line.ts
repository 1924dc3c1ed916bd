import type { Client } from 'pg';
import { ask } from '../connection.js';

/** A connection that has died in silence is given up after this long. */
const DEADLINE = 5000;
/** Whatever the role's defaults. A serializable reader could make a writer fail. */
const PLAINLY = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED READ WRITE; ';

type Socket = { ref(): void; unref(): void };

/** One connection of the cache's own, made when it is needed. It keeps no state in its session, so it works through a pooler. */
export class Line {
  private open: { readonly client: Client; readonly ready: Promise<unknown> } | undefined;
  private isClosed = false;

  constructor(private readonly newClient: () => Client) {}

  /** One may run at a time. The process stays alive for it, and for nothing else here. */
  async ask(sql: string): Promise<string> {
    if (this.isClosed) throw new Error('The cache is closed.');
    const { client, ready } = (this.open ??= this.connect());
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`No answer within ${DEADLINE} ms.`)), DEADLINE);
    });
    try {
      return await Promise.race([ready.then(() => ask(client, PLAINLY + sql)), late]);
    } catch (error) {
      if ((error as { severity?: unknown }).severity !== 'ERROR') this.drop(client);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.isClosed = true;
    if (this.open) this.drop(this.open.client);
  }

  private connect(): NonNullable<Line['open']> {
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
