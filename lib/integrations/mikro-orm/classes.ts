import { createHash } from 'node:crypto';
import type { MikroORM } from '@mikro-orm/core';
import type { CachedClass, IntegrationHost } from '../../index.js';
import { EntityCodec, type EntityNode } from './entity-codec.js';
import { type Collection, type Entity, type Library, type Metadata, unwrapped } from './internals.js';
import type { Managers } from './managers.js';

/** An ORM's entities and embeddables, and the collections and references that a method may return alone. */
export function classesOf(orm: MikroORM, library: Library, host: IntegrationHost, managers: Managers): CachedClass[] {
  const all = (Object.values(orm.getMetadata().getAll()) as Metadata[]).filter((one) => one.class && !one.pivotTable);
  const types = all.filter((one) => !sourceOf(one).includes('.#'));
  const byName = new Map(types.map((one) => [one.className, one]));
  const codec = new EntityCodec(orm, library, byName, host, managers);
  // Of them all, since an entity's relations are stored with it.
  const digest = createHash('sha256').update(all.map(describe).sort().join()).digest('base64url');
  const shared = { schema: () => digest, key: refuseAsKey };
  return [
    ...types.map((metadata) => ({
      ...shared,
      type: metadata.class,
      encode: (entity: Entity) => codec.encode(entity),
      decode: (node: EntityNode) => managers.restore(() => codec.decode(node)),
    })),
    {
      ...shared,
      type: library.Reference,
      name: 'MikroORM.Reference',
      encode: (reference: unknown) => codec.encode(unwrapped(reference) as Entity),
      decode: (node: EntityNode) => managers.restore(() => library.Reference.create(codec.decode(node))),
    },
    {
      ...shared,
      type: library.Collection,
      name: 'MikroORM.Collection',
      encode: ({ owner, property }: Collection) => [codec.encode(owner), property.name],
      decode: ([owner, name]: [EntityNode, string]) => managers.restore(() => codec.decode(owner)[name]),
    },
  ];
}

/** An entity leads to whatever its request has read so far. Data with hidden state has the call run uncached. */
function refuseAsKey(): object {
  return Object.defineProperty({}, '__helper', {});
}

/** What decides the fields of a loaded entity. Its decorators are not in its class's source. */
function describe(metadata: Metadata): string {
  const properties = metadata.props.map(({ name, kind, type, fieldNames, ref, lazy, eager, customType }) =>
    JSON.stringify([name, kind, type, fieldNames, ref, lazy, eager, customType?.constructor.toString()]),
  );
  return [metadata.className, metadata.tableName, sourceOf(metadata), ...properties.sort()].join();
}

/** Of its class and that one's parents. */
function sourceOf(metadata: Metadata): string {
  let source = '';
  for (let type: unknown = metadata.class; type !== Function.prototype; type = Object.getPrototypeOf(type)) {
    source += Function.prototype.toString.call(type);
  }
  return source;
}
