// What holds for every library on `pg`.
import { until } from '../../support/gate.js';
import { sql } from '../../support/postgres.js';
import type { Task } from '../../support/replica.js';
import type { Rig } from './rig.js';

export function transactionSuite(rig: Rig, library: string): void {
  const run = <T>(task: Task<T>) => rig.run(library, {}, task);

  it('a transaction reads its own writes, and none that it rolls back is stored', async () => {
    const seen = await run(async ({ read, rename, transaction, undo, undone }) => {
      const seen = [await read('author', 1)];
      await undone(
        transaction(async (tx: unknown) => {
          for (const id of [1, 2]) {
            await rename(tx, id, 'Rolled back');
            seen.push(await read('author', id, tx));
          }
          await undo();
        }),
      );
      return [...seen, await read('author', 1), await read('author', 2)];
    });

    expect(seen).toEqual(['Ann', 'Rolled back', 'Rolled back', 'Ann', 'Bob']);
  });

  it('G4: an invalidation in a transaction runs again after the commit, and its caller keeps the cache meanwhile', async () => {
    const seen = await run(async ({ cache, loaded, read, rename, signal, transaction }) => {
      const [deleted, reloaded] = [signal(), signal()];
      const committed = transaction(async (tx: unknown) => {
        await rename(tx, 1, 'Amy');
        await cache.delete('author 1');
        // By a timer, since code that a transaction's query sets off is taken to be in it.
        setTimeout(deleted.resolve);
        await reloaded;
      });
      await deleted;
      const before = [await read('author', 1), await read('author', 1), loaded()];
      reloaded.resolve();
      await committed;
      return [...before, await read('author', 1)];
    });

    expect(seen).toEqual(['Ann', 'Ann', ['author 1'], 'Amy']);
  });

  it('a load from outside that queries in a transaction is not stored', async () => {
    const seen = await run(async ({ cache, nameOf, rename, signal, transaction, undo, undone }) => {
      const [started, handed] = [signal(), signal()];
      const outside = cache.getOrSet('k', async () => (started.resolve(), nameOf((await handed).tx, 'author', 1)));
      await started;
      await undone(
        transaction(async (tx: unknown) => {
          await rename(tx, 1, 'Rolled back');
          setTimeout(handed.resolve, 0, { tx });
          await outside.then(undo);
        }),
      );
      return [await outside, await cache.get('k')];
    });

    expect(seen).toEqual(['Rolled back', undefined]);
  });

  it("a loader's own transaction is cached if it commits, and not if it or a savepoint rolls back", async () => {
    const stored = await run(async ({ cache, nameOf, nest, rename, transaction, undo, undone }) => {
      const afterUndo = async (within: (work: unknown) => Promise<unknown>) => {
        let name;
        await undone(
          within(async (tx: unknown) => {
            await rename(tx, 1, 'Rolled back');
            name = await nameOf(tx, 'author', 1);
            await undo();
          }),
        );
        return name;
      };
      const loaders = [
        () => transaction((tx: unknown) => nameOf(tx, 'author', 1)),
        () => afterUndo(transaction),
        () => transaction((tx: unknown) => afterUndo((work) => nest(tx, work))),
      ];
      const stored = [];
      for (const [key, load] of loaders.entries())
        stored.push([await cache.getOrSet(`${key}`, load), await cache.get(`${key}`)]);
      return stored;
    });

    expect(stored).toEqual([
      ['Ann', 'Ann'],
      ['Rolled back', undefined],
      ['Rolled back', undefined],
    ]);
  });

  // These have only the callback.
  if (library === 'Drizzle' || library === 'Prisma 8') return;
  it('a transaction that a function begins and returns covers its caller until it ends', async () => {
    const seen = await run(async ({ begin, cache, loaded, read, rename }) => {
      await read('author', 1);
      const { db, commit } = await begin();
      await rename(db, 1, 'Amy');
      const seen = [await read('author', 1, db), await cache.delete('author 1')];
      await commit();
      loaded();
      return [...seen, await read('author', 1), await read('author', 1), loaded()];
    });

    expect(seen).toEqual(['Amy', 'queued', 'Amy', 'Amy', ['author 1']]);
  });
}

/** `database` is 'followed' for tags by row. */
export function invalidationSuite(rig: Rig, library: string, database: 'shop' | 'followed'): void {
  const run = <T>(task: Task<T>) => rig.run(library, { autoInvalidate: true }, task, database);
  const ended = database === 'followed' ? ['author 1'] : ['author 1', 'author 2'];

  it('a write ends what it may have changed and no more, though the loads had to queue for the pool', async () => {
    const seen = await run(async ({ db, loaded, read, rename }) => {
      const readAll = () => Promise.all([read('genre', 1), read('genre', 2), read('author', 2), read('author', 1)]);
      await readAll();
      loaded();
      await rename(db, 1, 'Amy');
      return [await readAll(), loaded()];
    });

    expect(seen).toEqual([['Food', 'Travel', 'Bob', 'Amy'], ended]);
  });

  it("a transaction's write ends entries once it is committed, and none if it is rolled back", async () => {
    const seen = await run(async ({ loaded, read, rename, transaction, undo, undone }) => {
      const readAll = async () => [await read('author', 1), await read('author', 2), await read('genre', 1), loaded()];
      await readAll();
      await undone(transaction(async (tx: unknown) => (await rename(tx, 1, 'Rolled back'), undo())));
      const afterRollback = await readAll();
      await transaction(async (tx: unknown) => void (await rename(tx, 1, 'Amy')));
      return [afterRollback, await readAll()];
    });

    expect(seen).toEqual([
      ['Ann', 'Bob', 'Food', []],
      ['Amy', 'Bob', 'Food', ended],
    ]);
  });

  if (database !== 'followed') return;
  it("another service's insert ends the entry that found no such row, and no other", async () => {
    await run(async ({ loaded, read }) => [await read('author', 1), await read('author', 3), loaded()]);
    const [a] = rig.fleet.replicas;

    await sql(rig.urlOf(database), `INSERT INTO author VALUES (3, 'Cy')`);
    await until(async () => (await a.run(({ read }) => read('author', 3))) === 'Cy');

    expect(await a.run(async ({ loaded, read }) => (await read('author', 1), loaded()))).not.toContain('author 1');
  });
}
