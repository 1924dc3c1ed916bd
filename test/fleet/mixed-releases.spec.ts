import { catchUp, tally } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import { problemsLogged } from './outage/set-up.js';

const fleet = useFleet(['previous', 'current']);

/** Only a message can end a wait or a local copy in time. */
const PATIENT = { lock: { lease: '10m' }, local: { maxLag: '1h' }, defaults: '1h' };
const EITHER_WAY = [
  ['the previous release', 0, 1],
  ['this release', 1, 0],
] as const;

it("a replica of the previous release runs that release's build", async () => {
  await fleet.each((replica) => replica.extend(new URL('../support/replica/package-url.mjs', import.meta.url)));

  const urls = await fleet.each((replica) => replica.run(({ packageUrl }) => packageUrl));

  expect(urls.map((url) => url.includes('/.cache/release-'))).toEqual([true, false]);
});

describe.each(EITHER_WAY)('%s', (_name, actorIndex, otherIndex) => {
  async function boot() {
    const replicas = await fleet.boot(PATIENT);
    return { actor: replicas[actorIndex]!, other: replicas[otherIndex]! };
  }

  it.each([{}, { version: '1' }])('G1, G3: wakes a waiter of the other, with %j', async (policy) => {
    const { actor, other } = await boot();
    const origin = new Origin('value').hold();
    const loading = actor.burst(1, 'k', origin, policy);
    await origin.started();
    const waiting = other.burst(1, 'k', origin, policy);
    await catchUp(other);

    origin.release();

    expect(tally([...(await loading), ...(await waiting)])).toEqual({ value: 2 });
    expect(origin.loads).toHaveLength(1);
    expect((await fleet.each(problemsLogged)).flat()).toEqual([]);
  });

  it.each<[string, unknown[]]>([
    ['delete', ['k']],
    ['invalidateTags', [['t']]],
    ['markTagsStale', [['t']]],
    ['clear', [{ prefix: 'k' }]],
    ['refresh', ['k', () => 'new']],
  ])("G4: ends the other's local copy by %s", async (method, args) => {
    const { actor, other } = await boot();
    await other.cache.getOrSet('k', () => 'old', { tags: ['t'] });

    await actor.cache[method](...args);
    await catchUp(other);

    expect(await other.cache.getOrSet('k', () => 'new', { tags: ['t'] })).toBe('new');
  });

  it("G4: overtakes the other's load of a version by add", async () => {
    const { actor, other } = await boot();
    const policy = { version: '1', local: false };
    const origin = new Origin('loaded').hold();
    const loading = other.cache.getOrSet('k', origin, policy);
    await origin.started();

    expect(await actor.cache.add('k', 'added', policy)).toBe(true);
    origin.release();
    await loading;

    expect(await actor.cache.get('k', policy)).toBe('added');
  });
});

// The upgrade steps rule this fleet out. It is safe since 0.2 trusts its log only while it hears its own kind alone.
it('G4: a replica of 0.2 that was left on fleetProtocol 2 says so, and keeps to maxLag when a message is lost', async () => {
  const [previous, current] = fleet.replicas;
  const proxy = await fleet.proxy();
  await previous.boot({ redis: proxy.url, redisTimeout: '1h', fleetProtocol: 2, local: { maxLag: 200 } });
  await previous.cache.set('k', 'old', '1h');
  await until(async () => (await previous.cache.get('k')) && fleet.redis.exists(`${fleet.namespace}:notices:log`));
  await current.boot();
  await until(async () => (await previous.cache.get('k')) && (await problemsLogged(previous)).length > 0);
  proxy.drop('subscribers');

  await current.cache.delete('k');

  await until(async () => (await previous.cache.get('k')) === undefined);
  expect(JSON.stringify(await problemsLogged(previous))).toContain('fleetProtocol: 1');
});

it('a replica of the previous release keeps its copies when the mode is set, and its clear leaves the mode alone', async () => {
  const [previous, current] = await fleet.boot(PATIENT);
  await previous.cache.getOrSet('k', () => 'cached');

  await current.cache.setMode('off');
  await catchUp(previous);

  expect(await previous.cache.getOrSet('k', () => 'loaded')).toBe('cached');
  expect(await previous.events('hit')).toMatchObject([{ tier: 'local' }]);
  await previous.cache.clear();
  await current.close();
  await current.boot(PATIENT);
  await previous.cache.set('k', 'cached');
  expect(await current.cache.getOrSet('k', () => 'loaded')).toBe('loaded');
  expect(await problemsLogged(previous)).toEqual([]);
});
