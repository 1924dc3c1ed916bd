import { createHash } from 'node:crypto';
import type { Connection, Mongoose, Schema } from 'mongoose';
import type { CachedClass, CacheIntegration, IntegrationHost } from '../../index.js';
import { CollectionTags, tagPrefix } from './collection-tags.js';
import { DocumentCodec, type DocumentData } from './document-codec.js';
import { observeDriver } from './driver-hooks.js';
import type { Doc } from './internals.js';
import { Models, noteDerivedModels, rootOf } from './models.js';
import { ConnectionObserver } from './observer.js';
import { checkConnection, invalid, type MongooseIntegrationOptions, parseOptions } from './options.js';
import { saveHitsAsIfFresh } from './saves.js';
import { digestOfSchema } from './schemas.js';

/** Their fields are all their state, and an argument is keyed by those. */
const PLAIN_BSON_CLASSES = [
  'Binary',
  'BSONRegExp',
  'BSONSymbol',
  'Code',
  'DBRef',
  'Decimal128',
  'Double',
  'Int32',
  'Long',
  'MaxKey',
  'MinKey',
  'Timestamp',
  'UUID',
] as const;

/** Each app's connections, with their names. They share one `Document` class, so whichever codec it gets must know them all. */
const connectionsByApp = new WeakMap<object, Map<Connection, string>>();
/** The names that a cache's options give. Each connection that the module finds has a host of its own. */
const namesByHost = new WeakMap<IntegrationHost, Set<string>>();
/** The `Document` classes of the copies of Mongoose that have been hooked. */
const hooked = new WeakSet<object>();

/**
 * Caches what Mongoose returns, keys what it takes and follows its transactions, on `connection` and those that its
 * `useDb` makes. Models may be compiled before or after.
 *
 * @example
 * StampedeModule.forRootAsync({
 *   inject: [getConnectionToken()],
 *   useFactory: (connection: Connection) => ({ integrations: [mongooseIntegration(connection)] }),
 * })
 */
export function mongooseIntegration(
  connection: Connection,
  options: MongooseIntegrationOptions = {},
): CacheIntegration {
  checkConnection(connection);
  const { name, autoInvalidate } = parseOptions(options);
  const mongoose = connection.base;
  const { DocumentNotFoundError } = mongoose.Error;
  let documents: DocumentCodec;
  let stopObserving: (() => void) | undefined;

  return {
    name: 'mongoose',
    source: rootOf(connection),
    classes: [
      ...bsonClasses(mongoose),
      {
        type: mongoose.Document,
        name: 'mongoose.Document',
        subclasses: true,
        encode: (document: Doc) => documents.encode(document),
        decode: (data: DocumentData) => documents.decode(data),
        // Nothing of the connection's other models, which replicas may compile at different times.
        schema: (document?: Doc) => (document ? digestOfSchema(document.$__schema as Schema) : ''),
      },
    ],
    errors: [DocumentNotFoundError],
    isNotFound: (error) => error instanceof DocumentNotFoundError,
    autoTags: autoInvalidate ? { prefix: tagPrefix(name), version: versionOf(autoInvalidate) } : undefined,

    setUp(host) {
      const names = namesByHost.get(host) ?? new Set();
      if (names.has(name)) {
        throw invalid(`two of them have the name "${name}". Give each connection's its own: { name: 'reports' }.`);
      }
      namesByHost.set(host, names.add(name));
      const connections = connectionsByApp.get(host.app) ?? new Map<Connection, string>();
      // A name that one of the app's caches has given wins over the default.
      if (!connections.has(connection) || options.name)
        connectionsByApp.set(host.app, connections.set(connection, name));
      if (!hooked.has(mongoose.Document)) {
        hooked.add(mongoose.Document);
        noteDerivedModels(mongoose);
        saveHitsAsIfFresh(mongoose);
      }
      documents = new DocumentCodec(mongoose, new Models(connections), host);
      const tags = autoInvalidate ? new CollectionTags(connection, { name, autoInvalidate }, host) : undefined;
      stopObserving = observeDriver(mongoose, new ConnectionObserver(connection, host, tags));
    },
    tearDown: () => stopObserving?.(),
  };
}

function bsonClasses({ mongo }: Mongoose): CachedClass[] {
  const { ObjectId } = mongo;
  return [
    {
      type: ObjectId,
      encode: (id: InstanceType<typeof ObjectId>) => id.toHexString(),
      decode: (hex: string) => new ObjectId(hex),
    },
    ...PLAIN_BSON_CLASSES.map((name) => mongo[name]),
  ];
}

/** An entry that was written under another list may lack a tag that it needs now. */
function versionOf(models: true | readonly string[]): string | undefined {
  return models === true ? undefined : createHash('sha256').update(JSON.stringify(models)).digest('hex').slice(0, 12);
}
