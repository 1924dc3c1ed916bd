import { spec } from './checks.mjs';
import { guardOfRow } from './row.mjs';

const test = (title) => spec('test/integrations/sql.spec.ts', title);
const typeorm = (title) => spec('test/integrations/typeorm.spec.ts', `TypeORM 1 ${title}`);
const SEEDED = typeorm('G4: after random writes');
const STATEMENTS = typeorm('a statement ends the entries');
const TRIGGERS = test("TypeORM G4: what the app's own triggers");
const SETTINGS = test('TypeORM G10: a load that depends');
const SCHEMAS = test('TypeORM with a schema for each tenant');
const STANDBY = test('loads from the primary');

/** @type {import('./guards.mjs').Guard[]} */
// prettier-ignore
export const SQL_GUARDS = [
  ['read-tags', 'sql/reader', 'for (const table of tables) {', 'for (const table of []) {', SEEDED],
  ['invalidate', 'sql/observer', 'if (committed.length > 0)', 'if (false)', SEEDED],
  ['commit', 'sql/observer', '!session.isInTransaction || reported === false', 'true', SEEDED],
  ['rollback', 'sql/session', "kind === 'TRANS_STMT_COMMIT' || hasFailed ? writes : []", 'writes', SEEDED],
  ['cascade', 'sql/effect', 'if (child) for', 'if (false) for', STATEMENTS],
  ['unread-begin', 'sql/observer', 'session.begin([]);', ';', STATEMENTS],
  ['unread-commit', 'sql/observer', ' || reported === false', '', STATEMENTS],
  ['catalog-doubt', 'sql/reader', 'database.isInDoubt ||', '', typeorm('no load is stored while')],
  ['own-write', 'sql/reader', ' || this.readsOwnWrite(effect, tables)', '', typeorm('with a list of entities')],
  ['triggers', 'sql/effect', 'for (const routine of triggers) this.call(routine);', '', TRIGGERS],
  ['rules', 'sql/effect', 'this.writeIndirectly(this.relationsAmong(usesOnWrite));', '', TRIGGERS],
  ['trigger-key', 'sql/effect', 'triggers.some(({ words }) => words.has(column))', 'false', TRIGGERS],
  ['no-row', 'sql/effect', 'this.isCounted = false;', '', TRIGGERS],
  ['policy', 'sql/catalog-query', 'polrelid = c.oid AND relrowsecurity', 'false', test('a row policy reads')],
  ['sql-as-text', 'sql/effect', 'routine.isOpaque ? catalog.tables : named', 'named', test('given as text')],
  ['settings', 'sql/reader', 'host.readsSetting(name);', ';', SETTINGS],
  ['function-settings', 'sql/effect', 'this.settings.push(...routine.settings);', '', SETTINGS],
  ['reset', 'sql/session', 'hasFailed || this.isInTransaction) return;', 'hasFailed) return;', test('a setting counts')],
  ['path', 'sql/observer', 'if (mayChangePath) connection.forgetPath();', '', SCHEMAS],
  ['late-cascade', 'sql/database', "if (added !== '0')", 'if (false)', test('another process adds')],
  ['standby', 'sql/reader', "server === 'standby' ||", '', STANDBY],
  ['primary', 'integrations/typeorm/auto-invalidate', 'self.obtainMasterConnection()', 'proceed()', STANDBY],
  ['other-server', 'sql/observer', 'if (isElsewhere)', 'if (false)', test('on another server')],
  ['old-snapshot', 'sql/reader', ' || session.isInTransactionOfOther(load)', '', test('was begun before it')],
  ['hidden-read', 'sql/reader', 'effect.hiddenReads.has(table)', 'false', test('is depended on whole')],
  ['batch-by-load', 'integrations/prisma/auto-invalidate', 'if (!load) return batch;', 'return batch;', test('Prisma: loads that run at once')],
].map(guardOfRow('sql-'));
