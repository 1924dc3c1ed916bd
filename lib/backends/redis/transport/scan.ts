import type { Redis } from 'ioredis';

export const KEYS_PER_SCAN = 1000;

type Send = <Reply>(command: (client: Redis) => Promise<Reply>) => Promise<Reply>;

/** Gives the keys that match, a page at a time. A page may be empty, and a key may come twice. */
export async function* scan(send: Send, pattern: string): AsyncGenerator<{ keys: string[]; isLast: boolean }> {
  let cursor = '0';
  do {
    const [next, keys] = await send((client) => client.scan(cursor, 'MATCH', pattern, 'COUNT', KEYS_PER_SCAN));
    cursor = next;
    yield { keys, isLast: cursor === '0' };
  } while (cursor !== '0');
}
