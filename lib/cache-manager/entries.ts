import { createHash } from 'node:crypto';
import { find } from 'rxjs';
import type { CacheEntry, CachePolicy, CacheService, LoadContext } from '../index.js';
import { digest } from '../reads/inputs.js';
import { millisecondsOf, NO_EXPIRY } from './options.js';
import type { Values } from './values.js';

const MAX_KEY_LENGTH = 1024;
/** An entry's age and what is left of its ttl are each rounded. */
const ROUNDING = 1000;

/** Exact ttls, and no old value or error served, whatever the `defaults` of a shared cache say. */
const EXACT: CachePolicy = {
  ttl: NO_EXPIRY,
  jitter: 0,
  beta: 0,
  refreshAhead: 0,
  staleWhileRevalidate: 0,
  staleIfError: 0,
  errorTtl: 0,
  notFoundTtl: 0,
  immutable: false,
  // Its loaders are bound to their calls, and can't run again behind them.
  verify: 0,
  isFailure: () => true,
  // A loader that hangs on one replica is not to stop the others, nor give them an error that they never had.
  wait: '1m',
  onWaitTimeout: 'load',
  // Not longer, for a load that fails leaves its fence in the store for this long.
  timeout: '10m',
  name: 'cache-manager',
};

/** A value, and how many milliseconds it has left. */
export interface Found {
  readonly value: unknown;
  readonly source: CacheEntry['source'];
  /** `undefined` if it has no ttl. */
  readonly remaining: number | undefined;
}

/** A load's last step: it gives the result for the loader to return. */
export type Keep = (value: unknown, ttl: unknown) => unknown;

export type Loader = (keep: Keep, context: LoadContext) => Promise<unknown>;

/** cache-manager's keys, values and ttls, on a `CacheService`. */
export class Entries {
  private readonly policy: CachePolicy;

  constructor(
    private readonly service: CacheService,
    readonly values: Values,
    private readonly defaultTtl: number | undefined,
    local: boolean,
  ) {
    this.policy = { ...EXACT, local };
  }

  async get(key: string): Promise<unknown> {
    const name = nameOf(key);
    const stored = await this.service.get(name, { local: this.policy.local });
    return this.values.decode(name, stored === undefined ? this.values.pinned(name)?.stored : stored);
  }

  async find(key: string): Promise<Found | undefined> {
    const name = nameOf(key);
    const entry = await this.service.getEntry(name, { local: this.policy.local });
    const found = entry && !entry.stale ? this.foundOf(name, entry) : undefined;
    if (found?.value !== undefined) return found;
    const pinned = this.values.pinned(name);
    if (!pinned) return undefined;
    const remaining = pinned.ttl === NO_EXPIRY ? undefined : pinned.remaining;
    return { value: this.values.decode(name, pinned.stored), source: 'store', remaining };
  }

  async set(key: string, value: unknown, givenTtl: unknown): Promise<void> {
    const name = nameOf(key);
    const ttl = this.ttlOf(givenTtl);
    const stored = this.values.begin(name)(value);
    if (stored === undefined || ttl === 0) return this.delete([key]);
    this.values.pin(name, ttl);
    await this.service.set(name, stored, { ...this.policy, ttl });
  }

  async delete(keys: readonly string[]): Promise<void> {
    const names = keys.map(nameOf);
    this.values.forget(names);
    await this.service.delete(names);
  }

  async clear(): Promise<void> {
    this.values.forget();
    await this.service.clear();
  }

  /** A cached value that `isMissing` is loaded again. `source` is `'load'` just if this call's own loader ran. */
  async getOrLoad(
    key: string,
    load: Loader,
    isMissing: (value: unknown) => boolean,
    own?: CachePolicy,
    version?: string,
  ): Promise<Found> {
    const name = nameOf(key);
    let policy = own ? { ...this.policy, ...own } : this.policy;
    if (version) policy = { ...policy, version: digest([this.service.resolvePolicy({}).version, version]) };
    else if (this.values.pinned(name)) {
      const found = await this.find(key);
      if (found && !isMissing(found.value)) return found;
    }
    // Longer than any name, so that it is none.
    const place = version ? `${version} ${name}`.padEnd(MAX_KEY_LENGTH + 1, '\0') : name;
    let hasLoaded = false;
    const loader = this.loaderOf(place, (keep, context) => ((hasLoaded = true), load(keep, context)));
    const entry = await this.service.getOrSetEntry(name, loader, policy);
    const found = this.foundOf(place, entry);
    if (hasLoaded) return { ...found, source: 'load' };
    if (!isMissing(found.value) || (!entry.stored && entry.value === undefined)) return found;

    const stored = await this.service.refresh(name, loader, policy);
    const value = this.values.decode(place, stored);
    // Another caller's object, which has been deleted or evicted since.
    if (!hasLoaded && stored !== undefined && value === undefined)
      return this.getOrLoad(key, load, isMissing, own, version);
    return { ...found, ...(await this.find(key)), value, source: hasLoaded ? 'load' : 'shared' };
  }

  /**
   * Has the core renew an entry in the background if it still has under `threshold` left. Its `refresh` would replace
   * whichever entry is there, also one that another replica has just renewed.
   */
  async renew(key: string, load: Loader, threshold: number): Promise<void> {
    const name = nameOf(key);
    const refreshAhead = `${Math.min(Math.ceil(threshold), NO_EXPIRY - 1)}ms`;
    await this.service.getOrSet(name, this.loaderOf(name, load), { ...this.policy, refreshAhead });
  }

  /** Call it as a loader returns: `listener` runs once that load has ended. */
  afterLoad(key: string, listener: () => void): void {
    const name = nameOf(key);
    this.service.events$.pipe(find((event) => event.type === 'load' && event.key === name)).subscribe((event) => {
      if (event) listener();
    });
  }

  private loaderOf(name: string, load: Loader): (context: LoadContext) => Promise<unknown> {
    return (context) => {
      const encode = this.values.begin(name);
      // The core has only a number for each object, and that is new at every load.
      if (!this.values.isJson) context.compareBy(() => undefined);
      return load((value, ttl) => {
        const stored = encode(value);
        context.setTtl(stored === undefined ? 0 : this.ttlOf(ttl));
        return stored;
      }, context);
    };
  }

  private foundOf(name: string, { value, source, age, freshFor }: CacheEntry): Found {
    const remaining = age + freshFor > NO_EXPIRY - ROUNDING ? undefined : freshFor;
    return { value: this.values.decode(name, value), source, remaining };
  }

  /** In the core's terms, where 0 is "don't store". For cache-manager that is no expiry, and below it is expired. */
  private ttlOf(given: unknown): number {
    const ttl = millisecondsOf(given, 'ttl', 'Cache') ?? this.defaultTtl;
    return ttl ? Math.min(Math.max(Math.ceil(ttl), 0), NO_EXPIRY) : NO_EXPIRY;
  }
}

/** A key that the core would refuse ends in its digest. Only those have the full length, so none is another's name. */
function nameOf(key: unknown): string {
  const text = String(key);
  if (text.length > 0 && text.length < MAX_KEY_LENGTH) return text;
  const digest = createHash('sha256').update(text, 'utf16le').digest('hex');
  return (text.slice(0, MAX_KEY_LENGTH - digest.length) + digest).padStart(MAX_KEY_LENGTH, '-');
}
