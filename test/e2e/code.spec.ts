import { forwardRef, Inject, Injectable, Module, type ModuleMetadata } from '@nestjs/common';
import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { Cached, CachePut, type CachedClass, type CachedOptions } from '../../lib/index.js';
import { systemClock } from '../../lib/support/clock.js';
import { boot } from './app.js';

let loads: number;
let shared: MemoryStore;
beforeEach(() => {
  loads = 0;
  shared = new MemoryStore(systemClock, { maxEntries: 1000, maxBytes: 2 ** 20 });
});

/** Boots one more app on the same store, and gives its `Shop`. */
async function deploy(metadata: ModuleMetadata, classes: CachedClass[] = []) {
  const store = { read: shared.read.bind(shared), write: shared.write.bind(shared), close() {} };
  const { app, cache } = await boot({ store, local: false, classes }, metadata);
  return { shop: app.get<{ price(): Promise<unknown> }>('shop'), cache };
}

const shopOf = (Shop: any, rest: ModuleMetadata = {}): ModuleMetadata => ({
  ...rest,
  providers: [{ provide: 'shop', useClass: Shop }, ...(rest.providers ?? [])],
});

// Each call declares its class anew, as each process does.
const flat = (options?: CachedOptions) => {
  class Shop {
    @Cached(options) async price() {
      return (loads++, 12);
    }
  }
  return shopOf(Shop);
};
const nested = (options?: CachedOptions) => {
  class Shop {
    @Cached(options) async price() {
      return (loads++, { amount: 12 });
    }
  }
  return shopOf(Shop);
};

describe('two builds side by side', () => {
  it('each load a changed method once, and an invalidation from either reaches both', async () => {
    const builds = [await deploy(flat()), await deploy(nested()), await deploy(flat()), await deploy(nested())];
    const prices = async () => {
      const answers = [];
      for (const { shop } of [...builds, ...builds]) answers.push(await shop.price());
      expect(answers).toEqual(
        Array(4)
          .fill([12, { amount: 12 }])
          .flat(),
      );
      return loads;
    };

    expect(await prices()).toBe(2);
    await builds[0]!.cache.delete('Shop.price()');
    expect(await prices()).toBe(4);
    await builds[1]!.cache.delete('Shop.price()');
    expect(await prices()).toBe(6);
  });

  it('share the entries of a method with a version, which stands for its code', async () => {
    await (await deploy(flat({ version: 1 }))).shop.price();

    expect([await (await deploy(nested({ version: 1 }))).shop.price(), loads]).toEqual([12, 1]);
  });

  it('each load a plain key once if a class in its value has changed', async () => {
    const types = [
      class Price {
        amount = 12;
      },
      class Price {
        cents = 1200;
      },
    ];
    const caches = [(await deploy(flat(), [types[0]!])).cache, (await deploy(flat(), [types[1]!])).cache];
    const prices = [];
    for (const build of [0, 1, 0, 1, 0, 1]) {
      prices.push(await caches[build]!.getOrSet('price', () => (loads++, new types[build]!())));
    }

    expect([JSON.stringify(prices.slice(-2)), loads]).toEqual(['[{"amount":12},{"cents":1200}]', 2]);
  });

  it("load anew if the schema of the class's Prisma client has changed", async () => {
    const build = (...fields: string[]) => {
      @Injectable()
      class Shop {
        constructor(@Inject('prisma') readonly prisma: unknown) {}
        @Cached() async price() {
          return ++loads;
        }
      }
      const useValue = { _runtimeDataModel: { models: { Product: { fields } } } };
      return shopOf(Shop, { providers: [{ provide: 'prisma', useValue }] });
    };
    const prices = [];
    for (const metadata of [build('id'), build('id'), build('id', 'price')]) {
      prices.push(await (await deploy(metadata)).shop.price());
    }

    expect(prices).toEqual([1, 1, 2]);
  });

  class Base {
    tax() {
      return 1;
    }
  }
  const RATES = {
    old: () =>
      class Rates {
        tax = () => 1;
      },
    new: () =>
      class Rates {
        tax = () => 2;
      },
  };

  describe.each<[string, (Rates: any) => ModuleMetadata]>([
    ['a class', (Rates) => ({ providers: [{ provide: 'rates', useClass: Rates }] })],
    ['a value', (Rates) => ({ providers: [{ provide: 'rates', useValue: new Rates() }] })],
    ['a plain object', (Rates) => ({ providers: [{ provide: 'rates', useValue: { ...new Rates() } }] })],
    ["a factory's product", (Rates) => ({ providers: [{ provide: 'rates', useFactory: async () => new Rates() }] })],
    ['a parent class', (Rates) => ({ providers: [{ provide: 'rates', useClass: class extends Rates {} }] })],
    [
      'what a factory is given, by an alias',
      (Rates) => ({
        providers: [
          Rates,
          { provide: 'alias', useExisting: Rates },
          {
            provide: 'rates',
            inject: [{ token: 'alias', optional: true }],
            useFactory: (one: Base) => ({ tax: one.tax }),
          },
        ],
      }),
    ],
    [
      'a property, in a module that another exports',
      (Rates) => {
        @Injectable()
        class Middle {
          @Inject(forwardRef(() => Rates)) private readonly rates!: Base;
          tax() {
            return this.rates.tax();
          }
        }
        @Module({ providers: [Rates, { provide: 'rates', useClass: Middle }], exports: ['rates'] })
        class Inner {}
        @Module({ imports: [Inner], exports: [Inner] })
        class Outer {}
        return { imports: [Outer] };
      },
    ],
  ])('where the class injects %s', (_how, provide) => {
    const build = (rates: keyof typeof RATES, other: any = Base) => {
      @Injectable()
      class Shop {
        constructor(@Inject('rates') private readonly rates: Base) {}
        @Cached() async price() {
          return (loads++, this.rates.tax());
        }
      }
      const { imports, providers = [] } = provide(RATES[rates]());
      return shopOf(Shop, { imports, providers: [...providers, other] });
    };

    it('load anew if that has changed, and stay warm if only other code has', async () => {
      const prices = [];
      for (const metadata of [build('old'), build('old', class Unrelated {}), build('new')]) {
        prices.push([await (await deploy(metadata)).shop.price(), loads]);
      }

      expect(prices.join(' ')).toBe('1,1 1,1 2,2');
    });
  });
});

describe('classes that share a key', () => {
  it.each([{}, { version: 1 }])("don't read each other's values, with %j", async (options) => {
    class Users {
      @Cached({ ...options, key: (id) => id }) async find(id: string) {
        return `user ${id}, ${++loads}`;
      }
    }
    class Orders {
      @Cached({ ...options, key: (id) => id }) async find(id: string) {
        return `order ${id}, ${++loads}`;
      }
    }
    const { app } = await boot({}, { providers: [Users, Orders] });
    const both = () => Promise.all([app.get(Users).find('7'), app.get(Orders).find('7')]);

    expect([await both(), await both()]).toEqual(Array(2).fill(['user 7, 1', 'order 7, 2']));
  });

  it('a @CachePut feeds the readers of its own class, also a subclass, and has the others load', async () => {
    class Repository {
      @CachePut({ key: 'user' }) async save() {
        return 'saved';
      }
    }
    class Users extends Repository {
      @Cached({ key: 'user' }) async find() {
        return 'loaded';
      }
    }
    const { app, cache } = await boot({}, { providers: [Repository, Users] });
    const users = app.get(Users);

    expect(await users.save().then(() => users.find())).toBe('saved');
    expect(
      await app
        .get(Repository)
        .save()
        .then(() => users.find()),
    ).toBe('loaded');
    expect(await cache.set('user', 'set').then(() => users.find())).toBe('set');
  });
});
