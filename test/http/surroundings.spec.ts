import { Controller, Get, Inject, Injectable } from '@nestjs/common';
import { Render, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { randomUUID } from 'node:crypto';
import { finalize, lastValueFrom, map, of, tap } from 'rxjs';
import { CachedResponse } from '../../lib/http/index.js';
import { warnings } from '../e2e/app.js';
import { as, gists, guardOf, inTurn, invoices, withAccount } from './clients.js';
import { load, page, PLATFORMS, start, use } from './site.js';

describe.each(PLATFORMS)('what surrounds a handler, on %s', (platform) => {
  it.each<[string, (response: any, nonce: string) => unknown, (response: any) => unknown]>([
    ['locals', (response, nonce) => ((response.locals ??= {}).nonce = nonce), (r) => (r.raw ?? r).locals.nonce],
    ['the response', (response, nonce) => (response.nonce = nonce), (r) => (r.raw ?? r).nonce],
    ['a header', () => {}, (r) => r.getHeader('x-nonce')],
  ])('gives each request the nonce that middleware has put in %s', async (_name, put, take) => {
    const prepare = use((_request, response) => {
      response.setHeader('X-Nonce', randomUUID());
      put(response, response.getHeader('x-nonce'));
    });
    const { get } = await page(platform, '1m', (_request, response) => take(response), { prepare });

    for (const { text, headers } of await inTurn(get, [{}, {}, {}])) expect(text).toBe(headers['x-nonce']);
  });

  it.each<[string, (request: any, next: any) => unknown]>([
    ['before the handler', ({ account }, next) => next.handle().pipe(map((data) => ({ data, account })))],
    ['after it', (request, next) => next.handle().pipe(map((data) => ({ data, account: request.account })))],
    ['in place', (request, next) => next.handle().pipe(tap((data: any) => (data.account = request.account)))],
    [
      'beside it',
      async (request, next) => {
        const [data, { account }] = [lastValueFrom(next.handle()), request];
        return of({ data: await data, account });
      },
    ],
  ])('counts what an interceptor around it reads %s for the body', async (_name, intercept) => {
    const wrapping = { intercept: (context: any, next: any) => intercept(context.switchToHttp().getRequest(), next) };
    const passing = { intercept: (_: any, next: any) => next.handle() };
    const prepare = (app: any) => withAccount.prepare(app).useGlobalInterceptors(passing, wrapping, passing);
    const { get } = await page(platform, '1m', undefined, { prepare });

    const answers = await inTurn(get, [as('ann'), as('bob')]);

    expect(answers.map(({ text }) => JSON.parse(text).account.id)).toEqual(['ann', 'bob']);
  });

  it('counts an interceptor that changes the body only for some URLs', async () => {
    const wrapping = {
      intercept(context: any, next: any) {
        const { url, headers } = context.switchToHttp().getRequest();
        const key = headers['x-api-key'];
        return next.handle().pipe(tap((data: any) => url === '/page/own' && (data.run = key)));
      },
    };
    const { get } = await page(platform, '1m', undefined, { prepare: (app) => app.useGlobalInterceptors(wrapping) });
    await get();

    const answers = await inTurn(get, ['ann', 'bob', 'eve', 'bob', 'eve'].map(as), '/page/own');

    expect(answers.map(({ text }) => JSON.parse(text).run)).toEqual(['ann', 'bob', 'eve', 'bob', 'eve']);
    expect(answers[4].cache).toBe('hit');
  });

  it('loads once behind the usual middleware, guards and interceptors', async () => {
    const logged: unknown[] = [];
    const log = (request: any) => void logged.push({ ...request.headers }, request.ip, request.trace, request.user);
    const logging = {
      intercept(context: any, next: any) {
        const request = context.switchToHttp().getRequest();
        log(request);
        return next.handle().pipe(
          tap(() => log(request)),
          finalize(() => log(request)),
        );
      },
    };
    const envelope = { intercept: (_: any, next: any) => next.handle().pipe(map((data) => ({ data }))) };
    let remaining = 100;
    const { get, handler } = await page(platform, { private: false }, ({ params }) => params.id.repeat(2000), {
      async prepare(app) {
        app.enableCors({ origin: true });
        use((request, response) => {
          response.setHeader('X-Request-Id', (request.trace = randomUUID())).setHeader('RateLimit', `r=${remaining--}`);
          response.on('finish', () => log(request));
        })(app);
        if (platform === 'Fastify')
          await app.register(load('@fastify/cookie')).then(() => app.register(load('@fastify/compress')));
        else app.use(load('compression')()).use(load('cookie-session')({ signed: false }));
        guardOf((request) => (request.user = request.headers.authorization)).prepare(app);
        app.useGlobalInterceptors(logging, envelope, logging);
      },
    });
    const clients = ['ann', 'bob', 'eve'].map((user) => ({
      authorization: user,
      cookie: `theme=${user}`,
      origin: 'https://shop.test',
      'accept-encoding': user === 'bob' ? 'identity' : 'gzip',
    }));

    const answers = await inTurn(get, clients, '/page/1');

    expect([answers.map(({ cache }) => cache), handler.runs, warnings()]).toEqual([['fwd=miss', 'hit', 'hit'], 1, []]);
    expect(logged).toContain('eve');
  });

  it('is public to a CDN only with "private": false, or where no guard runs', async () => {
    const audienceOf = async (options: object, setup = {}) => {
      const { get } = await page(platform, { cacheControl: true, ...options }, undefined, setup);
      return (await get()).headers['cache-control']!.split(',')[0];
    };

    expect(await audienceOf({}, withAccount)).toBe('private');
    expect(await audienceOf({ private: false }, withAccount)).toBe('public');
    expect(await audienceOf({})).toBe('public');
  });

  it('is private to a CDN, which knows nothing of it, where a property was read and absent', async () => {
    const { get } = await page(platform, { cacheControl: true }, invoices);

    expect((await get()).headers['cache-control']).toMatch(/^private/);
  });

  describe('from a request-scoped provider', () => {
    @Injectable({ scope: Scope.REQUEST })
    class RequestLogger {
      constructor(@Inject(REQUEST) readonly request: any) {}
      log() {}
    }
    @Injectable({ scope: Scope.REQUEST })
    class Tenant {
      readonly id: string;
      constructor(@Inject(REQUEST) request: any) {
        this.id = request.headers['x-tenant'];
      }
    }
    @Injectable()
    class Invoices {
      constructor(@Inject(Tenant) readonly tenant: Tenant) {}
    }
    const ask = async (options: object, provider: any = Invoices) => {
      @Controller()
      class Pages {
        constructor(@Inject(provider) private readonly service: any) {}
        @Get('page') @CachedResponse(options) show() {
          return this.service.tenant?.id ?? 'all';
        }
      }
      const { get } = await start(platform, { controllers: [Pages], providers: [RequestLogger, Tenant, Invoices] });
      return gists(
        await inTurn(
          get,
          ['a', 'b', 'a'].map((id) => ({ 'x-tenant': id, 'x-site': 'shop' })),
        ),
      );
    };

    it.each([{}, { key: ({ headers }: any) => headers['x-site'] }])('is private, with %p', async (options) => {
      expect(await ask(options)).toEqual([...'aba'].map((id) => `${id}: fwd=bypass; detail=read:provider.Tenant`));
      expect(warnings()).toEqual([expect.stringContaining("ignore: ['Tenant']")]);
    });

    it('is cached where the key has read the same, or the provider is a logger or ignored', async () => {
      expect(await ask({ key: ({ headers }: any) => headers['x-tenant'] })).toEqual([
        'a: fwd=miss',
        'b: fwd=miss',
        'a: hit',
      ]);
      expect(await ask({ vary: ['X-Tenant'], ignore: ['Tenant'] })).toEqual(['a: fwd=miss', 'b: fwd=miss', 'a: hit']);
      expect(await ask({}, RequestLogger)).toEqual(['all: fwd=miss', 'all: hit', 'all: hit']);
    });
  });
});

describe('what surrounds a handler, on Express', () => {
  it('gives JSON after a request for JSONP', async () => {
    const { get } = await page('Express', { query: ['page'] }, (_request, response) => {
      setImmediate(() => response.jsonp({ page: 1 }));
      return new Promise(() => {});
    });

    expect((await get('/page?callback=f')).text).toContain('f({"page":1})');
    expect((await get()).text).toBe('{"page":1}');
  });

  it("counts a template's locals", async () => {
    class View {
      path = 'page';
      render = ({ nonce }: any, done: any) => done(null, `${nonce}`);
    }
    const { get } = await page('Express', '1m', () => ({}), {
      decorators: [Render('page')],
      prepare(app) {
        app.set('view', View);
        use(({ headers }, response) => headers.nonce && (response.locals.nonce = headers.nonce))(app);
      },
    });

    const answers = await inTurn(get, [{}, { nonce: 'a' }, { nonce: 'b' }, {}]);

    expect(answers.map(({ text }) => text)).toEqual(['undefined', 'a', 'b', 'undefined']);
    expect(answers[3].cache).toBe('hit');
  });

  it('counts what middleware reads for the body, in a wrapper of res.json', async () => {
    const prepare = use((request, response) => {
      const json = response.json.bind(response);
      response.json = (body: any) => json(Object.assign(body, { key: request.get('X-Api-Key') }));
    });
    const { get } = await page('Express', '1m', () => ({}), { prepare });

    expect((await inTurn(get, [as('ann'), as('bob')])).map(({ text }) => text)).toEqual([
      '{"key":"ann"}',
      '{"key":"bob"}',
    ]);
  });
});
