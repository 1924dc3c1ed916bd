import type { Client } from 'pg';
import { missingPackage } from '../policy/checks.js';
import { AS_TEXT, claimSessionSql, PLAN_ONCE } from '../sql/own-session.js';
import type { Server } from './options.js';

/** Each field is the server's own text. */
export type Row = readonly string[];

/** What went wrong, with its SQLSTATE or system `code`. */
export type Failure = Error & { readonly code?: string };

/** Gives the function that starts a connection. `pg` is loaded here, so that its absence can be explained. */
export async function loadDriver({ options }: Server): Promise<() => Connection> {
  const { default: pg } = await import('pg').catch(() => {
    throw missingPackage('postgresStore', 'pg');
  });
  const config = { fallback_application_name: 'nestjs-stampede', ...options, types: AS_TEXT, binary: false };
  return () => new Connection(new pg.Client(config));
}

/** One client, from its attempt to connect until its end. It keeps the process alive only while it is waited for. */
export class Connection {
  readonly startedAt = performance.now();
  readonly ready: Promise<void>;
  /** Resolves once it is of no more use, for whatever reason. */
  readonly ended: Promise<void>;
  hasEnded = false;
  /** Whether a session of the server is its own for good. Behind a pooler, what it sets or prepares could go to others. */
  isDirect = false;
  private readonly names = new Map<string, string>();
  private onEnd!: () => void;

  constructor(private readonly client: Client) {
    this.ended = new Promise((resolve) => (this.onEnd = resolve));
    client.on('error', () => this.end());
    // pg never settles an attempt that was called off.
    const calledOff = this.ended.then(() => Promise.reject(new Error('Connection terminated')));
    this.ready = Promise.race([client.connect(), calledOff])
      .then(() => this.setUp())
      .catch((error: Failure) => {
        this.end();
        throw withoutDetails(error);
      });
  }

  private get socket(): { ref(): void; unref(): void } {
    return this.client as Client & Connection['socket'];
  }

  /** One may run at a time. A statement with `values`, of which there are a handful, is prepared if it can be. */
  async query(text: string, values?: readonly unknown[]): Promise<Row[]> {
    if (values && this.isDirect && !this.names.has(text)) this.names.set(text, `stampede_${this.names.size}`);
    const name = this.names.get(text);
    this.socket.ref();
    try {
      return (await this.client.query<string[]>({ name, text, values: values as unknown[], rowMode: 'array' })).rows;
    } catch (error) {
      // The server's last word comes before the end of its socket.
      if ((error as { severity?: string }).severity === 'FATAL') this.end();
      throw withoutDetails(error as Failure);
    } finally {
      this.socket.unref();
    }
  }

  onNotification(listener: (channel: string, payload: string) => void): void {
    this.client.on('notification', ({ channel, payload = '' }) => listener(channel, payload));
  }

  /** Says goodbye, so that the server logs no lost client, and waits for no answer. */
  end(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.client.end(() => {});
    this.client.connection.stream.destroy();
    this.onEnd();
  }

  private async setUp(): Promise<void> {
    const [claimed] = await this.query(claimSessionSql(this.client, PLAN_ONCE));
    this.isDirect = claimed![0] === 't';
  }
}

/** The other fields of pg's errors can quote a row. That for a host with several addresses has no message. */
function withoutDetails({ message, code }: Failure): Failure {
  return Object.assign(new Error(message || code), { code });
}
