import { spec } from './checks.mjs';
import { guardOfRow } from './row.mjs';

const store = (title) => spec('test/postgres/store.spec.ts', title);
const fleet = (title) => spec('test/postgres/fleet.spec.ts', title);
const RACE = store('a write loses');
const HEAP_FILE = 'test/http/heap.spec.ts';
const LOCKED = store('keeps no session waiting');

/** @type {import('./guards.mjs').Guard[]} */
export const POSTGRES_GUARDS = [
  ['row-lock', 'postgres/statements', 'given.key FOR UPDATE)', 'given.key)', RACE],
  ['insert', 'postgres/statements', 'WHERE stored.key = ANY', 'WHERE true OR stored.key = ANY', RACE],
  ['sweep', 'postgres/statements', 'FOR UPDATE SKIP LOCKED', 'FOR UPDATE', store('postgres rows that nobody')],
  ['creation', 'postgres/table', '!MADE_BY_ANOTHER.includes(error.code!)', 'true', store('start at once')],
  ['strangers', 'postgres/postgres-store', 'if (this.makesTable) await', 'if (false) await', store('have no rights')],
  ['logged', 'postgres/table', "persistence === 'u'", 'true', store('that is logged')],
  ['row-wait', 'postgres/statements', "set_config('lock_timeout', $7, true)", '$7::text', LOCKED],
  ['table-wait', 'postgres/table', 'lock_timeout = ${timeout}', 'lock_timeout = 0', LOCKED],
  ['no-room', 'postgres/pool', 'if (this.connections.size > 0) this', 'if (false) this', store('no room for more')],
  ['isolation', 'postgres/pool', 'MAX_ATTEMPTS = 20', 'MAX_ATTEMPTS = 1', store('serializable')],
  ['plans', 'sql/own-session', "['enable_seqscan', 'off'],", '', store('by its index')],
  ['pooler', 'postgres/listen', '!connection.isDirect', 'false', store('left listening')],
  [
    'message',
    'backends/generic/generic-backend',
    'await this.channel.send',
    'this.channel.send',
    fleet('message is out'),
  ],
  ['full-reply', 'postgres/statements', '>= ${FULL_REPLY}', '< 0', store('puts off')],
  ['parked', 'protocol/parked', 'PARKED_FROM = 8 * 1024', 'PARKED_FROM = Infinity', spec(HEAP_FILE, 'Redis, 200')],
  ['late-set', 'backends/generic/records', 'record.isContested = isContested;', '', fleet('held up')],
].map(guardOfRow('postgres-'));
