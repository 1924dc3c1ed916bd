import { isAscii } from 'node:buffer';

/** Node keeps a Latin-1 string of about this size or more outside the heap, if it makes it from a Buffer. */
export const OFF_HEAP_FROM = 1024 * 1024;

/** The text of UTF-8 bytes. A long one in ASCII, such as base64, takes no room on the heap. */
export function textOf(bytes: Buffer): string {
  return bytes.toString(bytes.length >= OFF_HEAP_FROM && isAscii(bytes) ? 'latin1' : 'utf8');
}

/** The same text, outside the heap if it is long and in ASCII. */
export function offHeap(text: string): string {
  if (text.length < OFF_HEAP_FROM || Buffer.byteLength(text) !== text.length) return text;
  return Buffer.from(text, 'latin1').toString('latin1');
}
