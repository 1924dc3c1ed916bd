/**
 * Works from the result back to the tables. It notes on each column how it is used and where the result shows it, and
 * gathers for each table what is true of its rows that matter.
 */
import { type Fact, factsOf, factsThrough, factsWithin, isSingle } from './facts.js';
import {
  type Block,
  type Column,
  EACH,
  type Expression,
  type Join,
  type Path,
  type Relation,
  type Table,
  Use,
} from './query.js';

/** What is asked of a relation. */
interface Demand {
  /** How much it matters that a row comes once or several times. */
  readonly repeats: Use;
  readonly facts: readonly Fact[];
}

/** Where an expression stands. */
interface Place {
  readonly facts: readonly Fact[];
  readonly mark: (column: Column, use: Use) => void;
  /** Rises to the use of the aggregates there that count repeated rows. */
  counted: Use;
}

/** Leaves out the tables that can't change the result. */
export function traceUses(top: Block): Map<Table, readonly Fact[]> {
  const tracer = new Tracer(top);
  top.columns.forEach((output, field) => Object.assign(output, { use: Use.Shown, path: [field] }));
  tracer.block(top, { repeats: Use.Shown, facts: [] });
  return tracer.tables;
}

class Tracer {
  readonly tables = new Map<Table, readonly Fact[]>();

  constructor(private readonly top: Block) {}

  /** Its outputs have their uses by now. */
  block(block: Block, demand: Demand): void {
    const facts = [...demand.facts, ...factsThrough(block), ...factsOf(block.where)];
    // An aggregate has a row even if none passes the WHERE.
    const isFiltered = !block.isAggregated && !block.isOpaque;
    const place: Place = { facts: isFiltered ? facts : demand.facts, mark, counted: Use.None };
    // The order of a subquery can decide what an outer LIMIT leaves.
    const showsAll = block === this.top && !block.hasLimit && !block.hasOffset && block.distinct !== 'on';

    if (block.where) this.expression(block.where, Use.Decides, { ...place, facts });
    for (const key of block.order) this.expression(key, showsAll ? Use.Shown : Use.Decides, place);
    for (const one of [...block.groups, ...block.conditions]) this.expression(one, Use.Decides, place);
    for (const { expression, use, path } of block.columns) {
      this.expression(expression, block.distinct === 'rows' ? Use.Decides : use, place, path);
    }
    if (block.from) this.relation(block.from, { repeats: this.repeatsIn(block, demand, place), facts });
  }

  private repeatsIn(block: Block, { repeats }: Demand, { counted }: Place): Use {
    if (block.isOpaque) return Use.Decides;
    if (block.isAggregated) return counted;
    if (block.distinct) return Use.None;
    // All that comes before the outermost LIMIT is shown. What an OFFSET skips is not.
    return block.hasOffset || (block.hasLimit && block !== this.top) ? Use.Decides : repeats;
  }

  /** `use` is that of the relation as a whole, which a lateral subquery hands on to the columns that it names. */
  private relation(relation: Relation, demand: Demand, use = Use.Decides): void {
    if (relation.type === 'table') this.tables.set(relation, demand.facts);
    else if (relation.type === 'join') this.join(relation, demand);
    else {
      for (const column of relation.outerColumns) mark(column, use);
      this.block(relation, demand);
    }
  }

  /** The right side goes first, since it uses the left. */
  private join({ kind, left, right, on }: Join, demand: Demand): void {
    const repeats = isSingle(right, on) ? Use.None : demand.repeats;
    // A left join drops no row, so its right side matters only as far as its columns do, and the rows that it adds.
    const use = kind === 'left' ? right.columns.reduce((most, column) => max(most, column.use), repeats) : Use.Decides;
    if (use !== Use.None) {
      const isRight = new Set<Column>(right.columns);
      const markSide = (column: Column): void => mark(column, isRight.has(column) ? Use.Decides : use);
      if (on) this.expression(on, Use.Decides, { facts: demand.facts, mark: markSide, counted: Use.None });
      const matched = kind === 'full' ? [] : [...factsOf(on), ...factsWithin(left)];
      this.relation(right, { ...demand, facts: [...demand.facts, ...matched, ...shownFor(use, left.columns)] }, use);
    }
    this.relation(left, kind === 'inner' ? { ...demand, facts: [...demand.facts, ...factsOf(on)] } : demand);
  }

  private expression(expression: Expression, use: Use, place: Place, path?: Path): void {
    if (use === Use.None) return;
    expression.args.forEach((arg, index) => {
      const step = stepTo(expression, index);
      this.expression(arg, use, place, path && step !== undefined ? [...path, step] : undefined);
    });
    if (expression.type === 'aggregate' && expression.counts) place.counted = max(place.counted, use);
    if (expression.type === 'subquery') this.subquery(expression, use, place, path);
    // An outer column is marked where its own block meets the subquery, which may have no row to show it in.
    if (expression.type === 'column' && !expression.isOuter) {
      place.mark(expression.column, use);
      expression.column.path ??= path;
    }
  }

  private subquery({ block, form }: Expression & { type: 'subquery' }, use: Use, place: Place, path?: Path): void {
    for (const column of block.outerColumns) place.mark(column, use);
    for (const output of form === 'exists' ? [] : block.columns) {
      mark(output, use);
      if (form === 'value') output.path = path;
    }
    const facts = [...place.facts, ...shownFor(use, block.outerColumns)];
    this.block(block, { repeats: form === 'exists' ? Use.None : Use.Decides, facts });
  }
}

/** What merely adds to the rows that are shown matters only for those. */
function shownFor(use: Use, columns: readonly Column[]): Fact[] {
  return use === Use.Shown ? columns.map((column) => ({ type: 'shown', column })) : [];
}

/** Where the value of an expression holds one of its operands, if it does. */
function stepTo(expression: Expression, index: number): string | number | typeof EACH | undefined {
  if (expression.type === 'json') return expression.keys[index];
  return expression.type === 'aggregate' && expression.collects && index === 0 ? EACH : undefined;
}

function mark(column: Column, use: Use): void {
  column.use = max(column.use, use);
}

function max(one: Use, other: Use): Use {
  return one > other ? one : other;
}
