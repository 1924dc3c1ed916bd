import type { Fleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import type { Replica, Task } from '../../support/replica.js';
import { bootOrm, type OrmUnderTest } from '../suite.js';

const TABLES = ['author', 'book', 'book_genres_genre', 'genre', 'review', 'setting', 'visit'];
const OF_AUTHOR = ['author', 'book', 'book_genres_genre', 'review'];

/** The tables whose entries end when `action` runs. */
function endedBy(replica: Replica, action: Task, ...args: unknown[]): Promise<string[]> {
  return replica.run(
    async (scope, tables: string[], action, args) => {
      const { cache, orm } = scope;
      await Promise.all(tables.map((table) => cache.getOrSet(table, () => orm.db.query(`TABLE ${table} LIMIT 1`))));
      await action(scope, ...args);
      const entries = await Promise.all(tables.map((table) => cache.get(table, { local: false })));
      return tables.filter((_, index) => entries[index] === undefined);
    },
    TABLES,
    action,
    args,
  );
}

/** Each on a runner of its own, and with a pool of one, all on one connection. */
const runSql: Task = async ({ orm }, ...queries: string[]) => {
  for (const query of queries) await orm.db.query(query).catch(() => {});
};

/** The tables in the tags of a load that runs `sql`, or `undefined` if it was not stored. */
function tablesReadBy(replica: Replica, sql: string): Promise<string[] | undefined> {
  return replica.run(async ({ cache, orm }, sql) => {
    const { stored, tags } = await cache.getOrSetEntry(sql, () => orm.db.query(sql));
    const named = tags.filter((tag: string) => !tag.includes('public.'));
    return stored ? named.map((tag: string) => tag.replace('typeorm:postgres:', '')).sort() : undefined;
  }, sql);
}

/** What `autoInvalidate` makes of SQL. */
export function describeStatements(fleet: Fleet, orm: OrmUnderTest): void {
  async function boot(options: object = {}, dataSource: object = {}) {
    const [a] = fleet.replicas;
    await bootOrm(a, orm, { autoInvalidate: true, dataSource: { poolSize: 1, ...dataSource }, ...options });
    await a.run(async ({ orm }) => void (await orm.reset()));
    return a;
  }

  it('a statement ends the entries of the tables that it may have changed, once committed', async () => {
    const a = await boot();
    const [setting, visit] = ['UPDATE setting SET value = 1', 'INSERT INTO visit VALUES (1), (2)'];
    const cases: [string[], string[]][] = [
      [["SELECT 'DELETE FROM author' FROM book b FOR UPDATE OF b", 'SET work_mem = 4096', ''], []],
      [["INSERT INTO author (id, name) VALUES (99, 'x')"], ['author']],
      [['/* select */ update public.SETTING set value = (select count(*) from book)'], ['setting']],
      [['UPDATE genre SET id = 999 WHERE id = 400'], ['book_genres_genre', 'genre']],
      [['DELETE FROM author WHERE id IN (29, 30)'], OF_AUTHOR],
      [['MERGE INTO setting USING genre ON genre.id = 1 WHEN MATCHED THEN UPDATE SET value = 5'], ['setting']],
      [[`EXPLAIN ANALYZE ${setting}; TRUNCATE visit_all`], ['setting', 'visit']],
      [['BEGIN', setting, 'COMMIT'], ['setting']],
      [['BEGIN', setting, 'ROLLBACK'], []],
      [['BEGIN', setting, 'SAVEPOINT a', visit, 'SAVEPOINT b', 'ROLLBACK TO a', 'END'], ['setting']],
      [['BEGIN', 'SAVEPOINT a', visit, 'SAVEPOINT a', 'RELEASE a', 'ROLLBACK TO a', 'END'], []],
      [['BEGIN', setting, 'COMMIT AND CHAIN', visit, 'ROLLBACK'], ['setting']],
      [['SELECT 1 / 0; BEGIN', visit], ['visit']],
      [['BEGIN', `ROLLBACK; ${setting}; COMMIT; SELECT 1 / 0`], ['setting']],
      [['TRUNCATE visit CASCADE'], TABLES],
      [['DO $$ BEGIN NULL; END $$'], TABLES],
      [['SELECT set_setting(1)'], ['setting']],
      [['BEGIN; SAVEPOINT a; SELECT 1 / 0', 'ROLLBACK TO a', visit, 'ROLLBACK'], []],
      [['BEGIN', `COMMIT -- ${'long '.repeat(200_000)}`], TABLES],
      [['INSERT INTO genre VALUES (1)', 'UPDATE setting SET value = 1 / 0'], []],
      [['SELECT get_setting()'], []],
      [['no known syntax'], TABLES],
      [[`${setting} -- ${'long '.repeat(200_000)}`], TABLES],
    ];

    for (const [queries, ended] of cases) {
      const name = queries.join(' | ').slice(0, 200);
      expect({ name, ended: await endedBy(a, runSql, ...queries) }).toEqual({ name, ended });
    }
  });

  it("a load is tagged with the tables that it read, and is not stored if they can't be told or it wrote", async () => {
    const a = await boot();
    const cases: [string, string[] | undefined][] = [
      ['SELECT lower(name), now() FROM author, LATERAL (SELECT 1 FROM genre LIMIT 1) g', ['*', 'author', 'genre']],
      ['WITH book AS (TABLE book), own AS (SELECT 1) SELECT 1 FROM book, own', ['*', 'book']],
      ['TABLE book_count', ['*', 'book']],
      ['TABLE visit_all', ['*', 'visit']],
      ['SELECT get_setting()', ['*', 'setting']],
      ['TABLE current_setting_value', ['*', 'setting']],
      ['TABLE scratch', undefined],
      ['UPDATE setting SET value = 2', undefined],
    ];

    await a.run(runSql, 'CREATE TEMP TABLE scratch ()');
    for (const [sql, tables] of cases) expect({ sql, tables: await tablesReadBy(a, sql) }).toEqual({ sql, tables });
    await a.run(runSql, 'BEGIN');
    expect(await tablesReadBy(a, 'TABLE genre')).toBeUndefined();
    await a.run(runSql, 'ROLLBACK');
    expect(await a.logs()).toContainEqual({ level: 'warn', text: expect.stringContaining('"scratch" is temporary') });
  });

  it('a change of the schema is known at once to the process that made it, and to another once it meets a new name or a minute has passed', async () => {
    const [a, b] = [await boot(), fleet.replicas[1]];
    await bootOrm(b, orm, { autoInvalidate: true });

    expect(await endedBy(a, runSql, 'CREATE VIEW added AS SELECT count(*) FROM review')).toEqual(TABLES);
    expect(await tablesReadBy(a, 'TABLE added')).toEqual(['*', 'review']);
    const queryLater = async (sql: string, milliseconds: number) => {
      await b.run(
        async ({ orm }, sql, milliseconds) => {
          const now = performance.now;
          performance.now = () => now.call(performance) + milliseconds;
          await orm.db.query(sql).finally(() => (performance.now = now));
        },
        sql,
        milliseconds,
      );
      await until(async () => (await a.cache.get('TABLE added', { local: false })) === undefined);
    };

    await queryLater('TABLE added', 45_000);
    expect(await tablesReadBy(b, 'TABLE added')).toEqual(['*', 'review']);

    await a.run(runSql, 'CREATE OR REPLACE VIEW added AS SELECT count(*) FROM genre');
    expect(await tablesReadBy(b, 'TABLE added')).toEqual(['*', 'review']);
    await queryLater('SELECT 1', 106_000);
    expect(await tablesReadBy(b, 'TABLE added')).toEqual(['*', 'genre']);
    await a.run(runSql, 'DROP VIEW added');
  });

  it("a runner's queries keep their order", async () => {
    const a = await boot();

    const rows = await a.run(async ({ orm }) => {
      const runner = orm.dataSource.createQueryRunner();
      const queries = ['UPDATE setting SET value = 7', 'SELECT value FROM setting'];
      const [, rows] = await Promise.all(queries.map((query) => runner.query(query)));
      await runner.release();
      return rows;
    });

    expect(rows).toEqual([{ value: 7 }]);
  });

  it('a materialized view changes when it is refreshed, and not with its tables', async () => {
    const a = await boot();
    await a.run(runSql, 'CREATE MATERIALIZED VIEW kept AS TABLE setting');

    expect(await tablesReadBy(a, 'TABLE kept')).toEqual(['*', 'kept']);
    expect(await endedBy(a, runSql, 'REFRESH MATERIALIZED VIEW kept')).toEqual([]);
    expect(await a.cache.get('TABLE kept')).toBeUndefined();
    await a.run(runSql, 'DROP MATERIALIZED VIEW kept');
  });

  it('with a list of entities, only their tables count, through cascades, views and many-to-many relations', async () => {
    const a = await boot({ autoInvalidate: ['Book'], name: 'shop' });

    expect(await endedBy(a, runSql, 'DELETE FROM author WHERE id = 30')).toEqual(['book', 'book_genres_genre']);
    expect(await tablesReadBy(a, 'SELECT 1 FROM book_count, setting')).toEqual(['typeorm:shop:*', 'typeorm:shop:book']);
    expect(await tablesReadBy(a, 'UPDATE setting SET value = 2')).toEqual(['typeorm:shop:*']);
    expect(await tablesReadBy(a, 'UPDATE book SET price = 1 WHERE false')).toBeUndefined();
  });

  it("a stream tags its load, and TypeORM's own cache answers none", async () => {
    // TypeORM's own cache takes a second connection.
    const a = await boot({}, { cache: true, poolSize: 5 });

    const tags = await a.run(async ({ cache, orm, Setting }) => {
      const runner = orm.dataSource.createQueryRunner();
      await orm.dataSource.queryResultCache.synchronize(runner);
      await runner.release();
      const query = () => orm.db.createQueryBuilder(Setting, 'setting');
      const loaders = {
        stream: async () => (await query().stream()).toArray(),
        cached: () => query().cache(60_000).getMany(),
      };
      await loaders.cached();
      const entries = Object.entries(loaders).map(([key, loader]) => cache.getOrSetEntry(key, loader));
      return (await Promise.all(entries)).map(({ stored, tags }) => stored && [...tags].sort());
    });

    expect(tags).toEqual(
      Array(2).fill(['typeorm:postgres:*', 'typeorm:postgres:public.setting', 'typeorm:postgres:setting']),
    );
  });

  it('a runner that is older than the cache is seen, and so is another data source', async () => {
    const [a] = fleet.replicas;
    await a.boot(async (scope, url) => {
      const orm = (scope.orm = await scope.openOrm(url, { autoInvalidate: true }));
      scope.state.runner = orm.dataSource.createQueryRunner();
      return { ...orm.options, redisTimeout: '20s' };
    }, orm.url());

    const ended = await endedBy(a, async ({ state, orm, openOrm }) => {
      await state.runner.query('UPDATE setting SET value = 3');
      const other = await openOrm(orm.dataSource.options.url);
      await other.db.query('INSERT INTO visit VALUES (1)');
      await other.dataSource.destroy();
    });

    expect(ended).toEqual(['setting', 'visit']);
  });
}
