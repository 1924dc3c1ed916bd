// What the cache's own connections to PostgreSQL have in common.
import type { Client, CustomTypesConfig } from 'pg';

type Setting = readonly [name: string, value: string];

/** The app may have given `pg` parsers of its own. */
export const AS_TEXT = { getTypeParser: () => String } as CustomTypesConfig;

/** Planning costs more than running. A plan that is made while a table is empty must suit it when it is full. */
export const PLAN_ONCE: readonly Setting[] = [
  ['plan_cache_mode', 'force_generic_plan'],
  ['enable_seqscan', 'off'],
  ['enable_bitmapscan', 'off'],
  ['jit', 'off'],
];

/**
 * Gives 't', and makes the settings, if the session is this client's alone. A pooler makes up the id that a client is told
 * on connecting. PGlite, which Emscripten compiles, has one session for all.
 */
export function claimSessionSql(client: Client, settings: readonly Setting[]): string {
  const { processID } = client as Client & { processID?: number };
  const set = settings.map(([name, value]) => `set_config('${name}', '${value}', false)`).join(' || ');
  const isDirect = `pg_backend_pid() = ${processID ?? 'NULL'} AND version() NOT LIKE '%emcc%'`;
  return `SELECT CASE WHEN ${isDirect} THEN ${set} END IS NOT NULL`;
}
