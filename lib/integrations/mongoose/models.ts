import type { Connection, Mongoose } from 'mongoose';
import { type ModelClass, UnfitDocument, wrap } from './internals.js';

/** Names a model alike in every process. */
export type ModelAddress = readonly [connection: string, database: string, model: string];

/** An app's connections with their names. Those that the module found all have the default one. */
export type NamedConnections = ReadonlyMap<Connection, string>;

/**
 * For each connection, the latest model by database and name of those that its `useDb` made. With `noListener`,
 * Mongoose keeps no list of them.
 */
const derivedModels = new WeakMap<Connection, Map<string, Map<string, ModelClass>>>();

/** A connection, and those that `useDb` has made from it and that it lists. */
export function withOtherDatabases(connection: Connection): Connection[] {
  const related = new Set([connection]);
  for (const one of related)
    for (const other of (one as { otherDbs?: Connection[] }).otherDbs ?? []) related.add(other);
  return [...related];
}

/** Call it once for each copy of Mongoose. */
export function noteDerivedModels({ Connection }: Mongoose): void {
  wrap<Connection>(Connection.prototype, 'model', (_connection, _args, compile) =>
    noteIfDerived(compile() as ModelClass),
  );
}

function noteIfDerived(model: ModelClass): ModelClass {
  const { db, modelName } = model;
  const root = rootOf(db);
  if (root === db || (db.models[modelName] as unknown) !== model) return model;
  const databases = derivedModels.get(root) ?? new Map<string, Map<string, ModelClass>>();
  const models = databases.get(db.name) ?? new Map<string, ModelClass>();
  derivedModels.set(root, databases.set(db.name, models.set(modelName, model)));
  return model;
}

/** The connection that this one is, or that `useDb` made it from. */
export function rootOf(connection: Connection): Connection {
  const { _parent: parent } = connection as { _parent?: Connection };
  return parent ? rootOf(parent) : connection;
}

/** The models of an app's connections. They are looked up as they are needed, so they may be compiled at any time. */
export class Models {
  private readonly addresses = new WeakMap<ModelClass, ModelAddress>();
  private readonly found = new WeakMap<ModelAddress, ModelClass>();

  constructor(private readonly connections: NamedConnections) {}

  /** One array for each model, so that a stored list holds it once. */
  addressOf(model: ModelClass): ModelAddress {
    let address = this.addresses.get(model);
    if (!address) this.addresses.set(model, (address = this.locate(model)));
    return address;
  }

  /** Throws if this process has not compiled it, which makes the entry a miss. */
  at(address: ModelAddress): ModelClass {
    let model = this.found.get(address);
    if (model) return model;
    const [first, second] = this.candidatesFor(address);
    if (!first || second) throw new TypeError('Unknown model.');
    this.found.set(address, (model = first));
    return model;
  }

  /** At most one for each client. */
  private candidatesFor([name, database, modelName]: ModelAddress): ModelClass[] {
    const has = (connection: Connection): boolean =>
      connection.name === database && Object.hasOwn(connection.models, modelName);
    const roots = [...this.connections].filter(([, given]) => given === name).map(([one]) => rootOf(one));
    return [...new Set(roots)].flatMap((root) => {
      const derived = has(root) ? undefined : derivedModels.get(root)?.get(database)?.get(modelName);
      const listed = (): unknown => (has(root) ? root : withOtherDatabases(root).find(has))?.models[modelName];
      return derived ?? (listed() as ModelClass | undefined) ?? [];
    });
  }

  private locate(model: ModelClass): ModelAddress {
    const { db, modelName } = noteIfDerived(model);
    const [, name] = [...this.connections].find(([root]) => root.getClient() === db.getClient()) ?? [];
    if (name === undefined) throw new UnfitDocument('its connection has no mongooseIntegration');
    // As with `connection.model(name, schema, otherCollection)`. A hit would be saved to the wrong collection.
    if ((db.models[modelName] as unknown) !== model) {
      throw new UnfitDocument('its connection has another model under that name');
    }
    const address = [name, db.name, modelName] as const;
    if (this.candidatesFor(address).length <= 1) return address;
    throw new UnfitDocument(
      'two connections have that model in databases of one name, and no mongooseIntegration with a "name" of its own',
    );
  }
}
