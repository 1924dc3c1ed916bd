// Apps with decorated methods, whose loads go to the test's origins. Plain JavaScript has no decorator syntax.
import { Cached, CacheEvict } from 'nestjs-stampede';

export function decorate(type, decorators) {
  for (const [method, decorator] of Object.entries(decorators)) {
    const descriptor = Object.getOwnPropertyDescriptor(type.prototype, method);
    Object.defineProperty(type.prototype, method, Reflect.decorate([decorator], type.prototype, method, descriptor));
  }
  return type;
}

const PRICES = {
  old: (load) =>
    class Prices {
      async find(id) {
        return { id, price: await load() };
      }
      async change() {}
    },
  new: (load) =>
    class Prices {
      async find(id) {
        return { id, price: { amount: await load() } };
      }
      async change() {}
    },
};

/** The providers of the `'old'` or the `'new'` build. Only the class of `'prices'` differs between them. */
export function shop(build, loadPrice, loadCountries) {
  class Countries {
    list() {
      return loadCountries();
    }
    search(filter) {
      return loadCountries(filter);
    }
    named(code) {
      return loadCountries(code);
    }
  }
  const tags = (id) => [`product:${id}`];
  const Prices = decorate(PRICES[build](loadPrice), { find: Cached({ tags }), change: CacheEvict({ tags }) });
  decorate(Countries, {
    list: Cached(),
    search: Cached(),
    named: Cached({ key: (code) => `country:${code}`, version: 2 }),
  });
  return [
    { provide: 'prices', useClass: Prices },
    { provide: 'countries', useClass: Countries },
  ];
}

/** One call of each kind of key, in an app that has those providers. */
export async function readShop(app, cache, load) {
  const countries = app.get('countries');
  return [
    (await app.get('prices').find(1)).price,
    await countries.list(),
    await countries.search({ continent: 'Europe' }),
    await countries.named('fr'),
    await cache.getOrSet('banner', load, { tags: ['banners'] }),
  ];
}
