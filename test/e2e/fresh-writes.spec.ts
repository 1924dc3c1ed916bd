import { defer, firstValueFrom, Observable } from 'rxjs';
import { Cached, CacheEvict, CachePut, type CacheService, getCacheToken, StampedeModule } from '../../lib/index.js';
import { Gate } from '../support/gate.js';
import { boot, bootWith, warnings } from './app.js';

let role: string;
beforeEach(() => void (role = 'admin'));

class Users {
  @Cached({ key: 'user' }) async find() {
    return role;
  }
  @Cached() watch(): Observable<string> {
    return defer(async () => role);
  }
  @CacheEvict({ key: 'other' }) async evict<T>(work: () => Promise<T>) {
    await null;
    return work();
  }
  @CacheEvict({ key: 'other' }) evictLater<T>(work: () => Promise<T>): Observable<T> {
    return defer(work);
  }
  @CachePut({ key: 'user' }) async put<T>(work: () => Promise<T>) {
    await null;
    return work();
  }
  @CachePut({ key: 'other' }) putLater<T>(work: () => Promise<T>): Observable<T> {
    return defer(work);
  }
}

type Write = <T>(users: Users, cache: CacheService, work: () => Promise<T>) => Promise<T>;

describe.each<[string, Write]>([
  ['a @CacheEvict method', (users, _, work) => users.evict(work)],
  ["a @CacheEvict method's Observable", (users, _, work) => firstValueFrom(users.evictLater(work))],
  ['a @CachePut method', (users, _, work) => users.put(work)],
  ["a @CachePut method's Observable", (users, _, work) => firstValueFrom(users.putLater(work))],
  ['cache.bypass', (_, cache, work) => cache.bypass(work)],
])('inside %s', (_where, write) => {
  it('every call that has a loader runs it, in every cache', async () => {
    const { app, cache } = await boot({}, { providers: [Users], imports: [StampedeModule.forRoot({ name: 'other' })] });
    const users = app.get(Users);
    const readAll = async () => [
      await users.find(),
      await firstValueFrom(users.watch()),
      await cache.getOrSet('a', () => role),
      (await cache.getOrSetEntry('b', () => role)).value,
      (await cache.getOrSetMany([1], () => new Map([[1, role]]), { key: String })).get(1),
      await app.get<CacheService>(getCacheToken('other')).getOrSet('a', () => role),
    ];
    await readAll();
    role = 'guest';

    expect(await write(users, cache, readAll)).toEqual(Array(6).fill('guest'));
    expect(warnings()).toEqual([]);
  });

  it('get and set work as anywhere', async () => {
    const { service, cache } = await bootWith(Users);
    await cache.set('count', 1);

    await write(service, cache, async () => cache.set('count', (await cache.get<number>('count'))! + 1));

    expect(await cache.get('count')).toBe(2);
  });

  it('and what it leaves running uses the cache again, as other callers do meanwhile', async () => {
    const { service, cache } = await bootWith(Users);
    const read = () => cache.getOrSet('k', () => role);
    const [started, mayEnd, ended] = [new Gate(), new Gate(), new Gate()];
    let later!: Promise<string>;
    await read();
    role = 'guest';

    const writing = write(service, cache, () => ((later = ended.passed.then(read)), started.open(), mayEnd.passed));
    await started.passed;
    const meanwhile = await read();
    mayEnd.open();
    await writing;
    ended.open();

    expect([meanwhile, await later]).toEqual(['admin', 'admin']);
  });
});

it("cache.bypass gives its work's result or error, starts a lazy query under it, and refuses what is no function", async () => {
  const { service, cache } = await bootWith(Users);
  await service.find();
  role = 'guest';
  const lazy = { then: (resolve: (value: string) => void) => void service.find().then(resolve) } as PromiseLike<string>;

  expect([await cache.bypass(() => 1), await cache.bypass(() => lazy)]).toEqual([1, 'guest']);
  await expect(cache.bypass(() => JSON.parse(''))).rejects.toThrow(SyntaxError);
  await expect(cache.bypass(service.find() as never)).rejects.toThrow('"work" must be a function');
});

describe('the result of a @CachePut', () => {
  it('is stored if its method read the value that it replaces', async () => {
    const { service } = await bootWith(Users);
    await service.put(async () => `${await service.find()} and owner`);

    expect(await service.find()).toBe('admin and owner');
  });

  it.each<[string, (cache: CacheService) => Promise<unknown>]>([
    ['getOrSet', (cache) => cache.getOrSet('team', () => 'sales')],
    ['get', (cache) => cache.get('team')],
  ])('is not stored if it is built from another entry, by %s, whose end would not reach it', async (_how, part) => {
    const { service, cache } = await bootWith(Users);
    await service.put(async () => `admin of ${await part(cache)}`);

    expect(await cache.getEntry('user')).toBeUndefined();
  });
});

describe('with tenants', () => {
  let tenant: string;
  class Shop {
    loads = 0;
    @Cached() async orders() {
      return `${tenant}'s orders`;
    }
    @Cached({ key: 'countries', scope: false }) async countries() {
      return ++this.loads;
    }
    @CachePut({ key: 'banner', scope: false, inheritTags: false }) async saveBanner() {
      return this.orders();
    }
    @CacheEvict({ key: 'countries' }) async evict() {}
    @CachePut({ key: 'countries' }) async put() {
      return 0;
    }
    @CacheEvict({ key: 'countries', scope: 'a' }) async evictForA() {}
  }
  const bootShop = () => ((tenant = 'a'), bootWith(Shop, { context: { scope: () => tenant } }));

  it("G10: a @CachePut for all stores nothing that is built from one tenant's entry", async () => {
    const { service, cache } = await bootShop();
    await cache.set('banner', 'old', { scope: false });

    expect(await service.saveBanner()).toBe("a's orders");
    expect(await cache.get('banner', { scope: false })).toBeUndefined();
  });

  it.each([
    ['evict', 2],
    ['put', 2],
    ['evictForA', 1],
  ] as const)('G4: a write ends the entry that all share, unless it names a scope: %s', async (write, loads) => {
    const { service } = await bootShop();
    await service.countries();
    await service[write]();

    expect(await service.countries()).toBe(loads);
  });
});
