import { AsyncLocalStorage } from 'node:async_hooks';
import {
  defer,
  finalize,
  firstValueFrom,
  forkJoin,
  lastValueFrom,
  NEVER,
  Observable,
  of,
  startWith,
  Subject,
  throwError,
  toArray,
  EMPTY,
} from 'rxjs';
import { Cached, CacheEvict, LoadTimeoutError } from '../../lib/index.js';
import { bootWith } from './app.js';

const tenant = new AsyncLocalStorage<string>();
const all = <T>(source: Observable<T>) => lastValueFrom(source.pipe(toArray()));

class Feed {
  loads = 0;
  source: Observable<unknown> = of('draft', 'final');

  @Cached({ key: 'feed', staleIfError: '1h', when: () => tenant.getStore() !== 'live' })
  read(): Observable<unknown> {
    return defer(() => (this.loads++, this.source));
  }
  @Cached({ timeout: 20 }) hurried(): Observable<unknown> {
    return this.source;
  }
  @Cached() page(query: unknown): Observable<unknown> {
    return of({ ...(query as object), tenant: tenant.getStore() });
  }
  @Cached() undeclared() {
    return of(1);
  }
  @CacheEvict({ key: 'feed' }) write(progress: Observable<string>): Observable<string> {
    return progress;
  }
}

describe('@Cached on an Observable', () => {
  it('G1: loads nothing until it is subscribed to, and then shares and keeps its last value', async () => {
    const { service, cache } = await bootWith(Feed);

    const feed = service.read();
    await cache.idle();
    expect(cache.stats().names).toEqual({});

    expect(await Promise.all([all(feed), all(feed), all(service.read())])).toEqual([['final'], ['final'], ['final']]);
    expect(await all(feed)).toEqual(['final']);
    expect(service.loads).toBe(1);
  });

  it('passes every value on when it goes straight through', async () => {
    const { service } = await bootWith(Feed);

    expect(await all(tenant.run('live', () => service.read()))).toEqual(['draft', 'final']);
  });

  it("gives the source's error, and its own, as error notifications", async () => {
    const { service } = await bootWith(Feed);
    const error = new Error('source');
    service.source = throwError(() => error);

    await expect(all(service.read())).rejects.toBe(error);
    await expect(all(service.page(JSON.parse('['.repeat(501) + ']'.repeat(501))))).rejects.toMatchObject({
      code: 'INVALID_KEY',
    });
  });

  it('takes an empty source for an answer: it completes empty, and no old value is served', async () => {
    const { service, cache } = await bootWith(Feed);
    await all(service.read());
    await cache.markStale('feed');
    service.source = EMPTY;

    expect([await all(service.read()), await all(service.read())]).toEqual([[], []]);
    expect(service.loads).toBe(3);
  });

  it('G7: unsubscribes at the timeout, and stores nothing', async () => {
    const { service, cache } = await bootWith(Feed);
    let isUnsubscribed = false;
    service.source = NEVER.pipe(
      startWith('partial'),
      finalize(() => (isUnsubscribed = true)),
    );

    await expect(all(service.hurried())).rejects.toBeInstanceOf(LoadTimeoutError);

    expect(isUnsubscribed).toBe(true);
    expect(await cache.get('Feed.hurried()')).toBeUndefined();
  });

  it('G8: keeps the arguments and the context of its call until it is subscribed to', async () => {
    const { service } = await bootWith(Feed, { context: { scope: () => tenant.getStore() } });
    const pages: Observable<unknown>[] = [];

    for (const query = { page: 1 }; query.page <= 2; query.page++)
      pages.push(tenant.run('a', () => service.page(query)));

    expect(await tenant.run('b', () => lastValueFrom(forkJoin(pages)))).toEqual([
      { page: 1, tenant: 'a' },
      { page: 2, tenant: 'a' },
    ]);
  });

  it('asks for the return type where it is not written out', async () => {
    const { service } = await bootWith(Feed);

    await expect(service.undeclared()).rejects.toThrow(/Feed.undeclared: .*Write out its return type/);
  });
});

describe('@CacheEvict on an Observable', () => {
  it('invalidates before it passes a value on, to a subscriber who takes only the first', async () => {
    const { service, cache } = await bootWith(Feed);
    await cache.set('feed', 'old');

    const writing = service.write(NEVER.pipe(startWith('written')));
    expect(await cache.get('feed')).toBe('old');

    expect(await firstValueFrom(writing)).toBe('written');
    expect(await cache.get('feed')).toBeUndefined();
  });

  it.each(['complete', 'error'] as const)('invalidates on %s', async (ending) => {
    const { service, cache } = await bootWith(Feed);
    const progress = new Subject<string>();
    const ended = Promise.allSettled([all(service.write(progress))]);
    await cache.set('feed', 'old');

    progress[ending](new Error('write'));
    await ended;

    expect(await cache.get('feed')).toBeUndefined();
  });

  it('invalidates when its subscriber leaves, for it may have written', async () => {
    const { service, cache } = await bootWith(Feed);
    await cache.set('feed', 'old');

    service.write(new Subject<string>()).subscribe().unsubscribe();

    expect(await cache.get('feed')).toBeUndefined();
  });
});
