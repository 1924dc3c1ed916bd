import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Client } from 'pg';
import { FOLLOWED_TABLES } from './schema.js';

/** What `npx nestjs-stampede` runs. */
const COMMAND = fileURLToPath(new URL('cli/main.js', import.meta.resolve('nestjs-stampede')));
const TRIGGERS_SQL = 'SELECT FROM pg_trigger WHERE tgrelid = ANY ($1::regclass[])';

/**
 * Installs the triggers by which the cache sees every write, unless they are there. In your own app, run
 * `npx nestjs-stampede follow --print` once, and keep its SQL as a migration. The site has no migrations.
 */
export async function followDatabase(url: string): Promise<void> {
  const client = new Client(url);
  await client.connect();
  try {
    if ((await client.query(TRIGGERS_SQL, [FOLLOWED_TABLES])).rowCount) return;
    const { stdout } = await promisify(execFile)(process.execPath, [COMMAND, 'follow', '--print', ...FOLLOWED_TABLES]);
    await client.query(stdout);
  } finally {
    await client.end();
  }
}
