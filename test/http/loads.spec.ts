import { Controller, Get, HttpException, Post, RequestTimeoutException, UseGuards } from '@nestjs/common';
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { from, map, queueScheduler, race, Subject, tap } from 'rxjs';
import { CachedResponse } from '../../lib/http/index.js';
import { logs, warnings } from '../e2e/app.js';
import { Gate, until } from '../support/gate.js';
import { page, PLATFORMS, start, use } from './site.js';

const STALE = { tags: ['page'], staleWhileRevalidate: '1m' };

describe.each(PLATFORMS)('the loads of a response, on %s', (platform) => {
  it.each([
    ['', undefined],
    [', by a scheduler that does not wait', { scheduler: queueScheduler }],
  ])('G2: renews a stale response through the whole app while requests get the old one%s', async (_name, refresh) => {
    const envelope = { intercept: (_: any, next: any) => next.handle().pipe(map((data) => ({ data }))) };
    const handle = (request: any, response: any, run: number) => (
      response.header('X-Run', `${run}`),
      [run, request.ip]
    );
    const { get, cache, handler } = await page(platform, { ...STALE, ignore: ['ip'] }, handle, {
      cache: { refresh },
      prepare: (app) => app.useGlobalInterceptors(envelope),
    });
    const { headers } = await get();
    await cache.markTagsStale(['page']);
    handler.gate = new Gate();

    expect(await get('/page', { 'if-none-match': headers.etag }, { method: 'HEAD' })).toMatchObject({ status: 304 });
    await until(() => handler.runs === 2);
    expect(await get()).toMatchObject({ text: '{"data":[1,"127.0.0.1"]}', headers: { 'x-run': '1' } });
    handler.gate.open();
    await cache.idle();

    expect(await get()).toMatchObject({ text: '{"data":[2,"127.0.0.1"]}', cache: 'hit', headers: { 'x-run': '2' } });
    expect(logs.filter((line) => !line.startsWith('log'))).toEqual([]);
  });

  it('G2: renews a response early', async () => {
    const { get, cache } = await page(platform, { ttl: '1h', refreshAhead: 1 - 1e-9 }, undefined, {
      cache: { refresh: { scheduler: queueScheduler } },
    });
    await get();

    expect(await get()).toMatchObject({ text: '{"run":1}', cache: 'hit' });
    await cache.idle();

    expect(await get()).toMatchObject({ text: '{"run":2}', cache: 'hit' });
  });

  it('drops the old response once a refresh gives one that is not to be stored', async () => {
    const handle = (_: any, response: any, run: number) => (run === 2 && response.header('Set-Cookie', 'a=1'), { run });
    const { get, cache } = await page(platform, STALE, handle);
    await get();
    await cache.markTagsStale(['page']);

    await get();
    await cache.idle();

    const answer = await get();
    expect([answer.text, answer.headers['set-cookie']]).toEqual(['{"run":3}', undefined]);
  });

  it('has callers wait where a guard refuses the copy of a request', async () => {
    const nonces = new Set();
    const once = {
      canActivate: (context: any) => nonces.size < nonces.add(context.getArgByIndex(0).headers.nonce).size,
    };
    const { get, cache } = await page(platform, { ...STALE, private: false }, undefined, {
      decorators: [UseGuards(once)],
    });
    await get('/page', { nonce: 1 });
    await cache.markTagsStale(['page']);

    await get('/page', { nonce: 2 });
    await cache.idle();

    expect(await get('/page', { nonce: 3 })).toMatchObject({ text: '{"run":2}', cache: 'fwd=miss' });
    expect(warnings()).toEqual([expect.stringContaining('the copy of its request was refused')]);
  });

  it("gives no other client the rate limit that one client's copy has met", async () => {
    let requests = 0;
    const limit = {
      canActivate: () => ++requests !== 2 || Promise.reject(new HttpException('Slow down', 429)),
    };
    const { get } = await page(platform, { errorTtl: '1m', private: false }, undefined, {
      decorators: [UseGuards(limit)],
    });

    const answers = [await get('/page', {}, { method: 'HEAD' }), await get()];

    expect([answers.map(({ status }) => status), requests]).toEqual([[200, 200], 3]);
  });

  it.each(['user', 'scope'])('G10: stores no copy of a request that is given another %s', async (what) => {
    const storage = new AsyncLocalStorage<string>();
    const names = ['ann', 'ann', 'bob', 'ann'];
    const who = () => storage.getStore();
    const { get, cache } = await page(platform, what === 'user' ? { ...STALE, private: who } : STALE, who, {
      cache: what === 'scope' ? { context: { scope: who, aroundRefresh: (run) => run() } } : {},
      prepare: (app) => app.use((_request: any, _response: any, next: any) => storage.run(names.shift()!, next)),
    });
    await get();
    await cache.markTagsStale(['page']);

    await get();
    await cache.idle();

    expect((await get()).text).toBe('ann');
  });

  it.each<[string, (response: any) => unknown]>([
    ['throws', () => Promise.reject(new Error('down'))],
    ['is slower than softTimeout', () => new Gate().passed],
  ])('serves the old response, whole, if the handler %s', async (name, fail) => {
    const policy = { tags: ['page'], staleIfError: '1m', timeout: 300, ...(name !== 'throws' && { softTimeout: 1 }) };
    const { get, cache } = await page(platform, policy, async (_request, response, run) => {
      if (run === 1) return 'old';
      response.status(202).header('X-Half', 'done');
      return fail(response);
    });
    await get();
    await cache.markTagsStale(['page']);

    for (const answer of [await get(), await get()]) {
      expect(answer).toMatchObject({ status: 200, text: 'old', cache: 'hit' });
      expect(answer.headers['x-half']).toBeUndefined();
    }
  });

  it('stores a load that softTimeout has left behind', async () => {
    const { get, cache, handler } = await page(platform, { tags: ['page'], staleIfError: '1m', softTimeout: 1 });
    await get();
    await cache.markTagsStale(['page']);
    handler.gate = new Gate();

    expect((await get()).text).toBe('{"run":1}');
    handler.gate.open();
    await cache.idle();

    expect([(await get()).text, handler.runs]).toEqual(['{"run":2}', 2]);
  });

  it.each([
    [408, (giveUp: Subject<string>) => giveUp.error(new RequestTimeoutException())],
    [200, (giveUp: Subject<string>) => (giveUp.next('stand-in'), giveUp.complete())],
  ])('keeps the old response when an interceptor gives up on the handler with a %i', async (status, end) => {
    let giveUp!: Subject<string>;
    const impatient = { intercept: (_: any, next: any) => race(next.handle(), (giveUp = new Subject())) };
    const { get, cache, handler } = await page(platform, { tags: ['page'], staleIfError: '1m' }, undefined, {
      prepare: (app) => app.useGlobalInterceptors(impatient),
    });
    await get();
    await cache.markTagsStale(['page']);
    handler.gate = new Gate();

    const late = get();
    await until(() => handler.runs === 2);
    end(giveUp);

    expect((await late).status).toBe(status);
    await cache.idle();
    expect((await get()).text).toBe('{"run":1}');
    handler.gate.open();
  });

  it('G7: ends a handler that outlasts its timeout, for its waiters too', async () => {
    const { get, handler } = await page(platform, { timeout: 50 });
    handler.gate = new Gate();

    expect(await Promise.all([get(), get()])).toMatchObject([{ status: 500 }, { status: 500 }]);
    handler.gate.open();

    expect((await get()).status).toBe(200);
  });

  it.each([
    ['a promise', (late: Promise<string>) => late],
    // NestJS 12 unsubscribes from it when the client leaves, and NestJS 10 doesn't.
    ['an Observable', (late: Promise<string>, unsubscribe: () => void) => from(late).pipe(tap({ unsubscribe }))],
  ])('G1: still serves the waiters when the client leaves whose handler gives %s', async (_name, wrap) => {
    const gate = new Gate();
    let closed = 0;
    let cancelled = 0;
    const handle = () =>
      wrap(
        gate.passed.then(() => 'body'),
        () => cancelled++,
      );
    const { get, handler, misses } = await page(platform, '1m', handle, {
      prepare: use((_request, response) => response.once('close', () => closed++)),
    });
    const leaving = new AbortController();
    const left = get('/page', {}, { signal: leaving.signal }).catch(() => {});
    await until(() => handler.runs === 1);
    const waiters = Promise.all([get(), get(), get()]);
    await until(() => misses() === 4);

    leaving.abort();
    await Promise.all([left, until(() => closed > 0)]);
    gate.open();

    expect((await waiters).map(({ text }) => text)).toEqual(['body', 'body', 'body']);
    expect(handler.runs).toBe(1 + cancelled);
    expect(cancelled).toBeLessThanOrEqual(1);
  });

  it('G4: stores no response that an invalidation has overtaken', async () => {
    const { get, cache, handler } = await page(platform, { tags: (request) => [`page:${request.params.id}`] });
    handler.gate = new Gate();
    const overtaken = get('/page/1');
    await until(() => handler.runs === 1);

    await cache.invalidateTags(['page:1']);
    handler.gate.open();

    expect([(await overtaken).text, (await get('/page/1')).text]).toEqual(['{"run":1}', '{"run":2}']);
  });

  it.each([
    ['', false],
    [', and is not stored by one that has lost its async context', true],
  ])('G4: inherits tags, in a background refresh too%s', async (_name, losesContext) => {
    let price = 1;
    const outside = AsyncResource.bind((next: () => void) => next());
    const read = () => site.cache.getOrSet('price', () => price, { tags: ['price'] });
    const site: any = await page(platform, { ...STALE, surrogateKeys: true }, read, {
      cache: { inheritTags: true },
      prepare: (app) => losesContext && app.use((_request: any, _response: any, next: any) => outside(next)),
    });
    expect((await site.get()).headers['surrogate-key']).toBe('page price');
    await site.cache.markTagsStale(['page']);
    await site.get();
    await site.cache.idle();

    price = 2;
    await site.cache.invalidateTags(['price']);

    expect((await site.get()).text).toBe('2');
  });

  it('goes straight to the handler where the cache is off', async () => {
    const { get } = await page(platform, '1m', undefined, { cache: { enabled: false } });

    expect([(await get()).text, (await get()).text]).toEqual(['{"run":1}', '{"run":2}']);
  });
});

describe('a mistake in @CachedResponse', () => {
  const allow = { canActivate: () => true };

  it.each<[string, any, RegExp]>([
    ['a header list as text', { vary: 'Accept' }, /on Pages\.show: "vary" must be an array of header names/],
    ['Vary: *', { vary: ['*'] }, /"vary" must be/],
    ['private: true', { private: true }, /"private" must be false; or a function/],
    ['key with query', { key: 'a', query: ['b'] }, /Give one of them/],
    ['a bad ttl', 'soon', /on Pages\.show: "ttl" must be a duration/],
    ['an unknown option', { varies: [] }, /"varies" is not an option.*ttl.*vary/],
    ['an unknown cache', { cache: 'other' }, /CachedResponseInterceptor.*CacheService:other/],
  ])('fails by boot for %s', async (_name, options, message) => {
    await expect(page('Express', options)).rejects.toThrow(message);
  });

  it('fails the boot for a guard on the handler, or on a controller that inherits it', async () => {
    const choice = /it has a guard.*"private": \(request\) => userId/;
    await expect(page('Express', '1m', undefined, { decorators: [UseGuards(allow)] })).rejects.toThrow(choice);

    class Base {
      @Get() @CachedResponse() list() {}
    }
    @UseGuards(allow)
    @Controller()
    class Admin extends Base {}
    await expect(start('Express', { controllers: [Admin] })).rejects.toThrow(choice);
  });

  it('fails the boot on a POST handler', async () => {
    @Controller()
    class Orders {
      @Post() @CachedResponse() create() {}
    }
    await expect(start('Express', { controllers: [Orders] })).rejects.toThrow(/Orders\.create: it fits @Get\(\)/);
  });
});
