import { SCHEMA } from './change-log.js';
import { FORMAT, OUR_TRIGGERS, type TriggerArgument } from './triggers.js';

/** A table whose triggers see every write, and name its rows. */
export interface FollowedTable {
  /** The columns whose values they name. */
  readonly keys: ReadonlySet<string>;
  /** The columns that were added since. They know nothing of those, so any update counts as changing them. */
  readonly newColumns: readonly string[];
}

/** The tables that have any of the triggers, by oid. A partition counts as its root. */
export interface Shape {
  readonly digest: string;
  readonly followed: ReadonlyMap<number, FollowedTable>;
  /** Why each of the others is not. */
  readonly outdated: ReadonlyMap<number, string>;
}

interface Facts {
  readonly root: number;
  readonly columns: readonly string[];
  /** Those of the root's triggers that differ. */
  readonly arguments: readonly string[];
  readonly isComplete: boolean;
  readonly hasNewPartition: boolean;
  readonly isInherited: boolean;
}

const FIRST_USER_OID = 16_384;
/** Bits of `pg_trigger.tgtype`. */
const [FOR_EACH_ROW, WRITES, TRUNCATE] = [1, 4 | 8 | 16, 32];

/**
 * It locks no table, as `pg_partition_tree` would, so it waits for no migration. Just after one, the statistics are of a
 * far smaller catalog, and a nested loop would take seconds.
 */
const MEMBERS = `SET LOCAL jit = off; SET LOCAL enable_nestloop = off;
  WITH ours AS (SELECT t.oid, t.xmin, tgrelid, tgtype, tgenabled, tgargs FROM ${OUR_TRIGGERS}),
  member AS (
    SELECT c.oid, relnamespace, relname, relkind, relfilenode, relrowsecurity,
      coalesce(pg_partition_root(c.oid)::oid, c.oid) AS root,
      relkind = 'f' OR c.oid IN (SELECT tgrelid FROM ours WHERE tgtype & ${TRUNCATE} > 0) AS sees_truncate
    FROM pg_class c WHERE relkind IN ('r', 'p', 'f') AND coalesce(pg_partition_root(c.oid)::oid, c.oid) IN (
      SELECT coalesce(pg_partition_root(tgrelid)::oid, tgrelid) FROM ours)
  )`;

/** Gives 't' once `follow` has run. */
export const IS_INSTALLED = `SELECT pg_catalog.to_regnamespace('${SCHEMA}') IS NOT NULL`;

/**
 * Changes with whatever fires no trigger, but bears on what a followed table shows or on its tags. A catalog's row gets a new `xmin`
 * even from a change that is undone, such as a trigger that is disabled for a while, and a truncated table a new file.
 */
export const DIGEST = `${MEMBERS}
  SELECT coalesce(sum(hashtextextended(fact, 0)), 0) FROM (
    SELECT concat_ws(' ', oid, relnamespace::regnamespace, relname, relrowsecurity,
      CASE WHEN NOT sees_truncate THEN relfilenode END) FROM member
    UNION ALL SELECT concat_ws(' ', oid, xmin) FROM ours
    UNION ALL SELECT concat_ws(' ', attrelid, attnum, xmin) FROM pg_attribute
      WHERE attrelid = ANY (ARRAY(SELECT DISTINCT root FROM member)) AND attnum > 0
    UNION ALL SELECT concat_ws(' ', inhrelid, inhparent, xmin) FROM pg_inherits
      WHERE inhrelid IN (SELECT oid FROM member) OR inhparent IN (SELECT oid FROM member)
    UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_constraint WHERE contype = 'f' AND conrelid IN (SELECT oid FROM member)
    UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_policy WHERE polrelid IN (SELECT oid FROM member)
    UNION ALL SELECT DISTINCT concat_ws(' ', indrelid, indkey, indimmediate, indpred IS NULL) FROM pg_index
      WHERE indisunique AND indisvalid AND indrelid IN (SELECT oid FROM member)
    UNION ALL SELECT concat_ws(' ', ev_class, r.xmin) FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class
      WHERE ev_class >= ${FIRST_USER_OID} AND relkind = 'v' AND relpersistence <> 't'
    UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_proc WHERE oid >= ${FIRST_USER_OID}
      AND pronamespace NOT IN (SELECT oid FROM pg_namespace WHERE nspname ~ '^(pg_temp_.*|${SCHEMA})$')
    UNION ALL SELECT concat_ws(' ', oid, enumlabel) FROM pg_enum
  ) facts (fact)`;

/** Gives `Facts` for each table, as JSON. An argument ends in a zero byte. */
export const FACTS = `${MEMBERS},
  seen AS (
    SELECT tgrelid, bit_or(tgtype) FILTER (WHERE tgenabled = 'A') AS events,
      array_agg(DISTINCT convert_from(argument, getdatabaseencoding())) AS arguments
    FROM ours, substring(tgargs FOR greatest(length(tgargs) - 1, 0)) AS argument GROUP BY tgrelid
  ), fact AS (
    SELECT root::int8,
      ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = root AND attnum > 0 AND NOT attisdropped) AS columns,
      coalesce(max(arguments) FILTER (WHERE oid = root), '{}') AS arguments,
      every(coalesce(events & ${WRITES} = ${WRITES} AND (relkind = 'f' OR events & ${TRUNCATE} > 0)
        AND (events & ${FOR_EACH_ROW} > 0 OR root NOT IN (SELECT srrelid FROM pg_subscription_rel)), false)) AS "isComplete",
      bool_or(oid <> root AND NOT sees_truncate) AS "hasNewPartition",
      every(relkind = 'r' AND oid = root) AND EXISTS (SELECT FROM pg_inherits WHERE root IN (inhrelid, inhparent)) AS "isInherited"
    FROM member LEFT JOIN seen ON tgrelid = oid GROUP BY root
  )
  SELECT coalesce(json_agg(fact), '[]') FROM fact`;

/** Takes what `DIGEST` gave, and then `FACTS`. Tables that inherit from each other have their writes seen, but by table. */
export function shapeOf(digest: string, json: string): Shape {
  const followed = new Map<number, FollowedTable>();
  const outdated = new Map<number, string>();
  for (const facts of JSON.parse(json) as Facts[]) {
    const { root, columns } = facts;
    const argument = facts.arguments.length === 1 ? parseArgument(facts.arguments[0]!) : undefined;
    if (facts.hasNewPartition) outdated.set(root, 'has a new partition');
    else if (!facts.isComplete) outdated.set(root, 'has triggers that are missing or not enabled ALWAYS');
    else if (argument?.format !== FORMAT) outdated.set(root, 'has the triggers of another release');
    else if (argument.columns.some((name) => !columns.includes(name)))
      outdated.set(root, 'has lost or renamed a column');
    else if (!facts.isInherited) {
      const newColumns = columns.filter((name) => !argument.columns.includes(name));
      followed.set(root, { keys: new Set(argument.keys), newColumns });
    }
  }
  return { digest, followed, outdated };
}

function parseArgument(text: string): TriggerArgument | undefined {
  try {
    return JSON.parse(text) as TriggerArgument;
  } catch {
    return undefined;
  }
}
