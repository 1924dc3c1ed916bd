// What was probably meant by a key or a name that is not there.
import { type Address, unqualify } from '../policy/address.js';
import { KEYS_PER_SCAN } from '../backends/redis/transport/scan.js';
import { type Connected, MAX_SCANNED } from './cache.js';
import { inScope, masked, quoted } from './output.js';

const MAX_SUGGESTIONS = 5;
/** Of so many candidates it is asked whether they still have an entry. */
const MAX_CHECKED = 20;
/** The longest stretch in which two names may differ. */
const MAX_DISTANCE = 2;
/** What is easily left out of a default key: quotes, spaces, and an argument's class, or "(null)" if it has none. */
const DETAILS = /\(null\)(?=\{)|(?<=[(,:[])\w+(?=\{)|["'\s]/g;

/** A key that has an entry. */
export interface NearKey {
  readonly key: string;
  readonly scope: string | undefined;
}

/** Gives a function that finds the keys, in any scope, that are most like one. It is only a hint, so it never rejects. */
export async function searchNearKeys(cache: Connected): Promise<(key: string) => Promise<NearKey[]>> {
  const known = await someAddresses(cache).catch(() => []);
  return async (key) => {
    const candidates = nearest(key, known, (address) => unqualify(address.key).name).slice(0, MAX_CHECKED);
    const entries = await Promise.all(candidates.map((address) => cache.backend.read(address).catch(() => {})));
    const keys = new Set(candidates.filter((_, index) => entries[index]).map((address) => address.key));
    return [...keys]
      .sort()
      .slice(0, MAX_SUGGESTIONS)
      .map(unqualify)
      .map(({ name, scope }) => ({ key: masked(name), scope: scope && masked(scope) }));
  };
}

/** A key as a line of text has it. */
export function describeKey({ key, scope }: NearKey): string {
  return quoted(key) + inScope(scope);
}

/** The names that are most like one. */
export function nearNames(name: string, known: Iterable<string>): string[] {
  return nearest(name, [...new Set(known)].sort(), (other) => other).slice(0, MAX_SUGGESTIONS);
}

async function someAddresses(cache: Connected): Promise<Address[]> {
  const found: Address[] = [];
  let scanned = 0;
  for await (const page of cache.listAddresses('')) {
    found.push(...page);
    if ((scanned += KEYS_PER_SCAN) >= MAX_SCANNED) break;
  }
  return found;
}

/** Those that differ from it the least, if that is little. */
function nearest<T>(wanted: string, candidates: readonly T[], nameOf: (candidate: T) => string): T[] {
  const gist = gistOf(wanted);
  const distances = candidates.map((candidate) => distance(gist, gistOf(nameOf(candidate))));
  const least = distances.reduce((one, other) => Math.min(one, other), Math.min(MAX_DISTANCE, gist.length >> 1));
  return candidates.filter((_, index) => distances[index] === least);
}

function gistOf(name: string): string {
  return name.replace(DETAILS, '').toLowerCase();
}

/** What is left of the longer text without the start and the end that the two have in common. */
function distance(one: string, other: string): number {
  const shorter = Math.min(one.length, other.length);
  let start = 0;
  while (start < shorter && one[start] === other[start]) start++;
  let end = 0;
  while (start + end < shorter && one.at(-1 - end) === other.at(-1 - end)) end++;
  return Math.max(one.length, other.length) - start - end;
}
