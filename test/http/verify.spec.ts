import { NotFoundException } from '@nestjs/common';
import { StampedeTestingModule } from '../../lib/testing/index.js';
import { warnings } from '../e2e/app.js';
import { page, PLATFORMS } from './site.js';

/** There a mismatch needs no waiting for. */
const TESTING = { imports: [StampedeTestingModule] };

describe.each(PLATFORMS)('verify and mode for a route, on %s', (platform) => {
  it('verifies a hit behind it, and ends a response that differs', async () => {
    let price = 1;
    const verify = { rate: 1, ignore: ['run'] };
    const { get, cache, handler } = await page(platform, { verify }, (_, __, run) => ({ run, price }));
    await get();
    expect(await get()).toMatchObject({ cache: 'hit', text: '{"run":1,"price":1}' });
    await cache.idle();
    expect([handler.runs, cache.stats().names['Pages.show']]).toMatchObject([2, { verified: 1, mismatches: 0 }]);

    price = 2;
    const ended = new Promise((resolve) => cache.events$.subscribe(({ type }) => type === 'load' && resolve(type)));
    expect((await get()).cache).toBe('hit');
    await ended;
    expect(await get()).toMatchObject({ cache: 'fwd=miss', text: '{"run":4,"price":2}' });
  });

  it.each([
    ['at items[0].price', () => ({ items: [{ price: 2 }] })],
    ['as a whole', () => Promise.reject(new NotFoundException())],
  ])('fails the request in the testing module, for a difference %s', async (where, later) => {
    const handle = (_: unknown, __: unknown, run: number) => (run < 3 ? { items: [{ price: 1 }] } : later());
    const { get } = await page(platform, { verify: 1 }, handle, TESTING);
    expect([(await get()).status, (await get()).status, (await get()).status]).toEqual([200, 200, 500]);
    expect(warnings()).toEqual([
      expect.stringContaining(`Pages.show: a cached value differed from the origin's ${where}`),
    ]);
  });

  it.each([{ verify: 1 }, { mode: 'shadow' } as const])(
    'compares each variant with its own, with %j',
    async (options) => {
      const { get, cache } = await page(platform, options, ({ headers }) => [headers['accept-language']], TESTING);
      for (const language of ['en', 'de', 'de', 'de', 'en']) {
        expect((await get('/page', { 'accept-language': language })).text).toBe(`["${language}"]`);
      }
      const { verified, mismatches } = cache.stats().names['Pages.show']!;
      expect([verified >= 2, mismatches]).toEqual([true, 0]);
    },
  );

  it.each([{ verify: 1 }, { mode: 'shadow' } as const])(
    "compares no response with another variant's that it meets on its way, with %j",
    async (options) => {
      const { get } = await page(platform, { ...options, query: ['page'] }, ({ query }) => [query.sort], TESTING);
      for (const sort of ['name', 'price', 'price', 'name']) {
        expect((await get(`/page?sort=${sort}`)).text).toBe(`["${sort}"]`);
      }
    },
  );

  it('counts the requests that pass the cache by', async () => {
    const { get, cache } = await page(platform, '1m', (_, response) => (response.header('Set-Cookie', 'a=b'), 'page'));
    for (const headers of [{ cookie: 'a=b' }, {}, {}, {}]) await get('/page', headers);
    const whyUncacheable = { request: 1, ttl: 1, response: 2 };
    expect(cache.stats().names['Pages.show']).toMatchObject({ misses: 1, bypassed: 3, uncacheable: 4, whyUncacheable });
  });

  it.each(['off', 'shadow'] as const)(
    '%s runs the handler once for each request, and lets no CDN cache',
    async (mode) => {
      const options = { mode, cacheControl: true, private: false, verify: { rate: 0, ignore: ['run'] } } as const;
      const { get, cache } = await page(platform, options);
      for (const run of [1, 2, 3]) {
        const { text, headers } = await get();
        expect([text, headers['cache-control']]).toEqual([`{"run":${run}}`, 'private, no-cache']);
      }
      const counted = mode === 'off' ? { bypassed: 3 } : { shadow: { hits: 2, misses: 1 }, verified: 2 };
      expect(cache.stats().names['Pages.show']).toMatchObject(counted);
    },
  );
});
