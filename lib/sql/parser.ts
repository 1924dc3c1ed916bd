import type { ParseResult } from 'libpg-query';
import { invalidOption } from '../policy/checks.js';
import { requirePeer } from '../integrations/shared/peers.cjs';

/** Gives `undefined` for SQL that is too long or that it can't read: the server may know a newer syntax. */
export type SqlParser = (sql: string) => ParseResult | undefined;

/** Parsing blocks the event loop, and the parser's memory never shrinks. */
const MAX_PARSED_LENGTH = 1_000_000;

/** PostgreSQL's own parser, as WebAssembly. Only apps with `autoInvalidate` install it. */
export async function loadSqlParser(where: string): Promise<SqlParser> {
  const { loadModule, parseSync } = requirePeer('libpg-query', (name, cause) =>
    invalidOption(where, `"autoInvalidate" needs an SQL parser. Run: npm install ${name}`, cause),
  );
  await loadModule();
  return (sql) => {
    try {
      return sql.length > MAX_PARSED_LENGTH ? undefined : parseSync(sql);
    } catch {
      return undefined;
    }
  };
}
