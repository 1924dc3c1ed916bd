import type { Engine } from '../engine/engine.js';
import type { CacheRequest } from '../engine/common/request.js';
import type { ClassRegistry } from '../values/classes.js';
import { capture, Snapshot } from '../values/snapshot.js';
import type { PendingSet } from './transactions.js';

interface Cache {
  readonly engine: Engine;
  readonly classes: ClassRegistry;
  readonly warnOnce: (message: string) => void;
}

/** A `set` for after the commit, of the value as it is now. */
export function pendingSetOf(cache: Cache, request: CacheRequest, value: unknown): PendingSet {
  const captured = capture(value, cache.classes, Infinity);
  const snapshot = captured instanceof Snapshot ? captured : undefined;
  // The transaction has succeeded whatever happens here.
  const settle = async (write: Promise<unknown>): Promise<void> =>
    void (await write.catch((error) => cache.warnOnce(`After a commit: ${String(error)}`)));
  return {
    id: request.address.id,
    value: () => snapshot?.copy(),
    // One that was refused is refused again, with its warning.
    store: () => settle(cache.engine.writer.set(request, snapshot ? snapshot.copy() : value)),
    remove: () => settle(cache.engine.writer.delete([request.address])),
  };
}
