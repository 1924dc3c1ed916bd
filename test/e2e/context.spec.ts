import { AsyncLocalStorage } from 'node:async_hooks';
import { Cached, CacheEvict, type CacheService } from '../../lib/index.js';
import { StampedeTestingModule, CacheOutage } from '../../lib/testing/index.js';
import { boot, bootWith, counter, warnings } from './app.js';

describe('tenants', () => {
  const tenant = new AsyncLocalStorage<string>();
  const context = { scope: () => tenant.getStore() };

  class Invoices {
    loads = 0;
    writes = 0;
    @Cached({ key: 'invoices', tags: ['invoices'], staleWhileRevalidate: '1h' }) async list() {
      return `${tenant.getStore()} ${++this.loads}`;
    }
    @Cached({ scope: false }) async currencies() {
      return ++this.loads;
    }
    @CacheEvict({ key: 'invoices' }) async add() {
      this.writes++;
    }
  }
  const listBoth = (service: Invoices) => Promise.all(['a', 'b'].map((name) => tenant.run(name, () => service.list())));

  it('G8: two that make the same call at once get two loads and two entries', async () => {
    const { service, cache } = await bootWith(Invoices, { context });

    expect([await listBoth(service), await listBoth(service)].flat()).toEqual(['a 1', 'b 2', 'a 1', 'b 2']);
    expect(await cache.get('invoices', { scope: 'b' })).toBe('b 2');
    expect(await cache.get('invoices', { scope: false })).toBeUndefined();
  });

  it('share what has scope: false', async () => {
    const { service } = await bootWith(Invoices, { context });

    expect([await tenant.run('a', () => service.currencies()), await service.currencies()]).toEqual([1, 1]);
  });

  it("evict their own keys, and everyone's tags", async () => {
    const { service, cache } = await bootWith(Invoices, { context });
    await listBoth(service);

    await tenant.run('a', () => service.add());
    expect(await listBoth(service)).toEqual(['a 3', 'b 2']);
    await cache.invalidateTags(['invoices']);
    expect(await listBoth(service)).toEqual(['a 4', 'b 5']);
  });

  it('must be known: without one nothing is read, and nothing written', async () => {
    const { service, cache } = await bootWith(Invoices, { context });

    for (const call of [() => service.list(), () => service.add(), () => cache.delete('invoices')]) {
      await expect(call()).rejects.toThrow(/"context.scope" must give .* It gave undefined/);
    }
    expect([service.loads, service.writes]).toEqual([0, 0]);
  });

  it('G8: each refresh runs in the context of the read that caused it, inside aroundRefresh', async () => {
    const wrapped: unknown[] = [];
    const aroundRefresh = (run: () => Promise<void>) => (wrapped.push(tenant.getStore()), run());
    const { service, cache } = await bootWith(Invoices, {
      context: { ...context, aroundRefresh },
      refresh: { concurrency: 1 },
    });
    await listBoth(service);
    for (const scope of ['a', 'b']) await cache.markStale('invoices', { scope });

    expect(await listBoth(service)).toEqual(['a 1', 'b 2']);
    await cache.idle();

    expect(await listBoth(service)).toEqual(['a 3', 'b 4']);
    expect(wrapped).toEqual(['a', 'b']);
  });
});

describe('transactions', () => {
  const current = new AsyncLocalStorage<(() => Promise<void>)[]>();
  const context = {
    bypass: () => current.getStore() !== undefined,
    afterCommit: (run: () => Promise<void>) => void current.getStore()!.push(run),
  };

  async function begin<T>(work: () => Promise<T>) {
    const hooks: (() => Promise<void>)[] = [];
    const result = await current.run(hooks, work);
    return { result, commit: () => Promise.all(hooks.map((run) => run())) };
  }

  class Accounts {
    @Cached() async name() {
      return current.getStore() ? 'uncommitted' : 'committed';
    }
    @CacheEvict({ key: 'key' }) async rename() {}
  }

  it('neither share nor store what they read, and read nothing from the cache', async () => {
    const { service } = await bootWith(Accounts, { context });
    const inside = async () => (await begin(() => service.name())).result;

    expect(await Promise.all([inside(), service.name(), inside()])).toEqual([
      'uncommitted',
      'committed',
      'uncommitted',
    ]);
    expect([await inside(), await service.name()]).toEqual(['uncommitted', 'committed']);
  });

  it('bypass every read of CacheService, but never add', async () => {
    const { cache } = await boot({ context });
    await cache.set('key', 'outside');

    const { result } = await begin(async () => [
      await cache.get('key'),
      await cache.getOrSet('key', () => 'inside'),
      await cache.refresh('key', () => 'inside'),
      (await cache.getOrSetMany(['key'], () => new Map([['key', 'inside']]), { key: String })).get('key'),
      await cache.add('key', 'inside'),
      await cache.add('other', 'added'),
    ]);

    expect(result).toEqual([undefined, 'inside', 'inside', 'inside', false, true]);
    expect([await cache.get('key'), await cache.get('other')]).toEqual(['outside', 'added']);
  });

  it.each<[string, (cache: CacheService, accounts: Accounts) => Promise<unknown>]>([
    ['delete', (cache) => cache.delete('key')],
    ['set', (cache) => cache.set('key', 'uncommitted')],
    ['invalidateTags', (cache) => cache.invalidateTags(['tag'])],
    ['markStale', (cache) => cache.markStale('key')],
    ['clear', (cache) => cache.clear()],
    ['@CacheEvict', (_, accounts) => accounts.rename()],
  ])('G4: %s invalidates at once, and again after the commit', async (name, invalidate) => {
    const { cache, service } = await bootWith(Accounts, { context });
    const load = counter();
    const read = () => cache.getOrSet('key', load, { tags: ['tag'] });
    await read();

    const { result, commit } = await begin(() => invalidate(cache, service));
    expect([await read(), await read()]).toEqual([2, 2]);
    await commit();

    expect(await read()).toBe(3);
    expect(result).toBe(name === '@CacheEvict' ? undefined : 'queued');
  });

  it('still invalidate when afterCommit throws', async () => {
    const afterCommit = () => {
      throw new Error('no transaction');
    };
    const { cache } = await boot({ context: { ...context, afterCommit } });
    await cache.set('key', 1);

    await expect(begin(() => cache.delete('key'))).rejects.toThrow('no transaction');
    expect(await cache.get('key')).toBeUndefined();
  });

  it('G7: log an invalidation that fails after the commit, for nobody awaits it', async () => {
    const { app, cache } = await boot({ context, onUnavailable: 'throw' }, { imports: [StampedeTestingModule] });
    const { commit } = await begin(() => cache.delete('key'));
    app.get(CacheOutage).start();

    await commit();

    expect(warnings()).toContainEqual(expect.stringMatching(/After a commit: .*unavailable/));
  });
});
