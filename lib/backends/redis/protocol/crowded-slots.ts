import { LRUCache } from 'lru-cache';
import { unqualify } from '../../../policy/address.js';

const CROWD = 100;
/** Of more hash tags than this, the least recently used are forgotten. */
const MAX_WATCHED = 100;
/** A default key, up to the first "}" of its arguments. */
const HASH_TAG = /^([^({}]*)\([^}]*\}/;

/** Warns of a method whose default keys differ only after a "}", where a Cluster's hash tag ends. */
export class CrowdedSlots {
  private readonly keysByTag = new LRUCache<string, Set<string>>({ max: MAX_WATCHED });

  constructor(private readonly warn: (message: string) => void) {}

  count(key: string): void {
    const [tag, method] = HASH_TAG.exec(key) ?? [];
    if (tag === undefined || method === undefined) return;
    const keys = this.keysByTag.get(tag) ?? new Set();
    this.keysByTag.set(tag, keys.add(key));
    if (keys.size < CROWD) return;
    this.keysByTag.delete(tag);
    this.warn(
      `${unqualify(method).name}: ${CROWD} of its keys share one slot of the Cluster, and so one master, since they differ ` +
        'only after their first "}". Give @Cached a "key" with no braces.',
    );
  }
}
