import { Deferred } from '../../support/deferred.js';

/** A `set` and a `delete` both `replace`: what they leave doesn't depend on what was there. */
export type WriteKind = 'replace' | 'markStale' | 'add';

interface QueuedWrite {
  /** Told whether an earlier write was dropped in its favour. */
  readonly send: (hasSuperseded: boolean) => Promise<unknown>;
  readonly result: Deferred<unknown>;
}

/** Writes of one kind that were called in a row. */
interface Turn {
  readonly kind: WriteKind;
  readonly writes: [QueuedWrite, ...QueuedWrite[]];
  hasSuperseded: boolean;
  /** It has begun, or something waits for it, so no later write may join or supersede it. */
  isSealed: boolean;
}

/**
 * Sends a key's writes one after another, since a store may take two that are under way in either order: one may have
 * to be compressed, redirected or tried again. Those that wait are merged, so that a busy key's queue stays short.
 */
export class KeyQueues {
  private readonly queues = new Map<string, Turn[]>();

  /** Calls `send` at once if no write of the key is under way. One that is superseded ends as its successor does. */
  run<T>(key: string, kind: WriteKind, send: (hasSuperseded: boolean) => Promise<T>): Promise<T> {
    const write = { send, result: new Deferred<unknown>() };
    const turn: Turn = { kind, writes: [write], hasSuperseded: false, isSealed: false };
    const queue = this.queues.get(key);
    if (queue) join(queue, turn);
    else void this.drain(key, [turn]);
    return write.result.promise as Promise<T>;
  }

  /** What settles when the writes that were called so far, of the keys that it `covers`, have ended. */
  underWay(covers: (key: string) => boolean): Promise<unknown>[] {
    const results: Promise<unknown>[] = [];
    for (const [key, queue] of this.queues) {
      if (!covers(key)) continue;
      const last = queue.at(-1)!;
      last.isSealed = true;
      for (const { result } of last.writes) results.push(result.promise);
    }
    return results;
  }

  private async drain(key: string, queue: Turn[]): Promise<void> {
    this.queues.set(key, queue);
    for (let turn; (turn = queue[0]); queue.shift()) {
      turn.isSealed = true;
      const [first, ...rest] = turn.writes;
      await settle(first, turn.hasSuperseded);
      // The first has added the entry or marked it, which leaves the others nothing to race for.
      if (rest.length > 0) await Promise.all(rest.map((write) => settle(write, false)));
    }
    this.queues.delete(key);
  }
}

function join(queue: Turn[], turn: Turn): void {
  const [write] = turn.writes;
  let last = queue.at(-1)!;
  if (turn.kind !== 'replace' && turn.kind === last.kind && !last.isSealed) return void last.writes.push(write);
  // An `add` must run all the same, for its answer.
  for (; turn.kind === 'replace' && last.kind !== 'add' && !last.isSealed; last = queue.at(-1)!) {
    for (const { result } of queue.pop()!.writes) result.resolve(write.result.promise);
    turn.hasSuperseded = true;
  }
  queue.push(turn);
}

async function settle({ send, result }: QueuedWrite, hasSuperseded: boolean): Promise<void> {
  try {
    result.resolve(await send(hasSuperseded));
  } catch (error) {
    result.reject(error);
  }
}
