import { spec } from './checks.mjs';
import { guardOfRow } from './row.mjs';

const engines = (title) => spec('test/unit/engine/fleet-modes.spec.ts', title);
const fleet = (title) => spec('test/fleet/modes.spec.ts', title);
const MODES = 'engine/fleet/fleet-modes';

/** @type {import('./guards.mjs').Guard[]} */
export const SET_MODE_GUARDS = [
  ['lag', MODES, 'this.knownUntil = askedAt + this.maxLag', 'this.knownUntil = Infinity', engines('gets no message')],
  ['ahead', MODES, 'askedAt + this.maxLag / 2', 'askedAt + this.maxLag', engines('never waits')],
  ['batch', 'engine/batch', 'waiting ? await waiting : calls', 'calls', engines('of a key or a batch')],
  ['outage', MODES, 'this.askAgainAt = this.knownUntil = -Infinity;', '', engines('during its outage')],
  ['clock', MODES, '(earlier.at(-1)?.at ?? 0) + 1', '0', engines("host's clock")],
  ['all', 'protocol/orders', 'byName.clear();', '{}', engines('newest call wins')],
  ['restore', MODES, 'return isRestoring ? note', 'return false ? note', engines('puts it back')],
  ['look', 'backends/generic/board', 'this.orders = null;', '{}', engines('puts it back')],
  ['slot', 'engine/fleet/roll-call', '(isFree(found) ? note : undefined)', 'note', engines('roll call')],
  ['closed', 'engine/fleet/roll-call', 'rollCall >= calledAt && ', '', engines('roll call')],
  ['watch', MODES, 'WATCH_INTERVAL = 2000', 'WATCH_INTERVAL = 2e6', fleet('outlasts a flush')],
  ['arguments', 'engine/read', 'return call.with({ held });', 'return call;', fleet('G10')],
  ['full', 'backends/redis/protocol/board', "redis.call('DEL', noteKey)", '', fleet('is full')],
].map(guardOfRow('set-mode-'));
