/*
 * The table of changes, and the functions that append to it, read it and trim it.
 *
 * A writer only ever inserts, and counts in sequences. It takes no lock that another writer needs, and reads nothing that
 * could fail a serializable transaction. Trimming is left to the apps that read. With none running, the table fills up to
 * `CAPACITY`, and from then on changes are only counted, in `dropped`, which tells a reader to end everything.
 *
 * The tables are unlogged, so no publication takes them, and a crash or a failover leaves them empty. That begins a new
 * epoch, which also ends everything: the database may have gone back in time.
 */
import { PLAN_ONCE } from '../own-session.js';

/** Everything that `follow` installs is in this schema, but for the triggers themselves. */
export const SCHEMA = 'nestjs_stampede';
/** Stands for every table in a change. */
export const ALL_TABLES = 0;

/** Changes are measured in blocks of this many bytes, counting what a row costs in the table and its index. */
const BLOCK = 256;
const ROW_OVERHEAD = 100;
const CAPACITY = 200_000;
/** Trimming keeps the last one or two generations. One ends at this size or age. */
const GENERATION = CAPACITY / 4;
const GENERATION_AGE = '1 hour';
/** Past this, a transaction names each table just once, as a whole. */
const MAX_OF_TRANSACTION = 1000;
/** A reader that is further behind is told only which tables have changed. */
const MAX_OF_READ = 10_000;
/** This many changes are within that, whatever their sizes. */
export const FEW = MAX_OF_READ / MAX_OF_TRANSACTION;

/** No role can put objects of its own in the way of a function that runs with its owner's rights. */
export const SAFE_PATH = 'SET search_path = pg_catalog, pg_temp';
/** Whether this transaction has named the trigger's table as a whole. A rollback undoes the setting with the row. */
export const IS_NOTED_WHOLE = `strpos(current_setting('${SCHEMA}.whole', true), ' ' || TG_RELID || ' ') > 0`;

/**
 * `nextval` would change what the writer's `lastval()` gives. This may lose a count to another writer, which makes the
 * capacity rough. If it sets `dropped` back to what a reader last saw, that reader's horizon still has this transaction.
 */
function countUp(sequence: 'used' | 'dropped', by = '1'): string {
  return `setval('${SCHEMA}.${sequence}', coalesce(pg_sequence_last_value('${SCHEMA}.${sequence}'), 0) + ${by})`;
}

/** A dump of the schema alone restores the sequences with no value. */
const USED = `coalesce(pg_sequence_last_value('${SCHEMA}.used'), 0)`;
const ALLOWED = `coalesce(pg_sequence_last_value('${SCHEMA}.allowed'), ${CAPACITY})`;
const DROPPED = `coalesce(pg_sequence_last_value('${SCHEMA}.dropped'), 0)::text`;
/** A row that was restored from a dump has another `xmin`, and its snapshots are of another server or time. */
const STATE = `${SCHEMA}.state s WHERE s.xmin = s.written_by::xid`;
/** Differs once the changes were truncated, and in a copy of the database, whose rows keep their `xmin`. */
const EPOCH = `epoch || '.' || pg_relation_filepath('${SCHEMA}.changes')`;
const IS_TRIM_DUE = `(state.epoch IS NULL OR state.next_at < now() - interval '${GENERATION_AGE}'
      OR ${USED} >= least(state.next_used + ${GENERATION}, ${ALLOWED} - ${GENERATION}))`;

/**
 * IF NOT EXISTS alone won't do: CREATE SCHEMA still needs its right, and CREATE INDEX still blocks every writer. What default
 * privileges give to other roles is taken back. A grant that is made later, as for backups, was meant.
 * A vacuum that shrank the table of changes would lock out the writers of every followed table meanwhile.
 */
const TABLES = `DO $$
DECLARE
  held record;
BEGIN
  IF to_regnamespace('${SCHEMA}') IS NULL THEN CREATE SCHEMA ${SCHEMA}; END IF;
  IF to_regclass('${SCHEMA}.changes') IS NOT NULL AND to_regclass('${SCHEMA}.state') IS NOT NULL THEN RETURN; END IF;
  CREATE UNLOGGED TABLE IF NOT EXISTS ${SCHEMA}.changes (xid xid8, relation oid, size int, named text)
    WITH (vacuum_truncate = false, toast.vacuum_truncate = false);
  CREATE INDEX IF NOT EXISTS changes_by_xid ON ${SCHEMA}.changes (xid);
  CREATE UNLOGGED TABLE IF NOT EXISTS ${SCHEMA}.state (
    epoch text, written_by xid8, kept_since pg_snapshot, next_since pg_snapshot, next_used bigint, next_at timestamptz
  );
  CREATE SEQUENCE IF NOT EXISTS ${SCHEMA}.used;
  CREATE SEQUENCE IF NOT EXISTS ${SCHEMA}.allowed;
  CREATE SEQUENCE IF NOT EXISTS ${SCHEMA}.dropped;
  PERFORM setval('${SCHEMA}.allowed', ${countUp('used')} + ${CAPACITY});
  FOR held IN
    SELECT DISTINCT c.oid::regclass AS relation, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
    FROM pg_class c, aclexplode(relacl) WHERE relnamespace = '${SCHEMA}'::regnamespace AND grantee <> relowner
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', held.relation, held.role);
  END LOOP;
END $$;`;

/**
 * Key values are data, so a role sees those of the tables that it may read in full. A partition counts as its root.
 * `pg_identify_object` costs less than a subquery. IS TRUE keeps a dropped table from it, on which PostgreSQL 13 would fail.
 */
const VIEW = `CREATE OR REPLACE VIEW ${SCHEMA}.readable_changes AS
  SELECT xid, root AS relation, size,
    CASE WHEN has_table_privilege(root, 'SELECT') IS TRUE AND NOT row_security_active(root)
      AND has_schema_privilege(to_regnamespace((pg_identify_object('pg_class'::regclass, root, 0)).schema), 'USAGE')
    THEN named END AS named
  FROM (SELECT *, coalesce(pg_partition_root(relation)::oid, relation) AS root FROM ${SCHEMA}.changes) c;`;

/** Appends a change, whose rows are `named`, or NULL for any. It runs under a trigger's rights and path. */
const NOTE = `CREATE OR REPLACE FUNCTION ${SCHEMA}.note(relation oid, named text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  size int := (${ROW_OVERHEAD} + coalesce(octet_length(named), 0)) / ${BLOCK} + 1;
  spent int := size + coalesce(nullif(current_setting('${SCHEMA}.spent', true), ''), '0')::int;
  unused text;
  used bigint;
BEGIN
  IF named IS NULL OR spent > ${MAX_OF_TRANSACTION} THEN
    named := NULL;
    size := 1;
    unused := set_config('${SCHEMA}.whole', concat(current_setting('${SCHEMA}.whole', true), ' ', relation, ' '), true);
  ELSE
    unused := set_config('${SCHEMA}.spent', spent::text, true);
  END IF;
  IF to_regclass('${SCHEMA}.changes') IS NULL THEN RETURN; END IF;
  IF ${USED} >= ${ALLOWED} THEN
    unused := pg_current_xact_id();
    unused := ${countUp('dropped')};
    RETURN;
  END IF;
  used := ${countUp('used', 'size')};
  INSERT INTO ${SCHEMA}.changes VALUES (pg_current_xact_id(), relation, size, named);
END $$;`;

/** What the snapshot in $1 didn't see is of transactions that began after it, or were running at it. */
const LATER = `${SCHEMA}.readable_changes WHERE xid >= pg_snapshot_xmax($1) AND xid < pg_snapshot_xmax(pg_current_snapshot())`;
const RUNNING = `${SCHEMA}.readable_changes WHERE xid = ANY (concat('{', split_part($1::text, ':', 3), '}')::xid8[])`;
/** With OR in place of the union, the plan that is kept may scan the whole index. */
const UNSEEN = `(SELECT * FROM ${LATER} UNION ALL SELECT * FROM ${RUNNING}) c`;
const CHANGE = 'json_build_array(xid::text, relation::bigint, named)';

function firstOf(changes: string): string {
  return `ARRAY(SELECT ${CHANGE} FROM ${changes} LIMIT ${FEW + 1})`;
}

/**
 * Gives a `Reading`. It is STABLE, so all of it sees one snapshot; `dropped` is read after that was taken.
 * Starting a query costs more than running it, so the one for the state brings the first changes too.
 */
const READ = `CREATE OR REPLACE FUNCTION ${SCHEMA}.changes_since(since pg_snapshot) RETURNS json LANGUAGE plpgsql STABLE
${PLAN_ONCE.map(([name, value]) => `SET ${name} = ${value}`).join(' ')} AS $$
DECLARE
  state record;
BEGIN
  SELECT *, ${EPOCH} AS full_epoch, ${firstOf(LATER)} AS changes INTO state FROM ${STATE};
  IF pg_snapshot_xmin(since) < pg_snapshot_xmax(since) THEN state.changes := state.changes || ${firstOf(RUNNING)}; END IF;
  IF cardinality(state.changes) > ${FEW} THEN
    DECLARE
      change record;
      total int := 0;
      changes json[] := '{}';
    BEGIN
      FOR change IN SELECT size, ${CHANGE} AS item FROM ${UNSEEN} LOOP
        total := total + change.size;
        EXIT WHEN total > ${MAX_OF_READ};
        changes := changes || change.item;
      END LOOP;
      IF total > ${MAX_OF_READ} THEN
        changes := ARRAY(SELECT json_build_array(NULL, relation::bigint, NULL) FROM ${UNSEEN} GROUP BY relation);
      END IF;
      state.changes := changes;
    END;
  END IF;
  RETURN json_build_object(
    'epoch', state.full_epoch,
    'keptSince', state.kept_since::text,
    'snapshot', pg_current_snapshot()::text,
    'dropped', ${DROPPED},
    'isTrimDue', ${IS_TRIM_DUE},
    'changes', coalesce(state.changes, '{}'));
END $$;`;

/**
 * Most of `changes_since($1)` at less cost, to be prepared under `PLAN_ONCE`. With more than `FEW` changes, some may be missing.
 * It gives no row unless the epoch is still $2.
 */
export function glanceSql(wasAnyRunning: boolean): string {
  const changes = wasAnyRunning ? `${firstOf(LATER)} || ${firstOf(RUNNING)}` : firstOf(LATER);
  return `SELECT kept_since::text AS "keptSince", pg_current_snapshot()::text AS snapshot, ${DROPPED} AS dropped,
    array_to_json(${changes}) AS changes FROM ${STATE} AND ${EPOCH} = $2`;
}

/** Begins an epoch if there is none, or else drops the older generation if that is due. So anybody may call it. */
const TRIM = `CREATE OR REPLACE FUNCTION ${SCHEMA}.trim_changes() RETURNS void LANGUAGE plpgsql SECURITY DEFINER
${SAFE_PATH} SET lock_timeout = '1s' AS $$
DECLARE
  state record;
BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('${SCHEMA}'), 1);
  SELECT * INTO state FROM ${STATE};
  IF NOT ${IS_TRIM_DUE} THEN RETURN; END IF;
  DELETE FROM ${SCHEMA}.changes c WHERE state.epoch IS NULL OR pg_visible_in_snapshot(c.xid, state.next_since);
  -- A prepared transaction outlasts a crash, but its changes don't.
  IF state.epoch IS NULL AND EXISTS (SELECT FROM pg_prepared_xacts) THEN PERFORM ${countUp('dropped')}; END IF;
  DELETE FROM ${SCHEMA}.state WHERE true;
  INSERT INTO ${SCHEMA}.state VALUES (
    coalesce(state.epoch, left(gen_random_uuid()::text, 8)), pg_current_xact_id(),
    coalesce(state.next_since, pg_current_snapshot()), pg_current_snapshot(), ${USED}, now());
  PERFORM setval('${SCHEMA}.allowed', coalesce(state.next_used, ${USED}) + ${CAPACITY});
END $$;`;

/** So an app's role needs no grant of its own. */
const RIGHTS = `GRANT USAGE ON SCHEMA ${SCHEMA} TO PUBLIC;
GRANT SELECT ON ${SCHEMA}.readable_changes, ${SCHEMA}.state, ${SCHEMA}.used, ${SCHEMA}.allowed, ${SCHEMA}.dropped TO PUBLIC;
GRANT EXECUTE ON FUNCTION ${SCHEMA}.note, ${SCHEMA}.changes_since, ${SCHEMA}.trim_changes TO PUBLIC;`;

/** Makes all of the above, or brings it up to date. */
export const CHANGE_LOG_SQL = [TABLES, VIEW, NOTE, READ, TRIM, RIGHTS].join('\n\n');

/** The operation, the names of the key columns, and for each row their values (old, then new) and the columns updated. */
export type NamedRows = readonly [
  operation: 'INSERT' | 'UPDATE' | 'DELETE',
  keys: readonly string[],
  rows: readonly (readonly [values: readonly (string | null)[], updated?: readonly string[]])[],
];

/** What `changes_since` gives. */
export interface Reading {
  /** `null` until `trim_changes` has begun one. */
  readonly epoch: string | null;
  /** The changes that this snapshot sees may be gone. */
  readonly keptSince: string;
  readonly snapshot: string;
  /** How many changes have found the table full. */
  readonly dropped: string;
  readonly isTrimDue: boolean;
  /** `named` is `NamedRows` as JSON. */
  readonly changes: readonly (readonly [xid: string | null, relation: number, named: string | null])[];
}
