/** Rows that one statement lists or sweeps. */
export const BATCH = 1000;
/** After this many bytes of values, a read puts the rest off, as `CacheStore.read` allows. */
const FULL_REPLY = 4 * 1024 * 1024;

export type Statements = ReturnType<typeof statementsFor>;

/** All the SQL on the table, whose name is already quoted. A row is a record until it is swept, expired or not. */
export function statementsFor(table: string): Record<'table' | 'create' | 'read' | 'write' | 'list' | 'sweep', string> {
  return {
    table,

    // Unlogged, so that a crash or a failover leaves it empty, and never with rows that had been overwritten.
    create: `CREATE UNLOGGED TABLE ${table} (
  key text COLLATE "C" PRIMARY KEY,
  version text NOT NULL,
  expires_at timestamptz NOT NULL,
  value text NOT NULL
);
CREATE INDEX ON ${table} (expires_at);`,

    // Of the keys in $2, a value up to its first line break. Of the others, a line break alone once the reply is full.
    read: `SELECT key, version, CASE
        WHEN key = ANY ($2::text[]) THEN coalesce(left(value, nullif(strpos(value, chr(10)), 0)), value)
        WHEN sum(octet_length(value)) FILTER (WHERE key <> ALL ($2::text[]))
          OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) >= ${FULL_REPLY} THEN chr(10)
        ELSE value END
      FROM ${table} WHERE key = ANY ($1::text[])`,

    // Each row is locked, compared and written before the next, and the keys come in ascending order: no deadlock.
    // A row that is missing can't be locked, so another's insert may come first. Only the keys in $6 replace a row.
    // A session that waits for a lock doesn't see its client go, so without $7 retries would fill the server with them.
    write: `INSERT INTO ${table} AS stored (key, version, expires_at, value)
      SELECT key, version, now() + ttl * interval '1 millisecond', value
      FROM unnest($1::text[], $2::text[], $3::float8[], $4::text[], $5::text[]) AS given (key, version, ttl, value, expected)
      WHERE (SELECT set_config('lock_timeout', $7, true)) IS NOT NULL
        AND expected IS NOT DISTINCT FROM (SELECT version FROM ${table} AS old WHERE old.key = given.key FOR UPDATE)
      ON CONFLICT (key) DO UPDATE
      SET version = excluded.version, expires_at = excluded.expires_at, value = excluded.value
      WHERE stored.key = ANY ($6::text[])
      RETURNING key`,

    // Keys are printable ASCII, so they all sort before 127.
    list: `SELECT key FROM ${table}
      WHERE key COLLATE "C" >= $1 AND key COLLATE "C" < $1 || chr(127) AND key COLLATE "C" > $2
      ORDER BY key COLLATE "C" LIMIT ${BATCH}`,

    // It waits for no row, so it can't deadlock with a write or with another replica's sweep.
    sweep: `WITH swept AS (
        DELETE FROM ${table} WHERE key = ANY (ARRAY(
          SELECT key FROM ${table} WHERE expires_at < now() ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED
        )) RETURNING 1
      ) SELECT count(*) FROM swept`,
  };
}
