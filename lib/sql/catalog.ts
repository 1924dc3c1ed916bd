import type { RangeVar } from 'libpg-query';
import { type Routine, routineOf, type RoutineSource } from './routine.js';

/** A table, or something that is read like one. Other relations and routines are given by oid. */
export interface Relation {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  /** Only a `table` has a tag, and a materialized view is one. The system's and the cache's own are `ignored`. */
  readonly kind: 'table' | 'partition' | 'view' | 'ignored';
  readonly hasRowSecurity: boolean;
  /** By partitioning or inheritance. */
  readonly parents: readonly number[];
  readonly children: readonly number[];
  /** What a view's query names, or a table's row policies. */
  readonly usesOnRead: readonly number[];
  /** What its triggers, rules and defaults name. */
  readonly usesOnWrite: readonly number[];
  /** With those that enforce foreign keys. */
  readonly triggers: readonly number[];
  readonly columns: readonly Column[];
  /** The columns of each unique index that holds for all rows at all times. The primary key comes first. */
  readonly uniqueKeys: readonly (readonly string[])[];
}

/** A column of a relation. */
export interface Column {
  readonly name: string;
  readonly type: number;
  readonly isNotNull: boolean;
  /** PostgreSQL's letter: stored or virtual. */
  readonly generated: '' | 's' | 'v';
  /** False under a collation for which texts that differ can be equal. */
  readonly isExact: boolean;
}

/** Its actions are PostgreSQL's letters. */
export interface ForeignKey {
  readonly child: number;
  readonly childColumns: readonly string[];
  readonly parent: number;
  readonly parentColumns: readonly string[];
  readonly onDelete: string;
  readonly onUpdate: string;
}

interface Description {
  readonly database: string;
  readonly isStandby: boolean;
  readonly relations: readonly Relation[];
  readonly foreignKeys: readonly ForeignKey[];
  readonly routines: readonly RoutineSource[];
  readonly functions: Readonly<Record<string, 'scalar' | 'aggregate' | 'other'>>;
}

/** What the database says of itself, at one time. */
export class Catalog {
  readonly database: string;
  readonly isStandby: boolean;
  readonly relations: ReadonlyMap<number, Relation>;
  readonly tables: readonly Relation[];
  /** The functions that may touch a table. Those that are built in, compiled or IMMUTABLE are taken not to. */
  readonly routines: ReadonlyMap<number, Routine>;
  /** Every name that can be called. A type's is one, since `uuid(x)` is a cast. */
  readonly functions: ReadonlyMap<string, Description['functions'][string]>;
  readonly relationsNamed: (name: string) => readonly Relation[];
  readonly routinesNamed: (name: string) => readonly Routine[];
  readonly keysTo: (parent: number) => readonly ForeignKey[];
  readonly keysFrom: (child: number) => readonly ForeignKey[];

  /** Takes what `CATALOG_QUERY` gives. */
  constructor(readonly json: string) {
    const { database, isStandby, relations, foreignKeys, routines, functions } = JSON.parse(json) as Description;
    this.database = database;
    this.isStandby = isStandby;
    this.relations = new Map(relations.map((relation) => [relation.oid, relation]));
    this.tables = relations.filter(({ kind }) => kind === 'table');
    this.routines = new Map(routines.map((source) => [source.oid, routineOf(source)]));
    this.functions = new Map(Object.entries(functions));
    this.relationsNamed = indexBy('name', relations);
    this.routinesNamed = indexBy('name', this.routines.values());
    this.keysTo = indexBy('parent', foreignKeys);
    this.keysFrom = indexBy('child', foreignKeys);
  }

  /** The relations that a name may stand for. Without a schema or a search path, that is each one of that name. */
  resolve({ schemaname, relname = '' }: RangeVar, path?: readonly string[]): readonly Relation[] {
    const named = this.relationsNamed(relname);
    const schemas = schemaname === undefined ? path : [schemaname];
    return schemas?.flatMap((name) => named.filter(({ schema }) => schema === name)).slice(0, 1) ?? named;
  }
}

function indexBy<Item, Key extends keyof Item>(key: Key, items: Iterable<Item>): (value: Item[Key]) => Item[] {
  const lists = new Map<Item[Key], Item[]>();
  for (const item of items) if (!lists.get(item[key])?.push(item)) lists.set(item[key], [item]);
  return (value) => lists.get(value) ?? [];
}
