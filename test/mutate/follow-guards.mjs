import { spec } from './checks.mjs';
import { guardOfRow } from './row.mjs';

const cursor = (title) => spec('test/unit/engine/cursor.spec.ts', title);
const follow = (title) => spec('test/follow/follow.spec.ts', title);
const CURSOR = 'engine/write/cursor';
const LINE = 'sql/follow/line';
const LOG = 'sql/follow/change-log';
const POSITION = 'sql/follow/position';
const READER = 'sql/follow/log-reader';
const TABLES = 'sql/follow/followed-tables';
const TRIGGERS = 'sql/follow/triggers';

/** @type {import('./guards.mjs').Guard[]} */
// prettier-ignore
export const FOLLOW_GUARDS = [
  ['cursor-reads-anew', CURSOR, '((this.nextRead = undefined), this.read())', 'this.read().finally(() => (this.nextRead = undefined))', cursor('began before its call')],
  ['cursor-saves-when-done', CURSOR, 'this.backend.outageReason === undefined && !this.mustRewind', '!this.mustRewind', cursor('only queued')],
  ['cursor-tells-when-done', CURSOR, 'while (isDone && ', 'while (', cursor('only queued')],
  ['cursor-rewinds', 'engine/write/cursors', 'cursor.onFailover()', '{}', cursor('after a failover')],
  ['cursor-in-outage', CURSOR, 'MAX_TAGS - this.tagsInOutage', 'MAX_TAGS', cursor('a long outage')],
  ['broader-tag', 'engine/common/tags', 'now - begun.time >= BRIEF_MEMORY', 'false', cursor('a load of 31000')],
  ['follow-at-boot', 'sql/database', 'await database.follower.catchUp();', '', follow('was open when the last one stopped')],
  ['follow-own-write', 'sql/follow/follower', 'await this.timers.within(PATIENCE, this.catchUp())', 'true', follow('before it returns, on postgres')],
  ['follow-open-transaction', LOG, 'pg_snapshot_xmin(since) < pg_snapshot_xmax(since)', 'false', follow('was open when the last one stopped')],
  ['follow-open-prepared', READER, "snapshot.endsWith(':')", 'true', follow('by either way')],
  ['follow-open-among-many', LOG, ' UNION ALL SELECT * FROM ${RUNNING}', '', follow('by either way')],
  ['follow-many', LOG, 'cardinality(state.changes) > ${FEW}', 'false', follow('by either way')],
  ['follow-many-prepared', READER, ' && glanced.changes.length <= FEW', '', follow('by either way')],
  ['follow-epoch-prepared', LOG, '${EPOCH} = $2', '$2::text IS NOT NULL', follow('takes no glance')],
  ['follow-trim-noticed', READER, 'performance.now() + CALL_INTERVAL', 'Infinity', follow('four times a second')],
  ['follow-many-rows', TRIGGERS, 'cardinality(named) <> 1', 'false', follow('rows of a statement')],
  ['follow-pooler', 'sql/own-session', "pg_backend_pid() = ${processID ?? 'NULL'}", 'true', follow('session of PgBouncer')],
  ['follow-pglite', 'sql/own-session', " AND version() NOT LIKE '%emcc%'", '', follow('session of PGlite')],
  ['follow-usual-plans', LINE, "isDirect ? PLAN_AS_USUAL : ''", "''", follow('other queries as usual')],
  ['follow-trimmed', POSITION, 'isBefore(last.snapshot, reading.keptSince)', 'false', follow('it was trimmed')],
  ['follow-dropped', POSITION, 'last.dropped !== reading.dropped', 'false', follow('it was only counted')],
  ['follow-horizon', POSITION, 'return countRunning(last.snapshot, last.horizon) !==', 'return false &&', follow('found the table full')],
  ['follow-capacity', LOG, 'IF ${USED} >= ${ALLOWED} THEN', 'IF false THEN', follow('found the table full')],
  ['follow-epoch', POSITION, 'last.epoch !== reading.epoch', 'false', follow('it was truncated')],
  ['follow-catalog', 'sql/follow/database-feed', 'last?.catalog === catalog', 'true', follow('comes to hide')],
  ['follow-type-change', TABLES, 'attrelid, attnum, xmin', 'attrelid, attnum', follow('no trigger sees')],
  ['follow-disabled', TABLES, " FILTER (WHERE tgenabled = 'A')", '', follow('no trigger sees')],
  ['follow-new-column', 'sql/follow/change-tags', 'of newColumns', 'of []', follow('another is added')],
  ['follow-parents', 'sql/follow/change-tags', 'table.parents.flatMap', '[].flatMap', follow('through a parent')],
  ['follow-lost-column', TRIGGERS, 'WHEN OTHERS', 'WHEN division_by_zero', follow('another is added')],
  ['follow-read-committed', LINE, 'ask(client, PLAINLY + ', 'ask(client, ', follow('serializable writer')],
  ['follow-read-committed-prepared', LINE, "['default_transaction_isolation', 'read committed'], ", '', follow('serializable writer')],
  ['follow-keys-hidden', LOG, "has_table_privilege(root, 'SELECT') IS TRUE AND ", '', follow('may read in full')],
  ['follow-schema-hidden', LOG, "has_schema_privilege(to_regnamespace((pg_identify_object('pg_class'::regclass, root, 0)).schema), 'USAGE')", 'true', follow('may read in full')],
  ['follow-lastval', LOG, "${countUp('used', 'size')}", "nextval('${SCHEMA}.used')", follow('as it was, also once')],
  ['follow-temporary-view', TRIGGERS, "coalesce(to_regclass('old_rows'), to_regclass('new_rows')) IS NOT NULL", 'false', follow('no temporary view')],
  ['follow-temporary-table', TRIGGERS, "starts_with(TG_TABLE_SCHEMA, 'pg_temp_') OR ", '', follow('no temporary view')],
  ['follow-copied-database', LOG, 'pg_relation_filepath', 'pg_relation_filenode', follow('an older copy')],
  ['follow-id-by-shape', 'sql/follow/change-tags', ' ${shape.digest}', '', follow('yet to see a new column')],
  ['follow-empty-restore', LOG, ".allowed'), ${CAPACITY})", ".allowed'), NULL)", follow('restored without its data')],
  ['follow-vacuum', LOG, '(vacuum_truncate = false, ', '(', follow('no vacuum lock')],
  ['follow-replaced-column', TRIGGERS, "format('(SELECT %s)', shape.new_row)", "'(SELECT NEW.*)'", follow('of event is replaced')],
  ['rows-recast-parameter', 'sql/rows/key-values', 'mentionsOf(value.parameter, text) > 1', 'false', spec('test/rows/blog.spec.ts', 'however a query')],
].map(guardOfRow());
