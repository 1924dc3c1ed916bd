import { Deferred } from '../support/deferred.js';
import type { Connection, Failure, Row } from './connection.js';
import type { Server } from './options.js';

/** Under a stricter default isolation than READ COMMITTED, a statement that meets another's write is rolled back. */
const SERIALIZATION_FAILURE = '40001';
const MAX_ATTEMPTS = 20;
/** After a further connection was refused, those that are open do the work for this long. */
const GROWTH_PAUSE = 5000;

/**
 * A few connections, used in turn so that none sits idle until a firewall forgets it. Unlike in pg's own pool, a query
 * takes whichever is free first, so it neither waits for a new one nor fails with it when the server has no room.
 */
export class Pool {
  private readonly connections = new Set<Connection>();
  private readonly idle = new Set<Connection>();
  private readonly waiters: Deferred<Connection>[] = [];
  private connecting: Connection | undefined;
  private refusedAt = -Infinity;
  private isClosed = false;

  constructor(
    readonly connect: () => Connection,
    private readonly limits: Server['options'],
  ) {}

  /** Runs one statement, as a transaction of its own. */
  async query(text: string, values?: readonly unknown[]): Promise<Row[]> {
    const connection = await this.acquire();
    try {
      for (let attempt = 1; ; attempt++) {
        try {
          return await connection.query(text, values);
        } catch (error) {
          if ((error as Failure).code !== SERIALIZATION_FAILURE || attempt === MAX_ATTEMPTS) throw error;
        }
      }
    } finally {
      this.release(connection);
    }
  }

  /** Fails every query and drops what may be dead. A new connection stays, or one that is slow to make would never be used. */
  reset(): void {
    this.failWaiters(new Error('Connection terminated'));
    for (const connection of this.connections) {
      const isNew = performance.now() - connection.startedAt < this.limits.connectionTimeoutMillis;
      const isBusy = connection !== this.connecting && !this.idle.has(connection);
      if (isBusy || !isNew) this.drop(connection);
    }
  }

  close(): void {
    this.isClosed = true;
    this.failWaiters(new Error('Connection terminated'));
    for (const connection of this.connections) this.drop(connection);
  }

  private acquire(): Connection | Promise<Connection> {
    if (this.isClosed) throw new Error('The store is closed');
    for (const connection of this.idle) {
      this.idle.delete(connection);
      return connection;
    }
    const waiter = new Deferred<Connection>();
    this.waiters.push(waiter);
    this.grow();
    return waiter.promise;
  }

  private release(connection: Connection): void {
    if (connection.hasEnded) return;
    const waiter = this.waiters.shift();
    if (waiter) waiter.resolve(connection);
    else this.idle.add(connection);
  }

  private grow(): void {
    const { size } = this.connections;
    if (this.connecting || this.waiters.length === 0 || size >= this.limits.max) return;
    if (size > 0 && performance.now() - this.refusedAt < GROWTH_PAUSE) return;
    void this.addConnection().then(() => this.grow());
  }

  private async addConnection(): Promise<void> {
    let connection: Connection | undefined;
    try {
      connection = this.connecting = this.connect();
      this.connections.add(connection);
      await connection.ready;
      void connection.ended.then(() => this.replace(connection!));
      this.release(connection);
    } catch (error) {
      if (connection && !this.connections.delete(connection)) return;
      if (this.connections.size > 0) this.refusedAt = performance.now();
      else this.failWaiters(error);
    } finally {
      this.connecting = undefined;
    }
  }

  private replace(connection: Connection): void {
    this.drop(connection);
    this.grow();
  }

  private drop(connection: Connection): void {
    this.connections.delete(connection);
    this.idle.delete(connection);
    connection.end();
  }

  private failWaiters(error: unknown): void {
    for (const waiter of this.waiters.splice(0)) waiter.reject(error);
  }
}
