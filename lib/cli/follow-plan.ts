import type { Client } from 'pg';
import { SCHEMA } from '../sql/follow/change-log.js';
import { tablesNamedBy } from '../sql/follow/install.js';
import { OUR_TRIGGERS } from '../sql/follow/triggers.js';
import { counted, quoted } from './output.js';

/** What `follow` or `unfollow` is about to change. Names are as SQL writes them. */
export interface Plan {
  readonly database: string;
  readonly isInstalled: boolean;
  readonly tables: readonly { readonly oid: number; readonly name: string }[];
}

interface Server {
  readonly database: string;
  readonly role: string;
  readonly version: number;
  readonly isStandby: boolean;
  /** Of our schema, if that is there. */
  readonly owner: string | null;
  readonly mayInstall: boolean;
}

interface Table {
  readonly given: string;
  /** `null` if there is no such table. */
  readonly oid: number | null;
  readonly name: string;
  readonly hasTriggers: boolean;
  /** Of the table and its partitions. */
  readonly lacks: readonly string[];
}

/** The first with 64-bit transaction ids. */
const OLDEST_VERSION = 130_000;
const MOST_NAMED = 10;

const SERVER = `SELECT current_database() AS database, current_user::text AS role, pg_is_in_recovery() AS "isStandby",
    current_setting('server_version_num')::int AS version, nspowner::regrole::text AS owner,
    coalesce(pg_has_role(nspowner, 'USAGE'), has_database_privilege(current_database(), 'CREATE')) AS "mayInstall"
  FROM (SELECT) one LEFT JOIN pg_namespace ON nspname = '${SCHEMA}'`;

const TABLES = `WITH named AS (SELECT min(name) AS given, root FROM (${tablesNamedBy('$1::text[]')}) t GROUP BY root)
  SELECT given, root AS oid, relnamespace::regnamespace || '.' || quote_ident(relname) AS name,
    root IN (SELECT coalesce(pg_partition_root(tgrelid)::oid, tgrelid) FROM ${OUR_TRIGGERS}) AS "hasTriggers",
    ARRAY(
      SELECT DISTINCT CASE
        WHEN NOT pg_has_role(m.relowner, 'USAGE') THEN 'membership in the role ' || m.relowner::regrole || ', which owns'
        WHEN NOT has_schema_privilege(m.relnamespace, 'USAGE') THEN 'USAGE on the schema of'
        ELSE 'TRIGGER on' END
      FROM pg_class m
      WHERE m.oid = ANY (root || CASE WHEN c.relkind = 'p' THEN ARRAY(SELECT relid::oid FROM pg_partition_tree(root)) END)
        AND NOT (pg_has_role(m.relowner, 'USAGE') AND has_schema_privilege(m.relnamespace, 'USAGE')
          AND has_table_privilege(m.oid, 'TRIGGER'))
    ) AS lacks
  FROM named LEFT JOIN pg_class c ON c.oid = root ORDER BY 3`;

/** Throws, before anything is changed, if a table is not there or the role lacks a right. */
export async function planFor(client: Client, isFollow: boolean, names: readonly string[]): Promise<Plan> {
  const server = (await client.query<Server>(SERVER)).rows[0]!;
  if (server.version < OLDEST_VERSION) throw new Error('Following a database needs PostgreSQL 13 or later.');
  if (server.isStandby) throw new Error('That server is a standby. Give the address of its primary.');
  const isInstalled = server.owner !== null;
  if (!isFollow && !isInstalled) return { database: server.database, isInstalled, tables: [] };

  const { rows } = await client.query<Table>(TABLES, [names]);
  const missing = rows.find(({ oid }) => oid === null);
  if (missing) {
    throw new Error(
      `There is no table ${quoted(missing.given)} that can be followed. Write table or schema.table, with its capitals ` +
        `and no quotes. For a view, name the tables behind it.`,
    );
  }
  if (isFollow && rows.length === 0) throw new Error('That database has no tables. Run its migrations first.');
  const tables = rows.filter(({ hasTriggers }) => isFollow || hasTriggers);
  checkRights(server, tables, isFollow);
  return { database: server.database, isInstalled, tables: tables.map(({ oid, name }) => ({ oid: oid!, name })) };
}

function checkRights({ database, role, owner, mayInstall }: Server, tables: readonly Table[], isFollow: boolean): void {
  const lacking = [...new Set(tables.flatMap(({ lacks }) => lacks))].map((right) => {
    const names = tables.filter(({ lacks }) => lacks.includes(right)).map(({ name }) => name);
    const others = names.length > MOST_NAMED ? ` and ${counted(names.length - MOST_NAMED, 'more table')}` : '';
    return `${right} ${names.slice(0, MOST_NAMED).join(', ')}${others}`;
  });
  const remedy = isFollow && lacking.length > 0 ? `, or name the tables to follow, as in 'public.*'` : '';
  if (!mayInstall) {
    lacking.unshift(
      owner === null
        ? `CREATE on the database ${JSON.stringify(database)}, to add the schema ${SCHEMA}`
        : `membership in the role ${owner}, which owns the schema ${SCHEMA}`,
    );
  }
  if (lacking.length === 0) return;
  throw new Error(
    `Nothing was changed. The role ${JSON.stringify(role)} lacks ${lacking.join('; and ')}. ` +
      `Connect as the role that runs your migrations${remedy}.`,
  );
}
