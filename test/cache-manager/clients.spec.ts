import { Controller, Get, Inject, Injectable, Req, Scope, UseInterceptors } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { Cache, CacheInterceptor, CacheModule, CacheTTL } from '../../lib/cache-manager/index.js';
import { compile, serve, warnings } from '../e2e/app.js';
import { FastifyAdapter } from '../e2e/fastify.js';
import { Gate, until } from '../support/gate.js';

const guard = {
  canActivate(context: any) {
    const request = context.getArgByIndex(0);
    const { user, account } = request.headers;
    return Boolean(Object.assign(request, user && { user: { id: user } }, account && { account }));
  },
};

@Injectable()
class ByUrl extends CacheInterceptor {
  protected override trackBy() {
    return 'all';
  }
}

describe.each([ExpressAdapter, FastifyAdapter])('the interceptor, on %p', (Adapter) => {
  async function site(handle: (request: any) => unknown, { ttl = 0, Interceptor = CacheInterceptor as any } = {}) {
    const handler = { runs: 0, gate: undefined as Gate | undefined };
    @Controller()
    class Routes {
      @Get('me') @UseInterceptors(Interceptor) @CacheTTL(ttl) async me(@Req() request: unknown) {
        const run = ++handler.runs;
        await handler.gate?.passed;
        return `${handle(request)} ${run}`;
      }
    }
    const metadata = { imports: [CacheModule.register()], controllers: [Routes] };
    const { app, cache, request } = await serve(new Adapter(), metadata, {}, (app) => app.useGlobalGuards(guard));
    const ask = async (headers: Record<string, string>) => (await request('/me', { headers })).text();
    async function inTurn(name: string, values: string[]) {
      const texts = [];
      for (const value of values) {
        texts.push(await ask(value ? { [name]: value } : {}));
        await cache.idle();
      }
      return texts;
    }
    return { app, cache, handler, ask, inTurn };
  }

  it.each(['authorization', 'cookie', 'x-api-key', 'user'])('keeps clients apart by their %s', async (name) => {
    const { app, inTurn } = await site(() => 'run');

    expect(await inTurn(name, ['ann', 'bob', '', 'ann'])).toEqual(['run 1', 'run 2', 'run 3', 'run 1']);
    await app.get(Cache).del('/me');
    expect(await inTurn(name, ['ann', ''])).toEqual(['run 4', 'run 5']);
  });

  it('keeps clients apart by a header that the handler reads', async () => {
    const { app, inTurn } = await site(({ headers }) => headers.theme);

    const texts = await inTurn('theme', ['dark', 'dark', 'light', 'dark', '']);

    expect(texts).toEqual(['dark 1', 'dark 2', 'light 3', 'dark 2', 'undefined 4']);
    // A replica that has not seen the read would give that entry to all.
    expect(await app.get(Cache).get('/me')).toBeUndefined();
  });

  it('shares nothing that a guard has put on the request, and says so once', async () => {
    const { inTurn } = await site(({ account }) => account);

    const texts = await inTurn('account', ['ann', 'bob', '', 'ann', '']);

    expect(texts).toEqual(['ann 1', 'bob 2', 'undefined 3', 'ann 4', 'undefined 3']);
    expect(warnings()).toEqual([expect.stringMatching(/Routes\.me .*request\.account.*trackBy/)]);
  });

  it("takes an app's own trackBy as its whole answer", async () => {
    const { inTurn } = await site(({ user }) => user.id, { Interceptor: ByUrl });

    expect(await inTurn('user', ['ann', 'bob'])).toEqual(['ann 1', 'ann 1']);
  });

  it.each([CacheInterceptor, ByUrl])('gives two users at once their own, with a ttl of 1: %p', async (Interceptor) => {
    const { ask, handler, cache } = await site(({ user }) => user.id, { ttl: 1, Interceptor });
    handler.gate = new Gate();

    const texts = Promise.all([ask({ user: 'ann' }), ask({ user: 'bob' })]);
    await until(() => cache.stats().names.CacheInterceptor?.misses === 2);
    handler.gate.open();

    expect((await texts).map((text) => text.slice(0, 3))).toEqual(['ann', 'bob']);
  });

  it('shares nothing of a controller with a request-scoped provider', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Tenant {
      readonly id: string;
      constructor(@Inject(REQUEST) request: any) {
        this.id = request.headers.tenant;
      }
    }
    @Controller()
    class Routes {
      constructor(@Inject(Tenant) private readonly tenant: Tenant) {}
      @Get() @UseInterceptors(CacheInterceptor) show() {
        return this.tenant.id;
      }
    }
    const { request } = await serve(new Adapter(), {
      imports: [CacheModule.register()],
      controllers: [Routes],
      providers: [Tenant],
    });

    for (const tenant of 'ab') expect(await (await request('/', { headers: { tenant } })).text()).toBe(tenant);
  });
});

it('in memory, keeps what was set after 10,001 other entries, until it is deleted', async () => {
  const app = await compile({ imports: [CacheModule.register()] });
  const cache = app.get(Cache);
  await cache.set('revoked:t', true, 3_600_000);

  await cache.mset(Array.from({ length: 10_001 }, (_, index) => ({ key: `other:${index}`, value: index })));

  expect([await cache.get('revoked:t'), await cache.wrap('revoked:t', () => false)]).toEqual([true, true]);
  expect((await cache.ttl('revoked:t'))! - Date.now()).toBeGreaterThan(3_000_000);
  await cache.del('revoked:t');
  expect(await cache.get('revoked:t')).toBeUndefined();
});
