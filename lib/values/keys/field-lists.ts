import { isIdentifier } from '../path.js';
import { isSecretName } from '../../support/secret-names.js';

/** After so many, all are forgotten and worked out again. */
const MAX_LISTS = 1000;
const MAX_WITH_ONE_START = 16;
const MAX_TEXT_LENGTH = 1000;
/** An object lists these first and in rising order, however it was made. */
const INDEX = /^(0|[1-9]\d{0,8})$/;

/** What a default key makes of the names of one object's fields. */
export interface FieldList {
  /** As the object lists them. */
  readonly names: readonly string[];
  /** In the key's order, each with the text that goes before its value. */
  readonly fields: readonly { readonly name: string; readonly label: string; readonly isSecret: boolean }[];
  /** Its names as JSON, unless an object that was made in the key's order would list them like this too. */
  readonly order: string | undefined;
}

/** By their first name. Calls pass the same few kinds of object, and working one out costs as much as a local hit. */
const known = new Map<string | undefined, FieldList[]>();
let count = 0;

/** `names` are an object's keys. */
export function fieldListOf(names: readonly string[]): FieldList {
  const lists = known.get(names[0]) ?? [];
  for (const list of lists) if (areSame(list.names, names)) return list;

  const fields = names.toSorted().map((name, index) => ({
    name,
    label: `${index === 0 ? '' : ','}${writeName(name)}:`,
    isSecret: isSecretName(name),
  }));
  const text = JSON.stringify(names);
  const list = { names, fields, order: isSorted(names.filter((name) => !INDEX.test(name))) ? undefined : text };
  if (text.length > MAX_TEXT_LENGTH) return list;
  if (++count % MAX_LISTS === 0) known.clear();
  known.set(names[0], [list, ...lists.slice(0, MAX_WITH_ONE_START - 1)]);
  return list;
}

/** Whether these are in code unit order. */
export function isSorted(names: readonly string[]): boolean {
  return names.every((name, index) => index === 0 || (names[index - 1] as string) < name);
}

/** The name of a field or a class, as a key has it. */
export function writeName(name: string): string {
  return isIdentifier(name) ? name : JSON.stringify(name);
}

function areSame(names: readonly string[], others: readonly string[]): boolean {
  if (names.length !== others.length) return false;
  for (let index = 1; index < names.length; index++) if (names[index] !== others[index]) return false;
  return true;
}
