import type { Alias, JoinExpr, Node, RangeVar, SelectStmt, WithClause } from 'libpg-query';
import { namesIn } from './constants.js';
import { Expressions, isStar } from './expressions.js';
import {
  type Block,
  type Column,
  type Expression,
  type Join,
  NotUnderstood,
  type Output,
  type Relation,
  type Table,
  Use,
} from './query.js';
import type { Schema } from './schema.js';
import { type Range, refer, Scope } from './scope.js';

/** Tables and subqueries in one query. A `WITH` query counts anew wherever it is used. */
const MAX_RELATIONS = 200;

const CLAUSES = new Set([
  ...['withClause', 'distinctClause', 'targetList', 'fromClause', 'whereClause', 'groupClause', 'havingClause'],
  ...['windowClause', 'sortClause', 'limitCount', 'limitOffset', 'limitOption', 'op', 'all', 'larg', 'rarg'],
]);

/** An item of a `FROM`, and the names that it brings. */
interface Item {
  readonly relation: Relation;
  readonly ranges: readonly Range[];
}

/** Resolves the names in a statement. Throws `NotUnderstood` for all but a `SELECT` made of parts that the rules know. */
export function bind(statement: Node | undefined, schema: Schema): { block: Block; tables: Table[] } {
  const seen: Relation[] = [];
  const block = new Binder(schema, seen, new Map()).subquery(statement);
  return { block, tables: seen.filter((relation) => relation.type === 'table') };
}

/** Binds the part of a statement in which the `WITH` queries in `named` can be seen. */
class Binder {
  private readonly expressions: Expressions;

  constructor(
    private readonly schema: Schema,
    private readonly seen: Relation[],
    private readonly named: ReadonlyMap<string, () => Block>,
  ) {
    this.expressions = new Expressions(schema, (node, outer) => this.subquery(node, outer));
  }

  subquery(node: Node | undefined, outer?: Scope): Block {
    if (!node || !('SelectStmt' in node)) throw new NotUnderstood();
    return this.with(node.SelectStmt.withClause).select(node.SelectStmt, outer);
  }

  private with({ ctes = [], recursive }: WithClause = {}): Binder {
    return ctes.reduce<Binder>((binder, node) => {
      const { ctename, ctequery, aliascolnames } = 'CommonTableExpr' in node ? node.CommonTableExpr : {};
      if (recursive || !ctename || !ctequery || !('SelectStmt' in ctequery)) throw new NotUnderstood();
      const use = (): Block => renamed(binder.subquery(ctequery), aliascolnames);
      return new Binder(this.schema, this.seen, new Map(binder.named).set(ctename, use));
    }, this);
  }

  private select(select: SelectStmt, outer: Scope | undefined): Block {
    if (Object.keys(select).some((clause) => !CLAUSES.has(clause))) throw new NotUnderstood();
    const block: Block = { type: 'block', columns: [], groups: [], order: [], conditions: [], outerColumns: [] };
    this.count(block);
    const empty = new Scope(block, [], outer);
    const scope = select.larg ? this.setOperation(select, empty) : this.from(select.fromClause ?? [], empty);
    const { expressions } = this;

    for (const target of select.targetList ?? []) block.columns.push(...this.outputs(target, scope));
    block.where = select.whereClause && expressions.bind(select.whereClause, scope);
    for (const node of select.groupClause ?? []) block.groups.push(...this.key(node, scope, 'input'));
    for (const node of select.sortClause ?? []) {
      block.order.push(...this.key('SortBy' in node ? node.SortBy.node! : node, scope, 'output'));
    }
    for (const node of select.distinctClause ?? []) {
      block.distinct = Object.keys(node).length === 0 ? 'rows' : 'on';
      if (block.distinct === 'on') block.conditions.push(...this.key(node, scope, 'output'));
    }
    const conditions = [select.havingClause, select.windowClause, select.limitCount, select.limitOffset];
    block.conditions.push(...expressions.all(conditions, scope));
    block.hasLimit = select.limitCount !== undefined;
    block.hasOffset = select.limitOffset !== undefined;
    if (select.groupClause || select.havingClause) block.isAggregated = true;
    return block;
  }

  /** As a block that looks at every column of both sides. */
  private setOperation({ larg, rarg }: SelectStmt, scope: Scope): Scope {
    const { block } = scope;
    const left = this.subquery({ SelectStmt: larg! }, scope);
    const right = this.subquery({ SelectStmt: rarg! }, scope);
    block.from = joinOf('full', left, right);
    block.isOpaque = true;
    block.conditions.push(...block.from.columns.map((column) => refer({ column })));
    block.columns.push(...left.columns.map(({ name }) => outputOf(name, { type: 'other', args: [] })));
    return scope;
  }

  private from(nodes: readonly Node[], empty: Scope): Scope {
    const { block } = empty;
    return nodes.reduce((scope, node) => {
      const { relation, ranges } = this.item(node, scope);
      block.from = block.from ? joinOf('inner', block.from, relation) : relation;
      return scope.seeing([...scope.ranges, ...ranges]);
    }, empty);
  }

  /** `before` has what `LATERAL` can see. */
  private item(node: Node, before: Scope): Item {
    if ('JoinExpr' in node) return this.join(node.JoinExpr, before);
    if ('RangeVar' in node) {
      const { relname, schemaname, alias } = node.RangeVar;
      const named = schemaname ? undefined : this.named.get(relname!);
      return itemOf(named ? named() : this.table(node.RangeVar), alias, relname, schemaname);
    }
    if (!('RangeSubselect' in node)) throw new NotUnderstood();
    const { subquery, lateral, alias } = node.RangeSubselect;
    return itemOf(this.subquery(subquery, lateral ? before : before.seeing([])), alias);
  }

  private join({ jointype, larg, rarg, quals, isNatural, usingClause, alias }: JoinExpr, before: Scope): Item {
    if (isNatural || usingClause || alias) throw new NotUnderstood();
    const left = this.item(larg!, before);
    const right = this.item(rarg!, before.seeing([...before.ranges, ...left.ranges]));
    const ranges = [...left.ranges, ...right.ranges];
    const on = quals && this.expressions.bind(quals, before.seeing(ranges));
    if (jointype === 'JOIN_RIGHT') return { relation: joinOf('left', right.relation, left.relation, on), ranges };
    const kind = jointype === 'JOIN_INNER' ? 'inner' : jointype === 'JOIN_LEFT' ? 'left' : 'full';
    return { relation: joinOf(kind, left.relation, right.relation, on), ranges };
  }

  private table(name: RangeVar): Table {
    const shape = this.schema.relation(name);
    if (!shape) throw new NotUnderstood();
    const table: Table = { type: 'table', shape, columns: [] };
    this.count(table);
    for (const column of shape.columns) {
      table.columns.push({ name: column.name, kind: column.kind, origin: { table, shape: column }, use: Use.None });
    }
    return table;
  }

  private outputs(target: Node, scope: Scope): Output[] {
    const { name, val } = 'ResTarget' in target ? target.ResTarget : {};
    if (!val) throw new NotUnderstood();
    if ('ColumnRef' in val && isStar(val.ColumnRef)) {
      return scope.expand(namesIn(val.ColumnRef.fields)).map((one) => outputOf(one.name, one.expression));
    }
    return [outputOf(name ?? defaultNameOf(val), this.expressions.bind(val, scope))];
  }

  /** What to sort or group by. A number means an output, and so may a bare name, which is looked for `first` there or among the inputs. */
  private key(node: Node, scope: Scope, first: 'input' | 'output'): Expression[] {
    const outputs = scope.block.columns;
    const place = 'A_Const' in node ? node.A_Const.ival?.ival : undefined;
    if (place) return outputs.slice(place - 1, place).map((column) => refer({ column }));
    const [name, ...more] = 'ColumnRef' in node && !isStar(node.ColumnRef) ? namesIn(node.ColumnRef.fields) : [];
    if (name === undefined || more.length > 0 || (first === 'input' && scope.columnsNamed(name).length > 0)) {
      return [this.expressions.bind(node, scope)];
    }
    const named = outputs.filter((column) => column.name === name);
    if (named.length > 0) return named.map((column) => refer({ column }));
    // It may be the name that PostgreSQL gives one of these.
    const unnamed = outputs.filter((column) => column.name === undefined);
    return [...unnamed.map((column) => refer({ column })), scope.resolve([name])];
  }

  private count(relation: Relation): void {
    if (this.seen.push(relation) > MAX_RELATIONS) throw new NotUnderstood();
  }
}

function joinOf(kind: Join['kind'], left: Relation, right: Relation, on?: Expression): Join {
  return { type: 'join', kind, left, right, on, columns: [...left.columns, ...right.columns] };
}

function itemOf(relation: Table | Block, alias: Alias | undefined, name?: string, schema?: string): Item {
  const { columns } = renamed(relation, alias?.colnames);
  return { relation, ranges: [alias ? { name: alias.aliasname, columns } : { name, schema, columns }] };
}

function renamed<Named extends { columns: Column[] }>(relation: Named, nodes: readonly Node[] | undefined): Named {
  const names = namesIn(nodes);
  relation.columns.forEach((column, index) => (column.name = names[index] ?? column.name));
  return relation;
}

function outputOf(name: string | undefined, expression: Expression): Output {
  const { kind, origin } = expression.type === 'column' ? expression.column : {};
  return { name, kind, origin, expression, use: Use.None };
}

/** PostgreSQL's name for an output that has no `AS`, where that is plain to see. */
function defaultNameOf(node: Node | undefined): string | undefined {
  if (!node) return undefined;
  if ('TypeCast' in node) return defaultNameOf(node.TypeCast.arg);
  if ('FuncCall' in node) return namesIn(node.FuncCall.funcname).at(-1);
  return 'ColumnRef' in node ? namesIn(node.ColumnRef.fields).at(-1) : undefined;
}
