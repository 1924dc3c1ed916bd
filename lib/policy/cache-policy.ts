/** Milliseconds, or text such as `'250ms'`, `'30s'`, `'5 min'`, `'1.5h'` or `'7d'`. */
export type Duration = number | string;

/** Whether cached values are served (`'on'`), left alone (`'off'`), or only filled and compared (`'shadow'`). */
export type CacheMode = 'on' | 'off' | 'shadow';

/** The long form of the policy's `verify`. */
export interface VerifyOptions {
  /** The fraction of hits that are loaded again and compared, from 0 to 1. */
  rate: number;
  /** Paths that may differ, such as `'generatedAt'` or `'items[].seenAt'`. Shadow mode leaves them out too. */
  ignore?: readonly string[];
}

/** What picks one of a key's entries. */
export interface KeyOptions {
  /** Partitions the key, as by tenant; `false` for data that all share. Default: the module's `context.scope()`. */
  scope?: string | false;
  /** Change it when the value's shape changes. Each version has its own entry; invalidating the key reaches all. */
  version?: string | number;
}

/** The options of `get` and `getEntry`. */
export interface ReadOptions extends KeyOptions {
  /** `false` skips the local tier and always asks Redis, for data that may not lag at all. Default `true`. */
  local?: boolean;
}

/**
 * How a value is cached. `Args` are the arguments of a decorated method, or the id in a batch. An entry keeps the
 * lifetimes of the policy that wrote it.
 */
export interface CachePolicy<Value = unknown, Args extends unknown[] = [], This = unknown> extends ReadOptions {
  /** Longest time a value is fresh, from the end of its load. A function may give 0: "don't store". Default `'60s'`. */
  ttl?: Duration | ((this: This, value: Value, ...args: Args) => Duration);
  /** How eagerly XFetch refreshes a value before it expires; 0 turns XFetch off. Default 1. */
  beta?: number;
  /** Shortens each ttl at random, by up to this fraction, or this duration with its unit (`'10s'`). Default 0.1. */
  jitter?: number | string;
  /** A read in this last fraction of the ttl, or this duration with its unit, starts a background refresh. Default 0. */
  refreshAhead?: number | string;
  /** For this long past the ttl, serve the old value at once and refresh it in the background. Default 0. */
  staleWhileRevalidate?: Duration;
  /** For this long past the ttl, serve the old value when its load fails or times out. Default 0. */
  staleIfError?: Duration;
  /**
   * Tells a failure from an answer such as a 404, which reaches the caller and drops the entry. By default every
   * error is a failure but a 4xx `HttpException` other than 408 and 429, and an HTTP client's 404 or 410.
   */
  isFailure?: (this: This, error: unknown) => boolean;
  /** With a `staleIfError` value at hand, serve it after this long and let the load finish behind. */
  softTimeout?: Duration;
  /** A load's deadline: its signal aborts and its callers get a `LoadTimeoutError`. It may queue for as long. Default `'30s'`. */
  timeout?: Duration;
  /** Longest wait for other processes' loads; 0 never waits. Default: twice the sum of `timeout` and the lease. */
  wait?: Duration;
  /** When `wait` runs out: `'throw'` a `WaitTimeoutError` (the default), or `'load'` without the lock. */
  onWaitTimeout?: 'throw' | 'load';
  /** After a failed load with nothing to serve, this process rethrows its error for this long. Default 0. */
  errorTtl?: Duration;
  /** A thrown 404 or 410, or an id that a batch leaves out, is stored for this long, for the fleet. Default 0. */
  notFoundTtl?: Duration;
  /**
   * Most loads at once in this process under one `name`. The rest queue, for up to `timeout`. `'auto'`, the default, finds
   * what the origin can answer; `false` is no limit.
   */
  maxConcurrentLoads?: number | 'auto' | false;
  /** Most loads at once under this `name` across all replicas; in an outage, in each. The rest wait. Default: no limit. */
  maxFleetLoads?: number;
  /** Labels by which `invalidateTags` finds the entry. */
  tags?: readonly string[] | ((this: This, ...args: Args) => readonly string[]);
  /** Tags that are known only once the value is loaded. */
  resultTags?: (this: This, value: Value, ...args: Args) => readonly string[];
  /** `false` lets the entry outlive the cached calls that its load makes, as a daily report may. Default `true`. */
  inheritTags?: boolean;
  /** Context keys that the load may read though its key and scope don't, since the value is the same whatever they hold. `'*'` is all. */
  ignore?: readonly string[];
  /** Callers share one deeply frozen value instead of each getting a copy. Default `false`. */
  immutable?: boolean;
  /**
   * The fraction of hits that are loaded again in the background and compared. A difference that no invalidation
   * explains ends the entry, and emits `mismatch`. Default 0.
   */
  verify?: number | VerifyOptions;
  /**
   * With `'off'`, calls run their loaders, and invalidations carry on. With `'shadow'`, callers get the origin's value
   * while the cache is filled and compared. Default `'on'`.
   */
  mode?: CacheMode;
  /** The label in events and metrics, and the group for the caps on loads. Default `Class.method` or `'default'`. */
  name?: string;
}

/** What a policy comes to with the module's defaults, as far as a caller may have to know. Times are in milliseconds. */
export interface ResolvedPolicy {
  /** How long an entry is served while it is renewed. */
  readonly staleWhileRevalidate: number;
  /** How long an entry is served in place of a failure. */
  readonly staleIfError: number;
  /** How long a caller waits before it takes that entry. */
  readonly softTimeout: number | undefined;
  /** How long a failure is thrown again. */
  readonly errorTtl: number;
  /** How long a "not found" is stored. */
  readonly notFoundTtl: number;
  /** Whether an error is a failure, not an answer. */
  readonly isFailure: (error: unknown) => unknown;
  /** What may be read without making the result private. */
  readonly ignore: readonly string[];
  /** The version, as text. */
  readonly version: string | undefined;
  /** `undefined` where `context.scope` gives it. */
  readonly scope: string | false | undefined;
}
