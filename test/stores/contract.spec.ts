import type { CacheStore, StoreWrite } from '../../lib/backends/generic/cache-store.js';
import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { storeContract } from '../../lib/testing/index.js';
import { wallClock, wrap } from './wrap.js';

const newStore = () => new MemoryStore(wallClock, { maxEntries: 10_000, maxBytes: 2 ** 26 });

describe('the in-process store', () => {
  const store = newStore();
  for (const { name, run } of storeContract(() => store)) it(name, run);
});

type Fault = (store: CacheStore) => Partial<CacheStore>;

const editing =
  (edit: (write: StoreWrite, store: CacheStore) => Partial<StoreWrite> | Promise<Partial<StoreWrite>>): Fault =>
  (store) => ({
    write: async (writes) =>
      store.write(await Promise.all(writes.map(async (write) => ({ ...write, ...(await edit(write, store)) })))),
  });
const versionOf = async (store: CacheStore, key: string) => (await store.read([key]))[0]?.version;
const renaming =
  (rename: (key: string) => string): Fault =>
  (store) => ({ ...editing(({ key }) => ({ key: rename(key) }))(store), read: (keys) => store.read(keys.map(rename)) });
const checkingFirst: Fault = (store) => ({
  async write(writes) {
    const found = await store.read(writes.map(({ key }) => key));
    const passes = writes.map(({ expected }, index) => found[index]?.version === expected);
    for (const write of writes.filter((_, index) => passes[index])) {
      await store.write([{ ...write, expected: await versionOf(store, write.key) }]);
    }
    return passes;
  },
});

describe('the contract tells in words', () => {
  it.each<[string, string, Fault, RegExp]>([
    [
      'leaves out missing keys',
      'in the order',
      (store) => ({ read: async (keys) => (await store.read(keys)).filter(Boolean) }),
      /one item for each key. Its length was 2, not 3/,
    ],
    [
      'reads in its own order',
      'in the order',
      (store) => ({ read: (keys) => store.read(keys.toSorted()) }),
      /another store's "read" of '.*z' was/,
    ],
    [
      'cuts a head before its line break',
      'for its head',
      (store) => ({
        read: async (keys, headsOnly = []) =>
          (await store.read(keys)).map((found, index) =>
            headsOnly.includes(keys[index]!) ? { ...found!, value: found!.value.split('\n')[0]! } : found,
          ),
      }),
      /in "headsOnly", the values was/,
    ],
    ['gives no results', 'in the order', () => ({ write: async () => undefined as never }), /true or false for each/],
    [
      'throws',
      'in the order',
      () => ({ write: () => Promise.reject(new Error('no table')) }),
      /"write" failed, .*: Error: no table/,
    ],
    [
      'always writes',
      'is not that of',
      editing(async ({ key }, store) => ({ expected: await versionOf(store, key) })),
      /wrongly expected no record was true, not false/,
    ],
    [
      'inserts what it should only replace',
      'after an eviction',
      editing(async ({ key, expected }, store) => ({ expected: (await versionOf(store, key)) && expected })),
      /was \[ true \], not \[ false \]/,
    ],
    ['checks and then writes', 'atomic', checkingFirst, /expected no record, the number that gave true was 8, not 1/],
    [
      'has one result for a whole call',
      'by itself',
      (store) => ({ write: (writes) => store.write(writes).then((all) => all.map(() => all.some(Boolean))) }),
      /every third write/,
    ],
    ['ignores case', 'keys apart', renaming((key) => key.toLowerCase()), /ends in KEY/],
    ['cuts keys short', 'keys apart', renaming((key) => key.slice(0, 200)), /ends in x+2/],
    ['trims values', 'values back', editing(({ value }) => ({ value: value.trim() })), /line breaks and spaces/],
    ['cuts values short', 'values back', editing(({ value }) => ({ value: value.slice(0, 65_535) })), /maxValueBytes/],
    ['has a ttl of 32 bits', 'ttl', editing(({ ttl }) => ({ ttl: ttl | 0 })), /31 days and 20 years, .* was undefined/],
    [
      'lists by a pattern',
      'no pattern',
      (store) => ({ list: (prefix) => store.list!(prefix.replace(/%$/, '')) }),
      /ends in a%, "list" was/,
    ],
    [
      'lists one page',
      'every key of many',
      (store) => ({
        async *list(prefix) {
          for await (const page of store.list!(prefix)) return yield page;
        },
      }),
      /"list" missed was 1304, not 0/,
    ],
    [
      'cuts messages short',
      'each message',
      (store) => ({ publish: (channel, message) => store.publish!(channel, message.slice(0, 255)) }),
      /another store's subscriber got/,
    ],
    [
      'never unsubscribes',
      'ends a subscription',
      (store) => ({ subscribe: (...args) => store.subscribe!(...args).then(() => () => {}) }),
      /stopped got was \[ 'later' \], not \[\]/,
    ],
    ['counts seconds', 'the time', () => ({ now: async () => Date.now() / 1000 }), /not the milliseconds since 1970/],
    ['lacks a part', 'the time', () => ({ now: undefined }), /has no "now". If that is meant, name it in "without"/],
    ['is no store', 'in the order', () => ({ write: undefined }), /has no method "write"/],
  ])('of a store that %s', async (_fault, title, fault, words) => {
    const store = newStore();
    const [test, ...others] = storeContract(() => wrap(store, fault(store))).filter(({ name }) => name.includes(title));

    expect(others).toEqual([]);
    await expect(test!.run()).rejects.toThrow(words);
  });

  it('of a part that is left untried, and of its own misuse', async () => {
    await expect(storeContract(newStore, { without: ['list'] })[0]!.run()).rejects.toThrow('Take it out of "without"');
    expect(() => storeContract(newStore() as any)).toThrow('give it a function');
    expect(() => storeContract(newStore, { without: ['clock' as any] })).toThrow('"without" must be an array of some');
  });
});
