import { jest } from '@jest/globals';
import pg from 'pg';
import type { Reading } from '../../lib/sql/follow/change-log.js';
import { followSql } from '../../lib/sql/follow/install.js';
import { Line } from '../../lib/sql/follow/line.js';
import { LogReader } from '../../lib/sql/follow/log-reader.js';
import { endChild, spawnOwned, untilOutput } from '../../scripts/lib/child.mjs';
import { freePort } from '../../scripts/lib/free-port.mjs';
import { rename, type Rig } from './rig.js';

const SETTING = `current_setting('enable_seqscan')`;
const PGLITE = `import { PGlite } from '@electric-sql/pglite';
  import { PGLiteSocketServer } from '@electric-sql/pglite-socket';
  await new PGLiteSocketServer({ db: await PGlite.create(), host: '127.0.0.1', port: +process.argv[1] }).start();
  console.log('ready');`;

export function readTests(rig: Rig): void {
  const since = async (snapshot?: string): Promise<Reading> =>
    (await rig.sql(`SELECT nestjs_stampede.changes_since(${snapshot ? `'${snapshot}'` : 'NULL'}) AS it`))[0].it;
  const begin = async () => (await rig.sql('SELECT nestjs_stampede.trim_changes()'), since());
  const ticks = (count: number) => 'INSERT INTO tick VALUES (1);'.repeat(count);

  function lineTo(url: string, options = {}): Line {
    const line = new Line(() => new pg.Client({ connectionString: url, ...options }));
    rig.fleet.afterTest(() => line.close());
    return line;
  }

  /** What a prepared statement sees of a setting, and then another query. */
  async function askThrough(url: string, options = {}): Promise<unknown[]> {
    const line = lineTo(url, options);
    const prepared = await line.askPrepared({ name: 'test', text: `SELECT ${SETTING} AS it WHERE $1`, values: [true] });
    return [prepared, await line.ask(`SELECT ${SETTING}`)];
  }

  /** A reader that has read once, on a clock that stands still. `read` also says which ways it took. */
  async function startReader() {
    const clock = jest.spyOn(performance, 'now').mockReturnValue(0);
    rig.fleet.afterTest(() => clock.mockRestore());
    await begin();
    const line = lineTo(rig.url());
    const reader = new LogReader(line);
    let last = await reader.since(undefined);
    const [glances, calls] = [jest.spyOn(line, 'askPrepared'), jest.spyOn(line, 'ask')];
    const read = async () => {
      for (const spy of [glances, calls]) spy.mockClear();
      const expected = await since(last.snapshot);
      last = await reader.since(last);
      expect(last).toEqual({ ...expected, snapshot: expect.any(String) });
      const ways = [...glances.mock.calls.map(() => 'glance'), ...calls.mock.calls.map(() => 'call')];
      return [last.changes.length, ...ways];
    };
    return { read, clock };
  }

  it.each([
    [0, 0],
    [1, 0],
    [10, 0],
    [25, 0],
    [0, 1],
    [5, 5],
    [1, 25],
  ])('gives %d later changes and %d of a transaction that was running, by either way', async (later, running) => {
    const open = await rig.connect();
    await open.query(`BEGIN; ${ticks(running)}`);
    await rig.sql(rename(1));
    const { read } = await startReader();
    await open.query('COMMIT');
    await rig.sql(`SELECT; ${ticks(later)}`);

    expect(await read()).toEqual([later + running, 'glance', ...(later + running > 10 ? ['call'] : [])]);
  });

  it('calls the function at once after many changes', async () => {
    const { read } = await startReader();
    await rig.sql(ticks(11));
    await read();

    expect([await read(), await read()]).toEqual([
      [0, 'call'],
      [0, 'glance'],
    ]);
  });

  it('calls the function four times a second, and for as long as a trim is due', async () => {
    const { read, clock } = await startReader();
    await rig.sql(`SELECT setval('nestjs_stampede.used', 100000)`);

    clock.mockReturnValue(250);

    expect([await read(), await read()]).toEqual([
      [0, 'call'],
      [0, 'call'],
    ]);
  });

  it.each([
    ['truncated', 'TRUNCATE nestjs_stampede.changes'],
    ['emptied by a crash', 'TRUNCATE nestjs_stampede.changes, nestjs_stampede.state'],
    ['restored', `UPDATE nestjs_stampede.state SET written_by = '3'`],
  ])('takes no glance for an answer once the changes were %s', async (_, loss) => {
    const { read } = await startReader();

    await rig.sql(loss);

    expect((await read()).slice(1)).toEqual(['glance', 'call']);
  });

  it('sees at a glance that changes were trimmed or dropped', async () => {
    const { read } = await startReader();

    await rig.sql(`UPDATE nestjs_stampede.state SET kept_since = pg_current_snapshot(), written_by = pg_current_xact_id();
      SELECT nextval('nestjs_stampede.dropped')`);

    expect(await read()).toEqual([0, 'glance']);
  });

  it('reads by the function of an earlier follow, whose epochs differ', async () => {
    await rig.sql(`ALTER FUNCTION nestjs_stampede.changes_since RENAME TO present;
      CREATE FUNCTION nestjs_stampede.changes_since(since pg_snapshot) RETURNS json STABLE LANGUAGE sql
      AS $$ SELECT replace(nestjs_stampede.present(since)::text, '.base/', '.')::json $$`);
    const { read } = await startReader();

    await rig.sql(ticks(1));

    expect(await read()).toEqual([1, 'glance', 'call']);
  });

  it('names the rows of a table in a schema with an odd name, and none of one that was dropped', async () => {
    await rig.sql(`CREATE SCHEMA "A.""b"; ALTER TABLE product SET SCHEMA "A.""b"; ${followSql([])}`);
    const { snapshot } = await begin();

    await rig.sql(`DELETE FROM "A.""b".product WHERE id = 1; ${ticks(1)} DROP TABLE tick`);

    const named = (await since(snapshot)).changes.map(([, , named]) => JSON.parse(named!));
    expect(named).toEqual([['DELETE', ['id', 'sku'], [[['1', 'a']]]], null]);
  });

  it("prepares on a direct connection, whatever pg's options, and plans its other queries as usual", async () => {
    const options = { binary: true, types: { getTypeParser: () => () => 'parsed' } };

    expect(await askThrough(rig.url(), options)).toEqual([{ it: 'off' }, 'on']);
  });

  it('leaves nothing in a session of PgBouncer', async () => {
    expect(await askThrough(rig.url('pgbouncer'))).toEqual([undefined, 'on']);
  });

  it('leaves nothing in the one session of PGlite', async () => {
    const port = await freePort();
    const server = spawnOwned(process.execPath, ['--input-type=module', '--eval', PGLITE, String(port)], {
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    rig.fleet.afterTest(() => endChild(server));
    await untilOutput(server, /ready/);

    expect(await askThrough(`postgres://postgres@127.0.0.1:${port}/postgres`)).toEqual([undefined, 'on']);
  });
}
