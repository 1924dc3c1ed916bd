import { createHash } from 'node:crypto';
import type { DataSource, EntityMetadata, FindOperator, FindOperatorType, ObjectLiteral } from 'typeorm';
import type { CachedClass, IntegrationHost } from '../../index.js';
import type { Unhook } from '../../support/hook.js';
import { wrap } from './options.js';

/** Stands for the column in the SQL that a `Raw` operator's function gives. No SQL has this character. */
const ALIAS = '\0';
const INTERVAL_OID = 1186;

type OperatorData = [FindOperatorType, unknown, boolean, boolean, string?, ObjectLiteral?];

/** With `decode`, since a column's transformer changes an operator in place, and a load then needs a copy. */
const operators = (Operator: typeof FindOperator): CachedClass<FindOperator<unknown>, OperatorData> => ({
  type: Operator,
  name: 'FindOperator',
  subclasses: true,
  encode({ type, child, value, useParameter, multipleParameters, getSql, objectLiteralParameters }) {
    const data: OperatorData = [type, child ?? value, useParameter, multipleParameters];
    if (getSql && !child) data.push(getSql(ALIAS), objectLiteralParameters);
    return data;
  },
  decode([type, value, useParameter, multipleParameters, sql, parameters]) {
    const getSql = sql === undefined ? undefined : (alias: string): string => sql.split(ALIAS).join(alias);
    return new Operator(type, value, useParameter, multipleParameters, getSql, parameters);
  },
});

/** The data sources that have an integration. */
const claimants = new Set<DataSource>();

export function claimEntities(dataSource: DataSource): Unhook {
  claimants.add(dataSource);
  return () => void claimants.delete(dataSource);
}

/** By the name of an `EntitySchema` that has no class of its own. */
const standIns = new Map<string, NewableFunction>();

/** That of its entities in a cached value. */
export function classOf({ target, isJunction }: EntityMetadata): NewableFunction | undefined {
  if (typeof target !== 'string' || isJunction) return isNamedClass(target) ? target : undefined;
  const name = `${target} (EntitySchema)`;
  if (!standIns.has(target)) standIns.set(target, { [name]: class {} }[name]!);
  return standIns.get(target);
}

/** A plain object can't be told from other data, so saving its hit would write every column. */
export function markLoadedRows(metadata: EntityMetadata, host: IntegrationHost): Unhook {
  const prototype = classOf(metadata)!.prototype as object;
  return wrap(metadata, 'create', (_metadata, _args, proceed) => {
    const entity = proceed();
    return host.currentLoad() ? (Object.setPrototypeOf(entity, prototype) as unknown) : entity;
  });
}

export function classesOf(dataSource: DataSource, Operator: typeof FindOperator): CachedClass[] {
  const { entityMetadatas } = dataSource;
  const entities = entityMetadatas.flatMap((metadata) => {
    const type = classOf(metadata);
    return type ? { type, omit: lazyRelationsOf(metadata), schema: schemaOf(metadata) } : [];
  });
  const embedded = entityMetadatas.flatMap(({ allEmbeddeds }) => allEmbeddeds.map(({ type }) => type));
  return [operators(Operator), ...entities, ...[...embedded, intervalClassOf(dataSource)].filter(isNamedClass)];
}

/** What decides the fields of a loaded entity, and is in its decorators rather than its class's source. */
function schemaOf({ tableName, columns, relations }: EntityMetadata): () => string {
  const described = [
    ...columns.map(({ propertyPath, databaseName, type, isArray, isSelect, transformer = [] }) => [
      propertyPath,
      databaseName,
      // A view's column may have none.
      typeof type === 'function' ? type.name : type,
      isArray,
      isSelect,
      [transformer].flat().map((one) => one.from?.toString()),
    ]),
    ...relations.map(({ propertyPath, relationType, isEager, isLazy, inverseEntityMetadata }) => [
      propertyPath,
      relationType,
      isEager,
      isLazy,
      inverseEntityMetadata.tableName,
    ]),
  ];
  const text = [tableName, ...described.map((part) => JSON.stringify(part)).sort()].join();
  const digest = createHash('sha256').update(text).digest('base64url').slice(0, 16);
  return () => digest;
}

/**
 * TypeORM puts a lazy relation's accessor on each entity and on its class, so a hit needs only the ordinary fields that
 * hold what has been loaded. But a class's accessor loads from one data source, which may then be the wrong one.
 */
function lazyRelationsOf({ lazyRelations, target }: EntityMetadata): (property: string) => boolean {
  const names = new Set(lazyRelations.map(({ propertyName }) => propertyName));
  const isShared = (): boolean => [...claimants].filter((one) => one.hasMetadata(target)).length > 1;
  return (property) => names.has(property) && typeof target === 'function' && !isShared();
}

/** `pg` doesn't export the class, so this has it parse an interval. */
function intervalClassOf({ driver }: DataSource): unknown {
  const { postgres } = driver as { postgres?: { types: { getTypeParser(oid: number): (text: string) => unknown } } };
  const type = postgres?.types.getTypeParser(INTERVAL_OID)('00:00:00')?.constructor;
  // An app may have set a parser of its own.
  return type?.name === 'PostgresInterval' ? type : undefined;
}

function isNamedClass(type: unknown): type is NewableFunction {
  return typeof type === 'function' && type.name !== '' && type.name !== 'Object';
}
