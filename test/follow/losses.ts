import { unfollowSql } from '../../lib/sql/follow/install.js';
import { until } from '../support/gate.js';
import { type App, product, rename, type Rig } from './rig.js';

const FILL = `SELECT setval('nestjs_stampede.used', last_value) FROM nestjs_stampede.allowed`;
const TRIM = `UPDATE nestjs_stampede.state SET next_at = '-infinity', written_by = pg_current_xact_id();
  SELECT nestjs_stampede.trim_changes()`;

export function lossTests(rig: Rig): void {
  /** Leaves both products in Redis, with no replica running. */
  async function storeBoth(): Promise<void> {
    const app = await rig.boot(1);
    for (const id of [1, 2]) await app.store(product(id));
    await app.replica.close();
  }

  /** What a new replica's first calls give: the name of the first product, and whether the second is a hit. */
  async function afterBoot(app?: App): Promise<[string, boolean]> {
    app ??= await rig.boot(1);
    return [(await app.read(product(1))).rows[0].name, (await app.read(product(2))).isHit];
  }

  it('G4: with a writer that is killed between its commit and its invalidation', async () => {
    await storeBoth();
    const proxy = await rig.fleet.proxy();
    const writer = await rig.boot(0, { redis: proxy.url });
    const held = proxy.holdCommand('[id=1]');

    writer.query(rename(1)).catch(() => {});
    await held;
    await writer.replica.kill();
    proxy.drop();

    expect(await afterBoot()).toEqual(['Anvil+', true]);
  });

  it('G4: when a replica that has yet to see a new column invalidates its update, and dies', async () => {
    const ranked = 'SELECT id FROM product ORDER BY rank, id LIMIT 1';
    const [behind, ahead] = [await rig.boot(0), await rig.boot(1)];
    // With its clock stopped, it never looks at the tables' definitions again.
    await behind.replica.run((_, now) => ((now = performance.now()), void (performance.now = () => now)));
    await behind.catchUp();
    await ahead.query('ALTER TABLE product ADD rank int DEFAULT 0');
    const subscriber = rig.fleet.redis.duplicate();
    rig.fleet.afterTest(() => subscriber.disconnect());
    let heard = '';
    await subscriber.on('message', (_, text) => (heard += text)).subscribe(`${rig.fleet.namespace}:notices`);

    await ahead.expectToSee(ranked, async () => {
      ahead.replica.freeze();
      const [{ xid }] = await rig.sql('UPDATE product SET rank = -1 WHERE id = 2 RETURNING xmin::text AS xid');
      await until(() => heard.includes(`.${xid}"`));
      await behind.replica.kill();
      ahead.replica.thaw();
    });
  });

  it('G4: while Redis is down, though the replica that has queued it dies', async () => {
    await storeBoth();
    const proxy = await rig.fleet.proxy();
    const app = await rig.boot(0, { redis: proxy.url });
    proxy.refuse();

    await rig.sql(rename(1));
    await until(async () => (await app.invalidated()).some((tag) => tag.endsWith('[id=1]')));
    await app.replica.kill();

    expect(await afterBoot()).toEqual(['Anvil+', true]);
  });

  it('G4: while no replica runs, even from a transaction that was open when the last one stopped', async () => {
    const open = await rig.connect();
    await open.query(`BEGIN; ${rename(1)}`);
    await storeBoth();

    await open.query('COMMIT');

    expect(await afterBoot()).toEqual(['Anvil+', true]);
  });

  it.each([
    ['trimmed', [TRIM, TRIM]],
    ['emptied, as by a crash or a failover', ['TRUNCATE nestjs_stampede.changes, nestjs_stampede.state']],
    ['truncated by hand', ['TRUNCATE nestjs_stampede.changes']],
    ['only counted', [`DELETE FROM nestjs_stampede.changes; SELECT nextval('nestjs_stampede.dropped')`]],
    ['removed by unfollow', [unfollowSql([])]],
  ])('G4: when it was %s before any replica read it', async (_, steps) => {
    await storeBoth();

    for (const step of [rename(1), ...steps]) await rig.sql(step);

    expect(await afterBoot()).toEqual(['Anvil+', false]);
  });

  it('G4: to a replica that is far behind, which ends the tables that were written, and no others', async () => {
    const before = await rig.boot();
    for (const text of [product(1), 'TABLE event']) await before.store(text);
    await before.replica.close();

    await rig.sql(`DO $$ BEGIN FOR round IN 1..11 LOOP
      PERFORM nestjs_stampede.note('tick'::regclass, repeat('x', 250000)); COMMIT; END LOOP; END $$`);
    await rig.sql(rename(1));

    const app = await rig.boot();
    expect([(await app.read(product(1))).rows[0].name, (await app.read('TABLE event')).isHit]).toEqual([
      'Anvil+',
      true,
    ]);
  });

  it('G4: when a function is replaced while no replica runs', async () => {
    const define = (table: string) =>
      `CREATE OR REPLACE FUNCTION offer() RETURNS text STABLE RETURN (SELECT min(name) FROM ${table})`;
    await rig.sql(define('product'));
    const before = await rig.boot(1);
    await before.store('SELECT offer()');
    await before.replica.close();

    await rig.sql(define('event'));

    expect((await (await rig.boot(1)).read('SELECT offer()')).rows).toEqual([{ offer: 'Opening' }]);
  });

  it('G4: when a table that is not followed comes to hide one that is', async () => {
    const before = await rig.boot(1);
    await before.store(product(1));
    await before.replica.close();

    // The search path begins with the user's own schema.
    await rig.sql(`CREATE SCHEMA postgres; CREATE TABLE postgres.product AS SELECT 1 AS id, 'Hammer' AS name`);

    expect((await (await rig.boot(1)).read(product(1))).rows).toEqual([{ id: 1, name: 'Hammer' }]);
  });

  it('G4: when it found the table full, which then grows no more', async () => {
    await storeBoth();
    const count = 'SELECT count(*) FROM nestjs_stampede.changes';
    const before = await rig.sql(`${FILL}; ${count}`);
    const open = await rig.connect();

    await rig.sql(rename(1));
    await open.query(`BEGIN; ${rename(2)}`);

    expect(await rig.sql(count, open)).toEqual(before);
    const app = await rig.boot(1);
    expect(await afterBoot(app)).toEqual(['Anvil+', false]);
    // The replica makes room.
    await until(
      async () =>
        (
          await rig.sql(
            `SELECT FROM nestjs_stampede.used u, nestjs_stampede.allowed a WHERE a.last_value - u.last_value > 150000`,
          )
        ).length,
    );
    await app.expectToSee(product(2), () => open.query('COMMIT'));
    await app.store(product(1));
    await app.query(rename(2));
    expect((await app.read(product(1))).isHit).toBe(true);
  });

  it("G4: when the changes can't be read, for then the app's own writes go by table", async () => {
    const role = await rig.newRole();
    await rig.sql(`GRANT ALL ON ALL TABLES IN SCHEMA public TO ${role}`);
    const app = await rig.boot(0, {}, rig.url('postgres', role));
    await app.expectToSee(product(1), () =>
      rig.sql(`${rename(1)}; REVOKE USAGE ON SCHEMA nestjs_stampede FROM PUBLIC`),
    );
    expect(await app.warnings()).toContain('permission denied for schema nestjs_stampede');

    await app.store(product(1));
    await app.query(rename(1));

    expect((await app.read(product(1))).rows[0].name).toBe('Anvil++');
  });
}
