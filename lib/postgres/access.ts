import { invalid, quoted } from './options.js';
import type { Pool } from './pool.js';
import type { Statements } from './statements.js';

/** A grant that is made after this comment was meant, and stays. */
const CLOSED = 'nestjs-stampede: default privileges were revoked';

/**
 * The roles that have rights on the table, and that default privileges give its owner's new tables to; '' is PUBLIC.
 * A role that doesn't own the table may have its own rights from them, so those are left out.
 */
const STRANGERS = `SELECT DISTINCT coalesce(rolname, ''), pg_has_role(relowner, 'USAGE')
  FROM pg_class
  CROSS JOIN aclexplode(relacl) AS held
  JOIN pg_default_acl ON defaclrole = relowner AND defaclobjtype = 'r' AND defaclnamespace IN (0, relnamespace)
  JOIN aclexplode(defaclacl) AS given ON given.grantee = held.grantee
  LEFT JOIN pg_roles ON pg_roles.oid = held.grantee
  WHERE pg_class.oid = $1::text::regclass AND held.grantee <> relowner
    AND obj_description(pg_class.oid, 'pg_class') IS DISTINCT FROM '${CLOSED}'
    AND (pg_has_role(relowner, 'USAGE') OR NOT coalesce(pg_has_role(pg_roles.oid, 'USAGE'), false))
  ORDER BY 1`;

/**
 * Takes back what default privileges gave other roles, as Supabase's give every new table to its public API. They could
 * read the cached values, and rewrite them. Throws `INVALID_OPTION` if only the table's owner can do that.
 */
export async function closeTable(pool: Pool, { table }: Statements, timeout: number): Promise<void> {
  const rows = await pool.query(STRANGERS, [table]);
  if (rows.length === 0) return;
  const roles = rows.map(([role]) => (role ? quoted(role) : 'PUBLIC')).join(', ');
  const comment = `COMMENT ON TABLE ${table} IS '${CLOSED}';`;
  const revoke = `REVOKE ALL ON ${table} FROM ${roles} CASCADE;`;
  if (rows[0]![1] !== 't') {
    throw invalid(
      `default privileges let ${roles} use ${table}, and so read or change cached values. Have its owner run this, ` +
        `and then grant it again to any role that shares the cache: ${comment} ${revoke}`,
    );
  }
  // The comment comes first for its lock: two replicas that change a table's rights at once would fail each other.
  await pool.query(`SET LOCAL lock_timeout = ${timeout}; ${comment} ${revoke}`);
}
