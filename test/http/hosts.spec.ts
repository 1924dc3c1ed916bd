import { Controller, Get } from '@nestjs/common';
import { CachedResponse } from '../../lib/http/index.js';
import { PLATFORMS, start } from './site.js';

it.each(PLATFORMS)('has an entry under "key" for each host of a controller, on %s', async (platform) => {
  const controllers = [':tenant.a.test', ['x.b.test', 'y.b.test'], /^\w\.c\.test$/].map((host, index) => {
    @Controller({ host, path: `site${index}` })
    class Site {
      runs = 0;

      // It reads no host, so only the key tells.
      @Get()
      @CachedResponse({ key: 'home' })
      home() {
        return `run ${++this.runs}`;
      }
    }
    return Site;
  });
  const { get } = await start(platform, { controllers });

  for (const [index, domain] of ['a.test', 'b.test', 'c.test'].entries()) {
    const ask = (name: string) => get(`/site${index}`, { host: `${name}.${domain}` });
    const [x, y] = [{ text: 'run 1' }, { text: 'run 2' }];
    expect([await ask('x'), await ask('y'), await ask('x')]).toMatchObject([x, y, { ...x, cache: 'hit' }]);
  }
});
