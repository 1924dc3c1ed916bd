import { Controller, Get, Inject } from '@nestjs/common';
import { AsyncLocalStorage } from 'node:async_hooks';
import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { CachedResponse, type CachedResponseOptions } from '../../lib/http/index.js';
import { systemClock } from '../../lib/support/clock.js';
import { warnings } from '../e2e/app.js';
import { page, PLATFORMS, type Setup, start } from './site.js';

describe.each(PLATFORMS)('on %s', (platform) => {
  describe('a route that reads the async context', () => {
    const storage = new AsyncLocalStorage<{ user: { id: string } }>();
    const userId = () => storage.getStore()!.user.id;
    const setup: Setup = {
      providers: [{ provide: AsyncLocalStorage, useValue: storage }],
      prepare: (app) =>
        app.use((request: any, _response: unknown, next: () => void) =>
          storage.run({ user: { id: request.headers['x-user'] } }, next),
        ),
    };

    it.each(['GET', 'HEAD'])('gives each client its own, after a first %s', async (method) => {
      const { get, cache } = await page(platform, '1m', userId, setup);
      await get('/page', { 'x-user': 'ann' }, { method });
      await cache.idle();

      expect((await get('/page', { 'x-user': 'bob' })).text).toBe('bob');
      expect(warnings()).toContainEqual(expect.stringContaining('ignore: ["user"]'));
    });

    it.each<[string, CachedResponseOptions]>([
      ['key', { key: () => `page of ${userId()}` }],
      ['private', { private: userId }],
    ])('is cached, and renewed, if its %s function reads the same', async (_option, options) => {
      const policy = { ...options, tags: ['pages'], staleWhileRevalidate: '1h' };
      const { get, cache } = await page(platform, policy, (_request, _response, run) => `${userId()} ${run}`, setup);
      const both = async () => {
        const texts = [];
        for (const user of ['ann', 'bob']) {
          texts.push((await get('/page', { 'x-user': user })).text);
          await cache.idle();
        }
        return texts.join();
      };

      expect([await both(), await both()]).toEqual(['ann 1,bob 2', 'ann 1,bob 2']);
      await cache.markTagsStale(['pages']);
      expect([await both(), await both()]).toEqual(['ann 1,bob 2', 'ann 3,bob 4']);
      expect(warnings()).toEqual([]);
    });
  });

  it.each([
    [{}, ['old 1', 'old 1', 'new 2', 'old 1', 'new 2']],
    [{ version: 1 }, Array(5).fill('old 1')],
  ])("a response answers only its own build's code, with %j", async (options, texts) => {
    const shared = new MemoryStore(systemClock, { maxEntries: 100, maxBytes: 2 ** 20 });
    let runs = 0;
    const deploy = (Words: any) => {
      @Controller()
      class Pages {
        constructor(@Inject('words') private readonly words: any) {}
        @Get('page') @CachedResponse({ key: 'page', ...options }) show() {
          return `${this.words.get()} ${++runs}`;
        }
      }
      const store = { read: shared.read.bind(shared), write: shared.write.bind(shared), close() {} };
      const providers = [{ provide: 'words', useClass: Words }];
      return start(platform, { controllers: [Pages], providers, cache: { store } });
    };
    const old = () =>
      class Words {
        get = () => 'old';
      };
    const next = class Words {
      get = () => 'new';
    };
    const builds = [await deploy(old()), await deploy(old()), await deploy(next)];
    const answers = [];
    for (const { get, cache } of [...builds, ...builds.slice(1)]) {
      answers.push((await get()).text);
      await cache.idle();
    }

    expect(answers).toEqual(texts);
  });
});
