import type { Block, Column, Constant, Expression, Relation } from './query.js';

/** Something that is true of all rows that matter at one place of a query. It is never true of `NULL`. */
export type Fact = { readonly column: Column } & (
  | { readonly type: 'same'; readonly other: Column }
  | { readonly type: 'constant'; readonly constants: readonly Constant[] }
  /** The column has one of the values that the result shows for it. */
  | { readonly type: 'shown' }
);

/** What follows if a condition is true. */
export function factsOf(condition: Expression | undefined): Fact[] {
  if (condition?.type === 'and') return condition.args.flatMap(factsOf);
  if (condition?.type === 'or') return commonTo(condition.args.map(factsOf));
  if (condition?.type !== 'equals') return [];
  const [first, ...others] = condition.args as [Expression, ...Expression[]];
  const [second, third] = others;
  const isReversed = first.type === 'constant' && second && !third;
  return isReversed ? equalityOf(second, [first]) : equalityOf(first, others);
}

function equalityOf(subject: Expression, others: readonly Expression[]): Fact[] {
  if (subject.type !== 'column' || !subject.column.kind) return [];
  const { column } = subject;
  const [other] = others;
  if (other?.type === 'column' && others.length === 1) {
    return other.column.kind === column.kind ? same(column, other.column) : [];
  }
  const constants = others.flatMap((one) =>
    one.type === 'constant' && (one.constant.type ?? column.kind) === column.kind ? [one.constant] : [],
  );
  return constants.length === others.length ? [{ type: 'constant', column, constants }] : [];
}

/** The columns that every branch of an `OR` fixes. */
function commonTo(branches: readonly Fact[][]): Fact[] {
  const fixed = branches.map((facts) => facts.filter((fact) => fact.type === 'constant'));
  return [...new Set(fixed[0]?.map(({ column }) => column))].flatMap((column) => {
    const lists = fixed.flatMap((facts) => facts.find((fact) => fact.column === column) ?? []);
    if (lists.length < branches.length) return [];
    return [{ type: 'constant', column, constants: lists.flatMap(({ constants }) => constants) }];
  });
}

function same(column: Column, other: Column): Fact[] {
  return [
    { type: 'same', column, other },
    { type: 'same', column: other, other: column },
  ];
}

/** What the inner joins in a relation make true of all its rows. */
export function factsWithin(relation: Relation): Fact[] {
  if (relation.type !== 'join' || relation.kind === 'full') return [];
  const { kind, left, right, on } = relation;
  return kind === 'left' ? factsWithin(left) : [...factsOf(on), ...factsWithin(left), ...factsWithin(right)];
}

/** Ties a block's outputs to the columns that they copy, if leaving out some of its rows does nothing to the others. */
export function factsThrough(block: Block): Fact[] {
  if (block.hasLimit || block.hasOffset || block.distinct === 'on' || block.isOpaque) return [];
  return block.columns.flatMap((output) => {
    const { expression } = output;
    return expression.type === 'column' && !expression.isOuter ? same(output, expression.column) : [];
  });
}

/** The column, and all that are equal to it. */
export function equalTo(column: Column, facts: readonly Fact[]): Set<Column> {
  const equal = new Set([column]);
  for (const one of equal)
    for (const fact of facts) if (fact.type === 'same' && fact.column === one) equal.add(fact.other);
  return equal;
}

/** Whether it leaves its column one value, which is known before the query runs. */
export function isOneConstant(fact: Fact): boolean {
  return fact.type === 'constant' && fact.constants.length === 1 && !fact.constants[0]!.isArray;
}

/** Whether a relation has at most one row, given `condition` and one value for each column outside it or in `pinned`. */
export function isSingle(relation: Relation, condition?: Expression, pinned: readonly Column[] = []): boolean {
  const pins = [...pinned, ...pinnedBy(condition, relation)];
  if (relation.type === 'table') {
    const names = relation.columns.filter((column) => pins.includes(column)).map(({ origin }) => origin!.shape.name);
    return relation.shape.uniqueKeys.some((key) => key.every((name) => names.includes(name)));
  }
  if (relation.type === 'join') {
    const { kind, left, right, on } = relation;
    return kind !== 'full' && isSingle(left, undefined, pins) && isSingle(right, on, pins);
  }
  if (relation.isOpaque) return false;
  const { columns, groups, from, where } = relation;
  for (const output of columns) {
    if (pins.includes(output) && output.expression.type === 'column') pins.push(output.expression.column);
  }
  const isOneGroup = groups.every((key) => key.type === 'column' && pins.includes(key.column));
  return !from || (relation.isAggregated && isOneGroup) || isSingle(from, where, pins);
}

function pinnedBy(condition: Expression | undefined, { columns }: Relation): Column[] {
  const inside = new Set<Column>(columns);
  const pins = (fact: Fact): boolean => isOneConstant(fact) || (fact.type === 'same' && !inside.has(fact.other));
  return factsOf(condition).flatMap((fact) => (inside.has(fact.column) && pins(fact) ? [fact.column] : []));
}
