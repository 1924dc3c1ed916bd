import { Cached, type CachePolicy } from '../../lib/index.js';
import { Gate } from '../support/gate.js';
import { boot, bootWith, warnings } from './app.js';

class ClearRequest {
  scope = 'a';
}

describe('clear', () => {
  async function filled() {
    const { cache } = await boot();
    await cache.set('key', 1, { scope: 'b' });
    const clear: (...given: unknown[]) => Promise<unknown> = cache.clear.bind(cache);
    return { clear, read: () => cache.get('key', { scope: 'b' }) };
  }

  it.each([{ scope: 'a' }, new ClearRequest()])('takes %p for one scope, and leaves the others', async (options) => {
    const { clear, read } = await filled();
    expect(await clear(options)).toBe('done');
    expect(await read()).toBe(1);
  });

  it.each<object>([
    { scope: undefined },
    { prefix: '', scope: 'b' },
    { prefix: undefined, scope: 'b' },
    { scope: '' },
    { prefix: 1 },
  ])('refuses the value in %p, and clears nothing', async (options) => {
    const { clear, read } = await filled();
    const message = expect.stringContaining(`"${Object.keys(options)[0]}" must be`);
    await expect(clear(options)).rejects.toMatchObject({ code: 'INVALID_OPTION', message });
    expect(await read()).toBe(1);
  });

  it.each<object>([
    { prefx: 'a', prefix: 'a' },
    { prefx: undefined, scope: 'b' },
  ])('refuses %p, and clears nothing', async (options) => {
    const { clear, read } = await filled();
    const message = expect.stringContaining(`"${Object.keys(options)[0]}" is not an option`);
    await expect(clear(options)).rejects.toMatchObject({ code: 'INVALID_OPTION', message });
    expect(await read()).toBe(1);
  });

  it.each([[{}], ['product:'], [''], [undefined], [null], [0], [['a']], [{ prefx: 'a' }], [new Event('change')]])(
    'refuses %p, says what to write, and clears nothing',
    async (given) => {
      const { clear, read } = await filled();
      const message = expect.stringContaining("clear({ prefix: 'product:' })");
      await expect(clear(given)).rejects.toMatchObject({ code: 'INVALID_OPTION', message });
      expect(await read()).toBe(1);
    },
  );
});

describe('softTimeout', () => {
  const soft = { softTimeout: 50 };
  const window = { staleIfError: '1h' };

  describe.each<[CachePolicy, CachePolicy, boolean]>([
    [soft, {}, true],
    [{}, soft, true],
    [{ ...soft, staleIfError: 0 }, window, true],
    [{ ...soft, ...window }, {}, false],
    [soft, window, false],
    [window, soft, false],
    [{ staleIfError: 0 }, { ...soft, ...window }, false],
  ])('in %j over the defaults %j: one warning is %p', (policy, defaults, warns) => {
    const expected = warns ? [expect.stringMatching(/"softTimeout" .* "staleIfError"/)] : [];

    it('at boot, for a method', async () => {
      class Rates {
        @Cached(policy) async today() {}
      }
      const { service } = await bootWith(Rates, { defaults: defaults as object });
      expect(warnings()).toEqual(expected);
      await service.today();
      expect(warnings()).toEqual(expected);
    });

    it('for calls', async () => {
      const { cache } = await boot({ defaults: defaults as object });
      await cache.delete('a');
      await cache.getOrSet('a', () => 1, policy);
      await cache.getOrSetMany([1], () => new Map(), { ...(policy as object), key: String });
      expect(warnings()).toEqual(expected);
    });
  });

  it('still serves an entry whose writer gave it a window', async () => {
    const { cache } = await boot();
    await cache.set('a', 'old', window);
    await cache.markStale('a');
    const finish = new Gate();
    expect(await cache.getOrSet('a', () => finish.passed.then(() => 'new'), { softTimeout: 1 })).toBe('old');
    finish.open();
  });
});

it.each([1, 2, undefined])('a boot with fleetProtocol: %p says what to write, and in which order', async (value) => {
  const message = expect.stringMatching(/"fleetProtocol" is no longer an option.*Delete it.*first deploy release 0\.2/);

  await expect(boot({ fleetProtocol: value } as object)).rejects.toMatchObject({ code: 'INVALID_OPTION', message });
});
