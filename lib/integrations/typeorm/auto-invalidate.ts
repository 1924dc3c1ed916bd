import type { Pool } from 'pg';
import type { DataSource } from 'typeorm';
import type { IntegrationHost } from '../../index.js';
import { databaseOf, type Whereabouts } from '../../sql/observer.js';
import type { Unhook } from '../../support/hook.js';
import { wrap } from './options.js';

interface PostgresDriver {
  readonly master: Pool;
  obtainMasterConnection(): Promise<unknown>;
}

export function primaryOf({ driver }: DataSource): Whereabouts {
  return databaseOf((driver as unknown as PostgresDriver).master);
}

/** A standby, or TypeORM's own cache, could give a load rows that are older than the last invalidation. */
export function loadFromPrimary({ driver, queryResultCache }: DataSource, host: IntegrationHost): Unhook[] {
  return [
    wrap<PostgresDriver>(driver, 'obtainSlaveConnection', (self, _args, proceed) =>
      host.currentLoad() ? self.obtainMasterConnection() : proceed(),
    ),
    ...['getFromCache', 'storeInCache'].flatMap((method) =>
      queryResultCache
        ? wrap(queryResultCache, method, (_cache, _args, proceed) =>
            host.currentLoad() ? Promise.resolve() : proceed(),
          )
        : [],
    ),
  ];
}
