import { catchUp, tally } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { Origin } from '../support/origin.js';

const fleet = useFleet();

it.each([
  ['delete', 'k'],
  ['invalidateTags', ['t']],
])(
  'G4, G7: when %s overtakes every load, each caller is still answered, and never from the past',
  async (how, what) => {
    const [writer, ...readers] = await fleet.boot({ defaults: { tags: ['t'], local: false } });
    let row = 0;
    let invalidatedRow = 0;
    const origin = new Origin(async () => {
      const read = row;
      const written = ++row;
      await writer.cache[how](what);
      invalidatedRow = Math.max(invalidatedRow, written);
      return read;
    });

    const staleness = async ({ cache }: any) => {
      const lags: number[] = [];
      for (let call = 0; call < 20; call++) lags.push(invalidatedRow - (await cache.getOrSet('k', origin)));
      return lags;
    };
    const lags = (await Promise.all([...readers, ...readers, ...readers].map(staleness))).flat();

    expect(lags).toHaveLength(180);
    expect(Math.max(...lags)).toBeLessThanOrEqual(0);
  },
);

it('G4: takes no tag for another, though on Redis those that are invalidated together have the same version', async () => {
  const [writer, reader] = await fleet.boot({ local: false });
  await writer.cache.invalidateTags(['old', 'new']);
  await writer.cache.set('k', 1, { tags: ['old'] });
  expect(await reader.cache.get('k')).toBe(1);

  await writer.cache.set('k', 2, { tags: ['new'] });
  await writer.cache.invalidateTags(['new']);

  expect(await reader.cache.get('k')).toBeUndefined();
});

it('G4: invalidating a tag reaches every entry that has it and no other, and writes to no entry', async () => {
  const [a, b] = await fleet.boot({ local: false });
  await a.cache.set('both', 1, { tags: ['t', 'u'] });
  await a.cache.getOrSet('by result', () => 2, { resultTags: () => ['t'] });
  await a.cache.set('other', 3, { tags: ['u'] });
  const before = await fleet.store.entries(fleet.namespace);
  expect(before).toHaveLength(3);

  expect(await b.cache.invalidateTags(['t'])).toBe('done');

  expect(await fleet.store.entries(fleet.namespace)).toEqual(before);
  const values = await Promise.all(['both', 'by result', 'other'].map((key) => a.cache.get(key)));
  expect(values).toEqual([undefined, undefined, 3]);
});

it("G4: an invalidated entry doesn't come back when Redis evicts its tag", async () => {
  const [a, b] = await fleet.boot({ local: false, defaults: { tags: ['t'] } });
  await a.cache.set('k', 'v1');
  await b.cache.invalidateTags(['t']);

  expect(await fleet.store.evictTag(fleet.namespace, 't')).toBe(1);

  expect(await a.cache.get('k')).toBeUndefined();
  await b.cache.set('sibling', 'makes the tag again');
  expect(await a.cache.get('k')).toBeUndefined();
});

describe('two versions side by side', () => {
  function deploy() {
    const origins = [new Origin('old shape', 20), new Origin('new shape', 20)];
    const read = () => fleet.each(({ cache, index }) => cache.getOrSet('k', origins[index % 2]));
    const booted = fleet.each((replica) => replica.boot({ defaults: { version: `v${replica.index % 2}` } }));
    return booted.then(() => ({ origins, read, loadCounts: () => origins.map(({ loads }) => loads.length) }));
  }

  it('G1, G4: load once each, overwrite nothing, and one delete reaches both', async () => {
    const { read, loadCounts } = await deploy();
    const shapes = ['old shape', 'new shape', 'old shape', 'new shape'];

    expect([await read(), await read()]).toEqual([shapes, shapes]);
    expect(loadCounts()).toEqual([1, 1]);

    await fleet.replicas[0].cache.delete('k');
    await catchUp(...fleet.replicas);

    expect(await read()).toEqual(shapes);
    expect(loadCounts()).toEqual([2, 2]);
  });

  it("G4: a delete overtakes the other version's load", async () => {
    const { origins } = await deploy();
    const [writer, loader, , reader] = fleet.replicas;
    const origin = origins[1]!.hold();
    const call = loader.cache.getOrSet('k', origin);
    await origin.started();

    origin.value = 'v2';
    await writer.cache.delete('k');
    origin.release();
    await call;

    expect(await reader.cache.getOrSet('k', origin)).toBe('v2');
  });
});

describe('tenants', () => {
  const bootWithTenants = () => fleet.boot(({ storage }) => ({ context: { scope: () => storage.getStore() } }));
  const readAsBoth = (origin: Origin) =>
    fleet.each((replica) =>
      replica.run(({ cache, storage }, load) => {
        const read = (tenant) => storage.run(tenant, () => cache.getOrSet('k', load, { tags: ['t'] }));
        return Promise.all([read('acme'), read('zenith')]);
      }, origin),
    );

  it('G8: who ask for the same key at once get a load and an entry each', async () => {
    await bootWithTenants();
    const origin = new Origin(({ context }) => `for ${context}`, 50);

    expect(await readAsBoth(origin)).toEqual(Array(4).fill(['for acme', 'for zenith']));
    expect(origin.loads).toHaveLength(2);
  });

  it("G4: lose their own entry to a delete, and everyone's to a tag", async () => {
    const [a] = await bootWithTenants();
    const reload = async (value: string) => {
      await catchUp(...fleet.replicas);
      return tally((await readAsBoth(new Origin(value))).map((values) => ({ value: values })));
    };
    await reload('v1');

    await a.cache.delete('k', { scope: 'acme' });
    expect(await reload('v2')).toEqual({ 'v2,v1': 4 });

    await a.cache.invalidateTags(['t']);
    expect(await reload('v3')).toEqual({ 'v3,v3': 4 });
  });
});
