import type { TransactionStmt } from 'libpg-query';
import { LRUCache } from 'lru-cache';
import type { SqlParser } from '../shared/sql-parser.js';
import type { Catalog } from './catalog.js';
import { normalize, type Statement, statementsIn } from './statements.js';

/** What one statement means for the cache. */
export interface Effect {
  /** The tags of a load that runs it. */
  readonly reads: readonly string[];
  /** The tags that it invalidates, once committed. */
  readonly writes: readonly string[];
  /** Why its tables can't be told, if they can't. */
  readonly doubt?: string;
  readonly changesSchema: boolean;
  readonly control?: TransactionStmt;
}

const MAX_STATEMENTS = 5000;
const MAX_CHARACTERS = 4_000_000;

/** Every load that runs a query has this tag, and a write to tables that can't be told invalidates it. */
export function wildcardOf(prefix: string): string {
  return `${prefix}*`;
}

/** Turns SQL into tags, by one state of the catalog. */
export class TableTags {
  private readonly watched: Set<string> | undefined;
  private readonly effects = new LRUCache<string, Effect[]>({
    max: MAX_STATEMENTS,
    maxSize: MAX_CHARACTERS,
    sizeCalculation: (_, sql) => sql.length + 1,
    memoMethod: (sql) => statementsIn(sql, this.parse).map((statement) => this.effectOf(statement)),
  });

  /** Without `tables`, all are watched. */
  constructor(
    readonly catalog: Catalog,
    private readonly parse: SqlParser,
    private readonly prefix: string,
    tables: readonly string[] | undefined,
  ) {
    // Through the parser, which cuts a long name short as the server does.
    const names = tables?.flatMap((table) => [
      ...statementsIn(`TABLE "${table.replaceAll('"', '""')}"`, parse)[0]!.names,
    ]);
    this.watched = names && new Set(catalog.readBy(names));
  }

  /** One for each statement in the text. */
  effectsOf(sql: string): Effect[] {
    return this.effects.memo(normalize(sql));
  }

  private effectOf({ names, localNames, changes, unseen, control }: Statement): Effect {
    const { catalog } = this;
    const wildcard = wildcardOf(this.prefix);
    const read = catalog.readBy(names);
    const changed = changes.flatMap(([relation, change]) => catalog.changedBy(relation, change));
    const unknown = read.filter((name) => !catalog.has(name) && !localNames.has(name));
    const writers = catalog.select('writes', read);
    const [opaque] = [...writers, ...catalog.select('reads', read), ...unknown];
    const mayWriteAnything =
      (unseen !== undefined && unseen !== 'reads') ||
      writers.length > 0 ||
      unknown.some((name) => name.endsWith('()')) ||
      changed.some((name) => !catalog.has(name));
    return {
      reads: [wildcard, ...this.tagsOf(read)],
      writes: mayWriteAnything ? [wildcard] : this.tagsOf(changed),
      doubt: unseen ? 'a statement that is no plain query' : opaque && JSON.stringify(opaque),
      changesSchema: unseen === 'schema',
      control,
    };
  }

  private tagsOf(names: readonly string[]): string[] {
    const tables = this.catalog.select('table', names).filter((table) => this.watched?.has(table) ?? true);
    return tables.map((table) => this.prefix + table);
  }
}
