import { loadSqlParser } from '../shared/sql-parser.js';
import { Catalog, type Change } from './catalog.js';
import { type Client, type Query, WHERE } from './client.js';
import { Models } from './models.js';
import { RawSql, type Statement } from './raw-sql.js';

export const TAG_PREFIX = 'prisma:';

const READS = new Set([
  'findUnique',
  'findUniqueOrThrow',
  'findFirst',
  'findFirstOrThrow',
  'findMany',
  'aggregate',
  'groupBy',
]);
const NONE: readonly string[] = [];

export interface TableTagsOptions {
  /** The models that are watched, if not all. */
  readonly models: readonly string[] | undefined;
  readonly database: string | undefined;
  readonly warn: (message: string) => void;
}

/** The tags that a query gives to a load, and those that it invalidates. */
export class TableTags {
  private readonly prefix: string;
  /** Every entry has it, and a write to unknown tables invalidates it. */
  private readonly unknownWrite: string;
  /** An entry that read unknown tables has it, and every write invalidates it. */
  private readonly anyWrite: string;
  private readonly models: Models;
  private readonly watched: ReadonlySet<string> | undefined;

  private constructor(
    client: Client,
    private readonly catalog: Catalog,
    private readonly rawSql: RawSql,
    private readonly options: TableTagsOptions,
  ) {
    const database = TAG_PREFIX + (options.database ?? catalog.database);
    this.prefix = `${database}:table:`;
    this.unknownWrite = `${database}:unknown-write`;
    this.anyWrite = `${database}:any-write`;
    this.models = new Models(client._runtimeDataModel, catalog);
    this.watched = options.models && catalog.withSources(options.models.flatMap((name) => this.models.tablesOf(name)));
  }

  static async load(client: Client, options: TableTagsOptions): Promise<TableTags> {
    const catalog = await Catalog.read(client);
    return new TableTags(client, catalog, new RawSql(await loadSqlParser(WHERE), catalog), options);
  }

  /** A write counts too, for it returns rows. */
  readBy(query: Query): readonly string[] {
    if (query.action === 'createMany') return NONE;
    const named = query.modelName ? this.models.reads(query.modelName, query.query) : this.statementOf(query).reads;
    const tables = named && this.catalog.tablesRead(named);
    return tables ? this.tagsOf(tables, this.unknownWrite) : [this.anyWrite, this.unknownWrite];
  }

  writtenBy(query: Query): readonly string[] {
    if (READS.has(query.action)) return NONE;
    const changes = this.changesOf(query);
    if (changes?.length === 0) return NONE;
    const tables = changes && this.catalog.tablesWritten(changes);
    if (tables) return this.tagsOf(tables, this.anyWrite);
    this.options.warn(
      `Prisma ran a statement whose tables can't be told, so every entry that read this database was invalidated. ` +
        `That is so for DDL, TRUNCATE, CALL, a function that is not declared STABLE, and a table made since the boot.`,
    );
    return [this.unknownWrite];
  }

  private changesOf(query: Query): Change[] | undefined {
    const { modelName, action } = query;
    return modelName ? this.models.changes(modelName, action, query.query.arguments) : this.statementOf(query).changes;
  }

  private statementOf({ query }: Query): Statement {
    return this.rawSql.statementOf(String(query.arguments?.query));
  }

  private tagsOf(tables: readonly string[], companion: string): readonly string[] {
    const watched = tables.filter((table) => this.watched?.has(table) ?? true);
    return watched.length === 0 ? NONE : [...watched.map((table) => this.prefix + table), companion];
  }
}
