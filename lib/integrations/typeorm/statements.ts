import type { Node, RangeVar, TransactionStmt } from 'libpg-query';
import type { SqlParser } from '../shared/sql-parser.js';

/** How a statement changes a table, which decides the foreign keys that carry the change on. */
export type Change = 'insert' | 'update' | 'delete';

/** What the text of one statement says. */
export interface Statement {
  /** Every relation that it names, and every function, as `name()`. */
  readonly names: Set<string>;
  /** Its `WITH` queries, which look like relations where they are used. */
  readonly localNames: Set<string>;
  readonly changes: [relation: string, change: Change][];
  /** Set if it may do more than it names. Each implies those before it. */
  unseen?: 'reads' | 'writes' | 'schema';
  control?: TransactionStmt;
}

/** Statements that do nothing to rows, but for what the nodes inside them do. */
const TRANSPARENT = new Set(
  [
    ...['Select', 'Explain', 'DeclareCursor', 'ClosePortal', 'Lock', 'ConstraintsSet', 'VariableSet', 'VariableShow'],
    ...['Notify', 'Listen', 'Unlisten', 'Vacuum', 'Reindex', 'CheckPoint', 'Discard', 'Deallocate'],
  ].map((name) => `${name}Stmt`),
);

/** What the ORM writes anew for each query: lists of numbers and parameters, and the bounds of a page. */
const VARYING = / (IN|VALUES) \((?:[$\d, ]|DEFAULT|\), \()+\)| (LIMIT|OFFSET) \d+/g;

/** SQL that names the same tables, and is alike for more queries. */
export function normalize(sql: string): string {
  return sql.replace(VARYING, ' $1$2 (0)');
}

/** One for each statement in the text. SQL that can't be parsed may write anything. */
export function statementsIn(sql: string, parse: SqlParser): Statement[] {
  const result = parse(sql || ';');
  return result ? (result.stmts ?? []).map(({ stmt }) => statementOf(stmt)) : [{ ...blank(), unseen: 'writes' }];
}

function blank(): Statement {
  return { names: new Set(), localNames: new Set(), changes: [] };
}

function statementOf(root: Node | undefined): Statement {
  const statement = blank();
  const queue: object[] = root ? [root] : [];
  for (const node of queue) {
    for (const [key, child] of Object.entries(node) as [string, unknown][]) {
      // `FOR UPDATE OF` names aliases as if they were relations.
      if (typeof child !== 'object' || child === null || key === 'lockedRels') continue;
      if (key === 'intoClause' || (/^[A-Z]/.test(key) && !visit(node as Node, statement) && isUnknown(key))) {
        return { ...blank(), unseen: 'schema' };
      }
      queue.push(child);
    }
  }
  return statement;
}

function isUnknown(type: string): boolean {
  return type.endsWith('Stmt') && !TRANSPARENT.has(type);
}

/** Notes what a node means, and says whether it is of a type that means something. */
function visit(node: Node, statement: Statement): boolean {
  const { names, localNames, changes } = statement;
  const change = (relation: RangeVar | undefined, how: Change): void => {
    if (!relation?.relname) return;
    names.add(relation.relname);
    changes.push([relation.relname, how]);
  };

  if ('RangeVar' in node) names.add(node.RangeVar.relname!);
  else if ('FuncCall' in node) names.add(`${textOf(node.FuncCall.funcname?.at(-1))}()`);
  else if ('CommonTableExpr' in node) localNames.add(node.CommonTableExpr.ctename!);
  else if ('InsertStmt' in node)
    change(node.InsertStmt.relation, node.InsertStmt.onConflictClause ? 'update' : 'insert');
  else if ('UpdateStmt' in node) change(node.UpdateStmt.relation, 'update');
  else if ('DeleteStmt' in node) change(node.DeleteStmt.relation, 'delete');
  else if ('MergeStmt' in node) change(node.MergeStmt.relation, 'delete');
  else if ('CopyStmt' in node) change(node.CopyStmt.relation, 'insert');
  else if ('RefreshMatViewStmt' in node) change(node.RefreshMatViewStmt.relation, 'insert');
  else if ('FetchStmt' in node) statement.unseen = 'reads';
  else if ('CallStmt' in node || 'ExecuteStmt' in node) statement.unseen = 'writes';
  else if ('TruncateStmt' in node) {
    // That follows every foreign key, whatever its ON DELETE.
    if (node.TruncateStmt.behavior === 'DROP_CASCADE') statement.unseen = 'writes';
    for (const one of node.TruncateStmt.relations ?? []) if ('RangeVar' in one) change(one.RangeVar, 'delete');
  } else if ('TransactionStmt' in node) {
    if (node.TransactionStmt.kind === 'TRANS_STMT_COMMIT_PREPARED') statement.unseen = 'writes';
    else statement.control = node.TransactionStmt;
  } else return false;
  return true;
}

function textOf(node: Node | undefined): string | undefined {
  return node && 'String' in node ? node.String.sval : undefined;
}
