/**
 * Tags by row, for a read. bind.ts resolves the names in its SQL, uses.ts finds what each column is used for, and
 * rules.ts turns that into ways to depend on each table. This file takes the narrowest that the read's values allow.
 */
import { LRUCache } from 'lru-cache';
import type { Shape } from '../follow/followed-tables.js';
import type { SqlParser } from '../parser.js';
import type { TableTags } from '../table-tags.js';
import { bind } from './bind.js';
import { keyValues, type Read } from './key-values.js';
import { NotUnderstood } from './query.js';
import { dependenciesOn, type Dependency } from './rules.js';
import { schemaOf } from './schema.js';
import { everyRowTag, keyTag } from './tags.js';
import { traceUses } from './uses.js';

export type { Read };

/** How many rows the queries of one load may name. Every read of its entry from the store checks each of them. */
const MAX_ROW_TAGS = 500;

const MAX_PLANS = 5000;
const MAX_CHARACTERS = 4_000_000;

/** What can be said of a text of SQL before it runs. */
interface Plan {
  /** The names of its result's fields, where they are known. */
  readonly fields: readonly (string | undefined)[];
  /** For each mention of a table or view, the tables that it reads, and the ways to depend on less. */
  readonly mentions: readonly { readonly tables: readonly string[]; readonly ways: readonly Dependency[] }[];
}

const NO_PLAN: Plan = { fields: [], mentions: [] };

/** Kept apart from any one catalog, since a load may outlast it. */
const rowsOfLoads = new WeakMap<object, Set<string>>();

/** Turns reads into tags by row, by one state of the catalog and of what is followed. */
export class RowTags {
  private readonly plans = new LRUCache<string, Plan, () => Plan>({
    max: MAX_PLANS,
    maxSize: MAX_CHARACTERS,
    sizeCalculation: (_, key) => key.length,
    memoMethod: (_key, _stale, { context }) => context(),
  });

  constructor(
    readonly tags: TableTags,
    readonly shape: Shape,
    private readonly parse: SqlParser,
  ) {}

  /** By a table's tag, the tags that `load` takes in its place. A table that is left out is depended on whole. */
  of(read: Read, load: object, path: readonly string[] | undefined): Map<string, string[]> {
    const key = JSON.stringify(path ?? null) + read.text;
    const plan = this.plans.memo(key, { context: () => this.planOf(read.text, path) });
    const byTable = new Map<string, string[]>();
    if (!fits(plan, read)) return byTable;
    const named = rowsOfLoads.get(load) ?? new Set();
    rowsOfLoads.set(load, named);

    const whole: string[] = [];
    for (const { tables, ways } of plan.mentions) {
      const table = tables[0]!;
      const tags = narrowest(table, ways, read, named);
      if (tags) byTable.set(table, [...new Set([...(byTable.get(table) ?? [everyRowTag(table)]), ...tags])]);
      else whole.push(...tables);
    }
    for (const table of whole) byTable.delete(table);
    return byTable;
  }

  private planOf(sql: string, path: readonly string[] | undefined): Plan {
    const [statement] = this.parse(sql)?.stmts ?? [];
    try {
      const { block, tables } = bind(statement?.stmt, schemaOf(this.tags, this.shape, path));
      const facts = traceUses(block);
      return {
        fields: block.columns.map(({ name }) => name),
        mentions: tables.map((table) => ({ tables: table.shape.tags, ways: dependenciesOn(table, facts) })),
      };
    } catch (error) {
      // A RangeError is SQL that is nested deeper than the stack.
      if (error instanceof NotUnderstood || error instanceof RangeError) return NO_PLAN;
      throw error;
    }
  }
}

/** After a migration that the catalog has yet to see, `*` may stand for other columns. */
function fits({ fields }: Plan, { result }: Read): boolean {
  return result.fields.length === fields.length && result.fields.every(({ name }, at) => (fields[at] ?? name) === name);
}

/** The tags of the first way whose rows can be named. `named` has those that the load has so far. */
function narrowest(
  table: string,
  ways: readonly Dependency[],
  read: Read,
  named: Set<string>,
): readonly string[] | undefined {
  for (const { tags, rows } of ways) {
    if (!rows) return tags;
    const values = keyValues(rows.source, rows.kind, read);
    if (!values || values.size > MAX_ROW_TAGS) continue;
    const rowTags = [...values].map((value) => keyTag(table, rows.column, value));
    if (named.size + rowTags.filter((tag) => !named.has(tag)).length > MAX_ROW_TAGS) continue;
    for (const tag of rowTags) named.add(tag);
    return [...tags, ...rowTags];
  }
  return undefined;
}
