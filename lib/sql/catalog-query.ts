/** The schema that `follow` installs. */
const OWN_SCHEMA = 'nestjs_stampede';

/** Compiled functions that run the SQL, or read the table, which they are given as text. */
const RUNS_SQL =
  '^(crosstab[234]?|connectby|xpath_table|ts_stat|ts_rewrite|(query|table|schema|database|cursor)_to_xml.*)$';

/** The oids of the relations and functions in a relation's stored expressions. `pg_depend` leaves out those that are built in. */
const uses = (isOnWrite: boolean): string => `ARRAY(
  SELECT DISTINCT found[1]::int8 FROM (
    SELECT ev_action::text FROM pg_rewrite WHERE ev_class = c.oid AND relkind <> 'm' AND (ev_type <> '1') = ${isOnWrite}
    UNION ALL ${
      isOnWrite
        ? `SELECT adbin::text FROM pg_attrdef WHERE adrelid = c.oid
           UNION ALL SELECT ':funcid ' || tgfoid FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal`
        : `SELECT concat(polqual, polwithcheck) FROM pg_policy WHERE polrelid = c.oid AND relrowsecurity`
    }
  ) stored (tree), regexp_matches(tree, ':(?:relid|funcid|opfuncid) ([0-9]+)', 'g') found WHERE NOT is_ignored ORDER BY 1)`;

const columnNames = (table: string, numbers: string): string =>
  `ARRAY(SELECT attname FROM unnest(${numbers}) WITH ORDINALITY key (number, place)
    JOIN pg_attribute ON attrelid = ${table} AND attnum = number ORDER BY place)`;

/**
 * Gives a `Description` as JSON, in a fixed order, so that two can be compared as text. An ORM's models would not do: a
 * migration can add a trigger, a foreign key or a view that none of them mentions.
 */
export const CATALOG_QUERY = `
  SET LOCAL search_path = pg_catalog; SET LOCAL jit = off;
  WITH space AS (
    SELECT oid, nspname, nspname IN ('pg_catalog', 'information_schema', '${OWN_SCHEMA}') AS is_ignored
    FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp)'
  ), relation AS (
    SELECT c.oid::int8, nspname AS schema, relname AS name, relrowsecurity AS "hasRowSecurity",
      CASE WHEN is_ignored OR relkind = 'S' THEN 'ignored'
        WHEN relpersistence = 'u' AND ${columnNames('c.oid', "'{1,2,3,4,5}'::int2[]")} = '{key,version,expires_at,value}' THEN 'ignored'
        WHEN relispartition THEN 'partition' WHEN relkind = 'v' THEN 'view' ELSE 'table' END AS kind,
      ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid ORDER BY 1) AS parents,
      ARRAY(SELECT inhrelid::int8 FROM pg_inherits WHERE inhparent = c.oid ORDER BY 1) AS children,
      ${uses(false)} AS "usesOnRead",
      ${uses(true)} AS "usesOnWrite",
      ARRAY(SELECT oid::int8 FROM pg_trigger WHERE tgrelid = c.oid ORDER BY 1) AS triggers,
      ARRAY(
        SELECT json_build_object('name', attname, 'type', atttypid::int8, 'isNotNull', attnotnull,
          'generated', attgenerated, 'isExact', collisdeterministic IS NOT FALSE)
        FROM pg_attribute LEFT JOIN pg_collation ON pg_collation.oid = attcollation
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND NOT is_ignored ORDER BY attnum
      ) AS columns,
      ARRAY(
        SELECT to_json(${columnNames('c.oid', '(indkey::int2[])[0:indnkeyatts - 1]')}) FROM pg_index
        WHERE indrelid = c.oid AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
          AND NOT is_ignored ORDER BY indisprimary DESC, indkey::text
      ) AS "uniqueKeys"
    FROM pg_class c JOIN space ON space.oid = relnamespace WHERE relkind IN ('r', 'p', 'f', 'm', 'v', 'S') ORDER BY 1
  ), foreign_key AS (
    SELECT conrelid::int8 AS child, ${columnNames('conrelid', 'conkey')} AS "childColumns",
      confrelid::int8 AS parent, ${columnNames('confrelid', 'confkey')} AS "parentColumns",
      confdeltype AS "onDelete", confupdtype AS "onUpdate"
    FROM pg_constraint WHERE contype = 'f' ORDER BY oid
  ), routine AS (
    SELECT p.oid::int8, proname AS name, provolatile = 'v' AND lanname NOT IN ('c', 'internal') AS "isVolatile",
      CASE WHEN lanname IN ('sql', 'plpgsql') THEN coalesce(nullif(prosrc, ''), pg_get_functiondef(p.oid)) END AS text
    FROM pg_proc p JOIN space ON space.oid = pronamespace JOIN pg_language ON pg_language.oid = prolang
    WHERE CASE WHEN lanname IN ('c', 'internal') THEN proname ~ '${RUNS_SQL}' ELSE provolatile <> 'i' AND NOT is_ignored END
    ORDER BY 1
  ), callable AS (
    SELECT name, CASE WHEN every(kind = 'a') THEN 'aggregate' WHEN every(kind = 'f') THEN 'scalar' ELSE 'other' END AS kind
    FROM (
      SELECT proname, CASE WHEN proretset THEN 's' ELSE prokind::text END FROM pg_proc JOIN space ON space.oid = pronamespace
      UNION ALL SELECT typname, 'f' FROM pg_type WHERE typtype <> 'c' AND typcategory <> 'A'
    ) named (name, kind) GROUP BY name ORDER BY name
  )
  SELECT json_build_object(
    'database', current_database(),
    'isStandby', pg_is_in_recovery(),
    'relations', ARRAY(SELECT relation FROM relation),
    'foreignKeys', ARRAY(SELECT foreign_key FROM foreign_key),
    'routines', ARRAY(SELECT routine FROM routine),
    'functions', (SELECT json_object_agg(name, kind) FROM callable)
  )`;
