import type { CacheMode } from '../../policy/cache-policy.js';
import type { Policy } from '../../policy/policy.js';

/** What the calls of `setMode` come to. `null` leaves the mode to the policy. */
export interface ModeOverrides {
  readonly all: CacheMode | null;
  /** These go before `all`, so a name is here only if its call was the newer one. */
  readonly byName: ReadonlyMap<string, CacheMode | null>;
}

/** Knows the mode that is in force for each name in this process. */
export class Modes {
  /** Missing while there are none, so that a hit searches nothing. */
  private overrides: ModeOverrides | undefined = undefined;

  of(policy: Policy): CacheMode {
    return this.overrides === undefined ? policy.mode : overridden(policy, this.overrides);
  }

  /** Takes the place of all earlier overrides, from the next call on. */
  override(overrides: ModeOverrides): void {
    this.overrides = overrides.all === null && overrides.byName.size === 0 ? undefined : overrides;
  }
}

function overridden({ name, mode }: Policy, { all, byName }: ModeOverrides): CacheMode {
  const own = byName.size === 0 ? undefined : byName.get(name);
  return (own === undefined ? all : own) ?? mode;
}
