import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { Redis } from 'ioredis';
import { ownedDirectory } from '../../scripts/lib/child.mjs';
import { findProgram, projectRoot } from '../../scripts/lib/programs.mjs';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { until } from '../support/gate.js';
import { serversAmong, untilEnded } from '../support/program.js';
import { Lab, PATIENCE_MS, useDatabase } from './lab.js';

jest.setTimeout(2 * PATIENCE_MS);

const TWO_REPLICAS = ['replica', 'replica'];

const database = useDatabase();
const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

async function startLab(env: Record<string, string>, script?: string): Promise<Lab> {
  const lab = new Lab({ DATABASE_URL: database.url, ...env }, script);
  cleanUps.push(() => lab.kill());
  await lab.ready();
  return lab;
}

/** Cache-aside fills every pool while its first query is held, and then hits. `@Cached` sends one query. */
async function expectComparison(lab: Lab, connections: number): Promise<void> {
  await lab.configure({ strategy: 'cache-aside' });
  await database.hold();
  await lab.post('/actions/burst');
  await until(async () => (await database.heldQueries()) === connections, PATIENCE_MS);
  await database.release();
  const { queries } = await lab.burstResult();
  expect(queries).toBeGreaterThanOrEqual(connections);
  expect(queries).toBeLessThan(500);

  await lab.configure({ strategy: 'decorator' });
  await lab.post('/actions/burst');
  expect(await lab.burstResult()).toMatchObject({ queries: 1, errors: 0 });
}

it('uses DATABASE_URL, and REDIS_URL under a namespace of its own, and never offers to stop or flush that Redis', async () => {
  const server = await startRedis();
  const redis = new Redis(server.url);
  cleanUps.push(
    () => server.stop(),
    () => redis.disconnect(),
  );
  await redis.set('comparison:home', 'not ours');
  const lab = await startLab({ REDIS_URL: server.url });
  const namespace = await lab.printed(/stampede-demo-\w+/);
  expect(await redis.keys(`${namespace}-plain:*`)).toHaveLength(1);

  await expectComparison(lab, 20);

  expect(serversAmong(lab.descendants())).toEqual(TWO_REPLICAS);
  expect(await lab.post('/actions/stop-redis')).toBe(409);
  expect(await lab.post('/actions/flush-redis')).toBe(409);
  expect(await redis.keys(`${namespace}:{*`)).not.toEqual([]);
  expect((await redis.keys('*')).filter((key) => !key.includes(namespace))).toEqual(['comparison:home']);
  expect(await redis.get('comparison:home')).toBe('not ours');
});

it('keeps both caches in the PostgreSQL at POSTGRES_URL, and starts no Redis', async () => {
  const lab = await startLab({ POSTGRES_URL: database.url });
  expect(await database.query('SELECT FROM stampede_demo_plain')).toHaveLength(1);

  await expectComparison(lab, 20);

  expect(serversAmong(lab.descendants())).toEqual(TWO_REPLICAS);
  expect(await database.query('SELECT FROM stampede_demo')).not.toEqual([]);
});

it('runs one replica on the in-process store without any Redis, says so, outlives it, and can be killed', async () => {
  // A copy, since the project's own folder may hold a redis-server that `npm test` installed.
  const { path, remove } = ownedDirectory('no-redis');
  cleanUps.push(remove);
  for (const name of ['demo', 'scripts']) cpSync(join(projectRoot, name), join(path, name), { recursive: true });
  for (const name of ['dist', 'node_modules']) symlinkSync(join(projectRoot, name), join(path, name));
  symlinkSync(findProgram('sh')!, join(path, 'sh'));
  const lab = await startLab({ PATH: path, REDIS_SERVER: '' }, join(path, 'demo/lab/main.mjs'));

  await expectComparison(lab, 10);

  expect(lab.output).toContain('one replica runs on the in-process store');
  expect(await lab.state()).toMatchObject({ store: { name: 'In-process store' }, possibleActions: ['burst'] });
  process.kill(lab.replicaPids()[0]!, 'SIGKILL');
  const { samples } = await lab.stateWhere(({ samples }) =>
    samples.some(({ events }: any) => events.includes('replica 1 back')),
  );
  expect(samples.some(({ lost }: any) => lost > 0)).toBe(true);
  const processes = lab.descendants();
  lab.kill();
  expect(serversAmong(processes)).toEqual(['replica']);
  await untilEnded(processes);
});
