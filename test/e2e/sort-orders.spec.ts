import { createHash } from 'node:crypto';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { Cached } from '../../lib/index.js';
import { addressOf, withSortOrders } from '../../lib/policy/address.js';
import { ClassRegistry } from '../../lib/values/classes.js';
import { argumentsKey } from '../../lib/values/keys/keys.js';
import { bootWith } from './app.js';

class Query {
  constructor(readonly sort: object) {}
}

class Products {
  loads = 0;

  @Cached() async list(...args: unknown[]) {
    this.loads++;
    return JSON.stringify(args);
  }

  @Cached({ version: 'é'.repeat(1024) }) async versioned(query: unknown) {
    return JSON.stringify(query);
  }
}

const [ab, ba] = [
  { a: 1, b: -1 },
  { b: -1, a: 1 },
];

describe('the order of properties', () => {
  it.each<[string, (order: object) => unknown]>([
    ['a whole argument', (order) => order],
    ['any name', (columns) => ({ columns })],
    ['beside indexes', (order) => ({ ...order, 9: 1, 10: 1 })],
    ['order', (order) => ({ order })],
    ['orderBy', (orderBy) => ({ take: 5, orderBy })],
    ['sort', (sort) => ({ sort })],
    ['sortBy', (sortBy) => ({ sortBy })],
    ['a pipeline', ($sort) => [{ $match: {} }, { $sort }]],
    ['an array', (order) => ({ orderBy: [{ id: 'asc' }, order] })],
    ['a relation', (brand) => ({ order: { brand } })],
    ['nested options', (orderBy) => ({ include: { posts: { orderBy } } })],
    ['a DTO', (sort) => new Query(sort)],
    ['an instance', (order) => ({ order: Object.assign(Object.create(Query.prototype), order) })],
    ['a parsed query string', (order) => ({ sort: Object.assign(Object.create(null), order) })],
    ['arguments that are hashed', (order) => ({ order, text: 'x'.repeat(300) })],
  ])('makes two entries under one key: %s', async (_name, queryOf) => {
    const { service, cache } = await bootWith(Products);
    const queries = [queryOf(ab), queryOf(ba)];
    for (const query of [...queries, ...queries]) expect(await service.list(query)).toBe(JSON.stringify([query]));
    expect(service.loads).toBe(2);

    const keys = queries.map((query) => cache.keyOf(service, service.list, query));
    expect(keys[1]).toBe(keys[0]);
    await cache.delete(keys[0]!);
    for (const query of queries) await service.list(query);
    expect(service.loads).toBe(4);
  });

  it('tells apart every order of three, and which of two sort orders is turned round', async () => {
    const { service } = await bootWith(Products);
    const orders = ['abc', 'acb', 'bac', 'bca', 'cab', 'cba'].map((names) => [
      { order: Object.fromEntries([...names].map((name) => [name, 1])) },
    ]);
    const pairs = [ab, ba].flatMap((first) => [ab, ba].map((second) => [{ sort: first }, { sort: second }]));
    for (const args of [...orders, ...pairs]) expect(await service.list(...args)).toBe(JSON.stringify(args));
  });

  it('leaves a call where earlier releases had it, if that told its order too', async () => {
    const { service, cache } = await bootWith(Products);
    await cache.set('Products.list({order:{a:1,b:-1},where:{"10":1,"9":1}})', 'stored');
    const version = (orders: string[]) => withSortOrders(addressOf('k', undefined, undefined), orders).version;
    const orders: string[] = [];
    argumentsKey('Products.list', [{ order: ba }], new ClassRegistry(), orders);

    expect(await service.list({ order: ab, where: { 9: 1, 10: 1 } })).toBe('stored');
    expect(version(orders)).toBe(`+${createHash('sha256').update(' 2["b","a"]').digest('base64url')}`);
  });

  it('keeps versions apart, in Redis too', async () => {
    const server = await startRedis();
    try {
      const options = { redis: server.url, redisTimeout: '20s', local: false };
      const [one, same, next] = [
        await bootWith(Products, { ...options, defaults: { version: 1 } }),
        await bootWith(Products, { ...options, defaults: { version: 1 } }),
        await bootWith(Products, { ...options, defaults: { version: 2 } }),
      ];
      for (const { service } of [one, same, next]) await service.list({ sort: ba });
      expect([one, same, next].map(({ service }) => service.loads)).toEqual([1, 0, 1]);
      for (const sort of [ab, ba]) expect(await one.service.versioned({ sort })).toBe(JSON.stringify({ sort }));

      await next.cache.delete(next.cache.keyOf(next.service, next.service.list, { sort: ab }));
      await same.service.list({ sort: ba });
      expect(same.service.loads).toBe(1);
      await Promise.all([one, same, next].map(({ app }) => app.close()));
    } finally {
      await server.stop();
    }
  });
});
