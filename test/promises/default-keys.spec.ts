import { Cached, LoadSignal } from '../../lib/index.js';
import { bootWith } from '../e2e/app.js';
import { bare, Box, holey, User } from '../unit/values/helpers.js';
import { classes, Renamed, samplesIn } from './samples.js';

class Catalogue {
  @Cached() async find(...args: unknown[]) {
    return `loaded with ${args.length}`;
  }
  @Cached() async search(text: string, @LoadSignal() signal?: AbortSignal) {
    return [text, signal?.aborted];
  }
}

class Products extends Catalogue {}

class Query {
  q = 'tea';
  page = 1;
}

const CALLS: Record<string, unknown[]> = {
  'no arguments': [],
  'a string': ['42'],
  'a number': [42],
  'a string with escapes': ['a"b\\c\n é 🙂 \ud800'],
  'other primitives': [1.5, -0, NaN, -Infinity, 1e21, 2n, true, undefined, null],
  'trailing undefined': ['a', undefined, undefined],
  arrays: [[], [1, ['a']], holey(3, { 1: 2 })],
  'fields in any order': [{ b: 1, 'b c': { z: undefined }, a: 2, Z: 3, 10: 4, 9: 5, é: 6 }],
  'no prototype': [bare({ q: 'tea' })],
  'a DTO': [new Query()],
  'registered classes': [new User('Ann'), new Box('1.5'), new Renamed()],
  collections: [new Map<unknown, unknown>().set('b', 1).set({ a: 1 }, 2), new Set([2, 1])],
  'built-ins': [new Date(86_400_000), new Date(NaN), /a+/gi, new URL('https://example.com/?q=1')],
  binary: [Buffer.of(0, 255), Uint8Array.of(1), Uint8Array.of(2).buffer],
  'the longest that stays readable': ['x'.repeat(198)],
  'the shortest that is hashed': ['x'.repeat(199)],
  'hashed, beyond ASCII': [{ text: 'é🙂'.repeat(100) }, 1],
};

/** Fields in another order than the key's have an entry of their own, among that key's versions. */
const IN_ORDER: Record<string, unknown[]> = {
  'fields in any order': [{ 10: 4, 9: 5, Z: 3, a: 2, b: 1, 'b c': { z: undefined }, é: 6 }],
  'a DTO': [Object.assign(Object.create(Query.prototype), { page: 1, q: 'tea' })],
};

const samples = samplesIn<string>('default-keys.json');

describe('default keys, which no release may change', () => {
  it('has a call for every sample', () => expect(Object.keys(CALLS)).toEqual(Object.keys(samples)));

  it.each(Object.entries(CALLS))('%s', async (name, args) => {
    const { cache, service } = await bootWith(Products, { classes });
    expect(cache.keyOf(service, service.find, ...args)).toBe(samples[name]);

    await cache.set(samples[name]!, 'stored');
    expect(await service.find(...(IN_ORDER[name] ?? args))).toBe('stored');
  });

  it('leaves out the load signal', async () => {
    const { cache, service } = await bootWith(Products);
    await service.search('tea');

    expect(await cache.get('Products.search("tea")')).toEqual(['tea', false]);
  });
});
