// How the module finds an app's ORMs. What each one then does is in found.ts.
import { useFleet } from '../support/fleet.js';
import { textOf } from '../docs/pages.js';
import { startLibraryDatabase } from './prisma/database.mjs';

const fleet = useFleet(1);
let database: Awaited<ReturnType<typeof startLibraryDatabase>>;
beforeAll(async () => void (database = await startLibraryDatabase()), 120_000);
afterAll(() => database.stop());

async function replica() {
  const [a] = fleet.replicas;
  await a.extend(new URL('found-app.mjs', import.meta.url));
  await a.run(({ state }, url) => void (state.url = url), database.url);
  return a;
}

const warningsOf = async (a: Awaited<ReturnType<typeof replica>>) =>
  (await a.logs()).filter(({ level }) => level === 'warn').map(({ text }) => text);

it('an app with no ORM loads no integration, whatever its providers answer', async () => {
  const a = await replica();

  const loaded = await a.run(async (scope) => {
    const anything: any = new Proxy(function () {}, { get: (_, name) => (name === 'then' ? undefined : anything) });
    const get = (_: unknown, name: unknown) =>
      /^(then|on|before|constructor)/.test(String(name)) ? undefined : fail();
    const fail = () => scope.assert.fail('outside a request');
    const values = [{ mock: anything }, new Proxy({}, { get }), null, 'text', { manager: { connection: {} } }];
    await scope.boot({ providers: values.map((useValue, index) => ({ provide: `value${index}`, useValue })) });
    return scope.loadedPeersFiles();
  });

  expect([loaded, await warningsOf(a)]).toEqual([[], []]);
});

it('finds each data source for each cache, before any onModuleInit, and adds none to one that is given', async () => {
  const a = await replica();

  const seen = await a.run(async ({ nest, stampede, state, startApp, probe, typeorm, integration }) => {
    const { StampedeModule, CacheService, getCacheToken } = stampede;
    const { TypeOrmModule, getDataSourceToken, Country } = await typeorm();
    const { typeormIntegration } = await integration();
    const sources = ['default', 'second'];
    const seen: Record<string, unknown> = {};
    const early = {
      provide: 'early',
      inject: [CacheService, getCacheToken('named'), ...sources.map((name) => getDataSourceToken(name))],
      useFactory: (cache: any, named: any, first: any, second: any) => ({
        async onModuleInit() {
          for (const [name, one] of Object.entries({ cache, named })) {
            seen[name] = [
              await probe(one, first.transaction.bind(first)),
              await probe(one, second.transaction.bind(second)),
            ];
          }
          await cache.set('entity', new Country());
          seen.isEntity = (await cache.get('entity')) instanceof Country;
        },
      }),
    };
    class EarlyModule {}
    nest.Global()(EarlyModule);
    const app = await startApp([
      { module: EarlyModule, providers: [early] },
      StampedeModule.forRoot(),
      StampedeModule.forRootAsync({
        name: 'named',
        inject: [getDataSourceToken()],
        useFactory: (first: unknown) => ({ integrations: [typeormIntegration(first)] }),
      }),
      ...sources.map((name) => TypeOrmModule.forRoot({ name, type: 'postgres', url: state.url, entities: [Country] })),
    ]);
    await app.close();
    return seen;
  });

  expect(seen).toEqual({ cache: ['found', 'found'], named: ['given', 'found'], isEntity: true });
});

it('finds a data source that needs the cache itself, or is initialized later, in a test that is only compiled', async () => {
  const a = await replica();

  const seen = await a.run(async ({ stampede: { CacheService }, state, probe, typeorm, testing }) => {
    const [{ DataSource }, { Test, StampedeTestingModule }] = [await typeorm(), await testing()];
    const make = () => new DataSource({ type: 'postgres', url: state.url });
    const useFactory = async (cache: any) => (await cache.getOrSet('k', () => 1), make().initialize());
    const module = await Test.createTestingModule({
      imports: [StampedeTestingModule.forRoot()],
      providers: [
        { provide: 'dependent', inject: [CacheService], useFactory },
        { provide: 'later', inject: ['dependent'], useFactory: make },
      ],
    }).compile();
    const [dependent, later] = [module.get('dependent'), module.get('later')];
    const seen = [(await module.get(CacheService).getOrSetEntry('first call', () => 1)).source];
    seen.push(await probe(module.get(CacheService), dependent.transaction.bind(dependent)));
    await later.initialize();
    seen.push(await probe(module.get(CacheService), later.transaction.bind(later)));
    await Promise.all([dependent.destroy(), later.destroy(), module.close()]);
    return seen;
  });

  expect(seen).toEqual(['load', 'found', 'found']);
});

it('the boot waits for an integration to be loaded, so the first call is cached', async () => {
  const a = await replica();

  const source = await a.run(async ({ stampede: { CacheService, StampedeModule }, state, startApp, typeorm }) => {
    const useValue = await new (await typeorm()).DataSource({ type: 'postgres', url: state.url }).initialize();
    const app = await startApp([StampedeModule.forRoot()], [{ provide: 'source', useValue }]);
    const { source } = await app.get(CacheService).getOrSetEntry('k', () => 1);
    await Promise.all([useValue.destroy(), app.close()]);
    return source;
  });

  expect(source).toBe('load');
});

it('a factory that runs while an integration is loaded caches no row of its transaction', async () => {
  const a = await replica();

  const stored = await a.run(async ({ stampede: { CacheService, StampedeModule }, state, startApp, typeorm }) => {
    const { DataSource } = await typeorm();
    const dataSource = await new DataSource({ type: 'postgres', url: state.url }).initialize();
    const runner = dataSource.createQueryRunner();
    await runner.startTransaction();
    const useFactory = async (cache: any) => {
      const rows = runner.query('SELECT 1');
      await cache.getOrSet('early', () => rows);
      return cache;
    };
    const app = await startApp(
      [StampedeModule.forRoot()],
      [
        { provide: 'source', useValue: dataSource },
        { provide: 'warm', inject: [CacheService], useFactory },
      ],
    );
    const cache = app.get('warm');
    await cache.getOrSet('late', () => runner.query('SELECT 1'));
    await runner.rollbackTransaction();
    await runner.release();
    const stored = [await cache.get('early'), await cache.get('late')];
    await Promise.all([dataSource.destroy(), app.close()]);
    return stored;
  });

  expect(stored).toEqual([undefined, undefined]);
});

it("a process's first transaction covers no call that was waiting beside it", async () => {
  const a = await replica();
  await a.run(async ({ state, boot, typeorm }) => {
    state.source = await new (await typeorm()).DataSource({ type: 'postgres', url: state.url }).initialize();
    await boot({ providers: [{ provide: 'source', useValue: state.source }] });
  });

  const result = await a.run(async ({ cache, state: { source } }) => {
    const runner = source.createQueryRunner();
    await runner.connect().then(() => void (runner.started = runner.startTransaction()));
    const result = await cache.set('k', 1);
    await runner.started;
    await runner.rollbackTransaction();
    await runner.release().then(() => source.destroy());
    return result;
  });

  expect(result).toBe('done');
});

it('finds an extended Prisma client in a field of a provider', async () => {
  const a = await replica();

  const seen = await a.run(async (scope) => {
    const { PrismaService } = await scope.prisma();
    const client = new PrismaService(scope.state.url).$extends({});
    await scope.boot({ providers: [{ provide: 'holder', useValue: { client } }] });
    return scope.probe(scope.cache, (work: unknown) => client.$transaction(work)).finally(() => client.$disconnect());
  });

  expect([seen, await warningsOf(a)]).toEqual(['found', []]);
});

it('a version that has no integration boots with a warning, and the recipe follows its transactions', async () => {
  const recipe = /```ts\n[^`]*?(export function followTransactions[^]*?\n}\n)/.exec(textOf('docs/orms.md'))![1]!;
  const a = await replica();
  const boot = (recipe?: string) =>
    a.run(async (scope, recipe) => {
      const { source, transaction, close } = await scope.olderPrisma(scope.state.url);
      const integrations = recipe && [(await scope.compileRecipe(recipe))(source, '$transaction')];
      await scope.boot({ integrations, providers: [{ provide: 'orm', useValue: source }] });
      return scope.probe(scope.cache, transaction).finally(() => Promise.all([close(), scope.close()]));
    }, recipe);

  expect([await boot(), await warningsOf(a)]).toEqual([
    'unseen',
    [expect.stringContaining('The app has Prisma 6.19.0,')],
  ]);
  expect([await boot(recipe), await warningsOf(a)]).toEqual(['given', []]);
});
