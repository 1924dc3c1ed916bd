import type { RangeVar } from 'libpg-query';
import type { Column, Relation } from '../catalog.js';
import { readBy } from '../effect.js';
import type { Shape } from '../follow/followed-tables.js';
import type { TableTags } from '../table-tags.js';
import { KEY_KINDS, type KeyKind } from './tags.js';

/** What the analysis of reads asks of the catalog. */
export interface Schema {
  /** The table or view that a name stands for, unless that is in doubt. */
  relation(name: RangeVar): RelationShape | undefined;
  /** `undefined` unless every function of this name is of that one kind. A `scalar` returns no set. */
  functionKind(name: string): 'scalar' | 'aggregate' | undefined;
}

/** A table, or something that is read like one. */
export interface RelationShape {
  /** The tags of all tables that reading it reads: its own, and then those behind a view or a row policy. */
  readonly tags: readonly string[];
  /** In the order of `SELECT *`. */
  readonly columns: readonly ColumnShape[];
  /** The columns of each unique index that holds for all rows at all times. The primary key comes first. */
  readonly uniqueKeys: readonly (readonly string[])[];
  /** The columns whose values its triggers report. Only for a table that can be depended on by row. */
  readonly keyColumns?: ReadonlySet<string>;
}

/** A column of a relation. */
export interface ColumnShape {
  readonly name: string;
  readonly kind?: KeyKind;
  readonly isNotNull: boolean;
  /** By itself. */
  readonly isForeignKey: boolean;
}

/** The catalog, as a connection with this search path sees it. */
export function schemaOf(tags: TableTags, { followed }: Shape, path: readonly string[] | undefined): Schema {
  const { catalog } = tags;

  const columnOf = (table: Relation, { name, type, isExact, isNotNull }: Column): ColumnShape => ({
    name,
    kind: isExact ? KEY_KINDS.get(type) : undefined,
    isNotNull,
    isForeignKey: catalog.keysFrom(table.oid).some(({ childColumns: [first, second] }) => first === name && !second),
  });

  const shapeOf = (relation: Relation): RelationShape => ({
    tags: [...readBy(relation, catalog)].map((one) => tags.tagOf(one)),
    columns: relation.columns.map((column) => columnOf(relation, column)),
    // A parent's index doesn't cover the rows of its heirs.
    uniqueKeys: hasHeirs(relation) ? [] : relation.uniqueKeys,
    keyColumns: isPlain(relation) && !hasHeirs(relation) ? followed.get(relation.oid)?.keys : undefined,
  });

  const hasHeirs = ({ children }: Relation): boolean =>
    children.some((oid) => catalog.relations.get(oid)?.kind !== 'partition');

  return {
    relation(name) {
      const [relation, another] = catalog.resolve(name, path);
      // The catalog has no columns of those that it ignores.
      return relation && !another && relation.kind !== 'ignored' ? shapeOf(relation) : undefined;
    },
    functionKind(name) {
      const kind = catalog.functions.get(name);
      return kind === 'other' ? undefined : kind;
    },
  };
}

/** A row policy decides by columns that the query doesn't name, and a virtual column changes with others. */
function isPlain({ kind, hasRowSecurity, parents, columns }: Relation): boolean {
  return kind === 'table' && !hasRowSecurity && parents.length === 0 && columns.every((one) => one.generated !== 'v');
}
