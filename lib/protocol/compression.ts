/*
 * A compressed entry's text is "z", the number of bytes of its real text in UTF-8, a space, and those bytes in zlib's
 * format (RFC 1950) as base64.
 */
import { promisify } from 'node:util';
import { deflate, deflateSync, inflate, inflateSync } from 'node:zlib';
import { textOf } from '../support/off-heap.js';
import { Semaphore } from '../support/semaphore.js';

export const COMPRESSED = 'z';

const HEAD = /^z(\d+) /;
/** Less than this takes about as long as handing it to another thread. */
const OFF_THE_LOOP_FROM = 16 * 1024;
/** Of Node's four threads, which DNS and files need too. Each job also holds a zlib stream's memory. */
const MAX_JOBS = 2;

const jobs = new Semaphore(MAX_JOBS);

/** Gives `text` itself unless it gets shorter. Never rejects. */
export function compress(text: string): string | Promise<string> {
  const bytes = Buffer.byteLength(text);
  const shorterOf = (data: Buffer): string => {
    const compressed = `${COMPRESSED}${bytes} ${data.toString('base64')}`;
    return compressed.length < bytes ? compressed : text;
  };
  if (bytes < OFF_THE_LOOP_FROM) return shorterOf(deflateSync(text));
  return jobs
    .run(() => promisify(deflate)(text, { chunkSize: bytes }))
    .then(shorterOf)
    .catch(() => text);
}

/** Gives `''` if the text is damaged, or is of more than `maxBytes`. It inflates no more than its head says. */
export async function decompress(text: string, maxBytes: number): Promise<string> {
  const [head = '', size] = HEAD.exec(text) ?? [];
  const bytes = Number(size);
  if (!(bytes <= maxBytes)) return '';
  const data = (): Buffer => Buffer.from(text.slice(head.length), 'base64');
  // With room to spare, one step does it all.
  const options = { maxOutputLength: bytes, chunkSize: bytes + 64 };
  try {
    const inflated =
      bytes < OFF_THE_LOOP_FROM
        ? inflateSync(data(), options)
        : await jobs.run(() => promisify(inflate)(data(), options));
    return inflated.length === bytes && inflated[0] !== COMPRESSED.charCodeAt(0) ? textOf(inflated) : '';
  } catch {
    return '';
  }
}
