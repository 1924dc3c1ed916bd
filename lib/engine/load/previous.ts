import type { CachedEntry } from '../common/cached-entry.js';
import type { CacheRequest } from '../common/request.js';

/** The entry that a load replaces. Its value is copied only if the loader asks for it. */
export class Previous {
  private taken: { readonly value: unknown } | undefined;

  constructor(
    private readonly request: CacheRequest,
    readonly entry: CachedEntry,
  ) {}

  get value(): unknown {
    return (this.taken ??= { value: this.request.take(this.entry.snapshot) }).value;
  }

  /** Whether the loader has given it again, as after a 304. */
  is(value: unknown): boolean {
    return this.taken !== undefined && this.taken.value === value;
  }
}
