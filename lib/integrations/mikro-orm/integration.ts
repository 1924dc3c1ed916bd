import type { EntityName, MikroORM } from '@mikro-orm/core';
import type { CacheIntegration } from '../../index.js';
import { checkOptions, type Checks, missingPackage, switchOrListCheck, textCheck } from '../../policy/checks.js';
import { Observer, tagsUnder, tagsVersion } from '../../sql/observer.js';
import { type Unhook, unhookAll } from '../../support/hook.js';
import { requirePeer } from '../shared/peers.cjs';
import { loadFromPrimary, primaryOf, tablesOf } from './auto-invalidate.js';
import { classesOf } from './classes.js';
import { invalid, type Library, WHERE } from './internals.js';
import { Managers } from './managers.js';
import { Transactions } from './transactions.js';

/** The options of `mikroOrmIntegration`. */
export interface MikroOrmIntegrationOptions {
  /**
   * Tags each entry with what its load read, and has a write end the entries that it can have changed: for all tables, or
   * for those of these entities. It needs PostgreSQL, and the package `libpg-query`. Default: `false`.
   */
  autoInvalidate?: boolean | readonly EntityName<object>[];
  /** Names the database in tags, alike on every replica. Default: its name in the ORM's options. */
  name?: string;
}

const checks: Checks<MikroOrmIntegrationOptions> = {
  autoInvalidate: switchOrListCheck('entities'),
  name: textCheck(200),
};

/**
 * Caches MikroORM 6's entities, follows its transactions, and gives each load an identity map of its own. With
 * `autoInvalidate`, writes end the entries that they can have changed.
 *
 * @example
 * StampedeModule.forRootAsync({
 *   inject: [MikroORM],
 *   useFactory: (orm: MikroORM) => ({ integrations: [mikroOrmIntegration(orm, { autoInvalidate: true })] }),
 * })
 */
export function mikroOrmIntegration(orm: MikroORM, options: MikroOrmIntegrationOptions = {}): CacheIntegration {
  if (typeof orm?.getMetadata !== 'function' || !orm.em) {
    throw invalid('needs the MikroORM instance. Inject it in forRootAsync: inject: [MikroORM].');
  }
  const { autoInvalidate = false, name = orm.config.get('dbName') } = checkOptions(checks, options, WHERE);
  const prefix = `mikro-orm:${name}:`;
  const tables = typeof autoInvalidate === 'boolean' ? undefined : tablesOf(orm, autoInvalidate);
  const unhooks: Unhook[] = [];

  return {
    name: 'MikroORM',
    source: orm,
    autoTags: autoInvalidate ? { prefix, version: tagsVersion(tables) } : undefined,
    async setUp(host) {
      const library = libraryOf(orm);
      const transactions = new Transactions(host);
      const managers = new Managers(orm, host, transactions);
      Object.assign(this, {
        classes: classesOf(orm, library, host, managers),
        errors: [library.NotFoundError],
        isNotFound: (error: unknown) => error instanceof library.NotFoundError,
      });
      if (autoInvalidate) {
        const database = { ...(await primaryOf(orm)), where: WHERE, tagNames: tagsUnder(prefix), tables };
        unhooks.push((await Observer.start(host, database)).close, loadFromPrimary(orm, host));
      }
      unhooks.push(...transactions.hookInto(orm), ...managers.hookInto(library.EntityManager.prototype));
    },
    tearDown: () => unhookAll(unhooks),
  };
}

function libraryOf(orm: MikroORM): Library {
  const library = requirePeer('@mikro-orm/core', (name, cause) => missingPackage(WHERE, name, cause));
  const version = library.Utils.getORMVersion();
  if (!version.startsWith('6.')) throw invalid(`it can't hook MikroORM ${version}. Use MikroORM 6.`);
  if (orm instanceof library.MikroORM) return library;
  throw invalid('the ORM is of another copy of "@mikro-orm/core" than the one that the cache finds. Keep one copy.');
}
