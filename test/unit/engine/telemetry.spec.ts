import { filter, map, type Observable, share, tap } from 'rxjs';
import type { CacheEvent } from '../../../lib/engine/common/events.js';
import { app, clock, newReplica, origin, read, startRead, store, times } from '../support/rig.js';
import { registryOf } from '../values/helpers.js';

const stats = (of = app) => of.engine.stats();

describe('events and stats', () => {
  it("tell a key's life in order, by name, and G8: without its value", async () => {
    const options = { name: 'Feed.top', ttl: '1s', staleWhileRevalidate: '1h' };
    const error = new Error('down');
    origin.takes = 40;
    startRead(options);
    await read(options);
    await read(options);
    await read({ ...options, local: false });
    await clock.advance(1000);
    origin.error = error;
    await read(options);
    await clock.advance(40);

    const life = [
      { type: 'miss', reason: 'absent' },
      { type: 'miss', reason: 'absent' },
      { type: 'load', outcome: 'stored', duration: 40 },
      { type: 'shared' },
      { type: 'hit', tier: 'local' },
      { type: 'hit', tier: 'store' },
      { type: 'stale', reason: 'revalidate' },
      { type: 'refresh', cause: 'stale' },
      { type: 'failure', error },
      { type: 'load', outcome: 'failed', duration: 40 },
    ];
    expect(app.events).toEqual(life.map((event) => ({ ...event, name: 'Feed.top', key: 'k' })));
    expect(stats().names).toMatchObject({
      'Feed.top': {
        ...{ localHits: 1, storeHits: 1, staleServes: 1, misses: 2, shared: 1, loads: 2, failures: 1 },
        ...{ limit: 32, queued: 0 },
        ...{ lockWaits: 0, overtaken: 0, bypassed: 0, refreshes: { xfetch: 0, refreshAhead: 0, stale: 1, retry: 0 } },
      },
    });
  });

  it('count a wait, and the load that it saved', async () => {
    const waiter = newReplica();
    origin.takes = 100;
    startRead();
    await clock.advance(30);
    await read({}, waiter);
    expect(waiter.told('wait', 'duration')).toEqual([70]);
    expect(stats(waiter).names.default).toMatchObject({ misses: 1, lockWaits: 1, shared: 1, loads: 0 });
  });

  it('say why a read missed', async () => {
    const options = { ttl: '1s', tags: ['t'] };
    class Unknown {}
    const causes = [
      () => {},
      () => clock.advance(1000),
      () => app.delete('k'),
      () => app.invalidateTags('t'),
      () => app.clear(),
      () => clock.run(newReplica({ classes: registryOf(Unknown) }).set('k', new Unknown())),
      () => store.setOutage('a drill'),
    ];
    for (const cause of causes) {
      await cause();
      await read({ ...options, local: !store.outageReason });
    }
    expect(app.told('miss', 'reason')).toEqual([
      'absent',
      'expired',
      'invalidated',
      'invalidated',
      'invalidated',
      'unreadable',
      'outage',
    ]);
  });

  it('blame no invalidation for a miss once the key has been loaded again', async () => {
    const options = { ttl: '1s', local: false };
    await app.delete('k');
    await read(options);
    await clock.advance(1000);
    await read(options);
    expect(app.told('miss', 'reason')).toEqual(['invalidated', 'expired']);
  });

  it('name the scope of a key that has one', async () => {
    for (const scope of ['a', 'a', false] as const) await read({ scope });
    expect(app.events.map((event: any) => event.scope)).toEqual(['a', 'a', 'a', undefined, undefined]);
  });

  it('count an overtaken load', async () => {
    await app.read('k', () => app.delete('k'));
    expect(stats().names.default).toMatchObject({ loads: 1, overtaken: 1 });
  });

  it('stats are a copy, which neither later calls nor their reader change', async () => {
    await read();
    const before = stats().names.default!;
    before.refreshes.stale = 99;
    await read();
    expect([before.localHits, stats().names.default!.refreshes.stale]).toEqual([0, 0]);
  });

  it('G7: count names past the first 1,000 together', async () => {
    await Promise.all(times(1005, (index) => app.get('k', { name: `name ${index}` })));
    expect(Object.keys(stats().names)).toHaveLength(1001);
    expect(stats().names['(other)']).toMatchObject({ misses: 5 });
  });
});

describe('G7: a subscriber to events$ harms no call and no other subscriber', () => {
  const fail = () => {
    throw new Error('a bug');
  };

  it.each<[string, (events$: Observable<CacheEvent>) => unknown]>([
    ['throws', (events$) => events$.subscribe(fail)],
    ['throws as an observer', (events$) => events$.subscribe({ next: fail })],
    ['rejects', (events$) => events$.subscribe(async () => fail())],
    ['throws behind a pipe', (events$) => events$.pipe(filter(Boolean), share()).subscribe(fail)],
    ['throws inside a pipe', (events$) => events$.pipe(tap(fail), map(String)).subscribe()],
    ['throws on hearing of that', (events$) => events$.pipe(map(fail)).subscribe({ error: fail })],
  ])('when it %s', async (_how, subscribe) => {
    const { events$ } = app.engine.telemetry;
    const heard: string[] = [];
    subscribe(events$);
    events$.subscribe(({ type }) => heard.push(type));
    expect([await read(), await read()]).toEqual(['v1', 'v1']);
    expect(heard).toEqual(['miss', 'load', 'hit']);
    expect(app.warnings).toEqual([expect.stringContaining('subscriber')]);
  });

  it('when it calls the cache itself', async () => {
    app.engine.telemetry.events$.subscribe((event) => event.type === 'load' && app.delete(event.key));
    expect([await read(), await read()]).toEqual(['v1', 'v2']);
  });
});
