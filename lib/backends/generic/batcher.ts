import { Deferred } from '../../support/deferred.js';

/** More records or bytes than this are split into further calls. */
export const MAX_BATCH = 256;
export const MAX_BATCH_BYTES = 1024 * 1024;
/** More would only queue inside the store, where waiting looks like an outage. */
const MAX_CALLS = 4;

interface Waiting<Item, Result> extends Deferred<Result> {
  item: Item;
  result?: Result;
}

/** Gathers one turn's operations, and those that come while the store is busy, into few calls. */
export class Batcher<Item, Result> {
  private readonly waiting = new Map<string, Waiting<Item, Result>>();
  private calls = 0;
  private isDue = false;

  constructor(
    private readonly defer: (run: () => void) => void,
    private readonly bytesOf: (item: Item) => number,
    private readonly send: (items: Item[], bytes: number) => Promise<readonly Result[]>,
    private readonly order?: (one: Item, other: Item) => number,
  ) {}

  /** Joins one of the same name that has not been sent yet. */
  add(name: string, item: Item): Promise<Result> {
    let waiting = this.waiting.get(name);
    if (!waiting) {
      waiting = new Deferred() as Waiting<Item, Result>;
      waiting.item = item;
      this.waiting.set(name, waiting);
      this.flushSoon();
    }
    return waiting.promise;
  }

  private flushSoon(): void {
    if (this.isDue || this.waiting.size === 0) return;
    this.isDue = true;
    this.defer(() => {
      this.isDue = false;
      while (this.waiting.size > 0 && this.calls < MAX_CALLS) void this.sendNext();
    });
  }

  private async sendNext(): Promise<void> {
    const { order } = this;
    const batch: Waiting<Item, Result>[] = [];
    let bytes = 0;
    for (const [name, waiting] of this.waiting) {
      this.waiting.delete(name);
      bytes += this.bytesOf(waiting.item);
      if (batch.push(waiting) === MAX_BATCH || bytes >= MAX_BATCH_BYTES) break;
    }
    const sent = order ? batch.toSorted((one, other) => order(one.item, other.item)) : batch;
    this.calls++;
    try {
      const items = sent.map(({ item }) => item);
      const results = await this.send(items, bytes);
      sent.forEach((waiting, index) => (waiting.result = results[index]));
      // In the order asked, which is the one that a batch's loader gets its ids in.
      for (const { resolve, result } of batch) resolve(result!);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.calls--;
    this.flushSoon();
  }
}
