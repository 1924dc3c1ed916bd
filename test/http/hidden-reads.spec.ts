import { Controller, Get, Inject, Injectable, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { CachedResponse } from '../../lib/http/index.js';
import { as, gists, inTurn } from './clients.js';
import { page, PLATFORMS, start } from './site.js';

type Put = (request: any, response: any, user: string) => unknown;
type Take = (request: any, response: any) => unknown;

const guard = (put: Put) => ({
  prepare: (app: any) =>
    app.useGlobalGuards({
      canActivate(context: any) {
        const [request, response] = context.getArgs();
        put(request, response, request.headers['x-api-key']);
        return true;
      },
    }),
});
const logging = { warn() {}, error() {} };
const CLIENTS = [as('ann'), as('bob')];

describe.each(PLATFORMS)('what a guard has left, on %s', (platform) => {
  const textsOf = async (put: Put, take: Take, options = {}) => {
    const { get } = await page(platform, options, take, guard(put));
    return (await inTurn(get, CLIENTS)).map(({ text }) => text);
  };

  it.each(['context', 'filter', 'server', '_user', Symbol('kUser'), Symbol('state')])('counts in %p', async (key) => {
    for (const index of [0, 1]) {
      const put: Put = (...args) => Object.defineProperty(args[index], key, { value: args[2], configurable: true });
      expect(await textsOf(put, (...args) => args[index][key])).toEqual(['ann', 'bob']);
    }
  });

  const bobsHeader: Put = (_, res, user) => user === 'bob' && res.header('x-user', user);
  it.each<[string, Put, Take]>([
    ['a context that can log', (req, _, id) => (req.ctx = { id, ...logging }), (req) => req.ctx.id],
    ['a copy of one', (req, _, id) => (req.ctx = { id, ...logging }), (req) => ({ ...req.ctx }).id],
    ['a method of one', (req, _, id) => (req.ctx = { id: () => id, ...logging }), (req) => req.ctx.id()],
    ['one in locals', (_, res, id) => ((res.locals ??= {}).ctx = { id, ...logging }), (_, res) => res.locals.ctx.id],
    ['an absent property', (_, res, id) => id === 'bob' && (res.account = id), (_, res) => res.account ?? 'ann'],
    ["the response's function", (_, res, id) => (res.__ = () => id), (_, res) => res.__()],
    ['getHeaders', bobsHeader, (_, res) => res.getHeaders()['x-user'] ?? 'ann'],
    ['getHeader', bobsHeader, (_, res) => res.getHeader('x-user') ?? 'ann'],
    ['hasHeader', bobsHeader, (_, res) => (res.hasHeader('x-user') ? 'bob' : 'ann')],
  ])('counts through %s', async (_name, put, take) => {
    expect(await textsOf(put, take)).toEqual(['ann', 'bob']);
  });

  it('counts in a request-scoped provider that can log', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Caller {
      constructor(@Inject(REQUEST) readonly request: any) {}
      warn() {}
      error() {}
    }
    @Controller()
    class Pages {
      private readonly key: string;
      constructor(@Inject(Caller) caller: Caller) {
        this.key = caller.request.headers['x-api-key'];
      }
      @Get('page') @CachedResponse() show() {
        return this.key;
      }
    }
    const { get } = await start(platform, { controllers: [Pages], providers: [Caller] });

    expect((await inTurn(get, CLIENTS)).map(({ text }) => text)).toEqual(['ann', 'bob']);
  });

  it('costs no hit if it is only logged with', async () => {
    const put: Put = (req, res, id) => (req.ctx = (res.locals ??= {}).ctx = { id, ...logging });
    const take: Take = (req, res) => (req.ctx.warn(), res.locals.ctx.warn(), req.log?.info('x'), 'all');
    const { get } = await page(platform, '1m', take, guard(put));

    expect(gists(await inTurn(get, CLIENTS))).toEqual(['all: fwd=miss', 'all: hit']);
  });

  it('is kept apart in a WeakMap by "private", and a spread query can be cloned', async () => {
    const users = new WeakMap<object, string>();
    const take: Take = (req) => structuredClone({ ...req.query }).user ?? users.get(req);
    const options = { private: (request: object) => users.get(request) };

    expect(await textsOf((req, _, id) => users.set(req, id), take, options)).toEqual(['ann', 'bob']);
  });
});
