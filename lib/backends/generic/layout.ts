/*
 * The names of a namespace's records in a store. Every later release must find them: add to them, never change them.
 *
 *   namespace:k:key            a key's entry, lock and fence      with a version: namespace:k:key=version
 *   namespace:g:key            the guard of all of a key's versions
 *   namespace:t:tag            a tag's version; t:@#key is that of a key, for the entries built from it
 *   namespace:c                the guard of every key and tag, in a store that can't list
 *   namespace:n:name=period    the permits of a name, for five seconds of the store's clock
 *   namespace:b:name           a note of the board
 *   namespace:p:random         a probe
 *
 * "%", "=" and all but printable ASCII are escaped as in a URL. A name that is too long ends in "%#" and its digest.
 */
import { createHash } from 'node:crypto';
import { type Address, hintsOf, type KeyRange, keyTagOf } from '../../policy/address.js';
import { nonce } from '../../support/nonce.js';

const MAX_NAME = 250;
/** What is left of a name that is too long. */
export const KEPT_OF_NAME = 200;
const MAX_NAMESPACE = 64;
const TO_ESCAPE = /[^!-$&-<>-~]+/g;

/** Where a record is. It counts as empty once one of its `guards` has another token than it was written under. */
export interface Place {
  readonly name: string;
  /** Not known of a record that was listed. */
  readonly owner?: string;
  readonly guards: readonly Place[];
}

export class Layout {
  readonly channel: string;
  /** The guard whose token a `clear` replaces, if records can't be listed. */
  readonly generation: Place | undefined;
  private readonly guards: readonly Place[];
  private readonly prefix: string;

  constructor(namespace: string, canList: boolean) {
    const escaped = encodeURIComponent(namespace.toWellFormed());
    this.prefix = `${escaped.length > MAX_NAMESPACE ? `%#${digestOf(escaped, 'base64url')}` : escaped}:`;
    this.channel = `stampede_${digestOf(escaped, 'hex').slice(0, 16)}`;
    this.generation = canList ? undefined : { name: `${this.prefix}c`, owner: '', guards: [] };
    this.guards = this.generation ? [this.generation] : [];
  }

  key({ key, version }: Pick<Address, 'key' | 'version'>): Place {
    if (version === '') return this.place(`k:${escape(key)}`, key, this.guards);
    return this.place(`k:${escape(key)}=${version}`, key, [...this.guards, this.versions(key)]);
  }

  versions(key: string): Place {
    return this.place(`g:${escape(key)}`, key, []);
  }

  tag(tag: string): Place {
    return this.place(`t:${escape(tag)}`, tag, this.guards);
  }

  permits(name: string, period: number): Place {
    return this.place(`n:${escape(name.toWellFormed())}=${period}`, name, []);
  }

  note(name: string): Place {
    return this.place(`b:${name}`, '', []);
  }

  probe(): string {
    return `${this.prefix}p:${nonce()}`;
  }

  /** The names of the range's records start with one of these, as may others. With no range: of all keys and tags. */
  prefixes(range: KeyRange | undefined): string[] {
    if (!range) return ['k', 'g', 't'].map((kind) => `${this.prefix}${kind}:`);
    const [scope, start] = hintsOf(range);
    const qualified = [`${scope || '@'}:${start}`, `${scope || '@'};"${start}`];
    const keys = scope ? qualified : [start, ...qualified];
    const names = [
      ...['k', 'g'].flatMap((kind) => keys.map((key) => `${this.prefix}${kind}:${escape(key)}`)),
      ...keys.map((key) => `${this.prefix}t:${escape(keyTagOf(key))}`),
    ];
    return [...new Set(names.map((name) => name.slice(0, KEPT_OF_NAME)))];
  }

  private place(rest: string, owner: string, guards: readonly Place[]): Place {
    const name = this.prefix + rest;
    if (name.length <= MAX_NAME) return { name, owner, guards };
    return { name: `${name.slice(0, KEPT_OF_NAME)}%#${digestOf(name, 'base64url')}`, owner, guards };
  }
}

function escape(text: string): string {
  return text.replace(TO_ESCAPE, encodeURIComponent);
}

function digestOf(text: string, encoding: 'hex' | 'base64url'): string {
  return createHash('sha256').update(text).digest(encoding);
}
