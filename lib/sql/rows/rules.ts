/** The rules by which a read depends on less than a whole table. Each is enough alone. */
import { equalTo, type Fact, isOneConstant } from './facts.js';
import { type Column, type Constant, type Path, type Table, Use } from './query.js';
import type { ColumnShape } from './schema.js';
import { deleteTag, insertTag, type KeyKind, updateTag } from './tags.js';

/** Where the values of a key are to be had, once the query has run. With `needsRow`, there must be one. */
export type Source = { readonly constants: readonly Constant[] } | { readonly path: Path; readonly needsRow?: boolean };

/** One way to depend on a table: on `tags`, and on the rows that have or had certain values in a key column. */
export interface Dependency {
  readonly tags: readonly string[];
  readonly rows?: { readonly column: string; readonly kind: KeyKind; readonly source: Source };
}

type Facts = ReadonlyMap<Table, readonly Fact[]>;

/** The ways to depend on one mention of a table, narrowest first. */
export function dependenciesOn(table: Table, all: Facts): Dependency[] {
  const { keyColumns, tags } = table.shape;
  const tag = tags[0];
  const facts = all.get(table);
  if (!keyColumns || tag === undefined) return [];
  if (!facts) return [{ tags: [] }];

  const keys = table.columns
    .filter((column) => column.kind && keyColumns.has(shapeOf(column).name))
    .sort((one, other) => breadthOf(one) - breadthOf(other));
  const byKey = keys.flatMap((key) =>
    sourcesOf(key, facts, all).map((source) => ({ tags: [], rows: rowsBy(key, source) })),
  );

  // A foreign key is no promise that a new row has no children: it can be switched off for a while, and leaves no trace.
  const comings = [insertTag(tag), deleteTag(tag)];
  const changesOf = (columns: readonly Column[]): string[] => [
    ...comings,
    ...columns.map((column) => updateTag(tag, shapeOf(column).name)),
  ];
  const used = table.columns.filter(({ use }) => use !== Use.None);
  const deciding = used.filter(({ use }) => use === Use.Decides);
  const name = keys.find((key) => key.path && shapeOf(key).isNotNull && uniqueKeysWith(key).length > 0);
  const showsMore = name?.path && deciding.length < used.length;
  const byShownRows = showsMore ? [{ tags: changesOf(deciding), rows: rowsBy(name, { path: name.path! }) }] : [];
  return [...byKey, ...byShownRows, { tags: changesOf(used) }];
}

/** Lists of values, each of which has the key of every row that matters. */
function sourcesOf(key: Column, facts: readonly Fact[], all: Facts): Source[] {
  const equal = equalTo(key, facts);
  const own = facts.filter(({ column }) => equal.has(column));
  const origins = [...equal].flatMap(
    ({ origin }) => origin?.table.columns.filter((one) => shapeOf(one) === origin.shape) ?? [],
  );
  return [
    ...own.flatMap((fact) => (fact.type === 'constant' ? [{ constants: fact.constants }] : [])),
    ...own.flatMap(({ type, column: { path } }) => (type === 'shown' && path ? [{ path }] : [])),
    // The one row of a table, once it is in the result, is as good as constants.
    ...origins.flatMap(({ path, origin }) => (path && isOneRow(origin!.table, all) ? [{ path, needsRow: true }] : [])),
  ];
}

/** Whether constants fix a unique key of it. */
function isOneRow(table: Table, all: Facts): boolean {
  const facts = all.get(table) ?? [];
  const isFixed = (name: string): boolean => {
    const equal = equalTo(
      table.columns.find((column) => shapeOf(column).name === name)!,
      facts,
    );
    return facts.some((fact) => equal.has(fact.column) && isOneConstant(fact));
  };
  return table.shape.uniqueKeys.some((key) => key.every(isFixed));
}

/** Lower for a column whose values are likely to have fewer rows each. */
function breadthOf(key: Column): number {
  if (isUnique(key)) return 0;
  return shapeOf(key).isForeignKey ? 2 : 1;
}

function isUnique(column: Column): boolean {
  return uniqueKeysWith(column).some((key) => key.length === 1);
}

function uniqueKeysWith({ origin }: Column): (readonly string[])[] {
  return origin!.table.shape.uniqueKeys.filter((key) => key.includes(origin!.shape.name));
}

function rowsBy(key: Column, source: Source): Dependency['rows'] {
  return { column: shapeOf(key).name, kind: key.kind!, source };
}

function shapeOf(column: Column): ColumnShape {
  return column.origin!.shape;
}
