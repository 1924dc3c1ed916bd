import { textOf } from '../../../support/off-heap.js';

/** A reply with text in place of its bytes. */
export function asTexts(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(asTexts);
  return Buffer.isBuffer(reply) ? textOf(reply) : reply;
}
