import type { Fields } from './kinds.js';

export type Spread = (fields: Fields) => Fields;

/**
 * The same function, many times over, on purpose. V8 copies an object in one step only at a place in the source that
 * has met at most four shapes, and is about five times slower there ever after. More places keep more shapes fast.
 */
const SPREADS: readonly Spread[] = [
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
  (fields) => ({ ...fields }),
];

/** A shallow copier: always the same one for the same field names. It keeps an own `__proto__` as a field. */
export function spreadFor(names: readonly string[]): Spread {
  let hash = 0;
  for (const name of names) hash = (hash * 2 + name.length) % SPREADS.length;
  return SPREADS[hash] as Spread;
}
