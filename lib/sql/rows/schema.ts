import type { RangeVar } from 'libpg-query';
import type { KeyKind } from './tags.js';

/** What the analysis of reads asks of the catalog. */
export interface Schema {
  /** The table or view that a name stands for, unless that is in doubt. */
  relation(name: RangeVar): RelationShape | undefined;
  /** `undefined` unless every function of this name is of that one kind. A `scalar` returns no set. */
  functionKind(name: string): 'scalar' | 'aggregate' | undefined;
}

/** A table, or something that is read like one. */
export interface RelationShape {
  /** The tags of all tables that reading it reads: its own, or those behind a view or a row policy. */
  readonly tags: readonly string[];
  /** In the order of `SELECT *`. */
  readonly columns: readonly ColumnShape[];
  /** The columns of each unique index that holds for all rows at all times. The primary key comes first. */
  readonly uniqueKeys: readonly (readonly string[])[];
  /**
   * The columns whose values its triggers report, and those whose updates they do. Only for a followed table whose rows
   * are all its own and all visible: not with row security, inheritance or a virtual column. `tags` is then its own alone.
   */
  readonly followed?: { readonly keys: ReadonlySet<string>; readonly columns: ReadonlySet<string> };
}

/** A column of a relation. */
export interface ColumnShape {
  readonly name: string;
  readonly kind?: KeyKind;
  readonly isNotNull: boolean;
  /** By foreign keys of this column alone that are validated and enforced, and can't be deferred. */
  readonly references: readonly { readonly tag: string; readonly column: string }[];
}
