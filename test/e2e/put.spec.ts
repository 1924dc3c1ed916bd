import { Injectable } from '@nestjs/common';
import { AsyncLocalStorage } from 'node:async_hooks';
import { concat, EMPTY, firstValueFrom, lastValueFrom, NEVER, Observable, of, toArray } from 'rxjs';
import { Cached, CachePut, type CacheService } from '../../lib/index.js';
import { CacheOutage, StampedeTestingModule } from '../../lib/testing/index.js';
import { until } from '../support/gate.js';
import { bootWith, start, warnings } from './app.js';

const policy = { key: (id: unknown) => `row:${id}`, version: 2, tags: ['rows'], resultTags: () => ['results'] };

@Injectable()
class Rows {
  @Cached(policy)
  async find(id: number): Promise<unknown> {
    return id === 1 ? 'loaded' : undefined;
  }

  @CachePut(policy)
  async save(_id: number, write: () => unknown): Promise<unknown> {
    return write();
  }

  @CachePut(policy)
  observe(_id: number, source: Observable<unknown>): Observable<unknown> {
    return source;
  }

  @CachePut({ key: (row) => row.key, timeout: 50 })
  async edit(row: { key: string }, write: () => unknown): Promise<unknown> {
    return write();
  }
}

async function filled(options?: Parameters<typeof bootWith>[1]) {
  const booted = await bootWith(Rows, options);
  await booted.service.save(1, () => 'old');
  return booted;
}

describe('@CachePut', () => {
  it('stores a copy of the result for its readers, with its tags', async () => {
    const { service, cache } = await filled();
    for (const tag of ['rows', 'results']) {
      const row = { name: 'new' };
      expect(await service.save(1, () => row)).toBe(row);
      row.name = 'edited';
      expect(await service.find(1)).toEqual({ name: 'new' });
      await cache.invalidateTags([tag]);
      expect(await service.find(1)).toBe('loaded');
    }
  });

  it.each<[string, (cache: CacheService) => unknown]>([
    ['its key was deleted', (cache) => cache.delete('row:1').then(() => 'new')],
    ['its key was set', (cache) => cache.set('row:1', 'other', { version: 2 }).then(() => 'new')],
    ['its key was cleared', (cache) => cache.clear({ prefix: 'row:' }).then(() => 'new')],
    ['a tag was marked', (cache) => cache.markTagsStale(['rows']).then(() => 'new')],
    ["the result's tag was invalidated", (cache) => cache.invalidateTags(['results']).then(() => 'new')],
    ['the result is undefined', () => undefined],
    ["the result can't be stored", () => ({ method() {} })],
  ])('G4: deletes if %s', async (_name, write) => {
    const { service, cache } = await filled();
    await service.save(1, () => write(cache));
    expect(await service.find(1)).toBe('loaded');
  });

  it('deletes if the method took longer than its timeout', async () => {
    const { service, cache } = await filled();
    await service.edit({ key: 'a' }, async () => {
      const begun = performance.now();
      await until(() => performance.now() > begun + 60);
      return 'new';
    });
    expect(await cache.get('a')).toBeUndefined();
  });

  it('deletes the entry if the method throws, for it may have written first', async () => {
    const { service } = await filled();
    await expect(service.save(1, () => Promise.reject(new Error('refused')))).rejects.toThrow('refused');
    expect(await service.find(1)).toBe('loaded');
  });

  it('only invalidates in a transaction, and again after the commit', async () => {
    const commits: (() => unknown)[] = [];
    let isOpen = false;
    const { service, cache } = await filled({
      context: { bypass: () => isOpen, afterCommit: (run) => commits.push(run) },
    });
    isOpen = true;
    await service.save(1, () => 'uncommitted');
    isOpen = false;
    expect(await service.find(1)).toBe('loaded');
    for (const run of commits) await run();
    expect(await cache.get('row:1', { version: 2 })).toBeUndefined();
  });

  it.each(['before', 'during'])('G6: only invalidates in an outage that begins %s the method', async (when) => {
    const { app } = await start({ imports: [StampedeTestingModule.forRoot()], providers: [Rows] });
    const [service, outage] = [app.get(Rows), app.get(CacheOutage)];
    await service.save(1, () => 'old');
    if (when === 'before') outage.start();
    expect(await service.save(1, () => (outage.start(), 'new'))).toBe('new');
    expect(await service.find(1)).toBe('loaded');
  });

  it('G10: deletes both keys if its key has changed by the end', async () => {
    const { service, cache } = await filled();
    for (const key of ['a', 'b']) await cache.set(key, 'old');
    const row = { key: 'a' };
    await service.edit(row, () => (row.key = 'b'));
    expect([await cache.get('a'), await cache.get('b')]).toEqual([undefined, undefined]);
    expect(warnings()).toEqual([expect.stringContaining('Rows.edit: a result was not stored')]);
  });

  it("G10: stores nothing if its scope has changed, and an Observable keeps its call's context", async () => {
    const storage = new AsyncLocalStorage<{ tenant: string }>();
    const { service, cache } = await bootWith(Rows, { context: { scope: () => storage.getStore()?.tenant } });
    const stored = () => Promise.all(['a', 'b'].map((scope) => cache.get('row:1', { scope, version: 2 })));
    await lastValueFrom(storage.run({ tenant: 'a' }, () => service.observe(1, of('new'))));
    expect(await stored()).toEqual(['new', undefined]);
    await storage.run({ tenant: 'a' }, () => service.save(1, () => (storage.getStore()!.tenant = 'b')));
    expect(await stored()).toEqual([undefined, undefined]);
  });

  it.each<[string, Observable<unknown>, unknown[], string]>([
    ['one value', of('new'), ['new'], 'new'],
    ['two at once', of('first', 'last'), ['first', 'last'], 'last'],
    ['none', EMPTY, [], 'loaded'],
  ])('passes on an Observable of %s, and stores its last', async (_name, source, emitted, found) => {
    const { service } = await filled();
    expect(await lastValueFrom(service.observe(1, source).pipe(toArray()))).toEqual(emitted);
    expect(await service.find(1)).toBe(found);
  });

  it('deletes before it passes on a value that may not be the last', async () => {
    const { service } = await filled();
    expect(await firstValueFrom(service.observe(1, concat(of('progress'), NEVER)))).toBe('progress');
    expect(await service.find(1)).toBe('loaded');
  });

  it('refuses a bad key before the method runs, and bad options when the class is defined', async () => {
    const { service } = await filled();
    let writes = 0;
    await expect(service.edit({ key: '' }, () => writes++)).rejects.toThrow('@CachePut on Rows.edit: A key must be');
    expect(writes).toBe(0);
    const decorate = (options: any) => () => CachePut(options)({}, 'save', { value() {} });
    expect(decorate({ ttl: '1m' })).toThrow('"key" must be');
    expect(decorate({ key: 'a', ttl: 'soon' })).toThrow('"ttl" must be');
  });
});
