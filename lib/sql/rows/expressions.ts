import type { A_Expr, ColumnRef, FuncCall, Node, SubLink } from 'libpg-query';
import { builtInName, constantOf, namesIn } from './constants.js';
import { type Block, type Expression, NotUnderstood } from './query.js';
import type { Schema } from './schema.js';
import { jsonOf, Scope } from './scope.js';

/** Nodes whose value follows from the nodes in them, in one row. */
const PLAIN = new Set([
  ...['A_Expr', 'BoolExpr', 'NullTest', 'BooleanTest', 'CaseExpr', 'CaseWhen', 'CoalesceExpr', 'MinMaxExpr'],
  ...['RowExpr', 'A_ArrayExpr', 'A_Indirection', 'A_Indices', 'CollateClause', 'TypeCast', 'SQLValueFunction'],
  ...['NamedArgExpr', 'SortBy', 'WindowDef', 'List', 'String', 'A_Const'],
]);

/** Resolves the names in expressions. */
export class Expressions {
  constructor(
    private readonly schema: Schema,
    private readonly subquery: (node: Node | undefined, outer: Scope) => Block,
  ) {}

  bind(node: Node, scope: Scope): Expression {
    const constant = constantOf(node);
    if (constant) return { type: 'constant', constant, args: [] };
    if ('ColumnRef' in node) return columnOf(node.ColumnRef, scope);
    if ('FuncCall' in node) return this.call(node.FuncCall, scope);
    if ('SubLink' in node) return this.link(node.SubLink, scope);
    const compared = 'A_Expr' in node && this.compared(node.A_Expr, scope);
    if (compared) return { type: 'equals', args: [...this.all(node.A_Expr.lexpr, scope), ...compared] };
    if (!PLAIN.has(Object.keys(node)[0]!)) throw new NotUnderstood();

    const args = this.all(Object.values(node), scope);
    if ('BoolExpr' in node && node.BoolExpr.boolop === 'AND_EXPR') return { type: 'and', args };
    if ('BoolExpr' in node && node.BoolExpr.boolop === 'OR_EXPR') return { type: 'or', args };
    const [first] = args;
    const isCollection = first?.type === 'aggregate' && first.collects;
    if ('CoalesceExpr' in node && isCollection && isEmptyArray(node.CoalesceExpr.args?.[1])) return first;
    return { type: 'other', args };
  }

  /** Each of the outermost nodes in a part of the tree. */
  all(part: unknown, scope: Scope): Expression[] {
    if (typeof part !== 'object' || part === null) return [];
    const isNode = /^[A-Z]/.test(Object.keys(part)[0] ?? '');
    return isNode ? [this.bind(part as Node, scope)] : Object.values(part).flatMap((inner) => this.all(inner, scope));
  }

  /** The right side of `=`, `IN` or `= ANY`. */
  private compared({ kind, name, rexpr }: A_Expr, scope: Scope): Expression[] | undefined {
    if (builtInName(name) !== '=' || !rexpr) return undefined;
    if (kind === 'AEXPR_OP') return [this.bind(rexpr, scope)];
    if (kind === 'AEXPR_IN') return this.all(Object.values(rexpr), scope);
    if (kind !== 'AEXPR_OP_ANY') return undefined;
    const constant = constantOf(rexpr);
    if (constant) return [{ type: 'constant', constant: { ...constant, isArray: true }, args: [] }];
    return 'A_ArrayExpr' in rexpr ? this.all(rexpr.A_ArrayExpr.elements, scope) : undefined;
  }

  private call(call: FuncCall, scope: Scope): Expression {
    const { block } = scope;
    const kind = call.over ? undefined : this.schema.functionKind(namesIn(call.funcname).at(-1)!);
    const name = builtInName(call.funcname) ?? '';
    const operands = [call.args, call.agg_order, call.agg_filter, call.over];
    if (kind === 'scalar') return scalarOf(call.func_variadic ? '' : name, this.all(operands, scope));
    if (kind === 'aggregate') {
      block.isAggregated = true;
      return {
        type: 'aggregate',
        // With no outer scope: an aggregate of an outer block's columns belongs to that block.
        args: this.all(operands, new Scope(block, scope.ranges)),
        collects: /^jsonb?_agg$/.test(name) && !call.agg_filter,
        counts: !call.agg_distinct && name !== 'min' && name !== 'max',
      };
    }
    block.isOpaque = true;
    block.conditions.push(...this.all(operands, scope));
    return { type: 'other', args: [] };
  }

  private link({ subLinkType, subselect, testexpr }: SubLink, scope: Scope): Expression {
    const form = subLinkType === 'EXPR_SUBLINK' ? 'value' : subLinkType === 'EXISTS_SUBLINK' ? 'exists' : 'other';
    return { type: 'subquery', form, block: this.subquery(subselect, scope), args: this.all(testexpr, scope) };
  }
}

/** Whether it ends in `*`. */
export function isStar({ fields = [] }: ColumnRef): boolean {
  return fields.some((field) => 'A_Star' in field);
}

function columnOf(reference: ColumnRef, scope: Scope): Expression {
  const names = namesIn(reference.fields);
  return isStar(reference) ? scope.row(names) : scope.resolve(names);
}

/** Sees through the functions by which libraries nest related rows in a result. */
function scalarOf(name: string, args: readonly Expression[]): Expression {
  if (/^(to_jsonb?|row_to_json)$/.test(name) && args.length === 1 && args[0]!.type === 'json') return args[0]!;
  if (/^jsonb?_build_array$/.test(name)) return jsonOf([...args.keys()], args);
  const keys = args.filter((_, index) => index % 2 === 0).map(textOf);
  const values = args.filter((_, index) => index % 2 === 1);
  return /^jsonb?_build_object$/.test(name) && !keys.includes(undefined)
    ? jsonOf(keys, values)
    : { type: 'other', args };
}

function textOf(expression: Expression): string | undefined {
  if (expression.type !== 'constant' || expression.constant.type) return undefined;
  const { value } = expression.constant;
  return 'literal' in value ? (value.literal ?? undefined) : undefined;
}

function isEmptyArray(node: Node | undefined): boolean {
  if (node && 'TypeCast' in node) return isEmptyArray(node.TypeCast.arg);
  return node !== undefined && 'A_Const' in node && node.A_Const.sval?.sval === '[]';
}
