import { type CachePolicy, StampedeModule } from '../../lib/index.js';
import { Gate } from '../support/gate.js';
import { boot, counter, warnings } from './app.js';

describe('CacheService', () => {
  it('sets, gets, adds and invalidates', async () => {
    const { cache } = await boot();
    const values = () => Promise.all(['a', 'b', 'c', 'd'].map((key) => cache.get(key)));

    expect(await cache.set('a', 1)).toBe('done');
    await cache.set('b', 2, { tags: ['even'] });
    expect([await cache.add('c', 3), await cache.add('c', 30), await cache.add('d', 4, '1m')]).toEqual([
      true,
      false,
      true,
    ]);
    expect(await values()).toEqual([1, 2, 3, 4]);

    expect(await cache.invalidateTags(['even'])).toBe('done');
    expect(await cache.delete(['a', 'c'])).toBe('done');
    expect(await values()).toEqual([undefined, undefined, undefined, 4]);
    expect(await cache.clear()).toBe('done');
    expect(await cache.get('d')).toBeUndefined();
  });

  it('refreshes while readers keep the old value', async () => {
    const { cache } = await boot();
    const gate = new Gate();
    await cache.set('key', 'old');

    const refreshed = cache.refresh('key', () => gate.passed.then(() => 'new'));
    expect(await cache.getOrSet('key', () => 'unused')).toBe('old');
    gate.open();

    expect([await refreshed, await cache.get('key')]).toEqual(['new', 'new']);
  });

  it('keeps an entry for each version, and deletes them together', async () => {
    const { cache } = await boot({ defaults: { version: 1 } });
    const load = counter();
    const read = async () => [await cache.getOrSet('key', load), await cache.getOrSet('key', load, { version: 2 })];

    expect([await read(), await read()].flat()).toEqual([1, 2, 1, 2]);
    await cache.delete('key');
    expect(await read()).toEqual([3, 4]);
  });

  it('rejects, and never throws, for a bad key, loader or tag', async () => {
    const { cache } = await boot();
    const bad: any = 5;

    const results = await Promise.allSettled([
      cache.getOrSet('', () => 1),
      cache.getOrSet('key', bad),
      cache.refresh('x'.repeat(1025), () => 1),
      cache.get(bad),
      cache.delete(['a', bad]),
      cache.invalidateTags('tag' as any),
    ]);

    expect(results.map((result: any) => result.reason.message)).toEqual(
      [
        /^A key .* has 0/,
        /"loader" must be a function/,
        /has 1025/,
        /is the number 5/,
        /is the number 5/,
        /^Tags must be an array/,
      ].map((message) => expect.stringMatching(message)),
    );
  });

  it('blames the loader when it has changed places with the policy', async () => {
    const { cache } = await boot();

    await expect(cache.getOrSet('key', '60s' as any, (() => 1) as any)).rejects.toThrow(
      /^CacheService.getOrSet: "loader" must be a function.*'60s'/,
    );
  });

  it('harms no call when a subscriber to events$ throws', async () => {
    const { cache } = await boot();
    cache.events$.subscribe(() => {
      throw new Error('subscriber');
    });

    expect(await cache.getOrSet('key', () => 1)).toBe(1);
    expect(warnings()).toEqual([expect.stringContaining('subscriber to events$')]);
  });

  it.each([true, false])('G5: restores the classes of every forFeature, with isGlobal: %s', async (isGlobal) => {
    class Cat {}
    class Dog {}
    const imports = [Cat, Dog].map((type) => StampedeModule.forFeature({ classes: [type] }));
    const { cache } = await boot({ isGlobal }, { imports });

    await cache.set('pets', [new Cat(), new Dog()]);

    expect(await cache.get('pets')).toStrictEqual([new Cat(), new Dog()]);
  });
});

describe("a call's policy", () => {
  it('is read again when its object has changed', async () => {
    const { cache } = await boot();
    const tags = ['first'];
    const policy: CachePolicy = { tags };
    await cache.set('a', 1, policy);
    tags[0] = 'second';
    await cache.set('b', 2, policy);
    policy.name = 'added';
    await cache.getOrSet('c', () => 3, policy);
    policy.name = 'changed';
    await cache.getOrSet('c', () => 3, policy);
    delete policy.name;
    await cache.getOrSet('c', () => 3, policy);

    expect(Object.keys(cache.stats().names).sort()).toEqual(['added', 'changed', 'default']);
    await cache.invalidateTags(['second']);
    expect([await cache.get('a'), await cache.get('b')]).toEqual([1, undefined]);
  });

  it('is its own, however many take turns', async () => {
    const { cache } = await boot();
    const scopes = Array.from({ length: 20 }, (_, index) => `scope ${index}`);

    for (const scope of [...scopes, ...scopes.toReversed()]) {
      expect(await cache.getOrSet('key', () => scope, { scope })).toBe(scope);
    }
  });
});

describe('getOrSetMany', () => {
  const key = (id: number | string) => `item:${id}`;

  function itemLoader() {
    const asked: number[][] = [];
    const load = async (ids: number[]) => {
      asked.push([...ids]);
      return new Map(ids.reverse().flatMap((id) => (id === 404 ? [] : [[id, `item ${id}`] as const])));
    };
    return { asked, load };
  }

  it('loads the missing ids once, and answers in the order asked', async () => {
    const { cache } = await boot();
    const { asked, load } = itemLoader();
    await cache.set(key(2), undefined, { tags: ['tag:2'] });

    const items = await cache.getOrSetMany([3, 404, 2, 1, 3], load, { key, tags: (id) => [`tag:${id}`] });
    await cache.invalidateTags(['tag:1']);
    await cache.getOrSetMany([1, 2, 3, 404], load, { key });

    expect([...items]).toEqual([
      [3, 'item 3'],
      [2, undefined],
      [1, 'item 1'],
    ]);
    expect(asked.map((ids) => ids.toSorted())).toEqual([
      [1, 3, 404],
      [1, 404],
    ]);
  });

  it('answers the same way when it goes straight through', async () => {
    const { cache } = await boot({ enabled: false });
    const { asked, load } = itemLoader();

    expect([...(await cache.getOrSetMany([3, 404, 1, 3], load, { key }))]).toEqual([
      [3, 'item 3'],
      [1, 'item 1'],
    ]);
    expect((await cache.getOrSetMany([], load, { key })).size).toBe(0);
    expect(asked).toEqual([[3, 404, 1]]);
  });

  it.each([true, false])('refuses a loader that gives no Map, with enabled: %s', async (enabled) => {
    const { cache } = await boot({ enabled });

    await expect(cache.getOrSetMany([1], () => [] as any, { key })).rejects.toThrow('must return a Map by id');
  });

  it.each([
    ['too many ids', Array.from({ length: 10_001 }, (_, id) => id), { key }, 'at most 10000 ids. This one has 10001'],
    ['two ids with one key', [1, '1'], { key }, `one key for two ids, 1 and '1'`],
    ['ids that are no array', 'abc', { key }, 'the ids must be an array'],
    ['no policy', [1], undefined, '"key" must be a function'],
  ] as [string, any, any, string][])('refuses %s', async (_, ids, policy, message) => {
    const { cache } = await boot();
    const { asked, load } = itemLoader();

    await expect(cache.getOrSetMany(ids, load, policy)).rejects.toThrow(message);
    expect(asked).toEqual([]);
  });
});
