// Runs in each process: reads pages, sections and rows, and invalidates the tags of rows.
import { setTimeout as sleep } from 'node:timers/promises';
import { pack, unpack } from './contents.mjs';
import { familyNameOf, familyOf, NESTED_KEYS, now, partsOf, tagOfRow } from './workload.mjs';

const keysOf = (level) => NESTED_KEYS.filter((key) => familyNameOf(key) === level);
const [PAGES, SECTIONS, ROWS] = ['page', 'section', 'row'].map(keysOf);
const [MENUS, LISTS, ITEMS] = ['menu', 'list', 'item'].map(keysOf);

export class NestedTraffic {
  #cache;
  #recording;
  #random;
  #settings;

  constructor(app, recording, random, settings) {
    recording.watch(app, { isNested: true });
    this.#cache = app.cache;
    this.#recording = recording;
    this.#random = random;
    this.#settings = settings;
  }

  call() {
    const { chance, pick } = this.#random;
    if (chance(0.06)) void this.#invalidate(pick(ROWS));
    else this.#readAny(pick([PAGES, PAGES, PAGES, SECTIONS, ROWS]));
    // In earlier releases a page outlives the keys of its parts.
    if (this.#settings.release !== 'current') return;
    if (chance(0.1)) void this.#changeKey(pick([...ITEMS, ...LISTS]));
    else this.#readAny(pick([MENUS, MENUS, MENUS, LISTS, ITEMS]));
  }

  async #changeKey(key) {
    const cache = this.#cache;
    const { process } = this.#settings;
    const family = familyNameOf(key);
    const valueAt = (began) => pack({ key, source: 'set', process, began, ended: began });
    const [operation, keys, run] = this.#random.pick([
      ['delete', [key], () => cache.delete(key)],
      ['set', [key], (start) => cache.set(key, valueAt(start), familyOf(key).policy)],
      ['markStale', [key], () => cache.markStale(key)],
      ['clear', keysOf(family), () => cache.clear({ prefix: `${family}:` })],
    ]);
    const change = { type: 'invalidation', isNested: true, operation, keys };
    this.#recording.add({ ...change, ...(await this.#recording.attempt(change, run)) });
  }

  #readAny(level) {
    const { chance, pick } = this.#random;
    const key = pick(level);
    // A key that is asked for twice has a caller who joins its load.
    void this.#read(chance(0.25) ? [key, pick(level)] : [key]);
  }

  async #invalidate(row) {
    const call = { type: 'invalidation', isNested: true, operation: 'invalidateTags', keys: [row] };
    const outcome = await this.#recording.attempt(call, () => this.#cache.invalidateTags([tagOfRow(row)]));
    this.#recording.add({ ...call, ...outcome });
  }

  /** Gives the values of keys of one level, read in a batch or each by itself. */
  async #read(keys) {
    if (keys.length > 1 && this.#random.chance(0.5)) return this.#get('getOrSetMany', [...new Set(keys)]);
    return (await Promise.all(keys.map((key) => this.#get('getOrSet', [key])))).flat();
  }

  async #get(operation, keys) {
    const { process, hasLocalTier } = this.#settings;
    const call = { type: 'read', isNested: true, operation, keys };
    const loaded = new Set();
    const load = (ids) => (ids.forEach((id) => loaded.add(id)), this.#load(ids));
    const { result, ...outcome } = await this.#recording.attempt(call, async () => {
      if (operation === 'getOrSet') {
        const [key] = keys;
        const args = [key, async () => (await load(keys)).get(key), this.#policyOf(key)];
        if (!familyOf(key).isByKey) return [await this.#cache.getOrSet(...args)];
        const { value, stored, stale } = await this.#cache.getOrSetEntry(...args);
        return [{ ...value, isFresh: stored && !stale }];
      }
      const found = await this.#cache.getOrSetMany(keys, load, this.#policyOf(keys[0], { isBatch: true }));
      return keys.map((key) => found.get(key));
    });

    return keys.map((key, index) => {
      const { value, damage, isFresh } = unpack(result?.[index]);
      const hasWaited = value?.ended > outcome.start;
      const served = !hasWaited ? 'hit' : loaded.has(key) ? 'miss' : 'joined load';
      // A load in this process may have read copies. Its callers get its value even if Redis then refuses it.
      const mayBeCopy = familyOf(key).policy.local !== false || (hasWaited && value.process === process);
      const isLocal = hasLocalTier && mayBeCopy;
      this.#recording.add({ ...call, key, ...outcome, value, damage, isFresh, served, isLocal });
      return value;
    });
  }

  /** A row's tag is named before its load or after it. */
  #policyOf(key, { isBatch = false } = {}) {
    const { policy, builtFrom, isByKey } = familyOf(key);
    const tags = { tags: isBatch ? (row) => [tagOfRow(row)] : [tagOfRow(key)] };
    const resultTags = { resultTags: ({ value }) => [tagOfRow(value.key)] };
    const isRow = !builtFrom && !isByKey;
    return { ...policy, ...(isBatch && { key: String }), ...(isRow && this.#random.pick([tags, resultTags])) };
  }

  async #load(keys) {
    const { process } = this.#settings;
    const loadOne = async (key) => {
      const began = now();
      const parts = await this.#read(partsOf(key));
      // The call that gave nothing is in the history.
      if (parts.includes(undefined)) throw new Error(`A part of ${key} is missing.`);
      await sleep(this.#random.between(...familyOf(key).loadTime));
      return { key, source: 'load', process, began, parts };
    };
    const values = await Promise.all(keys.map(loadOne));
    return new Map(values.map((value) => [value.key, pack({ ...value, ended: now() })]));
  }
}
