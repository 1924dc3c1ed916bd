import { spec } from './checks.mjs';
import { guardOfRow } from './row.mjs';

const engine = (title) => spec('test/unit/engine/fleet-loads.spec.ts', title);
const CONTRACT = spec('test/contract/backends.spec.ts', 'permits');
const PERIODS = spec('test/stores/permits.spec.ts', 'permits');

/** @type {import('./guards.mjs').Guard[]} */
export const PERMIT_GUARDS = [
  ['cap', 'engine/load/load', 'if (permitted) await permitted;', '', engine('holds the loads of all')],
  ['alone', 'engine/load/load', 'await run.slot?.permit();', '', engine('may not share')],
  ['yield', 'engine/scope/load-scope', 'place?.pause();', '', engine('hold every permit')],
  [
    'renewal',
    'engine/admission/permits',
    'Math.min(grant.retryIn ?? Infinity, this.renewEvery)',
    'this.held > 0 ? 1e6 : (grant.retryIn ?? this.renewEvery)',
    engine('many leases'),
  ],
  ['redis', 'backends/redis/protocol/permit-script', 'free = free - has', '', CONTRACT],
  ['generic', 'backends/generic/permits', 'left - share.held', 'left', CONTRACT],
  ['period', 'backends/generic/permits', 'PERIOD = 5000', 'PERIOD = 5e6', PERIODS],
  ['handover', 'backends/generic/permits', 'grant(sharesIn(list)', 'grant(sharesIn(record.token)', PERIODS],
  ['closed', 'backends/generic/permits', 'if (record.token?.startsWith(CLOSED)) return', 'if (false) return', PERIODS],
].map(guardOfRow('permit-'));
