import { LRUCache } from 'lru-cache';
import { idOf, type Input, type Messages, stateOf } from './inputs.js';

/** After about this many values in a row that no request had before, an input is taken to differ on each. */
const MAX_NEW_VALUES = 32;
/** Beyond this, the least recently used values count as new. */
const REMEMBERED_CHARACTERS = 500_000;

/** Finds a header that differs on nearly every request of a route, such as a request id. Its entries would never be read. */
export class Novelty {
  private readonly seen = new LRUCache<string, true>({ maxSize: REMEMBERED_CHARACTERS });
  private readonly runs = new LRUCache<string, number>({ max: 100 });

  /** A value that comes a second time is always let through, so a header with many lasting values is still cached. */
  uniqueIn(messages: Messages, inputs: readonly Input[]): Input | undefined {
    const headers = inputs.filter(([kind]) => kind === 'header' || kind === 'sent');
    return headers.filter((input) => this.isUnique(idOf(input), stateOf(messages, input)))[0];
  }

  private isUnique(id: string, state: unknown): boolean {
    const value = id + JSON.stringify(state);
    const isNew = !this.seen.get(value);
    if (isNew) this.seen.set(value, true, { size: value.length + 50 });
    const before = this.runs.get(id) ?? 0;
    const run = isNew ? Math.min(before + 1, 2 * MAX_NEW_VALUES) : before >> 1;
    this.runs.set(id, run);
    return isNew && run > MAX_NEW_VALUES;
  }
}
