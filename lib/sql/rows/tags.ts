/**
 * The tags by row, which reads hold and changes invalidate. `table` is the table's own tag, which an entry holds if it
 * depends on the whole table. Replicas and releases must agree on these, so they never change. Two rows that come to
 * share a tag only end each other's entries.
 */
import { createHash } from 'node:crypto';
import { isSecretName } from '../../support/secret-names.js';

/** The types of which equal values have one text form. */
export type KeyKind = 'integer' | 'uuid' | 'text';

/** By the oid of a column's type. Text counts only under a deterministic collation. */
export const KEY_KINDS: ReadonlyMap<number, KeyKind> = new Map([
  [20, 'integer'],
  [21, 'integer'],
  [23, 'integer'],
  [25, 'text'],
  [1043, 'text'],
  [2950, 'uuid'],
]);

/** How many characters of a value tell its rows from others. */
export const MAX_KEY_LENGTH = 200;

const KEY_START = new RegExp(`^.{0,${MAX_KEY_LENGTH}}`, 'su');

/** Held by every entry that read the table by row. For a change whose rows aren't named. */
export function everyRowTag(table: string): string {
  return `${table}[every row]`;
}

/** For a change of a row that has or had this value in a key column. `text` is the value as PostgreSQL prints it. */
export function keyTag(table: string, column: string, text: string): string {
  // Compared with a `char(n)`, text is equal whatever spaces it ends in.
  const value = KEY_START.exec(text)![0].trimEnd();
  const shown = isSecretName(column) ? `sha256:${createHash('sha256').update(value).digest('hex')}` : value;
  return `${table}[${column}=${shown}]`;
}

/** For any row that is added. */
export function insertTag(table: string): string {
  return `${table}[insert]`;
}

/** For any row that is removed. */
export function deleteTag(table: string): string {
  return `${table}[delete]`;
}

/** For an update that changes this column in any row. */
export function updateTag(table: string, column: string): string {
  return `${table}[update ${column}]`;
}
