import { spec } from './checks.mjs';
import { guardOfRow } from './row.mjs';

const order = (title) => spec('test/unit/engine/write-order.spec.ts', title);
const restart = (title) => spec('test/fleet/outage/restarts.spec.ts', title);
const failover = (title) => spec('test/fleet/outage/lost-writes.spec.ts', title);
const shutdown = (title) => spec('test/fleet/shutdown.spec.ts', title);
const anyThree = order('any three writes');
const ORDER = 'engine/write/write-order';
const RESTARTS = 'backends/redis/transport/restart-guard';
const RUN = 'backends/redis/transport/server-run';

/** @type {import('./guards.mjs').Guard[]} */
// prettier-ignore
export const DURABILITY_GUARDS = [
  ['tag-after-set', ORDER, 'this.tagReads.get(tag) ?? []', '[]', anyThree],
  ['set-after-tag', ORDER, 'this.tagChanges.get(tag)?.over.promise ?? []', '[]', anyThree],
  ['set-after-clear', ORDER, 'this.clears.set(clearing, covers);', '', anyThree],
  ['add-after-tag', ORDER, 'this.tagChanges.values()', '[]', order('only the entry in its way')],
  ['tag-after-add', ORDER, 'this.looks.add(looking);', '', order('only invalidated after it')],
  ['busy-tag', ORDER, 'earlier?.over.resolve();', '', order('a few round trips')],
  ['key-queue', 'engine/write/key-queues', 'this.queues.set(key, queue);', '', anyThree],
  ['superseded-fence', 'engine/write/key-queues', 'turn.hasSuperseded = true;', '', order('two puts')],
  ['set-after-long-list', 'engine/write/write', 'this.longLists.add(sendAhead)', '0', order('long list')],
  ['restart-record', RESTARTS, '[this.known, stored]', '[this.known]', restart('no process has outlived')],
  ['restart-memory', RESTARTS, '[this.known, stored]', '[stored]', restart('names no run')],
  ['restart-of-new-master', RESTARTS, 'this.known ??= ', '', restart('had no slot')],
  ['run-of-other-master', RESTARTS, 'own.stored?.slots === slots', 'true', restart('record of another master')],
  ['restart-after-resharding', RESTARTS, 'own.stored?.address === address', 'false', restart('resharded, G4')],
  ['restart-once', RESTARTS, 'if (await isDone()) break;', '', restart('slow to delete')],
  ['restart-is-no-promotion', RUN, "received !== '0' && ", '', restart('any command, G4: a crash of Sentinel')],
  ['promoted-from-snapshot', RUN, 'followed === run.history', 'true', restart('has copied the snapshot')],
  ['writable-replica', RESTARTS, "info.role === 'slave'", 'false', failover('takes writes')],
  ['failover-by-run', 'backends/redis/transport/server', '`${peer} ${run}`', 'peer', failover('behind a proxy')],
  ['close-waits', 'protocol/outbox', 'clock.now() < deadline', 'false', shutdown('closes during it')],
  ['exit-waits', 'protocol/outbox', 'after(this.longestEnding,', 'after(0,', shutdown('without closing')],
  ['close-in-failover', 'protocol/outbox', '!isAtRisk ||', 'true ||', failover('closes between')],
].map(guardOfRow());
