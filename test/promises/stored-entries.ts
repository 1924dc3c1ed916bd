import type { CachePolicy } from '../../lib/index.js';
import { bare, Box, holey, User } from '../unit/values/helpers.js';
import { Renamed } from './samples.js';

/** What was cached to make one of the samples in `entries.json`. */
export interface Stored {
  key: string;
  value: unknown;
  policy?: CachePolicy;
  isMarkedStale?: boolean;
}

const cycle: { self?: object; twice: object[] } = { twice: Array(2).fill({ id: 1 }) };
cycle.self = cycle;

const NUMBER_ARRAYS = [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array];

const VALUES: Record<string, unknown> = {
  JSON: { text: 'é 🙂 \ud800\n', list: [1.5, true, null], date: '2026-01-01T00:00:00.000Z' },
  undefined: undefined,
  null: null,
  numbers: [NaN, Infinity, -Infinity, -0, -(2n ** 64n)],
  'built-ins': [new Date(86_400_000), /a\/+/gi, new URL('https://example.com/?q=1')],
  bytes: [Buffer.of(0, 255), Uint8Array.of(1).buffer],
  'typed arrays': [
    ...[...NUMBER_ARRAYS, Float32Array, Float64Array].map((type) => new type([1, 2])),
    BigInt64Array.of(-1n),
    BigUint64Array.of(1n),
  ],
  collections: new Map<unknown, unknown>().set('a', new Set([1, 'b'])).set({ id: 1 }, undefined),
  'odd arrays': [holey(3, { 1: 2 }), Object.assign([1], { total: 9 }), ['~Date', 0]],
  'no prototype': bare({ a: 1 }),
  'a cycle and a shared object': cycle,
  classes: [new User('Ann'), new Box('1.5'), new Renamed()],
};

const value = { id: 1, name: 'Tea' };
const key = 'product:1';
const windows = { staleWhileRevalidate: '2h', staleIfError: '3h' };

export const ENTRIES: Record<string, Stored> = {
  plain: { key, value },
  'with stale windows': { key, value, policy: windows },
  'marked stale': { key, value, policy: windows, isMarkedStale: true },
  scoped: { key, value, policy: { scope: 'acme: é' } },
  versioned: { key, value, policy: { version: 2 } },
  tagged: { key, value, policy: { tags: ['products', '}odd tag'], resultTags: () => ['shelf:3'] } },
  'scoped, versioned and tagged': { key, value, policy: { scope: 'acme', version: 'v:2}', tags: ['products'] } },
  'a key with spaces, a newline and emoji': { key: 'a b\n🙂*', value },
  'a key with braces': { key: '{x}:e', value },
  'a key that starts with }': { key: '}{', value },
  'a key that starts with @': { key: '@acme:a', value },
  'a key with a lone surrogate': { key: 'a\ud800', value },
  ...Object.fromEntries(Object.entries(VALUES).map(([name, value]) => [`a value: ${name}`, { key, value }])),
};
