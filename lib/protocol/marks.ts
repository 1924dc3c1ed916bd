// Capitals at the end of an entry's id say what it was written with. They are part of the stored format.
import { createHash } from 'node:crypto';

/** The letters of a digest. None of them starts a mark. */
const DIGITS = 'BCDEFGHJKLMNOPQR';
const CODE_MARK = /X[B-R]{12}/;

/** Of an entry whose tags are in its scope too. */
export const SCOPED_TAGS = 'S';

/** Of an entry that an integration has tagged. */
export function autoTagsMark(prefix: string, version: string | undefined): string {
  return `A${digestOf([prefix, version], 6)}`;
}

/** Of an entry that this code has built. */
export function codeMark(code: readonly string[]): string {
  return `X${digestOf(code, 12)}`;
}

export function codeMarkIn(id: string): string | undefined {
  return CODE_MARK.exec(id)?.[0];
}

/** An entry with no such mark, as from `set`, suits all code; and a reader with none takes any entry. */
export function isOtherCode(one: string | undefined, other: string | undefined): boolean {
  return one !== other && one !== undefined && other !== undefined;
}

export function marksOf(id: string): string {
  return /[A-Z]*$/.exec(id)![0];
}

function digestOf(parts: readonly unknown[], length: number): string {
  const digest = createHash('sha256').update(JSON.stringify(parts)).digest();
  return Array.from(digest.subarray(0, length), (byte) => DIGITS[byte % DIGITS.length]).join('');
}
