import { LRUCache } from 'lru-cache';
import type { SqlParser } from '../shared/sql-parser.js';
import type { Catalog, Change } from './catalog.js';

/** What some SQL names. Either is `undefined` if it can't be told. */
export interface Statement {
  reads: Set<string> | undefined;
  changes: Change[] | undefined;
}

/** The fields that are read, of any node in a parse tree. */
interface Node {
  readonly relname?: string;
  readonly ctename?: string;
  readonly funcname?: readonly { String: { sval: string } }[];
  readonly kind?: string;
  readonly relation: { relname: string };
  readonly targetList?: readonly { ResTarget: { name: string } }[];
  readonly onConflictClause?: Pick<Node, 'targetList'>;
}

const MAX_STATEMENTS = 1000;
const MAX_CHARACTERS = 4_000_000;

const IS_STATEMENT = /^[A-Z]\w*Stmt$/;
const WRITES_NOTHING = /^(Select|Explain|VariableSet|VariableShow|ConstraintsSet|Lock|Notify|Vacuum)Stmt$/;
/** After a COMMIT or ROLLBACK sent as SQL, there is no telling what has become of earlier writes. */
const ENDS_NO_TRANSACTION = /^TRANS_STMT_(BEGIN|START|SAVEPOINT|RELEASE|ROLLBACK_TO)$/;

/** Tells the tables of raw SQL, with PostgreSQL's own parser. */
export class RawSql {
  private readonly statements = new LRUCache<string, Statement>({
    max: MAX_STATEMENTS,
    maxSize: MAX_CHARACTERS,
    sizeCalculation: (_statement, sql) => sql.length + 1,
    memoMethod: (sql) => this.analyse(sql),
  });

  constructor(
    private readonly parse: SqlParser,
    private readonly catalog: Catalog,
  ) {}

  statementOf(sql: string): Statement {
    return this.statements.memo(sql);
  }

  private analyse(sql: string): Statement {
    const tree = this.parse(sql);
    if (!tree) return { reads: undefined, changes: undefined };
    const statement: Statement = { reads: new Set(), changes: [] };
    const withNames: string[] = [];
    const visit = (type: string, node: Node): void => {
      if (node.relname !== undefined) statement.reads?.add(node.relname);
      if (node.ctename !== undefined) withNames.push(node.ctename);
      const functionName = node.funcname?.at(-1)?.String.sval;
      if (functionName !== undefined && this.catalog.mayRead(functionName)) statement.reads = undefined;
      if (functionName !== undefined && this.catalog.mayWrite(functionName)) statement.changes = undefined;
      const changes = IS_STATEMENT.test(type) ? changesOf(type, node) : [];
      if (changes) statement.changes?.push(...changes);
      else statement.reads = statement.changes = undefined;
      for (const [key, child] of Object.entries(node)) if (typeof child === 'object') visit(key, child as Node);
    };
    try {
      visit('', tree as Node);
    } catch {
      // It is nested too deeply, or has a node of another shape.
      return { reads: undefined, changes: undefined };
    }
    for (const name of withNames) if (!this.catalog.has(name)) statement.reads?.delete(name);
    return statement;
  }
}

function changesOf(type: string, node: Node): Change[] | undefined {
  const change = (kind: Change['kind'], targets?: Node['targetList']): Change => ({
    table: node.relation.relname,
    kind,
    columns: targets?.map(({ ResTarget }) => ResTarget.name),
  });
  switch (type) {
    case 'InsertStmt':
      return [change('insert'), change('update', node.onConflictClause?.targetList ?? [])];
    case 'UpdateStmt':
      return [change('update', node.targetList)];
    case 'DeleteStmt':
      return [change('delete')];
    case 'MergeStmt':
      return [change('update'), change('delete')];
    case 'RefreshMatViewStmt':
      return [change('insert')];
    case 'TransactionStmt':
      return ENDS_NO_TRANSACTION.test(node.kind ?? '') ? [] : undefined;
    default:
      return WRITES_NOTHING.test(type) ? [] : undefined;
  }
}
