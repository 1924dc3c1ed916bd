import { Controller, Get, Next, UseGuards, UseInterceptors } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { CacheInterceptor, CacheModule } from '../../lib/cache-manager/index.js';
import { CachedResponse } from '../../lib/http/index.js';
import { page, type Setup, start } from './site.js';

it('stores nothing of another route, to which a handler has passed the request on', async () => {
  @Controller()
  class Pages {
    @Get(':slug')
    @CachedResponse()
    page(@Next() next: () => void) {
      next();
    }

    @Get('report')
    @UseGuards({ canActivate: (context) => context.getArgByIndex(0).headers['x-api-key'] === 'right' })
    report() {
      return 'figures';
    }
  }
  const { get } = await start('Express', { controllers: [Pages] });

  const answers = [await get('/report', { 'x-api-key': 'right' }), await get('/report')];

  expect(answers).toMatchObject([{ text: 'figures', cache: 'fwd=miss; detail=request-changed' }, { status: 403 }]);
});

it.each<[string, Setup & { decorators?: MethodDecorator[] }]>([
  ['around', { providers: [{ provide: APP_INTERCEPTOR, useClass: CacheInterceptor }] }],
  ['inside', { decorators: [UseInterceptors(CacheInterceptor)] }],
])('keeps its users and tags with a CacheInterceptor %s it', async (_name, setup) => {
  const policy = { tags: ['pages'], private: ({ headers }: any) => headers.authorization };
  const { get, cache } = await page('Express', policy, ({ headers }, _, run) => `${headers.authorization} ${run}`, {
    imports: [CacheModule.register()],
    ...setup,
  });
  const ask = async (user: string) => (await get('/page', { authorization: user })).text;

  expect([await ask('ann'), await ask('bob'), await ask('ann')]).toEqual(['ann 1', 'bob 2', 'ann 1']);
  await cache.invalidateTags(['pages']);
  expect(await ask('ann')).toBe('ann 3');
});
