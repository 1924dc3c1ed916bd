// The core loads this integration by itself, so bundlers meet these packages in apps that lack them. They let a missing
// one pass only as a `require` directly inside a `try`, which only a CommonJS file keeps in both builds.
import type * as Runtime from '@prisma/client/runtime/client';
import type * as Parser from 'libpg-query';

/** Throws what `explain` makes of a failure. */
export function requireRuntime(explain: (cause: unknown) => Error): typeof Runtime {
  try {
    return require('@prisma/client/runtime/client') as typeof Runtime;
  } catch (cause) {
    throw explain(cause);
  }
}

/** Throws what `explain` makes of a failure. */
export function requireParser(explain: (cause: unknown) => Error): typeof Parser {
  try {
    return require('libpg-query') as typeof Parser;
  } catch (cause) {
    throw explain(cause);
  }
}
