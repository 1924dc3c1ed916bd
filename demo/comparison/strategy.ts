import type { CachePolicy } from 'nestjs-stampede';

/** The ways to cache the home page. `'decorator'` is `@Cached` with nothing but a ttl. */
export const STRATEGIES = ['cache-aside', 'decorator', 'lock', 'xfetch', 'stale', 'all'] as const;
export type Strategy = (typeof STRATEGIES)[number];

/** How a replica caches the home page. */
export interface Trial {
  strategy: Strategy | 'no-cache';
  /** In milliseconds. */
  ttl: number;
  beta?: number;
  jitter?: number;
}

/** The library has no switch for its lock, so each of these adds to it. */
export function policyOf({ strategy, ttl, beta, jitter }: Trial): CachePolicy {
  return {
    ttl,
    jitter,
    beta: strategy === 'xfetch' || strategy === 'all' ? beta : 0,
    staleWhileRevalidate: strategy === 'stale' || strategy === 'all' ? '1m' : 0,
  };
}
