/** What a value passes on to a load that is built from it. */
export interface Inheritance {
  /** Keys are among them, by `keyTagOf`. A tag has no version if it was named only after its load had begun. */
  readonly tagVersions: Iterable<readonly [tag: string, version: string | undefined]>;
  /** `-Infinity` for a value that is not to be stored in any form. */
  readonly freshUntil: number;
  readonly isPrivate?: boolean;
}

/** A load, as the values that it is built from see it. */
export interface Dependent {
  /** Whether it ends with the keys that it reads. */
  readonly takesKeys: boolean;
  inherit(inheritance: Inheritance): unknown;
}

/** No tag has this version. */
export const NEVER_CURRENT = '';

/** All that a load's result has come to depend on while the load ran. */
export class Dependencies implements Inheritance, Dependent {
  readonly takesKeys = true;
  readonly tagVersions = new Map<string, string | undefined>();
  freshUntil = Infinity;
  /** It depends on something that the cache can't vouch for, so it is for its own caller alone, and is not stored. */
  isPrivate = false;

  add(tag: string, version?: string): void {
    const known = this.tagVersions.get(tag);
    // A value that is built from two versions of one tag is out of date by one of them.
    const isMixed = known !== undefined && version !== undefined && known !== version;
    this.tagVersions.set(tag, isMixed ? NEVER_CURRENT : (known ?? version));
  }

  inherit({ tagVersions, freshUntil, isPrivate = false }: Inheritance): this {
    for (const [tag, version] of tagVersions) this.add(tag, version);
    this.freshUntil = Math.min(this.freshUntil, freshUntil);
    this.isPrivate ||= isPrivate;
    return this;
  }

  /** For a load that is to outlive its parts. It takes on only the tags with these prefixes, and stays as private. */
  limitedTo(prefixes: readonly string[]): Dependent {
    return {
      takesKeys: false,
      inherit: ({ tagVersions, isPrivate }) =>
        this.inherit({
          tagVersions: [...tagVersions].filter(([tag]) => prefixes.some((prefix) => tag.startsWith(prefix))),
          freshUntil: Infinity,
          isPrivate,
        }),
    };
  }
}
