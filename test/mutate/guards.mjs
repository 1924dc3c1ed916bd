import { chaos, simulation, spec } from './checks.mjs';
import { FLEET_GUARDS } from './fleet-guards.mjs';
import { SIMULATION_GUARDS } from './simulation-guards.mjs';
import { STORE_GUARDS } from './store-guards.mjs';
import { CACHE_MANAGER_GUARDS } from './cache-manager-guards.mjs';
import { TYPEORM_GUARDS } from './typeorm-guards.mjs';
import { COMPRESSION_GUARDS } from './compression-guards.mjs';
import { HOSTED_GUARDS } from './hosted-guards.mjs';
import { DURABILITY_GUARDS } from './durability-guards.mjs';
import { ADMISSION_GUARDS } from './admission-guards.mjs';
import { SET_MODE_GUARDS } from './set-mode-guards.mjs';
import { PERMIT_GUARDS } from './permit-guards.mjs';
import { HTTP_GUARDS } from './http-guards.mjs';
import { POSTGRES_GUARDS } from './postgres-guards.mjs';
import { DEPENDENCY_GUARDS } from './dependency-guards.mjs';
import { CONTEXT_GUARDS } from './context-guards.mjs';
import { MINIFIED_GUARDS } from './minified-guards.mjs';
import { KEY_GUARDS } from './key-guards.mjs';
import { PROXY_GUARDS } from './proxy-guards.mjs';
import { PG_GUARDS } from './pg-guards.mjs';
import { VERIFY_GUARDS } from './verify-guards.mjs';
import { ROW_GUARDS } from './row-guards.mjs';
import { PRISMA_GUARDS } from './prisma-guards.mjs';
import { FOLLOW_GUARDS } from './follow-guards.mjs';
import { SQL_GUARDS } from './sql-guards.mjs';

/**
 * @typedef {object} Guard Code that a guarantee rests on, and how to take it out.
 * @property {string} name
 * @property {string} file
 * @property {string} replace Text that is in the file exactly once.
 * @property {string} with
 * @property {import('./checks.mjs').Check[]} checks Each must notice. Name the cheapest that does.
 */

const SERVED = 'G4: a value was served after its invalidation';

/** @type {Guard[]} */
export const GUARDS = [
  ...TYPEORM_GUARDS,
  ...CACHE_MANAGER_GUARDS,
  ...DEPENDENCY_GUARDS,
  ...CONTEXT_GUARDS,
  ...MINIFIED_GUARDS,
  ...KEY_GUARDS,
  ...ROW_GUARDS,
  ...PROXY_GUARDS,
  ...FLEET_GUARDS,
  ...SIMULATION_GUARDS,
  ...STORE_GUARDS,
  {
    name: 'fence',
    file: 'lib/backends/redis/protocol/scripts.ts',
    replace: 'local isStored = isCurrent(entryKey, fenceKey, fence, granted)',
    with: 'local isStored = true',
    checks: [spec('test/contract/backends.spec.ts', 'G4: overtakes a load even if'), chaos('G4')],
  },
  {
    name: 'publish',
    file: 'lib/backends/redis/protocol/script.ts',
    replace: 'pairs(messagesTo)',
    with: 'pairs({})',
    checks: [chaos('G3: a waiter was not woken')],
  },
  {
    name: 'tag-reread',
    file: 'lib/engine/common/tags.ts',
    replace: 'if (isOvertaken) return undefined;',
    with: '',
    checks: [simulation('G4')],
  },
  {
    name: 'unsent-tag-reads',
    file: 'lib/engine/common/tags.ts',
    replace: 'end();\n    return send();',
    with: 'return send().finally(end);',
    checks: [spec('test/unit/engine/round-trips.spec.ts', 'G4 share no question')],
  },
  {
    name: 'early-claim-batch',
    file: 'lib/engine/batch.ts',
    replace: ' || (!this.isOpen && round === this.round)',
    with: '',
    checks: [spec('test/unit/engine/round-trips.spec.ts', 'all the missing ids')],
  },
  {
    name: 'window-of-first-mark',
    file: 'lib/protocol/entry.ts',
    replace: '0 - movedBy(entry)',
    with: '0',
    checks: [spec('test/contract/copies.spec.ts', 'does not open again')],
  },
  {
    name: 'copy-before-pause',
    file: 'lib/engine/load/results.ts',
    replace: 'pending.finish()',
    with: 'this.begin(loaded, dependencies).finish()',
    checks: [spec('test/e2e/wrong-key.spec.ts', 'in the pause')],
  },
  {
    name: 'sharing-rule',
    file: 'lib/engine/load/flights.ts',
    replace: 'outcome.sharedUntil < request.seq',
    with: 'false',
    checks: [simulation('G4')],
  },
  {
    name: 'lease-renewal',
    file: 'lib/engine/load/lock.ts',
    replace: 'this.backend.renew(lease.address, lease.token, this.duration)',
    with: 'Promise.resolve()',
    checks: [simulation('G1')],
  },
  {
    name: 'replay',
    file: 'lib/protocol/outbox.ts',
    replace: 'replayOn(this.backend, invalidation)',
    with: 'Promise.resolve()',
    checks: [spec('test/unit/engine/outages.spec.ts', 'replays a set as a delete')],
  },
  {
    name: 'copy-confirmation',
    file: 'lib/engine/lookup/local-tier.ts',
    replace: 'now - copy.confirmedAt < this.maxLag ?',
    with: 'true ?',
    checks: [simulation('G4')],
  },
  {
    name: 'put-fence',
    file: 'lib/backends/redis/protocol/scripts.ts',
    replace: 'not isLate and not isOvertaken',
    with: 'not isLate',
    checks: [spec('test/fleet/writes.spec.ts', 'two writers')],
  },
  {
    name: 'put-tags',
    file: 'lib/engine/write/write.ts',
    replace: 'this.tags.reread(entry, tagVersions, begun)',
    with: 'this.tags.reread(entry, [])',
    checks: [spec('test/e2e/put.spec.ts', 'G4: deletes if')],
  },
  {
    name: 'first-mark',
    file: 'lib/protocol/tag-version.ts',
    replace: 'step ? Number(step[2]) : -Infinity',
    with: 'timeOf(current)',
    checks: [spec('test/unit/engine/marked-tags.spec.ts', 'does not serve it after')],
  },
  {
    name: 'last-hard-version',
    file: 'lib/protocol/tag-version.ts',
    replace: 'HARD.exec(current)?.[0] === lastHardOf(held)',
    with: 'HARD.test(current)',
    checks: [spec('test/unit/engine/marked-tags.spec.ts', 'brings back nothing')],
  },
  {
    name: 'mongoose-read-tags',
    file: 'lib/integrations/mongoose/observer.ts',
    replace: 'if (known) load.addTags(...known);',
    with: 'if (known);',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-write',
    file: 'lib/integrations/mongoose/observer.ts',
    replace: 'if (!transaction || !session?.inTransaction()) await this.invalidate(tags);',
    with: '',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-write-waits-for-commit',
    file: 'lib/integrations/mongoose/observer.ts',
    replace: '!transaction || !session?.inTransaction()',
    with: 'true',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-commit',
    file: 'lib/integrations/mongoose/observer.ts',
    replace: 'this.invalidate([...transaction.tags]),',
    with: '',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-cursors',
    file: 'lib/integrations/mongoose/driver-hooks.ts',
    replace: 'this.hookCursors(driver);',
    with: '',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-collections',
    file: 'lib/integrations/mongoose/driver-hooks.ts',
    replace: 'this.hookCollections(driver);',
    with: '',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-databases',
    file: 'lib/integrations/mongoose/driver-hooks.ts',
    replace: 'this.hookDatabases(driver);',
    with: '',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-joins',
    file: 'lib/integrations/mongoose/commands.ts',
    replace: 'joinedBy(database, command.pipeline)',
    with: '[]',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-views',
    file: 'lib/integrations/mongoose/collection-tags.ts',
    replace: "info?.type !== 'view'",
    with: 'true',
    checks: [spec('test/integrations/mongoose.spec.ts', 'after random writes')],
  },
  {
    name: 'mongoose-private-load',
    file: 'lib/integrations/mongoose/observer.ts',
    replace: 'followed.query(write, { writes })',
    with: 'write()',
    checks: [spec('test/integrations/mongoose.spec.ts', 'keeps its load private')],
  },
  {
    name: 'mongoose-buffered',
    file: 'lib/integrations/mongoose/observer.ts',
    replace: 'if (this.tags) this.host.currentLoad()?.keepPrivate();',
    with: '',
    checks: [spec('test/integrations/mongoose.spec.ts', 'waited for the connection')],
  },
  {
    name: 'mongoose-transaction-callback',
    file: 'lib/integrations/mongoose/observer.ts',
    replace: 'this.host.transaction((followed)',
    with: '((work) => work({ join() {}, rolledBack() {}, query: (send) => send() }))((followed)',
    checks: [spec('test/integrations/mongoose.spec.ts', '@CacheEvict in a transaction')],
  },
  {
    name: 'mongoose-transaction-by-hand',
    file: 'lib/integrations/mongoose/observer.ts',
    replace: 'this.host.enterTransaction()',
    with: 'undefined',
    checks: [spec('test/integrations/mongoose.spec.ts', '@CacheEvict in a transaction')],
  },
  {
    name: 'marked-is-stale',
    file: 'lib/engine/common/tags.ts',
    replace: 'Math.min(this.log.timestamp().time, ...times)',
    with: 'Infinity',
    checks: [chaos(`${SERVED} (markTagsStale)`)],
  },
  {
    name: 'inherited-tags',
    file: 'lib/engine/load/results.ts',
    replace: 'dependencies.inherit(takenOn)',
    with: 'dependencies.inherit({ tagVersions: [], freshUntil: takenOn.freshUntil })',
    checks: [chaos(`${SERVED} (nested)`)],
  },
  {
    name: 'inherited-versions',
    file: 'lib/engine/load/load.ts',
    replace: 'lease.tagVersions, begun, tagVersions)',
    with: 'lease.tagVersions, begun)',
    // Chaos notices this only if a row is invalidated while a process hears no messages, which a short run may miss.
    checks: [spec('test/simulation/nested.spec.ts', 'no page outlives')],
  },
  {
    name: 'previous-value',
    file: 'lib/engine/load/load.ts',
    replace: 'lease?.isReplacing ?',
    with: 'lease ?',
    checks: [spec('test/unit/engine/load-context.spec.ts', 'between the lookup and the claim')],
  },
  {
    name: 'late-tags',
    file: 'lib/engine/common/tags.ts',
    replace: 'if (before.has(tag)) return before.get(tag) !== version;',
    with: 'if (before.has(tag)) return before.get(tag) !== version; if (inherited?.get(tag)) return false;',
    checks: [spec('test/unit/engine/inherited-tags.spec.ts', 'also when its own row')],
  },
  {
    name: 'outage-copy-age',
    file: 'lib/engine/load/load.ts',
    replace: "ended, 'process'",
    with: "this.log.timestamp(), 'process'",
    checks: [spec('test/unit/engine/outages.spec.ts', 'whose commit goes unanswered')],
  },
  {
    name: 'paused-node',
    file: 'lib/backends/redis/transport/server.ts',
    replace: '(this.isClusterNode && this.restarts?.ownKey) || ',
    with: '',
    checks: [spec('test/fleet/outage/failover.spec.ts', 'whose writes are paused')],
  },
  {
    name: 'outage-over',
    file: 'lib/engine/load/load.ts',
    replace: "probe.kind === 'unavailable'",
    with: 'true',
    checks: [spec('test/unit/engine/outages.spec.ts', 'that ends during a load')],
  },
  {
    name: 'scope-of-inner-call',
    file: 'lib/engine/load/load-tracker.ts',
    replace: 'hasSameContext || innerScope() === outer.address.scope',
    with: 'true',
    checks: [spec('test/e2e/wrong-key.spec.ts', 'G10')],
  },
  {
    name: 'load-of-another-cache',
    file: 'lib/engine/load/load-tracker.ts',
    replace: 'const outer = nearest(isLoad);\n    return outer',
    with: 'const outer = this.current();\n    return outer',
    checks: [spec('test/e2e/wrong-key.spec.ts', 'G10')],
  },
  {
    name: 'context-of-another-cache',
    file: 'lib/engine/load/load-tracker.ts',
    replace: ' && outer.cache === this;',
    with: ';',
    checks: [spec('test/e2e/wrong-key.spec.ts', 'G10')],
  },
  {
    name: 'late-transaction',
    file: 'lib/engine/load/key-guard.ts',
    replace: '!this.hasEnteredTransaction()',
    with: 'true',
    checks: [spec('test/e2e/wrong-key.spec.ts', 'G10')],
  },
  {
    name: 'arguments-of-tags',
    file: 'lib/engine/common/tags.ts',
    replace: 'held?.asCalled()',
    with: 'undefined',
    checks: [spec('test/e2e/wrong-arguments.spec.ts', 'G10')],
  },
  {
    name: 'soft-timeout-arguments',
    file: 'lib/engine/load/run.ts',
    replace: ' || (policy.softTimeout !== undefined && plan.entry !== undefined)',
    with: '',
    checks: [spec('test/e2e/wrong-arguments.spec.ts', 'G10')],
  },
  {
    name: 'lent-arguments',
    file: 'lib/engine/load/key-guard.ts',
    replace: '      onMismatch();',
    with: '',
    checks: [spec('test/e2e/wrong-arguments.spec.ts', 'G10')],
  },
  {
    name: 'soft-timeout-context',
    file: 'lib/engine/read.ts',
    replace: 'this.refreshes.isolate(request, () => this.awaitFlight(look))',
    with: 'this.awaitFlight(look)',
    checks: [spec('test/e2e/wrong-key.spec.ts', 'G10')],
  },
  {
    name: 'G10',
    file: 'lib/engine/load/key-guard.ts',
    replace: 'if (address?.id === request.address.id)',
    with: 'if (true)',
    checks: [chaos('G10')],
  },
  ...COMPRESSION_GUARDS,
  ...HTTP_GUARDS,
  ...VERIFY_GUARDS,
  ...PRISMA_GUARDS,
  ...PG_GUARDS,
  ...SQL_GUARDS,
  ...FOLLOW_GUARDS,
  ...POSTGRES_GUARDS,
  ...HOSTED_GUARDS,
  ...DURABILITY_GUARDS,
  ...ADMISSION_GUARDS,
  ...PERMIT_GUARDS,
  ...SET_MODE_GUARDS,
];
