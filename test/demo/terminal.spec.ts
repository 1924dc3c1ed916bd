import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { Program, serversAmong, untilEnded } from '../support/program.js';
import { figures } from './figures.js';

// What `npm run demo` runs once it has built, which it must not do under the other tests' feet.
const DEMO = 'demo/terminal/main.mjs';
const FOUR_REPLICAS = ['replica', 'replica', 'replica', 'replica'];
const TIMEOUT_MS = 180_000;

const cleanUps: (() => unknown)[] = [];
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

function run(command: string[], env?: Record<string, string>): Program {
  const program = new Program(command, env);
  cleanUps.push(() => program.kill());
  return program;
}

async function own<T extends { stop(): unknown }>(starting: Promise<T>): Promise<T> {
  const server = await starting;
  cleanUps.push(() => server.stop());
  return server;
}

const sides = (demo: Program, label: string) =>
  figures(demo, label).map(([plain, cached]) => ({ plain: plain!, cached: cached! }));

describe('the demo', () => {
  it(
    'G1: shows a stampede, then one query, and leaves no process behind',
    async () => {
      const demo = run([DEMO, '--short']);
      await demo.printed(/The home page is/);
      const processes = demo.descendants();

      expect(await demo.exitCode).toBe(0);

      expect(serversAmong(processes)).toEqual(['embedded-server', 'redis-server', ...FOUR_REPLICAS]);
      await untilEnded(processes);
      const [burst, steady] = sides(demo, 'database queries');
      expect(burst!.plain).toBeGreaterThan(4);
      expect(burst!.cached).toBe(1);
      expect(steady!.cached).toBeGreaterThan(0);
      expect(sides(demo, 'errors / requests').map(({ cached }) => cached)).toEqual([0, 0]);
      for (const label of ['answered within 2 s', 'p50', 'p99', 'cheap route: p99']) {
        expect(figures(demo, label).flat().filter(Number.isFinite)).toHaveLength(4);
      }
    },
    TIMEOUT_MS,
  );

  it('stops at a REDIS_URL that it cannot use, without printing the password', async () => {
    const { host, port } = await own(startRedis({ args: ['--requirepass', 'right'] }));

    const demo = run([DEMO], { REDIS_URL: `redis://:mistyped@${host}:${port}` });

    expect(await demo.exitCode).toBe(1);
    expect(demo.output).toMatch(/REDIS_URL.*WRONGPASS/);
    expect(demo.output).not.toContain('mistyped');
  });
});
