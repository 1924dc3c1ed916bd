import { inspect } from 'node:util';
import type { DataSource, EntityTarget, ObjectLiteral } from 'typeorm';
import { checkOptions, type Checks, invalidOption, switchOrListCheck, textCheck } from '../../policy/checks.js';
import { internalsHook } from '../../support/hook.js';

/** The options of `typeormIntegration`. */
export interface TypeormIntegrationOptions {
  /**
   * Tags each entry with the tables that its load read, and invalidates those that a write changed: all tables, or
   * those of these entities. It needs PostgreSQL, and the package `libpg-query`. Default: `false`.
   */
  autoInvalidate?: boolean | readonly EntityTarget<ObjectLiteral>[];
  /** Names the database in table tags, alike on every replica. Default: its name in the data source's options. */
  name?: string;
}

export const WHERE = 'typeormIntegration';
export const invalid = invalidOption.bind(undefined, WHERE);
export const wrap = internalsHook((name) =>
  invalid(`this release of TypeORM has no "${name}" to hook. Use TypeORM 0.3 or 1.`),
);

const checks: Checks<TypeormIntegrationOptions> = {
  autoInvalidate: switchOrListCheck('entities'),
  name: textCheck(200),
};

export function checkArguments(dataSource: DataSource, options: TypeormIntegrationOptions): void {
  if (dataSource?.['@instanceof'] !== Symbol.for('DataSource')) {
    throw invalid('needs a TypeORM DataSource. Inject one in forRootAsync: inject: [DataSource].');
  }
  const { autoInvalidate } = checkOptions(checks, options, WHERE);
  if (autoInvalidate && dataSource.options.type !== 'postgres') {
    throw invalid(
      `"autoInvalidate" reads PostgreSQL's SQL, and this data source is of type "${dataSource.options.type}". ` +
        `Leave it out, and use tags and @CacheEvict.`,
    );
  }
  if (!dataSource.isInitialized) {
    throw invalid('the data source knows no entities yet. Await dataSource.initialize() first, in the factory.');
  }
}

/** The tables of these entities, with those that hold their many-to-many relations and trees. Sorted. */
export function tablesOf(dataSource: DataSource, entities: readonly EntityTarget<ObjectLiteral>[]): string[] {
  const tables = entities.flatMap((entity) => {
    if (!entity || !dataSource.hasMetadata(entity)) {
      throw invalid(`"autoInvalidate" lists ${inspect(entity, { depth: 0 })}, which is no entity of this data source.`);
    }
    const metadata = dataSource.getMetadata(entity);
    const relations = [metadata, ...metadata.childEntityMetadatas].flatMap((one) => one.manyToManyRelations);
    return [metadata, metadata.closureJunctionTable, ...relations.map((one) => one.junctionEntityMetadata)];
  });
  return [...new Set(tables.flatMap((table) => table?.tableName ?? []))].sort();
}
