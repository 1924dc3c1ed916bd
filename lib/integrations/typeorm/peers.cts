// The core loads this integration by itself, so bundlers meet these packages in apps that lack them. They let a missing
// one pass only as a `require` directly inside a `try`, which only a CommonJS file keeps in both builds.
import type * as Parser from 'libpg-query';
import type * as TypeOrm from 'typeorm';
import type * as Computer from 'typeorm/persistence/SubjectChangedColumnsComputer.js';
import type * as Loader from 'typeorm/persistence/SubjectDatabaseEntityLoader.js';
import type * as Executor from 'typeorm/persistence/SubjectExecutor.js';

/** TypeORM, with the three steps of its `save` that are hooked. */
export type Library = Pick<typeof TypeOrm, 'DataSource' | 'EntityNotFoundError' | 'FindOperator'> &
  typeof Computer &
  typeof Loader &
  typeof Executor;

/** Throws what `explain` makes of a failure. */
export function requireTypeorm(explain: (cause: unknown) => Error): Library {
  try {
    const { DataSource, EntityNotFoundError, FindOperator } = require('typeorm') as typeof TypeOrm;
    return {
      DataSource,
      EntityNotFoundError,
      FindOperator,
      ...(require('typeorm/persistence/SubjectChangedColumnsComputer.js') as typeof Computer),
      ...(require('typeorm/persistence/SubjectDatabaseEntityLoader.js') as typeof Loader),
      ...(require('typeorm/persistence/SubjectExecutor.js') as typeof Executor),
    };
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
