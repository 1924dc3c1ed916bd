import type { Fleet } from '../../support/fleet.js';
import { bootOrm, type OrmUnderTest } from '../suite.js';
import { SHOP } from './documents.js';

export function describeQueries(fleet: Fleet, orm: OrmUnderTest): void {
  async function boot(options: object = { autoInvalidate: true }) {
    const [a] = fleet.replicas;
    await bootOrm(a, orm, options);
    await a.run(({ orm }) => orm.reset());
    return a;
  }

  it("a query on a transaction's session keeps its load private in any async context", async () => {
    const a = await boot({});

    const seen = await a.run(async ({ cache, orm }) => {
      // Until a load has started Node's tracking of promises, the helper's context would reach its caller.
      await cache.getOrSet('first', () => 1);
      const session = await (async () => {
        const session = await orm.connection.startSession();
        session.startTransaction();
        return session;
      })();
      // In a context of its own, which joins the transaction in place of this one.
      await new Promise((resolve) => setImmediate(() => resolve(orm.writes.renameAuthor(session, 101))));
      const [author] = await cache.getOrSet('authors', () => orm.reads.authors(session));
      const keepsSession = author.$session() === session;
      // No transaction is open by the time that this one returns.
      await cache.getOrSet('ended', async () => {
        const { length } = await orm.reads.authors(session);
        await session.endSession();
        return length;
      });
      return { name: author.name, keepsSession, stored: [await cache.get('authors'), await cache.get('ended')] };
    });

    expect(seen).toEqual({ name: 'name 101', keepsSession: true, stored: [undefined, undefined] });
  });

  it('invalidates once for a write or a transaction, and not for what changes no document', async () => {
    const a = await boot();

    const counts = await a.run(async ({ cache, orm: { connection, writes, transactions } }) => {
      const actions = [
        () => writes.insertMany(null, 101),
        () => writes.bulkWrite(null, 102),
        ...Object.values<any>(transactions).map(
          (transaction, n) => () =>
            transaction(async (session: unknown) => {
              await writes.insertMany(session, 103 + n);
              await writes.renameAuthor(session, 103 + n);
            }),
        ),
        () => connection.db.admin().ping(),
        () => connection.model('Author').createCollection(),
        () => connection.model('Author').syncIndexes(),
      ];
      const counts = [];
      for (const action of actions) {
        let count = 0;
        const subscription = cache.events$.subscribe(({ type }: any) => type === 'invalidate' && count++);
        await action();
        subscription.unsubscribe();
        counts.push(count);
      }
      return counts;
    });

    expect(counts).toEqual([1, 1, 1, 1, 0, 0, 0]);
  });

  it('stores a load that writes elsewhere, but none that writes what it read or runs an unknown command', async () => {
    const a = await boot();

    const stored = await a.run(async ({ cache, orm: { reads, writes, soloWrites } }) => {
      const stored = [];
      for (const write of [
        writes.insertMany,
        writes.renameAuthor,
        writes.findOneAndUpdate,
        soloWrites.unknownCommand,
      ]) {
        const n = 101 + stored.length;
        await cache.getOrSet(`k${n}`, async () => [await reads.authors(null), void (await write(null, n))]);
        stored.push((await cache.get(`k${n}`)) !== undefined);
      }
      return stored;
    });

    expect(stored).toEqual([true, false, false, false]);
  });

  it('tags by database, and follows a dropped collection, a dropped database and a new view', async () => {
    const a = await boot({ autoInvalidate: true, name: 'main' });

    const seen = await a.run(async ({ cache, orm }) => {
      const { db } = orm.connection.useDb('other');
      const authors = db.collection('authors');
      const count = (name = 'authors') => cache.getOrSet(name, () => db.collection(name).countDocuments());
      await authors.insertOne({});
      const counts = [await count()];
      await orm.writes.renameAuthor(null, 101);
      const { tags } = await cache.getEntry('authors');
      for (const change of [() => authors.drop(), () => authors.insertOne({})])
        counts.push((await change(), await count()));
      counts.push(await count('later'));
      await db.createCollection('later', { viewOn: 'authors' });
      counts.push(await count('later'), (await authors.insertOne({}), await count('later')), await count());
      await db.dropDatabase();
      return { tags: tags.toSorted(), counts: [...counts, await count()] };
    });

    expect(seen).toEqual({
      tags: ['mongoose:main:*', 'mongoose:main:other.authors'],
      counts: [1, 0, 1, 0, 1, 2, 2, 0],
    });
  });

  it.each([
    [['Book'], ['*', 'test.books'], 0],
    [['Bok'], ['*', 'test.authors', 'test.books'], 1],
  ])('with the list %j, follows %j', async (autoInvalidate, followed, warnings) => {
    const a = await boot({ autoInvalidate });

    const tags = await a.run(
      async ({ cache, orm }) => (await cache.getOrSetEntry('k', () => orm.reads.populated(null))).tags,
    );

    expect(tags.toSorted()).toEqual(followed.map((name) => `mongoose:default:${name}`));
    expect((await a.logs()).filter(({ text }) => text.includes('lists the model'))).toHaveLength(warnings);
  });

  it('stores nothing from a query that waited for the connection to open', async () => {
    const a = await boot();
    await a.extend(SHOP);

    const seen = await a.run(async (scope, url) => {
      const { mongoose } = scope.orm;
      const connection = mongoose.createConnection();
      const Author = connection.model('Author', new mongoose.Schema({ _id: Number }, { autoCreate: false }));
      await scope.close();
      await scope.boot({ integrations: [scope.mongooseIntegration(connection, { autoInvalidate: true })] });
      const read = () => scope.cache.getOrSetEntry('k', () => Author.find().cursor().toArray());
      const early = read();
      while (Author.collection.queue.length === 0) await new Promise(setImmediate);
      await connection.openUri(url);
      const entries = [await early, await read()];
      await connection.close();
      return entries.map(({ value, stored, source }) => [value.length, stored, source]);
    }, orm.url());

    expect(seen).toEqual([
      [1, false, 'load'],
      [1, true, 'load'],
    ]);
  });
}
