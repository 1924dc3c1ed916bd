import slotOf from 'cluster-key-slot';
import type { Redis } from 'ioredis';
import { setTimeout as pause } from 'node:timers/promises';
import { WaitGroup } from '../../../support/wait-group.js';
import { CacheUnavailableError } from '../../../errors.js';
import { keepAlive } from './keep-alive.js';
import { asTexts } from './replies.js';
import type { Script } from './script.js';
import type { ServerClock } from '../../../support/server-clock.js';
import { type Argument, Redirect, type Server } from './server.js';
import type { Topology } from './topology.js';

/** Small enough that Redis works on one batch while this process reads the last, and that no script runs for long. */
const MAX_ITEMS = 32;
const MAX_BYTES = 256 * 1024;
/** What an item counts for, apart from its value. */
const ITEM_BYTES = 100;
/** A deadline leaves time for what is queued ahead to go at 1 MB a second, up to `LONGEST_QUEUE`. */
const QUEUE_BYTES_PER_MILLISECOND = 1000;
const LONGEST_QUEUE = 10_000;
/** After this many, the call acts as in an outage. */
const MAX_REDIRECTS = 8;
const TRY_AGAIN_PAUSE = 20;

/** Plain reads, which need no script. */
export const MGET = 'MGET';
type Operation = Script | typeof MGET;

export type Parse<T> = (reply: unknown, clock: ServerClock) => T;

interface Item {
  readonly keys: readonly [string, ...string[]];
  readonly args: readonly Argument[];
  readonly parse: Parse<unknown>;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

interface Batch {
  readonly items: [Item, ...Item[]];
  bytes: number;
}

/** Sends what is asked in one turn of the event loop as one command for each operation, and for each slot if need be. */
export class Batcher {
  private open = new Map<Operation, Map<number, Batch>>();
  private readonly pending = new WaitGroup();
  private pendingBytes = 0;
  private hasSlots: boolean;
  private maxItems = MAX_ITEMS;
  private isFlushDue = false;

  constructor(
    private readonly topology: Topology,
    private readonly timeout: number,
  ) {
    this.hasSlots = topology.hasSlots;
  }

  /** Rejects with a `CacheUnavailableError`. */
  run<T>(operation: Operation, keys: Item['keys'], args: readonly Argument[], parse: Parse<T>): Promise<T> {
    return this.runForBytes(operation, keys, args, (reply, clock) => parse(asTexts(reply), clock));
  }

  /** The same, but `parse` is given buffers in place of texts. */
  runForBytes<T>(operation: Operation, keys: Item['keys'], args: readonly Argument[], parse: Parse<T>): Promise<T> {
    return new Promise((resolve, reject) => this.add(operation, { keys, args, parse, resolve, reject }));
  }

  /** Resolves when all that was asked has been answered or has failed. */
  drain(): Promise<void> {
    this.flush();
    return this.pending.wait();
  }

  private add(operation: Operation, item: Item): void {
    let batches = this.open.get(operation);
    if (!batches) this.open.set(operation, (batches = new Map<number, Batch>()));
    const slot = this.hasSlots ? slotOf(item.keys[0]) : 0;
    let batch = batches.get(slot);
    if (batch) batch.items.push(item);
    else batches.set(slot, (batch = { items: [item], bytes: 0 }));
    batch.bytes += bytesOf(item);

    if (batch.items.length >= this.maxItems || batch.bytes >= MAX_BYTES) {
      batches.delete(slot);
      void this.send(operation, batch);
    } else if (!this.isFlushDue) {
      this.isFlushDue = true;
      setImmediate(() => this.flush());
    }
  }

  private flush(): void {
    this.isFlushDue = false;
    for (const [operation, batches] of this.open)
      for (const batch of batches.values()) void this.send(operation, batch);
    // Not `clear`, which would keep the batches alive: see `SingleFlight`.
    this.open = new Map();
  }

  /** A batch keeps its deadline through every wait for a connection, and every redirect. */
  private async send(operation: Operation, batch: Batch, deadline = this.deadlineFor(batch)): Promise<void> {
    const { items, bytes } = batch;
    const [key] = items[0].keys;
    const letExit = keepAlive();
    this.pending.add();
    this.pendingBytes += bytes;
    try {
      const found = this.topology.serverFor(key);
      let server = found instanceof Promise ? await found : found;
      for (let redirects = 0, isAsking = false; ; redirects++) {
        try {
          const replies = await server.send(
            (client) => command(client, server, operation, items, isAsking, deadline),
            key,
            bytes,
          );
          items.forEach((item, index) => item.resolve(item.parse(replies[index], server.clock) as never));
          return;
        } catch (error) {
          if (!(error instanceof Redirect)) throw error;
          if (error.kind === 'CROSSSLOT') return this.splitBySlot(operation, items, deadline);
          // An invalidation that gives up is an outage, so it waits for its slot to arrive.
          const mayWait = error.kind === 'TRYAGAIN' && operation !== MGET && operation.invalidates;
          if (mayWait ? performance.now() >= deadline : redirects === MAX_REDIRECTS)
            throw new CacheUnavailableError("the key's slot is being moved");
          if (mayWait) redirects--;
          if (error.kind === 'TRYAGAIN') {
            await pause(TRY_AGAIN_PAUSE);
            continue;
          }
          isAsking = error.kind === 'ASK';
          server = await this.topology.follow(error.address, server, isAsking ? undefined : key);
        }
      }
    } catch (error) {
      for (const item of items) item.reject(error);
    } finally {
      this.pendingBytes -= bytes;
      this.pending.done();
      letExit();
    }
  }

  private deadlineFor({ bytes }: Batch): number {
    const queue = Math.min((this.pendingBytes + bytes) / QUEUE_BYTES_PER_MILLISECOND, LONGEST_QUEUE);
    return performance.now() + this.timeout + queue;
  }

  /** Some hosted Redis is one server with cluster mode on, and shows it only by this error. */
  private splitBySlot(operation: Operation, items: Batch['items'], deadline: number): void {
    if (items.length === 1)
      throw new CacheUnavailableError('the server does not keep the records of one key in one slot');
    // It has its own idea of a slot, as Redis Enterprise has for a key with several braces.
    if (new Set(items.map(({ keys }) => slotOf(keys[0]))).size === 1) this.maxItems = 1;
    this.hasSlots = true;
    for (const item of items) void this.send(operation, { items: [item], bytes: bytesOf(item) }, deadline);
  }
}

/** Only a value can be large, and it comes last. */
function bytesOf({ args }: Item): number {
  const last = args.at(-1);
  return ITEM_BYTES + (typeof last === 'string' ? last.length : 0);
}

function command(
  client: Redis,
  server: Server,
  operation: Operation,
  items: Item[],
  isAsking: boolean,
  deadline: number,
): Promise<unknown[]> {
  const keys: string[] = [];
  const args: Argument[] = [];
  for (const item of items) {
    keys.push(...item.keys);
    args.push(...item.args);
  }
  // Its failure shows in the command that follows.
  if (isAsking) client.asking().catch(() => {});
  return operation === MGET ? client.mgetBuffer(keys) : server.evaluate(client, operation, keys, args, deadline);
}
