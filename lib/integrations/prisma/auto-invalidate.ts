import type { IntegrationHost, LoadContext } from '../../index.js';
import { describe } from '../../policy/checks.js';
import { databaseOf, Observer } from '../../sql/observer.js';
import { hook, type Unhook } from '../../support/hook.js';
import { type Client, invalid, WHERE } from './client.js';

export const TAG_PREFIX = 'prisma:';

/** Throws unless the client's SQL goes through `pg`. */
export function checkAdapter({ _activeProvider: provider, _engineConfig: config }: Client): void {
  const remedy = 'Leave it out, and use tags and @CacheEvict.';
  if (provider !== 'postgresql') throw invalid(`"autoInvalidate" needs PostgreSQL, not ${provider}. ${remedy}`);
  if (config?.adapter?.adapterName === '@prisma/adapter-pg') return;
  throw invalid(`"autoInvalidate" needs a client that connects through @prisma/adapter-pg. Use that, or: ${remedy}`);
}

/** The tables of these models, with the names that those of their many-to-many relations would have. Sorted. */
export function tablesOf({ _runtimeDataModel: { models } }: Client, listed: readonly string[]): string[] {
  const tables = listed.flatMap((name) => {
    if (typeof name !== 'string' || !Object.hasOwn(models, name)) {
      const given = typeof name === 'string' ? `"${name}"` : describe(name);
      const names = Object.keys(models).join(', ');
      throw invalid(`"autoInvalidate" lists ${given}, which is no model's name. Use: ${names}.`);
    }
    const { dbName, fields } = models[name]!;
    return [dbName ?? name, ...fields.flatMap(({ relationName }) => (relationName ? `_${relationName}` : []))];
  });
  return [...new Set(tables)].sort();
}

/** Watches every connection to the client's database. */
export async function observeDatabase(
  client: Client,
  host: IntegrationHost,
  name: string | undefined,
  tables: readonly string[] | undefined,
): Promise<Observer> {
  const adapter = client._engineConfig!.adapter!;
  // The client keeps its own pool to itself. This one is like it, and never connects.
  const pool = adapter.externalPool ?? (await adapter.connect()).underlyingDriver();
  return Observer.start(host, {
    ...databaseOf(pool),
    where: WHERE,
    tagNames(database) {
      const prefix = TAG_PREFIX + (name ?? database);
      return { prefix: `${prefix}:table:`, wildcard: `${prefix}:unknown-write` };
    },
    tables,
  });
}

/** Loads that share a query each depend on all of its rows. So where rows count, only one load's calls share one. */
export function batchByLoad(client: Client, host: IntegrationHost, { database }: Observer): Unhook {
  const ids = new WeakMap<LoadContext, number>();
  let count = 0;
  return hook(client._requestHandler.dataloader.options, 'batchBy', (_, [{ transaction }], batchBy) => {
    const batch = batchBy();
    const load = database.isFollowed && batch && !transaction ? host.currentLoad() : undefined;
    if (!load) return batch;
    if (!ids.has(load)) ids.set(load, ++count);
    return `${batch} ${ids.get(load)}`;
  });
}
