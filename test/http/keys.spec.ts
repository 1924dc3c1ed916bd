import { Controller, Get, Param, VersioningType } from '@nestjs/common';
import { AsyncLocalStorage } from 'node:async_hooks';
import { CachedResponse } from '../../lib/http/index.js';
import { getCacheToken, StampedeModule } from '../../lib/index.js';
import { page, PLATFORMS, start, use } from './site.js';

describe.each(PLATFORMS)('the key of a response, on %s', (platform) => {
  it('has the query, with its names in any order and the values of one name in theirs', async () => {
    const { get } = await page(platform);
    const runOf = async (query: string) => JSON.parse((await get(`/page?${query}`)).text).run;

    expect([await runOf('a=1&b=2'), await runOf('b=2&a=1')]).toEqual([1, 1]);
    expect([await runOf('a=1&a=2'), await runOf('a=2&a=1')]).toEqual([2, 3]);
    expect([await runOf('a=1&%61=2'), await runOf('%61=2&a=1')]).toEqual([4, 5]);
    expect([await runOf('sort[a]=1&sort[b]=1'), await runOf('sort[b]=1&sort[a]=1')]).toEqual([6, 7]);
  });

  it('has only the parameters in "query", however they are spelt', async () => {
    const { get, handler } = await page(platform, { query: ['page'] });

    for (const query of ['', '?utm=a', '?']) expect((await get(`/page${query}`)).text).toBe('{"run":1}');
    for (const query of ['page=2', 'utm=b&page=2']) expect((await get(`/page?${query}`)).text).toBe('{"run":2}');
    for (const query of ['p%61ge=3', 'page[]=3']) await get(`/page?${query}`);

    expect(handler.runs).toBe(4);
  });

  it('has the path and the host, but for the port of a loopback host', async () => {
    const { get, handler } = await page(platform);
    const hosts = ['a.test', 'b.test', 'a.test:81', 'localhost:3000', 'localhost:3001'];

    for (const host of [...hosts, ...hosts]) await get('/page', { host });
    await get('/page/2', { host: 'a.test' });
    await get('/page', { host: 'a.test', 'x-forwarded-host': 'c.test' });

    expect(handler.runs).toBe(6);
  });

  it('is the URL, by which it can be deleted in all its variants', async () => {
    const { get, cache } = await page(platform, { vary: ['X-Theme'] });
    const both = async () => [
      (await get('/page?b=1&a=1', { host: 'a.test', 'x-theme': 'dark' })).cache,
      (await get('/page?b=1&a=1', { host: 'a.test' })).cache,
    ];
    await both();
    expect(await both()).toEqual(['hit', 'hit']);

    await cache.delete('http://a.test/page?a=1&b=1');

    expect(await both()).toEqual(['fwd=miss', 'fwd=miss']);
  });

  it('is what "key" gives, apart from data under the same key', async () => {
    const { get, cache } = await page(platform, { key: (request) => `page:${request.params.id}` });
    await cache.set('page:1', 'data');

    expect((await get('/page/1?a=1')).text).toBe('{"run":1}');
    expect((await get('/page/1?a=2', { host: 'b.test' })).text).toBe('{"run":1}');
    expect(await cache.get('page:1')).toBe('data');
    await cache.delete('page:1');
    expect((await get('/page/1')).text).toBe('{"run":2}');
  });

  it('with "key", keeps apart the versions in a URL, and controllers of one name', async () => {
    let runs = 0;
    const controllerOf = (path: string, version?: string[]) => {
      @Controller({ path, version })
      class Items {
        @Get()
        @CachedResponse({ key: 'items' })
        list() {
          return `${++runs}`;
        }
      }
      return Items;
    };
    const prepare = (app: any) => app.enableVersioning();

    for (const [controllers, ...paths] of [
      [[controllerOf('items', ['1', '2'])], '/v1/items', '/v2/items'],
      [[controllerOf('admin'), controllerOf('shop')], '/admin', '/shop'],
    ] as [any[], ...string[]][]) {
      const { get, cache } = await start(platform, { controllers, prepare });
      const both = async () => [(await get(paths[0])).text, (await get(paths[1])).text];
      runs = 0;

      expect([...(await both()), ...(await both())]).toEqual(['1', '2', '1', '2']);
      await cache.delete('items');
      expect(await both()).toEqual(['3', '4']);
    }
  });

  it('has the headers in "vary", and Vary says so', async () => {
    const { get, handler } = await page(platform, { vary: ['Accept-Language'] }, ({ headers }) => ({
      in: headers['accept-language'],
    }));

    for (const language of ['en', 'de', '', 'en', 'de', '', undefined, undefined]) {
      const answer = await get('/page', language === undefined ? {} : { 'ACCEPT-language': language });
      expect([JSON.parse(answer.text).in, answer.headers.vary]).toEqual([language, 'Accept-Language']);
    }
    expect(handler.runs).toBe(4);
  });

  describe("with the response's own Vary", () => {
    const translated = (request: any, response: any, run: number) => {
      response.header('Vary', 'Accept-Language');
      return `${request.headers['accept-language']} ${run}`;
    };

    it('gives a waiting request only a response that matches, and loads each variant once', async () => {
      const { get, together } = await page(platform, '1m', translated);
      const as = (language: string) => () => get('/page', { 'accept-language': language });

      const answers = await together(as('en'), as('de'), as('en'), as('de'));
      answers.push(await as('de')(), await as('en')());

      expect(answers.map(({ text }) => text)).toEqual(['en 1', 'de 2', 'en 1', 'de 2', 'de 2', 'en 1']);
      expect(new Set(answers.map(({ headers }) => headers.vary))).toEqual(new Set(['Accept-Language']));
    });

    it("keeps a user's entries apart by a cookie, though a CDN is told of that header anyway", async () => {
      const { get } = await page(platform, { private: () => 'ann', cacheControl: true }, (_request, response, run) => {
        response.header('Vary', 'Cookie');
        return `run ${run}`;
      });

      const texts = [];
      for (const cookie of ['in=eur', 'in=usd', 'in=eur']) texts.push((await get('/page', { cookie })).text);

      expect(texts).toEqual(['run 1', 'run 2', 'run 1']);
    });

    it("still names the route's headers, on a miss as on a hit", async () => {
      const { get } = await page(platform, { vary: ['X-Theme'], cacheControl: true }, translated);

      for (const { headers } of [await get(), await get()])
        expect(headers.vary).toBe('Accept-Language, X-Theme, Authorization, Cookie');
    });

    it('G2: renews each variant in its own place', async () => {
      const { get, cache } = await page(platform, { staleWhileRevalidate: '1m', tags: ['t'] }, translated);
      const as = async (language: string) => (await get('/page', { 'accept-language': language })).text;
      await as('en');
      await as('de');
      await cache.markTagsStale(['t']);

      expect(await as('de')).toBe('de 2');
      await cache.idle();
      expect(await as('en')).toBe('en 1');
      await cache.idle();

      expect([await as('de'), await as('en')]).toEqual(['de 3', 'en 4']);
    });
  });

  it.each([
    [
      'a header',
      { type: VersioningType.HEADER, header: 'X-Version' },
      (v: string) => ({ 'x-version': v }),
      'X-Version',
    ],
    ['media type', { type: VersioningType.MEDIA_TYPE, key: 'v=' }, (v: string) => ({ accept: `*/*;v=${v}` }), 'Accept'],
    [
      'a function',
      { type: VersioningType.CUSTOM, extractor: (r: any) => r.headers.v },
      (v: string) => ({ v }),
      undefined,
    ],
  ])('has the API version, chosen by %s', async (_name, versioning, headersOf, vary) => {
    let runs = 0;
    const controllerOf = (version: string | string[]) => {
      @Controller({ version })
      class Items {
        @Get('items')
        @CachedResponse()
        list() {
          return `${version} ${++runs}`;
        }
      }
      return Items;
    };
    const { get } = await start(platform, {
      controllers: [controllerOf('1'), controllerOf(['2', '3'])],
      prepare: (app) => app.enableVersioning(versioning),
    });

    const answers = [];
    for (const version of '123123') answers.push(await get('/items', headersOf(version)));

    expect(answers.map(({ text }) => text)).toEqual(['1 1', '2,3 2', '2,3 3', '1 1', '2,3 2', '2,3 3']);
    if (vary) expect(answers.map(({ headers }) => headers.vary)).toEqual(Array(6).fill(vary));
  });

  it('has the scope, in which a route may be cacheable for one tenant alone', async () => {
    const tenants = new AsyncLocalStorage<string>();
    const { get } = await page(
      platform,
      '1m',
      (_request, response, run) => {
        if (tenants.getStore() === 'closed') response.status(402);
        return `${tenants.getStore()} ${run}`;
      },
      {
        cache: { context: { scope: () => tenants.getStore() } },
        prepare: (app) => app.use((request: any, _: any, next: any) => tenants.run(request.headers.tenant, next)),
      },
    );

    const texts = [];
    for (const tenant of ['a', 'b', 'closed', 'a', 'b']) texts.push((await get('/page', { tenant })).text);

    expect(texts).toEqual(['a 1', 'b 2', 'closed 3', 'a 1', 'b 2']);
  });

  it.each<[string, string, string, object?, object?]>([
    ['a URL of over 1,024 characters', 'too-long', `/page?q=${'x'.repeat(1024)}`],
    ['a tag of over 1,024 characters', 'too-long', '/page', { tag: 'x'.repeat(1025) }],
    ['over 256 parameters', 'url', `/page?${'&'.repeat(256)}page=2`],
    ['a malformed name', 'url', '/page?%ff=1&a=1'],
    ['a fragment', 'url', '/page?b=1#&a=1'],
    ['a host that holds a path', 'url', '/page', { host: 'a.test/page' }],
    ['a body', 'request-body', '/page', { 'content-length': 2, 'content-type': 'text/plain' }, { body: 'hi' }],
    ['a range', 'precondition', '/page', { range: 'bytes=0-1' }],
    ['If-Match', 'precondition', '/page', { 'if-match': '"a"' }],
  ])('lets a request with %s pass by', async (_name, detail, path, headers = {}, options = {}) => {
    const { get } = await page(platform, { tags: (request) => [request.headers.tag ?? 'page'] });
    const isRefusedByServer = platform === 'Node' && path.includes('#');

    await get(path, headers, options);

    expect(await get(path, headers, options)).toMatchObject(
      isRefusedByServer ? { status: 400 } : { text: '{"run":2}', cache: `fwd=bypass; detail=${detail}` },
    );
  });

  it('on a controller covers each GET, unless the handler has its own, which may name another cache', async () => {
    let runs = 0;
    @CachedResponse('1m')
    @Controller()
    class Shop {
      @Get('a/:id')
      a(@Param('id') id: string) {
        return `${id} ${++runs}`;
      }

      @Get('b')
      @CachedResponse({ cache: 'pages' })
      b() {
        return `b ${++runs}`;
      }
    }
    const { get, app, cache } = await start(platform, {
      imports: [StampedeModule.forRoot({ name: 'pages' })],
      controllers: [Shop],
    });
    const both = async () => [(await get('/a/1')).text, (await get('/b')).text];
    await both();

    await app.get(getCacheToken('pages')).clear();

    expect(await both()).toEqual(['1 1', 'b 3']);
    expect(Object.keys(cache.stats().names)).toEqual(['Shop.a']);
  });
});

it('on Express, the key has what middleware has rewritten the URL to', async () => {
  const rewrite = use((request) => {
    request.originalUrl ??= request.url;
    request.url = `/page?group=${request.headers.group}`;
  });
  const { get, handler } = await page('Express', '1m', undefined, { prepare: rewrite });

  for (const group of 'abab') await get('/page', { group });

  expect(handler.runs).toBe(2);
});
