/*
 * An entity is copied field by field, and not made again by MikroORM's factory. That would run `onInit` hooks a second
 * time, lose what `onLoad` hooks did, and forget which relations and fields `toJSON` is to show.
 */
import type { MikroORM } from '@mikro-orm/core';
import type { IntegrationHost } from '../../index.js';
import { fieldsOfHit } from './hit-fields.js';
import {
  type Entity,
  type Fields,
  type Hint,
  isCollection,
  isEntity,
  type Library,
  type Metadata,
  unwrapped,
} from './internals.js';
import type { Managers } from './managers.js';

/** The stored form, which every later release must still read. Entities of one value share the nodes of their relations. */
export interface EntityNode {
  readonly entity: {
    /** The ORM's `contextName`. */
    readonly orm: string;
    readonly type: string;
    /** In their order, with `null` for each of `links`. */
    readonly fields: Fields;
    readonly links: Record<string, Link>;
    readonly loaded: string[];
    readonly state: Fields;
    /** Whether a request's flush is to write its changes. */
    readonly isFlushed: boolean;
    readonly shown: { populate?: Hint[]; fields?: string[]; exclude?: string[] };
  };
}

type Link =
  | [kind: 'entity' | 'reference', node: EntityNode]
  | [kind: 'list', nodes: EntityNode[]]
  | [kind: 'collection', nodes: EntityNode[] | null, state: Fields]
  | [kind: 'scalar', value: unknown, isInitialized: boolean];

const ENTITY_STATE = ['__initialized', '__managed', '__populated', '__schema', '__onLoadFired'];
const COLLECTION_STATE = ['partial', 'readonly', '_populated', '_count'];
const OWN_HIDDEN_FIELDS: unknown[] = ['__helper', '__gettersDefined'];

/** Turns an ORM's entities into values that can be cached, and back. */
export class EntityCodec {
  private readonly nodes = new WeakMap<Entity, EntityNode>();
  /** Each reader has nodes of its own. */
  private readonly restored = new WeakMap<EntityNode, Entity>();

  constructor(
    private readonly orm: MikroORM,
    private readonly library: Library,
    private readonly types: ReadonlyMap<string, Metadata>,
    private readonly host: Pick<IntegrationHost, 'warn'>,
    private readonly managers: Pick<Managers, 'adopt' | 'flusherOf'>,
  ) {}

  /** The cache reads a node once for each value, however many entities lead to it, and so sees it as it is then. */
  encode(entity: Entity): EntityNode {
    let node = this.nodes.get(entity);
    if (!node) {
      node = Object.defineProperty({}, 'entity', { get: () => this.describe(entity), enumerable: true }) as EntityNode;
      this.nodes.set(entity, node);
    }
    return node;
  }

  decode(root: EntityNode): Entity {
    const made: [Entity, EntityNode['entity']][] = [];
    const entityOf = (node: EntityNode): Entity => {
      let entity = this.restored.get(node);
      if (entity) return entity;
      const { orm, type } = node.entity;
      if (orm !== this.orm.em.name) throw new TypeError('It is of another ORM.');
      entity = Object.create(this.types.get(type)!.prototype) as Entity;
      this.restored.set(node, entity);
      made.push([entity, node.entity]);
      return entity;
    };
    const hit = entityOf(root);
    for (const [entity, data] of made) this.fill(entity, data, entityOf);

    // Only now are the keys of related entities there.
    const managed = made.filter(([{ __helper, __meta }]) => __helper.__managed && !__meta.embeddable);
    const comparator = this.orm.em.getComparator();
    for (const [entity] of managed) entity.__helper.__originalEntityData = comparator.prepareEntity<Fields>(entity);
    for (const [entity, { isFlushed }] of managed) this.managers.adopt(entity, isFlushed);
    return hit;
  }

  private describe(entity: Entity): EntityNode['entity'] {
    const { __helper: helper, __meta: metadata } = entity;
    const flaw = this.flawOf(entity);
    if (flaw) {
      this.host.warn(`A ${metadata.className} can't be cached, since ${flaw}. Return wrap(entity).toObject().`);
      throw new TypeError(flaw);
    }
    const fields: Fields = { ...entity };
    const links: Record<string, Link> = {};
    for (const [name, field] of Object.entries(fields)) {
      const link = this.linkTo(field);
      if (link) [links[name], fields[name]] = [link, null];
    }
    const { populate, fields: shown, exclude } = helper.__serializationContext;
    return {
      orm: this.orm.em.name,
      type: metadata.className,
      fields,
      links,
      loaded: [...helper.__loadedProperties],
      state: pick(helper, ENTITY_STATE),
      isFlushed: this.managers.flusherOf(entity) === 'request',
      shown: defined({
        populate: populate?.map(hintOf),
        fields: shown && (shown.has('*') ? ['*'] : [...shown]),
        exclude,
      }),
    };
  }

  private flawOf(entity: Entity): string | undefined {
    const { __helper: helper, __meta: metadata } = entity;
    if (!this.types.has(metadata.className)) return 'it has #private members';
    if (helper.__config !== this.orm.config) return 'two instances of MikroORM have its class';
    // Each reader's flush would insert it.
    if (!helper.__managed && !metadata.embeddable && !metadata.virtual) return 'it has not been flushed';
    if (this.managers.flusherOf(entity) === 'fork') return "it belongs to a fork, whose flush wouldn't find a hit";
    const isHidden = (name: PropertyKey): boolean =>
      (typeof name === 'symbol' || !Object.prototype.propertyIsEnumerable.call(entity, name)) &&
      !OWN_HIDDEN_FIELDS.includes(name) &&
      name !== metadata.serializedPrimaryKey;
    return Reflect.ownKeys(entity).some(isHidden) ? 'it has a property that is not enumerable' : undefined;
  }

  private linkTo(field: unknown): Link | undefined {
    const nodesOf = (entities: Iterable<Entity>): EntityNode[] => Array.from(entities, (one) => this.encode(one));
    if (isEntity(field)) {
      const entity = unwrapped(field) as Entity;
      return [entity === field ? 'entity' : 'reference', this.encode(entity)];
    }
    if (isCollection(field)) {
      return ['collection', field.initialized ? nodesOf(field.items) : null, pick(field, COLLECTION_STATE)];
    }
    if (field instanceof this.library.ScalarReference) return ['scalar', field.unwrap(), field.isInitialized()];
    const isList =
      Array.isArray(field) && field.length > 0 && field.every((one) => isEntity(one) && unwrapped(one) === one);
    return isList ? ['list', nodesOf(field as Entity[])] : undefined;
  }

  private fill(entity: Entity, data: EntityNode['entity'], entityOf: (node: EntityNode) => Entity): void {
    const { fields, links, loaded, state, shown } = data;
    const helper = Object.assign(entity.__helper, state);
    helper.__loadedProperties = new Set(loaded);
    helper.__serializationContext = { ...shown, fields: shown.fields && new Set(shown.fields) };
    for (const [name, link] of Object.entries(links)) fields[name] = this.follow(link, entity, name, entityOf);
    fieldsOfHit(entity, fields);
  }

  private follow(link: Link, owner: Entity, name: string, entityOf: (node: EntityNode) => Entity): unknown {
    const { Collection, Reference, ScalarReference } = this.library;
    const property = owner.__meta.properties[name];
    switch (link[0]) {
      case 'entity':
        return entityOf(link[1]);
      case 'reference':
        return Object.assign(Reference.create(entityOf(link[1])), { property });
      case 'list':
        return link[1].map(entityOf);
      case 'collection': {
        const items = link[1]?.map(entityOf);
        const collection = new Collection(owner, items, false);
        return Object.assign(collection, link[2], { property, snapshot: items ?? [] });
      }
      case 'scalar': {
        const reference = new ScalarReference(link[1], link[2]);
        reference.bind(owner, name);
        return reference;
      }
    }
  }
}

/** The rest of a hint is for the query, and may hold anything. */
function hintOf({ field, all, children }: Hint): Hint {
  return defined({ field, all, children: children?.map(hintOf) });
}

function pick(owner: object, names: readonly string[]): Fields {
  return defined(Object.fromEntries(names.map((name) => [name, (owner as Fields)[name]])));
}

function defined<Whole extends object>(fields: Whole): Whole {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Whole;
}
