/*
 * The triggers of one table. Each table gets a function that names its columns, so that its plans are kept, and a write
 * converts no value but its keys. If a migration takes one of those columns away, the function names the whole table.
 */
import { KEY_KINDS, MAX_KEY_LENGTH } from '../rows/tags.js';
import { IS_NOTED_WHOLE, SAFE_PATH, SCHEMA } from './change-log.js';

/** Each trigger's one argument, as JSON. */
export interface TriggerArgument {
  readonly format: number;
  /** The columns whose values it names. */
  readonly keys: readonly string[];
  /** The columns whose updates it names. */
  readonly columns: readonly string[];
}

/** Of `TriggerArgument`, and of what the triggers append. */
export const FORMAT = 1;

/** A statement that changes more rows names the whole table. */
const MAX_ROWS = 100;
/** A value that takes more bytes is not fetched to be compared, and counts as changed. */
const MAX_COMPARED = 8192;
const TEXT_TYPES = [...KEY_KINDS].filter(([, kind]) => kind === 'text').map(([type]) => type);

/** Joins `pg_trigger t` to its function, if that is ours. */
export const OUR_TRIGGERS = `pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid AND p.pronamespace = to_regnamespace('${SCHEMA}')`;

/**
 * A template for `format`: 1 and 2 are the old and the new rows, 3 a row's keys, 4 its columns, 5 the names of those that
 * differ, and 6 the keys' names. However old and new rows are paired, the columns that differ turn the one set into the other.
 * One row, the usual case, is paired without the cost of numbering and hashing: only one of each gives a single pair.
 * The insert is outside the block that catches errors, where it would cost a subtransaction's id.
 *
 * Any role may put the function on a table of its own, with no transition tables. Their names could then stand for that
 * role's temporary views, whose code would run with the rights of the function's owner.
 */
const BODY = `
#variable_conflict use_column
DECLARE
  named json[];
  unused text;
BEGIN
  IF starts_with(TG_TABLE_SCHEMA, 'pg_temp_') OR ${IS_NOTED_WHOLE} THEN RETURN NULL; END IF;
  BEGIN
    IF TG_OP = 'TRUNCATE' OR coalesce(to_regclass('old_rows'), to_regclass('new_rows')) IS NOT NULL THEN
      NULL;
    ELSIF TG_OP = 'UPDATE' THEN
      named := ARRAY(SELECT json_build_array(o.keys || n.keys, %5$s)
        FROM (SELECT %3$s AS keys %4$s FROM %1$s r) o, (SELECT %3$s AS keys %4$s FROM %2$s r) n LIMIT 2);
      IF cardinality(named) <> 1 THEN
        SELECT CASE WHEN count(o.i) = count(n.i) THEN coalesce(array_agg(json_build_array(o.keys || n.keys, %5$s)), '{}') END
        INTO named
        FROM (SELECT row_number() OVER () AS i, %3$s AS keys %4$s FROM %1$s r LIMIT ${MAX_ROWS + 1}) o
        FULL JOIN (SELECT row_number() OVER () AS i, %3$s AS keys %4$s FROM %2$s r LIMIT ${MAX_ROWS + 1}) n ON o.i = n.i;
      END IF;
    ELSIF TG_OP = 'INSERT' THEN
      named := ARRAY(SELECT json_build_array(%3$s) FROM %2$s r LIMIT ${MAX_ROWS + 1});
    ELSE
      named := ARRAY(SELECT json_build_array(%3$s) FROM %1$s r LIMIT ${MAX_ROWS + 1});
    END IF;
  EXCEPTION WHEN OTHERS THEN
    named := NULL;
  END;
  IF cardinality(named) = 0 THEN RETURN NULL; END IF;
  unused := ${SCHEMA}.note(TG_RELID,
    CASE WHEN cardinality(named) <= ${MAX_ROWS} THEN json_build_array(TG_OP, %6$L::json, named)::text END);
  RETURN NULL;
END`;

/** Removes a table's triggers. Those that a partition got from its parent go with the parent's. */
const UNFOLLOW_TABLE = `CREATE OR REPLACE FUNCTION ${SCHEMA}.unfollow_table(root regclass) RETURNS void LANGUAGE plpgsql
${SAFE_PATH} AS $$
DECLARE
  found_trigger record;
BEGIN
  FOR found_trigger IN
    SELECT t.tgname, t.tgrelid::regclass AS relation FROM ${OUR_TRIGGERS}
    WHERE t.tgparentid = 0 AND t.tgrelid = ANY (ARRAY(SELECT root UNION SELECT relid FROM pg_partition_tree(root))::oid[])
    ORDER BY t.tgrelid <> root
  LOOP
    EXECUTE format('DROP TRIGGER %I ON %s', found_trigger.tgname, found_trigger.relation);
  END LOOP;
END $$;`;

/**
 * Gives a table its triggers, and says whether it lacked any. Statement triggers are the cheaper, but miss what comes
 * through a parent or a subscription, and no new partition gets them. So such tables get a row trigger, whose name is
 * their own, or one could not be attached to another. `concat` runs no cast that a user may have defined, and text in
 * another encoding than UTF8 might never reach a reader.
 */
const FOLLOW_TABLE = `CREATE OR REPLACE FUNCTION ${SCHEMA}.follow_table(root regclass) RETURNS boolean LANGUAGE plpgsql
${SAFE_PATH} AS $$
DECLARE
  is_by_row boolean := EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = root)
    OR EXISTS (SELECT FROM pg_inherits WHERE root IN (inhrelid, inhparent))
    OR EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = root);
  members oid[] := ARRAY(SELECT root UNION SELECT relid FROM pg_partition_tree(root));
  truncatable oid[] := ARRAY(SELECT oid FROM pg_class WHERE oid = ANY (members) AND relkind <> 'f');
  wanted int := cardinality(truncatable) + CASE WHEN is_by_row THEN cardinality(members) ELSE 3 END;
  shape record;
  body text;
  function_name text;
  made record;
BEGIN
  SELECT
    coalesce(json_agg(attname) FILTER (WHERE is_key), '[]') AS keys,
    coalesce(json_agg(attname), '[]') AS columns,
    string_agg(format('CASE WHEN num_nulls(r.%1$I) = 0 THEN left(concat(r.%1$I), ${MAX_KEY_LENGTH}) END', attname), ', ')
      FILTER (WHERE is_key) AS key_values,
    string_agg(format(', r.%I AS c%s', attname, i), '') AS column_values,
    -- With OLD.* a session would keep the columns' numbers, and read NULL for one that has been replaced since.
    string_agg(format('OLD.%I', attname), ', ') AS old_row,
    string_agg(format('NEW.%I', attname), ', ') AS new_row,
    string_agg(format('CASE WHEN ' || CASE WHEN attlen < 0 THEN 'pg_column_size(n.c%1$s) > ${MAX_COMPARED} OR ' ELSE '' END
      || 'record_image_ne(ROW(o.c%1$s), ROW(n.c%1$s)) THEN %2$L END', i, attname), ', ') AS updated
  INTO shape
  FROM (
    SELECT attname, attlen, row_number() OVER (ORDER BY attnum) AS i,
      atttypid IN (${[...KEY_KINDS.keys()].join(', ')})
      AND (atttypid NOT IN (${TEXT_TYPES.join(', ')}) OR getdatabaseencoding() = 'UTF8')
      AND (EXISTS (SELECT FROM pg_index WHERE indrelid = root AND indisunique AND attnum = ANY (indkey[0:indnkeyatts - 1]))
        OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = root AND contype = 'f' AND attnum = ANY (conkey))) AS is_key
    FROM pg_attribute WHERE attrelid = root AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v' ORDER BY attnum
  ) a;
  body := format($body$${BODY}$body$,
    CASE WHEN is_by_row THEN format('(SELECT %s)', shape.old_row) ELSE 'old_rows' END,
    CASE WHEN is_by_row THEN format('(SELECT %s)', shape.new_row) ELSE 'new_rows' END,
    format('ARRAY[%s]::text[]', shape.key_values), shape.column_values,
    format('array_remove(ARRAY[%s]::text[], NULL)', shape.updated), shape.keys);
  function_name := '${SCHEMA}.note_' || left(encode(sha256(convert_to(body, getdatabaseencoding())), 'hex'), 32) || '()';

  IF (SELECT count(*) = wanted AND bool_and(t.tgenabled = 'A' AND t.tgfoid IS NOT DISTINCT FROM to_regprocedure(function_name))
    FROM ${OUR_TRIGGERS} WHERE t.tgrelid = ANY (members))
  THEN RETURN false; END IF;

  IF to_regprocedure(function_name) IS NULL THEN
    EXECUTE format('CREATE FUNCTION %s RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER ${SAFE_PATH} AS %L', function_name, body);
    -- Whoever adds a partition needs this.
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', function_name);
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', function_name,
      (SELECT relowner::regrole FROM pg_class WHERE oid = '${SCHEMA}.changes'::regclass));
  END IF;
  PERFORM ${SCHEMA}.unfollow_table(root);
  FOR made IN
    SELECT root AS relation, name, event, manner FROM (VALUES
      (true, 'rows_' || root::oid, 'INSERT OR UPDATE OR DELETE', 'FOR EACH ROW'),
      (false, 'insert', 'INSERT', 'REFERENCING NEW TABLE AS new_rows'),
      (false, 'update', 'UPDATE', 'REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows'),
      (false, 'delete', 'DELETE', 'REFERENCING OLD TABLE AS old_rows')
    ) AS kinds (for_row, name, event, manner) WHERE for_row = is_by_row
    UNION ALL SELECT unnest(truncatable), 'truncate', 'TRUNCATE', ''
  LOOP
    EXECUTE format('CREATE TRIGGER %I AFTER %s ON %s %s EXECUTE FUNCTION %s(%L)',
      '${SCHEMA}_' || made.name, made.event, made.relation, made.manner, rtrim(function_name, '()'),
      json_build_object('format', ${FORMAT}, 'keys', shape.keys, 'columns', shape.columns));
    EXECUTE format('ALTER TABLE %s %s ENABLE ALWAYS TRIGGER %I',
      CASE WHEN made.event = 'TRUNCATE' THEN 'ONLY' END, made.relation, '${SCHEMA}_' || made.name);
  END LOOP;
  RETURN true;
END $$;`;

/** Makes the functions that add and remove a table's triggers. */
export const TRIGGERS_SQL = `${UNFOLLOW_TABLE}\n\n${FOLLOW_TABLE}`;
