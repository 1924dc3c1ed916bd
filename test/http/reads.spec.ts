import { Controller, createParamDecorator, Get, Headers, NotFoundException } from '@nestjs/common';
import { Param, Query, UnauthorizedException, UseGuards } from '@nestjs/common';
import { map } from 'rxjs';
import { CachedResponse } from '../../lib/http/index.js';
import { warnings } from '../e2e/app.js';
import { as, gists, guardOf, inTurn, invoices, withAccount } from './clients.js';
import { page, PLATFORMS, start } from './site.js';

describe.each(PLATFORMS)('what a route reads, on %s', (platform) => {
  it.each(['accept-language', 'accept', 'x-tenant', 'x-api-key'])('keeps clients apart by %s', async (name) => {
    @Controller()
    class Pages {
      @Get('page') @CachedResponse() show(@Headers(name) value = 'none') {
        return value;
      }
    }
    const { get } = await start(platform, { controllers: [Pages] });

    const answers = await inTurn(get, [{}, { [name]: 'a' }, { [name]: 'b' }, { [name]: 'a' }, {}]);

    expect(gists(answers)).toEqual(['none: fwd=miss', 'a: fwd=miss', 'b: fwd=miss', 'a: hit', 'none: hit']);
    expect(answers.map(({ headers }) => headers.vary)).toEqual(Array(5).fill(name));
    expect(warnings()).toEqual([]);
  });

  it('counts a header that is read only sometimes, or by a decorator', async () => {
    const User = createParamDecorator((_, context) => {
      const { headers } = context.switchToHttp().getRequest();
      return headers['x-mode'] === 'own' ? headers['x-user-id'] : 'all';
    });
    @Controller()
    class Pages {
      @Get('page') @CachedResponse() show(@User() user: string) {
        return user;
      }
    }
    const { get } = await start(platform, { controllers: [Pages] });
    const own = (id: string) => ({ 'x-mode': 'own', 'x-user-id': id });

    const answers = await inTurn(get, [{}, own('ann'), own('bob'), { 'x-user-id': 'bob' }, own('ann')]);

    expect(gists(answers)).toEqual(['all: fwd=miss', 'ann: fwd=miss', 'bob: fwd=miss', 'all: hit', 'ann: hit']);
  });

  it("gives nobody a customer's response, and a customer nobody's", async () => {
    const { get } = await page(platform, { cacheControl: true }, invoices, withAccount);

    const answers = await inTurn(get, [as('ann'), {}, as('bob'), {}, as('ann')]);

    expect(gists(answers)).toEqual([
      'invoices of ann: fwd=miss; detail=read:request.account',
      'invoices of undefined: fwd=miss',
      'invoices of bob: fwd=miss; detail=read:request.account',
      'invoices of undefined: hit',
      'invoices of ann: fwd=miss; detail=read:request.account',
    ]);
    expect(answers.map(({ headers }) => headers['cache-control']).join()).not.toMatch(/public/);
    expect(warnings()).toEqual([expect.stringMatching(/reads request\.account.*private: .*ignore: \['account'\]/)]);
  });

  it('does so for requests that come at once, and with "private": false', async () => {
    const { get, together } = await page(platform, { private: false }, invoices, withAccount);
    const ask = (path: string, key?: string) => () => get(path, key ? as(key) : {});

    const answers = [
      ...(await together(ask('/page/1', 'ann'), ask('/page/1'), ask('/page/1', 'bob'))),
      ...(await together(ask('/page/2'), ask('/page/2', 'ann'))),
    ];

    expect(answers.map(({ text }) => text.slice(12))).toEqual(['ann', 'undefined', 'bob', 'undefined', 'ann']);
  });

  it.each<[string, object]>([
    ['private', { private: ({ account }: any) => account?.id }],
    ['key', { key: ({ account }: any) => `invoices:${account.id}` }],
  ])('caches what its "%s" function has read too', async (_name, options) => {
    const { get } = await page(platform, options, invoices, withAccount);

    const answers = await inTurn(get, [as('ann'), as('bob'), as('ann')]);

    expect(gists(answers)).toEqual(['invoices of ann: fwd=miss', 'invoices of bob: fwd=miss', 'invoices of ann: hit']);
  });

  it('tells the part of an object that its key has from another part', async () => {
    const handle = ({ account, params }: any) => account[params.id];
    const key = ({ account, params }: any) => `${account.tenant}:${params.id}`;
    const { get } = await page(platform, { key }, handle, withAccount);
    const clients = [as('ann@shop'), as('bob@shop')];

    expect(gists(await inTurn(get, clients, '/page/tenant'))).toEqual(['shop: fwd=miss', 'shop: hit']);
    expect(gists(await inTurn(get, clients, '/page/id'))).toEqual(['ann: fwd=miss', 'bob: fwd=miss']);
  });

  it('counts the whole object, of which its key has a part, where that has methods', async () => {
    class Account {
      readonly tenant = 'shop';
      constructor(private readonly id: string) {}
      greet() {
        return this.id;
      }
    }
    const wrapping = {
      intercept: (context: any, next: any) => {
        const { account } = context.getArgByIndex(0);
        return next.handle().pipe(map(() => account.greet()));
      },
    };
    const guard = guardOf((request) => (request.account = new Account(request.headers['x-api-key'])));
    const prepare = (app: any) => guard.prepare(app).useGlobalInterceptors(wrapping);
    const { get } = await page(platform, { key: ({ account }) => account.tenant }, undefined, { prepare });

    expect(gists(await inTurn(get, [as('ann'), as('bob'), as('ann')]))).toEqual([
      'ann: fwd=miss',
      'bob: fwd=miss',
      'ann: hit',
    ]);
  });

  it('leaves out what "ignore" names, and loggers', async () => {
    const handle = ({ account, headers, audit }: any, _: any, run: number) => (
      audit.warn(account, headers['x-trace']),
      `${run}`
    );
    const setup = guardOf((request) => Object.assign(request, { account: {}, audit: { warn() {}, error() {} } }));
    const { get } = await page(platform, { ignore: ['account', 'X-Trace'] }, handle, setup);

    expect(gists(await inTurn(get, [{ 'x-trace': 1 }, { 'x-trace': 2 }]))).toEqual(['1: fwd=miss', '1: hit']);
  });

  const USER = Symbol('user');
  const keyIn = (request: any) => request.headers['x-api-key'];
  it.each<[string, (request: any, response: any) => unknown, ((request: any) => unknown)?]>([
    ['all headers', ({ headers }) => ({ ...headers })['x-api-key']],
    ['headers within its value', ({ headers }) => headers],
    ['raw headers', (request) => (request.raw ?? request).rawHeaders.slice(0, 2)],
    ['a getter within its value', (request) => ({ toJSON: () => keyIn(request) })],
    ['the request behind its response', (_, response) => keyIn(response.req ?? response.request)],
    ['a symbol', (request) => request[USER], (request) => (request[USER] = keyIn(request))],
    ['a function', (request) => request.who(), (request) => (request.who = String.bind(null, keyIn(request)))],
    [
      'a fixed property',
      ({ who }) => who,
      (request) => Object.defineProperty(request, 'who', { value: keyIn(request) }),
    ],
    ['a parameter that a guard has set', ({ params }) => params.me, (request) => (request.params.me = keyIn(request))],
  ])('keeps clients apart where it reads %s', async (_name, handle, set = () => {}) => {
    const { get } = await page(platform, '1m', handle, guardOf(set));

    const answers = await inTurn(get, [{}, as('ann'), as('bob'), as('ann')]);

    expect(answers.map(({ text }) => /ann|bob/.exec(text)?.[0])).toEqual([undefined, 'ann', 'bob', 'ann']);
  });

  it.each([
    ['ip', ({ ip }: any) => ip],
    ['socket', ({ socket }: any) => socket.remoteAddress],
    ['socket', (_: any, response: any) => (response.raw ?? response).socket.remoteAddress],
  ])("stores nothing that has the client's address, by its %s", async (name, handle) => {
    const { get } = await page(platform, '1m', handle);

    expect(gists(await inTurn(get, [{}, {}, {}]))).toEqual(
      Array(3).fill(`127.0.0.1: fwd=miss; detail=read:request.${name}`),
    );
  });

  it('refuses a request with no key, where the handler checks that itself', async () => {
    const handle = (request: any) => keyIn(request) ?? Promise.reject(new UnauthorizedException());
    const { get } = await page(platform, '1m', handle);

    const answers = await inTurn(get, [as('ann'), {}, as('ann')]);

    expect(answers).toMatchObject([{ status: 200 }, { status: 401 }, { status: 200, cache: 'hit' }]);
  });

  it('shares a 404 only among requests that are alike in what was read', async () => {
    const handle = (request: any) => keyIn(request) ?? Promise.reject(new NotFoundException());
    const { get, handler } = await page(platform, { notFoundTtl: '1m' }, handle);

    const answers = await inTurn(get, [{}, as('ann'), {}, {}, as('bob')]);

    expect([answers.map(({ status }) => status), handler.runs]).toEqual([[404, 200, 404, 404, 200], 4]);
  });

  it('stops storing for a header that differs on every request, but not for one that comes again', async () => {
    const { get } = await page(platform, '1m', ({ headers }) => headers['x-request-id']);
    const ids = Array.from({ length: 40 }, (_, id) => `${id}`);

    const answers = await inTurn(
      get,
      [...ids, '39', '39'].map((id) => ({ 'x-request-id': id })),
    );

    expect(answers.slice(0, 40).map(({ text }) => text)).toEqual(ids);
    expect(gists(answers.slice(39))).toEqual([
      '39: fwd=bypass; detail=read:header.x-request-id',
      '39: fwd=miss',
      '39: hit',
    ]);
    expect(warnings()).toEqual([expect.stringMatching(/differs on nearly every request.*ignore: \['x-request-id'\]/)]);
  });

  it('keeps apart by a parameter that "query" or "key" lacks, and by no other', async () => {
    for (const options of [{ query: ['page'] }, { key: 'list' }]) {
      const { get } = await page(platform, options, ({ query }) => `${query.sort}`);

      const answers = [await get('/page?sort=a&utm=1'), await get('/page?sort=b'), await get('/page?utm=2&sort=a')];

      expect(gists(answers)).toEqual(['a: fwd=miss', 'b: fwd=miss', 'a: hit']);
    }
  });
});

describe('the boot fails', () => {
  it('for "private": false on a controller that has a guarded handler', async () => {
    @Controller()
    @CachedResponse({ private: false })
    class Users {
      @Get('me') @UseGuards({ canActivate: () => true }) me() {}
    }

    await expect(start('Express', { controllers: [Users] })).rejects.toThrow(/Users\.me: .* a guard of its own/);
  });

  it.each([
    [Query('page'), 'key: (request) => `list:${request.query.page}`'],
    [Param('id'), 'key: (request) => `list:${request.params.id}`'],
    [Query(), 'key: (request) => `list:${JSON.stringify(request.query)}`'],
  ])('for one key where the handler takes a part of the URL: %#', async (Part, remedy) => {
    @Controller()
    class Items {
      @Get(':id') @CachedResponse({ key: 'list' }) list(@Part part: unknown) {
        return part;
      }
    }

    await expect(start('Express', { controllers: [Items] })).rejects.toThrow(remedy);
  });
});
