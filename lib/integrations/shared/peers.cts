// The core loads the integrations by itself, so bundlers meet these packages in apps that lack them. They let a missing
// one pass only as a `require` directly inside a `try`, which only a CommonJS file keeps in both builds.
import type * as Prisma from '@prisma/client/runtime/client';
import type * as Parser from 'libpg-query';
import type * as TypeOrm from 'typeorm';
import type * as Computer from 'typeorm/persistence/SubjectChangedColumnsComputer.js';
import type * as Loader from 'typeorm/persistence/SubjectDatabaseEntityLoader.js';
import type * as Executor from 'typeorm/persistence/SubjectExecutor.js';

/** TypeORM, with the three steps of its `save` that are hooked. */
export type TypeormLibrary = Pick<typeof TypeOrm, 'DataSource' | 'EntityNotFoundError' | 'FindOperator'> &
  typeof Computer &
  typeof Loader &
  typeof Executor;

interface Peers {
  '@prisma/client': typeof Prisma;
  'libpg-query': typeof Parser;
  typeorm: TypeormLibrary;
}

/** Throws what `explain` makes of a failure. */
export function requirePeer<Name extends keyof Peers>(
  name: Name,
  explain: (name: Name, cause: unknown) => Error,
): Peers[Name] {
  try {
    if (name === '@prisma/client') return require('@prisma/client/runtime/client') as Peers[Name];
    if (name === 'libpg-query') return require('libpg-query') as Peers[Name];
    const { DataSource, EntityNotFoundError, FindOperator } = require('typeorm') as typeof TypeOrm;
    return {
      DataSource,
      EntityNotFoundError,
      FindOperator,
      ...require('typeorm/persistence/SubjectChangedColumnsComputer.js'),
      ...require('typeorm/persistence/SubjectDatabaseEntityLoader.js'),
      ...require('typeorm/persistence/SubjectExecutor.js'),
    } as Peers[Name];
  } catch (cause) {
    throw explain(name, cause);
  }
}
