import { followSql } from '../../lib/sql/follow/install.js';
import { until } from '../support/gate.js';
import { ROUTES } from '../support/postgres.js';
import { product, rename, type Rig } from './rig.js';

const event = (id: number) => `SELECT id, name FROM event WHERE id = ${id}`;

export function writerTests(rig: Rig): void {
  it('G4: a write from psql, by COPY, MERGE or TRUNCATE, or straight into a partition, ends the entry', async () => {
    const app = await rig.boot();

    await app.expectToSee(product(1), () => rig.psql(rename(1)));
    await app.expectToSee(product(3), () => rig.psql('COPY product (id, name) FROM STDIN;\n3\tChisel\n\\.\n'));
    await app.expectToSee(product(2), () =>
      rig.sql('MERGE INTO product USING (VALUES (2)) gone (id) ON gone.id = product.id WHEN MATCHED THEN DELETE'),
    );
    await app.expectToSee(product(1), () => rig.sql('TRUNCATE product'));
    await app.expectToSee(event(1), () => rig.sql(`UPDATE event_1 SET name = 'Closing'`));
    await app.expectToSee(event(1), () => rig.sql('TRUNCATE event_1'));
    expect(await app.invalidated()).not.toContainEqual(expect.stringMatching(/\*$/));
  });

  it('G4: so does one under the replica role, by a role with no rights on the schema, or through a parent', async () => {
    const role = await rig.newRole();
    await rig.sql(`GRANT SELECT, UPDATE ON product TO ${role};
      CREATE TABLE place (id int PRIMARY KEY, name text); CREATE TABLE shop () INHERITS (place);
      INSERT INTO shop VALUES (1, 'Corner'); ${followSql(['place', 'shop'])}
      REVOKE ALL ON SCHEMA nestjs_stampede FROM PUBLIC; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA nestjs_stampede FROM PUBLIC`);
    const [app, stranger] = await Promise.all([rig.boot(), rig.connect(role)]);

    await app.expectToSee(product(1), () => stranger.query(rename(1)));
    await app.expectToSee(product(1), () => rig.sql(`SET LOCAL session_replication_role = replica; ${rename(1)}`));
    await app.expectToSee('SELECT name FROM place WHERE id = 1', () => rig.sql(`UPDATE shop SET name = 'Mall'`));
    await app.expectToSee('SELECT name FROM shop WHERE id = 1', () => rig.sql(`UPDATE place SET name = 'Stall'`));
  });

  it('G4: a parent is inserted for a row that had none, in spite of its foreign key', async () => {
    await rig.sql(`CREATE TABLE review (id int PRIMARY KEY, product int REFERENCES product); ${followSql([])}
      SET LOCAL session_replication_role = replica; INSERT INTO review VALUES (1, 1), (2, 3)`);
    const app = await rig.boot();

    await app.expectToSee(
      'SELECT r.id, p.id AS of, name FROM review r JOIN product p ON p.id = product ORDER BY 1',
      () => rig.sql(`INSERT INTO product VALUES (3, 'c', 'Chisel')`),
    );
  });

  it.each(ROUTES)("G4: the app's own write ends its rows' entries before it returns, on %s", async (route) => {
    await rig.sql(`CREATE FUNCTION spread() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN EXECUTE 'UPDATE event SET name = name || ''+'''; RETURN NULL; END $$;
      CREATE CONSTRAINT TRIGGER spread AFTER UPDATE ON product INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION spread()`);
    const app = await rig.boot(0, {}, rig.url(route));
    for (const text of [product(1), product(2), event(1)]) await app.store(text);

    const [own, other, spread] = await app.replica.run(
      async ({ query, read, cache }, write, texts) => {
        await query(write);
        return Promise.all(texts.map((text: string) => read(cache, text)));
      },
      rename(1),
      [product(1), product(2), event(1)],
    );

    expect([own.rows[0].name, spread.rows[0].name, other.isHit]).toEqual(['Anvil+', 'Opening+', true]);
  });

  it('G4: two apps see each write, and a store in the same database is not followed', async () => {
    const inStore = await rig.boot(0, { namespace: 'in-store', redis: rig.url() });
    await inStore.query(followSql([]));
    const inRedis = await rig.boot(1);

    await inStore.store(product(1));
    await inRedis.expectToSee(product(1), () => rig.sql(rename(1)));
    await until(async () => (await inStore.read(product(1))).rows[0].name === 'Anvil+');
    await inStore.expectToSee(product(2), () => inRedis.query(rename(2)));

    const written = 'SELECT DISTINCT relation::regclass::text AS name FROM nestjs_stampede.changes WHERE relation <> 0';
    expect((await rig.sql(`${written} ORDER BY 1`)).map(({ name }) => name)).toEqual(['product', 'tick']);
    expect(await rig.sql('SELECT 1 FROM stampede_cache LIMIT 1')).toHaveLength(1);
    expect((await inStore.read(product(1))).isHit).toBe(true);
  });

  it('tells the other replicas which changes it has invalidated, and leaves nothing of them in Redis for long', async () => {
    const app = await rig.boot();
    const subscriber = rig.fleet.redis.duplicate();
    rig.fleet.afterTest(() => subscriber.disconnect());
    let heard = '';
    await subscriber.on('message', (_, text) => (heard += text)).subscribe(`${rig.fleet.namespace}:notices`);

    const [{ xid }] = await app.query(`${rename(1)} RETURNING xmin::text AS xid`);

    await until(() => new RegExp(`\\[id=1\\].*"handled","[^"]*\\.${xid}"`).test(heard));
    const timeLeft = await rig.fleet.redis.pttl(
      `${rig.fleet.namespace}:{postgres:${rig.database}:public.product[id=1]}:t`,
    );
    expect(timeLeft).toBeGreaterThan(0);
    expect(timeLeft).toBeLessThanOrEqual(30_000);
  });
}
