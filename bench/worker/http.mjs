import 'reflect-metadata';
import { CacheInterceptor, CacheModule } from '@nestjs/cache-manager';
import { Controller, Get, Module, UseInterceptors } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Cached } from '../../dist/esm/index.js';
import { AppModule } from '../../dist/sample-app/app.module.js';
import { NewsRepository } from '../../dist/sample-app/news/news.repository.js';
import { renderHomePage } from '../../dist/sample-app/news/pages.js';
import { decorateMethod } from '../lib/decorate.mjs';
import { createStores } from '../libraries/cache-manager.mjs';

const ttl = 600_000;

/**
 * Runs the sample app, and resolves to the URL of its home page. With `handler`, that is a second route to the same
 * page, which caches the rendered text: by "cached", by "interceptor", or in a "variable".
 */
export async function serve({ id, handler, local, url, databaseUrl }) {
  const render = async () => renderHomePage(await app.get(NewsRepository).homePage());
  let rendered;

  class PageController {
    page() {
      return handler === 'variable' ? (rendered ??= render()) : render();
    }
  }
  const imports = [AppModule.register({ databaseUrl, redisUrl: url, namespace: id })];
  const decorators = [Get('page')];
  if (handler === 'cached') decorators.push(Cached({ ttl, local }));
  if (handler === 'interceptor') {
    decorators.push(UseInterceptors(CacheInterceptor));
    imports.push(CacheModule.register({ stores: createStores({ url, namespace: id, local }), ttl }));
  }
  decorateMethod(PageController, 'page', decorators, []);
  Controller()(PageController);

  class BenchModule {}
  Module({ imports, controllers: handler ? [PageController] : [] })(BenchModule);

  const app = await NestFactory.create(BenchModule, { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
  return `${await app.getUrl()}/${handler ? 'page' : ''}`;
}
