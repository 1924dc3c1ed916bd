import type { DataSource } from 'typeorm';
import type { CacheIntegration } from '../../index.js';
import { missingPackage } from '../../policy/checks.js';
import { Observer, tagsUnder, tagsVersion } from '../../sql/observer.js';
import { type Unhook, unhookAll } from '../../support/hook.js';
import { requirePeer, type TypeormLibrary } from '../shared/peers.cjs';
import { loadFromPrimary, primaryOf } from './auto-invalidate.js';
import { claimEntities, classesOf, classOf, markLoadedRows } from './classes.js';
import { Hit } from './hit.js';
import { checkArguments, invalid, tablesOf, type TypeormIntegrationOptions, WHERE, wrap } from './options.js';
import { saveOnlyChanges } from './saves.js';
import { followTransactions } from './transactions.js';

/**
 * Caches a data source's entities, keys its find operators and follows its transactions. With `autoInvalidate`, its
 * writes end the entries that read their tables.
 *
 * @example
 * StampedeModule.forRootAsync({
 *   inject: [DataSource],
 *   useFactory: (dataSource: DataSource) => ({ integrations: [typeormIntegration(dataSource, { autoInvalidate: true })] }),
 * })
 */
export function typeormIntegration(dataSource: DataSource, options: TypeormIntegrationOptions = {}): CacheIntegration {
  checkArguments(dataSource, options);
  // Under its `instrument` option Nest injects a proxy, and query runners name the data source behind that.
  dataSource = dataSource.manager.connection;
  const { autoInvalidate = false, name = dataSource.driver.database } = options;
  const prefix = `typeorm:${name}:`;
  const tables = typeof autoInvalidate === 'boolean' ? undefined : tablesOf(dataSource, autoInvalidate);
  const unhooks: Unhook[] = [];

  return {
    name: 'typeorm',
    source: dataSource,
    autoTags: autoInvalidate ? { prefix, version: tagsVersion(tables) } : undefined,
    async setUp(host) {
      const typeorm = libraryOf(dataSource);
      Object.assign(this, {
        classes: classesOf(dataSource, typeorm.FindOperator),
        errors: [typeorm.EntityNotFoundError],
        isNotFound: (error: unknown) => error instanceof typeorm.EntityNotFoundError,
      });
      saveOnlyChanges(typeorm);
      for (const metadata of dataSource.entityMetadatas) {
        const type = classOf(metadata);
        if (type) host.onRestore(type, Hit.watcherOf(metadata));
        if (type && type !== metadata.target) unhooks.push(markLoadedRows(metadata, host));
      }
      if (autoInvalidate) {
        const database = { ...primaryOf(dataSource), where: WHERE, tagNames: tagsUnder(prefix), tables };
        unhooks.push((await Observer.start(host, database)).close, ...loadFromPrimary(dataSource, host));
      }
      unhooks.push(...followTransactions(dataSource, host), claimEntities(dataSource));
    },
    tearDown: () => unhookAll(unhooks),
  };
}

/** For a data source that the module has found: it may be initialized later, as with `manualInitialization`. */
export async function whenInitialized(dataSource: DataSource, work: () => Promise<void>): Promise<void> {
  if (dataSource.isInitialized) return work();
  // Not `initialize`, which may be under way. It calls this once the entities are known.
  const unhook = wrap(dataSource.driver, 'afterConnect', async (_driver, _args, proceed) => {
    await proceed();
    unhook();
    await work();
  });
}

function libraryOf(dataSource: DataSource): TypeormLibrary {
  const typeorm = requirePeer('typeorm', (name, cause) => missingPackage(WHERE, name, cause));
  if (dataSource instanceof typeorm.DataSource) return typeorm;
  throw invalid('the data source is of another copy of "typeorm" than the one that the cache finds. Keep one copy.');
}
