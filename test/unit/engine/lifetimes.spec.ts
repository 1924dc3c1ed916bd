import { addressOf } from '../../../lib/policy/address.js';
import { app, clock, newApp, origin, read, startRead, store } from '../support/rig.js';

const DAY = 86_400_000;
const entry = () => store.read(addressOf('k', undefined, undefined));

describe.each([true, false])('the ttl, with local: %s', (local) => {
  it('keeps a value fresh for that long, and no longer', async () => {
    await read({ ttl: '1s', local });
    await clock.advance(999);
    expect(await read({ local })).toBe('v1');
    await clock.advance(1);
    expect(await app.get('k', { local })).toBeUndefined();
    expect(await read({ local })).toBe('v2');
  });

  it('counts from the end of a load that takes longer, so there is no reload loop', async () => {
    origin.takes = 2000;
    await read({ ttl: '1s', local });
    await clock.advance(999);
    expect(await read({ ttl: '1s', local })).toBe('v1');
    expect(origin.loads).toBe(1);
  });

  it('may be longer than any timer', async () => {
    await read({ ttl: '90d', local });
    await clock.advance(90 * DAY - 1);
    expect(await read({ local })).toBe('v1');
    await clock.advance(1);
    expect(await read({ local })).toBe('v2');
  });

  it('and the stale windows are those of the policy that wrote the entry', async () => {
    await read({ ttl: '1s', local });
    await clock.advance(1000);
    expect(await read({ ttl: '1h', staleWhileRevalidate: '1h', local })).toBe('v2');
  });
});

describe('an entry', () => {
  it('has a jittered ttl of whole milliseconds', async () => {
    await read({ ttl: 1001, jitter: 0.1 }, newApp({ random: () => 0.5 }));
    expect(await entry()).toMatchObject({ ttl: 951 });
  });

  it.each([
    [40, 40],
    [0.2, 1],
  ])('of a load of %d ms has a delta of %d', async (takes, delta) => {
    origin.takes = takes;
    await read();
    expect(await entry()).toMatchObject({ delta });
  });

  it('has no time in a queue in its delta', async () => {
    origin.takes = 40;
    startRead({ maxConcurrentLoads: 1 }, app, 'ahead');
    await read({ maxConcurrentLoads: 1 });
    expect(await entry()).toMatchObject({ storedAt: 80, delta: 40 });
  });

  it.each([0, '', false, null, undefined])('G5: holds %j as it does any value', async (value) => {
    await app.read('k', () => value);
    expect(await read()).toBe(value);
    expect(await read({ local: false })).toBe(value);
    expect(origin.loads).toBe(0);
  });
});

describe('a ttl function', () => {
  it('is given the value and the arguments, and may answer in words', async () => {
    await read({ ttl: (value, key) => (value === 'v1' && key === 'k' ? '2 min' : 1) });
    expect(await entry()).toMatchObject({ ttl: 120_000 });
  });

  it('stores nothing when it gives 0, though callers who wait together share the value', async () => {
    const first = startRead({ ttl: () => 0 });
    expect(await read({ ttl: () => 0 })).toBe('v1');
    expect(first.value).toBe('v1');
    expect(await read()).toBe('v2');
    expect(app.told('load', 'outcome')).toEqual(['unstored', 'stored']);
  });

  it('ends the stale value when it gives 0 for the new one', async () => {
    const options = { ttl: (value: string) => (value === 'v1' ? 100 : 0), staleWhileRevalidate: '1h' };
    await read(options);
    await clock.advance(100);
    expect(await read(options)).toBe('v1');
    await clock.advance();
    expect(await read(options)).toBe('v3');
  });

  it.each([-1, NaN, undefined, 'soon', Promise.resolve(5)])('that gives %p is an error that names it', async (ttl) => {
    await expect(read({ ttl: () => ttl as number, name: 'Prices.of' })).rejects.toThrow(/^Prices\.of.*"ttl" must be/);
    expect(await read()).toBe('v2');
  });
});
