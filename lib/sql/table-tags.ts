import type { Catalog, Relation } from './catalog.js';
import { Effect, readBy } from './effect.js';
import { shortened } from './routine.js';
import { everyRowTag } from './rows/tags.js';
import type { Statement } from './statement.js';

/** How an integration spells a database's tags. */
export interface TagNames {
  /** Goes before a table's name. */
  readonly prefix: string;
  /** Every load that runs a query has it, and a write to tables that can't be told invalidates it. */
  readonly wildcard: string;
}

/**
 * The tags of tables, by one state of the catalog. An entry that reads `public.product` holds a tag for that, and one for
 * `product`, by which an app can end the entries of that table in every schema.
 */
export class TableTags {
  private readonly watched: ReadonlySet<number> | undefined;
  private readonly effects = new WeakMap<Statement, Effect>();

  /** Without a list of tables, each as `name` or `schema.name`, all are watched. */
  constructor(
    readonly catalog: Catalog,
    readonly names: TagNames,
    tables: readonly string[] | undefined,
  ) {
    const listed = new Set(tables?.flatMap((table) => [table, shortened(table)]));
    const relations = [...catalog.relations.values()].filter(
      ({ schema, name }) => listed.has(name) || listed.has(`${schema}.${name}`),
    );
    this.watched = tables && new Set(relations.flatMap((one) => [...readBy(one, catalog)].map(({ oid }) => oid)));
  }

  effectOf(statement: Statement, path?: readonly string[]): Effect {
    let effect = this.effects.get(statement);
    if (!effect) this.effects.set(statement, (effect = new Effect(statement, this.catalog)));
    return path && effect.needsPath ? new Effect(statement, this.catalog, path) : effect;
  }

  /** Whether it is a table that tags loads, and whose writes invalidate. */
  isWatched({ kind, oid }: Relation): boolean {
    return kind === 'table' && (this.watched?.has(oid) ?? true);
  }

  /** Held by an entry that depends on the whole table. */
  tagOf({ schema, name }: Relation): string {
    return `${this.names.prefix}${schema}.${name}`;
  }

  /** Held by every entry that read it. */
  nameTagOf({ name }: Relation): string {
    return this.names.prefix + name;
  }

  /** For a write whose rows aren't named. Where no other table has its name, one tag reaches all that read it. */
  ofWrite(table: Relation): string[] {
    const isAlone = this.catalog.relationsNamed(table.name).every((other) => other === table || other.kind !== 'table');
    return isAlone ? [this.nameTagOf(table)] : [this.tagOf(table), everyRowTag(this.tagOf(table))];
  }
}
