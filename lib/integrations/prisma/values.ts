import type { CacheIntegration } from '../../index.js';
import { invalid } from './client.js';
import { requireRuntime } from './peers.cjs';

/** All else that Prisma returns is plain data, a `Date`, a `bigint` or a `Uint8Array`. */
export function loadValues(): Pick<CacheIntegration, 'classes' | 'errors' | 'isNotFound'> {
  const runtime = requireRuntime((cause) =>
    Object.assign(invalid('it needs the package "@prisma/client". Run: npm install @prisma/client'), { cause }),
  );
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
