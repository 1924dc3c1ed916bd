import {
  ClassSerializerInterceptor,
  Controller,
  type ExecutionContext,
  Get,
  Header,
  NotFoundException,
  Param,
  Post,
  Query,
  Req,
  SetMetadata,
  StreamableFile,
  UseGuards,
  UseInterceptors,
  ValidationPipe,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { Exclude, Type } from 'class-transformer';
import { IsInt } from 'class-validator';
import { Readable } from 'node:stream';
import { Observable, of } from 'rxjs';
import { Cached, CacheEvict, type StampedeOptions } from '../../lib/index.js';
import { Gate, until } from '../support/gate.js';
import { serve, warnings } from './app.js';
import { FastifyAdapter } from './fastify.js';

class User {
  name = 'Ada';
  @Exclude() password = 'hunter2';
}

class PageQuery {
  @Type(() => Number) @IsInt() page!: number;
}

class RoleGuard {
  canActivate(context: ExecutionContext) {
    return context.switchToHttp().getRequest().headers.role === new Reflector().get('role', context.getHandler());
  }
}

let loads = 0;
let downloads: Gate;

@Controller()
class Pages {
  @Get('above')
  @UseGuards(RoleGuard)
  @SetMetadata('role', 'editor')
  @Header('x-kind', 'page')
  @Cached()
  async above() {
    return { load: ++loads };
  }

  @Cached()
  @Get('below')
  @UseGuards(RoleGuard)
  @SetMetadata('role', 'editor')
  @Header('x-kind', 'page')
  async below() {
    return { load: ++loads };
  }

  @Cached({ tags: (id) => [id] })
  @Get('items/:id')
  async item(@Param('id') id: string, @Query(new ValidationPipe({ transform: true })) query: PageQuery) {
    if (id === 'gone') throw new NotFoundException('No such item');
    return { id, page: query.page, isDto: query instanceof PageQuery, load: ++loads };
  }

  @CacheEvict({ tags: (id) => [id] })
  @Post('items/:id')
  async change(@Param('id') id: string) {
    return { id };
  }

  @Cached({ key: (request) => `language:${request.headers.language}` })
  @Get('request')
  async request(@Req() request: { headers: Record<string, string> }) {
    return { language: request.headers.language, load: ++loads };
  }

  @Cached()
  @Get('observable')
  observable(): Observable<object> {
    return of({ load: ++loads });
  }

  @Cached()
  @Get('user')
  @UseInterceptors(ClassSerializerInterceptor)
  async user() {
    loads++;
    return new User();
  }

  @Cached()
  @Get('file')
  async file() {
    loads++;
    await downloads.passed;
    return new StreamableFile(Readable.from(['one ', 'two']));
  }
}

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('a cached handler on %s', (_, Adapter) => {
  async function site(options?: StampedeOptions) {
    loads = 0;
    const served = await serve(new Adapter(), { controllers: [Pages] }, options);
    const json = async (path: string, init?: RequestInit) => (await served.request(path, init)).json();
    return { ...served, json };
  }

  it.each(['above', 'below'] as const)(
    'keeps its name, and the route, guard and metadata written %s it',
    async (path) => {
      const { request, json } = await site();
      const asEditor = { headers: { role: 'editor' } };

      expect([await json(`/${path}`, asEditor), await json(`/${path}`, asEditor)]).toEqual([{ load: 1 }, { load: 1 }]);
      expect((await request(`/${path}`, asEditor)).headers.get('x-kind')).toBe('page');
      expect((await request(`/${path}`)).status).toBe(403);
      expect(Pages.prototype[path].name).toBe(path);
    },
  );

  it('is keyed by its parameters and its validated DTO, and evicted by another handler', async () => {
    const { json } = await site();
    const loadOf = async (path: string) => ((await json(path)) as { load: number }).load;

    expect(await json('/items/a?page=1')).toEqual({ id: 'a', page: 1, isDto: true, load: 1 });
    expect([
      await loadOf('/items/a?page=2'),
      await loadOf('/items/b?page=1'),
      await loadOf('/items/a?page=01'),
    ]).toEqual([2, 3, 1]);
    await json('/items/a', { method: 'POST' });
    expect([await loadOf('/items/a?page=1'), await loadOf('/items/b?page=1')]).toEqual([4, 3]);
    expect(await json('/items/gone?page=1')).toMatchObject({ statusCode: 404, message: 'No such item' });
  });

  it('takes @Req() with a key, and returns an Observable', async () => {
    const { json } = await site();
    const inLanguage = (language: string) => json('/request', { headers: { language } });

    expect([await inLanguage('en'), await inLanguage('fr'), await inLanguage('en')]).toEqual([
      { language: 'en', load: 1 },
      { language: 'fr', load: 2 },
      { language: 'en', load: 1 },
    ]);
    expect([await json('/observable'), await json('/observable')]).toEqual([{ load: 3 }, { load: 3 }]);
  });

  it.each([
    ['registered', [User], 1, []],
    ['not registered', [], 4, [expect.stringMatching(/^(?!.*hunter2).*User.*"classes"/)]],
  ])('G5: shows no excluded field of an entity that is %s', async (_, classes, expectedLoads, expectedWarnings) => {
    const { json } = await site({ classes });

    const users = [...(await Promise.all([json('/user'), json('/user'), json('/user')])), await json('/user')];

    expect(users).toEqual(Array(4).fill({ name: 'Ada' }));
    expect(loads).toBe(expectedLoads);
    expect(warnings()).toEqual(expectedWarnings);
  });

  it('G5: gives each of three callers at once a StreamableFile of its own, and stores none', async () => {
    const { request, cache } = await site();
    downloads = new Gate();

    const bodies = Promise.all([1, 2, 3].map(async () => (await request('/file')).text()));
    await until(() => cache.stats().names['Pages.file']?.misses === 3);
    downloads.open();

    expect(await bodies).toEqual(['one two', 'one two', 'one two']);
    expect(loads).toBe(3);
    expect(await cache.get('Pages.file()')).toBeUndefined();
  });
});
