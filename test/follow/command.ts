import { unfollowSql } from '../../lib/sql/follow/install.js';
import { failure, stampede } from '../cli/command.js';
import { until } from '../support/gate.js';
import { product, rename, type Rig } from './rig.js';

const ODD = `it's "$$ $body$ %s \\ \n; --`;

export function commandTests(rig: Rig): void {
  const run = (...args: string[]) => stampede([...args, '--database', rig.url()]);
  const triggers = () =>
    rig.sql(`SELECT oid, tgrelid::regclass::text FROM pg_trigger WHERE tgname LIKE 'nestjs%' ORDER BY 1`);

  it('follow says what it will do, can run twice, and is noticed by a running app, as unfollow is', async () => {
    await rig.sql(unfollowSql([]));
    const app = await rig.boot();
    let first;

    await app.expectToSee(product(1), async () => (await rig.sql(rename(1)), (first = await run('follow'))));
    const installed = await triggers();
    const second = await run('follow', 'product', 'public.event_1');

    const plan =
      /will add the schema nestjs_stampede.*\n.*on 3 tables.*\n +public.event\n +public.product\n +public.tick\n.*pg_dump.*\nDone\./;
    expect(first).toEqual({ code: 0, stdout: expect.stringMatching(plan), stderr: '' });
    expect(second.stdout).toContain('Done; 2 had them already.');
    expect(await triggers()).toEqual(installed);

    await app.store(product(1));
    expect(await run('unfollow')).toMatchObject({ code: 0, stdout: expect.stringContaining('will drop the schema') });
    await until(async () => !(await app.read(product(1))).isHit);
    expect([await triggers(), await rig.sql(`SELECT FROM pg_namespace WHERE nspname = 'nestjs_stampede'`)]).toEqual([
      [],
      [],
    ]);
    expect(await app.warnings()).toBe('');
  });

  it('names each right that it lacks, and changes nothing', async () => {
    const role = await rig.newRole();
    await rig.sql(`${unfollowSql([])} ALTER TABLE product OWNER TO ${role}`);
    const runAsRole = (...args: string[]) => stampede([...args, '--database', rig.url('postgres', role)]);

    const refused = await runAsRole('follow');

    expect(refused).toEqual(failure(1, `lacks CREATE on the database "${rig.database}"`));
    expect(refused.stderr).toContain('membership in the role postgres, which owns public.event, public.tick.');
    expect(await triggers()).toEqual([]);
    await rig.sql(`GRANT CREATE ON DATABASE ${rig.database} TO ${role}`);
    expect(await runAsRole('follow', 'product')).toMatchObject({ code: 0 });
    expect(await triggers()).toHaveLength(4);
  });

  it('takes the names of tables and columns as text, also in what it prints', async () => {
    const quoted = `"${ODD.replaceAll('"', '""')}"`;
    await rig.sql(`${unfollowSql([])} CREATE TABLE ${quoted} (${quoted} text PRIMARY KEY, row_count int, tg_op int)`);
    const [printed, missing] = await Promise.all([stampede(['follow', '--print', ODD]), run('follow', 'Product')]);

    await rig.psql(printed.stdout);
    await rig.sql(`INSERT INTO ${quoted} VALUES ('a'); UPDATE ${quoted} SET row_count = 1`);

    expect(await rig.sql('SELECT named::json FROM nestjs_stampede.changes WHERE relation <> 0')).toEqual([
      { named: ['INSERT', [ODD], [[['a']]]] },
      { named: ['UPDATE', [ODD], [[['a', 'a'], ['row_count']]]] },
    ]);
    expect(missing).toEqual(failure(1, `There is no table 'Product'`));
  });

  it('lets the writers of a table go ahead while a long transaction keeps its lock from it', async () => {
    const [open, writer] = await Promise.all([rig.connect(), rig.connect()]);
    await open.query(`BEGIN; ${rename(1)}`);

    const running = run('unfollow', 'product');
    await until(async () => (await rig.sql('SELECT FROM pg_locks WHERE NOT granted')).length > 0);
    await writer.query(rename(2));
    await open.query('COMMIT');

    expect(await running).toMatchObject({ code: 0 });
    expect((await triggers()).map(({ tgrelid }) => tgrelid)).not.toContain('product');
  });
}
