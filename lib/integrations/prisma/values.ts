import type { CacheIntegration } from '../../index.js';
import { missingPackage } from '../../policy/checks.js';
import { requirePeer } from '../shared/peers.cjs';
import { WHERE } from './client.js';

/** All else that Prisma returns is plain data, a `Date`, a `bigint` or a `Uint8Array`. */
export function loadValues(): Pick<CacheIntegration, 'classes' | 'errors' | 'isNotFound'> {
  const runtime = requirePeer('@prisma/client', (name, cause) => missingPackage(WHERE, name, cause));
  const { Decimal, NullTypes, PrismaClientKnownRequestError } = runtime;
  return {
    classes: [
      {
        type: Decimal,
        name: 'PrismaDecimal',
        // Unlike `toString`, this keeps the sign of a zero.
        encode: (decimal: InstanceType<typeof Decimal>) => decimal.valueOf(),
        decode: (text: string) => new Decimal(text),
      },
      ...Object.values(NullTypes).map((type) => ({ type, key: String })),
    ],
    errors: [PrismaClientKnownRequestError],
    isNotFound: (error) => error instanceof PrismaClientKnownRequestError && error.code === 'P2025',
  };
}
