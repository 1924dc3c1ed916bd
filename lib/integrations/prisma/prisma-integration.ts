import { CacheError, type CacheIntegration, type IntegrationHost, type OpenTransaction } from '../../index.js';
import { checkOptions, type Checks, describe, switchOrListCheck, textCheck } from '../../policy/checks.js';
import { hook, type Unhook } from '../../support/hook.js';
import { type Client, invalid, originalClient, WHERE } from './client.js';
import { Commits } from './commits.js';
import { TableTags, type TableTagsOptions, TAG_PREFIX } from './table-tags.js';
import { loadValues } from './values.js';

/** The options of `prismaIntegration`. */
export interface PrismaIntegrationOptions {
  /**
   * Tags each entry with the tables that its load read, and invalidates those that a write wrote: all of them, or those
   * of the models listed, named as in the schema. It needs PostgreSQL. Default: `false`.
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
  const { _activeProvider: provider } = client;
  if (autoInvalidate && provider !== 'postgresql') {
    throw invalid(`"autoInvalidate" needs PostgreSQL, not ${provider}. Leave it out, and use tags and @CacheEvict.`);
  }
  const models = typeof autoInvalidate === 'boolean' ? undefined : modelNames(autoInvalidate, client);
  const unhooks: Unhook[] = [];
  return {
    name: 'Prisma',
    source: client,
    autoTags: autoInvalidate ? { prefix: TAG_PREFIX, version: JSON.stringify([database, models]) } : undefined,
    async setUp(host) {
      Object.assign(this, loadValues());
      const warn = (message: string): void => host.warn(message);
      const tags = autoInvalidate ? await loadTableTags(client, { models, database, warn }) : undefined;
      unhooks.push(...hookInto(client, host, tags));
    },
    tearDown() {
      for (const unhook of unhooks.splice(0)) unhook();
    },
  };
}

function hookInto(client: Client, host: IntegrationHost, tags: TableTags | undefined): Unhook[] {
  /** By id, which a savepoint shares with the transaction around it. */
  const open = new Map<string, OpenTransaction>();
  const unhooks = [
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
      if (tags) load?.addTags(...tags.readBy(protocolQuery));
      // A transaction that is given as a list needs no more care: it has ended before any of its rows is returned.
      if (transaction?.kind !== 'itx') return send();
      const followed = open.get(transaction.id);
      const sql = protocolQuery.query.arguments?.query;
      if (!followed || (typeof sql === 'string' && UNSOUND.test(sql))) load?.keepPrivate();
      return followed ? followed.query(send, { writes: !READ.test(protocolQuery.action) }) : send();
    }),
  ];
  if (!tags) return unhooks;
  const commits = new Commits(
    (query) => tags.writtenBy(query),
    (written) => host.invalidateTags(written),
  );
  return [...unhooks, ...commits.hookInto(client._engine)];
}

async function loadTableTags(client: Client, options: TableTagsOptions): Promise<TableTags> {
  try {
    return await TableTags.load(client, options);
  } catch (cause) {
    if (cause instanceof CacheError) throw cause;
    const problem = `"autoInvalidate" could not read the database's catalog. The database must be up at boot.`;
    throw invalid(`${problem} ${String(cause)}`, cause);
  }
}

function modelNames(listed: readonly string[], { _runtimeDataModel: { models } }: Client): string[] {
  for (const name of listed) {
    if (typeof name === 'string' && Object.hasOwn(models, name)) continue;
    const given = typeof name === 'string' ? `"${name}"` : describe(name);
    throw invalid(`"autoInvalidate" lists ${given}, which is no model's name. Use: ${Object.keys(models).join(', ')}.`);
  }
  return [...new Set(listed)].sort();
}
