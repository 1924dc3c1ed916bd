/*
 * TypeORM's `save` reads each entity's row and writes whatever differs, so an old entity undoes all newer writes. These
 * hooks leave it only what the caller of a hit has touched. They work on the row that `save` itself has read: with a
 * read of their own, a write between the two would still be undone.
 */
import type { EntityMetadata, ObjectLiteral } from 'typeorm';
import type { Subject } from 'typeorm/persistence/Subject.js';
import type { TypeormLibrary } from '../shared/peers.cjs';
import { type Column, Hit, isList, itemsOf, keyOf, type Member, type Relation, setValueOf, valueOf } from './hit.js';
import { wrap } from './options.js';

const hooked = new WeakSet<object>();

/** The hooks stay for the life of the process, as a hit may. They do nothing to any other entity. */
export function saveOnlyChanges(typeorm: TypeormLibrary): void {
  const {
    SubjectDatabaseEntityLoader: Loader,
    SubjectChangedColumnsComputer: Computer,
    SubjectExecutor: Executor,
  } = typeorm;
  if (hooked.has(Loader)) return;

  wrap<{ subjects: Subject[] }>(Loader.prototype, 'load', async ({ subjects }, [mode], proceed) => {
    await proceed();
    if (mode === 'remove') return;
    for (const [subject, hit] of hitsOf(subjects)) {
      if (subject.databaseEntity) catchUp(subject, hit);
      else leaveDeleted(subject, hit, typeorm);
    }
  });

  // It runs again after the listeners, whose assignments count as the caller's.
  wrap(Computer.prototype, 'compute', (_, args, proceed) => {
    const subjects = args[0] as Subject[];
    args[0] = subjects.map(withTouchedOnly);
    return proceed();
  });

  // Here TypeORM sets versions and dates of update, and `null` for each nullable column that was not selected.
  wrap<{ allSubjects: Subject[] }>(Executor.prototype, 'updateSpecialColumnsInPersistedEntities', (self, _, run) => {
    const returns = hitsOf(self.allSubjects).map(([{ metadata }, hit]) => hit.lend(membersOf(metadata)));
    run();
    for (const giveBack of returns) giveBack();
  });
  hooked.add(Loader);
}

function hitsOf(subjects: readonly Subject[]): [Subject, Hit][] {
  return subjects.flatMap((subject): [Subject, Hit][] => {
    const hit = Hit.of(subject.entity, subject.metadata);
    return hit ? [[subject, hit]] : [];
  });
}

/** One that is only reached by a cascade, and is as it was, has nothing to write. */
function leaveDeleted(subject: Subject, hit: Hit, { EntityNotFoundError }: TypeormLibrary): void {
  const { metadata, identifier, parentSubject } = subject;
  const isChanged =
    membersOf(metadata).some((member) => hit.isTouched(member)) ||
    metadata.relations.some((relation) => isList(relation) && hit.movedIn(relation).size > 0);
  if (subject.canBeInserted && (isChanged || !parentSubject)) {
    const error = new EntityNotFoundError(metadata.target, identifier);
    error.message += '\nThe entity came from the cache, and its row is gone. To insert it, save a copy: { ...entity }.';
    throw error;
  }
  subject.canBeInserted = false;
  // So that its relations are not written either.
  subject.metadata = Object.create(metadata, {
    oneToManyRelations: { value: [] },
    oneToOneRelations: { value: [] },
    manyToManyRelations: { value: [] },
  }) as EntityMetadata;
}

/** Listeners, and whoever `save` returns to, get the row's own columns. Related rows can't be brought up to date. */
function catchUp({ metadata, entity, databaseEntity }: Subject, hit: Hit): void {
  const [own, row] = [entity!, databaseEntity!];
  const giveBack = hit.lend(membersOf(metadata));
  for (const column of metadata.columns) {
    if (!isField(column) || column.isPrimary || isWritten(column, hit)) continue;
    // Beside its relation, a foreign key must go on naming the same row.
    if (column.relationMetadata && valueOf(column.relationMetadata, own) !== undefined) continue;
    const current = valueOf(column, row);
    if (current !== undefined && valueOf(column, own) !== undefined) setValueOf(column, own, current);
  }
  for (const relation of metadata.relations) {
    if (!hit.isTouched(relation) && valueOf(relation, own) !== undefined) reconcile(relation, own, row, hit);
  }
  giveBack();
}

/** Makes the row differ from the entity, in a relation that was not assigned, by the caller's changes alone. */
function reconcile(relation: Relation, own: ObjectLiteral, row: ObjectLiteral, hit: Hit): void {
  const related = valueOf(relation, own);
  const idsOf = (one: unknown): unknown =>
    typeof one === 'object' && one !== null ? relation.inverseEntityMetadata.getEntityIdMap(one) : one;
  if (isList(relation)) {
    const moved = hit.movedIn(relation);
    const isMoved = (item: unknown): boolean => moved.has(keyOf(relation, item));
    const kept = itemsOf(relation, own).filter((item) => !isMoved(item));
    setValueOf(relation, row, [...itemsOf(relation, row).filter(isMoved), ...kept.map(idsOf)]);
  } else if (relation.joinColumns.some((column) => isField(column) && hit.isTouched(column))) {
    // TypeORM would write the old relation in place of the key that was assigned.
    const isOther = (column: Column): boolean => isField(column) && column.getEntityValue(own) !== valueOf(column, own);
    if (relation.joinColumns.some(isOther)) setValueOf(relation, own, undefined);
  } else if (relation.isTreeParent && related === null) {
    // A tree takes `null` for a move to its top, whatever the row has.
    setValueOf(relation, own, valueOf(relation, row));
  } else if (relation.isTreeParent || !relation.isWithJoinColumn) {
    setValueOf(relation, row, idsOf(related));
  }
}

/** A view of a subject. What is found to differ goes into lists that it shares with the subject. */
function withTouchedOnly(subject: Subject): Subject {
  const { entity, metadata } = subject;
  const hit = Hit.of(entity, metadata);
  if (!hit) return subject;
  const touched = Object.create(metadata, {
    columns: { value: metadata.columns.filter((column) => isWritten(column, hit)) },
    relationsWithJoinColumns: { value: metadata.relationsWithJoinColumns.filter((one) => hit.isTouched(one)) },
  }) as EntityMetadata;
  return Object.create(subject, { metadata: { value: touched } }) as Subject;
}

function isWritten(column: Column, hit: Hit): boolean {
  const { relationMetadata: relation } = column;
  return (isField(column) && hit.isTouched(column)) || (relation !== undefined && hit.isTouched(relation));
}

/** False for a foreign key that has no property but its relation's. */
function isField(column: Column): boolean {
  return !column.isVirtual && column.propertyName !== column.relationMetadata?.propertyName;
}

function membersOf({ columns, relations }: EntityMetadata): Member[] {
  return [...columns.filter(isField), ...relations];
}
