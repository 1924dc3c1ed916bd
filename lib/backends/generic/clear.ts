import { isInRange, keyInTag, type KeyRange } from '../../policy/address.js';
import type { ClearProgress } from '../../protocol/backend.js';
import type { CacheStore } from './cache-store.js';
import type { Layout } from './layout.js';
import type { CacheRecord } from './record.js';
import type { Records } from './records.js';
import { SLOW_CALL, type StoreConnection } from './store-connection.js';

/**
 * Ends the entries, fences and tags of a namespace, or the keys of a range. One pass will do: a load that began earlier
 * has had a record since its claim, and that record holds either its fence or its entry. The guards of versions
 * follow the keys: 1. a `set` of a version finds its fence; 2. the keys are cleared; 3. it writes, under its guard.
 * So do the keys' tags, which ends what was built from an entry meanwhile.
 */
export async function clear(
  store: CacheStore,
  connection: StoreConnection,
  records: Records,
  layout: Layout,
  range?: KeyRange,
  onProgress?: ClearProgress,
): Promise<void> {
  if (layout.generation) return records.update(layout.generation, (record) => record.replace(undefined));

  /** Gives how many entries it has removed. A tombstone is written again, for a `set` may be about to replace it. */
  const empty = (record: CacheRecord): number => {
    if (range && !isInRange(keyInTag(record.owner) ?? record.owner, range)) return 0;
    const count = record.entry ? 1 : 0;
    record.replace(undefined);
    return count;
  };
  let removed = 0;
  for (const prefix of layout.prefixes(range)) {
    const pages = await connection.call(() => store.list!(prefix)[Symbol.asyncIterator]());
    try {
      for (;;) {
        const page = await connection.call(() => pages.next(), SLOW_CALL);
        if (page.done) break;
        // A store that ignores case, or reads a pattern into the prefix, must not cost another namespace its records.
        const names = page.value.filter((name) => name.startsWith(prefix));
        const counts = await Promise.all(names.map((name) => records.update({ name, guards: [] }, empty)));
        removed += counts.reduce((sum, count) => sum + count, 0);
        onProgress?.(removed);
      }
    } finally {
      pages.return?.().catch(() => {});
    }
  }
}
