// The parts of MikroORM 6 that its types keep private.
import type * as MikroOrm from '@mikro-orm/core';
import { invalidOption } from '../../policy/checks.js';
import { internalsHook } from '../../support/hook.js';

export const WHERE = 'mikroOrmIntegration';
export const invalid = invalidOption.bind(undefined, WHERE);

export const wrap = internalsHook((name) => invalid(`this release of MikroORM has no "${name}" to hook. Use 6.6.`));

export type Library = Omit<typeof MikroOrm, 'default'>;
export type Fields = Record<string, unknown>;
export type Metadata = MikroOrm.EntityMetadata<Fields>;

/** An embeddable is one too. */
export interface Entity extends Fields {
  readonly __helper: Helper;
  readonly __meta: Metadata;
}

/** What MikroORM knows of an entity. */
export interface Helper {
  __initialized: boolean;
  __touched: boolean;
  __managed?: boolean;
  __em?: Manager;
  __loadedProperties: Set<string>;
  /** The row as it was read, against which a flush finds the changes. */
  __originalEntityData?: Fields;
  __serializationContext: { populate?: Hint[]; fields?: Set<string>; exclude?: string[] };
  /** The values behind its accessors. */
  readonly __data: Fields;
  readonly __config: MikroOrm.Configuration;
  readonly hydrator: { isRunning(): boolean };
}

/** A relation that `toJSON` shows whole. */
export interface Hint {
  readonly field: string;
  readonly all?: boolean;
  readonly children?: Hint[];
}

export interface Collection {
  readonly owner: Entity;
  readonly items: Set<Entity>;
  readonly initialized: boolean;
  readonly dirty: boolean;
  readonly property: { readonly name: string };
}

export interface Manager {
  readonly config: MikroOrm.Configuration;
  readonly global: boolean;
  /** True for the global manager and those of requests. */
  readonly useContext: boolean;
  /** Missing while the manager is being constructed. */
  readonly unitOfWork: UnitOfWork;
  readonly transactionContext?: object;
  readonly filters: Fields;
  readonly filterParams: Fields;
  readonly _schema?: string;
  getContext(this: Manager, validate: boolean): Manager;
  fork(options: { disableContextResolution: true; flushMode?: 'commit' }): Manager;
}

export interface UnitOfWork {
  readonly identityMap: IdentityMap;
  readonly persistStack: Set<Entity>;
  readonly removeStack: Set<Entity>;
  readonly orphanRemoveStack: Set<Entity>;
  /** While it flushes. A `commit` then waits for its turn. */
  readonly working: boolean;
  commit(): Promise<void>;
  persist(entity: Entity, visited: undefined, options: { cascade: boolean; checkRemoveStack: boolean }): void;
}

interface IdentityMap extends Iterable<Entity> {
  store(entity: Entity): void;
  getPkHash(entity: Entity): string;
  getByHash(root: object, hash: string): Entity | undefined;
}

/** True for a `Reference` too. */
export function isEntity(value: unknown): value is Entity {
  return typeof value === 'object' && value !== null && '__helper' in value && '__meta' in value;
}

export function isCollection(value: unknown): value is Collection {
  return typeof value === 'object' && value !== null && 'takeSnapshot' in value && 'owner' in value;
}

/** The entity of a `Reference`, or else the value. */
export function unwrapped(value: unknown): unknown {
  return isEntity(value) && !(value instanceof value.__meta.class) ? value.entity : value;
}

/** The columns that a flush would write. */
export function changesOf(entity: Entity): Fields {
  const { __originalEntityData: original = {}, __config: config } = entity.__helper;
  const comparator = config.getComparator(config.getDriver().getMetadata());
  return comparator.diffEntities<Fields>(entity.__meta.className, original, comparator.prepareEntity<Fields>(entity));
}
