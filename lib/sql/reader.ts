import type { LoadContext } from '../index.js';
import type { Relation } from './catalog.js';
import type { Connection } from './connection.js';
import { type Database, MAX_TABLES } from './database.js';
import type { Effect } from './effect.js';

/** Gives one load the tags of its statements, and keeps it private where tags can't vouch for what it read. */
export class Reader {
  private readonly read = new Set<number>();
  private readonly written = new Set<number>();

  constructor(
    private readonly load: LoadContext,
    private readonly database: Database,
  ) {}

  /** Call it in the load's async context. `byRow` has, by a table's tag, the tags that may take its place. */
  note(effect: Effect, connection: Connection, byRow?: ReadonlyMap<string, readonly string[]>): void {
    const { load, database } = this;
    const { session, server } = connection;
    const { tags, host } = database;
    const tables = [...effect.reads].filter((relation) => tags.isWatched(relation));
    const problem = this.problemOf(effect, connection, tables);
    if (problem) database.warn(`a load was neither stored nor shared, since ${problem}`);
    const isUnsound = database.isInDoubt || server === undefined || session.isInTransactionOfOther(load);
    if (problem || isUnsound || this.readsOwnWrite(effect, tables)) return load.keepPrivate();

    for (const name of session.settings.keys()) if (name !== 'search_path' || effect.usesPath) host.readsSetting(name);
    load.addTags(tags.names.wildcard);
    for (const table of tables) {
      const whole = tags.tagOf(table);
      const rows = effect.hiddenReads.has(table) ? undefined : byRow?.get(whole);
      load.addTags(tags.nameTagOf(table), ...(rows ?? [whole]));
    }
  }

  private problemOf({ statement, unknown }: Effect, { server }: Connection, tables: Relation[]): string | undefined {
    if (server === 'standby' || this.database.tags.catalog.isStandby) {
      return 'it read from a standby, which may not have the last write yet. Load from the primary.';
    }
    if (statement.unseen) return `it ran a statement that is no plain query, whose tables can't be told.`;
    if (unknown !== undefined) return `${JSON.stringify(unknown)} is temporary, or is not yet known to exist.`;
    if (tables.length <= MAX_TABLES) return undefined;
    return `it may have read more than ${MAX_TABLES} tables. If it calls a function that reads none, declare that IMMUTABLE.`;
  }

  /** Such a load would end its own entry, and those who share it would run it, and write, again and again. */
  private readsOwnWrite({ writes }: Effect, tables: readonly Relation[]): boolean {
    for (const { oid } of tables) this.read.add(oid);
    for (const write of writes) {
      if (typeof write === 'string') return true;
      this.written.add(write.oid);
    }
    return [...this.written].some((oid) => this.read.has(oid));
  }
}
