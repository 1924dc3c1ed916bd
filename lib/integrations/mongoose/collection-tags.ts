import { LRUCache } from 'lru-cache';
import type { Connection, mongo } from 'mongoose';
import type { IntegrationHost } from '../../index.js';
import { type Namespace, type Namespaces, type Operation, readsOf, writesOf } from './commands.js';
import { withOtherDatabases } from './models.js';
import type { Settings } from './options.js';

const MAX_KNOWN_COLLECTIONS = 10_000;
/** How long a collection is trusted not to have been replaced by a view, by another process. */
const KNOWN_FOR_MS = 60_000;

export const tagPrefix = (name: string): string => `mongoose:${name}:`;

/** The tags of the collections that an operation reads and writes. */
export class CollectionTags {
  private readonly prefix: string;
  /** Every load that reads has it, for the writes whose collections can't be told. */
  private readonly anyCollection: string;
  /** The listed models that have not been compiled yet, and the collections of those that have. */
  private readonly awaitedModels: Set<string>;
  private readonly listed: Set<string> | undefined;
  /** The tags of those that the server has said are no views. A view is looked up by each load, as it can be redefined. */
  private readonly collections = new LRUCache<string, true>({ max: MAX_KNOWN_COLLECTIONS, ttl: KNOWN_FOR_MS });

  constructor(
    private readonly connection: Connection,
    { name, autoInvalidate }: Settings,
    private readonly host: IntegrationHost,
  ) {
    this.prefix = tagPrefix(name);
    this.anyCollection = `${this.prefix}*`;
    this.awaitedModels = new Set(typeof autoInvalidate === 'boolean' ? [] : autoInvalidate);
    this.listed = typeof autoInvalidate === 'boolean' ? undefined : new Set();
  }

  writtenBy({ database, command }: Operation): string[] {
    const written = writesOf(database, command);
    if (written === 'unknown') return [this.anyCollection];
    if ('viewOn' in command) for (const view of written) this.collections.delete(this.tagOf(view));
    return this.tagsOf(written);
  }

  /** `undefined` if they can't be told. Never rejects. */
  async readBy({ client, database, command }: Operation): Promise<string[] | undefined> {
    try {
      const read = await this.withSources(client, readsOf(database, command));
      if (read !== 'unknown') {
        const tags = this.tagsOf(read);
        return tags.length > 0 ? [...tags, this.anyCollection] : [];
      }
      this.host.warn(
        `A load ran the MongoDB command ${JSON.stringify(Object.keys(command)[0])}, whose collections can't be told, ` +
          'so its result was neither stored nor shared. Use a query or an aggregation.',
      );
    } catch (error) {
      this.host.warn(
        `A load's result was neither stored nor shared: "listCollections", which tells views from collections, ` +
          `failed with ${(error as mongo.MongoServerError).codeName ?? (error as Error).name}. Check that the user may run it.`,
      );
    }
    return undefined;
  }

  /** Adds what each view is made from, at any depth. */
  private async withSources(client: mongo.MongoClient, named: Namespaces): Promise<Namespaces> {
    if (named === 'unknown') return named;
    const reached = new Map(named.map((namespace) => [this.tagOf(namespace), namespace]));
    for (const [tag, { database, collection: name }] of reached) {
      if (this.collections.has(tag)) continue;
      const [info] = await client.db(database).listCollections({ name }, { nameOnly: false }).toArray();
      if (info?.type !== 'view') {
        if (info) this.collections.set(tag, true);
        continue;
      }
      const sources = readsOf(database, { aggregate: info.options?.viewOn, pipeline: info.options?.pipeline });
      if (sources === 'unknown') return sources;
      for (const source of sources) reached.set(this.tagOf(source), source);
    }
    return [...reached.values()];
  }

  private tagsOf(namespaces: readonly Namespace[]): string[] {
    return namespaces.filter(({ collection }) => this.isFollowed(collection)).map((one) => this.tagOf(one));
  }

  private tagOf({ database, collection }: Namespace): string {
    return `${this.prefix}${database}.${collection}`;
  }

  /** Any collection may turn out to be that of a listed model which is not compiled yet. */
  private isFollowed(collection: string): boolean {
    if (!this.listed) return true;
    for (const name of this.awaitedModels) {
      const model = withOtherDatabases(this.connection).find(({ models }) => Object.hasOwn(models, name))?.models[name];
      if (model) {
        this.listed.add(model.collection.collectionName);
        this.awaitedModels.delete(name);
      } else {
        this.host.warn(
          `"autoInvalidate" lists the model ${JSON.stringify(name)}, which its Mongoose connection doesn't have. ` +
            'Until it does, every collection is followed. Check the name.',
        );
      }
    }
    return this.awaitedModels.size > 0 || this.listed.has(collection);
  }
}
