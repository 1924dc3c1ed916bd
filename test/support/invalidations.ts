import type { Replica } from './replica.js';

/** Every way to end the life of the key 'k', tagged 't', once the origin holds 'v2'. For `describe.each`. */
export const INVALIDATIONS: [name: string, invalidate: (replica: Replica) => Promise<unknown>][] = [
  ['delete', ({ cache }) => cache.delete('k')],
  ['set', ({ cache }) => cache.set('k', 'v2')],
  ['invalidateTags', ({ cache }) => cache.invalidateTags(['t'])],
  ['clear', ({ cache }) => cache.clear()],
  ['markStale', ({ cache }) => cache.markStale('k')],
];
