// The database of schema.prisma, and a client that is generated for it.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { startPostgres } from '../../../scripts/lib/postgres-server.mjs';
import { projectRoot } from '../../../scripts/lib/programs.mjs';

const require = createRequire(import.meta.url);
const SCHEMA = fileURLToPath(new URL('schema.prisma', import.meta.url));
const OUTPUT = join(projectRoot, '.cache/prisma');

export const generatedClient = () => require(OUTPUT);

export function generateClient(schema = SCHEMA, output = OUTPUT) {
  const stampFile = join(output, 'generated-from');
  const stamp = require('@prisma/client/package.json').version + readFileSync(schema, 'utf8');
  if (existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp) return;
  // The command would download a schema engine, which it doesn't use here, and look for a newer version.
  const env = { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: '1' };
  const args = [require.resolve('prisma/build/index.js'), 'generate', '--no-hints', '--schema', schema];
  execFileSync(process.execPath, args, { env, stdio: 'pipe' });
  writeFileSync(stampFile, stamp);
}

export async function runSql(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(sql).finally(() => client.end());
}

/** Generates the client if need be, and starts a PostgreSQL with the tables and then `sql`. */
export async function startLibraryDatabase(sql = '') {
  generateClient();
  const server = await startPostgres();
  await runSql(server.url, readFileSync(new URL('schema.sql', import.meta.url), 'utf8') + sql);
  return server;
}
