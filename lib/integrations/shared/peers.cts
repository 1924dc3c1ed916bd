// The core loads the integrations by itself, so bundlers meet these packages in apps that lack them. They let a missing
// one pass only as a `require` directly inside a `try`, which only a CommonJS file keeps in both builds.
import type * as MikroOrm from '@mikro-orm/core';
import type * as Prisma from '@prisma/client/runtime/client';
import type * as Parser from 'libpg-query';
import type * as Pg from 'pg';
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
  '@mikro-orm/core': typeof MikroOrm;
  '@prisma/client': typeof Prisma;
  'libpg-query': typeof Parser;
  pg: typeof Pg;
  typeorm: TypeormLibrary;
}

/** Throws what `explain` makes of a failure. */
export function requirePeer<Name extends keyof Peers>(
  name: Name,
  explain: (name: Name, cause: unknown) => Error,
): Peers[Name] {
  try {
    if (name === '@mikro-orm/core') return require('@mikro-orm/core') as Peers[Name];
    if (name === '@prisma/client') return require('@prisma/client/runtime/client') as Peers[Name];
    if (name === 'libpg-query') return require('libpg-query') as Peers[Name];
    if (name === 'pg') return require('pg') as Peers[Name];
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

/** A library that pins a release of `pg` brings a copy of its own. */
export function loadedCopiesOfPg(): (typeof Pg)[] {
  const files = Object.keys(require.cache ?? {}).filter((file) =>
    /node_modules[\\/]pg[\\/]lib[\\/]index\.js$/.test(file),
  );
  return files.map((file) => require.cache[file]!.exports as typeof Pg);
}
