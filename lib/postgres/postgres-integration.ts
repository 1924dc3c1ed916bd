import type { CacheIntegration } from '../index.js';
import { requirePeer } from '../integrations/shared/peers.cjs';
import {
  checkOptions,
  type Checks,
  invalidOption,
  missingPackage,
  switchOrListCheck,
  textCheck,
} from '../policy/checks.js';
import { Observer, tagsUnder, tagsVersion } from '../sql/observer.js';
import { type PgLibrary, tapClients, type TappedClient } from '../sql/tap.js';
import { type Unhook, unhookAll } from '../support/hook.js';
import { type PostgresConnection, serverOf } from './options.js';
import { followTransactions } from './transactions.js';

/** The second argument of `postgresIntegration`. */
export interface PostgresIntegrationOptions {
  /**
   * Tags each entry with what its load read, and has a write end the entries that it can have changed: for all tables, or
   * for those listed, as `'name'` or `'schema.name'`. It needs the package `libpg-query`. Default: `false`.
   */
  autoInvalidate?: boolean | readonly string[];
  /** Names the database in tags, alike on every replica. Default: its name in the URL or options. */
  name?: string;
}

const WHERE = 'postgresIntegration';
const invalid = invalidOption.bind(undefined, WHERE);

const checks: Checks<PostgresIntegrationOptions> = {
  autoInvalidate: switchOrListCheck('table names', (table) => typeof table === 'string'),
  name: textCheck(200),
};

/**
 * Follows the transactions of every `pg` connection that this process has to a database, whichever library made it:
 * Drizzle, Kysely, Knex, Sequelize or `pg` itself. With `autoInvalidate`, writes end the entries that they can have changed.
 *
 * @example
 * StampedeModule.forRoot({ redis, integrations: [postgresIntegration(process.env.DATABASE_URL, { autoInvalidate: true })] })
 */
export function postgresIntegration(
  connection: string | PostgresConnection,
  options: PostgresIntegrationOptions = {},
): CacheIntegration {
  const config = serverOf(connection, invalid).options;
  const pg: PgLibrary = requirePeer('pg', (name, cause) => missingPackage(WHERE, name, cause));
  const { database } = new pg.Client(config);
  const { autoInvalidate = false, name = database } = checkOptions(checks, options, WHERE);
  const prefix = `postgres:${name}:`;
  const tables = typeof autoInvalidate === 'boolean' ? undefined : [...new Set(autoInvalidate)].sort();
  const unhooks: Unhook[] = [];

  return {
    name: 'postgres',
    autoTags: autoInvalidate ? { prefix, version: tagsVersion(tables) } : undefined,
    async setUp(host) {
      if (autoInvalidate) {
        const observer = await Observer.start(host, { where: WHERE, pg, config, tagNames: tagsUnder(prefix), tables });
        unhooks.push(observer.close);
        await checkTables(observer, tables ?? []);
      }
      // Last, so that it is the tap that resumes a query's caller. The native client has no `connection` to listen to.
      const isTapped = (client: TappedClient): boolean =>
        client.database === database && client.connection !== undefined;
      const stopping = new AbortController();
      unhooks.push(() => stopping.abort(), tapClients(pg, isTapped, followTransactions(host, stopping.signal)));
    },
    tearDown: () => unhookAll(unhooks),
  };
}

/** A misspelt name would leave its table's entries old in silence. */
async function checkTables(observer: Observer, tables: readonly string[]): Promise<void> {
  const relations = [...observer.database.tags.catalog.relations.values()];
  const names = new Set(relations.flatMap(({ schema, name }) => [name, `${schema}.${name}`]));
  const unknown = tables.find((table) => !names.has(table));
  if (unknown === undefined) return;
  await observer.close();
  throw invalid(
    `"autoInvalidate" lists ${JSON.stringify(unknown)}, and the database has no such table. Write 'name' or ` +
      `'schema.name', without SQL's quotes, and migrate before the app boots.`,
  );
}
