import { jest } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { firstValueFrom, Observable, of } from 'rxjs';
import { GRACE } from '../../lib/engine/verify/mismatches.js';
import { Cached, CacheEvict, type StampedeOptions } from '../../lib/index.js';
import { StampedeTestingModule } from '../../lib/testing/index.js';
import { Gate } from '../support/gate.js';
import { boot, bootWith, start, warnings } from './app.js';

@Injectable()
class Prices {
  cents = 100;

  @Cached({ key: () => 'price' })
  async price() {
    return { cents: this.cents };
  }

  @Cached()
  async page() {
    return [await this.price()];
  }

  @Cached()
  stream(): Observable<number> {
    return of(this.cents);
  }

  @Cached()
  async filtered(filter: (cents: number) => boolean) {
    return [this.cents].filter(filter);
  }

  @CacheEvict({ key: () => 'price' })
  async change(cents: number, thenDo?: Promise<void>) {
    this.cents = cents;
    await thenDo;
  }
}

afterEach(() => void jest.useRealTimers());

describe('verify', () => {
  it('raises no false alarm over a method that has written, and takes long to end and evict', async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] });
    const { service, cache } = await bootWith(Prices, { defaults: { verify: 1 } });
    await service.price();
    const mail = new Gate();
    const changing = service.change(200, mail.passed);
    expect(await service.price()).toEqual({ cents: 100 });
    await jest.advanceTimersByTimeAsync(3 * GRACE);
    mail.open();
    await changing;
    await jest.advanceTimersByTimeAsync(GRACE);
    await cache.idle();
    expect(cache.stats().names['Prices.price']).toMatchObject({ verified: 1, mismatches: 0 });
  });

  it("runs no loader on a tenant's context that has ended, but only under aroundRefresh", async () => {
    for (const aroundRefresh of [undefined, (run: () => Promise<void>) => run()]) {
      const { cache } = await boot({ defaults: { verify: 1 }, context: { scope: () => 'acme', aroundRefresh } });
      let loads = 0;
      for (let call = 0; call < 2; call++) await cache.getOrSet('k', () => (loads++, 'row'));
      await cache.idle();
      expect(loads).toBe(aroundRefresh ? 2 : 1);
    }
    expect(warnings()).toEqual([expect.stringContaining('"verify" passes them by')]);
  });

  it.each([
    [{ verify: 5 }, '"verify" must be a fraction from 0 to 1; or { rate, ignore }'],
    [{ verify: true }, '"verify" must be'],
    [{ verify: { ignore: ['at'] } }, '"verify" must be'],
    [{ verify: { rate: 1, ignore: 'at' } }, '"verify" must be'],
    [{ verify: { rate: 1, ignored: ['at'] } }, '"verify" must be'],
    [{ mode: 'of' }, `"mode" must be 'on' or 'off' or 'shadow'. It is 'of'.`],
  ])('refuses %j', async (policy: any, message) => {
    const { cache } = await boot();
    await expect(cache.getOrSet('k', () => 1, policy)).rejects.toThrow(message);
  });
});

describe('verify in the testing module', () => {
  async function bootTest(defaults: StampedeOptions['defaults']) {
    const { app, cache } = await start({ imports: [StampedeTestingModule.forRoot({ defaults })], providers: [Prices] });
    return { cache, service: app.get(Prices) };
  }

  it.each([{ verify: 0.01 }, { mode: 'shadow' } as const])('rejects the call, with %j', async (defaults) => {
    jest.useFakeTimers();
    const { service } = await bootTest(defaults);
    await service.price();
    expect(await service.price()).toEqual({ cents: 100 });
    service.cents = 200;
    const message = expect.stringMatching(/^Prices.price: .* at cents, .*ignore: \["cents"\]/);
    await expect(service.price()).rejects.toMatchObject({ code: 'MISMATCH', message });
    expect(await service.price()).toEqual({ cents: 200 });
  });

  it("rejects a page's call for its part, a batch, and an Observable", async () => {
    const { service, cache } = await bootTest({ verify: 1 });
    const many = () => cache.getOrSetMany([1, 2], () => new Map([[2, service.cents]]), { key: String });
    const calls = [() => service.page(), many, () => firstValueFrom(service.stream())];
    for (const call of calls) await call();
    service.cents = 200;
    for (const call of calls) await expect(call()).rejects.toMatchObject({ code: 'MISMATCH' });
  });

  it('lets a call pass while a write is running', async () => {
    const { service } = await bootTest({ verify: 1 });
    await service.price();
    const mail = new Gate();
    const changing = service.change(200, mail.passed);
    expect(await service.price()).toEqual({ cents: 100 });
    mail.open();
    await changing;
    expect(warnings()).toEqual([]);
  });
});

describe('mode', () => {
  it.each(['off', 'shadow'] as const)('%s runs every method, and leaves get and set as they are', async (mode) => {
    const { service, cache } = await bootWith(Prices, { defaults: { mode } });
    for (const cents of [1, 2]) {
      service.cents = cents;
      expect([await service.page(), await firstValueFrom(service.stream())]).toEqual([[{ cents }], cents]);
    }
    await cache.set('session', 'only here');
    expect(await cache.get('session')).toBe('only here');
  });
});

describe('stats', () => {
  it('count the calls whose arguments make no key', async () => {
    const { service, cache } = await bootWith(Prices);
    await service.filtered(() => true);
    expect(cache.stats().names['Prices.filtered']).toMatchObject({ uncacheable: 1, whyUncacheable: { arguments: 1 } });
  });
});
