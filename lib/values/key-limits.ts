import type { Atom } from './atoms.js';
import { PastLimit, SizeCheck } from './size.js';

/** The most values in one call's arguments. A shared object counts wherever it appears, which can be exponential. */
export const MAX_KEYED_VALUES = 1_000_000;
/** The longest text of arguments. */
const MAX_KEYED_CHARACTERS = 2 ** 29;

/** Throws if the arguments, up to the one at `root`, are too large for a default key. */
export function checkLimits(values: number, characters: number, root: number): void {
  if (values <= MAX_KEYED_VALUES && characters <= MAX_KEYED_CHARACTERS) return;
  const limit = values > MAX_KEYED_VALUES ? `${MAX_KEYED_VALUES} values` : `${MAX_KEYED_CHARACTERS} characters`;
  throw new PastLimit(`is past the limit of ${limit}`, root);
}

/** Counts the values and characters of a call's arguments. */
export class ArgumentsSizeCheck extends SizeCheck {
  private values = 0;
  private characters = 0;

  protected count(value: unknown, name = ''): boolean {
    this.characters += name.length + (typeof value === 'string' ? value.length : 0);
    checkLimits(++this.values, this.characters, this.root);
    return typeof value === 'object' && value !== null;
  }

  protected countAtom(atom: Atom, value: object): void {
    if (atom.bytesOf) this.characters += ((value as ArrayBuffer).byteLength * 4) / 3;
    checkLimits(this.values, this.characters, this.root);
  }
}
