import { type Board, type Edit, ORDERS } from '../../protocol/board.js';
import type { Message } from '../../protocol/message.js';
import type { CacheStore } from './cache-store.js';
import type { Channel } from './channel.js';
import type { Layout } from './layout.js';
import type { Records } from './records.js';
import { HEARTBEAT } from './store-connection.js';
import { RECORD_OVERHEAD } from './store-problem.js';

/** The board in a store: a record for each note, whose token is its text. */
export class StoreBoard implements Board {
  readonly maxBytes: number;
  /** Every second heartbeat is a `look`. */
  readonly noticesWithin = 2 * HEARTBEAT;
  /** As the last `look` found them; `null` if they have been seen otherwise since, for they may change back. */
  private orders: string | undefined | null;

  constructor(
    { maxValueBytes = Infinity }: CacheStore,
    private readonly records: Records,
    private readonly layout: Layout,
    private readonly channel: Channel,
    private readonly onMessage: (message: Message) => void,
  ) {
    // A record quotes its token, which can double it.
    this.maxBytes = (maxValueBytes - RECORD_OVERHEAD) / 2;
  }

  async update(name: string, edit: Edit): Promise<string | undefined> {
    const text = await this.records.update(this.layout.note(name), (record) => {
      const note = edit(record.token, record.now.earliest);
      if (note) record.setToken(note.text, note.keepFor);
      return record.token;
    });
    if (name === ORDERS && text !== this.orders) this.orders = null;
    return text;
  }

  announce(message: Message = { kind: 'board' }): Promise<void> {
    return this.channel.send(message);
  }

  /** Reads the orders, and tells this process if they have changed. */
  async look(): Promise<void> {
    const orders = await this.records.read(this.layout.note(ORDERS), ({ token }) => token);
    if (orders === this.orders) return;
    this.orders = orders;
    this.onMessage({ kind: 'board' });
  }
}
