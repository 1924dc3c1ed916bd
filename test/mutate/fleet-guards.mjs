// The guards of a dead holder's takeover, of who hears that a load has ended, and of local copies.
import { spec } from './checks.mjs';

const PROTOCOL = 'lib/backends/redis/protocol';
const GENERIC = 'lib/backends/generic';
const LOG = 'lib/engine/common/invalidation-log.ts';
const partialClear = spec('test/unit/engine/local-tier.spec.ts', 'a partial clear');
const confirmed = spec('test/contract/backends.spec.ts', 'is confirmed by its id');
const living = spec('test/contract/dead-holder.spec.ts', 'G1: a living holder');
const waiters = spec('test/contract/waiters.spec.ts', 'G3');
const copies = (title) => spec('test/contract/copies.spec.ts', title);

const guard = (name, file, replace, without, check) => ({ name, file, replace, with: without, checks: [check] });

export const FLEET_GUARDS = [
  guard('holder-withdraws', `${PROTOCOL}/presence.ts`, "this.rename('');", "this.holder = '';", living),
  guard('holder-late-grant', `${PROTOCOL}/presence.ts`, 'if (holder !== this.holder)', 'if (false)', living),
  guard('holder-counted', `${PROTOCOL}/presence.ts`, 'if (count && this', 'if (this', living),
  guard(
    'holder-node',
    `${PROTOCOL}/presence.ts`,
    '(master) => shortIdOf(master) === nodeId',
    '() => true',
    spec('test/contract/dead-holder.spec.ts', 'a Cluster'),
  ),
  guard(
    'holder-quorum',
    'lib/backends/redis/redis-backend.ts',
    'if (!this.quorum) this.presence',
    'this.presence',
    living,
  ),
  guard('holder-after-reconnect', `${PROTOCOL}/holder-watch.ts`, ' && lock.presentAt > this.changedAt', '', living),
  guard('holder-second-look', `${PROTOCOL}/holder-watch.ts`, 'isAbsent && lock.wasAbsent', 'isAbsent', living),
  guard('holder-unchanged', `${PROTOCOL}/lock-scripts.ts`, "'^%w+') ~= owner then", "'^%w+') == nil then", living),
  guard('waiters-carried', `${PROTOCOL}/scripts.ts`, 'lockFor(waitersOf(held))', "lockFor('-')", waiters),
  guard('waiters-of-copies', `${PROTOCOL}/scripts.ts`, "concernsCopies and '*' or ", '', waiters),
  guard('waiters-channel', `${PROTOCOL}/scripts.ts`, "(hasChannel == '1' and waiters or '*')", 'waiters', waiters),
  guard(
    'refresh-announced',
    'lib/engine/read.ts',
    'await this.lookups.announceReplaced(answer.result.entry.address)',
    'void 0',
    copies('refresh() ends'),
  ),
  guard(
    'range-ends-pages',
    LOG,
    ': this.isKeyInvalidated(seq, key);',
    ': (this.keys.peek(key)?.seq ?? 0) > seq;',
    partialClear,
  ),
  guard(
    'streak-ends',
    'lib/engine/load/back-off.ts',
    ' && now < last.retryAt + QUIET_TIME',
    '',
    spec('test/unit/engine/failures.spec.ts', 'starts short again'),
  ),
  guard('range-ends-copies', LOG, 'isInRange(key, cleared.range)', 'false', partialClear),
  guard(
    'range-forgotten',
    LOG,
    'this.forgottenSeq = Math.max(this.forgottenSeq, this.ranges.shift()!.seq)',
    'this.ranges.shift()',
    partialClear,
  ),
  guard('confirm-id', `${PROTOCOL}/scripts.ts`, 'id == knownId and 1', 'id and 1', confirmed),
  guard(
    'confirm-fence',
    `${PROTOCOL}/scripts.ts`,
    'local id = idOf(entry, fence)\n',
    "local id = string.match(entry or '', '^1 (%w+)')\n",
    confirmed,
  ),
  guard('store-confirm-id', `${GENERIC}/generic-backend.ts`, 'head?.id === known.id', 'head', confirmed),
  guard('store-cut-value', `${GENERIC}/generic-backend.ts`, "head?.text === ''", 'false', confirmed),
  guard(
    'store-whole-read',
    `${GENERIC}/store-connection.ts`,
    'if (!isHeadEnough) this.wantedWhole.add(name);',
    '',
    confirmed,
  ),
];
