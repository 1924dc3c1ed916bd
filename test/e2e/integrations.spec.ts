import {
  Cached,
  CachePut,
  type CacheIntegration,
  type IntegrationHost,
  type StampedeOptions,
} from '../../lib/index.js';
import { Gate } from '../support/gate.js';
import { boot, bootWith, counter } from './app.js';

async function bootHost(integration: Partial<CacheIntegration> = {}, options?: StampedeOptions) {
  let host!: IntegrationHost;
  const integrations = [{ name: 'orm', setUp: (given: IntegrationHost) => void (host = given), ...integration }];
  return { ...(await boot({ ...options, integrations })), host };
}

describe("an integration's classes", () => {
  class Id {
    #hex: string;
    constructor(hex: string) {
      this.#hex = hex;
    }
    toString() {
      return this.#hex;
    }
  }
  class LongId extends Id {}
  class Rows {
    @Cached() async find(id: Id) {
      return id;
    }
  }

  it('cache values, of subclasses too, unless the app has its own word on the class', async () => {
    const theirs = {
      type: Id,
      subclasses: true,
      encode: (id: Id) => `${id}`,
      decode: (hex: string) => new LongId(hex),
    };
    const own = { type: Id, encode: () => 0, decode: () => new Id('own') };
    const roundTrip = async (options?: StampedeOptions) => {
      const { cache } = await bootHost({ classes: [theirs] }, options);
      await cache.set('k', [new (options ? Id : LongId)('a1')]);
      return String(await cache.get('k'));
    };

    expect([await roundTrip(), await roundTrip({ classes: [own] })]).toEqual(['a1', 'own']);
  });

  it("are not taken for the app's class of the same name", async () => {
    const [Ours, Theirs] = [1, 2].map(() => class User {});
    const { cache } = await bootHost({ classes: [Theirs!] }, { classes: [Ours!] });

    await cache.set('k', new Theirs!());

    expect(await cache.get('k')).toBeUndefined();
  });

  it('fail no boot if they share a name or have hidden state, and are then not cached', async () => {
    const types = [...[1, 2].map(() => class User {}), Id];
    const { cache } = await bootHost({ classes: types });

    for (const Type of types) {
      await cache.set('k', new Type('a1'));
      expect(await cache.get('k')).toBeUndefined();
    }
  });

  it('lose the hidden properties that "omit" picks, and no others', async () => {
    class Row {}
    const { cache } = await bootHost({ classes: [{ type: Row, omit: (property) => property === 'lazy' }] });
    const row = Object.defineProperty(new Row(), 'lazy', { value: 1 });

    await cache.set('one', row);
    await cache.set('two', Object.defineProperty(row, 'secret', { value: 2 }));

    expect([await cache.get('one'), await cache.get('two')]).toStrictEqual([new Row(), undefined]);
  });

  it('key arguments with "key", which alone caches no value', async () => {
    const integrations = [{ name: 'orm', classes: [{ type: Id, key: String, subclasses: true }] }];
    const { service, cache } = await bootWith(Rows, { integrations });

    expect([new Id('a1'), new LongId('b2')].map((id) => cache.keyOf(service, service.find, id))).toEqual([
      'Rows.find(Id<"a1">)',
      'Rows.find(Id<"b2">)',
    ]);
    await cache.set('k', new Id('a1'));
    expect(await cache.get('k')).toBeUndefined();
  });
});

it('its "no such row" is an answer, which notFoundTtl stores', async () => {
  class NoRow extends Error {}
  const { cache } = await bootHost({ isNotFound: (error) => error instanceof NoRow, errors: [NoRow] });
  const policy = { staleIfError: '1h', notFoundTtl: '1h' };
  await cache.set('k', 'old', policy);
  await cache.markStale('k');

  for (const loader of [() => Promise.reject(new NoRow()), () => 'loaded']) {
    await expect(cache.getOrSet('k', loader, policy)).rejects.toBeInstanceOf(NoRow);
  }
});

it('its automatic tags are inherited even with inheritTags: false, from a hit too', async () => {
  const { cache, host } = await bootHost({ autoTags: { prefix: 'table:' } });
  const part = () => cache.getOrSet('part', () => host.currentLoad()!.addTags('table:rows', 'own'));
  await part();

  expect((await cache.getOrSetEntry('page', part, { inheritTags: false })).tags).toEqual(['table:rows']);
  await host.invalidateTags(['table:rows']);
  expect(await cache.getEntry('page')).toBeUndefined();
});

it('sees the load of a query that starts only when it is awaited', async () => {
  const { cache, host } = await bootHost();
  const query = { then: (resolve: (isKnown: boolean) => void) => resolve(host.currentLoad() !== undefined) };

  expect(await cache.getOrSet('k', () => query)).toBe(true);
});

it('a row that has its own way to be logged is cached without it', async () => {
  const { cache } = await bootHost();

  await cache.set('k', { id: 1, [Symbol.for('nodejs.util.inspect.custom')]: () => 'a row' });

  expect(Reflect.ownKeys((await cache.get('k'))!)).toEqual(['id']);
});

it('a value that stands in for a load would lack those tags, so it deletes instead', async () => {
  class Users {
    name = 'loaded';
    @Cached({ key: 'user' }) async find() {
      return this.name;
    }
    @CachePut({ key: 'user' }) async rename() {
      this.name = 'renamed';
      return 'put';
    }
  }
  const integrations = [{ name: 'orm', classes: [], autoTags: { prefix: 'table:' } }];
  const { service, cache } = await bootWith(Users, { integrations });
  await service.find();

  await service.rename();
  expect(await service.find()).toBe('renamed');
  await cache.of(service, service.find).set('set');
  expect(await cache.get('user')).toBeUndefined();
});

describe.each<[string, (host: IntegrationHost, work: () => Promise<unknown>) => Promise<unknown>]>([
  ['that it wraps', (host, work) => host.transaction(work)],
  [
    'that is ended by hand',
    async (host, work) => {
      await null;
      const end = host.enterTransaction();
      await work().finally(end);
    },
  ],
])('G4: a transaction %s', (_name, inTransaction) => {
  it.each([undefined, new Error('no reply to the commit')])(
    'skips the cache, and repeats its invalidations at its end (%p)',
    async (error) => {
      const { cache, host } = await bootHost();
      const [load, invalidated, refilled] = [counter(), new Gate(), new Gate()];
      await cache.getOrSet('k', load);
      const seen: unknown[] = [];

      const ending = inTransaction(host, async () => {
        seen.push(await cache.getOrSet('k', load), await cache.delete('k'));
        invalidated.open();
        await refilled.passed;
        if (error) throw error;
      }).catch(() => {});
      await invalidated.passed;
      seen.push(await cache.getOrSet('k', load), await cache.get('k'));
      refilled.open();
      await ending;

      expect([...seen, await cache.get('k')]).toEqual([2, 'queued', 3, 3, undefined]);
    },
  );

  it('hands them on to a transaction around it, and covers nothing that outlives it', async () => {
    const { cache, host } = await bootHost();
    const [inner, outer, later] = [new Gate(), new Gate(), new Gate()];
    let straggler!: Promise<unknown>;

    const ending = host.transaction(async () => {
      await inTransaction(
        host,
        () => ((straggler = later.passed.then(() => cache.set('later', 1))), cache.delete('k')),
      );
      inner.open();
      await outer.passed;
    });
    await inner.passed;
    await cache.set('k', 'old row');
    outer.open();
    await ending;
    later.open();

    expect([await cache.get('k'), await straggler, await cache.get('later')]).toEqual([undefined, 'done', 1]);
  });
});

it('is torn down once, at shutdown', async () => {
  let tearDowns = 0;
  const { app } = await bootHost({ tearDown: () => void tearDowns++ });

  await app.close();
  await app.close();

  expect(tearDowns).toBe(1);
});

it.each([[[function typeormIntegration() {}]], [[{ name: 'a data source' }]], [{ name: 'orm', classes: [] }]])(
  '%p as "integrations" fails the boot',
  async (integrations) => {
    await expect(boot({ integrations } as any)).rejects.toThrow('"integrations" must be an array of integrations');
  },
);
