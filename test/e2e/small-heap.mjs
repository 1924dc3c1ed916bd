// Makes calls with huge input, and prints what came of each. Its test gives it a small heap.
import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { Cached, CacheService, StampedeModule } from 'nestjs-stampede';
import { lastValueFrom, Observable, of } from 'rxjs';

class Service {
  async find() {}

  watch() {
    return of(1);
  }
}
for (const [name, type] of Object.entries({ find: Promise, watch: Observable })) {
  const decorators = [Cached(), Reflect.metadata('design:returntype', type)];
  const method = Object.getOwnPropertyDescriptor(Service.prototype, name);
  Object.defineProperty(Service.prototype, name, Reflect.decorate(decorators, Service.prototype, name, method));
}

const warnings = [];
const logger = { log() {}, warn: (message) => warnings.push(message), error: console.error };
const app = await NestFactory.createApplicationContext(
  StampedeModule.forRoot({ redis: process.argv[2], redisTimeout: '20s' }),
  { logger },
);
const cache = app.get(CacheService);
const service = cache.bind(new Service());

let reads = 0;
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const counted = (array) => new Proxy(array, { get: (items, name) => (name !== 'length' && reads++, items[name]) });
const row = (id) => ({
  id,
  name: `Product number ${id}`,
  sku: `SKU-${id}`,
  price: id / 100,
  sold: true,
  brand: 'Acme',
});
const countsRows = { get: (fields, name) => (name === 'id' && reads++, fields[name]) };
const emptyObjects = () => many(2_000_000, () => ({}));

async function load(name, value) {
  const isOwn = (await cache.getOrSet(name, () => value, { name })) === value;
  return { isOwn, isStored: (await cache.get(name)) !== undefined, warnings: warnings.splice(0) };
}

const calls = {
  numbers: () => service.find(counted(many(3_000_000, Number))),
  numbersToObservable: () => lastValueFrom(service.watch(many(3_000_000, Number))),
  set: () => service.find(new Set(many(1_100_000, Number))),
  map: () => service.find(new Map(many(600_000, Number).entries())),
  stringKey: () => ({ key: cache.keyOf(service, service.find, 'x'.repeat(140e6)) }),
  bufferKey: () => ({ key: cache.keyOf(service, service.find, Buffer.alloc(200e6)) }),
  string: () => load('string', 'x'.repeat(50e6)),
  buffer: () => load('buffer', Buffer.alloc(50e6)),
  rows: () =>
    load(
      'rows',
      many(500_000, (id) => new Proxy(row(id), countsRows)),
    ),
  emptyObjects: () => load('emptyObjects', emptyObjects()),
  async sharedEmptyObjects() {
    const value = emptyObjects();
    const answers = await Promise.all([1, 2].map(() => cache.getOrSet('shared', () => value)));
    return { lengths: answers.map(({ length }) => length) };
  },
  async renewals() {
    // Each timer keeps the context of the load that started it.
    let loads = 0;
    await new Promise((resolve) => {
      const renew = (ballast) => {
        const load = () => void (++loads === 100 ? resolve() : setTimeout(() => renew(many(500_000, Math.random)), 0));
        return cache.getOrSet(`token ${loads}`, () => (load(), ballast.length), { maxConcurrentLoads: 1 });
      };
      renew([]);
    });
    return { loads };
  },
  async cutNames() {
    // Each kind alone would keep 300 MB.
    const cut = (id) => `${id} of a long text `.padEnd(1e7, '.').slice(0, 30);
    const uses = [
      (id) => cache.getOrSet(cut(id), () => 1),
      (id) => cache.getOrSet(cut(id), () => Promise.reject(new Error('down'))).catch(() => {}),
      (id) => cache.getOrSet(`k${id}`, () => 1, { tags: [cut(id)] }),
      (id) => cache.getOrSet(`k${id}`, ({ addTags }) => (addTags(cut(id)), 1)),
      (id) => cache.getOrSet(`k${id}`, () => 1, { scope: cut(id) }),
      (id) => cache.set(cut(id), 1),
      (id) => cache.add(cut(id), 1),
      (id) => cache.delete(cut(id)),
      (id) => cache.markStale(cut(id)),
      (id) => cache.invalidateTags([cut(id)]),
      (id) => cache.clear({ prefix: cut(id) }),
    ];
    let id = 0;
    for (const use of uses) for (let count = 0; count < 30; count++) await use(id++);
    return { count: id };
  },
  async delete() {
    const keys = many(200_000, (id) => `product:${id}`);
    await cache.set(keys.at(-1), 'old');
    return { result: await cache.delete(keys), isStored: (await cache.get(keys.at(-1))) !== undefined };
  },
};

const results = {};
for (const [name, call] of Object.entries(calls)) {
  reads = 0;
  try {
    results[name] = { ...(await call()), reads };
  } catch ({ code, message }) {
    results[name] = { code, message, reads };
  }
}
await app.close();
console.log(JSON.stringify(results));
