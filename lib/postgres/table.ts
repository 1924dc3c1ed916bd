import type { Failure } from './connection.js';
import { invalid } from './options.js';
import type { Pool } from './pool.js';
import type { Statements } from './statements.js';

const UNDEFINED_TABLE = '42P01';
const UNDEFINED_SCHEMA = '3F000';
const NO_PRIVILEGE = '42501';
/** What the slower of two replicas is told, depending on how far it had come: of the name, of its type, of the catalog. */
const MADE_BY_ANOTHER = ['42P07', '42710', '23505'];
/** SQL_ASCII keeps whatever bytes it is given. */
const ENCODINGS = ['UTF8', 'SQL_ASCII'];
const PERSISTENCE = 'SELECT relpersistence FROM pg_class WHERE oid = $1::text::regclass';

/** Says whether the table is there. Throws `INVALID_OPTION` for what only a person can mend. */
export async function checkTable(pool: Pool, sql: Statements, timeout: number): Promise<boolean> {
  // Apart from the rest, so that a role or database that is refused is not taken for a fault of the table.
  const [encoding] = (await pool.query('SHOW server_encoding'))[0]!;
  if (!ENCODINGS.includes(encoding!)) {
    throw invalid(`the database's encoding is ${encoding}, which can't hold every value. Use a database in UTF8.`);
  }
  try {
    // A session that waits for a locked table doesn't see its client go, so each attempt would leave one behind.
    await pool.query(`SET LOCAL lock_timeout = ${timeout}; LOCK ${sql.table} IN ROW EXCLUSIVE MODE`);
    // On no rows, the real statements try the columns, the primary key and every privilege.
    await pool.query(sql.write, [[], [], [], [], [], [], timeout]);
    await pool.query(sql.sweep, [0]);
  } catch (error) {
    const { code, message } = error as Failure;
    if (code === UNDEFINED_TABLE || code === UNDEFINED_SCHEMA) return false;
    if (code === NO_PRIVILEGE) {
      throw invalid(`the role may not use ${sql.table} (${message}). It needs USAGE on the schema, and: ${grant(sql)}`);
    }
    if (!code?.startsWith('42')) throw error;
    throw invalid(`${sql.table} is not a table of this cache (${message}). Give "table" a name that is not in use.`);
  }
  const [persistence] = (await pool.query(PERSISTENCE, [sql.table]))[0]!;
  if (persistence === 'u') return true;
  throw invalid(
    `${sql.table} is logged, so a failover could bring back values that were invalidated. ` +
      `Run: ALTER TABLE ${sql.table} SET UNLOGGED;`,
  );
}

/** Its statements are one transaction, so no replica finds the table without its index. */
export async function makeTable(pool: Pool, sql: Statements): Promise<void> {
  await pool.query(sql.create).catch((error: Failure) => {
    if (error.code === NO_PRIVILEGE || error.code === UNDEFINED_SCHEMA) {
      const create = sql.create.replace(/\s+/g, ' ');
      throw invalid(
        `the table ${sql.table} is missing, and could not be created (${error.message}). ` +
          `Name another schema in "table", or have a role that may create it run: ${create} ${grant(sql)}`,
      );
    }
    if (!MADE_BY_ANOTHER.includes(error.code!)) throw error;
  });
}

function grant({ table }: Statements): string {
  return `GRANT SELECT, INSERT, UPDATE, DELETE ON ${table} TO <the app's role>;`;
}
