import { Controller, Get, Inject, Injectable, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { defer, map, tap } from 'rxjs';
import { CachedResponse } from '../../lib/http/index.js';
import { ClsModule, ClsServiceManager } from '../e2e/cls.js';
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

  it.each(['context', 'filter', 'stale', '_user', Symbol('kUser'), Symbol('state')])('counts in %p', async (key) => {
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
    ['a client of the app', (req, _, id) => (req.client = { id }), (req) => req.client.id],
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

describe.each(PLATFORMS)('an interceptor around a route that reads nestjs-cls, on %s', (platform) => {
  const cls = ClsServiceManager.getClsService();
  const user = () => cls.get('user');
  const keyOf = (request: any) => request.headers['x-api-key'];
  const wrap = (next: any, read: () => unknown) => next.handle().pipe(map((run) => `${read()} ${run}`));
  const wrapWith = (next: any, value: unknown) => wrap(next, () => value);
  const ask = async (intercept: (next: any) => unknown, options = {}, body = (run: number): unknown => `${run}`) => {
    const setup = (_: unknown, request: unknown) => cls.set('user', keyOf(request));
    const { get } = await page(platform, options, (_request, _response, run) => body(run), {
      imports: [ClsModule.forRoot({ middleware: { mount: true, generateId: true, idGenerator: keyOf, setup } })],
      prepare: (app) => app.useGlobalInterceptors({ intercept: (_: unknown, next: unknown) => intercept(next) }),
    });
    return (await inTurn(get, [...CLIENTS, as('ann')])).map(({ text }) => text);
  };

  it.each<[string, (next: any) => unknown]>([
    ['the user from before', (next) => wrapWith(next, user())],
    ['the user from after a wait', async (next) => wrapWith(next, await Promise.resolve().then(user))],
    ['the user at its subscription', (next) => defer(() => wrapWith(next, user()))],
    ['the user from afterwards', (next) => wrap(next, user)],
    ["the request's id", (next) => wrap(next, () => cls.getId())],
  ])('gives each client its own if it wraps the body with %s', async (_name, intercept) => {
    expect(await ask(intercept)).toEqual(['ann 1', 'bob 2', 'ann 3']);
  });

  it('is cached for each user if "private" reads the same', async () => {
    expect(await ask((next) => wrapWith(next, user()), { private: user })).toEqual(['ann 1', 'bob 2', 'ann 1']);
  });

  it('gives each client its own if it changes the body in place', async () => {
    const intercept = (next: any) => next.handle().pipe(tap((list: unknown[]) => list.push(user())));

    expect(await ask(intercept, {}, () => [])).toEqual(['["ann"]', '["bob"]', '["ann"]']);
  });

  it('costs no hit if it only logs', async () => {
    expect(await ask((next) => (user(), next.handle().pipe(tap(user))))).toEqual(['1', '1', '1']);
  });
});
