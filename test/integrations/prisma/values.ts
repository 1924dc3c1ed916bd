import type { Fleet } from '../../support/fleet.js';
import { bootOrm, type OrmUnderTest } from '../suite.js';

export function describeValues(fleet: Fleet, prisma: OrmUnderTest): void {
  async function boot() {
    await fleet.each((replica) => bootOrm(replica, prisma, {}, { onUncacheable: 'throw' }));
    await fleet.replicas[0].run(({ orm }) => orm.reset());
    return fleet.replicas;
  }

  it('every type of column, and a computed field, is the same on a hit in another process', async () => {
    const [a, b] = await boot();
    await a.run(async ({ orm: { db } }) => {
      const profile = { visits: 2n ** 60n, photo: Uint8Array.of(0, 255), settings: ['~Date'], seenAt: new Date(1) };
      const data = { fee: '12345678901234567890.0123456789', profile: { update: profile } };
      await db.author.update({ where: { id: 1 }, data });
    });
    const read = async ({ cache, orm: { db }, assert, Prisma }: any) => {
      const shout = { needs: { name: true }, compute: ({ name }: any) => `${name}!` };
      const { author } = db.$extends({ result: { author: { shout } } });
      const query = () =>
        Promise.all([
          db.author.findUnique({ where: { id: 1 }, include: { profile: true }, omit: { secret: true } }),
          db.author.aggregate({ _sum: { fee: true } }),
          db.$queryRaw`SELECT fee, visits, photo FROM authors JOIN "Profile" USING (id) WHERE id = 1`,
          author.findUnique({ where: { id: 1 }, select: { id: true, shout: true } }),
        ]);
      const { value, source } = await cache.getOrSetEntry('rows', query);
      assert.deepStrictEqual(value.slice(0, 3), (await query()).slice(0, 3));
      assert.ok(value[0].fee instanceof Prisma.Decimal);
      return [source, value[0].fee.toFixed(), 'secret' in value[0], Object.entries(value[3]).join()];
    };

    const rest = ['12345678901234567890.0123456789', false, 'id,1,shout,Author 1!'];
    expect([await a.run(read), await b.run(read), await b.run(read)]).toEqual(
      ['load', 'store', 'local'].map((source) => [source, ...rest]),
    );
  });

  it('changing a hit and saving it writes that change and no other', async () => {
    const [a, b] = await boot();
    await a.run(async ({ cache, orm }) => {
      await cache.getOrSet('row', () => orm.db.author.findFirst({ omit: { secret: true } }));
    });

    const [before, after, cached] = await b.run(async ({ cache, orm: { db } }) => {
      const hit = await cache.get('row');
      const where = { id: hit.id };
      const before = await db.author.findUnique({ where });
      hit.name = 'Changed';
      const rows = [before, await db.author.update({ where, data: hit }), await cache.get('row')];
      return JSON.parse(JSON.stringify(rows));
    });

    expect(after).toEqual({ ...before, name: 'Changed' });
    expect(cached.name).toBe(before.name);
  });

  it("a Decimal, Prisma's nulls and its SQL fragments make keys", async () => {
    const [a] = await boot();

    const keys = await a.run(({ cache, library, Prisma: { Decimal, DbNull, JsonNull, AnyNull, sql } }) =>
      [
        new Decimal('1.5'),
        new Decimal('1.50'),
        new Decimal(2),
        '2',
        DbNull,
        JsonNull,
        AnyNull,
        sql`${1}`,
        sql`${2}`,
      ].map((equals) => cache.keyOf(library, library.read, { equals })),
    );

    expect(keys.slice(0, 2)).toEqual(Array(2).fill('Library.read({equals:PrismaDecimal<"1.5">})'));
    expect(new Set(keys).size).toBe(keys.length - 1);
  });

  it('"no such row" is an answer, which notFoundTtl stores for the fleet', async () => {
    const [a, b] = await boot();
    const find = async ({ cache, orm, Prisma }: any) => {
      let loads = 0;
      const query = () => (loads++, orm.db.author.findUniqueOrThrow({ where: { id: 999 } }));
      const error = await cache.getOrSet('nobody', query, { notFoundTtl: '1m' }).catch((error: unknown) => error);
      return [loads, error instanceof Prisma.PrismaClientKnownRequestError, error.code, error.meta.modelName];
    };

    expect([await a.run(find), await b.run(find)]).toEqual([1, 0].map((loads) => [loads, true, 'P2025', 'Author']));
  });

  it('a load is not stored if it is given a transaction from elsewhere, and is if it opens one', async () => {
    const [a] = await boot();

    const stored = await a.run(async ({ cache, orm: { db } }) => {
      let end!: (value?: unknown) => void;
      let ended!: Promise<unknown>;
      const author: any = await new Promise((give) => {
        ended = db.$transaction((tx: any) => new Promise((resolve) => ((end = resolve), give(tx.author))));
      });
      const given = await cache.getOrSetEntry('given', () => author.count());
      end();
      await ended;
      const opened = await cache.getOrSetEntry('opened', () => db.$transaction((tx: any) => tx.author.count()));
      const listed = await cache.getOrSetEntry('listed', () => db.$transaction([db.author.count(), db.book.count()]));
      return [given, opened, listed].map(({ stored }) => stored);
    });

    expect(stored).toEqual([false, true, true]);
  });

  it('through forRootAsync, a hit gives the HTTP body of a miss, until the injected client writes', async () => {
    await fleet.each(async (replica) => {
      await replica.extend(new URL('app.mjs', import.meta.url));
      await replica.run(
        async (scope, url, options) => void Object.assign(scope, await scope.serveAuthors(url, options)),
        prisma.url(),
        { ...replica.defaults, redisTimeout: '20s' },
      );
    });
    const [a, b] = fleet.replicas;
    await a.run(
      ({ runSql }, url) => runSql(url, `INSERT INTO authors VALUES (1, '') ON CONFLICT DO NOTHING`),
      prisma.url(),
    );
    const get = async ({ app, authors }: any) => [await (await fetch(await app.getUrl())).text(), authors.loads];
    const rename = async ({ prisma }: any, name: string) =>
      void (await prisma.author.update({ where: { id: 1 }, data: { name, fee: 1.5 } }));
    await a.run(rename, 'Ann');

    const [miss, hit] = [await a.run(get), await b.run(get)];
    await a.run(rename, 'Bea');

    expect(JSON.parse(miss[0])).toEqual({ id: 1, name: 'Ann', label: '1: ANN', fee: '1.50', books: expect.any(Array) });
    expect(hit).toEqual([miss[0], 0]);
    expect(await b.run(get)).toEqual([expect.stringContaining('1: BEA'), 1]);
  });

  it('a mistake in the set-up is an error that names the remedy', async () => {
    const [a] = fleet.replicas;
    await a.extend(prisma.adapter);

    const messages = await a.run(({ prismaIntegration, PrismaService }, url) => {
      const client = new PrismaService(url);
      const like = (parts: object) => ({
        _originalClient: Object.assign(Object.create(client._originalClient), parts),
      });
      return [
        [PrismaService],
        [undefined],
        [like({ _clientVersion: '6.19.0' })],
        [like({ _activeProvider: 'mysql' }), { autoInvalidate: true }],
        [like({ _engineConfig: {} }), { autoInvalidate: true }],
        [client, { autoInvalidate: ['author'] }],
        [client, { autoInvalidate: [] }],
        [client, { autoinvalidate: true }],
      ].map((args) => {
        try {
          return prismaIntegration(...args);
        } catch (error: any) {
          return `${error.code} ${error.message}`;
        }
      });
    }, prisma.url());

    expect(messages).toEqual(
      [
        'needs a PrismaClient.*forRootAsync',
        'needs a PrismaClient',
        'Prisma 6.19.0. Use Prisma 7',
        'needs PostgreSQL, not mysql',
        'connects through @prisma/adapter-pg',
        'lists "author", which .* Use: Author, Profile',
        'one or more',
        '"autoinvalidate" is not an option',
      ].map((text) => expect.stringMatching(`^INVALID_OPTION .*${text}`)),
    );
    const missing = { ...prisma, url: () => `${prisma.url()}_missing` };
    await expect(bootOrm(a, missing, { autoInvalidate: true })).rejects.toThrow(/up at boot.*postgres_missing/s);
  });
}
