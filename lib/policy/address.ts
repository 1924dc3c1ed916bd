import { createHash } from 'node:crypto';
import { CacheError } from '../errors.js';
import { memoized } from '../support/memoized.js';
import { ownText } from '../support/own-text.js';
import { describe } from './checks.js';

export const MAX_KEY_LENGTH = 1024;
export const MAX_TAGS = 10_000;

const AT_SIGN = '@'.charCodeAt(0);
const CLOSING_BRACE = '}'.charCodeAt(0);
const OBJECT_AS_TEXT = /\[object [A-Z]\w*\]/;
/** No other tag starts so, since an escaped scope holds no "#". */
const KEY_TAG = '@#';
const QUALIFIER = /^@([^:;]*)([:;])/;

/** Where an entry lives. These strings are part of the stored format. It is a class for the reason that `CacheRequest` is. */
export class Address {
  /** The key and version in one: what has an entry, a lock and a flight of its own. */
  readonly id: string;

  constructor(
    /** The key within its scope: what an invalidation names. */
    readonly key: string,
    /** The version, escaped; `''` for none. */
    readonly version: string,
    readonly scope?: string,
    /** Its scope again, if tags belong to scopes. */
    readonly tagScope?: string,
  ) {
    this.id = version === '' ? key : `@${version}=${key}`;
  }
}

/** The keys of one scope, or of none, that start with `prefix`, which may be empty. */
export interface KeyRange {
  readonly scope: string | undefined;
  readonly prefix: string;
}

/** No two of these give the same `id`, for an escaped scope or version holds none of the marks that end it. */
export function addressOf(
  key: unknown,
  scope: string | undefined,
  version: string | undefined,
  scopesTags = false,
): Address {
  return new Address(
    qualify(checkName('key', key), scope),
    version === undefined ? '' : encodeURIComponent(version),
    scope,
    scopesTags ? scope : undefined,
  );
}

/**
 * The entry, among a key's versions, of a call whose sort orders are not as its key has them. No escaped version
 * starts with "+", and the digest keeps this one short.
 */
export function withSortOrders(address: Address, sortOrders: readonly string[]): Address {
  if (sortOrders.length === 0) return address;
  return new Address(
    address.key,
    versionOfOrders(`${address.version} ${sortOrders.join()}`),
    address.scope,
    address.tagScope,
  );
}

const versionOfOrders = memoized((text) => `+${createHash('sha256').update(text).digest('base64url')}`);

/** Where a build keeps a key's entry while other code has the key's own record. It is among the key's versions. */
export function asideOf({ key, version, scope, tagScope }: Address, build: string): Address {
  return new Address(key, `+${build}+${version}`, scope, tagScope);
}

/** The address as it may be kept, which holds on to no text that its key or scope was cut from. */
export function keptAddress({ key, version, scope, tagScope }: Address): Address {
  return new Address(ownText(key), version, scope && ownText(scope), tagScope && ownText(tagScope));
}

/** The tag by which an entry depends on a key. Every invalidation of that key ends its version, and no load does. */
export function keyTagOf(key: string): string {
  return KEY_TAG + key;
}

/** The key that a tag stands for, if it stands for one. */
export function keyInTag(tag: string): string | undefined {
  return tag.startsWith(KEY_TAG) ? tag.slice(KEY_TAG.length) : undefined;
}

export function withoutKeyTags(stored: readonly string[]): string[] {
  return stored.filter((tag) => !tag.startsWith(KEY_TAG));
}

/** Checks a list of tags, and gives each once, as the store names it in `scope`. A hit only compares them, and keeps none. */
export function tagsOf(tags: unknown, scope?: string, areKept = true): string[] {
  const stored = Array.from(new Set(checkTags(tags)), (tag) => qualify(tag, scope));
  return areKept ? stored.map(ownText) : stored;
}

/** A key or tag as its user wrote it, from its name in the store. */
export function unqualify(stored: string): { name: string; scope: string | undefined } {
  const head = QUALIFIER.exec(stored);
  if (!head) return { name: stored, scope: undefined };
  const rest = stored.slice(head[0].length);
  try {
    return {
      name: head[2] === ':' ? rest : String(JSON.parse(rest)),
      scope: decodeURIComponent(head[1]!) || undefined,
    };
  } catch {
    // Another program wrote it.
    return { name: stored, scope: undefined };
  }
}

/** Each once, whatever scopes they are stored in. */
export function tagNamesOf(stored: readonly string[]): string[] {
  return [...new Set(withoutKeyTags(stored).map((tag) => unqualify(tag).name))];
}

/** `key` is an address's. */
export function isInRange(key: string, range: KeyRange): boolean {
  const { name, scope } = unqualify(key);
  return scope === range.scope && name.startsWith(range.prefix);
}

/** Narrows a search: the address of every key in the range starts with the first text, and then holds the second. */
export function hintsOf({ scope, prefix }: KeyRange): [start: string, part: string] {
  const [neverEscaped] = /^[^"\\\p{Cc}\p{Cs}]*/u.exec(prefix)!;
  return [scope === undefined ? '' : `@${encodeURIComponent(scope)}`, neverEscaped];
}

export function isName(text: unknown): text is string {
  return typeof text === 'string' && text.length > 0 && text.length <= MAX_KEY_LENGTH;
}

/** Whether a name has what a template literal makes of any object without a `toString`, or of a promise. */
export function holdsObjectText(name: unknown): boolean {
  return typeof name === 'string' && name.includes('[') && OBJECT_AS_TEXT.test(name);
}

/** Says what is wrong with such a name, and what to write. */
export function objectTextIn(kind: 'key' | 'tag', where: string): string {
  return `${where}: a ${kind} holds "[object Object]" or the like, which is the same for every object. Make it from the object's fields.`;
}

/** `where` names the method whose function made them, which no stack trace shows. */
export function checkTags(tags: unknown, where?: string): string[] {
  if (Array.isArray(tags) && tags.length <= MAX_TAGS) return Array.from(tags, (tag) => checkName('tag', tag, where));
  const found = Array.isArray(tags) ? `There are ${tags.length}` : `They are of type ${typeof tags}`;
  throw invalidKey(where, `Tags must be an array of at most ${MAX_TAGS} strings. ${found}.`);
}

export function checkName(kind: 'key' | 'tag', text: unknown, where?: string): string {
  if (isName(text)) return text;
  const shown = typeof text === 'number' ? `the number ${text}` : describe(text);
  const found = typeof text === 'string' ? `It has ${text.length}` : `It is ${shown}`;
  throw invalidKey(where, `A ${kind} must be a string of 1 to ${MAX_KEY_LENGTH} characters. ${found}.`);
}

function invalidKey(where: string | undefined, problem: string): CacheError {
  return new CacheError('INVALID_KEY', where === undefined ? problem : `${where}: ${problem}`);
}

/** Most names stand as they are. A leading "}" would empty a Cluster's hash tag, and UTF-8 merges lone surrogates. */
function qualify(name: string, scope: string | undefined): string {
  const isWellFormed = name.isWellFormed();
  const first = name.charCodeAt(0);
  if (scope === undefined && isWellFormed && first !== AT_SIGN && first !== CLOSING_BRACE) return name;
  return `@${encodeURIComponent(scope ?? '')}${isWellFormed ? `:${name}` : `;${JSON.stringify(name)}`}`;
}
