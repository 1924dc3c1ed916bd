import { ttlOf } from './new-entry.js';
import { ABSENT, type CacheRequest } from './request.js';
import { storedTags, unversioned } from './tags.js';

/**
 * For a value that has no entry, because of its mode: gives the load that asked for it the ttl and `resultTags` that the
 * entry would have passed on. Or else turning a part off would leave its value in a page for longer. `ttl` is what its
 * loader has set, and `ABSENT` stands for an error too.
 */
export function passOnResult(request: CacheRequest, value: unknown, ttl: number | undefined, now: number): void {
  const { dependent, policy, self, args } = request;
  if (!dependent) return;
  const lasts = value === ABSENT ? policy.notFoundTtl || Infinity : (ttl ?? ttlOf(request, value));
  dependent.inherit({ tagVersions: [], freshUntil: lasts === 0 ? -Infinity : now + lasts });
  if (value !== ABSENT && policy.resultTags)
    dependent.inherit(unversioned(storedTags(request, policy.resultTags.call(self, value, ...args))));
}
