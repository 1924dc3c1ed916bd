/*
 * The hooks are on the MongoDB driver, below Mongoose. Middleware would have to be added before a model is compiled,
 * and would miss `Model.collection`, `connection.db` and the commit. The driver's own events can't be awaited.
 */
import type { mongo, Mongoose } from 'mongoose';
import { type Command, fieldsOf, type Operation } from './commands.js';
import { wrap } from './internals.js';
import type { ConnectionObserver } from './observer.js';

/** The driver's types leave out `client`. */
type WithClient<Type> = Type & { readonly client: mongo.MongoClient };
type Collection = WithClient<mongo.Collection>;
type Cursor = WithClient<mongo.AggregationCursor>;
type Source = Pick<Operation, 'client' | 'database'>;

/** Methods of a collection, by the command that stands for them, each with the place of its options. */
const COLLECTION_METHODS = {
  find: { findOne: 1, count: 1, countDocuments: 1, estimatedDocumentCount: 0, distinct: 2 },
  findAndModify: { findOneAndUpdate: 2, findOneAndReplace: 2, findOneAndDelete: 1 },
  insert: { insertOne: 1, insertMany: 1 },
  update: { updateOne: 2, updateMany: 2, replaceOne: 2, bulkWrite: 1 },
  delete: { deleteOne: 1, deleteMany: 1 },
  drop: { drop: 0 },
};
const SESSION_METHODS = ['withTransaction', 'startTransaction', 'commitTransaction', 'abortTransaction'] as const;

const hooksByDriver = new WeakMap<object, DriverHooks>();

/** Tells `observer` what its client does, until the function that this gives is called. */
export function observeDriver(mongoose: Mongoose, observer: ConnectionObserver): () => void {
  const hooks = hooksByDriver.get(mongoose.mongo.MongoClient) ?? new DriverHooks(mongoose);
  hooksByDriver.set(mongoose.mongo.MongoClient, hooks);
  hooks.observers.add(observer);
  return () => void hooks.observers.delete(observer);
}

/** They stay for the life of the process, since a tracer may have wrapped them since. With no observer they do nothing. */
class DriverHooks {
  readonly observers = new Set<ConnectionObserver>();
  /** True while the driver starts a write. It builds `insertMany` on `bulkWrite`, and that on a bulk's `execute`. */
  private isStartingWrite = false;

  constructor(mongoose: Mongoose) {
    const { mongo: driver, Collection } = mongoose;
    this.hookUses(mongoose);
    this.hookCollections(driver);
    this.hookCursors(driver);
    this.hookDatabases(driver);
    for (const method of SESSION_METHODS) {
      wrap<WithClient<mongo.ClientSession>>(driver.ClientSession.prototype, method, (session, _, run) =>
        this.notify(session.client, run, (observer, next) => observer[method](session, next)),
      );
    }
    wrap<{ buffer: boolean }>(Collection.prototype as object, '_shouldBufferCommands', ({ buffer }, _, run) => {
      if (buffer) for (const observer of this.observers) observer.buffered();
      return run();
    });
  }

  /** The driver is reached only after an `await`, when the caller's async context can no longer be changed. */
  private hookUses({ mongo: { ClientSession }, Query, Aggregate, Document, Model }: Mongoose): void {
    const takers: [object, string[]][] = [
      [Query.prototype as object, ['session', 'setOptions']],
      [Aggregate.prototype as object, ['session', 'option']],
      [Document.prototype, ['$session']],
      [Model, ['create', 'insertMany', 'bulkWrite', 'bulkSave']],
    ];
    for (const [target, methods] of takers) {
      for (const method of methods) {
        wrap(target, method, (_, args, run) => {
          const last = args.at(-1);
          const session = last instanceof ClientSession ? last : fieldsOf(last).session;
          if (session instanceof ClientSession) for (const observer of this.observers) observer.uses(session);
          return run();
        });
      }
    }
  }

  private hookCollections({ Collection: { prototype } }: typeof mongo): void {
    const sourceOf = ({ client, dbName }: Collection): Source => ({ client, database: dbName });
    for (const [name, methods] of Object.entries(COLLECTION_METHODS)) {
      for (const [method, place] of Object.entries(methods)) {
        wrap<Collection>(prototype, method, (collection, args, run) =>
          this.report(sourceOf(collection), { [name]: collection.collectionName }, args[place], run),
        );
      }
    }
    wrap<Collection>(prototype, 'rename', (collection, [to, options], run) => {
      const command = { renameCollection: collection.namespace, to: `${collection.dbName}.${String(to)}` };
      return this.report(sourceOf(collection), command, options, run);
    });
    for (const method of ['initializeOrderedBulkOp', 'initializeUnorderedBulkOp']) {
      wrap<Collection>(prototype, method, (collection, [first], make) => {
        const bulk = make() as object;
        wrap(bulk, 'execute', (_, [last], run) => {
          const options = { ...fieldsOf(first), ...fieldsOf(last) };
          return this.report(sourceOf(collection), { update: collection.collectionName }, options, run);
        });
        return bulk;
      });
    }
  }

  /** A cursor sends nothing until it is first read, and its pipeline can grow until then. */
  private hookCursors({ FindCursor, AggregationCursor }: typeof mongo): void {
    const hook = (prototype: object, commandOf: (cursor: Cursor) => Command): unknown =>
      wrap<Cursor>(prototype, '_initialize', (cursor, [session], run) =>
        this.report({ client: cursor.client, database: cursor.namespace.db }, commandOf(cursor), { session }, run),
      );
    hook(FindCursor.prototype, ({ namespace }) => ({ find: namespace.collection }));
    hook(AggregationCursor.prototype, ({ namespace, pipeline }) => ({
      aggregate: namespace.collection ?? 1,
      pipeline,
    }));
  }

  private hookDatabases({ Db, Admin, MongoClient }: typeof mongo): void {
    const hook = (method: string, place: number, commandOf: (args: unknown[], database: string) => Command): unknown =>
      wrap<WithClient<mongo.Db>>(Db.prototype, method, ({ client, databaseName: database }, args, run) =>
        this.report({ client, database }, commandOf(args, database), args[place], run),
      );
    hook('command', 1, ([command]) => fieldsOf(command));
    hook('createCollection', 1, ([create, options]) => ({ create, viewOn: fieldsOf(options).viewOn }));
    hook('dropCollection', 1, ([drop]) => ({ drop }));
    hook('dropDatabase', 0, () => ({ dropDatabase: 1 }));
    hook('renameCollection', 2, ([from, to], database) => ({
      renameCollection: `${database}.${String(from)}`,
      to: `${database}.${String(to)}`,
    }));
    wrap<WithClient<mongo.Db>>(Db.prototype, 'runCursorCommand', ({ client, databaseName }, [command], make) => {
      const cursor = make() as object;
      wrap(cursor, '_initialize', (_, [session], run) =>
        this.report({ client, database: databaseName }, fieldsOf(command), { session }, run),
      );
      return cursor;
    });
    wrap<{ s: { db: WithClient<mongo.Db> } }>(Admin.prototype, 'command', ({ s }, [command, options], run) =>
      this.report({ client: s.db.client, database: 'admin' }, fieldsOf(command), options, run),
    );
    // Early releases of Mongoose 8 have a driver without it.
    if (!('bulkWrite' in MongoClient.prototype)) return;
    wrap<mongo.MongoClient>(MongoClient.prototype, 'bulkWrite', (client, [writes, options], run) => {
      const nsInfo = Array.isArray(writes) && writes.map((write) => ({ ns: fieldsOf(write).namespace }));
      return this.report({ client, database: 'admin' }, { bulkWrite: 1, nsInfo }, options, run);
    });
  }

  private report({ client, database }: Source, command: Command, options: unknown, run: () => unknown): unknown {
    if (this.isStartingWrite || this.observers.size === 0) return run();
    const session = (fieldsOf(options).session ?? undefined) as Operation['session'];
    const operation = { client, session, database, command };
    const start = 'find' in command ? run : () => this.startWrite(run);
    return this.notify(client, start, (observer, next) => observer.operation(operation, next));
  }

  private startWrite(run: () => unknown): unknown {
    this.isStartingWrite = true;
    try {
      return run();
    } finally {
      this.isStartingWrite = false;
    }
  }

  private notify(
    client: mongo.MongoClient,
    run: () => unknown,
    tell: (observer: ConnectionObserver, next: () => unknown) => unknown,
  ): unknown {
    let chain = run;
    for (const observer of this.observers) {
      const next = chain;
      if (observer.owns(client)) chain = () => tell(observer, next);
    }
    return chain();
  }
}
