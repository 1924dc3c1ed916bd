// The same app on four processes, before and after its import is changed.
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';

const fleet = useFleet(4);
const CALLS = 10;

/** Theirs has a store in each process. No Keyv store has a lock, so a shared one would load a cold key as often. */
function serve(side: 'theirs' | 'ours', origin: Origin, own = {}) {
  const store = side === 'ours' ? { redis: fleet.server.url, namespace: fleet.namespace } : {};
  return fleet.each(async (replica) => {
    await replica.extend(new URL('replica.mjs', import.meta.url));
    return replica.run((scope, ...args) => scope.serve(scope, ...args), side, { ...store, ...own }, origin);
  });
}

const get = (url: string) => fetch(url).then((response) => response.text());
const call = (replica: Replica, method: string, ...args: unknown[]) =>
  replica.run(({ state }, method, args) => state.manager[method](...args), method, args);

it.each([
  ['theirs', 'wrap', 4],
  ['ours', 'wrap', 1],
  ['theirs', 'intercepted', 4 * CALLS],
  ['ours', 'intercepted', 1],
] as const)('G1: on %s, a cold /%s makes %i load(s)', async (side, path, loads) => {
  const origin = new Origin('page').hold();
  const urls = await serve(side, origin);

  const answers = Promise.all(urls.flatMap((url) => Array.from({ length: CALLS }, () => get(`${url}/${path}`))));
  for (const replica of fleet.replicas)
    await until(() => replica.run(({ state }, all) => state.arrived === all, CALLS));
  await origin.started(loads);
  origin.release();

  expect(new Set(await answers)).toEqual(new Set(['page']));
  expect(origin.loads).toHaveLength(loads);
});

it.each([
  ['theirs', 'wrap', 'page', 'old'],
  ['ours', 'wrap', 'page', 'new'],
  ['theirs', 'intercepted', '/intercepted', 'old'],
  ['ours', 'intercepted', '/intercepted', 'new'],
] as const)('G4: on %s, after a del during the load of /%s, %s is %s', async (side, path, key, after) => {
  const origin = new Origin('old').hold();
  const urls = await serve(side, origin);
  const loading = get(`${urls[0]}/${path}`);
  await origin.started();

  origin.value = 'new';
  await call(fleet.replicas[side === 'ours' ? 1 : 0], 'del', key);
  origin.release();

  expect(await loading).toBe('old');
  expect(await get(`${urls[0]}/${path}`)).toBe(after);
});

it('G1: replicas that all pass the refresh threshold make one refresh, and nobody waits for it', async () => {
  const origin = new Origin('new').hold();
  await serve('ours', origin, { refreshThreshold: 30_000 });
  await call(fleet.replicas[0], 'set', 'page', 'old', 29_000);
  const wrapAll = () => fleet.each((replica) => call(replica, 'wrap', 'page', origin, 600_000));

  expect([await wrapAll(), await origin.started().then(wrapAll)].flat()).toEqual(Array(8).fill('old'));
  origin.release();
  await until(async () => (await wrapAll()).every((value) => value === 'new'));

  expect(origin.loads).toHaveLength(1);
});

it.each([
  [{}, 2],
  [{ local: true }, 1],
])('with %j, a read is the value of write %i when its message is lost', async (options, expected) => {
  await serve('ours', new Origin(0), options);
  const [writer, reader] = fleet.replicas;
  const record = `${fleet.namespace}:{count}:e`;
  await call(writer, 'set', 'count', 1);
  // Until the message of that write has arrived, it may drop the reader's copy.
  await until(async () => {
    await fleet.redis.config('RESETSTAT');
    await call(reader, 'get', 'count');
    return expected === 2 || /keyspace_hits:0/.test(await fleet.redis.info('stats'));
  });

  await fleet.redis.set(
    record,
    (await fleet.redis.get(record))!.replace(/^1 (.*)1$/s, (_, rest) => `1 a${rest}2`),
  );

  expect(await call(reader, 'get', 'count')).toBe(expected);
});
