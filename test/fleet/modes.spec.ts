import { useFleet } from '../support/fleet.js';
import { onRedis, withMessages } from '../support/fleet-store.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';
import { ownRedis, problemsLogged, readEverywhere } from './outage/set-up.js';

const fleet = useFleet(4);
/** Only a message can end a copy in time, and a busy machine is no outage. */
const PATIENT = { local: { maxLag: '1h' }, redisTimeout: '30s', defaults: '1h' };

let probes = 0;
async function isCaching({ cache }: Replica): Promise<boolean> {
  const key = `probe:${++probes}`;
  await cache.getOrSet(key, () => 'first');
  return (await cache.getOrSet(key, () => 'second')) === 'first';
}

const untilAll = (areCaching: boolean) =>
  until(async () => (await fleet.each(isCaching)).every((isOn) => isOn === areCaching));

withMessages.it(
  'G4: off, then writes, then on, under traffic on four replicas, gives no old value at any point',
  async () => {
    const replicas = await fleet.boot(PATIENT);
    /** By id: the version in the database, and the last whose write has ended. */
    const rows = [0, 0, 0, 0];
    const written = [...rows];
    const origins = rows.map((_, id) => new Origin(() => rows[id], 2));
    const old: object[] = [];
    let calls = 0;
    let isRunning = true;
    const traffic = replicas.flatMap(({ cache, index }) =>
      origins.map(async (origin, id) => {
        while (isRunning) {
          const least = written[id]!;
          const value = await cache.getOrSet(`row:${id}`, origin, { tags: [`tag:${id}`] });
          if (value < least) old.push({ index, id, value, least });
          calls++;
        }
      }),
    );
    const moreCalls = (goal = calls + 100) => until(() => calls > goal);
    const loads = () => origins.reduce((sum, origin) => sum + origin.loads.length, 0);
    /** Ends a row by its key or by its tag, through one replica after another. */
    async function write(id: number): Promise<void> {
      const version = ++rows[id]!;
      const { cache } = replicas[(id + version) % 4]!;
      await (id % 2 ? cache.delete(`row:${id}`) : cache.invalidateTags([`tag:${id}`]));
      written[id] = version;
    }

    try {
      await moreCalls();
      await replicas[0].cache.setMode('off');
      await untilAll(false);
      // The last row keeps its entry.
      for (const id of [0, 1, 2, 0, 1, 2]) await write(id).then(() => moreCalls(calls + 20));
      await replicas[3].cache.setMode('on');
      await untilAll(true);
      for (const [id, origin] of origins.entries()) await fleet.burst(1, `row:${id}`, origin, { tags: [`tag:${id}`] });
      const loadsWhenWarm = loads();
      await moreCalls();
      expect(loads()).toBe(loadsWhenWarm);
    } finally {
      isRunning = false;
      await Promise.all(traffic);
    }

    expect(old).toEqual([]);
    for (const id of rows.keys()) expect(await readEverywhere(fleet, `row:${id}`, {})).toEqual([rows[id]]);
  },
);

withMessages.it('G4: a row that is edited through the one replica whose policy is off is new everywhere', async () => {
  const [off, ...others] = fleet.replicas;
  await off.boot({ ...PATIENT, defaults: { mode: 'off' } });
  for (const other of others) await other.boot(PATIENT).then(() => other.cache.getOrSet('row', () => 'old'));

  await off.cache.delete('row');
  await off.close();
  await off.boot(PATIENT);

  expect(await readEverywhere(fleet, 'row', {})).toEqual(['new']);
});

it('the mode outlasts a flush while the replicas are idle, a clear, and a restart, from the first call of the boot', async () => {
  const [first, second] = fleet.replicas;
  await first.boot();
  await first.cache.setMode('off');

  await fleet.store.empty();
  await until(
    async () => {
      await second.boot();
      return !(await isCaching(second).finally(() => second.close()));
    },
    undefined,
    250,
  );
  await first.cache.clear();
  await first.cache.set('k', 'cached');
  await first.close();
  await second.boot(({ stampede }) => ({
    providers: [
      { provide: 'early', inject: [stampede.CacheService], useFactory: (cache) => cache.getOrSet('k', () => 'loaded') },
    ],
  }));

  expect(await second.run(({ app }) => app.get('early'))).toBe('loaded');
});

it.each(['on', 'off'])(
  'G10: a call that waits to learn that its mode is %s keeps the arguments that it had',
  async (mode) => {
    const [replica] = fleet.replicas;
    await replica.extend(new URL('../support/replica/shop.mjs', import.meta.url));
    await replica.boot(({ shop }) => ({ providers: shop('old', undefined, async (filter) => filter.code) }));
    await replica.cache.setMode(mode);
    // After a clear, messages may have been missed.
    await replica.cache.clear();

    const found = await replica.run(({ app }) => {
      const filter = { code: '' };
      return Promise.all(['fr', 'de'].map((code) => app.get('countries').search(Object.assign(filter, { code }))));
    });

    expect(found).toEqual(['fr', 'de']);
  },
);

onRedis.it('the modes are read and written in the format that every later release must take', async () => {
  const key = `${fleet.namespace}:board/orders`;
  const calls = '{"mode":"off","at":9000000000000},{"name":"a","mode":null,"at":9000000000001}';
  await fleet.redis.set(key, `{"modes":[${calls}]}`);
  const [replica] = fleet.replicas;
  await replica.boot();

  expect(await isCaching(replica)).toBe(false);
  await replica.cache.setMode('shadow', { name: 'default' });

  expect(await fleet.redis.get(key)).toBe(`{"modes":[${calls},{"name":"default","mode":"shadow","at":9000000000002}]}`);
});

onRedis.it('a Redis that is full takes the mode, and one that is down refuses it', async () => {
  const server = await ownRedis(fleet, { args: ['--maxmemory', '1'] });
  const [replica] = fleet.replicas;
  await replica.boot({ redis: server.url });

  await replica.cache.setMode('off');
  await server.kill();

  await expect(replica.cache.setMode(null)).rejects.toMatchObject({ name: 'CacheUnavailableError' });
  expect((await replica.logs()).filter(({ text }) => text.includes('The mode'))).toHaveLength(1);
});

it('setMode warns of a name that no replica knows, and not of one that only another knows', async () => {
  const [replica, other] = await fleet.boot();
  await other.cache.getOrSet('k', () => 1, { name: 'reports' });
  // On a busy machine the others may take more than a second to answer.
  await replica.run(({ app }) => {
    const { rollCall } = app.get(Symbol.for('nestjs-stampede.cache')).engine;
    rollCall.take = rollCall.take.bind(rollCall, 3);
  });

  await Promise.all(['reports', 'reprots'].map((name) => replica.cache.setMode('off', { name })));

  expect(await problemsLogged(replica)).toEqual([
    expect.stringContaining('no running replica knows the name "reprots"'),
  ]);
});
