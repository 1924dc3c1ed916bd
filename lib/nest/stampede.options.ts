import type { SchedulerLike } from 'rxjs';
import type { CachePolicy, Duration } from '../policy/cache-policy.js';
import type { CacheStore } from '../backends/generic/cache-store.js';
import type { RedisConnection, RedisCredentials } from '../backends/redis/transport/target.js';
import type { CachedClass } from '../values/classes.js';
import type { CacheIntegration } from './cache-integration.js';

/** What the cache asks the app about the call at hand. Each function runs in that call's async context. */
export interface CacheContext {
  /** The tenant, which partitions every key. `undefined` is an error, unless the call gives its own `scope`. */
  scope?: () => string | undefined;
  /** Tags belong to the current scope, as keys do. Invalidating one with `scope: false` reaches all. Default `false`. */
  scopeTags?: boolean;
  /** True, as inside a transaction, skips reading, sharing and storing, but never an invalidation. */
  bypass?: () => boolean;
  /** Where `bypass()` is true, each invalidation is also handed to this, which must call `run` after the commit. */
  afterCommit?: (run: () => Promise<void>) => void;
  /** Wraps each background load, to give it a context of its own for the entry's `scope`. It must call `run`. Scoped entries have no background loads without it. */
  aroundRefresh?: (run: () => Promise<void>, refresh: { readonly scope: string | undefined }) => unknown;
}

/** The options of `StampedeModule.forRoot`. */
export interface StampedeOptions {
  /**
   * A URL, ioredis options, or a `Redis` or `Cluster` client whose settings are borrowed. Without it or `store`, the cache
   * lives in this process alone.
   */
  redis?: RedisConnection;
  /** Another backend in place of `redis`, such as `postgresStore(url)`. The cache closes it at shutdown. */
  store?: CacheStore;
  /** The prefix of every key and channel. Apps that share a Redis each need their own. Default: `name`, or `'cache'`. */
  namespace?: string;
  /** The policy that every call starts from. */
  defaults?: Duration | Omit<CachePolicy<unknown, unknown[]>, 'name'>;
  /** The in-process tier in front of Redis; `false` turns it off. Its sizes bound the in-process store too. */
  local?:
    | boolean
    | {
        /** Default 10,000. */
        maxEntries?: number;
        /** Default 64 MiB. */
        maxBytes?: number;
        /** Longest time a copy is served without Redis confirming it. Default `'5s'`. */
        maxLag?: Duration;
      };
  /** The fleet-wide lock on each load. */
  lock?: {
    /** How long a lock outlasts a holder that has stalled, or died unseen. It is renewed under a load. Default `'2s'`. */
    lease?: Duration;
    /** Three or more independent servers for a Redlock, so that loads don't overlap even across a failover. */
    quorum?: readonly RedisConnection[];
  };
  /** Background loads. */
  refresh?: {
    /** Starts each of them. Default: RxJS's `asyncScheduler`. */
    scheduler?: SchedulerLike;
    /** Most that run at once. Default 16. */
    concurrency?: number;
    /** Most that wait for their turn. Default 1,000. */
    maxQueued?: number;
  };
  /** Classes whose instances come back as instances. A value that holds an instance of any other is not cached. */
  classes?: readonly CachedClass[];
  /** What teaches the cache about a data library, such as `typeormIntegration(dataSource)`. */
  integrations?: readonly CacheIntegration[];
  /** For a value that can't be kept faithfully: return it uncached and `'warn'` (the default), or `'throw'`. */
  onUncacheable?: 'warn' | 'throw';
  /** Tenants and transactions. Default for a named cache: that of the default cache. */
  context?: CacheContext;
  /** The default of the policies' `inheritTags`: an entry ends with any cached call that its load made. Default `true`. */
  inheritTags?: boolean;
  /** Asked before each new connection to `redis`, for a password that changes, such as an IAM or Entra token. */
  redisCredentials?: RedisCredentials;
  /** Silence from Redis, or from the `store`, for this long is an outage. Default `'500ms'`. */
  redisTimeout?: Duration;
  /** In an outage: `'continue'` without Redis (the default), or `'throw'` a `CacheUnavailableError`. */
  onUnavailable?: 'continue' | 'throw';
  /** A larger value is returned but not stored, with a warning. Default 16 MiB. */
  maxValueBytes?: number;
  /** Large values are stored compressed. Every replica reads them, whatever its own setting. Default `false`. */
  compression?:
    | boolean
    | {
        /** Smaller values are stored as they are. Default 1,024. */
        minBytes?: number;
      };
  /** `false` calls straight through and opens no connection. Default `true`. */
  enabled?: boolean;
  /** `false` keeps the cache to the modules that import it. Default `true`. */
  isGlobal?: boolean;
  /** Makes this a further cache, for the decorators' `cache` option and `@InjectCache`. Default `'default'`. */
  name?: string;
}
