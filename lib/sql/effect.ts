import type { RangeVar } from 'libpg-query';
import type { Catalog, ForeignKey, Relation } from './catalog.js';
import type { Routine, Setting } from './routine.js';
import type { Change, Statement } from './statement.js';

/** What a commit may have changed. */
export type Write = Relation | 'any table' | 'schema';

const ANY: Change = { kind: 'any' };
const CASCADE = 'c';
/** Cascade, set null and set default. */
const CHANGES_CHILD = [CASCADE, 'n', 'd'];

/** All that a statement reads and writes: by name, and through views, policies, functions, triggers and foreign keys. */
export class Effect {
  readonly reads = new Set<Relation>();
  /** Those of them that it also reads where its own text doesn't show. */
  readonly hiddenReads = new Set<Relation>();
  readonly writes = new Set<Write>();
  readonly settings: Setting[];
  /** A name in it that the catalog lacks. */
  unknown: string | undefined;
  /** Whether the search path has a say in what it means, and whether that changes its tables. */
  usesPath = false;
  needsPath = false;
  /** It has written nothing if its result counts no row. */
  isCounted: boolean;
  private readonly visited = new Set<Routine | string>();

  constructor(
    readonly statement: Statement,
    private readonly catalog: Catalog,
    private readonly path?: readonly string[],
  ) {
    const { reads, changes, functions, settings, unseen, isCounted = false } = statement;
    this.settings = [...settings];
    this.isCounted = isCounted;
    if (unseen === 'writes' || unseen === 'schema') this.writes.add(unseen === 'schema' ? unseen : 'any table');
    for (const name of reads) for (const relation of this.resolve(name)) this.read(relation, false);
    for (const name of functions) {
      if (!catalog.functions.has(name)) this.miss(`${name}()`, true);
      for (const routine of catalog.routinesNamed(name)) this.call(routine);
    }
    for (const [name, change] of changes) {
      for (const relation of this.resolve(name, true)) this.write(relation, change);
    }
  }

  private resolve(name: RangeVar, isWritten = false): readonly Relation[] {
    const found = this.catalog.resolve(name, this.path);
    const isLocal = !isWritten && this.statement.localNames.includes(name.relname!);
    if (found.length === 0 && !isLocal) this.miss(name.relname!, isWritten);
    this.usesPath ||= name.schemaname === undefined;
    this.needsPath ||= found.length > 1;
    return found;
  }

  private miss(name: string, mayWrite: boolean): void {
    this.unknown ??= name;
    if (mayWrite) this.writeIndirectly(['any table']);
  }

  private read(relation: Relation, isHidden = true): void {
    if (isHidden) this.hiddenReads.add(relation);
    if (this.reads.has(relation)) return;
    this.reads.add(relation);
    const used = [...relation.parents, ...relation.usesOnRead];
    for (const other of this.relationsAmong(used)) this.read(other);
    for (const routine of this.routinesAmong(used)) this.call(routine);
  }

  private call(routine: Routine): void {
    if (!this.isFirstVisit(routine)) return;
    const { catalog } = this;
    const words = [...routine.words];
    const named = words.flatMap(catalog.relationsNamed);
    this.usesPath = true;
    this.settings.push(...routine.settings);
    for (const relation of routine.isOpaque ? catalog.tables : named) this.read(relation);
    if (routine.mayWrite) this.writeIndirectly(routine.isOpaque ? ['any table'] : named);
    for (const other of words.flatMap(catalog.routinesNamed)) this.call(other);
  }

  private write(relation: Relation, change: Change): void {
    if (!this.isFirstVisit(JSON.stringify([relation.oid, change]))) return;
    const { oid, kind, parents, children, usesOnRead, usesOnWrite } = relation;
    this.writes.add(relation);
    for (const other of this.relationsAmong([...parents, ...children])) this.write(other, change);
    // A view may have renamed the columns.
    for (const other of this.relationsAmong(kind === 'view' ? usesOnRead : []))
      this.write(other, { kind: change.kind });
    this.writeIndirectly(this.relationsAmong(usesOnWrite));
    const triggers = this.routinesAmong(usesOnWrite);
    for (const routine of triggers) this.call(routine);

    const maySet = (column: string): boolean =>
      (change.columns?.includes(column) ?? true) ||
      triggers.some(({ words }) => words.has(column)) ||
      relation.columns.some(({ name, generated }) => name === column && generated !== '');
    for (const key of this.catalog.keysTo(oid)) {
      const child = this.catalog.relations.get(key.child);
      if (child) for (const next of cascades(change, key, maySet)) this.write(child, next);
    }
  }

  /** A trigger or a function can write though the statement itself matches no row. */
  private writeIndirectly(targets: readonly (Relation | 'any table')[]): void {
    for (const target of targets) {
      this.isCounted = false;
      if (target === 'any table') this.writes.add(target);
      else this.write(target, ANY);
    }
  }

  private isFirstVisit(step: Routine | string): boolean {
    return !this.visited.has(step) && Boolean(this.visited.add(step));
  }

  private relationsAmong(oids: readonly number[]): Relation[] {
    return oids.flatMap((oid) => this.catalog.relations.get(oid) ?? []);
  }

  private routinesAmong(oids: readonly number[]): Routine[] {
    return oids.flatMap((oid) => this.catalog.routines.get(oid) ?? []);
  }
}

/** What reading one relation reads. */
export function readBy({ schema, name }: Relation, catalog: Catalog): ReadonlySet<Relation> {
  const reads = [{ schemaname: schema, relname: name }];
  return new Effect({ reads, changes: [], functions: [], localNames: [], settings: [] }, catalog).reads;
}

function cascades({ kind }: Change, key: ForeignKey, maySet: (column: string) => boolean): Change[] {
  const update: Change = { kind: 'update', columns: key.childColumns };
  const changes: Change[] = [];
  if ((kind === 'delete' || kind === 'any') && CHANGES_CHILD.includes(key.onDelete)) {
    changes.push(key.onDelete === CASCADE ? { kind: 'delete' } : update);
  }
  if ((kind === 'update' || kind === 'any') && CHANGES_CHILD.includes(key.onUpdate) && key.parentColumns.some(maySet)) {
    changes.push(update);
  }
  return changes;
}
