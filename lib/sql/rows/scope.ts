import { type Block, type Column, type Expression, NotUnderstood } from './query.js';

/** A table or subquery, by the name that it has in a `FROM`. */
export interface Range {
  readonly name: string | undefined;
  /** As it is written, unless an alias hides it. */
  readonly schema?: string;
  readonly columns: readonly Column[];
}

/** The names that can be seen at one place of `block`. It finds what PostgreSQL would, or gives up. */
export class Scope {
  constructor(
    readonly block: Block,
    readonly ranges: readonly Range[],
    readonly outer?: Scope,
  ) {}

  /** The same place in the query, where other ranges can be seen. */
  seeing(ranges: readonly Range[]): Scope {
    return new Scope(this.block, ranges, this.outer);
  }

  /** The columns of its own block that have this name. */
  columnsNamed(name: string): Column[] {
    const columns = this.ranges.flatMap((range) => range.columns);
    const named = columns.filter((column) => column.name === name);
    if (named.length === 0 && columns.some((column) => column.name === undefined)) throw new NotUnderstood();
    return named;
  }

  /** `column`, `table`, `table.column` or `schema.table.column`. */
  resolve(names: readonly string[]): Expression {
    const name = names.at(-1)!;
    if (names.length > 1) return only(this.star(names.slice(0, -1)).filter(({ column }) => column.name === name));
    const found = this.find((scope) => {
      const columns = scope.columnsNamed(name);
      return columns.length > 0 ? columns : undefined;
    });
    return found ? only(found) : this.row(names);
  }

  /** The whole row of a range, as one value. */
  row(qualifier: readonly string[]): Expression {
    const found = this.star(qualifier);
    // No column would show that it matters whether there is a row.
    if (found.length === 0) throw new NotUnderstood();
    const names = found.map(({ column }) => column.name);
    return jsonOf(names, found.map(refer));
  }

  /** What `*` stands for after `qualifier`, which may be empty. */
  expand(qualifier: readonly string[]): { name: string | undefined; expression: Expression }[] {
    return this.star(qualifier).map((found) => ({ name: found.column.name, expression: refer(found) }));
  }

  private star(qualifier: readonly string[]): Found[] {
    if (qualifier.length === 0) return this.ranges.flatMap(({ columns }) => columns.map((column) => ({ column })));
    const [name, schema, database] = qualifier.toReversed();
    const found = this.find((scope) => {
      const [range, another] = scope.ranges.filter((one) => one.name === name);
      if (another || database || (range && schema && range.schema !== schema)) throw new NotUnderstood();
      return range?.columns;
    });
    if (!found) throw new NotUnderstood();
    return found;
  }

  /** Asks this scope, and then those around it. */
  private find(look: (scope: Scope) => readonly Column[] | undefined, inner?: Block): Found[] | undefined {
    return look(this)?.map((column) => ({ column, inner })) ?? this.outer?.find(look, this.block);
  }
}

/** If the column is an outer one, `inner` is the block right inside its own through which it was reached. */
interface Found {
  readonly column: Column;
  readonly inner?: Block;
}

/** A reference to a column of the block at hand, or to one that was found further out. */
export function refer({ column, inner }: Found): Expression {
  inner?.outerColumns.push(column);
  return { type: 'column', column, isOuter: inner !== undefined, args: [] };
}

/** JSON that holds each of `args` under its key. If a key is unknown or repeated, nothing can be found in it. */
export function jsonOf(keys: readonly (string | number | undefined)[], args: readonly Expression[]): Expression {
  const known = [...new Set(keys)].filter((key) => key !== undefined);
  return known.length === args.length ? { type: 'json', keys: known, args } : { type: 'other', args };
}

function only(found: readonly Found[]): Expression {
  if (found.length !== 1) throw new NotUnderstood();
  return refer(found[0]!);
}
