// RFC 9110, 9111 and 9211.
import { Controller, Get, Res } from '@nestjs/common';
import { CachedResponse } from '../../lib/http/index.js';
import { Gate, until } from '../support/gate.js';
import { page, PLATFORMS, start, use } from './site.js';

const sending = (headers: Record<string, string>) => (_request: any, response: any, run: number) => {
  for (const [name, value] of Object.entries(headers)) response.header(name, value);
  return `${run}`;
};

describe.each(PLATFORMS)('the headers of a response, on %s', (platform) => {
  it('keep it from being stored, if they forbid its reuse', async () => {
    const cases: [name: string, value: string, isStored: boolean][] = [
      ['Cache-Control', 'no-cache', false],
      ['Cache-Control', 'public, max-age=0', false],
      ['Cache-Control', 'max-age=60, s-maxage=0', false],
      ['Cache-Control', 'no-cache="X-Token"', false],
      ['CDN-Cache-Control', 'no-store', false],
      ['Cache-Control', 'max-age=0, s-maxage=60', true],
      ['Cache-Control', 'max-age=05, no-transform', true],
    ];
    const { get } = await page(
      platform,
      '1m',
      ({ params: { id } }, response) => void response.header(...cases[id].slice(0, 2)),
    );

    for (const [id, [, value, isStored]] of cases.entries()) {
      await get(`/page/${id}`);
      expect([value, (await get(`/page/${id}`)).cache]).toEqual([
        value,
        isStored ? 'hit' : 'fwd=miss; detail=cache-control',
      ]);
    }
  });

  it('may say "private" on a route that has an entry for each user', async () => {
    const { get } = await page(
      platform,
      { private: ({ headers }) => headers.user },
      sending({ 'Cache-Control': 'private' }),
    );

    const answers = [];
    for (const user of ['ann', 'bob', 'ann']) answers.push((await get('/page', { user })).text);

    expect(answers).toEqual(['1', '2', '1']);
  });

  it("add to the handler's Age and Cache-Status, and leave out those of one hop", async () => {
    const ofOneHop = { Connection: 'X-Hop, close', 'X-Hop': '1', 'Proxy-Authenticate': 'Basic' };
    const { get } = await page(platform, '1m', sending({ Age: '250', 'Cache-Status': 'Origin; hit', ...ofOneHop }));

    const [miss, hit] = [await get(), await get()];

    expect(miss.headers).toMatchObject({ age: '250', 'cache-status': 'Origin; hit, Stampede; fwd=miss', 'x-hop': '1' });
    expect(hit.headers['cache-status']).toMatch(/^Origin; hit, Stampede; hit; ttl=\d+$/);
    expect(Number(hit.headers.age)).toBeGreaterThanOrEqual(250);
    expect([hit.headers['x-hop'], hit.headers['proxy-authenticate']]).toEqual([undefined, undefined]);
  });

  it("add to the list that each request's middleware begins", async () => {
    let requests = 0;
    const prepare = use((_request, response) => response.setHeader('Server-Timing', `edge;dur=${++requests}`));
    const handle = (_: any, response: any) =>
      void response.header('Server-Timing', `${response.getHeader('Server-Timing')}, db;dur=9`);
    const { get } = await page(platform, '1m', handle, { prepare });

    expect([await get(), await get()]).toMatchObject([
      { headers: { 'server-timing': 'edge;dur=1, db;dur=9' } },
      { headers: { 'server-timing': 'edge;dur=2, db;dur=9' }, cache: 'hit' },
    ]);
  });

  it('are followed by their trailers, which are not stored', async () => {
    const handle = (_: any, response: any, run: number) => {
      if (response.trailer) return (response.trailer('X-Sum', async () => `${run}`), 'body');
      response.setHeader('Trailer', 'X-Sum').addTrailers({ 'X-Sum': `${run}` });
      response.end('body');
      return new Promise(() => {});
    };
    const { get } = await page(platform, '1m', handle);

    expect([await get(), await get()]).toMatchObject(
      [1, 2].map((run) => ({ text: 'body', trailers: { 'x-sum': `${run}` } })),
    );
  });

  it("have both the handler's lists and the route's, where a request passes by", async () => {
    const { get } = await page(
      platform,
      { vary: ['X-Theme'] },
      sending({ Vary: 'Accept', 'Cache-Status': 'Origin; hit' }),
    );

    expect((await get('/page', { cookie: 'id=1' })).headers).toMatchObject({
      vary: 'Accept, X-Theme',
      'cache-status': 'Origin; hit, Stampede; fwd=bypass; detail=credentials',
    });
  });

  it('make a 304 with no length, for HEAD too, and for an ETag that is not ASCII', async () => {
    const { get } = await page(platform, '1m', sending({ ETag: '"café"' }));
    const { etag } = (await get()).headers;

    for (const method of ['GET', 'HEAD']) {
      const { status, headers } = await get('/page', { 'if-none-match': etag }, { method });
      expect([status, headers['content-length']]).toEqual([304, undefined]);
    }
  });
});

describe.each(PLATFORMS)('on %s', (platform) => {
  it("delete of a page's URL ends every spelling of it", async () => {
    const { get, cache } = await page(platform);
    const spellings = [
      ['/page/a', 'A.TEST'],
      ['/page/a', 'a.test:80'],
      ['/page/%61', 'a.test'],
    ];
    const texts = async () => Promise.all(spellings.map(async ([path, host]) => (await get(path, { host })).text));
    const old = await texts();

    await cache.delete('http://a.test/page/a');

    expect((await texts()).filter((text) => old.includes(text))).toEqual([]);
  });

  it('a load that fails is not run again for clients that have left', async () => {
    let closed = 0;
    const { get, handler, misses, cache } = await page(platform, '1m', () => Promise.reject(new Error('down')), {
      prepare: use((_request, response) => response.once('close', () => closed++)),
    });
    handler.gate = new Gate();
    const leaving = Array.from({ length: 50 }, () => new AbortController());
    const left = leaving.map(({ signal }) => get('/page', {}, { signal }).catch(() => {}));
    await until(() => misses() === 50 && handler.runs === 1);

    for (const client of leaving) client.abort();
    await Promise.all([...left, until(() => closed === 50)]);
    handler.gate.open();
    await cache.idle();

    expect([(await get()).status, handler.runs]).toEqual([500, 2]);
  });

  it('a body of 4 MB of zero bytes is cached', async () => {
    const zeros = '\0'.repeat(4_000_000);
    const { get, cache } = await page(platform, '1m', () => zeros);
    await get();
    await cache.idle();

    const { text, cache: status } = await get();

    expect([text === zeros, status]).toEqual([true, 'hit']);
  });
});

it.each(PLATFORMS.filter((name) => name !== 'Fastify'))('on %s, writeHead and then end is cached', async (platform) => {
  @Controller()
  class Pages {
    @Get('page') @CachedResponse() show(@Res() response: any) {
      response.writeHead(200, { 'Content-Type': 'text/csv', 'X-Part': ['a', 'b'] }).end('a,b');
    }
  }
  const { get } = await start(platform, { controllers: [Pages] });

  const whole = { text: 'a,b', headers: { 'content-type': 'text/csv', 'x-part': 'a, b' } };
  expect([await get(), await get()]).toMatchObject([whole, { ...whole, cache: 'hit' }]);
});
