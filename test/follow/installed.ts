import { followSql, unfollowSql } from '../../lib/sql/follow/install.js';
import { ROUTES } from '../support/postgres.js';
import { rename, type Rig } from './rig.js';

export function installedTests(rig: Rig): void {
  const LAST = 'SELECT named::json FROM nestjs_stampede.readable_changes ORDER BY xid DESC LIMIT 1';
  const updatedBy = async (write: string) => {
    await rig.sql(write);
    return (await rig.sql(LAST))[0].named[2].flatMap(([, updated]: string[][]) => updated);
  };

  it('names the columns whose bytes have changed, whatever their values', async () => {
    await rig.sql(`ALTER TABLE product ADD price numeric DEFAULT 1.0; ${followSql([])}`);
    const set = (assignment: string) => updatedBy(`UPDATE product SET ${assignment} WHERE id = 1`);

    expect(await set('name = name')).toEqual([]);
    expect(await set('price = 1.00')).toEqual(['price']);
    expect(await set(`extra = 'null'`)).toEqual(['extra']);
    expect(await set(`extra = '"\\u0000"'`)).toEqual(['extra']);
    await set(`name = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1000) n)`);
    expect(await set('name = name')).toEqual(['name']);
    await set(`name = 'Anvil'`);
    const swap = `UPDATE product SET name = CASE id WHEN 1 THEN 'Bucket' ELSE 'Anvil' END`;
    expect(await updatedBy(swap)).toEqual(['name', 'name']);
  });

  it.each([1, 2, 100, 101])('names each of %d rows of a statement, up to 100', async (count) => {
    const ids = Array.from({ length: count }, (_, index) => index + 3);
    const expectNamed = async (operation: string, rest: string, row: (id: number) => unknown[]) => {
      await rig.sql(`${operation} ${rest}`);
      expect(await rig.sql(LAST)).toEqual([{ named: count > 100 ? null : [operation, ['id', 'sku'], ids.map(row)] }]);
    };

    await expectNamed('INSERT', `INTO product SELECT generate_series(3, ${count + 2})`, (id) => [[`${id}`, null]]);
    await expectNamed('UPDATE', 'product SET sku = id WHERE id > 2', (id) => [
      [`${id}`, null, `${id}`, `${id}`],
      ['sku'],
    ]);
    await expectNamed('DELETE', 'FROM product WHERE id > 2', (id) => [[`${id}`, `${id}`]]);
  });

  it('appends nothing for what is rolled back or matches no row, and little for a long transaction', async () => {
    const count = `SELECT count(*)::int, count(named)::int AS named FROM nestjs_stampede.changes WHERE relation <> 0`;

    await rig.sql(`BEGIN; SAVEPOINT a; TRUNCATE product; ROLLBACK TO a; ${rename(9)}; ${rename(1)}; COMMIT`);
    expect(await rig.sql(count)).toEqual([{ count: 1, named: 1 }]);

    await rig.sql('DO $$ BEGIN FOR id IN 1..1500 LOOP INSERT INTO tick VALUES (id); END LOOP; END $$');
    expect(await rig.sql(count)).toEqual([{ count: 1002, named: 1001 }]);
  });

  it.each(ROUTES)('fails no serializable writer, whatever the default is for a replica on %s', async (route) => {
    await rig.sql(`ALTER DATABASE ${rig.database} SET default_transaction_isolation = serializable`);
    const [app, pivot, other] = await Promise.all([rig.boot(0, {}, rig.url(route)), rig.connect(), rig.connect()]);

    // A serializable reader of the changes would have to come both before the first and after the second.
    await pivot.query('BEGIN; TABLE event; INSERT INTO tick VALUES (1)');
    await other.query(`UPDATE event SET name = 'Closing'`);
    await app.query(rename(1));

    await expect(pivot.query('INSERT INTO tick VALUES (2); COMMIT')).resolves.toBeDefined();
  });

  it('shows a role the keys of only the tables that it may read in full, whatever default privileges say', async () => {
    const role = await rig.newRole();
    await rig.sql(`${unfollowSql([])} ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO ${role}; ${followSql([])}`);
    const client = await rig.connect(role);
    await rig.sql(rename(1));

    expect(await rig.sql(LAST, client)).toEqual([{ named: null }]);
    await expect(client.query('TABLE nestjs_stampede.changes')).rejects.toThrow('permission denied');
    await expect(client.query('DELETE FROM nestjs_stampede.state')).rejects.toThrow('permission denied');
    await rig.sql(`GRANT SELECT ON product TO ${role}`);
    expect(await rig.sql(LAST, client)).toEqual([{ named: ['UPDATE', ['id', 'sku'], expect.any(Array)] }]);
    await rig.sql('REVOKE USAGE ON SCHEMA public FROM PUBLIC');
    expect(await rig.sql(LAST, client)).toEqual([{ named: null }]);
    await rig.sql('GRANT USAGE ON SCHEMA public TO PUBLIC; ALTER TABLE product ENABLE ROW LEVEL SECURITY');
    expect(await rig.sql(LAST, client)).toEqual([{ named: null }]);
  });

  it("leaves a writer's lastval() as it was, also once the table of changes is full", async () => {
    await rig.sql(
      `CREATE TABLE basket (id serial PRIMARY KEY); ${followSql([])} ALTER SEQUENCE basket_id_seq RESTART 500`,
    );
    const add = 'INSERT INTO basket DEFAULT VALUES; SELECT lastval()::int AS id';

    expect(await rig.sql(add)).toEqual([{ id: 500 }]);
    await rig.sql(`SELECT setval('nestjs_stampede.allowed', 1)`);
    expect(await rig.sql(add)).toEqual([{ id: 501 }]);
  });

  it("reads no temporary view with its owner's rights, and notes no temporary table", async () => {
    const client = await rig.connect(await rig.newRole());
    const [{ note }] = await rig.sql(`SELECT tgfoid::regprocedure AS note FROM pg_trigger
      WHERE tgrelid = 'tick'::regclass AND tgname = 'nestjs_stampede_insert'`);
    await rig.sql(`CREATE TABLE own (id int); ALTER TABLE own OWNER TO ${client.user}`);
    await client.query(`CREATE TEMP VIEW new_rows AS SELECT set_config('test.read_by', current_user, false);
      CREATE TEMP TABLE scratch (id int); SET test.read_by = 'nobody'`);

    for (const table of ['own', 'scratch']) {
      await client.query(`CREATE TRIGGER note AFTER INSERT ON ${table} EXECUTE FUNCTION ${note}`);
      await client.query(`INSERT INTO ${table} VALUES (1)`);
    }

    expect(await rig.sql(`SELECT current_setting('test.read_by') AS role`, client)).toEqual([{ role: 'nobody' }]);
    const noted = 'SELECT relation::regclass::text AS name FROM nestjs_stampede.changes WHERE relation <> 0';
    expect(await rig.sql(noted)).toEqual([{ name: 'own' }]);
  });

  it('stops the table of changes growing in a database that was restored without its data', async () => {
    const dump = await rig.program('pg_dump', ['--schema-only']);
    await rig.psql(`DROP SCHEMA nestjs_stampede CASCADE; DROP TABLE product, event, tick;\n${dump}`);

    await rig.sql(`SELECT setval('nestjs_stampede.used', 199999)`);
    await rig.sql('INSERT INTO tick VALUES (1); INSERT INTO tick VALUES (2)');

    expect(await rig.sql('SELECT FROM nestjs_stampede.changes')).toHaveLength(1);
  });

  it('has no vacuum lock every writer out to shrink the table of changes', async () => {
    const sizes = `SELECT pg_relation_size(oid) AS own, pg_relation_size(reltoastrelid) AS toast
      FROM pg_class WHERE oid = 'nestjs_stampede.changes'::regclass`;
    await rig.sql(`INSERT INTO product (id, sku) SELECT id, sha256(id::text::bytea) FROM generate_series(3, 99) id`);
    await rig.sql('DELETE FROM nestjs_stampede.changes');
    const before = await rig.sql(sizes);

    await rig.sql('VACUUM nestjs_stampede.changes');

    expect(await rig.sql(sizes)).toEqual(before);
  });

  it('stands in the way of no publication, attached table or clean-up', async () => {
    await rig.sql(`CREATE PUBLICATION everything FOR ALL TABLES;
      CREATE TABLE event_2 (LIKE event); CREATE TABLE event_3 (LIKE event) PARTITION BY HASH (id); ${followSql([])}
      ALTER TABLE event ATTACH PARTITION event_2 FOR VALUES IN (2); ALTER TABLE event ATTACH PARTITION event_3 FOR VALUES IN (3);
      INSERT INTO event VALUES (2, 2); SELECT nestjs_stampede.follow(), nestjs_stampede.trim_changes()`);
    expect(await rig.sql(`SELECT FROM pg_publication_tables WHERE schemaname = 'nestjs_stampede'`)).toEqual([]);

    await rig.sql('DROP TABLE nestjs_stampede.changes CASCADE');

    expect(await rig.sql(`${rename(1)} RETURNING name`)).toEqual([{ name: 'Anvil+' }]);
  });
}
