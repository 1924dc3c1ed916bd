import { inspect } from 'node:util';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { Redis } from 'ioredis';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';

const fleet = useFleet(1);
const PASSWORD = 'secret-password';
const VALUE = 'secret-value';

async function startGuardedRedis() {
  const server = await startRedis({ args: ['--requirepass', PASSWORD] });
  fleet.afterTest(() => server.stop());
  return server;
}

/** All that the replica tells the outside, as a logger that prints whole objects would show it. */
const told = (replica: Replica): Promise<string> =>
  replica.run(({ logs, events, state, cache, inspect }) =>
    inspect([logs, events, state.errors, cache.health(), cache.stats()], { depth: null, maxArrayLength: null }),
  );

/** Makes each kind of write, and keeps the errors. */
const write = (replica: Replica) =>
  replica.run(
    async ({ cache, state }, value, load) => {
      const calls = [cache.getOrSet('loaded', load), cache.set('set', value), cache.add('added', value)];
      state.errors = (await Promise.allSettled(calls)).flatMap((call: any) => call.reason ?? []);
      return state.errors.length;
    },
    VALUE,
    new Origin(VALUE),
  );

it.each([
  ['the right password', PASSWORD, 'up'],
  ['a wrong password', `${PASSWORD}-mistyped`, 'degraded'],
])('G8: nothing told holds %s from the URL, or a value', async (_, password, status) => {
  const { host, port } = await startGuardedRedis();
  const [a] = await fleet.boot({ redis: `redis://default:${password}@${host}:${port}` });

  await write(a);

  await until(async () => (await a.cache.health()).status === status);
  expect(await told(a)).toContain(fleet.namespace);
  expect(await told(a)).not.toContain('secret');
});

it.each(['continue', 'throw'])('G8: nor a value that Redis refused, with onUnavailable: %p', async (onUnavailable) => {
  const { host, port } = await startGuardedRedis();
  const [a] = await fleet.boot({ redis: { host, port, password: PASSWORD }, onUnavailable });
  const operator = new Redis({ host, port, password: PASSWORD });
  await operator.config('SET', 'maxmemory', 1);
  await operator.quit();

  expect(await write(a)).toBeGreaterThan(0);

  expect(await told(a)).toContain('outage');
  expect(await told(a)).not.toContain('secret');
});

it("G8: nor a value that is too large or can't be kept", async () => {
  const [a] = await fleet.boot({ maxValueBytes: 100 });

  await a.run(async ({ cache }, value) => {
    class User {
      password = value;
    }
    await cache.getOrSet('large', () => value.repeat(100));
    await cache.getOrSet('entity', () => ({ note: value, user: new User() }));
  }, VALUE);

  expect((await a.logs()).filter(({ level }) => level === 'warn')).toHaveLength(2);
  expect(await told(a)).not.toContain('secret');
});

it('G8: nor the password of a URL that is refused at boot', async () => {
  const error = await fleet.boot({ redis: `redis://default:${PASSWORD}@127.0.0.1:port` }).catch((error) => error);

  expect(error.code).toBe('INVALID_OPTION');
  expect(inspect([error, await fleet.replicas[0].logs()])).not.toContain(PASSWORD);
});
