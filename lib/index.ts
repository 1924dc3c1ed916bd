export type { LoadContext, LoadPurpose } from './engine/scope/load-context.js';
export { deferContextReads } from './engine/load/load-tracker.js';
export type { CacheEntry } from './engine/common/cache-entry.js';
export type { CacheCounters, CacheEvent, CacheHealth, CacheStats } from './engine/common/events.js';
export {
  CacheError,
  type CacheErrorCode,
  CacheUnavailableError,
  LoadTimeoutError,
  WaitTimeoutError,
} from './errors.js';
export type { ChangeFeed, FeedChange } from './engine/write/cursor.js';
export type { WriteResult } from './engine/write/write.js';
export { CacheEvict, type CacheEvictOptions } from './nest/decorators/cache-evict.decorator.js';
export { CachePut, type CachePutOptions } from './nest/decorators/cache-put.decorator.js';
export { type BatchPolicy, type CacheLoader, CacheService } from './nest/cache.service.js';
export { Cached, type CachedOptions } from './nest/decorators/cached.decorator.js';
export type { CacheDecorator } from './nest/decorators/cache-decorator.js';
export { getCacheToken, InjectCache } from './nest/decorators/inject-cache.decorator.js';
export { CacheLoad, LoadSignal } from './nest/decorators/load-parameter.decorator.js';
export type {
  CacheIntegration,
  EnteredTransaction,
  IntegrationHost,
  OpenTransaction,
} from './nest/cache-integration.js';
export type { MethodCache } from './nest/method-cache.js';
export type { ModeOptions } from './nest/set-mode.js';
export { StampedeModule } from './nest/stampede.module.js';
export type { StampedeAsyncOptions, StampedeOptionsFactory } from './nest/stampede-async.options.js';
export type { CacheContext, StampedeOptions } from './nest/stampede.options.js';
export type { ClearOptions, TagOptions } from './nest/write-options.js';
export type {
  CacheMode,
  CachePolicy,
  Duration,
  KeyOptions,
  ReadOptions,
  ResolvedPolicy,
  VerifyOptions,
} from './policy/cache-policy.js';
export type { CacheStore, StoreRecord, StoreWrite } from './backends/generic/cache-store.js';
export type { RedisConnection, RedisCredentials } from './backends/redis/transport/target.js';
export type { CachedClass, RestoreListener } from './values/classes.js';
