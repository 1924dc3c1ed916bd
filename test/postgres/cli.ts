import { readArguments } from '../../lib/cli/arguments.js';
import { readPostgresOption, readServerOption } from '../../lib/cli/server-option.js';
import { failure, LONG_LIVED, stampede, store, untilGone } from '../cli/command.js';
import type { Fleet } from '../support/fleet.js';
import { Origin } from '../support/origin.js';

/** The command line beside a replica on PostgreSQL. */
export function describeCommandLine(fleet: Fleet): void {
  const run = (...args: string[]) => stampede(args, { POSTGRES_URL: fleet.store.url });
  async function json(...args: string[]) {
    const result = await run('--json', '--namespace', fleet.namespace, ...args);
    expect(result).toMatchObject({ code: 0 });
    return JSON.parse(result.stdout);
  }

  describe('the command line', () => {
    it("G4: ends a replica's copies by key, through PgBouncer too, by tag and by prefix", async () => {
      const [replica] = fleet.replicas;
      await replica.boot(LONG_LIVED);
      await store(replica, ['deleted', 'page:1', 'page:2', 'kept']);
      await store(replica, ['tagged'], { tags: ['tea'] });

      const results = await Promise.all([
        json('delete', 'deleted', '--postgres', fleet.store.postgres!.at('pgbouncer').url),
        json('invalidate', 'tea'),
      ]);
      await untilGone(replica, ['deleted', 'tagged']);

      expect(results).toMatchObject(Array(2).fill({ result: 'done', warnings: [] }));
      expect(await json('clear', '--prefix', 'page:')).toEqual({ result: 'done', removed: 2, warnings: [] });
      await untilGone(replica, ['page:1', 'page:2']);
      expect(await replica.cache.get('kept')).toBe('kept');
    });

    it('turns off replicas that get messages and idle ones that get none, sums their counters, and lists keys', async () => {
      const [direct, pooled] = fleet.replicas;
      await direct.boot(LONG_LIVED);
      await pooled.boot({ ...LONG_LIVED, redis: fleet.store.postgres!.at('pgbouncer').url });
      const long = 'é'.repeat(100);
      await store(direct, ['a=b', long]);
      await store(direct, ['a=b'], { scope: 'acme', version: 'v 2' });
      await store(pooled, ['a=b']);

      const [mode, stats, list, deleted] = await Promise.all([
        json('mode', 'off', '--replicas', '2'),
        json('stats', '--replicas', '2'),
        json('list'),
        json('delete', 'a=b', '--scope', 'other'),
      ]);

      expect(mode).toEqual({ result: 'done', mode: 'off', replicas: 2, warnings: [] });
      expect(stats).toMatchObject({ replicas: 2, names: { default: { calls: 4, hitRate: 0.25 } } });
      expect(list.entries).toMatchObject([
        { key: 'a=b' },
        { key: 'a=b', scope: 'acme', version: 'v 2' },
        { key: long },
      ]);
      expect(deleted.absent).toEqual([{ key: 'a=b', near: [{ key: 'a=b', scope: 'acme' }, { key: 'a=b' }] }]);
      for (const { cache } of [direct, pooled]) expect(await cache.getOrSet('a=b', () => 'loaded')).toBe('loaded');
    });

    it('shows an entry with its tags, lock and other versions', async () => {
      const [replica] = fleet.replicas;
      await replica.boot(LONG_LIVED);
      await store(replica, ['a page'], { tags: ['tea'] });
      await store(replica, ['a page'], { version: 'v 2' });
      const origin = new Origin('new').hold();
      const refreshing = replica.cache.refresh('a page', origin);
      await origin.started();

      const shown = await json('inspect', 'a page', '--value').finally(() => origin.release());
      await refreshing;

      expect(shown).toMatchObject({
        state: 'fresh',
        value: 'a page',
        tags: [{ tag: 'tea', state: 'valid' }],
        lock: { overtaken: false },
        otherVersions: ['v 2'],
        warnings: [],
      });
    });

    it('warns of a misspelt namespace, makes no table of a misspelt name, and shows no password', async () => {
      await fleet.replicas[0].boot({ namespace: 'a shop' });
      await store(fleet.replicas[0], ['page']);

      const [namespace, table, password] = await Promise.all([
        run('delete', 'page', '--namespace', 'a shpo'),
        run('delete', 'page', '--table', 'misspelt'),
        run('delete', 'page', '--postgres', fleet.store.url.replace('postgres@', 'nobody:hunter2@')),
      ]);

      expect(namespace).toMatchObject({ code: 0, stderr: expect.stringContaining("There are entries in 'a shop'") });
      expect(table).toEqual(failure(1, 'there is no table "misspelt"'));
      expect(password).toEqual(failure(1, 'password authentication failed'));
      expect(password.stderr).not.toContain('hunter2');
    });

    it('refuses to guess which server is meant', () => {
      const read =
        (...args: string[]) =>
        () =>
          readPostgresOption(readArguments(['delete', 'k', ...args]) as never);

      expect(read('--redis', 'a:1', '--postgres', 'postgres://b')).toThrow('not both');
      expect(read('--redis', 'a:1', '--table', 'cache')).toThrow('--table needs --postgres');
      expect(() => readServerOption('postgres://b')).toThrow('as --postgres');
    });
  });
}
