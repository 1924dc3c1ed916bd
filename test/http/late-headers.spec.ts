import { createRequire } from 'node:module';
import { load, page, type Platform, use } from './site.js';

type Late = (response: any, set: (name: string, value: string) => unknown) => unknown;

const listen = createRequire(load.resolve('compression'))('on-headers');
const onHeaders = (late: Late) =>
  use((_request, response) => listen(response, () => late(response, (name, value) => response.setHeader(name, value))));
/** A route's own hooks come after all others. */
const onSend = (late: Late) => (app: any) =>
  app
    .getHttpAdapter()
    .getInstance()
    .addHook('onRoute', (route: any) => {
      const hook = async (_request: any, reply: any) =>
        void late(reply.raw, (name, value) => reply.header(name, value));
      route.onSend = [hook, route.onSend ?? []].flat();
    });

describe.each<[Platform, string, (late: Late) => (app: any) => unknown]>([
  ['Express', 'on-headers', onHeaders],
  ['Fastify', 'on-headers', onHeaders],
  ['Fastify', 'an onSend hook', onSend],
])('a header that is added after the body, on %s by %s', (platform, _name, hook) => {
  it('keeps a response from being shared, if it forbids that', async () => {
    const headers: Record<string, [string, string]> = {
      '/page/a': ['Cache-Control', 'no-store'],
      '/page/b': ['Cache-Control', 'private, max-age=5'],
      '/page/c': ['Vary', '*'],
      '/page/d': ['Set-Cookie', 'id=1'],
    };
    const { get, together } = await page(platform, { cacheControl: true, private: false }, undefined, {
      prepare: hook(({ req }, set) => set(...headers[req.originalUrl ?? req.url])),
    });

    for (const [path, [name]] of Object.entries(headers)) {
      // The cache's own header is `private` too, for this request.
      const ask = () => get(path, { authorization: 'ann' });
      const answers = [...(await together(ask, ask)), await ask(), await ask()];
      expect(new Set(answers.map(({ text }) => text)).size).toBe(4);
      expect(answers[3].cache).toBe(`fwd=miss; detail=${name.toLowerCase()}`);
    }
  });

  it('keeps variants apart, but for encodings', async () => {
    // It reads no header, so only `Vary` tells.
    const { get, together } = await page(platform, '1m', (_request, _response, run) => `run ${run}`, {
      prepare: hook((_response, set) => set('Vary', 'Accept-Language, Accept-Encoding')),
    });
    let asked = 0;
    const ask = (language: string) => () =>
      get('/page', { 'accept-language': language, 'accept-encoding': `e${asked++}` });

    const answers = [...(await together(ask('en'), ask('fr'))), await ask('fr')(), await ask('en')()];

    const [en, fr, ...later] = answers.map(({ text }) => text);
    expect([en, fr].sort()).toEqual(['run 1', 'run 2']);
    expect(later).toEqual([fr, en]);
  });
});
