/** What a value passes on to a load that is built from it. */
export interface Inheritance {
  /** A tag has no version if it was named only after its load had begun. */
  readonly tagVersions: Iterable<readonly [tag: string, version: string | undefined]>;
  /** `-Infinity` for a value that is not to be stored in any form. */
  readonly freshUntil: number;
}

/** A load, as the values that it is built from see it. */
export interface Dependent {
  inherit(inheritance: Inheritance): unknown;
}

/** No tag has this version. */
const NEVER_CURRENT = '';

/** The tags and the freshness that a load has taken on while it ran. */
export class Dependencies implements Inheritance {
  readonly tagVersions = new Map<string, string | undefined>();
  freshUntil = Infinity;

  add(tag: string, version?: string): void {
    const known = this.tagVersions.get(tag);
    // A value that is built from two versions of one tag is out of date by one of them.
    const isMixed = known !== undefined && version !== undefined && known !== version;
    this.tagVersions.set(tag, isMixed ? NEVER_CURRENT : (known ?? version));
  }

  inherit({ tagVersions, freshUntil }: Inheritance): this {
    for (const [tag, version] of tagVersions) this.add(tag, version);
    this.freshUntil = Math.min(this.freshUntil, freshUntil);
    return this;
  }

  /** A view that takes on only the tags with these prefixes. */
  limitedTo(prefixes: readonly string[]): Dependent {
    return {
      inherit: ({ tagVersions }) => {
        for (const [tag, version] of tagVersions)
          if (prefixes.some((prefix) => tag.startsWith(prefix))) this.add(tag, version);
      },
    };
  }
}
