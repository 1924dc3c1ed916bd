import type { ParseResult } from 'libpg-query';
import type { Schema } from './schema.js';

/** A query that has run. */
export interface Read {
  readonly text: string;
  readonly values?: readonly unknown[];
  /** As `pg` gives it, with rows as objects or as arrays. A stream has none. */
  readonly result?: { readonly fields: readonly { readonly name: string }[]; readonly rows: readonly unknown[] };
}

/** Turns reads into tags by row, by one state of the catalog. */
export class RowTags {
  constructor(
    readonly schema: Schema,
    readonly parse: (sql: string) => ParseResult | undefined,
  ) {}

  /** By a table's tag, the tags that `load` takes in its place. A table that is left out is depended on whole. */
  of(read: Read, load: object): Map<string, string[]> {
    void [read, load];
    return new Map();
  }
}
