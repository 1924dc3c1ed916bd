import { inspect, isDeepStrictEqual } from 'node:util';
import type { CacheStore, StoreRecord, StoreWrite } from '../../backends/generic/cache-store.js';
import { storeProblem } from '../../backends/generic/store-problem.js';
import { systemClock } from '../../support/clock.js';
import { nonce } from '../../support/nonce.js';
import { Timers } from '../../support/timers.js';

/** Short of the 5 seconds after which most test runners give up without a reason. */
const TIMEOUT = 4000;
const MINUTE = 60_000;

/** A rule of the contract, and how to try it. */
export type Rule = readonly [name: string, run: (trial: Trial) => Promise<void>];

/** What a store did wrong, in words. */
export class Breach extends Error {}

/** Two stores on one server, as two processes have them, and keys that no other run uses. */
export class Trial {
  readonly prefix = `contract:${nonce()}:`;
  readonly timers = new Timers(systemClock);
  readonly a: CacheStore;
  readonly b: CacheStore;

  constructor(makeStore: () => CacheStore) {
    [this.a, this.b] = [makeStore(), makeStore()];
    const problem = storeProblem(this.a);
    if (problem) throw new Breach(`What the function gave ${problem}`);
  }

  open(store: CacheStore): Promise<void> {
    return this.call('open', () => store.open?.({ timeout: TIMEOUT }));
  }

  /** A write of a record where there is none, unless `fields` say otherwise. */
  newWrite(name: string, fields?: Partial<StoreWrite>): StoreWrite {
    const version = nonce();
    return { key: this.prefix + name, value: `value ${version}`, version, expected: undefined, ttl: MINUTE, ...fields };
  }

  /** A write that follows another of the same key. */
  after({ key, version }: StoreWrite, fields?: Partial<StoreWrite>): StoreWrite {
    return this.newWrite('', { key, expected: version, ...fields });
  }

  async read(store: CacheStore, keys: readonly string[]): Promise<(StoreRecord | undefined)[]> {
    const records = await this.call('read', () => store.read(keys));
    expect(records?.length, keys.length, '"read" must give an array with one item for each key. Its length');
    return Array.from(records, (record) => (record ? { value: record.value, version: record.version } : undefined));
  }

  /** Sorts them, as the cache does, and gives the results in the order given. */
  async write(store: CacheStore, writes: readonly StoreWrite[]): Promise<boolean[]> {
    const sorted = writes.toSorted((one, other) => (one.key < other.key ? -1 : 1));
    const results = await this.call('write', () => store.write(sorted));
    const types = Array.from(results ?? [], (result) => typeof result);
    const booleans = sorted.map(() => 'boolean');
    expect(types, booleans, '"write" must give an array with true or false for each write. Its types');
    return writes.map((write) => results[sorted.indexOf(write)]!);
  }

  /** Writes through one store, and sees through the other that it was done. */
  async put(writes: readonly StoreWrite[], what: string): Promise<void> {
    for (const result of await this.write(this.a, writes)) expect(result, true, `For ${what}, the result of "write"`);
    await this.expectStored(writes, `After a write of ${what}`);
  }

  async expectStored(writes: readonly StoreWrite[], when: string): Promise<void> {
    const keys = writes.map(({ key }) => key);
    const records = await this.read(this.b, keys);
    for (const [index, { key, value, version }] of writes.entries()) {
      expect(records[index], { value, version }, `${when}, another store's "read" of ${show(key)}`);
    }
  }

  async call<T>(method: keyof CacheStore, run: () => T | Promise<T>): Promise<T> {
    const running = (async () => [await run()] as const)().catch((cause: unknown) => {
      throw new Breach(`"${method}" failed, which the cache takes for an outage: ${String(cause)}`, { cause });
    });
    const result = await this.timers.within(TIMEOUT, running);
    if (!result) throw new Breach(`"${method}" did not answer within ${TIMEOUT} ms.`);
    return result[0];
  }
}

export function expect(actual: unknown, expected: unknown, what: string): void {
  if (!isDeepStrictEqual(actual, expected)) throw new Breach(`${what} was ${show(actual)}, not ${show(expected)}.`);
}

export function times<T>(length: number, make: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => make(index));
}

function show(value: unknown): string {
  return inspect(value, { maxStringLength: 80, maxArrayLength: 8, breakLength: Infinity });
}
