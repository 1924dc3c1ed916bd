import { samplesIn } from '../promises/samples.js';
import { catchUp } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';

const fleet = useFleet(4, 'redis');
const BUILDS = ['old', 'new', 'old', 'new'];

async function deploy(replica: Replica, build: string, prices: Origin, countries: Origin): Promise<void> {
  await replica.extend(new URL('../support/replica/shop.mjs', import.meta.url));
  // Only a message can end a local copy or a wait in time.
  const options = { defaults: '1h', local: { maxLag: '1h' }, lock: { lease: '10m' } };
  await replica.boot(
    ({ shop }, options, ...args) => ({ ...options, providers: shop(...args) }),
    options,
    ...[build, prices, countries],
  );
}

describe('two builds side by side', () => {
  let prices: Origin;
  let countries: Origin;
  beforeEach(async () => {
    [prices, countries] = [new Origin(12), new Origin('countries')];
    await fleet.each((replica) => deploy(replica, BUILDS[replica.index]!, prices, countries));
  });

  const priceIn = (replica: Replica) => replica.run(async ({ app }) => (await app.get('prices').find(1)).price);
  const inBothShapes = (amount: number) => [amount, { amount }, amount, { amount }];
  const buildsThatLoaded = () => prices.loads.map(({ replica }) => BUILDS[replica]).sort();

  it("G1: each load a changed method's key once, when the new one finds the old one's entry", async () => {
    await priceIn(fleet.replicas[0]);

    for (let round = 0; round < 3; round++) expect(await fleet.each(priceIn)).toEqual(inBothShapes(12));
    expect(buildsThatLoaded()).toEqual(['new', 'old']);
  });

  it('G1: and when both ask for a cold key at once', async () => {
    prices.hold();
    const reading = fleet.each(priceIn);
    await prices.started();
    await catchUp(...fleet.replicas);
    prices.release();

    expect(await reading).toEqual(inBothShapes(12));
    expect(buildsThatLoaded()).toEqual(['new', 'old']);
  });

  it('share the entries of a class that is unchanged', async () => {
    const listIn = (replica: Replica) => replica.run(({ app }) => app.get('countries').list());
    await listIn(fleet.replicas[0]);

    expect(await fleet.each(listIn)).toEqual(Array(4).fill('countries'));
    expect(countries.loads).toHaveLength(1);
  });

  describe.each([0, 1])('G4: an invalidation in replica %i reaches both', (index) => {
    it.each<[string, (replica: Replica) => Promise<unknown>]>([
      ['@CacheEvict of a tag', (replica) => replica.run(({ app }) => app.get('prices').change(1))],
      ['delete', (replica) => replica.cache.delete('Prices.find(1)')],
      ['markStale', (replica) => replica.cache.markStale('Prices.find(1)')],
      ['clear by prefix', (replica) => replica.cache.clear({ prefix: 'Prices.' })],
    ])('by %s', async (_how, invalidate) => {
      await priceIn(fleet.replicas[0]);
      await fleet.each(priceIn);
      prices.value = 15;

      await invalidate(fleet.replicas[index]!);
      await catchUp(...fleet.replicas);

      expect(await fleet.each(priceIn)).toEqual(inBothShapes(15));
      expect(buildsThatLoaded()).toEqual(['new', 'new', 'old', 'old']);
    });
  });
});

// Each sample is what that release's own build stored for `readShop`.
describe.each(Object.entries(samplesIn<Record<string, string>>('upgrades.json')))('after %s', (_release, sample) => {
  it('what it stored is a hit, for decorated methods and getOrSet, until it is invalidated', async () => {
    const [replica] = fleet.replicas;
    const [seconds] = await fleet.redis.time();
    for (const [key, text] of Object.entries(sample)) {
      const justWritten = text.replace(/^(1 \w+) \d+ /, `$1 ${seconds}000 `);
      await fleet.redis.set(key.replace(/^shop/, fleet.namespace), justWritten, 'EX', 3600);
    }
    const origin = new Origin('loaded');
    await deploy(replica, 'old', origin, origin);
    const readAll = () => replica.run(({ readShop, app, cache }, load) => readShop(app, cache, load), origin);

    expect(await readAll()).toEqual(Array(5).fill('stored'));
    expect(origin.loads).toEqual([]);

    await replica.cache.invalidateTags(['product:1', 'banners']);
    expect(await readAll()).toEqual(['loaded', 'stored', 'stored', 'stored', 'loaded']);
  });
});
