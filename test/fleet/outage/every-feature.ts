import type { Fleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import { Origin } from '../../support/origin.js';
import { expectOneLoad, problemsLogged, readEverywhere, REMOTE } from './set-up.js';

/** With these, only a published message ends a local copy in time, and only renewal keeps a long load's lock. */
export const STRICT_OPTIONS = { local: { maxLag: '5m' }, lock: { lease: '1s' } };

const AWKWARD_KEYS = ['{x}y', '}{', '{}', '}', '{', 'a}b', 'x'];
const IDS = Array.from({ length: 200 }, (_, id) => id);

/** Uses all that the cache asks of Redis, on a fleet booted with `STRICT_OPTIONS`, and checks each result. */
export async function expectEveryFeature(fleet: Fleet): Promise<void> {
  await Promise.all([expectLongLoad(fleet), expectKeyOperations(fleet), expectTags(fleet), expectMessages(fleet)]);
  await expectBatchAndClear(fleet);
  expect((await fleet.each(problemsLogged)).flat()).toEqual([]);
  for (const replica of fleet.replicas) expect(await replica.cache.health()).toEqual({ status: 'up' });
}

async function expectLongLoad(fleet: Fleet) {
  const origin = new Origin('slow', 1500);
  await fleet.burst(5, 'slow', origin);
  expect(origin.loads).toHaveLength(1);
}

async function expectKeyOperations(fleet: Fleet) {
  const [a, b] = fleet.replicas;
  for (const key of AWKWARD_KEYS) {
    await expectOneLoad(fleet, key);
    expect(await a.cache.markStale(key)).toBe('done');
    expect(await b.cache.getOrSet(key, () => 'renewed', REMOTE)).toBe('renewed');
    expect(await a.cache.refresh(key, () => 'refreshed', REMOTE)).toBe('refreshed');
    expect(await a.cache.set(key, 'set', REMOTE)).toBe('done');
    expect(await b.cache.add(key, 'added', REMOTE)).toBe(false);
    expect(await readEverywhere(fleet, key)).toEqual(['set']);
    expect(await a.cache.getOrSet(key, () => 'old', { ...REMOTE, version: 'v2' })).toBe('old');
  }
  expect(await b.cache.delete(AWKWARD_KEYS)).toBe('done');
  for (const key of AWKWARD_KEYS) {
    expect(await readEverywhere(fleet, key, { ...REMOTE, version: 'v2' })).toEqual(['new']);
    await expect(a.cache.getOrSet(key, new Origin(new Error('down')), REMOTE)).rejects.toThrow('down');
    expect(await b.cache.add(key, 'added', REMOTE)).toBe(true);
  }
}

async function expectTags(fleet: Fleet) {
  const [a, b] = fleet.replicas;
  const tags = [...AWKWARD_KEYS, ...IDS.slice(0, 20).map((id) => `tag:${id}`)];
  const policies = { tagged: { ...REMOTE, tags }, late: { ...REMOTE, resultTags: () => ['{}', 'tag:7'] } };
  for (const [key, policy] of Object.entries(policies)) {
    await a.cache.getOrSet(key, () => 'old', policy);
    expect(await readEverywhere(fleet, key, policy)).toEqual(['old']);
    expect(await b.cache.invalidateTags(tags)).toBe('done');
    expect(await readEverywhere(fleet, key, policy)).toEqual(['new']);
  }
}

async function expectMessages(fleet: Fleet) {
  for (const replica of fleet.replicas) {
    const key = `copied:${replica.index}`;
    await replica.cache.set(key, 'old');
    await readEverywhere(fleet, key, {});
    await replica.cache.delete(key);
    await until(async () => (await fleet.each(({ cache }) => cache.get(key))).every((value) => value === undefined));
  }
}

async function expectBatchAndClear(fleet: Fleet) {
  const policy = { ...REMOTE, key: (id: number) => `id:${id}`, tags: (id: number) => [`of:${id}`] };
  const idsLoadedByAll = async () => {
    const origin = new Origin(({ ids }) => new Map(ids!.map((id) => [id, -id])));
    for (const values of await fleet.each(({ cache }) => cache.getOrSetMany(IDS, origin, policy))) {
      expect([...(values as Map<number, number>)]).toEqual(IDS.map((id) => [id, -id]));
    }
    return origin.loads.flatMap(({ ids }) => ids!).sort((x, y) => x - y);
  };

  expect(await idsLoadedByAll()).toEqual(IDS);
  expect(await idsLoadedByAll()).toEqual([]);
  expect(await fleet.replicas[0].cache.clear()).toBe('done');
  expect(await idsLoadedByAll()).toEqual(IDS);
}
