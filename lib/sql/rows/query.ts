/** A query with its names resolved: all that the rules need to know of it. */
import type { ColumnShape, RelationShape } from './schema.js';
import type { KeyKind } from './tags.js';

/** How much something matters to the result. Each level includes the one before. */
export enum Use {
  None,
  /** It changes only what the result says about the rows that are in it. */
  Shown,
  /** It can change which rows those are. */
  Decides,
}

/** Every element of a JSON array. */
export const EACH = Symbol('each');

/** The way to a column's values: the place of a field in each row of the result, and then into that field's JSON. */
export type Path = readonly [field: number, ...steps: (string | number | typeof EACH)[]];

/** A column of a table or subquery, in one place of the query. */
export interface Column {
  name: string | undefined;
  readonly kind?: KeyKind;
  /** The table's column that it is, or is a plain copy of. */
  readonly origin?: { readonly table: Table; readonly shape: ColumnShape };
  use: Use;
  /** Set if the result has its value, as it is, for every row that is shown. */
  path?: Path;
}

/** A column that a block selects. */
export interface Output extends Column {
  readonly expression: Expression;
}

/** A literal, or a parameter by its number. `type` is the one that it is written in or cast to. */
export interface Constant {
  readonly value: { readonly literal: string | null } | { readonly parameter: number };
  readonly type?: KeyKind;
  readonly isArray?: boolean;
}

/** `args` are its operands, whatever its type. */
export type Expression = { readonly args: readonly Expression[] } & (
  | { readonly type: 'and' | 'or' | 'other' }
  /** The first operand equals one of the others. */
  | { readonly type: 'equals' }
  | { readonly type: 'constant'; readonly constant: Constant }
  /** It `isOuter` if it belongs to a block around the one that names it. */
  | { readonly type: 'column'; readonly column: Column; readonly isOuter: boolean }
  /** JSON, or a row that may become JSON, which holds each operand under one of `keys`. */
  | { readonly type: 'json'; readonly keys: readonly (string | number)[] }
  /** It `collects` if it is a JSON array of its first operand in all rows, and `counts` unless a repeated row is nothing to it. */
  | { readonly type: 'aggregate'; readonly collects: boolean; readonly counts: boolean }
  | { readonly type: 'subquery'; readonly form: 'value' | 'exists' | 'other'; readonly block: Block }
);

/** One mention of a table or view. */
export interface Table {
  readonly type: 'table';
  readonly shape: RelationShape;
  readonly columns: Column[];
}

/** A right join is a left join the other way round, and a comma is an inner join. */
export interface Join {
  readonly type: 'join';
  readonly kind: 'inner' | 'left' | 'full';
  readonly left: Relation;
  readonly right: Relation;
  readonly on?: Expression;
  readonly columns: readonly Column[];
}

/** One `SELECT`. */
export interface Block {
  readonly type: 'block';
  readonly columns: Output[];
  from?: Relation;
  where?: Expression;
  readonly groups: Expression[];
  readonly order: Expression[];
  /** Whatever else picks its rows, such as `HAVING`. */
  readonly conditions: Expression[];
  /** The columns of the block right around it that it names, at any depth. */
  readonly outerColumns: Column[];
  distinct?: 'rows' | 'on';
  hasLimit?: boolean;
  hasOffset?: boolean;
  isAggregated?: boolean;
  /** It has a window, a set operation or a function that may return a set, so any row can bear on any other. */
  isOpaque?: boolean;
}

/** What a `FROM` is made of. */
export type Relation = Table | Join | Block;

/** Ends the analysis of a query, which then depends on its whole tables. */
export class NotUnderstood extends Error {}
