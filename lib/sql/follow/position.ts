import type { Reading } from './change-log.js';

/** How far a cache has come in a database's changes. It is kept in the cache's store, as JSON. */
export interface Position extends Pick<Reading, 'epoch' | 'snapshot' | 'dropped'> {
  /** The digest of the followed tables' definitions. */
  readonly shape: string;
  /** The digest of the whole catalog, as the process that gave this position knew it. */
  readonly catalog: string;
  /** A transaction with a lower id may have had changes dropped. Missing once all of those have ended. */
  readonly horizon?: string;
}

const SNAPSHOT = /^\d+:\d+:[\d,]*$/;

/** `undefined` for a text that is none. Its snapshot is safe to put in SQL. */
export function parsePosition(text: string | undefined): Position | undefined {
  try {
    const position = JSON.parse(text ?? '') as Position;
    return SNAPSHOT.test(position.snapshot) && /^\d*$/.test(position.horizon ?? '') ? position : undefined;
  } catch {
    return undefined;
  }
}

/** Whether anything may have changed since `last` that the reading doesn't name. */
export function hasGap(last: Position, reading: Reading, shape: string): boolean {
  if (last.epoch !== reading.epoch || last.shape !== shape || last.dropped !== reading.dropped) return true;
  // Changes were trimmed unread, or the server has gone back in time.
  if (isBefore(last.snapshot, reading.keptSince) || isBefore(reading.snapshot, last.snapshot)) return true;
  // 1. a change is dropped; 2. a reader ends everything; 3. a load stores the old row; 4. the change is committed.
  return countRunning(last.snapshot, last.horizon) !== countRunning(reading.snapshot, last.horizon);
}

/** How many transactions with an id below `horizon` had not ended at a snapshot. */
export function countRunning(snapshot: string, horizon = '0'): bigint {
  const { end, running } = parseSnapshot(snapshot);
  const limit = BigInt(horizon);
  return BigInt(running.filter((xid) => xid < limit).length) + (limit > end ? limit - end : 0n);
}

/** Whether `other` sees the end of a transaction that `one` doesn't. */
function isBefore(one: string, other: string): boolean {
  const [a, b] = [parseSnapshot(one), parseSnapshot(other)];
  return a.end < b.end || a.running.some((xid) => xid < b.end && !b.running.includes(xid));
}

/** A snapshot sees the transactions below its `end` that are not `running`. */
function parseSnapshot(text: string): { end: bigint; running: bigint[] } {
  const [, end = '', running = ''] = text.split(':');
  return { end: BigInt(end), running: running.split(',').filter(Boolean).map(BigInt) };
}
