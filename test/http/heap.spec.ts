import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { fileURLToPath } from 'node:url';
import { endChild, spawnOwned } from '../../scripts/lib/child.mjs';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { startRedis } from '../../scripts/lib/redis-server.mjs';

const MB = 1_000_000;
const APP = fileURLToPath(new URL('heap-app.mjs', import.meta.url));
const children: ChildProcess[] = [];
const STORES = { Redis: startRedis, PostgreSQL: startPostgres };
let server: { url: string; stop(): Promise<void> } | undefined;

afterEach(async () => {
  await Promise.all(children.splice(0).map((child) => endChild(child)));
  await server?.stop();
  server = undefined;
});

async function replica(platform: string, url = '') {
  const args = ['--max-old-space-size=256', APP, platform, url];
  const child = spawnOwned(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  children.push(child);
  const port = Number(/port (\d+)/.exec(String(await once(child.stdout, 'data')))![1]);

  async function ask(path: string) {
    const [response] = await once(get({ host: '127.0.0.1', port, path, agent: false }), 'response');
    let [length, start] = [0, ''];
    for await (const chunk of response)
      [length, start] = [length + chunk.length, start || String(chunk.subarray(0, 9))];
    return { length, id: parseInt(start), isHit: /hit/.test(response.headers['cache-status']) };
  }
  /** Asks for so many pages at once, and gives how many were hits. */
  return async function burst(count: number, bytes: number) {
    const answers = await Promise.all(Array.from({ length: count }, (_, id) => ask(`/${bytes}/${id}`)));
    expect(answers).toMatchObject(answers.map((_, id) => ({ id, length: bytes })));
    await ask('/idle');
    return answers.filter(({ isHit }) => isHit).length;
  };
}

describe('G7: under a heap of 256 MB', () => {
  it.each([
    ['Express', 'Redis', 150, MB],
    ['Fastify', 'Redis', 24, 8 * MB],
    // Node keeps no string of this size outside the heap.
    ['Express', 'Redis', 200, 0.7 * MB],
    ['Fastify', 'PostgreSQL', 200, 0.7 * MB],
  ] as const)(
    'on %s and %s, %i bodies of %i bytes are stored at once, and read at once',
    async (platform, store, count, bytes) => {
      server = await STORES[store]();
      const [writer, reader] = await Promise.all([replica(platform, server.url), replica(platform, server.url)]);

      expect([await writer(count, bytes), await reader(count, bytes)]).toEqual([0, count]);
    },
    120_000,
  );

  it('in memory, 16 bodies of 8 MB are served at once', async () => {
    const burst = await replica('Express');

    expect(await burst(16, 8 * MB)).toBe(0);
  }, 120_000);
});
