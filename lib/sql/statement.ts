import type { DoStmt, FuncCall, Node, RangeVar, TransactionStmt, VariableSetStmt } from 'libpg-query';
import { LRUCache } from 'lru-cache';
import type { SqlParser } from './parser.js';
import { type Setting, settingsIn } from './routine.js';

/** How rows change, which decides the foreign keys that carry it on. An update without `columns` may set any. */
export interface Change {
  readonly kind: 'insert' | 'update' | 'delete' | 'any';
  readonly columns?: readonly string[];
}

/** What the text of one statement says. */
export interface Statement {
  readonly reads: RangeVar[];
  readonly changes: [RangeVar, Change][];
  readonly functions: string[];
  /** Its `WITH` queries, which look like relations where they are used. */
  readonly localNames: string[];
  readonly settings: Setting[];
  /** The setting that it resets, or `all`. */
  resets?: string;
  control?: TransactionStmt;
  /** Set if it may do more than it names. Each implies those before it. */
  unseen?: 'reads' | 'writes' | 'schema';
  /** All that it changes are the rows that its result counts. */
  isCounted?: boolean;
}

const MAX_TEXTS = 5000;
const MAX_CHARACTERS = 4_000_000;

/** Statements that do nothing to rows, but for what the nodes inside them do. */
const TRANSPARENT =
  /^(Select|Explain|DeclareCursor|ClosePortal|ConstraintsSet|VariableShow|Notify|Listen|Unlisten|CheckPoint|Deallocate)Stmt$/;
/** Fields that name relations without reading them: `FOR UPDATE OF` even names aliases. */
const SKIPPED = /^(lockedRels|(Lock|Vacuum|Reindex)Stmt)$/;
/** What ORMs write anew for each query: lists of numbers and parameters, and the bounds of a page. */
const VARYING = / (IN|VALUES) \((?:[$\d, ]|DEFAULT|\), ?\()+\)| (LIMIT|OFFSET) \d+/gi;
/** Sequelize's `findOrCreate` runs its `INSERT` in a function that it makes and drops, which changes no schema. */
const WRAPPED_INSERT =
  /^CREATE OR REPLACE FUNCTION pg_temp\.testfunc\([^$]* AS (\$func_\w+\$) BEGIN (INSERT .*) INTO response; EXCEPTION [^;]*; END \1 LANGUAGE plpgsql; SELECT [^;]*; DROP FUNCTION IF EXISTS pg_temp\.testfunc\(\);$/s;

/** Gives the statements in a text, which it parses once. A text that is missing or can't be parsed may write anything. */
export function statementReader(parse: SqlParser): (sql: string | undefined) => readonly Statement[] {
  const unreadable: Statement[] = [{ ...blank(), unseen: 'writes' }];
  const known = new LRUCache<string, Statement[]>({
    max: MAX_TEXTS,
    maxSize: MAX_CHARACTERS,
    sizeCalculation: (_, sql) => sql.length + 1,
    memoMethod(sql) {
      const tree = parse(sql || ';');
      return tree ? (tree.stmts ?? []).map(({ stmt }) => statementOf(stmt!)) : unreadable;
    },
  });
  return (sql) =>
    typeof sql === 'string' ? known.memo(sql.replace(WRAPPED_INSERT, '$2').replace(VARYING, ' $1$2 (0)')) : unreadable;
}

function blank(): Statement {
  return { reads: [], changes: [], functions: [], localNames: [], settings: [] };
}

function statementOf(root: Node): Statement {
  if ('DoStmt' in root) return { ...blank(), unseen: 'schema', settings: settingsIn(bodyOf(root.DoStmt)) };
  const statement = blank();
  const queue: object[] = [root];
  for (const node of queue) {
    for (const [key, child] of Object.entries(node) as [string, unknown][]) {
      if (typeof child !== 'object' || child === null || SKIPPED.test(key)) continue;
      const isUnknown = /^[A-Z]/.test(key) && !visit(node as Node, statement) && key.endsWith('Stmt');
      if (key === 'intoClause' || (isUnknown && !TRANSPARENT.test(key))) return { ...blank(), unseen: 'schema' };
      queue.push(child);
    }
  }
  const targets = new Set(statement.changes.map(([relation]) => relation));
  statement.isCounted = targets.size === 1 && /^(Insert|Update|Delete|Merge)Stmt$/.test(Object.keys(root)[0]!);
  return statement;
}

/** Not the whole text, where a migration may also give a function a search path of its own. */
function bodyOf({ args = [] }: DoStmt): string {
  const texts = args.map((option) => ('DefElem' in option ? option.DefElem.arg : undefined));
  return texts.map((text) => (text && 'String' in text ? text.String.sval : '')).join(' ');
}

/** Notes what a node means, and says whether it is of a type that means something. */
function visit(node: Node, statement: Statement): boolean {
  const write = (relation: RangeVar | undefined, kind: Change['kind'], targets?: Node[], isRead = true): void => {
    const columns = targets?.flatMap((target) => ('ResTarget' in target ? target.ResTarget.name! : []));
    statement.changes.push([relation!, { kind, columns }]);
    if (isRead) statement.reads.push(relation!);
  };

  if ('RangeVar' in node) statement.reads.push(node.RangeVar);
  else if ('CommonTableExpr' in node) statement.localNames.push(node.CommonTableExpr.ctename!);
  else if ('FuncCall' in node) visitCall(node.FuncCall, statement);
  else if ('InsertStmt' in node) {
    const { relation, onConflictClause: conflict, returningClause } = node.InsertStmt;
    write(relation, 'insert', undefined, Boolean(conflict ?? returningClause));
    if (conflict?.targetList) write(relation, 'update', conflict.targetList);
  } else if ('UpdateStmt' in node) write(node.UpdateStmt.relation, 'update', node.UpdateStmt.targetList);
  else if ('DeleteStmt' in node) write(node.DeleteStmt.relation, 'delete');
  else if ('MergeStmt' in node) write(node.MergeStmt.relation, 'any');
  else if ('RefreshMatViewStmt' in node) write(node.RefreshMatViewStmt.relation, 'insert');
  else if ('CopyStmt' in node) {
    const { relation, is_from: isWrite } = node.CopyStmt;
    if (isWrite) write(relation, 'insert');
    else if (relation) statement.reads.push(relation);
  } else if ('TruncateStmt' in node) {
    // That follows every foreign key, whatever its ON DELETE.
    if (node.TruncateStmt.behavior === 'DROP_CASCADE') statement.unseen = 'writes';
    for (const one of node.TruncateStmt.relations ?? []) if ('RangeVar' in one) write(one.RangeVar, 'delete');
  } else if ('TransactionStmt' in node) {
    if (node.TransactionStmt.kind === 'TRANS_STMT_COMMIT_PREPARED') statement.unseen = 'writes';
    else statement.control = node.TransactionStmt;
  } else if ('CallStmt' in node) {
    statement.unseen = 'writes';
    visitCall(node.CallStmt.funccall!, statement);
  } else if ('ExecuteStmt' in node) statement.unseen = 'writes';
  else if ('FetchStmt' in node) statement.unseen = 'reads';
  else if ('VariableSetStmt' in node) visitSet(node.VariableSetStmt, statement);
  else if ('DiscardStmt' in node) statement.resets = node.DiscardStmt.target === 'DISCARD_ALL' ? 'all' : undefined;
  else return false;
  return true;
}

function visitCall({ funcname = [], args = [], funcformat }: FuncCall, statement: Statement): void {
  const last = funcname.at(-1)!;
  const name = 'String' in last ? last.String.sval! : '';
  // Such as `extract(… FROM …)`, which an older server runs under another name.
  if (funcformat !== 'COERCE_SQL_SYNTAX') statement.functions.push(name);
  if (name !== 'set_config') return;
  const [setting, , isLocal] = args.map(argumentOf);
  statement.settings.push({
    name: typeof setting === 'boolean' ? name : (setting ?? name),
    isLocal: typeof isLocal === 'string' ? isLocal === 'true' : (isLocal ?? false),
  });
}

/** A constant, or the number of a parameter. */
function argumentOf(node: Node): string | boolean | number | undefined {
  if ('TypeCast' in node) return argumentOf(node.TypeCast.arg!);
  if ('ParamRef' in node) return node.ParamRef.number;
  return 'A_Const' in node ? (node.A_Const.sval?.sval ?? node.A_Const.boolval?.boolval) : undefined;
}

function visitSet({ kind, name = 'all', is_local: isLocal = false }: VariableSetStmt, statement: Statement): void {
  if (kind === 'VAR_SET_VALUE' || name === 'TRANSACTION SNAPSHOT' || isLocal)
    statement.settings.push({ name, isLocal });
  else if (kind !== 'VAR_SET_MULTI' && kind !== 'VAR_SET_CURRENT') statement.resets = name;
}
