import { ALL_TABLES, CHANGE_LOG_SQL, SAFE_PATH, SCHEMA } from './change-log.js';
import { TRIGGERS_SQL } from './triggers.js';

/**
 * A query for the tables that `names`, an expression of type text[], stands for: each `name` with the `root` to follow,
 * or NULL if it matches none. A name is 'table', 'schema.table' or 'schema.*'. With no names it gives every table.
 * The cache's own store is never followed, and an extension's table only by its name.
 */
export function tablesNamedBy(names: string): string {
  return `SELECT given.name, coalesce(pg_partition_root(c.oid)::oid, c.oid) AS root
    FROM unnest(CASE WHEN cardinality(${names}) = 0 THEN '{NULL}' ELSE ${names} END) AS given (name)
    LEFT JOIN (pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace)
      ON c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', '${SCHEMA}')
      AND NOT (c.relpersistence = 'u' AND '{key,version,expires_at,value}' =
        ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum))
      AND (given.name = n.nspname || '.' || c.relname OR given.name = c.relname AND pg_table_is_visible(c.oid)
        OR coalesce(given.name = n.nspname || '.*', true) AND NOT EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))
    WHERE c.oid IS NOT NULL OR given.name IS NOT NULL`;
}

/** Two deploys at once would fail each other. */
export const TAKE_TURNS = `pg_advisory_xact_lock(hashtext('${SCHEMA}'), 0)`;

/** Drops the functions that no trigger uses any more, and ends every entry. */
const FINISH = `CREATE OR REPLACE FUNCTION ${SCHEMA}.finish() RETURNS void LANGUAGE plpgsql ${SAFE_PATH} AS $$
DECLARE
  unused regprocedure;
BEGIN
  FOR unused IN
    SELECT oid FROM pg_proc WHERE pronamespace = '${SCHEMA}'::regnamespace AND prorettype = 'trigger'::regtype
    EXCEPT SELECT tgfoid FROM pg_trigger
  LOOP
    EXECUTE format('DROP FUNCTION %s', unused);
  END LOOP;
  PERFORM ${SCHEMA}.note(${ALL_TABLES}, NULL);
END $$;`;

/** `follow` or `unfollow`, for a migration. It has its caller's path, by which a name finds its table. */
function forTables(command: 'follow' | 'unfollow'): string {
  return `CREATE OR REPLACE FUNCTION ${SCHEMA}.${command}(VARIADIC names text[] DEFAULT '{}') RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  named record;
BEGIN
  PERFORM ${TAKE_TURNS};
  FOR named IN SELECT min(name) AS name, root FROM (${tablesNamedBy('names')}) t GROUP BY root ORDER BY root NULLS FIRST LOOP
    IF named.root IS NULL THEN RAISE 'There is no table "%" that can be followed.', named.name; END IF;
    PERFORM ${SCHEMA}.${command}_table(named.root);
  END LOOP;
  PERFORM ${SCHEMA}.finish();
END $$;`;
}

/** Makes the schema and all that is in it, or brings it up to date. It locks none of the app's tables. */
export const SCHEMA_SQL = [
  `DO $$ BEGIN PERFORM ${TAKE_TURNS}; END $$;`,
  CHANGE_LOG_SQL,
  TRIGGERS_SQL,
  FINISH,
  forTables('follow'),
  forTables('unfollow'),
].join('\n\n');

/** Removes the schema, and with it every trigger. */
export const DROP_SQL = `DROP SCHEMA IF EXISTS ${SCHEMA} CASCADE;`;

/** The migration that follows these tables, or all. It is the same for any database, and can run twice. */
export function followSql(names: readonly string[]): string {
  return `${SCHEMA_SQL}\n\nSELECT ${SCHEMA}.follow(${names.map(literal).join(', ')});`;
}

/** The migration that stops following these tables, or removes everything. */
export function unfollowSql(names: readonly string[]): string {
  return names.length === 0 ? DROP_SQL : `SELECT ${SCHEMA}.unfollow(${names.map(literal).join(', ')});`;
}

/** Escapes all that could mean something to SQL, a terminal or a migration tool, whatever the server's settings. */
function literal(text: string): string {
  const escaped = text.replace(/[^\p{L}\p{N} _.*-]/gu, (character) => {
    return `\\U${character.codePointAt(0)!.toString(16).padStart(8, '0')}`;
  });
  return `${escaped === text ? '' : 'E'}'${escaped}'`;
}
