import { spec } from './checks.mjs';
import { guardOfRow } from './row.mjs';

const onPg = (title) => spec('test/integrations/postgres.spec.ts', title);
const onMikroOrm = (title) => spec('test/integrations/mikro-orm.spec.ts', title);
const [TAP, TRANSACTIONS] = ['sql/tap', 'postgres/transactions'];
const [MANAGERS, GUESTS, LEVELS, SETTINGS, FIELDS] = [
  'managers',
  'guests',
  'transactions',
  'settings',
  'hit-fields',
].map((file) => `integrations/mikro-orm/${file}`);
const UNSTORED = onPg('keeps a load unstored');
const WAYS = onPg('each tags its load');
const FLUSHED = onMikroOrm('even to the same value');

/** @type {import('./guards.mjs').Guard[]} */
// prettier-ignore
export const PG_GUARDS = [
  ['pg-pool-queue', TAP, 'AsyncResource.bind(args[0] as Method)', 'args[0]', onPg('pg by table a write ends')],
  ['pg-stream-end', TAP, 'void tapped.then(() => callBack(() => caller.runInAsyncScope(handle)));', 'handle();', WAYS],
  ['pg-copies', TAP, 'loadedCopiesOfPg().filter(isOther)', '[]', onPg('through another copy')],
  ['pg-order', 'sql/observer', 'await connection.invalidated;', 'if (committed.length > 0) await connection.invalidated;', onPg('in their order')],
  ['pg-reset-all', 'sql/session', '!OUTLASTS_RESET_ALL.includes(name)', 'true', onPg('outlasts RESET ALL')],
  ['pg-resume', TRANSACTIONS, 'transaction.join()', 'transaction', onPg('Sequelize a transaction reads its own')],
  ['pg-two-caches', TRANSACTIONS, 'resumeUnder(open)', 'resumeUnder(new Set([this.transaction]))', onPg('each of two caches')],
  ['pg-rollback', TRANSACTIONS, " || commands.includes('ROLLBACK')", '', onPg("pg a loader's own transaction")],
  ['pg-early', TRANSACTIONS, '!isBegun || ', '', UNSTORED],
  ['pg-cursor', TRANSACTIONS, 'if (isStreamed && this.transaction)', 'if (false)', UNSTORED],
  ['pg-lost-connection', TRANSACTIONS, ".once('end', onEnd)", '', onPg('and with its connection')],
  ['mikro-orm-identity-map', MANAGERS, 'return this.standInFor(em, load);', 'return em;', onMikroOrm('take an old row')],
  ['mikro-orm-own-cache', MANAGERS, 'this.host.currentLoad() ? Promise.resolve() : proceed()', 'proceed()', onMikroOrm('take an old row')],
  ['mikro-orm-foreign', MANAGERS, 'with no query.\n    load.keepPrivate();', '', onMikroOrm('gives it with no query')],
  ['mikro-orm-stranger', MANAGERS, 'if (load && strangers', 'if (false && strangers', onMikroOrm('from before it')],
  ['mikro-orm-flush', MANAGERS, '...guests.changed(), ', '', FLUSHED],
  ['mikro-orm-callers', MANAGERS, '...callers.filter(hasChanges)', '', onMikroOrm("its caller's changes")],
  ['mikro-orm-turns', MANAGERS, 'if (busy) return', 'if (false) return', onMikroOrm('takes turns')],
  ['mikro-orm-restore', MANAGERS, 'this.isRestoring = true;', '', onMikroOrm('made in another')],
  ['mikro-orm-fork', MANAGERS, "em === this.appManager() ? 'request' : 'fork'", "'request'", onMikroOrm('only when asked')],
  ['mikro-orm-guests', GUESTS, 'this.entities.size >= this.limit', 'false', onMikroOrm('lives long')],
  ['mikro-orm-assigned', FIELDS, 'delete original[name]', '', FLUSHED],
  ['mikro-orm-filters', SETTINGS, '(host.readsSetting(name), parameters)', 'parameters', onMikroOrm('filter or schema')],
  ['mikro-orm-rollback', LEVELS, '{ writes: true }', '{}', onPg("MikroORM a loader's own transaction")],
].map(guardOfRow());
