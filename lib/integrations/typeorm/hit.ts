import { inspect } from 'node:util';
import type { EntityMetadata, ObjectLiteral, ValueTransformer } from 'typeorm';
import { forgetAssignment, isAssigned, watchFields } from './watched-fields.js';

export type Column = EntityMetadata['columns'][number];
export type Relation = EntityMetadata['relations'][number];
export type Member = Column | Relation;

const WHOLE = { depth: null, maxArrayLength: null, maxStringLength: null, customInspect: false } as const;

const hits = new WeakMap<object, Hit>();

/** An entity that the cache gave out, and what its caller has done to it. */
export class Hit {
  private original: ObjectLiteral | undefined;
  /** A member stays here, since the save that wrote it may be rolled back, or its change undone by a later one. */
  private touched: Set<Member> | undefined;
  private movedItems: Map<Relation, Set<unknown>> | undefined;
  /** Of the members whose values a save has brought from the database. */
  private refreshed: Map<Member, unknown> | undefined;

  private constructor(
    private readonly entity: ObjectLiteral,
    private readonly copyOriginal: () => object,
  ) {}

  /** Gives the listener for the restored instances of an entity's class. */
  static watcherOf(metadata: EntityMetadata): (entity: object, copyOriginal: () => object) => void {
    const names = new Set([...metadata.columns, ...metadata.relations].flatMap(pathOf));
    const embeddedPaths = metadata.allEmbeddeds.map(({ parentPropertyNames }) => parentPropertyNames);
    return (entity, copyOriginal) => {
      hits.set(entity, new Hit(entity, copyOriginal));
      watchFields(entity, names);
      for (const path of embeddedPaths) {
        const embedded = valueAt(entity, path);
        if (typeof embedded === 'object' && embedded !== null) watchFields(embedded, names);
      }
    };
  }

  /** One that has no id, or was given another, stands for no row that was read, and is saved like any entity. */
  static of(entity: ObjectLiteral | undefined, metadata: EntityMetadata): Hit | undefined {
    const hit = entity && hits.get(entity);
    return hit && metadata.compareEntities(entity, hit.cached) ? hit : undefined;
  }

  private get cached(): ObjectLiteral {
    return (this.original ??= this.copyOriginal());
  }

  /** Whether it was assigned, or changed in place. For a list of related rows, see `movedIn`. */
  isTouched(member: Member): boolean {
    if (this.touched?.has(member)) return true;
    const path = pathOf(member);
    const isSet = path.some((name, depth) => {
      const owner = valueAt(this.entity, path.slice(0, depth));
      return typeof owner === 'object' && owner !== null && isAssigned(owner, name);
    });
    const before = this.refreshed?.has(member) ? this.refreshed.get(member) : stateOf(member, this.cached);
    if (!isSet && Object.is(before, stateOf(member, this.entity))) return false;
    (this.touched ??= new Set()).add(member);
    return true;
  }

  /** The keys of the rows that the caller has put into a list, or taken out of it. */
  movedIn(relation: Relation): Set<unknown> {
    const moved = (this.movedItems ??= new Map<Relation, Set<unknown>>()).get(relation) ?? new Set();
    this.movedItems.set(relation, moved);
    const [before, now] = [itemsOf(relation, this.cached), itemsOf(relation, this.entity)];
    const keysOf = (items: Iterable<unknown>): Set<unknown> => new Set([...items].map((item) => keyOf(relation, item)));
    const [keysBefore, keysNow] = [keysOf(before), keysOf(now)];
    // The items are kept and not their keys, since a new one gets its id when it is saved.
    for (const item of before) if (!keysNow.has(keyOf(relation, item))) moved.add(item);
    for (const item of now) if (!keysBefore.has(keyOf(relation, item))) moved.add(item);
    return keysOf(moved);
  }

  /** Gives a function to call once something other than the caller has set values: they count as untouched still. */
  lend(members: readonly Member[]): () => void {
    const untouched = members.filter((member) => !this.isTouched(member));
    return () => {
      for (const member of untouched) {
        const path = pathOf(member);
        const owner = valueAt(this.entity, path.slice(0, -1));
        if (typeof owner === 'object' && owner !== null) forgetAssignment(owner, path.at(-1)!);
        (this.refreshed ??= new Map()).set(member, stateOf(member, this.entity));
      }
    };
  }
}

/** The field itself. TypeORM's `getEntityValue` gives a foreign key from its relation, if that is loaded. */
export function valueOf(member: Member, entity: ObjectLiteral): unknown {
  return valueAt(entity, pathOf(member));
}

/** Does nothing where the owner is missing or frozen. TypeORM's `setEntityValue` would merge into a related entity. */
export function setValueOf(member: Member, entity: ObjectLiteral, value: unknown): void {
  const path = pathOf(member);
  const owner = valueAt(entity, path.slice(0, -1));
  if (typeof owner === 'object' && owner !== null && !Object.isFrozen(owner)) Reflect.set(owner, path.at(-1)!, value);
}

export function itemsOf(relation: Relation, entity: ObjectLiteral): unknown[] {
  const items = valueOf(relation, entity);
  return Array.isArray(items) ? items : [];
}

/** The same for all that stand for one related row. */
export function keyOf({ inverseEntityMetadata }: Relation, related: unknown): unknown {
  if (typeof related !== 'object' || related === null) return related;
  return inspect(inverseEntityMetadata.getEntityIdMap(related) ?? 'new', WHOLE);
}

export function isList(relation: Relation): boolean {
  return relation.isOneToMany || relation.isManyToMany;
}

/** A primitive that differs whenever what would be written does. */
function stateOf(member: Member, entity: ObjectLiteral): unknown {
  const value = valueOf(member, entity);
  if (typeof value !== 'object' || value === null) return value;
  if ('relationType' in member) return isList(member) ? 'list' : keyOf(member, value);
  // A transformer's output leaves out what a value only remembers, and shows what it keeps private. One that encrypts
  // gives another output each time.
  const transformers = [member.transformer ?? []].flat();
  const written = (): string =>
    inspect(
      transformers.reduce((result: unknown, one: ValueTransformer): unknown => one.to(result), value),
      WHOLE,
    );
  const state = written();
  return transformers.length === 0 || state === written() ? state : inspect(value, WHOLE);
}

function pathOf(member: Member): string[] {
  const { propertyName, embeddedMetadata } = member;
  const isLazy = 'isLazy' in member && member.isLazy;
  return [...(embeddedMetadata?.parentPropertyNames ?? []), isLazy ? `__${propertyName}__` : propertyName];
}

function valueAt(entity: ObjectLiteral, path: readonly string[]): unknown {
  return path.reduce((owner: unknown, name): unknown => (owner as ObjectLiteral | null | undefined)?.[name], entity);
}
