import { Cached, CacheLoad, type LoadContext } from '../../lib/index.js';
import { Gate, until } from '../support/gate.js';
import { bootWith, warnings } from './app.js';

describe('G10: the arguments of a load', () => {
  class Plan {
    static readonly PAID = new Plan('paid');
    constructor(readonly name: string) {}
  }
  const PRICES = new Map([[Plan.PAID, 9]]);

  class Catalogue {
    loads = 0;
    gate: Gate | undefined;
    @Cached({ staleWhileRevalidate: '1h' }) async price(plan: Plan) {
      return [plan === Plan.PAID, PRICES.get(plan)];
    }
    @Cached({ tags: ({ page }) => [`page:${page}`], staleWhileRevalidate: '1h' }) async list(query: {
      page: number;
      plan?: Plan;
    }) {
      this.loads++;
      await this.gate?.passed;
      return query.page;
    }
    @Cached() async search(options: { plan: Plan; limit?: number }) {
      this.loads++;
      options.limit ??= 10;
      return [options.limit, PRICES.get(options.plan)];
    }
  }

  it('that change and change back after its timeout keep it from being stored', async () => {
    const [changed, hasRead, restored] = [new Gate(), new Gate(), new Gate()];
    class Slow {
      @Cached({ timeout: 10 }) async list(query: { page: number }) {
        if (query.page === 2) return 2;
        await changed.passed;
        const { page } = query;
        hasRead.open();
        await restored.passed;
        return page;
      }
    }
    const { service, cache } = await bootWith(Slow);
    const query = { page: 1 };
    await expect(service.list(query)).rejects.toMatchObject({ code: 'LOAD_TIMEOUT' });

    query.page = 2;
    await service.list(query);
    changed.open();
    await hasRead.passed;
    query.page = 1;
    restored.open();
    // The in-process store answers within a turn of the event loop.
    await new Promise(setImmediate);

    expect(await cache.get(cache.keyOf(service, service.list, query))).toBeUndefined();
  });

  it("are the caller's own objects, in a refresh too", async () => {
    const { service, cache } = await bootWith(Catalogue);
    expect(await service.price(Plan.PAID)).toEqual([true, 9]);

    const key = cache.keyOf(service, service.price, Plan.PAID);
    await cache.markStale(key);
    await service.price(Plan.PAID);
    await cache.idle();
    expect(await cache.get(key)).toEqual([true, 9]);
  });

  it('are as they were at the call, and so are its tags, when a paging loop changes them', async () => {
    const { service, cache } = await bootWith(Catalogue);
    const query = { page: 0 };
    const pages = await Promise.all([1, 2, 3].map(() => (query.page++, service.list(query))));
    await cache.invalidateTags(['page:1']);

    expect(pages).toEqual([1, 2, 3]);
    expect(await Promise.all([1, 2, 3].map((page) => service.list({ page })))).toEqual([1, 2, 3]);
    expect(service.loads).toBe(4);
  });

  it('give their tags as they were at the call to a load that starts later', async () => {
    const { service, cache } = await bootWith(Catalogue);
    const query = { page: 1 };
    await service.list(query);
    await cache.of(service, service.list).markStale(query);
    const stale = service.list(query);
    query.page = 2;
    await stale;
    await cache.idle();

    expect(await cache.of(service, service.list).entry({ page: 1 })).toMatchObject({ stale: false, tags: ['page:1'] });
  });

  it('that change while it runs keep its result from the store and from other callers', async () => {
    const { service } = await bootWith(Catalogue);
    const query = { page: 1 };
    service.gate = new Gate();
    const [changed, other] = [service.list(query), service.list({ page: 1 })];
    await until(() => service.loads === 1);
    query.page = 2;
    service.gate.open();

    expect([await changed, await other, await service.list({ page: 1 })]).toEqual([2, 1, 1]);
  });

  it('that change while it runs are noticed though it has asked for a preview since', async () => {
    const [started, changed] = [new Gate(), new Gate()];
    class Pages {
      @Cached({ tags: () => ['pages'] }) async list(query: { page: number }, @CacheLoad() load?: LoadContext) {
        started.open();
        await changed.passed;
        load!.preview();
        return query.page;
      }
    }
    const { service } = await bootWith(Pages);
    const query = { page: 1 };
    const loading = service.list(query);
    await started.passed;
    query.page = 2;
    changed.open();

    expect([await loading, await service.list({ page: 1 })]).toEqual([2, 1]);
  });

  it.each([
    ['a refresh', { staleWhileRevalidate: '1h' }, (where: object) => where],
    ['a refresh, through a new wrapper,', { staleWhileRevalidate: '1h' }, (where: object) => ({ or: [where] })],
    ['a load that softTimeout left behind', { staleIfError: '1h', softTimeout: 0 }, (where: object) => where],
  ] as const)('may go a, b, a in a loop while %s reads them', async (_name, policy, wrap) => {
    const [inB, read, backInA] = [new Gate(), new Gate(), new Gate()];
    let isRefresh = false;
    class Poller {
      @Cached(policy) async rows(query: any) {
        const filter = query.or?.[0] ?? query;
        if (!isRefresh) return filter.id;
        isRefresh = false;
        await inB.passed;
        const { id } = filter;
        read.open();
        return backInA.passed.then(() => id);
      }
    }
    const { service, cache } = await bootWith(Poller);
    const filter = { id: 'a' };
    const poll = (id: string) => service.rows(wrap(Object.assign(filter, { id })));
    await poll('a');
    await cache.of(service, service.rows).markStale(wrap(filter));
    isRefresh = true;

    await poll('a');
    await until(() => !isRefresh);
    await poll('b');
    inB.open();
    await read.passed;
    await poll('a');
    backInA.open();
    await cache.idle();

    expect(await service.rows(wrap({ id: 'a' }))).toBe('a');
  });

  it('may be shared, unchanged, by refreshes and other calls', async () => {
    const { service, cache } = await bootWith(Catalogue);
    const lists = cache.of(service, service.list);
    const list = (page: number) => service.list({ page, plan: Plan.PAID });
    for (const page of [1, 2]) await list(page).then(() => lists.markStale({ page, plan: Plan.PAID }));
    service.gate = new Gate();

    await Promise.all([list(1), list(2)]);
    await until(() => service.loads === 4);
    await service.price(Plan.PAID);
    service.gate.open();
    await cache.idle();

    expect(await Promise.all([1, 2].map((page) => lists.entry({ page, plan: Plan.PAID })))).toMatchObject([
      { value: 1, stale: false },
      { value: 2, stale: false },
    ]);
  });

  it('may be edited outside the key and passed on, by a load that no caller can leave behind', async () => {
    class Pages {
      @Cached({ key: (id) => `page:${id}`, softTimeout: '1s', staleIfError: '1h' }) page(id: string, trace: string[]) {
        trace.push(id);
        return this.part(id, trace);
      }
      @Cached({ key: (id) => `part:${id}` }) async part(id: string, trace: string[]) {
        return trace.includes(id);
      }
    }
    const { service } = await bootWith(Pages);
    const trace: string[] = [];
    for (const id of ['a', 'a', 'b']) await service.page(id, trace);

    expect(trace).toEqual(['a', 'b']);
  });

  it("are looked for among no more than 100 values of another call's", async () => {
    class Orders extends Catalogue {
      @Cached({ key: () => 'total' }) async total(lines: object[]) {
        return lines.length;
      }
    }
    const { service, cache } = await bootWith(Orders);
    let reads = 0;
    const lines = new Proxy(Array(1000).fill({}), {
      get: (items, at: any) => (/^\d/.test(String(at)) && reads++, items[at]),
    });
    await service.total([]);
    await service.list({ page: 1 }).then(() => cache.of(service, service.list).markStale({ page: 1 }));
    service.gate = new Gate();
    await service.list({ page: 1 }).then(() => until(() => service.loads === 2));

    await service.total(lines);
    service.gate.open();

    expect(reads).toBe(99);
  });

  it("keep their identity if they are frozen, though another caller's has changed", async () => {
    const FIRST = Object.freeze({ page: 1 });
    class Pages {
      @Cached() async isFirst(query: { page: number }) {
        if (query.page === 2) query.page++;
        return query === FIRST;
      }
    }
    const { service } = await bootWith(Pages);
    await service.isFirst({ page: 2 });

    expect(await service.isFirst(FIRST)).toBe(true);
  });

  it('may be edited by the method, which is cached from its second load on', async () => {
    const { service } = await bootWith(Catalogue);

    for (let call = 0; call < 4; call++) expect(await service.search({ plan: Plan.PAID })).toEqual([10, 9]);
    expect([service.loads, warnings()]).toEqual([2, []]);
  });

  it('that are no data, and whose key changes, keep the result from the store, with a warning', async () => {
    class Sessions {
      @Cached({ key: (session) => session.user() }) async name(session: { user(): string }) {
        return session.user();
      }
    }
    const { service, cache } = await bootWith(Sessions);
    let user = 'ada';
    const reading = service.name({ user: () => user });
    user = 'bob';
    await reading;

    expect(await cache.get('ada')).toBeUndefined();
    expect(warnings()).toEqual([expect.stringContaining('Sessions.name')]);
  });
});
