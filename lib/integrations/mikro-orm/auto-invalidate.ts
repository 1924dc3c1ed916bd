import { inspect } from 'node:util';
import type { EntityName, MikroORM } from '@mikro-orm/core';
import type { ClientConfig } from 'pg';
import type { IntegrationHost } from '../../index.js';
import type { Whereabouts } from '../../sql/observer.js';
import type { PgLibrary } from '../../sql/tap.js';
import type { Unhook } from '../../support/hook.js';
import { invalid, wrap } from './internals.js';

/** A function if the ORM's `password` is one. */
type KnexConnection = ClientConfig | (() => Promise<ClientConfig>);

interface KnexClient {
  readonly driverName: string;
  readonly driver: PgLibrary;
  readonly config: { readonly connection: KnexConnection };
}

/** Throws unless the ORM runs on `pg`. */
export async function primaryOf(orm: MikroORM): Promise<Whereabouts> {
  const client = (orm.em.getConnection('write') as { getKnex?(): { client: KnexClient } }).getKnex?.().client;
  if (client?.driverName !== 'pg')
    throw invalid('"autoInvalidate" needs PostgreSQL. Leave it out, and use tags and @CacheEvict.');
  const { connection } = client.config;
  if (typeof connection !== 'function') return { pg: client.driver, config: connection };
  const password = async (): Promise<string> => (await connection()).password as string;
  return { pg: client.driver, config: { ...(await connection()), password } };
}

/** The tables of these entities, with those that hold their many-to-many relations. Sorted. */
export function tablesOf(orm: MikroORM, entities: readonly EntityName<object>[]): string[] {
  const tables = entities.flatMap((entity) => {
    const metadata = entity && orm.getMetadata().find(entity);
    if (!metadata)
      throw invalid(`"autoInvalidate" lists ${inspect(entity, { depth: 0 })}, which is no entity of this ORM.`);
    const pivots = metadata.root.relations.map(({ pivotEntity }) => pivotEntity && orm.getMetadata().find(pivotEntity));
    return [metadata.root, ...pivots].flatMap((one) => (one ? one.tableName : []));
  });
  return [...new Set(tables)].sort();
}

/** A replica could give a load rows that are older than the last invalidation. */
export function loadFromPrimary(orm: MikroORM, host: IntegrationHost): Unhook {
  return wrap(orm.em.getDriver(), 'getConnection', (_driver, args, proceed) => {
    if (host.currentLoad()) args[0] = 'write';
    return proceed();
  });
}
