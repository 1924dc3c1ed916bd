import { followSql } from '../../lib/sql/follow/install.js';
import { until } from '../support/gate.js';
import { product, rename, type Rig } from './rig.js';

export function migrationTests(rig: Rig): void {
  it('G4: one statement that updates a million rows is one change', async () => {
    // Without an index on all of them, which would take most of the time.
    await rig.sql(`CREATE UNLOGGED TABLE stock AS SELECT generate_series(1, 1000000) AS id, 0 AS count;
      CREATE UNIQUE INDEX ON stock (id) WHERE id = 7; ${followSql(['stock'])}`);
    const app = await rig.boot();

    await app.expectToSee('SELECT count FROM stock WHERE id = 7', () => rig.sql('UPDATE stock SET count = 1'));

    const changes = await rig.sql(`SELECT named FROM nestjs_stampede.changes WHERE relation = 'stock'::regclass`);
    expect(changes).toEqual([{ named: null }]);
  });

  it('G4: a key column is renamed and dropped, another is added, and a table comes and goes', async () => {
    const app = await rig.boot();
    const byCode = `SELECT id, name FROM product WHERE code = 'a'`;
    const ranked = 'SELECT id FROM product ORDER BY rank, id LIMIT 1';

    await app.query('ALTER TABLE product ADD rank int DEFAULT 0');
    await app.expectToSee(ranked, () => rig.sql('UPDATE product SET rank = -1 WHERE id = 2'));
    expect(await app.warnings()).toBe('');

    await app.query('ALTER TABLE product RENAME sku TO code');
    await app.expectToSee(byCode, () => rig.sql(rename(1)));
    expect(await app.warnings()).toContain('"public.product" has lost or renamed a column');
    await app.expectToSee(product(1), () => rig.sql(`ALTER TABLE product DROP code; ${rename(1)}`));

    await rig.sql(`CREATE TABLE brand (id int PRIMARY KEY); SELECT nestjs_stampede.follow('brand')`);
    await app.expectToSee('TABLE brand', () => rig.sql('INSERT INTO brand VALUES (1)'));
    await app.expectToSee('TABLE brand', () => rig.sql('DROP TABLE brand; CREATE TABLE brand (id int)'));
  });

  it.each(['product', 'event'])(
    'G4: a column of %s is replaced by one of its name, under a writer that stays connected',
    async (table) => {
      await rig.sql(`UPDATE ${table} SET name = 'Old';
        ALTER TABLE ${table} ADD title text; ALTER TABLE ${table} DROP name; ALTER TABLE ${table} RENAME title TO name`);
      const app = await rig.boot();

      await app.expectToSee(`SELECT count(name) FROM ${table}`, () => rig.sql(`UPDATE ${table} SET name = 'New'`));
    },
  );

  it('G4: a write that no trigger sees, by a change of type or of a view, or while the triggers are off', async () => {
    const offer = (id: number) => rig.sql(`CREATE OR REPLACE VIEW offer AS ${product(id)}`);
    await offer(1);
    const app = await rig.boot();
    const update = (mode: string) => `ALTER TABLE product ${mode} TRIGGER nestjs_stampede_update;`;

    await app.expectToSee('TABLE offer', () => offer(2));
    await app.query('DROP VIEW offer');
    await app.expectToSee(product(1), () => rig.sql('ALTER TABLE product ALTER name TYPE text USING upper(name)'));
    await app.expectToSee(product(1), () => rig.sql(`${update('DISABLE')} ${rename(1)}; ${update('ENABLE ALWAYS')}`));

    await app.query(update('DISABLE'));
    await app.store(product(1));
    await app.query(rename(1));
    expect((await app.read(product(1))).rows[0].name).toBe('ANVIL++');
    expect(await app.warnings()).toContain('has triggers that are missing or not enabled');
  });

  it('G4: a new partition takes its table back to going by table, and writes straight into it are seen', async () => {
    const role = await rig.newRole();
    await rig.sql(`ALTER TABLE event OWNER TO ${role}; GRANT CREATE ON SCHEMA public TO ${role}`);
    await rig.sql('CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2)', await rig.connect(role));
    const app = await rig.boot();

    await app.expectToSee('SELECT year FROM event WHERE id = 2', () => rig.sql('INSERT INTO event_2 VALUES (2, 2)'));

    expect(await app.warnings()).toContain('"public.event" has a new partition');
  });

  it('G4: an older copy of the database takes its name', async () => {
    const { database, postgres } = rig;
    await rig.sql('SELECT nestjs_stampede.trim_changes()');
    await rig.end();
    await postgres.sql(`CREATE DATABASE older TEMPLATE ${database}`);
    const app = await rig.boot();
    await app.query(rename(1));

    await app.expectToSee(product(1), async () => {
      await postgres.sql(`DROP DATABASE ${database} WITH (FORCE)`);
      await postgres.sql(`ALTER DATABASE older RENAME TO ${database}`);
      await rig.connect();
    });
  });

  it('G4: the database is dumped, and restored under a running replica', async () => {
    const app = await rig.boot();
    const dump = await rig.program('pg_dump', []);
    await app.query(rename(1));

    await app.expectToSee(product(1), () =>
      rig.psql(`BEGIN; DROP SCHEMA nestjs_stampede CASCADE; DROP TABLE product, event, tick;\n${dump}\nCOMMIT;`),
    );

    await app.expectToSee(product(2), () => rig.sql(rename(2)));
    await until(async () => {
      await app.store(product(1));
      await app.query(rename(2));
      return (await app.read(product(1))).isHit;
    });
    expect(await app.warnings()).toBe('');
  });
}
