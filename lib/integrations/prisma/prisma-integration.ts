import type { CacheIntegration, IntegrationHost, OpenTransaction } from '../../index.js';
import { checkOptions, type Checks, switchOrListCheck, textCheck } from '../../policy/checks.js';
import { tagsVersion } from '../../sql/observer.js';
import { hook, type Unhook, unhookAll } from '../../support/hook.js';
import { batchByLoad, checkAdapter, observeDatabase, tablesOf, TAG_PREFIX } from './auto-invalidate.js';
import { sendForCallers } from './batches.js';
import { type Client, originalClient, WHERE } from './client.js';
import { loadValues } from './values.js';

/** The options of `prismaIntegration`. */
export interface PrismaIntegrationOptions {
  /**
   * Tags each entry with the tables that its load read, and invalidates those that a write wrote: all of them, or those
   * of the models listed, named as in the schema. It needs `@prisma/adapter-pg` and `libpg-query`. Default: `false`.
   */
  autoInvalidate?: boolean | readonly string[];
  /** Names the database in its tables' tags, and must be the same on every replica. Default: its name on the server. */
  database?: string;
}

const READ = /^(find|aggregate|groupBy)/;
/** Raw SQL after which a transaction's commit no longer vouches for what was read in it. */
const UNSOUND = /\b(rollback|abort|uncommitted|transaction\s+snapshot)\b/i;

const checks: Checks<PrismaIntegrationOptions> = {
  autoInvalidate: switchOrListCheck('model names'),
  database: textCheck(200),
};

/**
 * Caches what Prisma 7 returns and follows its transactions. It covers `prisma` itself, and every client extended from it.
 *
 * @example
 * StampedeModule.forRootAsync({
 *   inject: [PrismaService],
 *   useFactory: (prisma: PrismaService) => ({ integrations: [prismaIntegration(prisma, { autoInvalidate: true })] }),
 * })
 */
export function prismaIntegration(
  prisma: { $connect(): unknown },
  options: PrismaIntegrationOptions = {},
): CacheIntegration {
  const client = originalClient(prisma);
  const { autoInvalidate = false, database } = checkOptions(checks, options, WHERE);
  if (autoInvalidate) checkAdapter(client);
  const tables = typeof autoInvalidate === 'boolean' ? undefined : tablesOf(client, autoInvalidate);
  const unhooks: Unhook[] = [];
  return {
    name: 'Prisma',
    source: client,
    autoTags: autoInvalidate ? { prefix: TAG_PREFIX, version: tagsVersion(database, tables) } : undefined,
    async setUp(host) {
      Object.assign(this, loadValues());
      if (autoInvalidate) {
        const observer = await observeDatabase(client, host, database, tables);
        unhooks.push(observer.close, batchByLoad(client, host, observer));
      }
      unhooks.push(...sendForCallers(client), ...followTransactions(client, host));
    },
    tearDown: () => unhookAll(unhooks),
  };
}

function followTransactions(client: Client, host: IntegrationHost): Unhook[] {
  /** By id, which a savepoint shares with the transaction around it. */
  const open = new Map<string, OpenTransaction>();
  return [
    hook(client, '_transactionWithCallback', (_, [params], run) =>
      host.transaction((transaction) => {
        const { callback, options } = params;
        if (options?.isolationLevel === 'ReadUncommitted') host.currentLoad()?.keepPrivate();
        // Any other error may be that of a commit whose reply was lost.
        params.callback = async (client) => {
          const id = await client._createPrismaPromise((own) => Promise.resolve(own.id));
          const outer = open.get(id);
          if (!outer) open.set(id, transaction);
          try {
            return await (outer ? outer.query(() => callback(client), {}) : callback(client));
          } catch (error) {
            transaction.rolledBack();
            throw error;
          } finally {
            if (!outer) open.delete(id);
          }
        };
        return run();
      }),
    ),
    hook(client._requestHandler, 'request', (_, [{ protocolQuery, transaction }], send) => {
      const load = host.currentLoad();
      // A transaction that is given as a list needs no more care: it has ended before any of its rows is returned.
      if (transaction?.kind !== 'itx') return send();
      const followed = open.get(transaction.id);
      const sql = protocolQuery.query.arguments?.query;
      if (!followed || (typeof sql === 'string' && UNSOUND.test(sql))) load?.keepPrivate();
      return followed ? followed.query(send, { writes: !READ.test(protocolQuery.action) }) : send();
    }),
  ];
}
