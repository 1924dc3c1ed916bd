import { spec } from './checks.mjs';

/** @type {import('./guards.mjs').Guard[]} */
export const COMPRESSION_GUARDS = [
  {
    name: 'inflated-size',
    file: 'lib/protocol/compression.ts',
    replace: 'bytes <= maxBytes',
    with: 'bytes >= 0',
    checks: [spec('test/unit/engine/compression.spec.ts', 'over its maxValueBytes')],
  },
  {
    name: 'clear-after-set',
    file: 'lib/engine/write/write-order.ts',
    replace: 'earlier.length > 0',
    with: 'false',
    checks: [spec('test/unit/engine/compression.spec.ts', 'G4')],
  },
];
