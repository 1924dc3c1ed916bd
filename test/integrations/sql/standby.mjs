import { execFileSync } from 'node:child_process';
import { appendFileSync, chmodSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { endChild, spawnOwned, untilOutput } from '../../../scripts/lib/child.mjs';
import { freePort } from '../../../scripts/lib/free-port.mjs';
import { findPostgresServer, unprivilegedDirectory } from '../../../scripts/lib/postgres-server.mjs';

/** Starts a real standby of the server at `url`, which is an hour behind with all that is written from now on. */
export async function startStandby(url) {
  const client = new pg.Client(url);
  await client.connect();
  const [{ data_directory: primary }] = (await client.query('SHOW data_directory')).rows;
  appendFileSync(join(primary, 'pg_hba.conf'), 'host replication postgres all trust\n');
  await client.query('SELECT pg_reload_conf()').finally(() => client.end());

  const program = findPostgresServer();
  const { path, options, remove } = unprivilegedDirectory('standby');
  chmodSync(path, 0o700);
  const backup = join(dirname(realpathSync(program)), 'pg_basebackup');
  execFileSync(backup, ['-d', url, '-D', path, '-R', '--checkpoint=fast', '--no-sync', '--no-manifest'], options);
  const port = await freePort();
  const args = ['-D', path, '-h', '127.0.0.1', '-p', String(port), '-k', '', '-F', '-c', 'recovery_min_apply_delay=1h'];
  const child = spawnOwned(program, args, options);
  await untilOutput(child, /ready to accept read.only connections/);
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    stop: () => endChild(child, 'SIGQUIT').then(remove),
  };
}
