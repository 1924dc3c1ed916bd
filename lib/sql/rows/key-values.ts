/** Reads the values of a key from a query's parameters or result. */
import { type Constant, EACH, type Path } from './query.js';
import type { Source } from './rules.js';
import type { KeyKind } from './tags.js';

/** A query of one statement that has run. */
export interface Read {
  readonly text: string;
  readonly values?: readonly unknown[];
  /** As `pg` gives it, with rows as objects or as arrays. */
  readonly result: { readonly fields: readonly { readonly name: string }[]; readonly rows: readonly unknown[] };
}

const UUID = /^([\da-f]{8})([\da-f]{4})([\da-f]{4})([\da-f]{4})([\da-f]{12})$/;

/** As PostgreSQL prints them, without `NULL`. Gives `undefined` if even one is missing or in doubt. */
export function keyValues(source: Source, kind: KeyKind, read: Read): Set<string> | undefined {
  const values = 'path' in source ? shownAt(source.path, read) : source.constants.flatMap((one) => valuesOf(one, read));
  const texts = new Set<string>();
  for (const value of values) {
    if (value === null) continue;
    const text = textOf(value, kind);
    if (text === undefined) return undefined;
    texts.add(text);
  }
  return 'path' in source && source.needsRow && texts.size === 0 ? undefined : texts;
}

function valuesOf({ value, type, isArray }: Constant, { text, values }: Read): unknown[] {
  // Another mention may have given it another type, and then `$1::text` makes '7' of '007'.
  if ('parameter' in value && type === 'text' && mentionsOf(value.parameter, text) > 1) return [undefined];
  const given = 'literal' in value ? value.literal : values?.[value.parameter - 1];
  return isArray ? elementsOf(given) : [given];
}

function mentionsOf(parameter: number, sql: string): number {
  return (sql.match(/\$\d+/g) ?? []).filter((mention) => Number(mention.slice(1)) === parameter).length;
}

function shownAt([field, ...steps]: Path, { result }: Read): unknown[] {
  const { name } = result.fields[field]!;
  // In an object, a field hides the earlier ones of its name.
  const isHidden = result.fields.findLastIndex((other) => other.name === name) !== field;
  const cells = result.rows.map((row) =>
    Array.isArray(row) ? memberOf(row, field) : isHidden ? undefined : memberOf(row, name),
  );
  return steps.reduce<unknown[]>(
    (values, step) => values.flatMap((value) => (step === EACH ? elementsOf(value) : [memberOf(value, step)])),
    steps.length > 0 ? cells.map(parsed) : cells,
  );
}

function elementsOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return value === null ? [] : [undefined];
}

function memberOf(value: unknown, key: string | number): unknown {
  if (value === null) return null;
  return typeof value === 'object' ? (value as Record<string | number, unknown>)[key] : undefined;
}

/** Some libraries have `pg` leave JSON as text. */
function parsed(cell: unknown): unknown {
  try {
    return typeof cell === 'string' ? JSON.parse(cell) : cell;
  } catch {
    return undefined;
  }
}

function textOf(value: unknown, kind: KeyKind): string | undefined {
  if (kind === 'integer' && (typeof value === 'bigint' || Number.isSafeInteger(value))) return String(value);
  if (typeof value !== 'string') return undefined;
  // What is sent is UTF-8, which has no lone surrogates.
  if (kind === 'text') return value.toWellFormed();
  if (kind === 'integer') return /^[+-]?\d{1,30}$/.test(value) ? String(BigInt(value)) : undefined;
  return UUID.exec(value.toLowerCase().replace(/[-{}]/g, ''))?.slice(1).join('-');
}
