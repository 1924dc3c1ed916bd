import { Controller, ForbiddenException, Get, Header, HttpCode, NotFoundException, Param } from '@nestjs/common';
import { Redirect, Render, Res, Sse, StreamableFile } from '@nestjs/common';
import { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { EMPTY, finalize, firstValueFrom, lastValueFrom, map, of } from 'rxjs';
import { CachedResponse } from '../../lib/http/index.js';
import { logs, warnings } from '../e2e/app.js';
import { Gate, until } from '../support/gate.js';
import { load, page, PLATFORMS, start, use } from './site.js';

const errors = () => logs.filter((line) => line.startsWith('error'));

describe.each(PLATFORMS)('a cached response, on %s', (platform) => {
  it('is a miss, a hit and a 304, with the headers that the handler set', async () => {
    const { get, handler } = await page(platform, '1m', (_request, response) => {
      response.header('Content-Type', 'text/csv; charset=utf-8').header('X-Total-Count', '2');
      response.header('Last-Modified', 'Thu, 01 Jan 2026 00:00:00 GMT').removeHeader('X-Powered-By');
      return 'é,€';
    });

    const [miss, hit] = [await get(), await get('/page', { 'cache-control': 'no-cache', pragma: 'no-cache' })];

    expect(miss).toMatchObject({ status: 200, text: 'é,€', cache: 'fwd=miss' });
    expect(miss.headers).toMatchObject({ 'content-type': 'text/csv; charset=utf-8', 'x-total-count': '2', age: '0' });
    const varying = { date: expect.any(String), age: expect.any(String) };
    const status = expect.stringMatching(/^Stampede; hit; ttl=\d\d$/);
    expect(hit.headers).toEqual({ ...miss.headers, ...varying, 'cache-status': status });
    expect(hit.body).toEqual(miss.body);
    for (const condition of [
      { 'if-none-match': `"a", ${miss.headers.etag}` },
      { 'if-modified-since': miss.headers.date },
    ]) {
      const again = await get('/page', { ...condition, 'cache-control': 'no-cache' });
      expect(again).toMatchObject({ status: 304, text: '', headers: { etag: miss.headers.etag } });
      expect(again.headers['content-type']).toBeUndefined();
    }
    expect((await get('/page', { 'if-none-match': '"a"' })).text).toBe('é,€');
    expect(handler.runs).toBe(1);
    expect(errors()).toEqual([]);
  });

  it('is stored whole by a conditional request, which gets its 304', async () => {
    const { get, together } = await page(platform, '1m', (request, response) => {
      response.header('ETag', '"v1"');
      return request.headers['if-none-match'] === '"v1"' ? void response.status(304) : 'body';
    });

    const [conditional, plain] = await together(() => get('/page', { 'if-none-match': '"v1"' }), get);

    expect(conditional).toMatchObject({ status: 304, text: '' });
    expect(plain).toMatchObject({ text: 'body', cache: 'fwd=miss; collapsed', headers: { etag: '"v1"' } });
  });

  it('answers HEAD, GET and HEAD on a cold URL with one run', async () => {
    const { get, handler } = await page(platform, '1m', ({ method }) => (method === 'GET' ? 'body' : ''));
    const head = () => get('/page', {}, { method: 'HEAD' });

    const answers = [await head(), await get(), await head()];

    expect(answers.map(({ text, headers }) => [text, headers['content-length']])).toEqual([
      ['', '4'],
      ['body', '4'],
      ['', '4'],
    ]);
    expect(handler.runs).toBe(1);
  });

  it('gives the same answer twice to each kind of handler, and stores only whole 200s', async () => {
    const bytes = Buffer.from([0, 255, 128, 10]);
    @CachedResponse()
    @Controller()
    class Kinds {
      @Get('empty') empty() {}
      @Get('observable') observable() {
        return of('first', 'last');
      }
      @Get('own') own(@Res() response: any) {
        setImmediate(() => response.header('Content-Type', 'image/png').send(bytes));
      }
      @Get('204') @HttpCode(204) none() {}
      @Get('redirect') @Redirect('/empty') redirect() {}
      @Get('file') file() {
        return new StreamableFile(Readable.from(['a', 'b']));
      }
      @Get('raw') raw(@Res() response: any) {
        const raw = response.raw ?? response;
        raw.write('a');
        raw.end('b');
      }
      @Sse('events') events() {
        return of({ data: 'a' });
      }
    }
    const { get } = await start(platform, { controllers: [Kinds] });

    for (const [path, status, body, cache] of [
      ['empty', 200, '', 'hit'],
      ['observable', 200, 'last', 'hit'],
      ['own', 200, bytes, 'hit'],
      ['204', 204, '', 'fwd=miss; detail=status'],
      ['redirect', 302, undefined, 'fwd=miss; detail=status'],
      ['file', 200, 'ab', 'fwd=miss; detail=stream'],
      ['raw', 200, 'ab', undefined],
      ['events', 200, undefined, undefined],
    ] as const) {
      const [first, second] = [await get(`/${path}`), await get(`/${path}`)];
      expect([path, first.status, first.body]).toEqual([
        path,
        status,
        body === undefined ? first.body : Buffer.from(body),
      ]);
      expect([path, second.status, second.body]).toEqual([path, status, first.body]);
      expect([path, second.headers['content-type']]).toEqual([path, first.headers['content-type']]);
      if (path !== 'raw') expect([path, second.cache]).toEqual([path, cache]);
      expect((await get(`/${path}`, {}, { method: 'HEAD' })).status).toBe(status);
    }
    expect(errors()).toEqual([]);
  });

  it.each<[string, (response: any) => unknown]>([
    ['Cache-Control: no-store', (response) => response.header('Cache-Control', 'max-age=0, No-Store')],
    ['Cache-Control: private', (response) => response.header('Cache-Control', 'private')],
    ['Vary: *', (response) => response.header('Vary', '*')],
    ['a status of 203', (response) => response.status(203)],
    ['a thrown 403', () => Promise.reject(new ForbiddenException())],
  ])('with %s is not shared, and later requests run side by side', async (_name, spoil) => {
    let isSpoilt = true;
    const { get, together, handler } = await page(platform, '1m', async (_request, response, run) => {
      const spoiling = isSpoilt && spoil(response);
      if (spoiling instanceof Promise) await spoiling;
      return { run };
    });
    await together(get, get, get);
    expect(handler.runs).toBe(3);

    handler.gate = new Gate();
    const answers = Promise.allSettled([get(), get(), get()]);
    await until(() => handler.runs === 6);
    handler.gate.open();
    await answers;

    isSpoilt = false;
    expect([(await get()).text, (await get()).text, (await get()).text]).toEqual(
      [7, 8, 8].map((run) => `{"run":${run}}`),
    );
  });

  it('passes by with a body of over 8 MiB', async () => {
    const { get, handler } = await page(platform, '1m', () => 'x'.repeat(8 * 1024 * 1024 + 1));

    for (const answer of [await get(), await get()])
      expect([answer.body.length, answer.cache]).toEqual([8 * 1024 * 1024 + 1, 'fwd=miss; detail=too-large']);
    expect(handler.runs).toBe(2);
  });

  it("has each request's own origin, encoding and id", async () => {
    let id = 0;
    const text = 'long '.repeat(1000);
    const { get, handler } = await page(platform, '1m', () => text, {
      async prepare(app) {
        app.enableCors({ origin: ['https://a.test', 'https://b.test'] });
        use((_request, response) => response.setHeader('X-Request-Id', ++id))(app);
        await (platform !== 'Fastify' ? app.use(load('compression')()) : app.register(load('@fastify/compress')));
      },
    });

    for (const encoding of ['gzip', 'identity', 'gzip']) {
      for (const origin of ['https://a.test', 'https://b.test']) {
        const { headers, body } = await get('/page', { origin, 'accept-encoding': encoding });
        expect(headers).toMatchObject({ 'access-control-allow-origin': origin, 'x-request-id': String(id) });
        expect(headers['content-encoding'] ?? 'identity').toBe(encoding);
        expect(String(encoding === 'gzip' ? gunzipSync(body) : body)).toBe(text);
      }
    }
    expect(handler.runs).toBe(2);
  });

  it('is the body after every interceptor, which a hit runs with no value, and skips pipes', async () => {
    const seen = { ended: 0, piped: 0, filtered: 0 };
    @Controller()
    class Items {
      @Get('items/:id')
      @Header('X-Fixed', 'yes')
      @CachedResponse()
      list(@Param('id', { transform: (id) => (seen.piped++, id) }) id: string) {
        return id === 'none' ? firstValueFrom(EMPTY) : { items: [id] };
      }
    }
    const awaiting = { intercept: async (_: any, next: any) => of({ outer: await lastValueFrom(next.handle()) }) };
    const paging = {
      intercept: (context: any, next: any) =>
        next.handle().pipe(
          map(({ items }) => (context.getArgByIndex(1).header('X-Count', `${items.length}`), { data: items })),
          finalize(() => seen.ended++),
        ),
    };
    const filter = {
      catch: (_: any, host: any) => (seen.filtered++, void host.getArgByIndex(1).status(502).send('filtered')),
    };
    const { get } = await start(platform, {
      controllers: [Items],
      prepare: (app) => app.useGlobalInterceptors(awaiting, paging).useGlobalFilters(filter),
    });

    const whole = { text: '{"outer":{"data":["a"]}}', headers: { 'x-count': '1', 'x-fixed': 'yes' } };
    expect([await get('/items/a'), await get('/items/a')]).toMatchObject([whole, { ...whole, cache: 'hit' }]);

    expect(seen).toEqual({ ended: 2, piped: 1, filtered: 0 });
    expect((await get('/items/none')).text).toBe('filtered');
    expect(errors()).toEqual([]);
  });

  it('shares a 404 or a failure only where the policy says so', async () => {
    const fail = ({ params }: any) =>
      Promise.reject(params.id === 'gone' ? new NotFoundException() : new Error('down'));
    for (const [policy, runs] of [[{}, 3] as const, [{ notFoundTtl: '1m', errorTtl: '1m' }, 1] as const]) {
      const { get, together, handler } = await page(platform, policy, fail);
      for (const [id, status] of [['gone', 404] as const, ['down', 500] as const]) {
        handler.runs = 0;
        const ask = () => get(`/page/${id}`);
        const answers = [...(await together(ask, ask)), await ask()];
        expect([answers.map((answer) => answer.status), handler.runs]).toEqual([[status, status, status], runs]);
      }
    }
  });

  it('tells a CDN its lifetime and its tags, as text, on a miss as on a hit', async () => {
    const tags = ['a b', 'line\r\nX-Evil: 1', 'café', '50%,\ud800', 'item:1'];
    const policy = { ttl: '1m', staleWhileRevalidate: '30s', staleIfError: '1h', tags, private: false as const };
    const resultTags = (value: any, request: any) => [`run:${value.run}`, request.params.id];
    const { get, cache } = await page(platform, { ...policy, resultTags, cacheControl: true, surrogateKeys: true });

    for (const { headers } of [await get('/page/x'), await get('/page/x')]) {
      expect(headers['cache-control']).toBe('public, max-age=60, stale-while-revalidate=30, stale-if-error=3600');
      expect(headers['surrogate-key']).toBe('a%20b line%0D%0AX-Evil:%201 caf%C3%A9 50%25%2C%EF%BF%BD item:1 run:1 x');
    }
    expect((await get('/page/x', { authorization: 'ann' })).headers['cache-control']).toMatch(/^private, max-age=60/);
    await cache.markTagsStale(['café']);
    const stale = await get('/page/x');
    expect(stale.headers['cache-control']).toMatch(/^private, no-cache$|max-age=\d,/);
    expect(stale.headers['cache-status']).toBe('Stampede; hit; ttl=-1');
    await cache.idle();
  });

  it('is private to a CDN if its tags are too many to send', async () => {
    const tags = Array.from({ length: 2000 }, (_, i) => `tag:${i}`);
    const { get } = await page(platform, { tags, ttl: () => '5s', cacheControl: true, surrogateKeys: true });

    for (const { headers } of [await get(), await get()]) {
      expect(headers).toMatchObject({ 'cache-control': 'private, max-age=5', vary: 'Authorization, Cookie' });
      expect(headers['surrogate-key']).toBeUndefined();
    }
    expect(warnings()).toEqual([expect.stringContaining('no Surrogate-Key')]);
  });
});

it("on Express, a template's page is cached", async () => {
  let renders = 0;
  class View {
    path = 'page';
    render = ({ title }: any, done: any) => done(null, `<h1>${title.toUpperCase()} ${++renders}</h1>`);
  }
  const { get } = await page('Express', '1m', () => ({ title: 'news' }), {
    decorators: [Render('page')],
    prepare: (app) => app.set('view', View),
  });

  expect([await get(), await get()]).toMatchObject([{ text: '<h1>NEWS 1</h1>' }, { text: '<h1>NEWS 1</h1>' }]);
  expect([renders, errors()]).toEqual([1, []]);
});

it("on Fastify, an onSend hook's change is made once", async () => {
  const { get } = await page('Fastify', '1m', () => 'body', {
    prepare: (app) =>
      app
        .getHttpAdapter()
        .getInstance()
        .addHook('onSend', async (_request: any, _reply: any, payload: any) => `[${payload}]`),
  });

  expect([await get(), await get()]).toMatchObject([{ text: '[body]' }, { text: '[body]', cache: 'hit' }]);
});
