/** The stable `code` of each error that the cache throws. */
export type CacheErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_KEY'
  | 'UNCACHEABLE_VALUE'
  | 'LOAD_TIMEOUT'
  | 'WAIT_TIMEOUT'
  | 'CACHE_UNAVAILABLE'
  | 'MISMATCH';

/** The base of every error that the cache itself throws. A loader's own error is never wrapped in one. */
export class CacheError extends Error {
  constructor(
    /** Stable across releases: branch on this, not on the message. */
    readonly code: CacheErrorCode,
    message: string,
  ) {
    super(message);
    this.name = new.target.name;
  }
}

/** A load did not end within its `timeout`. */
export class LoadTimeoutError extends CacheError {
  constructor(name: string, timeout: number, wasQueued = false) {
    const problem = wasQueued ? 'got none of its name\'s "maxConcurrentLoads" or "maxFleetLoads" slots' : 'did not end';
    super('LOAD_TIMEOUT', `${name}: the load ${problem} within its "timeout" of ${timeout} ms.`);
  }
}

/** Another process was still loading the key when `wait` ran out. */
export class WaitTimeoutError extends CacheError {
  constructor(name: string, wait: number) {
    super(
      'WAIT_TIMEOUT',
      `${name}: another process was still loading when the "wait" of ${wait} ms ran out. ` +
        `Raise "wait", or set onWaitTimeout: 'load'.`,
    );
  }
}

/** Redis or the `store` is out of reach, and the call is an `add` or `onUnavailable` is `'throw'`. */
export class CacheUnavailableError extends CacheError {
  constructor(reason: string) {
    super('CACHE_UNAVAILABLE', `The cache is unavailable: ${reason}.`);
  }
}
