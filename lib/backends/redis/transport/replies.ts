import { textOf } from '../../../support/off-heap.js';

/** A reply with text in place of its bytes. ioredis would put that on the heap, where one batch of large values may not fit. */
export function textsOf(replies: readonly unknown[]): unknown[] {
  return replies.map((reply) => {
    if (Array.isArray(reply)) return textsOf(reply);
    return Buffer.isBuffer(reply) ? textOf(reply) : reply;
  });
}
