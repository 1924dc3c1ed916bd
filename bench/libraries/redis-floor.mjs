import { Redis } from '../lib/root-ioredis.mjs';
import { connected, ioredisOptions } from './settings.mjs';

/** Cache-aside with no library: `GET`, and on a miss `SET`. */
export async function open({ url, namespace, ttl, load }) {
  const client = await connected(new Redis(url, ioredisOptions()));
  async function read(key) {
    const text = await client.get(`${namespace}:${key}`);
    if (text !== null) return JSON.parse(text);
    const value = await load(key);
    await client.set(`${namespace}:${key}`, JSON.stringify(value), 'PX', ttl);
    return value;
  }
  return { read, close: () => client.quit() };
}
