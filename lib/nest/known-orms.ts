/*
 * How each ORM is told by its objects, so that none is imported. An integration is loaded only for an app that has its
 * ORM. Bundlers follow these imports in every app, so an integration may reach its packages only through peers.cts.
 */
import type { CacheIntegration } from './cache-integration.js';

/** A data source, client or connection of the app. */
export interface FoundOrm {
  /** With its version, where that is known. */
  readonly name: string;
  /** What an integration for it has as its `source`. */
  readonly source: object;
  /** Hands `add` the integration, now or once the source is ready. Missing if there is none. */
  readonly integrate?: (add: AddIntegration) => Promise<void>;
}

/** Never rejects: if `make` throws, as for a version that it can't hook, the app is warned. */
export type AddIntegration = (make: () => CacheIntegration) => Promise<void>;

type Fields = Readonly<Record<string, unknown>>;

/** A mock answers to any name, so each test asks for a value that no mock gives. Throws if a getter does. */
export function ormsIn(object: object): FoundOrm[] {
  return [typeormIn, prismaIn, mongooseIn, mikroOrmIn].flatMap((find) => find(object as Fields));
}

/** In a data source, a repository or an entity manager. */
function typeormIn(object: Fields): FoundOrm[] {
  const source = fieldOf(object.manager ?? object, 'connection');
  if (!isObject(source)) return [];
  // Before 0.3 it had no mark.
  if (source['@instanceof'] !== Symbol.for('DataSource')) {
    return Array.isArray(source.entityMetadatas) ? [{ name: 'TypeORM 0.2', source }] : [];
  }
  const integrate = async (add: AddIntegration): Promise<void> => {
    const { typeormIntegration, whenInitialized } = await import('../integrations/typeorm/typeorm-integration.js');
    await whenInitialized(source as never, () => add(() => typeormIntegration(source as never)));
  };
  return [{ name: 'TypeORM', source, integrate }];
}

function prismaIn(object: Fields): FoundOrm[] {
  // An extended client is a proxy, and is known by the client that it was made from.
  const source = object._originalClient ?? object;
  const version = fieldOf(source, '_clientVersion');
  if (typeof version !== 'string' || !isObject(source)) return [];
  const integrate = async (add: AddIntegration): Promise<void> => {
    const { prismaIntegration } = await import('../integrations/prisma/prisma-integration.js');
    await add(() => prismaIntegration(source as never));
  };
  return [{ name: `Prisma ${version}`, source, integrate }];
}

/** In a connection, a model, or Mongoose itself, which is what `mongoose.connect()` gives. */
function mongooseIn(object: Fields): FoundOrm[] {
  const listed: unknown[] = Array.isArray(object.connections) && 'Mongoose' in object ? object.connections : [];
  const candidates = typeof object.modelName === 'string' ? [object.db] : [object, ...listed];
  return candidates.filter(isObject).flatMap((candidate) => {
    const version = fieldOf(candidate.base, 'version');
    if (typeof version !== 'string' || typeof candidate.useDb !== 'function') return [];
    let source = candidate;
    // What `useDb` made is covered with the connection that it was made from.
    while (isObject(source._parent)) source = source._parent;
    const integrate = async (add: AddIntegration): Promise<void> => {
      const { mongooseIntegration } = await import('../integrations/mongoose/integration.js');
      await add(() => mongooseIntegration(source as never));
    };
    return [{ name: `Mongoose ${version}`, source, integrate }];
  });
}

function mikroOrmIn(object: Fields): FoundOrm[] {
  const isOrm = typeof fieldOf(object.em, 'getUnitOfWork') === 'function' && fieldOf(object.em, 'global') === true;
  if (!isOrm || typeof object.getMetadata !== 'function' || object.config !== fieldOf(object.em, 'config')) return [];
  const integrate = async (add: AddIntegration): Promise<void> => {
    const { mikroOrmIntegration } = await import('../integrations/mikro-orm/integration.js');
    await add(() => mikroOrmIntegration(object as never));
  };
  return [{ name: 'MikroORM', source: object, integrate }];
}

function fieldOf(owner: unknown, name: string): unknown {
  return isObject(owner) ? owner[name] : undefined;
}

/** A model is a function. */
export function isObject(value: unknown): value is Fields {
  return Object(value) === value;
}
