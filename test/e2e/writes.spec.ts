import { Injectable } from '@nestjs/common';
import { lastValueFrom, Observable, throwError } from 'rxjs';
import { CacheEvict, type CacheEvent, type CacheService } from '../../lib/index.js';
import { boot, bootWith, warnings } from './app.js';

const refusal = new Error('refused');
const targets = { key: 'key', tags: ['tag'] };

@Injectable()
class Writes {
  @CacheEvict({ ...targets, resultTags: () => ['result'], stale: true, version: 2 })
  async mark() {}

  @CacheEvict({ ...targets, evictOnError: true })
  async reject() {
    throw refusal;
  }

  @CacheEvict({ ...targets, evictOnError: true })
  throwAtOnce(): Promise<void> {
    throw refusal;
  }

  @CacheEvict({ ...targets, evictOnError: true })
  observe(): Observable<void> {
    return throwError(() => refusal);
  }

  @CacheEvict({ tags: ['tag'] })
  async byTag() {}

  @CacheEvict({ resultTags: () => ['tag'] })
  async byResultTag() {}

  @CacheEvict({ tags: ['tag'], scope: 'b' })
  async inB() {}

  @CacheEvict({ key: 'key' })
  @CacheEvict({ key: 'key', scope: false })
  async ownAndCommon() {}
}

describe('@CacheEvict', () => {
  it('with stale, leaves the entries of its keys and tags to be served while they are renewed', async () => {
    const { service, cache } = await bootWith(Writes, { defaults: { staleWhileRevalidate: '1h' } });
    const policies = { key: { version: 2 }, a: { tags: ['tag'] }, b: { tags: ['result'] } };
    const readAll = (value: string) =>
      Promise.all(Object.entries(policies).map(([key, policy]) => cache.getOrSet(key, () => value, policy)));
    await readAll('old');
    await service.mark();
    expect(await readAll('new')).toEqual(['old', 'old', 'old']);
    await cache.idle();
    expect(await readAll('newer')).toEqual(['new', 'new', 'new']);
  });

  it.each<[string, (service: Writes) => Promise<unknown>]>([
    ['rejects', (service) => service.reject()],
    ['throws at once', (service) => service.throwAtOnce()],
    ['is an Observable that fails', (service) => lastValueFrom(service.observe())],
  ])('with evictOnError, invalidates when the method %s, and passes the error on', async (_name, write) => {
    const { service, cache } = await bootWith(Writes);
    await cache.set('key', 1);
    await cache.set('tagged', 1, { tags: ['tag'] });
    await expect(write(service)).rejects.toBe(refusal);
    expect([await cache.get('key'), await cache.get('tagged')]).toEqual([undefined, undefined]);
  });

  it('refuses evictOnError with resultTags alone', () => {
    const decorator = CacheEvict({ resultTags: () => [], evictOnError: true });
    expect(() => decorator({}, 'save', { value() {} })).toThrow('"evictOnError" needs "key" or "tags"');
  });
});

describe.each([[{ tags: ['tag'] }], [{ resultTags: () => ['tag'] }]])(
  'in the scope a, with entries of %p',
  (policy) => {
    async function filled(scopeTags: boolean) {
      const { service, cache } = await bootWith(Writes, { context: { scope: () => 'a', scopeTags } });
      const scopes = ['a', 'b', false] as const;
      for (const scope of scopes) await cache.getOrSet('key', () => scope, { ...policy, scope });
      const left = async () =>
        (await Promise.all(scopes.map((scope) => cache.get('key', { scope })))).filter((found) => found !== undefined);
      return { service, cache, left };
    }

    it.each<[string, (cache: CacheService, service: Writes) => Promise<unknown>, unknown[]]>([
      ['invalidateTags', (cache) => cache.invalidateTags(['tag']), ['b', false]],
      ['invalidateTags in b', (cache) => cache.invalidateTags(['tag'], { scope: 'b' }), ['a', false]],
      ['invalidateTags in no scope', (cache) => cache.invalidateTags(['tag'], { scope: false }), []],
      [
        'a tag that looks like a scoped one',
        (cache) => cache.invalidateTags(['@a:tag'], { scope: false }),
        ['a', 'b', false],
      ],
      ['markTagsStale', (cache) => cache.markTagsStale(['tag']), ['b', false]],
      ['markTagsStale in no scope', (cache) => cache.markTagsStale(['tag'], { scope: false }), []],
      ["@CacheEvict's tags", (_, service) => service.byTag(), ['b', false]],
      ["@CacheEvict's resultTags", (_, service) => service.byResultTag(), ['b', false]],
      ['@CacheEvict in b', (_, service) => service.inB(), ['a', false]],
      ['a @CacheEvict for each scope', (_, service) => service.ownAndCommon(), ['b']],
      ['clear of a prefix', (cache) => cache.clear({ prefix: 'k' }), ['b', false]],
      ['clear of a prefix in no scope', (cache) => cache.clear({ prefix: 'k', scope: false }), ['a', 'b']],
      ['clear of b', (cache) => cache.clear({ scope: 'b' }), ['a', false]],
    ])('and scopeTags, %s reaches no further than it should', async (_name, write, expected) => {
      const { service, cache, left } = await filled(true);
      await write(cache, service);
      expect(await left()).toEqual(expected);
    });

    it('and no scopeTags, the methods refuse a scope, and @CacheEvict warns that it reaches all', async () => {
      const { service, cache, left } = await filled(false);
      await expect(cache.invalidateTags(['tag'], { scope: 'a' })).rejects.toThrow('"scope" needs "context.scopeTags"');
      await expect(cache.markTagsStale(['tag'], { scope: 'a' })).rejects.toThrow('"scope" needs "context.scopeTags"');
      await expect(cache.markTagsStale(['tag'], { scoep: 'a' } as never)).rejects.toThrow('"scoep" is not an option');
      expect(await left()).toEqual(['a', 'b', false]);
      await service.inB();
      expect([await left(), warnings()]).toEqual([[], [expect.stringContaining('its tags reach every scope')]]);
    });
  },
);

it('with scopeTags, added and inherited tags are scoped too, and a mark renews a page from its new parts', async () => {
  const context = { scope: () => 'a', scopeTags: true, aroundRefresh: (run: () => unknown) => run() };
  const { cache } = await boot({ context, defaults: { staleWhileRevalidate: '1h' } });
  const part = (value: string) => cache.getOrSet('part', ({ addTags }) => (addTags('tag'), value));
  const page = (value: string) => cache.getOrSetEntry('page', () => part(value));
  await page('old');
  await cache.markTagsStale(['tag'], { scope: 'b' });
  expect(await page('new')).toMatchObject({ value: 'old', stale: false, tags: ['tag'] });
  await cache.markTagsStale(['tag']);
  expect(await page('new')).toMatchObject({ value: 'old', stale: true });
  await cache.idle();
  expect(await page('newer')).toMatchObject({ value: 'new', stale: false });
});

it('invalidateTags works as a callback that is given an index', async () => {
  const { cache } = await boot();
  await cache.set('key', 1, { tags: ['tag'] });
  await Promise.all([['tag']].map(cache.invalidateTags, cache));
  expect(await cache.get('key')).toBeUndefined();
});

it("events$ tells of each write, in its caller's names", async () => {
  const { cache } = await boot({ context: { scope: () => 'a:b', scopeTags: true } });
  const events: CacheEvent[] = [];
  cache.events$.subscribe((event) => events.push(event));
  const scope = 'a:b';

  await cache.set('@key', 1);
  await cache.add('@key', 1);
  await cache.add('new', 1);
  await cache.markStale('}key', { scope: false });
  await cache.delete(['one', '\ud800']);
  await cache.invalidateTags(['@tag']);
  await cache.markTagsStale(['@tag'], { scope: false });
  await cache.clear({ prefix: 'a*' });
  await cache.clear({ scope: false });
  await cache.clear();

  expect(events).toEqual(
    [
      { operation: 'set', keys: ['@key'], scope },
      { operation: 'set', keys: ['new'], scope },
      { operation: 'markStale', keys: ['}key'] },
      { operation: 'delete', keys: ['one', '\ud800'], scope },
      { operation: 'invalidateTags', tags: ['@tag'], scope },
      { operation: 'markTagsStale', tags: ['@tag'] },
      { operation: 'clear', prefix: 'a*', scope },
      { operation: 'clear', scope: false },
      { operation: 'clear' },
    ].map((fields) => ({ type: 'invalidate', result: 'done', ...fields })),
  );
});
