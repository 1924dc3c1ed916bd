import type { ConnectionOptions } from 'node:tls';
import { invalidOption } from '../policy/checks.js';

/** The options of a `pg` client or pool. Those that are not listed here are passed on to each client too. */
export interface PostgresConnection {
  /** A `postgres://` URL. What it says wins over the other options, so leave it out when `password` is a function. */
  readonly connectionString?: string;
  /** A host name, an address, or the folder of a Unix socket. */
  readonly host?: string;
  /** Default 5432. */
  readonly port?: number;
  /** The role. */
  readonly user?: string;
  /** A function is asked for each new connection, as a token that expires needs. */
  readonly password?: string | (() => string | Promise<string>);
  /** Default: the role's name. */
  readonly database?: string;
  /** `true`, or the options of `tls.connect`. */
  readonly ssl?: boolean | ConnectionOptions;
  /** Default `'nestjs-stampede'`. */
  readonly application_name?: string;
  /** How long one attempt to connect may take. Calls never wait that long. Default 5000. */
  readonly connectionTimeoutMillis?: number;
  /** The most connections for queries. One more listens for messages. Default 4. */
  readonly max?: number;
}

/** The second argument of `postgresStore`. */
export interface PostgresStoreOptions {
  /** `'name'` or `'schema.name'`. Each part is quoted, so capitals count. Default `'stampede_cache'`. */
  readonly table?: string;
}

/** A `PostgresConnection`, checked. */
export interface Server {
  /** Its host and port. */
  readonly address: string;
  readonly options: PostgresConnection & { readonly max: number; readonly connectionTimeoutMillis: number };
}

const DEFAULT_TABLE = 'stampede_cache';
const DEFAULT_MAX = 4;
const DEFAULT_CONNECT_TIMEOUT = 5000;
/** PostgreSQL cuts a longer name short, so that two could mean one table. */
const MAX_NAME_BYTES = 63;
/** An "@" after the host has ended: the start of the password would be taken for an address, and shown as one. */
const UNESCAPED_PASSWORD = /^\w+:\/\/[^/?#]*[/?#].*@/s;
/** Other libraries' names, which `pg` would pass over in silence. */
const MISNAMED = { url: 'connectionString', uri: 'connectionString', username: 'user', table: undefined };

export const invalid = invalidOption.bind(undefined, 'postgresStore');
type Invalid = typeof invalid;

/** No error repeats what it was given, which may hold a password. */
export function serverOf(connection: string | PostgresConnection, refuse: Invalid = invalid): Server {
  const given = typeof connection === 'string' ? { connectionString: connection } : connection;
  if (typeof given !== 'object' || given === null) {
    throw refuse('give a URL, such as postgres://app@db/shop, or the options of a pg client. Is a variable unset?');
  }
  if ('query' in given) {
    throw refuse("give a URL or options, not a pool or client. It needs its own, since a stampede drains the app's.");
  }
  for (const [name, right] of Object.entries(MISNAMED)) {
    if (!(name in given)) continue;
    throw refuse(right ? `pg has no option "${name}". Call it "${right}".` : `"${name}" goes in the second argument.`);
  }
  const connectionString = given.connectionString?.trim() || undefined;
  const options = {
    ...given,
    connectionString,
    // A pool hides it from a spread of its `options`.
    password: given.password,
    max: wholeNumber('max', given.max ?? DEFAULT_MAX, refuse),
    connectionTimeoutMillis: wholeNumber(
      'connectionTimeoutMillis',
      given.connectionTimeoutMillis || DEFAULT_CONNECT_TIMEOUT,
      refuse,
    ),
  };
  return { address: addressOf(options, refuse), options };
}

function wholeNumber(name: string, given: number, refuse: Invalid): number {
  const number = Number(given);
  if (Number.isInteger(number) && number >= 1 && number < 2 ** 31) return number;
  throw refuse(`"${name}" must be a whole number, 1 or more.`);
}

function addressOf(options: PostgresConnection, refuse: Invalid): string {
  const url = options.connectionString === undefined ? undefined : parseUrl(options.connectionString, refuse);
  const { host, port } = url ?? options;
  const named = host || process.env.PGHOST;
  // pg falls back on localhost, whose server may well answer, and be another than was meant.
  if (!named && !('stream' in options)) throw refuse('no host is named. Is a variable unset?');
  // The address is logged.
  if (named?.includes('://')) throw refuse('the host is a URL. Give that as "connectionString".');
  return `${named ?? 'localhost'}:${port || process.env.PGPORT || 5432}`;
}

function parseUrl(text: string, refuse: Invalid): { host: string; port: string } {
  if (UNESCAPED_PASSWORD.test(text)) {
    throw refuse('percent-encode each "/", "?", "#" and "@" in the URL\'s password, and each "@" after its host.');
  }
  // With a Unix socket in `?host=`, a user may stand before an empty host, which `URL` refuses.
  const withoutUser = text.replace(/(?<=:\/\/).*@/s, '');
  if (!/^postgres(ql)?:\/\//i.test(text) || !URL.canParse(withoutUser)) {
    throw refuse('the URL must have the form postgres://user:password@host:port/database.');
  }
  const { hostname, port, searchParams } = new URL(withoutUser);
  return { host: searchParams.get('host') ?? hostname, port: searchParams.get('port') ?? port };
}

/** The table's name, as it is written in SQL. */
export function tableOf(options: PostgresStoreOptions): string {
  if (typeof options !== 'object' || options === null) throw invalid('the second argument must be like { table }.');
  const { table = DEFAULT_TABLE, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw invalid(`there is no option "${unknown}". The options: table.`);
  const parts = typeof table === 'string' ? table.split('.') : [];
  const isName = (part: string): boolean => /^[^\0]+$/.test(part) && Buffer.byteLength(part) <= MAX_NAME_BYTES;
  if (parts.length < 1 || parts.length > 2 || !parts.every(isName)) {
    throw invalid(`"table" must be 'name' or 'schema.name', each of 1 to ${MAX_NAME_BYTES} bytes.`);
  }
  return parts.map(quoted).join('.');
}

export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
