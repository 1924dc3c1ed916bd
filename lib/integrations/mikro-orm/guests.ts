/*
 * An app expects `em.flush()` to write what it has changed in any entity that it was given. Hits, and what a load has
 * read, can't go into that manager's identity map, where a later `findOne` would take them for the database's row. So
 * they are kept beside it.
 */
import { changesOf, type Entity, isCollection, type Manager } from './internals.js';

/** Beyond this many, those that have no changes are let go until their next use. A manager may live for ever. */
const MAX_UNCHANGED = 1000;

/** The entities that a manager flushes though its identity map lacks them. */
export class Guests {
  private entities = new Set<Entity>();
  private limit = MAX_UNCHANGED;

  constructor(readonly manager: Manager) {}

  add(entity: Entity): void {
    if (this.entities.size >= this.limit) this.keepOnlyChanged();
    this.entities.add(entity);
  }

  changed(): Entity[] {
    return [...this.entities].filter(hasChanges);
  }

  clear(): void {
    this.entities.clear();
  }

  private keepOnlyChanged(): void {
    // Looking for changes uses related entities, which adds them.
    this.limit = Infinity;
    const kept = new Set(this.changed());
    for (const entity of this.entities) if (!kept.has(entity)) addAtNextUse(entity, () => this);
    this.entities = kept;
    this.limit = 2 * kept.size + MAX_UNCHANGED;
  }
}

/** MikroORM's accessors and collections all go through an entity's `__helper`, so nothing is changed without reading it. */
export function addAtNextUse(entity: Entity, guestsAtHand: () => Guests | undefined): void {
  const helper = entity.__helper;
  Object.defineProperty(entity, '__helper', {
    get() {
      const guests = guestsAtHand();
      if (guests) Object.defineProperty(entity, '__helper', { value: helper });
      guests?.add(entity);
      return helper;
    },
  });
}

/** False for one that has been deleted, which a flush would insert again. */
export function hasChanges(entity: Entity): boolean {
  const { __managed, __touched, __initialized, __originalEntityData } = entity.__helper;
  if (!__managed || !__originalEntityData) return false;
  const isDirty = (field: unknown): boolean => isCollection(field) && field.dirty;
  if (__touched || entity.__meta.relations.some(({ name }) => isDirty(entity[name]))) return true;
  return __initialized && Object.keys(changesOf(entity)).length > 0;
}
