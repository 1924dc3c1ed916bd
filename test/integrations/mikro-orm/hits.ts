import type { Task } from '../../support/replica.js';

type Run = <T>(task: Task<T>, options?: object) => Promise<T>;

export function hitSuite(run: Run, warnings: () => Promise<string[]>): void {
  it.each([{}, { local: false }, { defaults: { immutable: true } }])(
    'is like what the query gives, with %j',
    async (options) => {
      await run(async ({ assert, em, hitOf, inspect, request, Author, Book }) => {
        const loads = [
          () => em.find(Author, {}, { orderBy: { id: 1 } }),
          () => em.find(Author, {}, { populate: ['books.genres', 'bio'], orderBy: { id: 1 } }),
          () => em.find(Book, {}, { populate: ['author.books'], strategy: 'select-in', orderBy: { id: 1 } }),
          () => em.findOne(Book, 1, { fields: ['title', 'author.name'] }),
          () => em.findOne(Author, 1, { exclude: ['born'] }),
          () => em.findAndCount(Book, {}, { populate: ['genres'], orderBy: { id: 1 } }),
          async () => (await em.findOne(Author, 1, { populate: ['books'] })).books,
          async () => (await em.findOne(Book, 1, { populate: ['author'] })).author,
          async () => (await em.findOne(Author, 1)).address,
          () => em.getReference(Author, 1),
        ];
        for (const [index, load] of loads.entries()) {
          const [hit, fresh] = [await hitOf(load, `key${index}`), await request(load)];
          assert.equal(JSON.stringify(hit), JSON.stringify(fresh), String(load));
          assert.equal(inspect(hit, { depth: 2 }), inspect(fresh, { depth: 2 }), String(load));
        }
      }, options);

      expect(await warnings()).toEqual([]);
    },
  );

  it('has its class and its hidden fields, shares related entities, and is its own caller’s', async () => {
    const seen = await run(async ({ cache, em, hitOf, Author, Book }) => {
      const [tea, rice] = await hitOf(() => em.find(Book, [1, 2], { populate: ['author.books'], orderBy: { id: 1 } }));
      const ann = tea.author.$;
      const seen = [ann instanceof Author, ann.initial, ann.password, ann === rice.author.$, ann.books[1] === rice];
      ann.settings.theme = 'light';
      return [...seen, (await cache.get('key'))[0].author.$.settings];
    });

    expect(seen).toEqual([true, 'A', 'secret', true, true, { theme: 'dark' }]);
  });

  it('loads its relations in place, and stays out of the identity map', async () => {
    const seen = await run(({ em, hitOf, request, sql, Author, Book }) =>
      request(async () => {
        const [first, second] = [await hitOf(() => em.findOne(Book, 1)), await hitOf(() => em.findOne(Book, 1))];
        await sql(`UPDATE book SET title = 'Coffee' WHERE id = 1`);
        await em.findOne(Author, 1);
        await first.author.load();
        await first.genres.init();
        await em.populate(second, ['author']);
        const names = [
          first.author.$.name,
          await first.author.$.bio.load(),
          first.genres[0].name,
          second.author.$.name,
        ];
        return [...names, (await em.findOne(Book, 1)).title];
      }),
    );

    expect(seen).toEqual(['Ann', 'Born early', 'Food', 'Ann', 'Coffee']);
  });

  it('is flushed with what its caller assigned or changed, even to the same value, and nothing else', async () => {
    const rows = await run(({ em, hitOf, request, sql, Author }) =>
      request(async () => {
        const ann = await hitOf(() => em.findOne(Author, 1));
        await sql(`UPDATE author SET name = 'Amy', password = 'changed'`);
        ann.name = 'Ann';
        await em.flush();
        ann.settings.theme = 'light';
        await em.transactional(() => (ann.address.city = 'Bergen'));
        return sql(
          `SELECT concat_ws(' ', name, password, settings ->> 'theme', address_city) FROM author WHERE id = 1`,
        );
      }),
    );

    expect(rows).toEqual(['Ann changed light Bergen']);
  });

  it('is flushed with changes to its collections, writes nothing if unchanged, and stays removed', async () => {
    const seen = await run(({ em, hitOf, queries, request, sql, Author, Book, Genre }) =>
      request(async () => {
        const ann = await hitOf(() => em.findOne(Author, 1, { populate: ['books.genres'] }));
        JSON.stringify(ann);
        queries.length = 0;
        await em.flush();
        const sent = queries.length;
        const [tea, rice] = ann.books;
        tea.genres.add(em.getReference(Genre, 2));
        ann.books.remove(rice);
        ann.books.add(em.create(Book, { id: 4, title: 'Soup' }, { persist: false, partial: true }));
        em.remove(await hitOf(() => em.findOne(Book, 3), 'maps'));
        await em.flush();
        await em.flush();
        return [
          sent,
          await sql('SELECT title FROM book ORDER BY id'),
          await sql('SELECT genre_id FROM book_genres ORDER BY 1'),
        ];
      }),
    );

    expect(seen).toEqual([0, ['Tea', 'Soup'], [1, 2]]);
  });

  it('is flushed by the request that is given it, though it was made in another', async () => {
    const rows = await run(async ({ cache, em, events, request, sleep, sql, Book }) => {
      const read = () =>
        cache.getOrSet('k', () => em.find(Book, [1, 2], { populate: ['author'] }), { staleWhileRevalidate: '1m' });
      await request(read);
      await cache.markStale('k');
      // Its refresh makes the copy that the next reader gets.
      await request(read);
      while (events.filter(({ type }: any) => type === 'load').length < 2) await sleep(5);
      await request(async () => {
        (await read())[0].author.$.name = 'Amy';
        await em.flush();
      });
      return sql('SELECT name FROM author WHERE id = 1');
    });

    expect(rows).toEqual(['Amy']);
  });

  it('is let go by a manager that lives long, unless it has changes, and is still flushed', async () => {
    const seen = await run(({ cache, em, hitOf, request, sleep, sql, Genre }) =>
      request(async () => {
        const use = async () => (await cache.get('key')).name;
        const [early, late] = [
          await hitOf(() => em.findOne(Genre, 1)),
          await hitOf(() => em.findOne(Genre, 2), 'late'),
        ];
        const dropped = await cache.get('key').then((hit: any) => (hit.name, new WeakRef(hit)));
        early.name = `${late.name} early`;
        for (let count = 0; count < 1100; count++) await use();
        late.name = 'Late';
        await em.flush();
        await sleep(0);
        (globalThis as any).gc();
        return [dropped.deref() === undefined, ...(await sql('SELECT name FROM genre ORDER BY id'))];
      }),
    );

    expect(seen).toEqual([true, 'Travel early', 'Late']);
  });

  it("is flushed only when asked if its loader's own fork read it, and refused if its caller's fork did", async () => {
    const seen = await run(({ cache, em, hitOf, request, sql, Genre }) =>
      request(async () => {
        const names = () => sql('SELECT name FROM genre ORDER BY id');
        const detached = await hitOf(() => em.fork().findOne(Genre, 1));
        detached.name = 'Drink';
        await em.flush();
        const before = await names();
        await em.persist(detached).flush();
        const fork = em.fork();
        (await cache.getOrSet('forked', () => fork.findOne(Genre, 2))).name = 'Rest';
        await fork.flush();
        return [before, await names(), await cache.get('forked')];
      }),
    );

    expect(seen).toEqual([['Food', 'Travel'], ['Drink', 'Rest'], undefined]);
    expect((await warnings())[0]).toContain('it belongs to a fork');
  });

  it('is refused for an entity that has not been flushed', async () => {
    const stored = await run(({ cache, em, request, Genre }) =>
      request(async () => {
        await cache.getOrSet('k', () => em.create(Genre, { id: 3, name: 'Poems' }));
        return cache.get('k');
      }),
    );

    expect([stored, (await warnings())[0]]).toEqual([undefined, expect.stringContaining('it has not been flushed')]);
  });
}
