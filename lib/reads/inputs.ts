import { createHash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { inspect, types } from 'node:util';

/** A request and its response, on any adapter. On Fastify, middleware is given Node's own two, which are in `raw`. */
export interface Messages {
  readonly request: { readonly headers: IncomingHttpHeaders; readonly raw?: object };
  readonly response: { getHeader(name: string): unknown; readonly raw?: object };
}

/**
 * Something of a request that a route has read. Entries hold these, so a kind's meaning never changes.
 *
 * - `header`: a request header.
 * - `sent`: a response header that was set before the route began.
 * - `value`: a property of the request, or one field of it, which counts by its value.
 * - `request`, `response`, `locals`: a property of that object, which counts by whether it is there.
 * - `names`: which names `res.locals` has.
 */
export type Input = readonly [
  kind: 'header' | 'sent' | 'value' | 'request' | 'response' | 'locals' | 'names',
  name: string,
  field?: string,
];

/** The state of a property that holds something which may differ by client. */
export const PRESENT = 'present';

/** The properties that a server works out from the URL. Middleware may change them, so they count by value. */
export const OF_THE_URL: ReadonlySet<string> = new Set([
  ...['url', 'originalUrl', 'baseUrl', 'path', 'params', 'query', 'body'],
  ...['protocol', 'secure', 'host', 'hostname', 'hosts', 'subdomains', 'port'],
]);

const LABELS = {
  header: 'header',
  sent: 'response.header',
  value: 'request',
  request: 'request',
  response: 'response',
  locals: 'res.locals',
  names: 'res',
};

/** Short, and safe to show in a record's name whatever the parts hold. */
export function digest(parts: unknown): string {
  return digestOfText(JSON.stringify(parts));
}

/** The same, of parts that are JSON already. */
export function digestOfText(text: string | NodeJS.ArrayBufferView): string {
  return createHash('sha256').update(text).digest('base64url');
}

/** Equal for equal inputs. */
export const idOf = (input: Input): string => JSON.stringify(input);

/** How a warning names it, such as `request.account`. */
export const labelOf = ([kind, name]: Input): string => `${LABELS[kind]}.${name}`;

/** A name may come from a client, and goes into a log line and a header's token (RFC 8941, 3.3.4). */
export function printable(name: string): string {
  return name.slice(0, 100).replace(/[^\w.$-]/g, '_');
}

/** Whether inputs of this kind count only by whether they are there. */
export const isByPresence = (kind: Input[0]): boolean => kind === 'request' || kind === 'response' || kind === 'locals';

/** Whether the server takes it from the URL. */
export const isOfTheUrl = ([kind, name]: Input): boolean =>
  kind === 'value' ? OF_THE_URL.has(name) : kind === 'header' && (name === 'host' || name === ':authority');

/** What an input is for this request, in a form that JSON keeps. */
export function stateOf(messages: Messages, input: Input): unknown {
  const value = valueOf(messages, input);
  switch (input[0]) {
    case 'header':
    case 'sent':
      return value ?? null;
    case 'value':
      return textOf(value);
    case 'names':
      return Object.keys(value ?? {}).sort();
    default:
      return value === undefined || value === null ? String(value) : PRESENT;
  }
}

/** What the request holds there. */
export function valueOf({ request, response }: Messages, [kind, name, field]: Input): unknown {
  switch (kind) {
    case 'header':
      return Object.hasOwn(request.headers, name) ? request.headers[name] : undefined;
    case 'sent':
      return response.getHeader(name);
    case 'response':
    case 'names':
      return propertyOf(response, name);
    case 'locals':
      return fieldOf(propertyOf(response, 'locals'), name);
    default:
      return field === undefined ? propertyOf(request, name) : fieldOf(propertyOf(request, name), field);
  }
}

/** By its name, or by the methods that Nest's logger, pino, winston and `console` share. */
export function isLogger(name: string, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const has = (method: string): boolean => typeof Reflect.get(value, method) === 'function';
  return (has('warn') && has('error')) || (/logger/i.test(name) && (has('log') || has('info')));
}

function propertyOf(holder: { readonly raw?: object }, name: string): unknown {
  const value = fieldOf(holder, name);
  return value ?? fieldOf(holder.raw, name) ?? value;
}

/** A symbol goes by its text, `Symbol(user)`. */
function fieldOf(holder: unknown, name: string): unknown {
  if (holder === undefined || holder === null) return undefined;
  const symbol = name.startsWith('Symbol(') && Object.getOwnPropertySymbols(holder).find((key) => String(key) === name);
  return (holder as Record<PropertyKey, unknown>)[symbol || name];
}

/** What has no JSON, such as a tenant's connection, is no data: it goes with whatever else was read of its holder. */
function textOf(value: unknown): string {
  if (typeof value !== 'object') return typeof value === 'string' ? JSON.stringify(value) : inspect(value);
  try {
    return JSON.stringify(value, isFlat(value) ? undefined : withCollections);
  } catch {
    return 'opaque';
  }
}

/** As `params` is, which most hits compare. A replacer makes that several times slower. */
function isFlat(value: object | null): boolean {
  let count = 0;
  for (const name in value) if (++count && typeof Reflect.get(value, name) !== 'string') return false;
  return count > 0;
}

function withCollections(_name: string, value: unknown): unknown {
  if (typeof value === 'bigint') return `${value}n`;
  return types.isMap(value) || types.isSet(value) ? [...value] : value;
}
