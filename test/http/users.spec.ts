import { type ExecutionContext, UseGuards, UseInterceptors } from '@nestjs/common';
import { warnings } from '../e2e/app.js';
import { load, page, PLATFORMS, use } from './site.js';

const requestOf = (context: ExecutionContext) => context.switchToHttp().getRequest();
const byApiKey = {
  canActivate(context: ExecutionContext) {
    const request = requestOf(context);
    request.user = request.headers['x-api-key'] && { id: request.headers['x-api-key'] };
    return request.headers['x-api-key'] !== 'revoked';
  },
};
const withGuard = { prepare: (app: any) => app.useGlobalGuards(byApiKey) };
const whoAsks = ({ headers, user }: any) => `for ${user?.id ?? headers.cookie ?? headers.authorization}`;

describe.each(PLATFORMS)("users' responses, on %s", (platform) => {
  it.each(['cookie', 'authorization', 'x-api-key'])('lets users by %s pass, with one warning', async (header) => {
    const { get } = await page(platform, '1m', whoAsks, withGuard);
    await get();

    for (const user of ['ann', 'bob', 'ann']) {
      const answer = await get('/page', { [header]: user });
      expect(answer).toMatchObject({ text: `for ${user}`, cache: 'fwd=bypass; detail=credentials' });
    }

    expect(await get()).toMatchObject({ text: 'for undefined', cache: 'hit' });
    expect(warnings()).toEqual([
      expect.stringMatching(/Pages\.show.*"private": \(request\) => userId.*"private": false/),
    ]);
  });

  it('knows of a user that middleware has found', async () => {
    const prepare = use((request) => (request.user = request.headers['x-api-key']));
    const handle = (request: any) => `for ${(request.raw ?? request).user}`;
    const { get } = await page(platform, '1m', handle, { prepare });
    const forAll = await page(platform, { private: false, cacheControl: true }, undefined, { prepare });

    for (const user of ['ann', 'bob']) {
      expect((await get('/page', { 'x-api-key': user })).text).toBe(`for ${user}`);
      expect((await forAll.get('/page', { 'x-api-key': user })).headers['cache-control']).toMatch(/^private/);
    }
  });

  it('keeps a private response for each user, and none for nobody', async () => {
    const handle = (request: any, response: any, run: number) => {
      response.header('Cache-Control', 'public, max-age=5, s-maxage=60');
      return `${whoAsks(request)} ${run}`;
    };
    const { get, together } = await page(platform, { private: (request) => request.user?.id }, handle, withGuard);
    const as = (user: string) => () => get('/page', { 'x-api-key': user });

    const answers = [...(await together(as('ann'), as('bob'), as('ann'))), await as('bob')()];

    expect(answers.map(({ text }) => text)).toEqual(['for ann 1', 'for bob 2', 'for ann 1', 'for bob 2']);
    expect(answers.map(({ headers }) => headers['cache-control'])).toEqual(Array(4).fill('private, max-age=5'));
    for (const run of [3, 4])
      expect(await as('')()).toMatchObject({ text: `for undefined ${run}`, cache: 'fwd=bypass; detail=no-user' });
  });

  it("caches a user's response again after one that could not be stored", async () => {
    const handle = (_: any, response: any, run: number) => (response.status(run === 1 ? 202 : 200), `${run}`);
    const { get } = await page(platform, { private: () => 'ann' }, handle);

    const answers = [await get(), await get(), await get(), await get()];

    expect(answers.map(({ text, headers }) => `${text} ${headers['cache-control']}`)).toEqual(
      [1, 2, 3, 3].map((run) => `${run} private`),
    );
  });

  it('refuses an id that is an object, which would be the same text for all', async () => {
    const { get, handler } = await page(platform, { private: (request) => request.user }, whoAsks, withGuard);

    expect((await get('/page', { 'x-api-key': 'ann' })).status).toBe(500);
    expect(handler.runs).toBe(0);
  });

  it('runs the guards on a hit, and gives a refused request nothing that is stored', async () => {
    const { get } = await page(platform, { private: false }, () => 'members only', {
      decorators: [UseGuards(byApiKey)],
    });
    const { headers } = await get('/page', { 'x-api-key': 'ann' });

    expect(await get('/page', { 'x-api-key': 'bob' })).toMatchObject({ text: 'members only', cache: 'hit' });
    for (const method of ['GET', 'HEAD']) {
      const refused = await get('/page', { 'x-api-key': 'revoked', 'if-none-match': headers.etag }, { method });
      expect(refused).toMatchObject({ status: 403, cache: undefined, text: expect.not.stringContaining('members') });
    }
  });

  it('stores nothing for a user whom an interceptor finds after the lookup', async () => {
    const late = { intercept: (context: any, next: any) => (byApiKey.canActivate(context), next.handle()) };
    const inside: MethodDecorator[] = [UseInterceptors(late)];
    const { get } = await page(platform, '1m', whoAsks, { decorators: inside });

    expect((await get('/page', { 'x-api-key': 'ann' })).cache).toBe('fwd=miss; detail=request-changed');
    expect((await get()).text).toBe('for undefined');
  });

  const sessions = (app: any) =>
    platform !== 'Fastify'
      ? app.use(load('cookie-session')({ name: 'id', signed: false }))
      : app.register(load('@fastify/cookie'));
  it.each<[string, (request: any, response: any, run: number) => unknown, any?]>([
    ['the handler sets', (_request, response, run) => response.header('Set-Cookie', `id=${run}`)],
    [
      'is added only as the headers are sent',
      (request, response, run) => (request.session ? (request.session.id = run) : response.setCookie('id', `${run}`)),
      sessions,
    ],
    ['middleware sets', () => {}, use((_request, response) => response.setHeader('Set-Cookie', `id=${Math.random()}`))],
  ])("gives nobody another's response with a cookie that %s", async (_name, setCookie, prepare = undefined) => {
    const handle = (request: any, response: any, run: number) => (setCookie(request, response, run), `token ${run}`);
    const { get, together } = await page(platform, '1m', handle, { prepare });

    const answers = [...(await together(get, get, get)), await get(), await get()];

    expect(new Set(answers.map(({ text }) => text)).size).toBe(5);
    expect(new Set(answers.map(({ headers }) => headers['set-cookie']![0])).size).toBe(5);
  });
});
