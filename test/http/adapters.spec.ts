import { Controller, Get, HostParam } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CachedResponse } from '../../lib/http/index.js';
import { ownedDirectory } from '../../scripts/lib/child.mjs';
import { compile, warnings, withCache } from '../e2e/app.js';
import { until } from '../support/gate.js';
import { sendHttp2 } from './client.js';
import { page, start, use } from './site.js';

function certificate() {
  const { path, remove } = ownedDirectory('tls');
  try {
    const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=site -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', `${request} -keyout key.pem -out cert.pem`.split(' '), { cwd: path, stdio: 'pipe' });
    return { key: readFileSync(join(path, 'key.pem')), cert: readFileSync(join(path, 'cert.pem')) };
  } finally {
    remove();
  }
}

describe('Fastify with HTTP/2', () => {
  it('lets a request pass by whose host is not its :authority', async () => {
    @Controller({ host: ':tenant.shop.test' })
    class Pages {
      @Get() @CachedResponse() home(@HostParam('tenant') tenant: string) {
        return tenant;
      }
    }
    const { port } = await start('Fastify', { controllers: [Pages], server: { http2: true } });
    const ask = (headers = {}) => sendHttp2(port, '/', { ':authority': 'a.shop.test', ...headers });

    expect([await ask({ host: 'b.shop.test' }), await ask(), await ask()]).toMatchObject([
      { cache: 'fwd=bypass; detail=url' },
      { text: 'a', cache: 'fwd=miss' },
      { text: 'a', cache: 'hit' },
    ]);
  });

  it.each(['with', 'without'])(
    "renews a response in the background, with the client's address, %s TLS",
    async (tls) => {
      const https = tls === 'with' ? certificate() : undefined;
      let closed = 0;
      const refreshes: (() => Promise<void>)[] = [];
      // A refresh is held until its client has gone.
      const aroundRefresh = (run: () => Promise<void>) =>
        new Promise((resolve) => refreshes.push(() => run().then(resolve)));
      const { port, cache } = await page(
        'Fastify',
        { tags: ['page'], staleWhileRevalidate: '1m', ignore: ['ip'] },
        ({ ip, protocol }, _response, run) => `${run} ${ip} ${protocol}`,
        {
          server: { http2: true, https },
          cache: { context: { aroundRefresh } },
          prepare: use((request) => request.stream?.session.once('close', () => closed++)),
        },
      );
      const ask = () => sendHttp2(port, '/page', {}, https?.cert);
      await ask();
      await cache.markTagsStale(['page']);

      await ask();
      await until(() => closed === 2 && refreshes.length === 1);
      await refreshes[0]();
      await cache.idle();

      expect(await ask()).toMatchObject({ text: `2 127.0.0.1 ${https ? 'https' : 'http'}`, cache: 'hit' });
      expect(warnings()).toEqual([]);
    },
  );
});

it('an adapter that is not known fails the boot', async () => {
  class OtherAdapter extends ExpressAdapter {
    override getType() {
      return 'other';
    }
  }
  @Controller()
  class Pages {
    @Get() @CachedResponse() home() {}
  }
  const app = (await compile(withCache({ controllers: [Pages] }))).createNestApplication(new OtherAdapter());

  await expect(app.init()).rejects.toThrow(/works on Express, Fastify and @nestjs\/platform-node.*"other"/);
});
