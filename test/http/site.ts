import { Controller, Get, type INestApplication, type ModuleMetadata, Req, Res } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { createRequire } from 'node:module';
import { CachedResponse, type CachedResponseOptions } from '../../lib/http/index.js';
import { CacheService, type StampedeOptions } from '../../lib/index.js';
import { serve } from '../e2e/app.js';
import { FastifyAdapter } from '../e2e/fastify.js';
import { Gate, until } from '../support/gate.js';
import { type Answer, send } from './client.js';

export const load = createRequire(import.meta.url);
/** It exists from NestJS 12 on. */
const hasNode = parseInt(load('@nestjs/core/package.json').version) >= 12;
const adapters: Record<string, new (options?: any) => any> = {
  Express: ExpressAdapter,
  Fastify: FastifyAdapter,
  ...(hasNode && { Node: (await import('@nestjs/platform-node')).NodeAdapter }),
};
export const PLATFORMS = Object.keys(adapters);
export type Platform = string;

export interface Setup extends ModuleMetadata {
  cache?: StampedeOptions;
  /** For the adapter. */
  server?: object;
  prepare?: (app: any) => unknown;
}

export async function start(platform: Platform, { cache: options, server, prepare, ...metadata }: Setup) {
  const adapter = new adapters[platform](server);
  const { app } = await serve(adapter, metadata, options, prepare);
  const cache = app.get(CacheService);
  const { port } = app.getHttpServer().address();
  const get = (path = '/page', headers?: object, rest?: object) => send(port, path, headers, rest);
  const misses = () => Object.values(cache.stats().names).reduce((sum, { misses }) => sum + misses, 0);
  return { app: app as INestApplication, cache, port, get, misses };
}

type Handle = (request: any, response: any, run: number) => unknown;

/** Serves one cached handler at /page and below. By default it answers with the number of its run. */
export async function page(
  platform: Platform,
  options: CachedResponseOptions | string = '1m',
  handle: Handle = (_request, _response, run) => ({ run }),
  { decorators = [], ...setup }: Setup & { decorators?: MethodDecorator[] } = {},
) {
  const handler = { runs: 0, gate: undefined as Gate | undefined };

  @Controller()
  class Pages {
    @Get(['page', 'page/:id'])
    @CachedResponse(options)
    async show(@Req() request: unknown, @Res({ passthrough: true }) response: unknown) {
      const run = ++handler.runs;
      await handler.gate?.passed;
      return handle(request, response, run);
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Pages.prototype, 'show')!;
  for (const decorate of decorators) decorate(Pages.prototype, 'show', descriptor);
  const site = await start(platform, { controllers: [Pages], ...setup });

  /** Holds the first request's run until the others have missed too. */
  async function together(...requests: (() => Promise<Answer>)[]): Promise<Answer[]> {
    const gate = (handler.gate = new Gate());
    const answers = [];
    for (const next of requests) {
      const before = site.misses();
      answers.push(next());
      await until(() => site.misses() > before);
    }
    gate.open();
    return Promise.all(answers);
  }
  return { ...site, handler, together };
}

/** Middleware, on Node's own request and response. */
export const use = (middleware: (request: any, response: any) => unknown) => (app: any) =>
  app.use((request: unknown, response: unknown, next: () => void) => (middleware(request, response), next()));
