import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Cached,
  type CacheContext,
  CacheLoad,
  type LoadContext,
  StampedeModule,
  type StampedeOptions,
} from '../../lib/index.js';
import { Gate, until } from '../support/gate.js';
import { boot, bootWith, warnings } from './app.js';

const storage = new AsyncLocalStorage<{ tenant?: string }>();
const tenant = () => storage.getStore()?.tenant;
const setTenant = (name: string) => void (storage.getStore()!.tenant = name);
const as = <T>(name: string | undefined, work: () => T) => storage.run({ tenant: name }, work);
const ISOLATED: CacheContext = { scope: tenant, aroundRefresh: (run, { scope }) => as(scope, run) };

describe('G10: a job that loops over tenants in one store', () => {
  class Orders {
    between: Gate | undefined;
    queries = 0;

    @Cached({ staleWhileRevalidate: '1h' }) stale() {
      return this.twoQueries();
    }

    @Cached({ ttl: '1h', refreshAhead: 0.999_999_999 }) early() {
      return this.twoQueries();
    }

    private async twoQueries() {
      const first = (this.queries++, tenant());
      await this.between?.passed;
      return `${first} ${tenant()}`;
    }
  }

  async function due(method: 'stale' | 'early', context: CacheContext) {
    const { service, cache } = await bootWith(Orders, { context });
    const key = cache.keyOf(service, service[method]);
    for (const name of ['a', 'b']) {
      await as(name, () => service[method]());
      if (method === 'stale') await cache.markStale(key, { scope: name });
    }
    const storedBy = performance.now();
    await until(() => performance.now() > storedBy + 1);
    const visit = (name: string) => (setTenant(name), service[method]());
    const readBoth = () => Promise.all(['a', 'b'].map((name) => as(name, () => service[method]())));
    return { service, cache, key, visit, readBoth };
  }

  describe.each(['stale', 'early'] as const)('with a refresh that is %s', (method) => {
    it.each([
      ['context.scope alone', { scope: tenant }, 1],
      ['aroundRefresh', ISOLATED, 0],
    ])('leaves each tenant its own data, with %s', async (_name, context, warned) => {
      const { cache, visit, readBoth } = await due(method, context);

      await as(undefined, async () => {
        for (const name of ['a', 'b']) await visit(name);
      });
      await cache.idle();

      expect(await readBoth()).toEqual(['a a', 'b b']);
      expect(warnings()).toEqual(Array(warned).fill(expect.stringContaining('"context.aroundRefresh"')));
    });
  });

  it.each([
    ['a large value', 1, 3_000_000],
    ['a burst of loads', 600, 1],
  ])('changes neither value nor tags in the pause that %s is given', async (_name, loads, length) => {
    const { cache } = await bootWith(Orders, { context: { scope: tenant } });
    const keys = Array.from({ length: loads }, (_, id) => `page ${id}`);
    const page = ['x'.repeat(length)];
    const allStarted = new Gate();
    let started = 0;
    const load = async () => {
      if (++started === loads) allStarted.open();
      await allStarted.passed;
      setImmediate(() => (setTenant('b'), page.push('later')));
      return page;
    };
    const policy = { resultTags: ({ length }: string[]) => [`${length} of ${tenant()}`] };

    await as('a', () => Promise.all(keys.map((key) => cache.getOrSet(key, load, policy))));

    const entries = await Promise.all(keys.map((key) => cache.getEntry<string[]>(key, { scope: 'a' })));
    expect(new Set(entries.map((entry) => `${entry?.value.length}: ${entry?.tags}`))).toEqual(new Set(['1: 1 of a']));
  });

  it('stores nothing when the tenant changes during the load', async () => {
    const { service, cache, visit, readBoth } = await due('stale', { scope: tenant, aroundRefresh: (run) => run() });
    service.between = new Gate();

    await as(undefined, async () => {
      await visit('a');
      await until(() => service.queries === 3);
      setTenant('b');
      service.between!.open();
      await cache.idle();
    });

    expect(await readBoth()).toEqual(['a a', 'b b']);
  });

  it.each([
    ['a refresh', { staleWhileRevalidate: '1h' }],
    ['a load that softTimeout left behind', { staleIfError: '1h', softTimeout: 0 }],
  ])('may go a, b, a between two queries of %s, with aroundRefresh', async (_load, policy) => {
    const { cache } = await boot({ context: ISOLATED });
    const [started, inB, read, backInA] = [new Gate(), new Gate(), new Gate(), new Gate()];
    const loader = async () => {
      started.open();
      await inB.passed;
      const rows = tenant();
      read.open();
      await backInA.passed;
      return rows;
    };

    await as('a', async () => {
      await cache.set('k', 'old', policy);
      await cache.markStale('k');
      await cache.getOrSet('k', loader, policy);
      await started.passed;
      setTenant('b');
      inB.open();
      await read.passed;
      setTenant('a');
      backInA.open();
      await cache.idle();
    });

    expect(await cache.get('k', { scope: 'a' })).toBe('a');
  });

  it('without aroundRefresh, has callers wait for the renewal of scoped entries, and of those alone', async () => {
    const { service, cache, key, visit } = await due('stale', { scope: tenant });
    await as(undefined, () => visit('a').then(() => setTenant('b')));
    await cache.idle();
    const shared = { scope: false, staleWhileRevalidate: '1h' } as const;
    await cache.set('shared', 'old', shared);
    await cache.markStale('shared', shared);

    await as('a', () => service.stale());

    expect(await cache.get(key, { scope: 'a' })).toBe('a a');
    expect(cache.stats().names['Orders.stale']!.refreshes.stale).toBe(0);
    expect(await cache.getOrSet('shared', () => 'new', shared)).toBe('old');
  });

  it("shares no load with the tenant's other callers once its context has moved on, in a batch too", async () => {
    const { cache } = await boot({ context: { scope: tenant } });
    const one = () => cache.getOrSet('k', tenant);
    const many = async () => (await cache.getOrSetMany([1], () => new Map([[1, tenant()]]), { key: String })).get(1);

    for (const call of [one, many]) {
      const moved = as('a', () => [call(), setTenant('b')][0]);
      const others = [as('a', call), as('a', call)];
      await moved;
      expect([...(await Promise.all(others)), await as('a', call)]).toEqual(['a', 'a', 'a']);
    }
    expect(cache.stats().names.default!.loads).toBe(4);
  });
});

describe('G10: a request that begins a transaction after its read has set off a refresh', () => {
  it.each(['before', 'during'])('leaves no row of it in the cache, %s that load', async (when) => {
    const unitOfWork = new AsyncLocalStorage<{ uncommitted?: string }>();
    const uncommitted = () => unitOfWork.getStore()?.uncommitted;
    const { cache } = await boot({ context: { bypass: () => uncommitted() !== undefined } });
    const [started, written] = [new Gate(), new Gate()];
    const load = () => (started.open(), written.passed.then(() => uncommitted() ?? 'committed'));
    await cache.set('price', 'committed', { staleWhileRevalidate: '1h' });
    await cache.markStale('price');

    await unitOfWork.run({}, async () => {
      await cache.getOrSet('price', load);
      if (when === 'during') await started.passed;
      unitOfWork.getStore()!.uncommitted = 'rolled back';
      written.open();
      await cache.idle();
    });

    expect((await cache.getEntry('price'))?.value).toBe('committed');
  });
});

describe('G10: a load for all tenants', () => {
  class Shop {
    loads = 0;
    @Cached() async orders() {
      if (tenant() === 'gone') throw new Error('no such tenant');
      return `${tenant()}'s orders`;
    }
    @Cached({ scope: 'a' }) async ordersOfA() {
      return "a's orders";
    }
    @Cached({ scope: false, errorTtl: '1h' }) async banner() {
      await null;
      return this.orders();
    }
    @Cached({ scope: false }) async page() {
      return this.banner();
    }
    @Cached({ scope: 'a' }) async pinned() {
      return this.orders();
    }
    @Cached({ when: () => false }) async live() {
      return `${tenant()}'s orders`;
    }
    @Cached({ scope: false }) async ticker() {
      return this.live();
    }
    @Cached({ scope: false }) async showcase() {
      return `${await this.ordersOfA()} ${++this.loads}`;
    }
  }

  it.each(['banner', 'page', 'pinned', 'ticker'] as const)(
    'is neither stored nor shared if it reads scoped data: %s',
    async (method) => {
      const { service } = await bootWith(Shop, { context: { scope: tenant } });
      const both = () => Promise.all(['b', 'c'].map((name) => as(name, () => service[method]())));

      // The inner call is a miss, and then a hit.
      for (let round = 0; round < 2; round++) expect(await both()).toEqual(["b's orders", "c's orders"]);
      expect(warnings()).toEqual([expect.stringMatching(/Shop\.(banner|pinned|ticker): .* Shop\.(orders|live)/)]);
    },
  );

  it("keeps one tenant's error from the others", async () => {
    const { service } = await bootWith(Shop, { context: { scope: tenant } });
    const outcomes = await Promise.allSettled(['gone', 'b'].map((name) => as(name, () => service.banner())));

    expect(outcomes).toMatchObject([{ status: 'rejected' }, { value: "b's orders" }]);
    expect(await as('c', () => service.banner())).toBe("c's orders");
  });

  it('is cached if its inner call names its scope', async () => {
    const { service } = await bootWith(Shop, { context: { scope: tenant } });

    for (const name of ['a', 'b']) expect(await as(name, () => service.showcase())).toBe("a's orders 1");
    expect(warnings()).toEqual([]);
  });
});

describe('G10: a load that reads from another cache', () => {
  class Shop {
    @Cached() async orders() {
      return `${tenant()}'s orders`;
    }
    @Cached() async draft(@CacheLoad() load?: LoadContext) {
      load!.keepPrivate();
      return ++loads;
    }
    @Cached({ cache: 'pages' }) async page() {
      return [await this.orders(), ++loads];
    }
    @Cached({ cache: 'pages' }) async preview() {
      return this.draft();
    }
    @Cached({ cache: 'pages', scope: false }) async banner() {
      return this.orders();
    }
  }
  const context = { scope: tenant };
  let loads = 0;

  async function shopWith(pages: StampedeOptions) {
    loads = 0;
    const imports = [StampedeModule.forRoot({ name: 'pages', ...pages })];
    return (await boot({ context }, { imports, providers: [Shop] })).app.get(Shop);
  }

  it.each([
    ['is for all tenants', 'banner', { context }],
    ['knows no tenants', 'page', { context: {} }],
    ['is scoped by something else', 'page', { context: { scope: () => 'europe' } }],
  ] as const)("stores no tenant's data if it %s", async (_name, method, pages) => {
    const shop = await shopWith({ ...pages, inheritTags: false });
    await as('a', () => shop[method]());

    expect(String(await as('b', () => shop[method]()))).toContain("b's orders");
    expect(warnings()).toEqual([expect.stringMatching(`Shop.${method}: .* read Shop.orders, whose scope`)]);
  });

  it("is not stored, since that cache's invalidations can't reach it", async () => {
    const shop = await shopWith({});

    expect(await as('a', async () => [(await shop.page())[1], (await shop.page())[1]])).toEqual([1, 2]);
    expect(warnings()).toEqual([
      expect.stringMatching(/Shop.page: .* Shop.orders from another cache.*inheritTags: false/),
    ]);
  });

  it('is cached with inheritTags: false, unless what it read was private', async () => {
    const shop = await shopWith({ inheritTags: false });
    const twice = (method: 'page' | 'preview') => as('a', async () => [await shop[method](), await shop[method]()]);

    expect((await twice('page')).flat()).toEqual(["a's orders", 1, "a's orders", 1]);
    expect(await twice('preview')).toEqual([2, 3]);
    expect(warnings()).toEqual([]);
  });
});
